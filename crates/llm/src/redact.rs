//! Takes the key out of whatever an endpoint sends, which may echo it.

use domain::ApiKey;
use serde_json::Value;

use crate::{Reply, Said};

/// A short key is a local server's placeholder, such as `test`. Masking it in replies would
/// corrupt the model's commands.
pub fn is_secret(key: &str) -> bool {
    key.len() >= 8
}

pub(crate) struct Redactor<'a>(Option<&'a str>);

impl<'a> Redactor<'a> {
    pub fn new(key: Option<&'a ApiKey>) -> Self {
        Self(key.map(|key| key.0.as_str()))
    }

    pub fn text(&self, text: &mut String) {
        if let Some(key) = self.0.filter(|key| text.contains(key)) {
            *text = text.replace(key, "***");
        }
    }

    fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                for (mut name, mut field) in std::mem::take(fields) {
                    self.text(&mut name);
                    self.json(&mut field);
                    fields.insert(name, field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    pub fn reply(&self, reply: &mut Reply) {
        if !self.0.is_some_and(is_secret) {
            return;
        }
        self.text(&mut reply.text);
        self.text(&mut reply.reasoning);
        for call in &mut reply.calls {
            self.text(&mut call.id);
            self.text(&mut call.name);
            match &mut call.arguments {
                Ok(arguments) => self.json(arguments),
                Err(fault) => self.text(fault),
            }
        }
        match &mut reply.said {
            Said::Text(text) => self.text(text),
            Said::Native(items) => items.iter_mut().for_each(|item| self.json(item)),
        }
    }
}
