//! The log as JSON lines, which can be checked without the store or its key.

use std::io::{BufRead, BufReader, Read};

use countersign_core::digest::Digest;
use countersign_engine::Error;
use countersign_files::utf8_reader;
use countersign_store::Entry;
use serde::{Deserialize, Serialize};

use super::{Break, Head, Operator, Verified};

/// Far larger than any entry. It only keeps a wrong file from exhausting memory.
const MAX_LINE: u64 = 64 << 20;

/// One line of an export.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exported {
    seq: i64,
    previous: Digest,
    hash: Digest,
    /// The entry's JSON as a string, since the hash is of exactly this text.
    entry: String,
}

impl Operator {
    /// Calls `each` with every entry after number `after`, or all entries, until it returns false.
    pub async fn export(
        &self,
        after: Option<i64>,
        mut each: impl FnMut(Exported) -> bool,
    ) -> Result<(), Error> {
        let (start, (last, _)) =
            (self.store.audit().start().await?, self.store.audit().head().await?);
        let after = after.unwrap_or(start.seq);
        if after < start.seq || after > last {
            return Err(Error::Invalid(format!(
                "an export cannot start after entry {after}: the log goes from after {} to {last}",
                start.seq
            )));
        }
        // The row at `after` is read too, for its hash.
        let mut rows = self.store.audit().rows((after - 1).max(start.seq), false);
        let mut previous = start.hash;
        while let Some(row) = rows.next().await?.filter(|row| row.seq <= last) {
            let (seq, hash) = (row.seq, row.hash.parse().unwrap_or_default());
            if seq > after && !each(Exported { seq, previous, hash, entry: row.text }) {
                break;
            }
            previous = hash;
        }
        if self.store.audit().start().await?.seq > after {
            Err(countersign_store::Error::pruned_meanwhile().into())
        } else {
            Ok(())
        }
    }
}

/// Checks the chain in an export, or in several that follow one another, and that it passes
/// through `earlier`.
pub fn verify_export(export: impl Read, earlier: Option<Head>) -> Result<Verified, Error> {
    let mut lines = BufReader::new(utf8_reader(export));
    let (mut verified, mut text) = (None::<Verified>, Vec::new());
    for number in 1.. {
        text.clear();
        let read = lines.by_ref().take(MAX_LINE).read_until(b'\n', &mut text);
        if read.map_err(|error| Error::Invalid(format!("it cannot be read: {error}")))? == 0 {
            break;
        }
        if text.trim_ascii().is_empty() {
            continue;
        }
        let line = serde_json::from_slice::<Exported>(&text).ok().filter(|line| line.seq > 0);
        let Exported { seq, previous, hash, entry } = line.ok_or_else(|| {
            Error::Invalid(format!("line {number} is not one that `audit export` wrote"))
        })?;
        let so_far = verified.get_or_insert_with(|| {
            let hash = if seq == 1 { Digest::default() } else { previous };
            Verified::starting(Head { seq: seq - 1, hash }, earlier)
        });
        let next = so_far.head.then(&entry);
        so_far.broken = so_far.broken.or(if seq > next.seq {
            Some(Break::Removed { seq: next.seq })
        } else if seq < next.seq {
            Some(Break::Reordered { seq, found_at: next.seq })
        } else if (previous, hash) != (so_far.head.hash, next.hash) {
            Some(Break::Edited { seq })
        } else {
            Break::against(earlier, next)
        });
        match serde_json::from_str::<Entry>(&entry) {
            Ok(entry) if so_far.broken.is_none() => so_far.advance(next, &entry),
            _ => {
                so_far.broken.get_or_insert(Break::Edited { seq });
                break;
            }
        }
    }
    let mut verified = verified.ok_or_else(|| Error::Invalid("it holds no entries".into()))?;
    let broken = verified.broken.or(verified.cut_off(earlier));
    verified.broken = broken.or(verified.unaccepted);
    Ok(verified)
}
