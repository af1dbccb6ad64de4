//! The index of sent changes, by which a card finds like ones without reading any other card.

use std::collections::HashMap;

use countersign_core::card::{Pin, Receipt, Similar};
use jiff::Timestamp;
use serde_json::json;

use crate::cards::Cards;
use crate::cards::change::{Change, Part};
use crate::cards::proposal::StoredCard;
use crate::columns::time;
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::error::StoreError;

/// How many records one query asks about.
const AT_ONCE: usize = 100;
/// The most rows that one query gives.
const MAX_ROWS: usize = 1000;

impl Cards<'_> {
    /// The other cards that have run one of `card`'s processes on the same record `since` then,
    /// newest first. Only those of the person `reader` have their id. What is left out does not count.
    pub async fn similar(
        self,
        card: &StoredCard,
        reader: &str,
        since: Timestamp,
    ) -> Result<Vec<Similar>, StoreError> {
        let (mut ids, parts) = (HashMap::new(), card.parts());
        for change in parts.iter().map(|part| &*part.change) {
            if change.shown.records.is_empty() && card.person == reader {
                ids.insert(self.target(card, change, None), None);
            }
            ids.extend(
                change.pins.iter().map(|it| (self.target(card, change, Some(it)), Some(&it.id))),
            );
        }
        let (targets, mut found) = (Vec::from_iter(ids.keys()), HashMap::<String, Similar>::new());
        for targets in targets.chunks(AT_ONCE) {
            let marks = Vec::from_iter((0..targets.len()).map(|it| format!("${}", it + 3)));
            let rest = format!(
                "FROM sent_changes WHERE sent_at > $1 AND card <> $2 AND target IN ({})
                 ORDER BY sent_at DESC, place LIMIT {MAX_ROWS}",
                marks.join(", ")
            );
            let select =
                self.db.select(&["card", "target", "person", "sent_at", "is_accepted"], &rest);
            let mut select = select.bind(since.as_millisecond()).bind(card.run());
            for target in targets {
                select = select.bind(target.as_str());
            }
            let rows: Vec<RawRow> = select.fetch_all(&self.db.readers).await?;
            for row in rows {
                // A damaged row still tells that something was sent.
                let (other, at) = (row.lossy(0), row.number(3).map_or(since, time));
                let own = (row.lossy(2) == reader).then(|| other.clone());
                let similar = found.entry(other).or_insert_with(|| Similar::new(at, own));
                similar.at = similar.at.max(at);
                similar.accepted &= row.number(4).is_ok_and(|it| it == 1);
                let id = ids.get(&row.lossy(1)).copied().flatten();
                similar.ids.extend(id.filter(|id| !similar.ids.contains(id)).cloned());
            }
        }
        let mut found = Vec::from_iter(found.into_values());
        found.sort_by(|one, other| (other.at, &other.card).cmp(&(one.at, &one.card)));
        Ok(found)
    }

    /// Notes that a request for the records at `places` may leave. A run counts once, at its start.
    pub(crate) async fn note_sent(
        self,
        write: &mut Write<'_>,
        card: &StoredCard,
        part: &Part<'_>,
        places: &[usize],
    ) -> Result<(), StoreError> {
        if card.proposal.continues.is_some() {
            return Ok(());
        }
        for &place in places {
            sqlx::query(
                "INSERT INTO sent_changes VALUES ($1, $2, $3, $4, $5, 0) ON CONFLICT DO NOTHING",
            )
            .bind(&card.id)
            .bind(place as i64)
            .bind(self.target(card, &part.change, part.pin(place)))
            .bind(&card.person)
            .bind(self.db.now().as_millisecond())
            .execute(write.sql())
            .await?;
        }
        Ok(())
    }

    /// Equal for like changes. One with no record is like the same person's with the same inputs,
    /// since a match with someone else's would tell what their inputs were.
    fn target(self, card: &StoredCard, change: &Change, pin: Option<&Pin>) -> String {
        let object = match pin {
            Some(pin) => json!({"entity": change.entity, "record": pin.identity()}),
            None => json!({"person": card.person, "inputs": change.inputs}),
        };
        let target = json!(["sent change", card.proposal.tenant, change.shown.process, object]);
        self.db.key.fingerprint(card.proposal.scope.key(&target.to_string()).as_bytes()).to_string()
    }
}

impl Write<'_> {
    /// Brings the index in line with the `receipt` at `place`. What changed nothing is forgotten.
    pub(crate) async fn settle_sent(
        &mut self,
        card: &str,
        place: usize,
        receipt: &Receipt,
    ) -> Result<(), StoreError> {
        let statement = match receipt {
            Receipt::Unknown { .. } => return Ok(()),
            Receipt::Accepted { .. } => {
                "UPDATE sent_changes SET is_accepted = 1 WHERE card = $1 AND place = $2"
            }
            Receipt::Refused { .. } | Receipt::NotSent { .. } => {
                "DELETE FROM sent_changes WHERE card = $1 AND place = $2 AND is_accepted = 0"
            }
        };
        sqlx::query(statement).bind(card).bind(place as i64).execute(self.sql()).await?;
        Ok(())
    }
}
