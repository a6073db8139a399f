//! Deleting frees the disk, and harms nothing else.

use domain::{Search, StepFilter};
use end2end::generate::{Generator, Play};
use store::Store;

use crate::fixture::*;

#[tokio::test]
async fn the_file_shrinks_while_another_run_is_written() {
    let program = program();
    let store = Store::open(&program.data()).await.unwrap();
    let suite = Generator::new(&store, "made-up", 2, 2).await.unwrap();
    let play = |steps| move |_| Play { steps, ..Play::passing([40, 60]) };
    let large = suite.run(suite.model("large"), play(300)).await.unwrap();
    let size = || program.data().join(store::DATABASE).metadata().unwrap().len();
    let before = size();

    let delete = format!("delete {}", large.id);
    let (deleted, kept) =
        tokio::join!(program.json(&delete), suite.run(suite.model("kept"), play(4)));
    let (_, kept) = (deleted.unwrap(), kept.unwrap());
    // Only with no reader or writer at work can SQLite be sure to cut the file.
    let empty = suite.queue(suite.model("empty")).await.unwrap();
    program.json(&format!("delete {}", empty.id)).await.unwrap();
    assert!(size() < before / 5, "from {before} to {}", size());

    store.verify().await.unwrap();
    let trial = store.trials(&kept.id).await.unwrap().remove(0);
    for round in store.rounds(&trial.id).await.unwrap() {
        store.blob(round.ci.unwrap().report).await.unwrap();
    }
    assert!(store.frozen(&trial.id).await.unwrap().is_some());
    let filter = StepFilter { search: Search::new("part_1.py"), ..StepFilter::default() };
    assert_eq!(store.find_steps_of_run(&kept.id, &filter, None, 100).await.unwrap().len(), 4);
}
