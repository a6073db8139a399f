//! A turn of an external agent. Its program runs in the container, where it can reach one thing:
//! the gateway to the turn's model.

mod door;
mod gateway;
mod transcript;

use std::time::Duration;

use domain::{Event, File, FileKind, Pause, Program, Stop, Tree};
use llm::Failure;
use sandbox::{BUNDLE, End, Fault, Output, Sandbox, quote};
use serde_json::json;

use self::gateway::{Gateway, record};
use crate::{Finish, Interrupt, Turn, spend::MAX_MISTAKES};

/// Our files in the container.
const FOLDER: &str = "/tmp/.longhaul";
const STATE: &str = "/tmp/.longhaul/state";
const SUBMISSION: &str = "/tmp/submission.json";
const MAX_SUBMISSION_BYTES: usize = 1 << 20;
/// As a tar archive.
const MAX_STATE_BYTES: usize = 48 << 20;
/// How much of a failed program's output is recorded.
const LAST_BYTES: usize = 3000;
const AGAIN: &str =
    "\n\nYou have had a turn on that, and its work is in the files. The user then said:\n\n";
const TOOL_TIME: Duration = Duration::from_secs(120);
/// The gateway keeps the agent's time.
const UNTIMED: Duration = Duration::from_secs(365 * 24 * 3600);

impl<T: Send> Turn<'_, T> {
    /// Plays the turn with `program`, whose bundle the sandbox must have, in place of the interface.
    /// In a later round the workspace holds the agent's own work.
    pub async fn play_by(
        mut self,
        program: &Program,
        is_later: bool,
    ) -> Result<Finish<T>, Interrupt> {
        let mut has_worked = is_later;
        match self.attend(program, &mut has_worked).await {
            // It must not get another try, or none, by spoiling its container or its workspace.
            Err(Interrupt::Sandbox(fault)) if has_worked && self.sandbox.is_alive().await => {
                self.recorder.record(Event::warning(fault.0)).await?;
                Ok(Finish { stop: Stop::Wrecked, submission: None })
            }
            played => played,
        }
    }

    async fn attend(
        &mut self,
        program: &Program,
        has_worked: &mut bool,
    ) -> Result<Finish<T>, Interrupt> {
        let (fields, recorder) = (&program.request_fields, self.recorder);
        let is_first = self.memory.as_ref().is_none_or(|memory| memory.told.is_empty());
        let mut prompt = if is_first { self.opening() } else { self.task.to_owned() };
        let (mut command, mut state) = (&program.start, None);
        if let Some(memory) = &mut self.memory {
            memory.told.push(prompt.clone());
            match program.go_on.as_ref().zip(memory.state.as_deref()) {
                Some((go_on, saved)) => (command, state) = (go_on, Some(saved)),
                None => prompt = memory.told.join(AGAIN),
            }
        }
        restore(self.sandbox, state).await?;
        let mut gateway =
            Gateway::open(self.sandbox, self.model, fields, recorder, self.budget).await?;
        let mut mistakes = 0;
        let finish = loop {
            let script = self.script(program, command, &gateway.token);
            let file = |text: String| File::new(FileKind::Plain, text);
            let files = Tree::from_iter([("run", file(script)), ("prompt", file(prompt))]);
            self.sandbox.put(FOLDER, &files).await?;
            let run = format!("bash -e {FOLDER}/run");
            let ended = gateway.serve(self.sandbox.shell(&run, UNTIMED)).await;
            record(recorder, gateway.transcript.close()).await?;
            if !matches!(ended, Ok(Some(_))) {
                self.sandbox.reset().await?;
            }
            let output = ended?.transpose()?;
            if !gateway.replied && gateway.failure.is_none() {
                let how = output.as_ref().map_or("its budget ran out".into(), last);
                return Err(Fault(format!("the agent never reached its model: {how}")).into());
            }
            *has_worked = true;
            let stop = self.ending(&mut gateway, output, is_first).await?;
            let fault = match self.submission(&gateway.transcript.said).await? {
                Ok(submission) if self.hands_in_a_file() || stop == Stop::Submitted => {
                    break Finish { stop: Stop::Submitted, submission: Some(submission) };
                }
                Err(fault) if stop == Stop::Submitted => fault,
                _ => break Finish { stop, submission: None },
            };
            prompt = format!("{SUBMISSION} was refused: {fault:.1000} Write it anew, and finish.");
            recorder.record(Event::Correction { text: prompt.clone() }).await?;
            mistakes += 1;
            match &program.go_on {
                Some(go_on) if mistakes < MAX_MISTAKES => command = go_on,
                _ => break Finish { stop: Stop::Format, submission: None },
            }
        };
        drop(gateway);
        if let Some(memory) = &mut self.memory {
            memory.state = save(self.sandbox).await?;
            if memory.state.is_none() {
                let lost = format!(
                    "The agent's state is unreadable or over {} MiB, so it starts anew.",
                    MAX_STATE_BYTES >> 20
                );
                recorder.record(Event::warning(lost)).await?;
            }
        }
        Ok(finish)
    }

    /// Whose doing it is that the program ended. With no `output`, we ended it.
    async fn ending(
        &mut self,
        gateway: &mut Gateway<'_>,
        output: Option<Output>,
        is_first: bool,
    ) -> Result<Stop, Interrupt> {
        let failed = output.filter(|output| !output.succeeded());
        let stopped = gateway.spent.or(self.sandbox.burst().map(Stop::from));
        Ok(match (stopped, gateway.failure.take(), failed) {
            (Some(stop), ..) => stop,
            (_, Some(Failure::Retry { .. }), None) if gateway.on_errand => Stop::Submitted,
            (_, Some(Failure::Retry { cause, .. }), _) => return Err(Pause::Outage(cause).into()),
            // Nothing that the model wrote can have been the cause.
            (_, Some(Failure::Rejected(cause)), _) if is_first && !gateway.replied => {
                return Err(Pause::Outage(cause).into());
            }
            (_, _, None) => Stop::Submitted,
            (_, Some(Failure::Overflow(_)), _) => Stop::Context,
            (_, Some(Failure::Garbled(_)), _) => Stop::Format,
            (_, _, Some(output)) => {
                let note = format!("The agent's program failed: {}", last(&output));
                self.recorder.record(Event::warning(note)).await?;
                Stop::Crashed
            }
        })
    }

    /// A role that hands in more than files and a message has to write it down.
    fn hands_in_a_file(&self) -> bool {
        let required = self.submit.parameters["required"].as_array();
        required.into_iter().flatten().any(|field| field != "message")
    }

    async fn submission(&mut self, said: &str) -> Result<Result<T, String>, Fault> {
        if !self.hands_in_a_file() {
            return Ok((self.submit.accept)(&json!({"message": said})));
        }
        Ok(match self.sandbox.read(SUBMISSION, MAX_SUBMISSION_BYTES).await? {
            Err(why) => Err(format!("It cannot be read: {why}.")),
            Ok(text) => serde_json::from_slice(&text)
                .map_err(|error| format!("It is not JSON ({error})."))
                .and_then(|given| (self.submit.accept)(&given)),
        })
    }

    /// An agent has its own system prompt and tools, so all that we say is in its first message.
    fn opening(&self) -> String {
        let ending = match self.hands_in_a_file() {
            true => format!(
                "write its arguments to {SUBMISSION}, as JSON, and then finish. {}\nSchema: {}",
                self.submit.description, self.submit.parameters
            ),
            false => "just finish, in your usual way.".into(),
        };
        let listener = match self.memory {
            Some(_) => "The user reads your last message, and may answer it.",
            None => "Nobody will answer questions.",
        };
        format!(
            "{}\n\n{} {listener} You have {} replies in a turn. There is no submit tool: to \
             submit, {ending}\n\n{}",
            self.role.trim_end(),
            crate::tools::place(self.sandbox),
            self.budget.steps,
            self.task,
        )
    }

    /// The variables are not exported, so an agent's file decides what its commands meet.
    fn script(&self, program: &Program, command: &str, token: &str) -> String {
        let endpoint = self.model.endpoint();
        let variables = [
            ("BUNDLE", BUNDLE),
            ("STATE", STATE),
            ("PROMPT", &format!("{FOLDER}/prompt")),
            ("GATEWAY", &Gateway::url()),
            ("TOKEN", token),
            ("MODEL", &endpoint.model),
            ("DIALECT", &endpoint.api.to_string()),
            ("COMMAND_SECONDS", &self.sandbox.limits().command_seconds.to_string()),
        ];
        let variables = variables.map(|(name, value)| format!("{name}={}\n", quote(value)));
        format!("{}{}\n{command}\n", variables.concat(), program.setup)
    }
}

