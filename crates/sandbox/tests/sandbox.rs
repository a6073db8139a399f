//! The sandbox's behaviour, against real containers.

use std::{sync::Arc, time::Duration};

use domain::{File, FileKind, Limits, Tree};
use futures::StreamExt;
use reach::AllowedHost;
use sandbox::{
    BASE_IMAGE, Docker, End, Engine, Kubernetes, Output, Owner, Placement, Registry, Sandbox, Spec,
    Unread,
};
use tokio::io::AsyncWriteExt;

const TIME: Duration = Duration::from_secs(60);

/// Docker, or the cluster of `./x test cluster`.
async fn engine(data: &str, worker: &str) -> Arc<dyn Engine> {
    engine_allowing(data, worker, Vec::new()).await
}

async fn engine_allowing(data: &str, worker: &str, hosts: Vec<AllowedHost>) -> Arc<dyn Engine> {
    let docker = docker(data, worker).await.allowing(hosts);
    let Some(repository) = cluster() else { return Arc::new(docker) };
    let registry = Registry { repository, ..Registry::default() };
    let pods = Placement { millicores: 20, deadline_hours: 1, ..Placement::default() };
    Arc::new(Kubernetes::connect(docker, registry, pods).await.unwrap())
}

async fn docker(data: &str, worker: &str) -> Docker {
    let owner = Owner { data: data.into(), worker: worker.to_owned().into() };
    Docker::connect(owner).await.expect("these tests need Docker: run ./x test")
}

fn cluster() -> Option<String> {
    std::env::var("LONGHAUL_REGISTRY").ok()
}

fn unique() -> String {
    format!("test-{:x}", fastrand::u64(..))
}

fn spec() -> Spec {
    let limits = Limits { memory_mb: 256, disk_mb: 32, processes: 64, ..Limits::default() };
    Spec::new(BASE_IMAGE, limits)
}

async fn start(spec: Spec) -> Sandbox {
    let mut sandbox = Sandbox::start(engine(&unique(), "w").await, spec).await.unwrap();
    sandbox.watch().await.unwrap();
    sandbox
}

async fn run(sandbox: &mut Sandbox, command: &str) -> Output {
    sandbox.shell(command, TIME).await.unwrap()
}

async fn says(sandbox: &mut Sandbox, command: &str) -> String {
    run(sandbox, command).await.text()
}

fn tree(files: &[(&str, &str)]) -> Tree {
    files.iter().map(|(path, text)| (path, File::new(FileKind::Plain, text.to_string()))).collect()
}

const SLEEPERS: &str = "grep -lx sleep /proc/[0-9]*/comm | wc -l";

#[tokio::test]
async fn a_timeout_kills_the_whole_tree_and_keeps_the_output() {
    let mut sandbox = start(spec()).await;
    let command = "echo partial; (setsid nohup sleep 900 &); trap '' TERM; sleep 900";
    let output = sandbox.shell(command, Duration::from_secs(2)).await.unwrap();
    assert_eq!((output.end, output.text().as_str()), (End::TimedOut, "partial\n"));
    assert_eq!(says(&mut sandbox, SLEEPERS).await, "0\n");
}

#[tokio::test]
async fn a_background_command_returns_at_once_and_dies_with_the_turn() {
    let mut sandbox = start(spec()).await;
    let command = "sleep 900 & until grep -qx sleep /proc/$!/comm; do :; done; echo started";
    assert_eq!(says(&mut sandbox, command).await, "started\n");
    assert_eq!(says(&mut sandbox, SLEEPERS).await, "1\n");
    sandbox.snapshot().await.unwrap();
    assert_eq!(run(&mut sandbox, "true").await.end, End::ShellGone);
    assert_eq!(says(&mut sandbox, SLEEPERS).await, "0\n");
}

#[tokio::test]
async fn a_flood_keeps_its_head_and_tail_and_counts_the_rest() {
    let mut sandbox = start(spec()).await;
    let output = run(&mut sandbox, "seq 1000000").await;
    assert_eq!(output.head.len() + output.tail.len(), 64 << 10);
    assert_eq!(output.dropped, 6_888_896 - (64 << 10));
    let text = output.text();
    assert!(text.starts_with("1\n2\n") && text.ends_with("\n1000000\n"));
    assert!(text.contains("[6823360 bytes dropped]"));

    assert_eq!(run(&mut sandbox, "yes").await.end, End::Flooded);
    assert_eq!(says(&mut sandbox, "echo next").await, "next\n");
}

