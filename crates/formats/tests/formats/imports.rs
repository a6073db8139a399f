//! Reading results. `results` holds a small, made-up example of each layout.

use std::{
    collections::HashMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Mutex,
};

use domain::{
    Bulk, Digest, Event, Format, Metrics, Outcome, Pack, Played, Run, RunId, RunSpec, RunState,
    Score, Step, Stop,
};
use formats::{
    export::Export,
    import::{self, Found, FoundRun, Input, Limits},
};
use serde_json::{Value, json};

pub fn results() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/results")
}

/// What was found, with the bulk that a store would have taken.
pub struct Read {
    pub found: Found,
    steps: HashMap<Digest, Vec<Step>>,
    contents: domain::Contents,
}

pub fn read(paths: &[&Path]) -> Read {
    read_within(paths, Limits::default())
}

fn read_within(paths: &[&Path], limits: Limits) -> Read {
    let kept = Mutex::new((HashMap::new(), domain::Contents::new()));
    let keep = |played: &mut Played, Bulk { steps, contents, .. }| {
        played.validate().map_err(anyhow::Error::msg)?;
        let (digest, mut kept) = (Digest::of_json(&steps), kept.lock().unwrap());
        played.packs = vec![Pack { last_step: steps.len() as u32, digest }];
        kept.0.insert(digest, steps);
        kept.1.extend(contents);
        Ok(())
    };
    let inputs = paths.iter().map(|path| Input { path: path.into(), shown: path.into() });
    let found = import::read(&Vec::from_iter(inputs), limits, &keep).unwrap();
    let (steps, contents) = kept.into_inner().unwrap();
    Read { found, steps, contents }
}

impl Read {
    pub fn only(&self) -> &FoundRun {
        assert_eq!(self.found.runs.len(), 1, "{:?}", self.found.damaged);
        &self.found.runs[0]
    }

    pub fn steps(&self, played: &Played) -> &[Step] {
        &self.steps[&played.packs[0].digest]
    }

    pub fn replies(&self, played: &Played) -> usize {
        self.steps(played).iter().filter(|step| matches!(step.event, Event::Reply { .. })).count()
    }

    /// Each step's round, whether it is an error, and its text.
    fn story(&self, played: &Played) -> Vec<String> {
        let line = |step: &Step| {
            let words = Vec::from_iter(step.event.text().split_whitespace().map(String::from));
            let mark = if step.event.is_error() { "!" } else { "" };
            format!("{}{mark} {:.32}", step.round, words.join(" "))
        };
        self.steps(played).iter().map(line).collect()
    }

    fn text(&self, digest: Digest) -> &str {
        str::from_utf8(&self.contents[&digest]).unwrap()
    }

    fn causes(&self) -> String {
        self.found.damaged.iter().map(|it| format!("{}: {}\n", it.file, it.cause)).collect()
    }
}

/// Over all the run's scored trials, as if each were a task.
pub fn metrics(run: &FoundRun) -> Metrics {
    let scores = Vec::from_iter(run.trials.iter().filter_map(|it| it.trial.score(&run.spec)));
    let mean = Score::mean(&Vec::from_iter(&scores));
    mean.map(|score| score.metrics(run.spec.protocol, 1.0)).unwrap_or_default()
}

pub fn run_of(spec: &RunSpec) -> Run {
    let (id, spec, state) = (RunId("r".into()), spec.clone(), RunState::Finished);
    Run {
        id,
        spec,
        state,
        public: false,
        publication_requested: false,
        submitter_runs: 0,
        created: 0,
    }
}

fn stated(run: &FoundRun) -> Vec<Option<f64>> {
    run.trials.iter().map(|it| it.trial.metrics(&run.spec, 1.0).resolved).collect()
}

pub fn copy(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let path = to.join(entry.path().strip_prefix(from).unwrap());
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(path).unwrap(),
            false => _ = fs::copy(entry.path(), path).unwrap(),
        }
    }
}

fn scratch(layout: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy(&results().join(layout), folder.path());
    folder
}

