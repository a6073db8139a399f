//! One container, and the three shells in it.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use domain::Limits;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Burst, End, Engine, Fault, Listener, Output, Spec, Workspace, channel::Channel, files::Held,
    proxy, quote, tunnel::Tunnel,
};

/// How much of a shell command's output is kept.
const KEEP_BYTES: usize = 64 << 10;
/// For our own scripts, which wait for nothing.
const CONTROL_TIME: Duration = Duration::from_secs(120);

/// Prints how many processes the memory limit has killed, under either version of cgroups.
const MEMORY_KILLS: &str = r#"for f in /sys/fs/cgroup/memory{.events,/memory.oom_control}; do
    [ ! -r $f ] || while read -r k n; do [ "$k" != oom_kill ] || printf %s "$n"; done <$f
done"#;

/// Killed processes count against the limit until they are reaped.
const KILL_ALL: &str = "while kill -9 -1; do :; done; :";

/// When memory runs out, the kernel is to pick among the agent's processes. And those that outlived
/// the shell would hold its stream open.
const SHELL: &str = "echo 1000 >/proc/self/oom_score_adj; trap 'kill -9 -1 2>/dev/null' EXIT";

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

/// The first process. Nothing inside can kill it, and it never forks, so it can always clear the
/// container. It ends with our connection, so even a killed server leaves no container.
struct Keeper {
    channel: Mutex<Channel>,
    burst: OnceLock<Burst>,
}

pub struct Sandbox {
    container: Container,
    keeper: Arc<Keeper>,
    _disk_watch: Option<AbortOnDropHandle<()>>,
    _proxy: Option<AbortOnDropHandle<()>>,
    tunnels: Vec<Tunnel>,
    /// For our own scripts, out of reach of what the agent does to its shell.
    control: Channel,
    shell: Channel,
    /// Sets the variables that activation did, which is much quicker than running it again.
    exports: String,
    memory_kills: String,
    pub(crate) spec: Spec,
    pub(crate) held: Held,
}

impl Sandbox {
    pub async fn start(engine: Arc<dyn Engine>, spec: Spec) -> Result<Self, Fault> {
        let (id, stream) = engine.start(&spec).await?;
        let container = Container { engine: engine.clone(), id: id.clone() };
        let channel = Mutex::new(Channel::open(stream).await);
        let keeper = Arc::new(Keeper { channel, burst: OnceLock::new() });
        keeper.run("trap '' {1..16} {20..31}").await?;
        let (mut tunnels, mut proxy) = (Vec::new(), None);
        if spec.network {
            let (tunnel, listener) = Tunnel::open(&container, &spec, proxy::PORT).await?;
            tunnels.push(tunnel);
            proxy = Some(tokio::spawn(proxy::serve(listener, engine.reach())));
        }
        let (control, mut shell, activation) = open_shells(&container, &spec).await?;
        if !activation.succeeded() {
            return Err(Fault(format!("the task's activation failed: {}", activation.text())));
        }
        let most = u64::from(spec.limits.disk_mb) << 20;
        let watch = || tokio::spawn(keeper.clone().watch_disk(engine, id, most));
        Ok(Self {
            _disk_watch: (spec.workspace != Workspace::Own).then(watch).map(AbortOnDropHandle::new),
            _proxy: proxy.map(AbortOnDropHandle::new),
            tunnels,
            exports: shell.run("export -p", &[], 1 << 20, CONTROL_TIME).await.text(),
            memory_kills: "0".into(),
            held: Held::default(),
            container,
            keeper,
            control,
            shell,
            spec,
        })
    }

    pub fn limits(&self) -> Limits {
        self.spec.limits
    }

    pub fn workspace(&self) -> &Workspace {
        &self.spec.workspace
    }

    pub fn has_network(&self) -> bool {
        self.spec.network
    }

    /// Once it has burst, nothing more should run in it.
    pub fn burst(&self) -> Option<Burst> {
        self.keeper.burst.get().copied()
    }

    /// If it is, a fault came from what was done inside it, and not from the engine.
    pub async fn is_alive(&mut self) -> bool {
        self.keeper.run(":").await.is_ok() || self.has_burst().await
    }