#[tokio::test]
async fn bytes_that_are_not_text_arrive_whole() {
    let mut sandbox = start(spec()).await;
    let output = run(&mut sandbox, r"printf 'a\xff\0\xc3'").await;
    assert_eq!(output.text(), "a\u{fffd}\0\u{fffd}");
    assert_eq!(output.whole().unwrap(), b"a\xff\0\xc3");

    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    assert!(sandbox.tool("cat >data", &bytes, 100, TIME).await.unwrap().succeeded());
    assert_eq!(sandbox.read("data", 300_000).await.unwrap(), Ok(bytes));
    assert_eq!(sandbox.read("data", 1000).await.unwrap(), Err(Unread::Over(1000)));
    assert_eq!(sandbox.read("none", 1000).await.unwrap(), Err(Unread::Missing));
}

#[tokio::test]
async fn the_shell_keeps_its_state_and_survives_misuse() {
    let mut sandbox = start(spec()).await;
    sandbox.load(&tree(&[("a/b.txt", "one")])).await.unwrap();
    run(&mut sandbox, "cd a; export X=1; tar() { false; }; find() { false; }").await;
    for harmless in ["cat", "echo 'open", "echo $((1/0))", "exec >/dev/null", "exec <&-", "break"] {
        assert!(matches!(run(&mut sandbox, harmless).await.end, End::Exited(_)), "{harmless}");
    }
    assert_eq!(says(&mut sandbox, "echo $X; printf two >b.txt").await, "1\n");
    assert_eq!(sandbox.folder(), "/workspace/a");

    let signal_all = "for s in {1..31}; do kill -$s 1; done; kill -9 -1 $$";
    for fatal in ["exit 3", "sleep 900 & exit", "exec true", signal_all] {
        assert_eq!(run(&mut sandbox, fatal).await.end, End::ShellGone, "{fatal}");
        assert_eq!(says(&mut sandbox, "pwd").await, "/workspace\n");
    }
    run(&mut sandbox, "kill -9 -1; chmod 0 a/b.txt a .").await;
    assert_eq!(sandbox.snapshot().await.unwrap().tree, tree(&[("a/b.txt", "two")]));
}

#[tokio::test]
async fn a_container_is_confined() {
    let mut sandbox = start(spec()).await;
    let status = says(&mut sandbox, "grep -E 'Cap(Eff|Bnd)|NoNewPrivs' /proc/self/status").await;
    assert_eq!(status, "CapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\n");
    assert_eq!(says(&mut sandbox, "id -u; tail -n +2 /proc/net/route").await, "1000\n");
    // A pod has an interface, and a policy that closes it.
    assert_eq!(says(&mut sandbox, "ls /sys/class/net").await.contains("eth"), cluster().is_some());
    for refused in [
        "touch /usr/x",
        "ls /var/run/docker.sock",
        "ls /var/run/secrets",
        "echo exit >/proc/1/fd/0",
    ] {
        assert!(!run(&mut sandbox, refused).await.succeeded(), "{refused}");
    }
    let own_server = "python -c \"import socket as s; \
        l = s.create_server(('localhost', 0)); s.create_connection(l.getsockname()); print('ok')\"";
    assert_eq!(says(&mut sandbox, own_server).await, "ok\n");
}

#[tokio::test]
async fn limits_bind_and_a_memory_kill_is_named() {
    let mut sandbox = start(spec()).await;
    sandbox.load(&tree(&[("kept.py", "old")])).await.unwrap();
    run(&mut sandbox, "printf new >kept.py").await;

    let output = run(&mut sandbox, "python -c 'x = b\"x\" * (1 << 30)'").await;
    assert_eq!((output.end, output.out_of_memory), (End::Exited(137), true));
    assert!(!run(&mut sandbox, "false").await.out_of_memory);

    let crowd = "for i in {1..200}; do sleep 900 & done";
    let output = sandbox.shell(crowd, Duration::from_secs(2)).await.unwrap();
    // A pod cannot ask for a limit on processes: that is a setting of its node.
    assert!(output.text().contains("fork") || cluster().is_some(), "{}", output.text());

    assert!(says(&mut sandbox, "cat /dev/zero >/tmp/a").await.contains("No space left"));
    assert!(says(&mut sandbox, "cat /dev/zero >full").await.contains("No space left"));
    run(&mut sandbox, "truncate -s 1T sparse").await;
    let snapshot = sandbox.snapshot().await.unwrap();
    assert_eq!(snapshot.tree, tree(&[("kept.py", "new")]));
    assert_eq!(snapshot.left_out, ["full", "sparse"]);
}

