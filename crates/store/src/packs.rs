//! The steps of an imported trial: JSON Lines in a few compressed pieces, with no index.
//!
//! Rows and trigrams would cost many times what reading the files does. A search reads the packs
//! instead, and parses only the lines that can match.

use std::{cell::RefCell, collections::HashMap, ops::Range};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use domain::{
    Bulk, Content, Contents, Digest, Event, Pack, Played, Report, Role, Step, StepFilter, Target,
    Timestamp,
};
use serde::{Serialize, de::DeserializeOwned};
use zstd::{bulk::Compressor, zstd_safe::CParameter};

use crate::{Store, blobs::Compressed, redact::Redactor};

/// Large enough to compress well, and small enough to unpack for one step.
const PACK_BYTES: usize = 256 << 10;

thread_local! {
    /// For step text these are nearly as small as the default, in under half the time.
    static COMPRESSOR: RefCell<Compressor<'static>> = {
        let mut zstd = Compressor::new(1).expect("a valid level");
        zstd.set_parameter(CParameter::MinMatch(7)).expect("a valid length");
        zstd.into()
    };
}

/// A step's line. Its number is its place.
type Line = (u32, Role, Timestamp, Event);

/// Blobs that are ready to be stored.
#[derive(Default)]
pub struct Packed(pub(crate) Vec<Compressed>);

impl Packed {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|blob| blob.data.len()).sum()
    }

    fn put(&mut self, digest: Digest, content: &[u8]) -> Result<()> {
        let mut data = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(content))?;
        data.shrink_to_fit();
        self.0.push(Compressed { digest, data, base: None });
        Ok(())
    }
}

/// Takes the secrets out of a trial, and compresses its bulk. It needs no database, so that all
/// cores can be at it.
pub fn pack(played: &mut Played, Bulk { steps, contents, secrets }: Bulk) -> Result<Packed> {
    let (redactor, mut packed) = (Redactor::knowing(secrets)?, Packed::default());
    for (digest, content) in redact_contents(&redactor, played, &contents)? {
        packed.put(digest, &content)?;
    }
    *played = redactor.value(played)?;
    (played.trial.steps, played.packs, played.activities) =
        (steps.len() as u32, Vec::new(), Default::default());
    let mut lines = Vec::with_capacity(2 * PACK_BYTES);
    for (number, Step { round, role, at, mut event, .. }) in (1..).zip(steps) {
        redactor.event(&mut event)?;
        played.activities.entry(round).or_default().add(number, role, &event);
        serde_json::to_writer(&mut lines, &(round, role, at, event))?;
        lines.push(b'\n');
        if lines.len() >= PACK_BYTES || number == played.trial.steps {
            let digest = Digest::of(&lines);
            packed.put(digest, &lines)?;
            played.packs.push(Pack { last_step: number, digest });
            lines.clear();
        }
    }
    played.validate().map_err(|fault| anyhow!(fault))?;
    Ok(packed)
}

/// Gives the trial's contents without their secrets, and points its digests at those.
///
/// Each digest must be among `contents`: a file that could name any other would read what is
/// another run's.
pub(crate) fn redact_contents(
    redactor: &Redactor,
    played: &mut Played,
    contents: &Contents,
) -> Result<Contents> {
    fn json<T: Serialize + DeserializeOwned>(redactor: &Redactor, data: &[u8]) -> Result<Bytes> {
        Ok(serde_json::to_vec(&redactor.value(&serde_json::from_slice::<T>(data)?)?)?.into())
    }
    // It serves only to carry on with a trial.
    played.rounds.iter_mut().for_each(|round| round.conversation = None);
    let (mut clean, mut renamed) = (Contents::new(), HashMap::new());
    for (kind, digest) in played.digests() {
        let name = (kind, *digest);
        if let Some(known) = renamed.get(&name) {
            *digest = *known;
            continue;
        }
        let data =
            contents.get(digest).with_context(|| format!("it lacks the content {digest}"))?;
        let data = match kind {
            Content::File => redactor.file(data),
            Content::Report => json::<Report>(redactor, data).context("a test report")?,
            Content::Target => json::<Target>(redactor, data).context("its target tests")?,
        };
        *digest = Digest::of(&data);
        renamed.insert(name, *digest);
        clean.insert(*digest, data);
    }
    Ok(clean)
}

impl Store {
    /// The first `limit` steps among `numbers` that pass the filter or, `backwards`, the last.
    pub(crate) async fn scan_packs(
        &self,
        packs: &[Pack],
        numbers: Range<u64>,
        backwards: bool,
        filter: &StepFilter,
        limit: usize,
    ) -> Result<Vec<Step>> {
        let firsts = [1].into_iter().chain(packs.iter().map(|pack| pack.last_step + 1));
        let mut packs = Vec::from_iter(firsts.zip(packs));
        packs.retain(|(first, pack)| {
            u64::from(*first) < numbers.end && numbers.start <= u64::from(pack.last_step)
        });
        if backwards {
            packs.reverse();
        }
        let mut found = Vec::new();
        for (first, pack) in packs {
            if found.len() == limit {
                break;
            }
            let stored = self.stored(pack.digest).await?;
            let (numbers, filter, room) = (numbers.clone(), filter.clone(), limit - found.len());
            let read = move || {
                let data = stored.unpack(u64::MAX)?;
                let text = str::from_utf8(&data)?;
                let mut lines = Vec::from_iter((first..).zip(text.lines()));
                lines.retain(|(number, _)| numbers.contains(&u64::from(*number)));
                if backwards {
                    lines.reverse();
                }
                select(lines, &filter, room)
            };
            found.extend(tokio::task::spawn_blocking(read).await??);
        }
        Ok(found)
    }
}

fn select(lines: Vec<(u32, &str)>, filter: &StepFilter, limit: usize) -> Result<Vec<Step>> {
    let terms = filter.search.terms().iter();
    // JSON writes these characters as they are.
    let words = terms.flat_map(|term| term.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let mut found = Vec::new();
    for (number, line) in lines {
        if found.len() == limit {
            break;
        }
        if !words.is_empty() && holds_all_its_text(line) {
            let line = line.to_ascii_lowercase();
            if !words.iter().all(|word| line.contains(word)) {
                continue;
            }
        }
        let (round, role, at, event): Line = serde_json::from_str(line)?;
        let step = Step { number, round, role, at, event };
        if filter.admits(&step) {
            found.push(step);
        }
    }
    Ok(found)
}

/// Other steps are found by sentences that are made from their figures.
fn holds_all_its_text(line: &str) -> bool {
    let kind = line.split('"').nth(5);
    matches!(kind, Some("tool" | "reply" | "prompt"))
}
