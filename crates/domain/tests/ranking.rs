//! Intervals, ranks and groups, on known figures and on seeded random boards.

use domain::*;
use fastrand::Rng;

const ROUNDS: u32 = 4;

/// A finished run with one trial for each list of counts. The base passes 10 of 110 tests.
fn run(name: &str, agent: Agent, tasks: &[Vec<u32>]) -> (Run, Summary) {
    let spec = RunSpec {
        name: name.into(),
        suite: "suite".into(),
        agent,
        aci: None,
        endpoint: None,
        architect: None,
        panel: None,
        setup: setup(),
        replicates: 1,
        only: None,
        provenance: Provenance::Measured,
        protocol: Protocol::Evolution,
        predictions: None,
        imported: None,
        program: None,
        submitter: None,
    };
    let run = Run {
        id: RunId(name.into()),
        spec,
        state: RunState::Finished,
        public: true,
        publication_requested: false,
        submitter_runs: 1,
        created: 0,
    };
    let trial = |(task, counts): (usize, &Vec<u32>)| Trial {
        id: TrialId(task.to_string()),
        run: run.id.clone(),
        task: format!("{task:03}"),
        replicate: 1,
        version: Some(Digest::of("task")),
        state: TrialState::Ended(Outcome::Scored { reason: Ending::Rounds }),
        progress: Progress {
            target: 110,
            passing: [&[10], &counts[..]].concat(),
            regressions: vec![0; counts.len()],
        },
        stated: None,
        flags: vec![],
        steps: 0,
        usage: Usage::default(),
        panel_usage: Usage::default(),
        marks: None,
        ms: 0,
    };
    let summary = Summary::of(&run, &Vec::from_iter(tasks.iter().enumerate().map(trial)));
    (run, summary)
}

fn setup() -> Setup {
    Setup { rounds: ROUNDS, ..Setup::default() }
}

fn flat(name: &str, counts: &[u32]) -> (Run, Summary) {
    run(name, Agent::Aci, &Vec::from_iter(counts.iter().map(|&count| vec![count])))
}

fn ranks(runs: Vec<(Run, Summary)>, gamma: f64) -> Vec<(String, Option<u32>)> {
    Board::new(runs, None, setup()).view(gamma).into_iter().map(|r| (r.name, r.rank)).collect()
}

fn check_ranks(runs: Vec<(Run, Summary)>, expected: &[(&str, Option<u32>)]) {
    let found = ranks(runs, 1.0);
    assert_eq!(Vec::from_iter(found.iter().map(|(name, rank)| (&**name, *rank))), expected);
}

fn random_run(random: &mut Rng, name: usize, tasks: usize) -> (Run, Summary) {
    let skill = random.u32(0..70);
    let mut task = |_| (0..ROUNDS).map(|_| skill + random.u32(0..40)).collect();
    run(&name.to_string(), Agent::Aci, &Vec::from_iter((0..tasks).map(&mut task)))
}

#[test]
fn margins_match_the_t_table() {
    for (tasks, t) in [(5, 2.7764), (6, 2.5706), (11, 2.2281), (31, 2.0423), (101, 1.9840)] {
        // One 1 among zeros has a standard error of 1/n.
        let values = (0..tasks).map(|task| f64::from(task == 0));
        let margin = Estimate::of(values).unwrap().margin.unwrap();
        assert!((margin * f64::from(tasks) - t).abs() < 0.001, "{tasks} tasks: {margin}");
    }
}

#[test]
fn intervals_cover_the_true_mean_19_times_in_20() {
    let mut random = Rng::with_seed(1);
    let covered = (0..4000).filter(|_| {
        let values = Vec::from_iter((0..12).map(|_| random.f64()));
        let (low, high) = Estimate::of(values.into_iter()).unwrap().bounds().unwrap();
        (low..high).contains(&0.5)
    });
    let share = covered.count() as f64 / 4000.0;
    assert!((0.935..0.965).contains(&share), "{share}");
}

#[test]
fn a_steady_small_lead_counts_and_an_erratic_large_one_does_not() {
    let base = || flat("base", &[20, 90, 40, 70, 30, 60]);
    let steady = flat("steady", &[22, 93, 42, 73, 32, 62]);
    check_ranks(vec![base(), steady], &[("steady", Some(1)), ("base", Some(2))]);
    let erratic = flat("erratic", &[110, 20, 110, 30, 110, 50]);
    check_ranks(vec![base(), erratic], &[("erratic", Some(1)), ("base", Some(1))]);
}

#[test]
fn too_few_tasks_give_no_interval_and_no_winner() {
    let runs = vec![flat("weak", &[10; 4]), flat("strong", &[110; 4])];
    assert_eq!(runs[1].1.estimate(1.0), Some(Estimate { mean: 1.0, margin: None }));
    check_ranks(runs, &[("strong", Some(1)), ("weak", Some(1))]);
}

#[test]
fn a_baseline_is_sorted_with_the_rest_but_takes_no_rank() {
    let oracle = run("oracle", Agent::Oracle, &vec![vec![110]; 6]);
    check_ranks(vec![flat("model", &[50; 6]), oracle], &[("oracle", None), ("model", Some(1))]);
}