#[tokio::test]
async fn activation_and_the_image_path_both_apply() {
    let activated = |activate: &str| Spec {
        env: [("TOOLS".into(), "it's $HOME".into())].into(),
        activate: Some(activate.into()),
        ..spec()
    };
    let mut sandbox = start(activated("PATH=/opt/tools:$PATH")).await;
    run(&mut sandbox, "exit").await;
    let show = "echo $TOOLS $PATH";
    let seen = says(&mut sandbox, show).await;
    assert!(seen.starts_with("it's $HOME /opt/tools:/usr/local/"), "{seen}");
    assert_eq!(sandbox.tool(show, &[], 1000, TIME).await.unwrap().text(), seen);

    let broken = Sandbox::start(engine(&unique(), "w").await, activated(". /opt/missing")).await;
    assert!(broken.err().unwrap().0.contains("activation failed"));
}

#[tokio::test]
async fn a_snapshot_has_additions_binaries_links_and_no_caches() {
    let mut sandbox = start(spec()).await;
    let files = [("x/f", "1"), ("y/f", "2"), ("gone", ""), ("same size", "abc"), ("d", "file")];
    sandbox.load(&tree(&[("d/old", ""), ("stale/f", "")])).await.unwrap();
    sandbox.load(&tree(&files)).await.unwrap();
    assert_eq!(says(&mut sandbox, "ls").await, "d\ngone\nsame size\nx\ny\n");
    let edits = r"mv x z; mv y x; mv z y; rm gone; printf xyz >'same size'
        printf '\0\377' >-binary; chmod +x d; ln d hard; ln -s /etc/passwd link; mkfifo pipe
        mkdir __pycache__; touch __pycache__/a.pyc $'new\nline'
        deep=$(printf 'e/%.0s' {1..100}); mkdir -p $deep; touch ${deep}f";
    assert_eq!(says(&mut sandbox, edits).await, "");

    let mut expected = tree(&[("x/f", "2"), ("y/f", "1"), ("same size", "xyz"), ("new\nline", "")]);
    expected.insert(&("e/".repeat(100) + "f"), File::new(FileKind::Plain, ""));
    expected.insert("-binary", File::new(FileKind::Plain, &b"\0\xff"[..]));
    expected.insert("d", File::new(FileKind::Executable, "file"));
    expected.insert("hard", File::new(FileKind::Executable, "file"));
    expected.insert("link", File::new(FileKind::Link, "/etc/passwd"));
    assert_eq!(sandbox.snapshot().await.unwrap().tree, expected);

    let mut fresh = start(spec()).await;
    fresh.load(&expected).await.unwrap();
    assert_eq!(says(&mut fresh, "readlink link; [ -x d ] && cat d").await, "/etc/passwd\nfile");
}

