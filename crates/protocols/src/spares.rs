use std::{collections::VecDeque, sync::Arc};

use domain::Tree;
use sandbox::{Engine, Fault, Sandbox, Spec, Starting};

/// Fresh containers, started ahead so that no phase waits for one.
pub struct Spares {
    engine: Arc<dyn Engine>,
    spec: Spec,
    starting: VecDeque<Starting>,
}

impl Spares {
    pub fn new(engine: Arc<dyn Engine>, spec: Spec) -> Self {
        Self { engine, spec, starting: VecDeque::new() }
    }

    /// Starts containers until `count` are coming.
    pub fn expect(&mut self, code: &Tree, count: usize) {
        let start = |_| Starting::new(self.engine.clone(), self.spec.clone(), code.clone());
        self.starting.extend((self.starting.len()..count).map(start));
    }

    /// A container that nothing has run in, holding `code`. `ahead` more are kept coming.
    pub async fn take(&mut self, code: &Tree, ahead: usize) -> Result<Sandbox, Fault> {
        self.expect(code, 1);
        let mut sandbox = self.starting.pop_front().expect("one is coming").ready().await?;
        sandbox.load(code).await?;
        self.expect(code, ahead);
        Ok(sandbox)
    }
}
