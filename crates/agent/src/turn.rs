//! The loop: ask, execute, record.

use std::time::Instant;

use domain::{Event, Pause, Stop};
use llm::{Call, Conversation, Cut, Failure, Message, Reply, Said};
use serde_json::json;

use crate::{
    Finish, Interrupt, Memory, Recorder, Turn, history,
    spend::Spend,
    tools::{self, Action, Desk, Observation},
};

/// A step is a reply, so without this one step could do any amount of work.
pub(crate) const MAX_CALLS: usize = 32;

const NO_CALL: &str =
    "Your reply called no tool. Call one to go on, or call submit if you are done.";
const NO_WRITTEN_CALL: &str = "Your reply called no tool. End it with a call, from <call \
                               name=\"TOOL\"> to </call>. Call submit if you are done.";
const NOT_RUN: &str = "This was not run, because your turn had ended.";
const CUT_OFF: &str = "Your reply was cut off at the limit on output tokens, so nothing in it was \
                       run. Write less at a time: split a long edit or command into several.";
const FILTERED: &str = "The provider's filter stopped your reply, so nothing in it was run. Go on \
                        in another way.";
const GARBLED: &str = "Your last call could not be read, so it was not run. Make it again, with \
                       arguments that follow the tool's schema.";
const REJECTED: &str = "Your last reply and its results were removed, because the endpoint would \
                        not take them. Its calls did run. Go on in another way.";

impl<T: Send> Turn<'_, T> {
    pub async fn play(mut self) -> Result<Finish<T>, Interrupt> {
        let Memory { mut conversation, desk, .. } =
            self.memory.as_deref_mut().map(std::mem::take).unwrap_or_default();
        if conversation.messages.is_empty() {
            conversation.tools = tools::offered(self.interface, self.may_edit);
            conversation.tools.push(self.submit.tool());
            let guide =
                tools::guide(self.interface, self.budget, self.sandbox, self.memory.is_some());
            conversation.system = format!("{}\n\n{guide}", self.role.trim_end());
            let (system, text) = (conversation.system.clone(), self.task.into());
            self.recorder.record(Event::Prompt { system, text }).await?;
        }
        conversation.messages.push(Message::User(self.task.into()));
        let mut play = Play {
            desk: desk.unwrap_or_else(|| Desk::new(self.interface.settings())),
            turn: self,
            conversation,
            spend: Spend::default(),
            submission: None,
        };
        let stop = play.run().await;
        let Play { turn, conversation, desk, submission, .. } = play;
        if let Some(memory) = turn.memory {
            *memory = Memory { conversation, desk: Some(desk), ..Memory::default() };
        }
        Ok(Finish { stop: stop?, submission })
    }
}

/// Sends a request until it brings something other than a retry.
pub(crate) async fn ask(
    model: &llm::Client,
    conversation: &Conversation,
    recorder: &dyn Recorder,
) -> Result<Result<Reply, Failure>, Interrupt> {
    let mut request = model.request(conversation);
    loop {
        match request.attempt().await {
            Err(Failure::Retry { cause, wait }) => {
                recorder.record(Event::Retry { cause, wait_ms: wait.as_millis() as u64 }).await?;
            }
            ended => return Ok(ended),
        }
    }
}

struct Play<'a, T> {
    turn: Turn<'a, T>,
    conversation: Conversation,
    desk: Desk,
    spend: Spend,
    submission: Option<T>,
}

