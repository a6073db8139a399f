//! One container, and the three shells in it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use domain::{Limits, Task, Tree};
use tokio_util::task::AbortOnDropHandle;

use crate::{End, Engine, Fault, Output, WORKSPACE, channel::Channel, files::Listing, quote};

/// How much of a shell command's output is kept.
const KEEP_BYTES: usize = 64 << 10;
/// For our own scripts, which wait for nothing.
const CONTROL_TIME: Duration = Duration::from_secs(120);

/// Prints how many processes the memory limit has killed, under either version of cgroups.
const MEMORY_KILLS: &str = r#"for f in /sys/fs/cgroup/memory{.events,/memory.oom_control}; do
    [ ! -r $f ] || while read -r k n; do [ "$k" != oom_kill ] || printf %s "$n"; done <$f
done"#;

/// All that decides what a command in a sandbox meets.
#[derive(Clone, Debug)]
pub struct Spec {
    pub image: String,
    pub limits: Limits,
    pub env: BTreeMap<String, String>,
    /// Runs before the workspace has files, so that no edit to them can change it.
    pub activate: Option<String>,
}

impl Spec {
    pub fn of(task: &Task, image: &str, limits: Limits) -> Self {
        Self { image: image.into(), limits, env: task.env.clone(), activate: task.activate.clone() }
    }

    fn prelude(&self) -> String {
        let exports = self.env.iter().map(|(name, value)| quote(&format!("{name}={value}")));
        format!(
            "cd {WORKSPACE}; export PAGER=cat PYTHONDONTWRITEBYTECODE=1 {}\n{}",
            exports.collect::<Vec<_>>().join(" "),
            self.activate.as_deref().unwrap_or_default(),
        )
    }
}

/// Removes a container when it is dropped.
pub(crate) struct Container {
    pub engine: Arc<dyn Engine>,
    pub id: String,
}

impl Drop for Container {
    fn drop(&mut self) {
        self.engine.remove(&self.id);
    }
}

/// A sandbox that comes up while something else runs.
pub struct Starting(AbortOnDropHandle<Result<Sandbox, Fault>>);

impl Starting {
    /// `tree` is a guess at what the sandbox will hold: a later load sends only the difference.
    pub fn new(engine: Arc<dyn Engine>, spec: Spec, tree: Tree) -> Self {
        Self(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut sandbox = Sandbox::start(engine, spec).await?;
            sandbox.load(&tree).await?;
            Ok(sandbox)
        })))
    }

    pub async fn ready(self) -> Result<Sandbox, Fault> {
        self.0.await.map_err(|error| Fault(error.to_string()))?
    }
}

pub struct Sandbox {
    container: Container,
    /// The first process. Nothing inside can kill it, and it never forks, so it can always clear
    /// the container. It ends with our connection, so even a killed server leaves no container.
    keeper: Channel,
    /// For our own scripts, out of reach of what the agent does to its shell.
    control: Channel,
    shell: Channel,
    memory_kills: String,
    pub(crate) spec: Spec,
    /// What was last loaded, and how the files then looked.
    pub(crate) held: (Tree, Listing),
}

impl Sandbox {
    pub async fn start(engine: Arc<dyn Engine>, spec: Spec) -> Result<Self, Fault> {
        let (id, stream) = engine.start(&spec.image, spec.limits).await?;
        let container = Container { engine, id };
        let mut keeper = Channel::open(stream).await;
        keep(&mut keeper, "trap '' {1..16} {20..31}").await?;
        let (control, shell, activation) = open_shells(&container, &spec).await?;
        if !activation.succeeded() {
            return Err(Fault(format!("the task's activation failed: {}", activation.text())));
        }
        let (memory_kills, held) = ("0".into(), Default::default());
        Ok(Self { container, keeper, control, shell, memory_kills, spec, held })
    }

    pub fn limits(&self) -> Limits {
        self.spec.limits
    }

    /// The shell's working directory.
    pub fn folder(&self) -> &str {
        &self.shell.folder
    }

    /// Runs a command in the shell that keeps its state, with nothing on standard input.
    pub async fn shell(&mut self, command: &str, time: Duration) -> Result<Output, Fault> {
        let mut output = self.shell.run(command, &[], KEEP_BYTES, time).await;
        if !matches!(output.end, End::Exited(_)) {
            self.reset().await?;
        }
        if !output.succeeded() {
            let kills = keep(&mut self.keeper, MEMORY_KILLS).await?;
            output.out_of_memory = !kills.is_empty() && kills != self.memory_kills;
            self.memory_kills = kills;
        }
        Ok(output)
    }

    /// Runs a script of ours in the shell's folder and the task's environment, unaffected by
    /// the shell's state. At most `keep` bytes of its output are kept.
    pub async fn tool(
        &mut self,
        script: &str,
        input: &[u8],
        keep: usize,
        time: Duration,
    ) -> Result<Output, Fault> {
        let (prelude, folder) = (self.spec.prelude(), quote(self.folder()));
        let script = format!("({{ {prelude}\ncd {folder}; }} >/dev/null 2>&1\n{script}\n)");
        let output = self.control.run(&script, input, keep, time).await;
        if !matches!(output.end, End::Exited(_)) {
            self.reset().await?;
        }
        Ok(output)
    }

    /// Runs a script of ours that must succeed, and gives all that it printed.
    pub(crate) async fn control(
        &mut self,
        script: &str,
        input: &[u8],
        most: usize,
    ) -> Result<Vec<u8>, Fault> {
        let mut output = self.control.run(script, input, most, CONTROL_TIME).await;
        if !matches!(output.end, End::Exited(_)) {
            self.reset().await?;
            output = self.control.run(script, input, most, CONTROL_TIME).await;
        }
        if !output.succeeded() {
            let text: String = output.text().chars().take(500).collect();
            return Err(Fault(format!("a file transfer failed ({:?}): {text}", output.end)));
        }
        output.whole().ok_or_else(|| Fault(format!("a file transfer was over {most} bytes")))
    }

    /// Kills every process, however it hid, and opens new shells. Files stay.
    async fn reset(&mut self) -> Result<(), Fault> {
        // Killed processes count against the limit until they are reaped.
        keep(&mut self.keeper, "while kill -9 -1; do :; done; :").await?;
        (self.control, self.shell, _) = open_shells(&self.container, &self.spec).await?;
        Ok(())
    }
}

async fn keep(keeper: &mut Channel, script: &str) -> Result<String, Fault> {
    let output = keeper.run(script, &[], 1 << 10, CONTROL_TIME).await;
    match output.end {
        End::Exited(_) => Ok(output.text()),
        _ => Err(Fault("the container stopped, or the connection to it was lost".into())),
    }
}

async fn open_shells(
    Container { engine, id }: &Container,
    spec: &Spec,
) -> Result<(Channel, Channel, Output), Fault> {
    let (control, shell) = tokio::try_join!(engine.exec(id), engine.exec(id))?;
    let (control, mut shell) = (Channel::open(control).await, Channel::open(shell).await);
    // When memory runs out, the kernel is to pick among the agent's processes.
    let prelude = format!("echo 1000 >/proc/self/oom_score_adj\n{}", spec.prelude());
    let activation = shell.run(&prelude, &[], 4 << 10, CONTROL_TIME).await;
    Ok((control, shell, activation))
}