#[test]
fn kept_rounds_give_requirements_diffs_and_the_per_test_rate() {
    let read = read(&[&results().join("swe-ci/kept")]);
    let (run, metrics) = (read.only(), metrics(read.only()));
    let Played { trial, rounds, .. } = &run.trials[0];
    assert_eq!((&*run.spec.name, run.spec.setup.rounds), ("kept (SWE-CI)", 3));
    assert_eq!(
        json!(trial.progress),
        json!({"target": 4, "passing": [1, 1, 0, 3], "regressions": [1, 1, 0]})
    );
    assert!((metrics.evoscore.unwrap() + 1.0 / 9.0).abs() < 1e-12);
    assert_eq!((metrics.zero_regression, trial.ms), (Some(0.0), 9000));
    let states = rounds[1..].iter().map(|round| {
        let change = &round.edit.as_ref().unwrap().changes[0];
        [change.old, change.new].map(|it| read.text(it.unwrap().digest).split('"').nth(1).unwrap())
    });
    assert_eq!(
        Vec::from_iter(states),
        [["base", "first"], ["first", "broken"], ["first", "third"]]
    );
    let plans =
        Vec::from_iter(rounds[1..].iter().map(|it| &it.plan.as_ref().unwrap().requirements));
    assert_eq!(
        plans[0][0].parts().map(|(_, text)| text),
        [
            "cart.js",
            "A total < 0 is returned & not refused",
            "Return a List<int>.",
            "test_b & test_c"
        ]
    );
    assert_eq!((&*plans[0][1].location, plans[1].len()), ("tax.js", 0));
    assert_eq!(plans[2][0].problem, "Mend test_a again.");
    // Round 3 is held against round 1, the last that ran.
    let fixed = &rounds[3].ci.as_ref().unwrap().fixed;
    assert_eq!(fixed, &["a", "c"].map(|test| format!("tests/test_cart.py::test_{test}")));
}

#[test]
fn counts_alone_leave_the_per_test_rate_unknown() {
    let counts = results().join("swe-ci/counts");
    let all = read(&[&counts]);
    let Metrics { evoscore, zero_regression, zero_regression_by_count, solved, .. } =
        metrics(all.only());
    assert_eq!(
        [evoscore, zero_regression, zero_regression_by_count, solved],
        [Some(0.6875), None, Some(0.5), Some(0.5)]
    );
    // A solved task does not show how many rounds it could have had.
    assert_eq!(read(&[&counts.join("tidy/iteration.jsonl")]).only().spec.setup.rounds, 20);
}

#[test]
fn harbor_keeps_its_rewards() {
    let read = read(&[&results().join("harbor")]);
    let run = read.only();
    assert_eq!(
        (&*run.spec.name, stated(run)),
        ("acme/m1 (terminus-2)", vec![Some(1.0), Some(0.5)])
    );
    assert_eq!(run.trials[1].trial.ending(), Some(domain::Ending::Turn(Stop::Time)));
    let usage = run.trials[0].trial.usage;
    assert_eq!(
        (usage.tokens.unwrap().by_class().map(|it| it.0), usage.cost),
        ([120, 80, 0, 20, 0], Some(0.5))
    );
    assert_eq!(read.story(&run.trials[0])[..2], ["1 Mend the cart. [image]", "1 I look around."]);
    assert_eq!((read.found.passed_over, read.causes()), (1, String::new()));
}