impl<T: Send> Play<'_, T> {
    async fn run(&mut self) -> Result<Stop, Interrupt> {
        while self.submission.is_none() {
            if let Some(stop) = self.spend.stop(self.turn.budget, self.turn.model.endpoint().prices)
            {
                return Ok(stop);
            }
            if let Some(burst) = self.turn.sandbox.burst() {
                return Ok(burst.into());
            }
            if self.turn.interface.settings().collapse {
                history::tidy(&mut self.conversation);
            }
            let failure = match ask(self.turn.model, &self.conversation, self.turn.recorder).await?
            {
                Ok(reply) => {
                    self.act(reply).await?;
                    continue;
                }
                Err(failure) => failure,
            };
            if let Some(stop) = self.recover(failure).await? {
                return Ok(stop);
            }
        }
        Ok(Stop::Submitted)
    }

    async fn act(&mut self, reply: Reply) -> Result<(), Interrupt> {
        let Reply { text, reasoning, calls, cut_off, said, usage, charged, ms } = reply;
        // Half a written call is a mistake, and not a word to the user.
        let is_message = !(cut_off.is_some() || text.trim().is_empty() || text.contains("<call "));
        let message = (self.turn.memory.is_some() && is_message).then(|| json!({"message": text}));
        self.turn.recorder.record(Event::Reply { text, reasoning, usage, ms: Some(ms) }).await?;
        self.spend.steps += 1;
        self.spend.tokens = self.spend.tokens + charged;
        // Until one of its calls proves to be well formed.
        self.spend.mistakes += 1;
        if calls.len() > MAX_CALLS {
            let count = format!("({} calls)", calls.len());
            self.conversation.messages.push(Message::Assistant(Said::Text(count)));
            return self
                .correct(&format!("Nothing was run. Make at most {MAX_CALLS} calls."))
                .await;
        }
        self.conversation.messages.push(Message::Assistant(said));
        if calls.is_empty() {
            self.submission = message.and_then(|message| (self.turn.submit.accept)(&message).ok());
            if self.submission.is_some() {
                return Ok(());
            }
            let correction = match cut_off {
                Some(Cut::Limit) => CUT_OFF,
                Some(Cut::Filter) => FILTERED,
                None if self.turn.model.endpoint().text_only => NO_WRITTEN_CALL,
                None => NO_CALL,
            };
            return self.correct(correction).await;
        }
        for call in calls {
            let spent = self.spend.time_left(self.turn.budget).is_zero();
            if self.submission.is_none() && !spent && self.turn.sandbox.burst().is_none() {
                self.execute(call).await?;
            } else {
                // In a later turn, an endpoint would refuse a call that has no result.
                let (call, output) = (call.id, NOT_RUN.into());
                self.conversation.messages.push(Message::Result { call, output, error: true });
            }
        }
        Ok(())
    }

    async fn execute(&mut self, call: Call) -> Result<(), Interrupt> {
        let started = Instant::now();
        let Observation { output, error, edited } = match self.read(&call) {
            Ok(Some(action)) => {
                self.spend.mistakes = 0;
                let time = self.spend.time_left(self.turn.budget);
                self.desk.run(action, self.turn.sandbox, time).await?
            }
            Ok(None) => Observation::from("Submitted.".to_owned()),
            Err(mistake) => Observation::error(&mistake),
        };
        let took = started.elapsed();
        self.spend.time += took;
        let result = Message::Result { call: call.id, output: output.clone(), error };
        self.conversation.messages.push(result);
        let (name, arguments) = (call.name, call.arguments.unwrap_or_default());
        let ms = Some(took.as_millis() as u64);
        let step = Event::Tool { name, arguments, output, error, edited, ms };
        Ok(self.turn.recorder.record(step).await?)
    }

    /// `None` is a submission, which has been taken.
    fn read(&mut self, Call { name, arguments, .. }: &Call) -> Result<Option<Action>, String> {
        let tools = &self.conversation.tools;
        let Some(tool) = tools.iter().find(|tool| tool.name == *name) else {
            let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            return Err(format!("There is no tool {name:?}. Use one of: {}.", names.join(", ")));
        };
        let explain = |fault: &str| format!("{name} was refused: {fault}\n\n{}", tool.description);
        let arguments = arguments.as_ref().map_err(|fault| explain(fault))?;
        if name == "submit" {
            self.submission = Some((self.turn.submit.accept)(arguments).map_err(|f| explain(&f))?);
            return Ok(None);
        }
        Action::read(name, arguments).map(Some).map_err(|fault| explain(&fault))
    }

    async fn recover(&mut self, failure: Failure) -> Result<Option<Stop>, Interrupt> {
        let recorder = self.turn.recorder;
        match failure {
            Failure::Pause(pause) => return Err(pause.into()),
            Failure::Overflow(cause) => {
                recorder.record(Event::warning(format!("The context is full: {cause}"))).await?;
                if !(self.turn.interface.settings().collapse
                    && history::squeeze(&mut self.conversation))
                {
                    return Ok(Some(Stop::Context));
                }
                recorder.record(Event::note("All old results were collapsed.")).await?;
            }
            Failure::Garbled(cause) => {
                recorder.record(Event::warning(cause)).await?;
                self.spend.steps += 1;
                self.spend.mistakes += 1;
                self.correct(GARBLED).await?;
            }
            Failure::Rejected(cause)
                if cause.contains("bound to a different conversation")
                    && history::forget_thinking(&mut self.conversation) =>
            {
                recorder.record(Event::note("Earlier thinking was left out.")).await?;
            }
            Failure::Rejected(cause) if history::withdraw(&mut self.conversation) => {
                recorder.record(Event::warning(cause)).await?;
                self.spend.withdrawals += 1;
                self.correct(REJECTED).await?;
                if self.spend.steps == 0 {
                    // The reply was of an earlier turn, and the user's new message went with it.
                    self.conversation.messages.push(Message::User(self.turn.task.into()));
                }
            }
            // Not a refusal, which waits for a person: the task may hold another model's words.
            Failure::Rejected(cause) | Failure::Retry { cause, .. } => {
                return Err(Pause::Outage(cause).into());
            }
        }
        Ok(None)
    }

    async fn correct(&mut self, text: &str) -> Result<(), Interrupt> {
        self.conversation.messages.push(Message::User(text.into()));
        Ok(self.turn.recorder.record(Event::Correction { text: text.into() }).await?)
    }
}
