//! Erasing the values that concern a record or a person, and leaving the chain whole.

use std::collections::BTreeSet;

use countersign_core::policy::leaves;
use serde::Serialize;

use super::{Operator, Progress, Selection};
use crate::Error;
use crate::decision::{Evidence, Question};
use crate::store::{Beside, Entry, Row};

/// How many entries one erasure entry lists.
const BATCH: usize = 1000;

/// Whose values are to go.
#[derive(Clone, Debug)]
pub enum Erasure {
    /// A record's. Without an entity, those of every record with this id.
    Record {
        /// Its id.
        id: String,
        /// Its entity.
        entity: Option<String>,
    },
    /// Those of the person with this name or id.
    Person(String),
}

/// What an erasure did, or would do.
#[derive(Debug, Default, Serialize)]
pub struct Erased {
    /// The entries whose evidence went.
    pub entries: u64,
    /// The closed cards that went.
    pub cards: u64,
    /// The questions, plans, batches and remembered results that went.
    pub conversation_items: u64,
    /// The cards that stay, because they are pending or running.
    pub open_cards: Vec<String>,
}

impl Operator {
    /// Deletes the evidence and the closed cards that concern `whose`. A `trial` only counts them.
    pub async fn erase(
        &self,
        whose: Erasure,
        trial: bool,
        progress: Progress<'_>,
    ) -> Result<Erased, Error> {
        if !trial {
            // What an interrupted prune left behind is before the log's start, where no search looks.
            self.store.sweep().await?;
        }
        let conversation_items = match &whose {
            Erasure::Record { id, .. } => self.store.erase_batches_naming(id, trial).await?,
            Erasure::Person(name) => {
                self.store.erase_conversations(&self.person_id(name).await?, trial).await?
            }
        };
        let (wanted, scanned) = match whose {
            Erasure::Record { id, entity } => (
                Selection { record: Some(id), entity, ..Selection::default() },
                Selection::default(),
            ),
            Erasure::Person(name) => {
                (Selection::default(), Selection { person: Some(name), ..Selection::default() })
            }
        };
        let (mut seqs, mut cards) = (Vec::new(), BTreeSet::new());
        let visit = async |row: Row, entry: Entry| {
            let beside = self.store.beside(&row, &entry);
            // A refused call touched nothing, but its evidence may still quote the record.
            let quoted = matches!(&beside, Beside::Evidence(evidence) if quotes(evidence, &wanted));
            if quoted || wanted.holds(&entry) {
                seqs.extend(
                    matches!(beside, Beside::Evidence(_) | Beside::Damaged).then_some(row.seq),
                );
                cards.extend(entry.card);
            }
            Ok(true)
        };
        self.each_selected(scanned, true, progress, visit).await?;

        let mut erased =
            Erased { entries: seqs.len() as u64, conversation_items, ..Erased::default() };
        for batch in seqs.chunks(BATCH).filter(|_| !trial) {
            self.store.erase_evidence(batch.to_vec()).await?;
        }
        for card in cards {
            match self.store.erase_card(&card, trial).await? {
                Some(true) => erased.cards += 1,
                Some(false) => erased.open_cards.push(card),
                None => {}
            }
        }
        if !trial {
            self.store.forget_deleted().await?;
        }
        Ok(erased)
    }
}

/// Whether a call in `evidence` pinned the `wanted` record, or had its id among its arguments.
fn quotes(evidence: &Evidence, wanted: &Selection) -> bool {
    let Some(id) = &wanted.record else { return false };
    evidence.decisions.iter().any(|decision| {
        let Question::CallCheck(call) = &decision.question else { return false };
        let pinned = (wanted.entity.is_none() || wanted.entity == call.entity)
            && call.records.iter().any(|it| it.id == *id);
        pinned || leaves(&call.arguments).iter().any(|leaf| leaf.value == id)
    })
}
