use scripted::Reply;
use serde_json::json;

use crate::{Setup, check, every_dialect};

const OK: &str = "[It succeeded, with no output.]";

pub fn open(path: &str) -> Reply {
    Reply::call("open", json!({"path": path}))
}

pub fn create(path: &str, text: &str) -> Reply {
    Reply::call("create", json!({"path": path, "text": text}))
}

pub fn edit(start: usize, end: usize, text: &str) -> Reply {
    Reply::call("edit", json!({"start": start, "end": end, "text": text}))
}

#[tokio::test]
async fn a_bug_is_found_and_fixed_in_every_dialect() {
    let rolled_back = "…rolled back…IndentationError…(line 2)…2:return a + b…2:    return a - b…";
    for setup in every_dialect() {
        let steps = [
            (
                create("pkg/sum.py", "def add(a, b):\n    return a - b"),
                "[pkg/sum.py: lines 1 to 2…",
            ),
            (Reply::call("search_dir", json!({"term": "add("})), "…:\npkg/sum.py (1)"),
            (open("pkg/sum.py"), "…of 2]\n1:def add(a, b):\n2:    return a - b"),
            (edit(2, 2, "return a + b"), rolled_back),
            (Reply::bash("cat pkg/sum.py"), "def add(a, b):\n    return a - b"),
            (edit(2, 2, "    return a + b"), "…2:    return a + b"),
            (Reply::bash("python -c 'import pkg.sum; print(pkg.sum.add(2, 3))'"), "5"),
        ];
        let played = check(setup, steps).await;
        assert_eq!(played.kinds(), format!("prompt{}", " reply tool".repeat(8)));
        assert_eq!(played.requests[7].results, played.outputs()[..7]);
        let edited = |event: &&domain::Event| json!(event)["edited"] == "pkg/sum.py";
        assert_eq!(played.events.iter().filter(edited).count(), 2);
        assert_eq!(played.end.unwrap().submission.unwrap(), "done");
    }
}

#[tokio::test]
async fn the_viewer_shows_a_window_that_moves() {
    let scroll = |direction| Reply::call("scroll", json!({"direction": direction}));
    let goto = |line: u64| Reply::call("goto", json!({"line": line}));
    let steps = [
        (goto(1), "No file is open. Use open first."),
        (Reply::bash("seq 250 >n; touch empty"), OK),
        (open("n"), "[n: lines 1 to 100 of 250]\n1:1\n…\n100:100"),
        (scroll("down"), "[n: lines 99 to 198 of 250]\n99:99\n…"),
        (scroll("down"), "[n: lines 151 to 250 of 250]…"),
        (scroll("up"), "[n: lines 53 to 152 of 250]…"),
        (scroll("sideways"), "…expected `up` or `down`…Example:…"),
        (goto(120), "[n: lines 104 to 203 of 250]…"),
        (goto(u64::MAX), "[n: lines 151 to 250 of 250]…"),
        (open("empty"), "[empty is empty]"),
    ];
    check(Setup::default(), steps).await;
}

#[tokio::test]
async fn what_cannot_be_viewed_gets_advice() {
    let steps = [
        (Reply::bash("mkfifo pipe; head -c 9M /dev/zero >big; printf %09999d 0 >wide"), OK),
        (open("missing.py"), "/workspace/missing.py is not a file. Check the path."),
        (open("pipe"), "…is not a file…"),
        (open("."), "…is not a file…"),
        (open("big"), "…over 8 MiB. Use bash…"),
        (open("a\0b"), "…NUL…"),
        (open("wide"), "…000 [9599 more bytes]"),
        (edit(3, 3, "x"), "Nothing was changed…set start to 2 and end to 1."),
        (edit(0, 1, "x"), "Nothing was changed…"),
        (create("wide", "x"), "…exists. Use open and edit."),
        (create("/usr/x", "x"), "…Read-only file system…Nothing was changed."),
    ];
    check(Setup::default(), steps).await;
}

#[tokio::test]
async fn an_edit_keeps_every_byte_outside_its_range() {
    // The file before and after, as formats for printf.
    let cases = [
        (r"a\r\nb\r\nc\r\n", edit(2, 2, "x\ny"), r"a\r\nx\r\ny\r\nc\r\n"),
        (r"a\r\nb\nc\r\n", edit(2, 2, "x\r\n"), r"a\r\nx\nc\r\n"),
        (r"a\nb", edit(1, 1, "x"), r"x\nb"),
        (r"a\nb", edit(2, 2, "x\n"), r"a\nx"),
        (r"a\r\nb", edit(3, 2, "x"), r"a\r\nb\r\nx"),
        (r"a\nb", edit(2, 2, ""), r"a\n"),
        (r"a\nb\n", edit(1, 0, "x"), r"x\na\nb\n"),
        (r"a\nb\n", edit(1, 1, "\n"), r"\nb\n"),
        (r"a\nb\n", edit(1, 2, ""), ""),
        ("", edit(1, 1, "$(x) 'y'"), r"$(x) \047y\047\n"),
        (r"\377\0\nb\n\303\n", edit(2, 2, "é"), r"\377\0\né\n\303\n"),
        (r"%0900000d\nb\n", edit(2, 2, "x"), r"%0900000d\nx\n"),
    ];
    let steps = cases.into_iter().flat_map(|(before, edit, after)| {
        [
            (Reply::bash(&format!("printf '{before}' >f")), OK),
            (open("f"), "[f…"),
            (edit, "[f…"),
            (Reply::bash(&format!("printf '{after}' | cmp - f")), OK),
        ]
    });
    check(Setup::default(), steps).await;
}