#[test]
fn a_conversation_is_put_together_from_its_episodes() {
    let read = read(&[&results().join("together")]);
    let (run, metrics) = (read.only(), metrics(read.only()));
    assert_eq!(run.spec.replicates, 2);
    assert_eq!(
        [metrics.pass_at_1, metrics.mean_judge, metrics.user_correction, metrics.intent_coverage],
        [0.5, 0.75, 1.0, 0.7].map(Some)
    );
    assert_eq!(
        read.story(&run.trials[0])[..9].join("|"),
        "1 Make the total 2.|1 I read it.|1 bash cat cart.py return 1|1 It returns 2 now.|2 continue|\
         2 Nothing more to do.|3 No, it must be 3.|3 Now it returns 3.|4 Does it round?"
    );
    // The source numbers episode 10's message before episode 2's.
    let review = run.trials[0].rounds[4].review.as_ref().unwrap();
    let labels = review.diagnosis.as_ref().unwrap().messages.as_ref().unwrap();
    assert_eq!(
        Vec::from_iter(labels.iter().map(|it| (it.round, it.frustrated))),
        [(4, false), (3, true)]
    );

    let folder = scratch("together");
    let trial = |number| folder.path().join(format!("m1_r{number}/cart__CCCCCC{number}"));
    fs::write(trial(1).join("trial_infra.json"), r#"{"status": "infra_failed"}"#).unwrap();
    fs::write(trial(2).join("judge_verdict.json"), r#"{"error": "timeout"}"#).unwrap();
    let failed = self::read(&[folder.path()]);
    let run = failed.only();
    let scores = run.trials.iter().map(|it| it.trial.metrics(&run.spec, 1.0).mean_judge);
    assert_eq!(Vec::from_iter(scores), [None, Some(0.0)]);
}

#[test]
fn trajectories_are_joined_with_their_own_reports_and_no_others() {
    let folder = scratch("swe-bench");
    let all = read(&[folder.path()]);
    let run = all.only();
    // The empty patch has no report, and still counts.
    assert_eq!(stated(run), [Some(1.0), Some(0.0), Some(0.0)]);
    assert_eq!(run.trials[2].trial.ending(), Some(domain::Ending::Turn(Stop::Steps)));
    assert_eq!(run.trials[1].rounds[0].ci.as_ref().unwrap().regressed, ["test_tax"]);
    assert!(all.text(run.trials[1].rounds[0].patch.unwrap()).contains("return 5"));
    assert_eq!(all.story(&run.trials[0])[2], "1! bash ls /nowhere No such folder.");
    assert_eq!(stated(read(&[&folder.path().join("out")]).only()), [None; 3]);

    let reports = folder.path().join("logs/run_evaluation");
    copy(&reports.join("first"), &reports.join("second"));
    let report = reports.join("second/acme__m1/task-0/report.json");
    fs::write(
        &report,
        fs::read_to_string(&report).unwrap().replace("\"resolved\": true", "\"resolved\": false"),
    )
    .unwrap();
    assert_eq!(stated(read(&[folder.path()]).only()), [None, Some(0.0), Some(0.0)]);

    fs::remove_dir_all(reports.join("second")).unwrap();
    fs::rename(reports.join("first/acme__m1"), reports.join("first/another")).unwrap();
    let apart = Vec::from_iter(read(&[folder.path()]).found.runs.iter().map(stated));
    assert_eq!(apart, [vec![Some(1.0), Some(0.0)], vec![None; 3]]);
}

#[test]
fn swe_agent_and_inspect_read_as_they_were_played() {
    let agent = read(&[&results().join("swe-agent/cart.traj")]);
    let (run, played) = (agent.only(), &agent.only().trials[0]);
    assert_eq!((&*run.spec.name, played.trial.usage.cost), ("m2 (SWE-agent)", Some(3.1)));
    assert_eq!(
        agent.story(played)[..5].join("|"),
        "1 Mend the cart. Be brief.|1 I open it.|1 open open cart.py 1:return 1|1 Um.|1! Give a command."
    );
    assert_eq!(played.rounds[0].edit.as_ref().unwrap().stop, Stop::Cost);

    // It has a NaN and half a surrogate pair, as Python writes them.
    let log = read(&[&results().join("inspect")]);
    assert_eq!(stated(log.only()), [Some(1.0), Some(0.5), None]);
    let steps = json!(log.steps(&log.only().trials[0]));
    assert_eq!([steps[1].get("ms"), steps[2].get("ms")], [Some(&Value::Null); 2]);
    assert_eq!(
        log.story(&log.only().trials[0]).join("|"),
        "1 What is 1 + 2?|1 I add. Add them.|1! add 1 y is missing \u{fffd}|1 Score by match: C Target: 3"
    );
}

#[test]
fn a_damaged_file_is_listed_and_costs_its_trial_alone() {
    for (layout, file, unscored) in [
        ("swe-ci/counts", "cart/iteration.jsonl", "cart"),
        ("harbor", "job/tidy__BBBBBBB/result.json", "tidy"),
        ("harbor", "job/cart__AAAAAAA/agent/trajectory.json", "cart"),
        ("together", "m1_r2/cart__CCCCCC2/judge_verdict.json", "cart"),
        ("swe-bench", "out/task-0/task-0.traj.json", "task-0"),
        ("swe-bench", "logs/run_evaluation/first/acme__m1/task-1/report.json", "task-1"),
    ] {
        let folder = scratch(layout);
        let (whole, path) = (read(&[folder.path()]), folder.path().join(file));
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() - 20]).unwrap();
        let cut = read(&[folder.path()]);
        let name = file.rsplit('/').next().unwrap();
        assert!(
            cut.found.damaged.len() == 1
                && cut.causes().contains(name)
                && cut.causes().contains("cut short"),
            "{}",
            cut.causes()
        );
        assert_eq!(cut.only().trials.len(), whole.only().trials.len(), "{file}");
        let lost = cut.only().trials.iter().filter_map(|it| match it.trial.outcome()? {
            Outcome::Unscored { cause, .. } => Some((&*it.trial.task, cause.contains("cut short"))),
            Outcome::Scored { .. } => None,
        });
        assert_eq!(Vec::from_iter(lost), [(unscored, true)], "{file}");
    }
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Names are written as they are, which `tar`'s own builder would refuse.
fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, *content).unwrap();
    }
    tar.into_inner().unwrap()
}