    /// Sorts a failure by its owner. The inner error is the agent's doing, and the outer one ours.
    pub async fn blame<T>(&mut self, result: Result<T, Fault>) -> Result<Result<T, String>, Fault> {
        match result {
            Err(Fault(cause)) if self.is_alive().await => Ok(Err(cause)),
            result => result.map(Ok),
        }
    }

    /// The shell's working directory.
    pub fn folder(&self) -> &str {
        &self.shell.folder
    }

    /// Brings us each connection to this port of the container's loopback, until the listener is
    /// dropped.
    pub async fn listen(&mut self, port: u16) -> Result<Listener, Fault> {
        self.tunnels.retain(Tunnel::is_wanted);
        let (tunnel, listener) = Tunnel::open(&self.container, &self.spec, port).await?;
        self.tunnels.push(tunnel);
        Ok(listener)
    }

    /// Runs a command in the shell that keeps its state, with nothing on standard input.
    pub async fn shell(&mut self, command: &str, time: Duration) -> Result<Output, Fault> {
        self.mend_tunnels().await;
        let mut output = self.shell.run(command, &[], KEEP_BYTES, time).await;
        if !matches!(output.end, End::Exited(_)) {
            self.reset().await?;
        }
        if let Some(burst) = self.burst() {
            output.out_of_memory = burst == Burst::Memory;
        } else if !output.succeeded() {
            let kills = self.keeper.run(MEMORY_KILLS).await?;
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
        self.mend_tunnels().await;
        let (exports, root, folder) =
            (&self.exports, quote(self.spec.workspace.path()), quote(self.folder()));
        let script =
            format!("({{ {exports}cd {root}; cd {folder}; }} >/dev/null 2>&1\n{script}\n)");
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
    pub async fn reset(&mut self) -> Result<(), Fault> {
        let reset = async {
            self.keeper.run(KILL_ALL).await?;
            self.tunnels.iter_mut().for_each(Tunnel::collapse);
            (self.control, self.shell, _) = open_shells(&self.container, &self.spec).await?;
            Ok(())
        };
        let reset = reset.await;
        if reset.is_err() && self.has_burst().await { Ok(()) } else { reset }
    }

    async fn has_burst(&mut self) -> bool {
        if self.burst().is_none()
            && let Some(burst) = self.container.engine.burst(&self.container.id).await
        {
            self.keeper.burst.get_or_init(|| burst);
        }
        self.burst().is_some()
    }

    async fn mend_tunnels(&mut self) {
        self.tunnels.retain(Tunnel::is_wanted);
        for tunnel in &mut self.tunnels {
            // It opened once, so a failure now is the work of what runs inside, and its loss.
            let _ = tunnel.mend(&self.container, &self.spec).await;
        }
    }
}

impl Keeper {
    async fn run(&self, script: &str) -> Result<String, Fault> {
        let output = self.channel.lock().await.run(script, &[], 1 << 10, CONTROL_TIME).await;
        match output.end {
            End::Exited(_) => Ok(output.text()),
            _ => Err(Fault("the container stopped, or the connection to it was lost".into())),
        }
    }

    /// Few storage drivers can cap what a container writes over its image, so we look.
    async fn watch_disk(self: Arc<Self>, engine: Arc<dyn Engine>, id: String, most: u64) {
        let mut took = Duration::ZERO;
        loop {
            tokio::time::sleep(Duration::from_secs(2) + 4 * took).await;
            let started = Instant::now();
            if engine.written(&id).await.is_ok_and(|written| written > most) {
                self.burst.get_or_init(|| Burst::Disk);
                let _ = self.run(KILL_ALL).await;
                return;
            }
            took = started.elapsed();
        }
    }
}

async fn open_shells(
    Container { engine, id }: &Container,
    spec: &Spec,
) -> Result<(Channel, Channel, Output), Fault> {
    let (control, shell) = tokio::try_join!(engine.exec(id, spec), engine.exec(id, spec))?;
    let (control, mut shell) = (Channel::open(control).await, Channel::open(shell).await);
    let prelude = format!("{SHELL}\n{}", spec.prelude());
    let activation = shell.run(&prelude, &[], 4 << 10, CONTROL_TIME).await;
    Ok((control, shell, activation))
}