#[tokio::test]
async fn an_edit_keeps_modes_and_links_and_survives_a_full_disk() {
    let steps = [
        (Reply::bash("echo a >run; chmod 755 run; ln -s run link"), OK),
        (open("link"), "…1:a"),
        (edit(1, 1, "b"), "…1:b"),
        (Reply::bash("cat /dev/zero >fill"), "…No space left…"),
        (edit(1, 1, "c"), "…No space left…Nothing was changed."),
        (Reply::bash("cat run; stat -c %A run link; ls -A"), "b\n-rwxr-xr-x\nl…\nfill\nlink\nrun"),
    ];
    check(Setup::default(), steps).await;
}

#[tokio::test]
async fn only_a_new_syntax_error_blocks_an_edit() {
    let steps = [
        (create("a.py", "def f(:"), "SyntaxError…The file was not made…"),
        (Reply::bash(r"printf 'x = (\ny = 1 1\n' >a.py"), OK),
        (open("a.py"), "…"),
        (edit(1, 1, "x = 0"), "…1:x = 0…still broken…(line 2)]"),
        (edit(2, 2, "y = 1"), "…2:y = 1"),
        (edit(2, 2, "return y"), "…rolled back…outside function…"),
        (create("a.txt", "def f(:"), "…1:def f(:"),
    ];
    check(Setup::default(), steps).await;
}

#[tokio::test]
async fn paths_follow_the_shell_and_stay_text() {
    let odd = "-it's $(touch ran) *.txt";
    let steps = [
        (
            Reply::bash("mkdir sub; cd sub; cat() { :; }; PATH="),
            "…[The shell is in /workspace/sub]",
        ),
        (create(odd, "a"), "[-it's $(touch ran) *.txt: lines…"),
        (create("../top", "t"), "[/workspace/top: lines…"),
        (Reply::bash("cd /tmp"), "…"),
        (edit(1, 1, "u"), "[/workspace/top: lines…1:u"),
        (Reply::bash("echo /workspace/sub/*"), "/workspace/sub/-it's $(touch ran) *.txt"),
    ];
    check(Setup::default(), steps).await;
}

#[tokio::test]
async fn a_search_shows_every_result_or_asks_for_a_narrower_one() {
    let search = |tool, term, path| Reply::call(tool, json!({"term": term, "path": path}));
    let find = |name| Reply::call("find_file", json!({"name": name}));
    let files = r"mkdir many .git; for i in {1..51}; do echo hay >many/$i.txt; done; seq 200 >n
        printf -- '-a.*\nab\n-a.*\n' | tee b.py >.git/b.py; printf -- '-a.*\0' >binary";
    let steps = [
        (Reply::bash(files), OK),
        (search("search_dir", "-a.*", "."), "…lines:\nb.py (2)"),
        (search("search_dir", "-a.*", ".git"), "…lines:\n.git/b.py (2)"),
        (search("search_dir", "hay", "many"), "There are over 50 results. Narrow the search."),
        (search("search_dir", "needle", ""), "…none. Try…"),
        (search("search_dir", "ab", "b.py"), "…not a folder…search_file."),
        (search("search_file", "-a.*", "b.py"), "…term:\n1:-a.*\n3:-a.*"),
        (search("search_file", "1", "n"), "There are over 50 results…"),
        (find("*.py"), "Files with that name:\nb.py"),
        (find("5?.txt"), "Files with that name:\nmany/50.txt\nmany/51.txt"),
        (find("*.txt"), "There are over 50 results…"),
    ];
    check(Setup::default(), steps).await;
}

#[tokio::test]
async fn the_scratchpad_keeps_notes_up_to_a_limit() {
    let note = |note: &str| Reply::call("scratchpad", json!({"note": note}));
    let steps = [
        (note("one"), "Saved."),
        (note(&"x".repeat(9000)), "Not saved…"),
        (note("two"), "Saved."),
        (Reply::call("scratchpad", "{}"), "Your notes:\none\ntwo\n"),
    ];
    check(Setup::default(), steps).await;
}
