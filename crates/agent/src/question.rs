//! One answer from a model that has no container.

use domain::Event;
use llm::{Conversation, Cut, Failure, Message, Reply};

use crate::{Interrupt, Recorder, Submit, turn::ask};

const TRIES: u32 = 3;

pub struct Question<'a, T> {
    pub model: &'a llm::Client,
    pub recorder: &'a dyn Recorder,
    pub system: &'a str,
    pub text: String,
    pub submit: Submit<T>,
}

impl<T> Question<'_, T> {
    /// An answer that cannot be used is explained to the model, which tries again. The inner error
    /// says what was wrong with the last one.
    pub async fn ask(self) -> Result<Result<T, String>, Interrupt> {
        let Self { model, recorder, system, text, submit } = self;
        recorder.record(Event::Prompt { system: system.into(), text: text.clone() }).await?;
        let (system, tools, messages) =
            (system.into(), vec![submit.tool()], vec![Message::User(text)]);
        let mut conversation = Conversation { system, tools, messages, settled: 0 };
        let mut fault = String::new();
        for _ in 0..TRIES {
            let Reply { text, reasoning, calls, cut_off, said, usage, ms, .. } =
                match ask(model, &conversation, recorder).await? {
                    Ok(reply) => reply,
                    Err(Failure::Pause(pause)) => return Err(pause.into()),
                    Err(Failure::Garbled(cause)) => {
                        fault = cause;
                        continue;
                    }
                    Err(failure) => return Ok(Err(failure.to_string())),
                };
            recorder.record(Event::Reply { text, reasoning, usage, ms: Some(ms) }).await?;
            let answer = match (calls.first(), cut_off) {
                (Some(call), _) => call.arguments.clone().and_then(|given| (submit.accept)(&given)),
                (_, Some(Cut::Limit)) => Err("The reply was cut off at its limit.".into()),
                (_, Some(Cut::Filter)) => Err("The provider's filter stopped the reply.".into()),
                (None, None) => Err("The reply called no tool.".into()),
            };
            fault = match answer {
                Ok(answer) => return Ok(Ok(answer)),
                Err(fault) => fault,
            };
            let text = format!("{fault:.1000} Answer with one call of submit.");
            conversation.messages.push(Message::Assistant(said));
            let refuse = |call| Message::Result { call, output: text.clone(), error: true };
            match calls.is_empty() {
                true => conversation.messages.push(Message::User(text.clone())),
                false => conversation.messages.extend(calls.into_iter().map(|it| refuse(it.id))),
            }
            recorder.record(Event::Correction { text }).await?;
        }
        Ok(Err(format!("no answer in {TRIES} could be used. {fault:.1000}")))
    }
}
