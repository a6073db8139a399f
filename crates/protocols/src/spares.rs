use std::{collections::VecDeque, sync::Arc};

use domain::Tree;
use sandbox::{Engine, Fault, Sandbox, Spec, Starting};
use tokio::sync::Mutex;

/// Fresh containers, started and loaded ahead so that no phase waits for one.
pub struct Spares {
    engine: Arc<dyn Engine>,
    spec: Spec,
    turn: Arc<Mutex<()>>,
    starting: VecDeque<Starting>,
}

impl Spares {
    pub fn new(engine: Arc<dyn Engine>, spec: Spec) -> Self {
        Self { engine, spec, turn: Arc::default(), starting: VecDeque::new() }
    }

    /// Keeps at least `count` containers coming, and has them all load `code`.
    pub fn expect(&mut self, code: &Tree, count: usize) {
        let start = |_| Starting::new(self.engine.clone(), self.spec.clone(), self.turn.clone());
        self.starting.extend((self.starting.len()..count).map(start));
        self.starting =
            self.starting.drain(..).map(|spare| spare.then_load(code.clone())).collect();
    }

    /// A container that nothing has run in, holding `code`. `ahead` more are kept coming.
    pub async fn take(&mut self, code: &Tree, ahead: usize) -> Result<Sandbox, Fault> {
        if self.starting.is_empty() {
            // With none under way, the phases that follow would each wait for theirs in turn.
            self.expect(code, ahead.max(1));
            self.starting.iter().for_each(Starting::hurry);
        }
        let mut sandbox = self.starting.pop_front().expect("one is coming").ready().await?;
        sandbox.load(code).await?;
        self.expect(code, ahead);
        Ok(sandbox)
    }
}