/// The SWE-CI experiment with counts alone, in each kind of archive.
pub fn archives() -> [Vec<u8>; 4] {
    let names = ["counts/cart/iteration.jsonl", "counts/tidy/iteration.jsonl"];
    let contents = names.map(|name| fs::read(results().join("swe-ci").join(name)).unwrap());
    let files = [(names[0], &*contents[0]), (names[1], &contents[1])];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&tar(&files)).unwrap();
    let nested = zip(&[("inner.zip", &zip(&files))]);
    [nested, tar(&files), gzip.finish().unwrap(), zstd::encode_all(&*tar(&files), 0).unwrap()]
}

/// Those of the Inspect log.
pub fn samples() -> Vec<Vec<u8>> {
    let log = fs::read_to_string(results().join("inspect/sums.json")).unwrap();
    let log: Value = serde_json::from_str(&log.replace("NaN", "0").replace("\\udcff", "")).unwrap();
    log["samples"].as_array().unwrap().iter().map(|sample| sample.to_string().into()).collect()
}

/// An `.eval` log.
pub fn eval(samples: &[Vec<u8>]) -> Vec<u8> {
    let names = Vec::from_iter((0..samples.len()).map(|at| format!("samples/{at}_epoch_1.json")));
    let header = br#"{"eval": {"task": "sums", "model": "acme/m1"}}"#;
    let mut files = vec![("header.json", &header[..]), ("summaries.json", b"[]")];
    files.extend(names.iter().zip(samples).map(|(name, sample)| (&**name, &**sample)));
    zip(&files)
}

/// The first trial of a layout, as the one file of a bundle.
pub fn bundle(layout: &str) -> Vec<u8> {
    let read = read(&[&results().join(layout)]);
    let (run, mut played) = (&read.found.runs[0], read.found.runs[0].trials[0].clone());
    let steps = read.steps(&played).to_vec();
    let contents = played.digests().into_iter().map(|(_, it)| (*it, read.contents[it].clone()));
    let bulk = Bulk { steps, contents: contents.collect(), secrets: Vec::new() };
    Export::new(Format::Bundle, run_of(&run.spec), 1, true).unwrap().trial(played, bulk).unwrap()
}

#[test]
fn what_would_fill_the_memory_is_refused_before_it_is_kept() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let inputs = [Input { path: file.path().into(), shown: "given.json".into() }];
    let refusal = |content: &[u8]| {
        fs::write(&file, content).unwrap();
        let keep = |played: &mut Played, _| {
            assert!(played.rounds.len() < 10);
            Ok(())
        };
        let limits = Limits { file_bytes: 1 << 20, unpacked_bytes: 4 << 20 };
        let found = import::read(&inputs, limits, &keep);
        found.map_or_else(|halt| halt.to_string(), |found| found.damaged[0].cause.clone())
    };
    let with = |change: fn(&mut Value)| {
        let mut bundle: Value = serde_json::from_slice(&bundle("swe-ci/kept")).unwrap();
        change(&mut bundle);
        bundle.to_string().into_bytes()
    };
    let echoes = |times: usize| {
        let messages = vec![json!({"role": "user", "content": "attachment://a"}); times];
        let attachments = json!({"a": "x".repeat(100_000)});
        json!({"id": 1, "messages": messages, "attachments": attachments}).to_string().into_bytes()
    };
    let tasks = Vec::from_iter((0..10_000).map(|task| task.to_string()));
    for (content, cause) in [
        (with(|it| it["rounds"] = vec![json!({"number": 0}); 5000].into()), "its rounds"),
        (with(|it| it["run"]["name"] = "x".repeat(20_000).into()), "`run` is too long"),
        (with(|it| it["run"]["setup"]["rounds"] = u32::MAX.into()), "rounds is"),
        (eval(&[echoes(11)]), "attachments expand too far"),
        (eval(&vec![echoes(9); 5]), "expand to over 4 MiB"),
        (json!({"resolved_ids": tasks}).to_string().into(), "too many trials"),
    ] {
        let said = refusal(&content);
        assert!(said.contains(cause), "{cause}: {said}");
    }
}

