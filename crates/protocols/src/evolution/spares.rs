use std::{collections::VecDeque, sync::Arc};

use domain::Tree;
use sandbox::{Engine, Fault, Sandbox, Spec, Starting};

/// Fresh containers, started ahead so that no phase waits for one.
pub struct Spares {
    engine: Arc<dyn Engine>,
    pub spec: Spec,
    starting: VecDeque<Starting>,
}

impl Spares {
    pub fn new(engine: Arc<dyn Engine>, spec: Spec) -> Self {
        Self { engine, spec, starting: VecDeque::new() }
    }

    /// A container that nothing has run in, holding `code`. `ahead` more are kept coming.
    pub async fn take(&mut self, code: &Tree, ahead: usize) -> Result<Sandbox, Fault> {
        let start = || Starting::new(self.engine.clone(), self.spec.clone(), code.clone());
        let mut sandbox = self.starting.pop_front().unwrap_or_else(start).ready().await?;
        sandbox.load(code).await?;
        self.starting.extend((self.starting.len()..ahead).map(|_| start()));
        Ok(sandbox)
    }
}
