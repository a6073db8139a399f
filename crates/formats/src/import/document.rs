//! JSON as Python's tools write it.

use std::{borrow::Cow, fmt, io::Read, marker::PhantomData, sync::LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use regex::{Captures, Regex};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, IgnoredAny, value::MapAccessDeserializer},
};
use serde_json::value::RawValue;

use super::Limits;
use crate::predictions::fields;

/// A parsed value takes far more memory than its text. Real files have a hundred bytes for each.
const BYTES_A_VALUE: u64 = 32;

/// A file, with the top-level fields of its first JSON value found but not yet parsed.
pub struct Document<'a> {
    pub text: &'a str,
    /// The first value, unless that is an object.
    pub(super) first: &'a RawValue,
    pub(super) fields: Vec<(String, &'a RawValue)>,
    alone: bool,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut json = serde_json::Deserializer::from_str(text);
        let (first, fields) = match text.trim_start().starts_with('{') {
            true => (RawValue::NULL, fields(&mut json).map_err(explain)?),
            false => (Deserialize::deserialize(&mut json).map_err(explain)?, Vec::new()),
        };
        Ok(Self { text, first, fields, alone: json.end().is_ok() })
    }

    /// For a format of one value, in which whatever follows it would be lost.
    pub fn is_all(&self) -> Result<()> {
        ensure!(self.alone, "more follows its first JSON value");
        Ok(())
    }

    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    /// A field's JSON.
    pub fn raw(&self, key: &str) -> Option<&'a str> {
        self.fields.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.get())
    }

    /// `None` if the field is absent or null.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.raw(key).map(parse::<Option<T>>).transpose();
        Ok(value.with_context(|| format!("in `{key}`"))?.flatten())
    }

    /// A list's items, each parsed only when it is asked for.
    pub fn items<T: DeserializeOwned>(&self, key: &'a str) -> impl Iterator<Item = Result<T>> {
        let mut rest = self.raw(key).unwrap_or_default();
        std::iter::from_fn(move || {
            rest = rest.trim_start().strip_prefix(['[', ','])?.trim_start();
            let item =
                <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?;
            rest = &rest[item.get().len()..];
            Some(parse(item.get()).with_context(|| format!("in `{key}`")))
        })
    }

    pub fn need<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.with_context(|| format!("`{key}` is missing"))
    }
}

/// Without its byte-order mark.
pub fn text(reader: impl Read, limits: Limits) -> Result<String> {
    sized_text(reader, 0, limits)
}

pub fn sized_text(
    reader: impl Read,
    size: u64,
    Limits { file_bytes, .. }: Limits,
) -> Result<String> {
    let too_large = || format!("it is over {} MiB", file_bytes >> 20);
    ensure!(size <= file_bytes, too_large());
    let mut bytes = Vec::with_capacity(size as usize + 1);
    ensure!(reader.take(file_bytes + 1).read_to_end(&mut bytes)? as u64 <= file_bytes, too_large());
    let most = (file_bytes / BYTES_A_VALUE) as usize;
    // A list within a list has no comma, and takes the most memory of all.
    let values = || bytes.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    ensure!(bytes.len() <= most || values() <= most, "it holds over {most} values");
    crate::text::into_text(bytes)
}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let again = |error| match mend(json) {
        Cow::Owned(mended) => serde_json::from_str(&mended),
        Cow::Borrowed(_) => Err(error),
    };
    serde_json::from_str(json).or_else(again).map_err(explain)
}

/// Python writes `NaN`, `Infinity` and halves of surrogate pairs, none of which is JSON.
pub fn mend(json: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"?|NaN|-?Infinity"#).expect("a valid pattern")
    });
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\ud[89a-f]\w\w")
            .expect("a valid pattern")
    });
    let whole = |escape: &Captures| match escape[0].len() {
        6 => r"\ufffd".to_owned(),
        _ => escape[0].to_owned(),
    };
    let (mut mended, mut done) = (String::new(), 0);
    for token in TOKEN.find_iter(json) {
        let valid = match token.as_str().starts_with('"') {
            true => ESCAPE.replace_all(token.as_str(), whole),
            false => "null".into(),
        };
        if valid != token.as_str() {
            mended.extend([&json[done..token.start()], &valid]);
            done = token.end();
        }
    }
    if done == 0 { json.into() } else { (mended + &json[done..]).into() }
}

/// serde quotes a string that it did not expect, and that may be a key.
pub fn explain(error: serde_json::Error) -> anyhow::Error {
    // It may be a line of JSON Lines, whose number is told apart.
    let text = error.to_string().replace(" at line 1 column ", " at column ");
    let quoted = text.find("string \"").zip(text.rfind("\", expected"));
    match quoted.filter(|(start, end)| start < end) {
        _ if error.is_eof() => anyhow!("it is cut short"),
        Some((start, end)) => anyhow!("{}text{}", &text[..start], &text[end + 1..]),
        None if error.is_syntax() => anyhow!("it is not valid JSON: {text}"),
        None => anyhow!(text),
    }
}

/// An object where there is one, and the default for any other value.
#[derive(Default)]
pub struct Loose<T>(pub T);

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de> + Default> de::Visitor<'de> for Visitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
                de::Visitor::visit_seq(IgnoredAny, items).map(|_| T::default())
            }

            fn visit_str<E>(self, _: &str) -> Result<T, E> {
                Ok(T::default())
            }

            fn visit_unit<E>(self) -> Result<T, E> {
                Ok(T::default())
            }
        }
        json.deserialize_any(Visitor(PhantomData)).map(Self)
    }
}
