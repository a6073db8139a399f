//! The evolution formulas, and the code states that they are measured on.

use domain::*;
use fastrand::Rng;

fn metrics(passing: &[u32], regressions: &[u32], rounds: u32, gamma: f64) -> Metrics {
    let progress =
        Progress { target: 20, passing: passing.into(), regressions: regressions.into() };
    progress.score(rounds).metrics(Protocol::Evolution, gamma)
}

#[test]
fn scores_match_hand_worked_cases() {
    let cases: [(&[u32], u32, f64, f64); 6] = [
        (&[10, 15, 20], 2, 1.0, 0.75),
        (&[10, 15, 20], 4, 1.0, 0.875),
        (&[10, 15, 20], 2, 2.0, (2.0 * 0.5 + 4.0) / 6.0),
        (&[10, 15, 20], 2, 0.5, (0.5 * 0.5 + 0.25) / 0.75),
        (&[8, 6, 0], 2, 1.0, (-0.25 - 1.0) / 2.0),
        (&[0, 0, 5], 2, 1.0, 0.125),
    ];
    for (passing, rounds, gamma, expected) in cases {
        let score = metrics(passing, &[0, 0], rounds, gamma).evoscore.unwrap();
        assert!((score - expected).abs() < 1e-12, "{passing:?} at {gamma}: {score}");
    }
}

#[test]
fn a_score_lies_within_its_curve_and_rises_with_gamma_when_the_curve_does() {
    let mut random = Rng::with_seed(1);
    for _ in 0..2000 {
        let rounds = random.u32(1..=MAX_ROUNDS);
        let mut passing = Vec::from_iter((0..=random.u32(1..=rounds)).map(|_| random.u32(..=20)));
        passing[0] = passing[0].min(19);
        let score = |passing: &[u32], gamma| metrics(passing, &[], rounds, gamma).evoscore.unwrap();
        let change = |count: Option<&u32>| normalized_change(passing[0], 20, *count.unwrap());
        let (least, most) = (change(passing[1..].iter().min()), change(passing[1..].iter().max()));
        assert!(-1.0 <= least && most <= 1.0);
        for gamma in [1e-300, 0.5, 1.0, 2.0, 1e300] {
            assert!((least - 1e-9..=most + 1e-9).contains(&score(&passing, gamma)), "{passing:?}");
        }
        passing[1..].sort();
        assert!(score(&passing, 0.7) <= score(&passing, 1.3) + 1e-9, "{passing:?}");
    }
}

#[test]
fn changes_turn_any_tree_into_any_other() {
    let mut random = Rng::with_seed(2);
    let mut tree = || -> Tree {
        let file = |_| {
            let parts = (0..random.usize(1..4)).map(|_| ["a", "a.b", "a0", "b"][random.usize(..4)]);
            (Vec::from_iter(parts).join("/"), File::new(FileKind::Plain, vec![random.u8(..3)]))
        };
        (0..8).map(file).collect()
    };
    for _ in 0..2000 {
        let (mut old, new) = (tree(), tree());
        assert!(new.iter().all(|(path, _)| new.within(path).count() == 1), "{new:?}");
        let changes = old.diff(&new);
        old.apply(&changes, &new.contents(&changes));
        assert_eq!(old, new);
    }
}