#[test]
fn an_archive_is_the_same_run_as_its_folder_or_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("no-telling");
    let read_bytes = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        read_within(&[&path], Limits { file_bytes: 1 << 20, unpacked_bytes: 1 << 20 })
    };
    let plain = read(&[&results().join("swe-ci/counts")]);
    for archive in archives() {
        assert_eq!(read_bytes(&archive).only().spec, plain.only().spec);
    }
    let one = fs::read(results().join("swe-agent/cart.traj")).unwrap();
    assert_eq!(
        read_bytes(&tar(&[("deep/in/cart.traj", &one)])).only().trials[0].trial.task,
        "cart"
    );
    let (zeros, names) = (vec![0; 2 << 20], Vec::from_iter((0..300).map(|n| n.to_string())));
    let empty = Vec::from_iter(names.iter().map(|name| (&**name, &b""[..])));
    for (archive, cause) in [
        (zip(&[("../out.json", b"{}")]), "leads out"),
        (zip(&[("a\\..\\..\\out.json", b"{}")]), "leads out"),
        (tar(&[("a/../../out.json", b"{}")]), "leads out"),
        (tar(&[(&format!("{}/out.json", folder.path().display()), b"{}")]), "leads out"),
        (zip(&[("zeros", &zeros)]), "over 1 MiB"),
        (zstd::encode_all(&*zeros, 0).unwrap(), "over 1 MiB"),
        (tar(&empty), "over 1 MiB"),
        (zip(&[("a.zip", &archives()[0])]), "nested"),
        (archives()[2][..100].into(), "refused"),
        (format!("[{}0]", "0,".repeat(40_000)).into(), "values"),
        (format!("[{}0]", "[[[[[[[[0]]]]]]]],".repeat(4000)).into(), "values"),
        (zip(&[(&"a/".repeat(65), b"")]), "over 64 parts"),
        (eval(&[b" ".repeat(2 << 20)]), "over 1 MiB"),
    ] {
        let refused = read_bytes(&archive);
        assert!(
            refused.found.runs.is_empty() && refused.causes().contains(cause),
            "{cause}: {}",
            refused.causes()
        );
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let [fits, crowded] = ["a", "b"].map(|name| folder.path().join(name));
    for path in [&fits, &crowded] {
        fs::write(path, tar(&[("cart.traj", &one), ("zeros", &zeros)])).unwrap();
    }
    let both =
        read_within(&[&fits, &crowded], Limits { unpacked_bytes: 4 << 20, ..Limits::default() });
    assert_eq!(both.only().trials.len(), 1);
    assert!(both.causes().contains("over 1 MiB, the room that is left for all archives"));

    // Whatever room is left, one archive unpacks to no more than its own size allows.
    let mut header = tar::Header::new_gnu();
    header.set_path("zeros").unwrap();
    header.set_size(1 << 30);
    header.set_cksum();
    fs::write(&path, header.as_bytes()).unwrap();
    assert!(read(&[&path]).causes().contains("over 128 MiB"));
}

#[test]
fn no_link_within_a_folder_is_followed() {
    let (folder, outside) = (scratch("harbor"), results().join("swe-agent/cart.traj"));
    for link in ["job/cart__AAAAAAA/agent/final.patch", "linked.traj"] {
        std::os::unix::fs::symlink(&outside, folder.path().join(link)).unwrap();
    }
    assert_eq!(read(&[folder.path()]).only().trials[0].rounds[0].patch, None);
}