#[test]
fn only_like_ranks_with_like() {
    let own = flat("own", &[20; 6]);
    let version = own.1.version;
    let mut richer = [flat("richer", &[90; 6]), flat("richer too", &[80; 6])];
    richer.iter_mut().for_each(|(run, _)| run.spec.setup.budget.steps += 1);
    let older = flat("older", &[90; 7]);
    let mut partial = flat("partial", &[110; 6]);
    partial.1.version = None;
    let runs = [vec![older, partial], richer.into(), vec![own]].concat();

    let board = Board::new(runs, version, setup());
    let names = |all: &[Entrant]| Vec::from_iter(all.iter().map(|one| one.run.spec.name.clone()));
    let groups = Vec::from_iter(board.groups.iter().map(|group| names(&group.entrants)));
    assert_eq!(groups, [vec!["own"], vec!["richer", "richer too"], vec!["older"]]);
    assert_eq!(names(&board.unranked), ["partial"]);
    assert_eq!(board.groups[0].standings(1.0)[0].rank, Some(1));
}

#[test]
fn ranks_do_not_depend_on_the_order_of_runs_and_twins_tie() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (tasks, gamma) = (random.usize(1..12), 0.5 + 1.5 * random.f64());
        let mut runs = Vec::from_iter((0..8).map(|name| random_run(&mut random, name, tasks)));
        let mut twin = runs[0].clone();
        twin.0.spec.name = "twin".into();
        runs.push(twin);
        let mut before = ranks(runs.clone(), gamma);
        assert_eq!(before[0].1, Some(1), "nothing beats the best score");
        random.shuffle(&mut runs);
        let mut after = ranks(runs, gamma);
        before.sort();
        after.sort();
        assert_eq!(before, after, "seed {seed}");
        assert_eq!(before[0].1, before[8].1, "seed {seed}");
    }
}

#[test]
fn a_rank_counts_the_runs_that_win_the_paired_test() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (tasks, gamma) = (random.usize(3..30), 0.5 + 1.5 * random.f64());
        let runs = Vec::from_iter((0..20).map(|name| random_run(&mut random, name, tasks)));
        let scores = Vec::from_iter(runs.iter().map(|(_, summary)| summary.by_task(gamma)));
        for (name, rank) in ranks(runs, gamma) {
            let own = &scores[name.parse::<usize>().unwrap()];
            let wins = |rival: &&Vec<f64>| {
                Protocol::Evolution.beats(rival.iter().zip(own).map(|(a, b)| a - b))
            };
            assert_eq!(rank, Some(1 + scores.iter().filter(wins).count() as u32), "seed {seed}");
        }
    }
}

#[test]
fn a_late_finisher_overtakes_an_early_one_where_their_scores_meet() {
    let (early, late, idle): (&[f64], &[f64], &[f64]) = (&[0.6, 0.6], &[0.0, 1.0], &[0.0, 0.0]);
    assert!((overtaking(late, early, 0.5, 2.0) - 1.5).abs() < 1e-5);
    let expected = [Horizon::ShortTerm, Horizon::LongTerm, Horizon::Balanced];
    assert_eq!(horizons(&[early, late, idle]), expected);
}

#[test]
fn the_frontier_rises_and_leaves_no_point_above_it() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let points = Vec::from_iter((0..30).map(|_| (random.f64(), random.f64())));
        let edge = Vec::from_iter(frontier(&points).into_iter().map(|at| points[at]));
        assert!(edge.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
        assert!(points.iter().all(|p| edge.iter().any(|best| best.0 <= p.0 && best.1 >= p.1)));
    }
}

#[test]
fn a_task_separates_models_only_if_their_scores_differ() {
    let model =
        |skill: u32| flat(&skill.to_string(), &[110, 10 + skill, 20 + skill, 90 - skill / 2]);
    let mut runs = Vec::from([0, 10, 20, 30, 40].map(model));
    runs.push(run("noop", Agent::Noop, &vec![vec![10]; 4]));
    let board = Board::new(runs, None, setup());
    let spread = |task| board.groups[0].spread(task, 1.0).unwrap();
    assert_eq!((spread("000").separates(), spread("000").agreement), (Some(false), None));
    assert_eq!(spread("001").separates(), Some(true));
    assert!(spread("001").agreement.unwrap() > 0.99 && spread("003").agreement.unwrap() < -0.99);
}

#[test]
fn a_resolved_rate_has_wilsons_interval() {
    let bounds = |mean, tasks| Protocol::Issue.bounds(Estimate { mean, margin: Some(0.0) }, tasks);
    for (rate, tasks, low, high) in
        [(0.0, 10, 0.0, 0.2775), (1.0, 10, 0.7225, 1.0), (0.5, 100, 0.4038, 0.5962)]
    {
        let found = bounds(rate, tasks).unwrap();
        assert!((found.0 - low).abs() < 1e-4 && (found.1 - high).abs() < 1e-4, "{found:?}");
    }
    assert_eq!(bounds(1.0, MIN_TASKS - 1), None);
    for tasks in MIN_TASKS..200 {
        for rate in (0..=tasks).map(|resolved| resolved as f64 / tasks as f64) {
            let (low, high) = bounds(rate, tasks).unwrap();
            assert!([0.0, low, rate, high, 1.0].is_sorted() && low < high, "{rate} of {tasks}");
        }
    }
}

#[test]
fn on_issues_a_winner_must_pass_the_exact_sign_test() {
    let beats = |protocol: Protocol, wins, losses| {
        protocol.beats([vec![1.0; wins], vec![-1.0; losses], vec![0.0; 2]].concat().into_iter())
    };
    assert!(beats(Protocol::Evolution, 5, 0));
    // The fewest wins with p < 0.05, by the binomial distribution.
    for (wins, losses) in [(6, 0), (8, 1), (15, 5), (60, 39), (1091, 1000)] {
        assert!(beats(Protocol::Issue, wins, losses), "{wins} to {losses}");
        assert!(!beats(Protocol::Issue, wins - 1, losses), "{} to {losses}", wins - 1);
    }
}