/// Each turn starts from what was stored, so it is the same after a restart as without one.
async fn restore(sandbox: &mut Sandbox, state: Option<&str>) -> Result<(), Fault> {
    let unpack = if state.is_some() { "base64 -d | tar -x" } else { ":" };
    let script = format!("rm -rf {FOLDER} && mkdir -p {STATE} && cd {STATE} && {unpack}");
    let input = state.unwrap_or_default().as_bytes();
    let output = sandbox.tool(&script, input, 1 << 10, TOOL_TIME).await?;
    match output.succeeded() {
        true => Ok(()),
        false => Err(Fault(format!("the agent's state could not be put back: {}", output.text()))),
    }
}

/// The state is an archive that only a container ever opens.
async fn save(sandbox: &mut Sandbox) -> Result<Option<String>, Fault> {
    // Status 1 is a file that changed while it was read.
    let script =
        format!("tar -cC {STATE} . 2>/dev/null | base64 -w0; [ ${{PIPESTATUS[0]}} -le 1 ]");
    let output = sandbox.tool(&script, &[], MAX_STATE_BYTES / 3 * 4, TOOL_TIME).await?;
    Ok((output.succeeded() && output.dropped == 0).then(|| output.text()))
}

fn last(output: &Output) -> String {
    let how = match output.end {
        _ if output.out_of_memory => "it ran out of memory".into(),
        End::Exited(status) => format!("exit status {status}"),
        End::Flooded => "it printed too much".into(),
        End::ShellGone | End::TimedOut => "it was killed".into(),
    };
    let text = output.text();
    let from = text.ceil_char_boundary(text.len().saturating_sub(LAST_BYTES));
    format!("{how}\n{}", text[from..].trim())
}