#[tokio::test]
async fn a_container_ends_with_its_connection_and_a_worker_takes_only_its_own() {
    let data = unique();
    let (one, two) = (engine(&data, "one").await, engine(&data, "two").await);
    let _kept = Sandbox::start(two.clone(), spec()).await.unwrap();
    let mut removed = Sandbox::start(one.clone(), spec()).await.unwrap();
    one.shut_down().await.unwrap();
    let ran = removed.shell("true", TIME).await;
    assert!(removed.blame(ran).await.is_err());

    assert_eq!(Vec::from_iter(two.containers().await.unwrap().iter().map(|it| &it.1.0)), ["two"]);

    // No removal is asked for, as when the server is killed.
    let answers = async |mut shell: sandbox::Stream| {
        shell.input.write_all(b"echo ready\n").await.is_ok()
            && shell.output.next().await.is_some_and(|said| said == "ready\n")
    };
    let (id, keeper) = one.start(&spec()).await.unwrap();
    assert!(answers(keeper).await);
    let ended = async {
        while let Ok(shell) = one.exec(&id, &spec()).await
            && answers(shell).await
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(TIME, ended).await.unwrap();
}

#[tokio::test]
async fn a_container_that_bursts_is_no_fault_of_ours() {
    let limits = Limits { memory_mb: 64, disk_mb: 512, ..Limits::default() };
    let mut sandbox = start(Spec::new(BASE_IMAGE, limits)).await;
    assert!(run(&mut sandbox, "exec cat /dev/zero >/tmp/a").await.out_of_memory);
    assert!(sandbox.is_alive().await);
    assert_ne!(sandbox.burst(), Some(sandbox::Burst::Disk));
}

#[path = "sandbox/network.rs"]
mod network;

#[tokio::test]
async fn an_image_keeps_its_earlier_history_and_the_branch_that_its_task_names() {
    let recipe = "FROM longhaul-base
        RUN hash git || { apt-get update -qq && apt-get install -qq --no-install-recommends git; }
        RUN mkdir -p '/my app/d/out' && cd '/my app' && git init -q -b main && \\
            git config user.name t && git config user.email t@localhost && \\
            save() { echo $1 >d/f; git add -A; git commit -qm $1; } && printf 'out\\n*.log\\n' >.gitignore && \\
            touch d/out/o && save base && git checkout -qb named && save wanted && git checkout -qb fix && \\
            save secret && git tag -am secret v2 && echo secret2 >d/f && git stash -q && git checkout -q main";
    let docker = docker(&unique(), "w").await;
    let context = tree(&[("Dockerfile", recipe)]);
    let image = docker.build("longhaul-test:layout", &context, [].into()).await.unwrap();
    let layout =
        docker.survey(&image, None, &["see", "named"], spec().limits).await.unwrap().unwrap();
    assert_eq!((&*layout.user, layout.root(), layout.unsealed.len()), ("0", "/my app", 1));
    let spec = Spec { image, workspace: sandbox::Workspace::Image(layout), ..spec() };
    let engine = engine(&unique(), "w").await;
    let start = || Sandbox::start(engine.clone(), spec.clone());
    let (mut sandbox, mut untouched) = tokio::try_join!(start(), start()).unwrap();
    sandbox.seal().await.unwrap();
    sandbox.watch().await.unwrap();
    let objects =
        "git cat-file --batch-all-objects --batch | grep -aoE 'base|wanted|secret' | sort -u";
    assert_eq!(says(&mut sandbox, objects).await, "base\nwanted\n");

    // A file stands in place of a folder, and of what was ignored, one file no longer is.
    let edits = "rm -r d; echo file >d; echo out >.gitignore; touch a.log; mkdir node_modules out
        touch node_modules/m; truncate -s 40M out/large";
    assert_eq!(says(&mut sandbox, edits).await, "");
    let sandbox::Work { code, aside } = sandbox.work(&mut untouched).await.unwrap();
    assert_eq!(code.tree, tree(&[(".gitignore", "out\n"), ("a.log", ""), ("d", "file\n")]));
    assert_eq!(
        (&code.removed[..], &aside.left_out[..]),
        (&["d/f".into()][..], &["ignored files".into()][..])
    );
    let changes = untouched.originals(&code).await.unwrap().diff(&code.tree);
    untouched.apply(&changes, &code.tree).await.unwrap();
    assert_eq!(says(&mut untouched, "cat d").await, "file\n");

    // What does not fit is no fault of ours, and the rest goes in.
    let misfit = tree(&[(&"n".repeat(300), ""), ("rest", "here")]);
    let applied = untouched.apply(&Tree::default().diff(&misfit), &misfit).await;
    assert!(untouched.blame(applied).await.unwrap().is_err());
    assert_eq!(says(&mut untouched, "cat rest").await, "here");

    let error = docker
        .build(
            "longhaul-test:broken",
            &tree(&[("Dockerfile", "FROM longhaul-base\nRUN echo wh''y; false")]),
            [].into(),
        )
        .await;
    assert!(error.unwrap_err().0.contains("why"));
}
