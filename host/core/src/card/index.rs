//! The names by which the history finds a card, and tells its records apart.

use serde::{Deserialize, Serialize};

use super::{ActionSearch, Outcome, Shown};
use crate::text::{self, Untrusted};

const MAX_TITLE: usize = 120;

/// A card's processes and records, without its inputs or the records' fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    changes: Vec<Change>,
    /// The ids of further records, which its inputs and filters name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mentions: Vec<String>,
    /// The card that it reverses, and whether it was to reverse all that could be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<(String, bool)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Change {
    process: String,
    label: Untrusted,
    creates: bool,
    /// Each record's id and title.
    records: Vec<(String, Option<Untrusted>)>,
}

/// What became of one record, for a row of the history.
pub struct NamedOutcome {
    /// The label of its change, on a card of several.
    pub label: Option<Untrusted>,
    /// `None` for a change that takes no record.
    pub record: Option<(String, Option<Untrusted>)>,
    pub outcome: Outcome,
}

impl Index {
    /// The index of a card with these `changes`.
    pub fn of<'a>(changes: impl IntoIterator<Item = &'a Shown>, mentions: Vec<String>) -> Self {
        let brief = |title: &Untrusted| Untrusted::new(text::cut(title.raw(), MAX_TITLE));
        let mut index = Self { mentions, ..Self::default() };
        for shown in changes {
            if let Some(undo) = &shown.undoes {
                index.undoes = Some((undo.card.clone(), undo.left_out.is_empty()));
            }
            let records = shown.records.iter();
            index.changes.push(Change {
                process: shown.process.clone(),
                label: shown.label.clone(),
                creates: shown.creates.is_some() || shown.records.is_empty(),
                records: records.map(|it| (it.id.clone(), it.title.as_ref().map(brief))).collect(),
            });
        }
        index
    }

    /// Whether `search` takes its processes and records. Without its `outcomes`, a card that
    /// creates records may have created the one that is sought.
    pub fn matches(&self, search: &ActionSearch, outcomes: Option<&[Outcome]>) -> bool {
        let takes =
            |it: &Change| [&*it.process, it.label.raw()].iter().any(|it| search.takes_process(it));
        let mut records = self.changes.iter().flat_map(|it| &it.records);
        let has_created = || match outcomes {
            Some(outcomes) => outcomes.iter().any(|it| has_created(search, it)),
            None => self.changes.iter().any(|it| it.creates),
        };
        // Only a search that names no record takes an empty id.
        let has_record = search.takes_record("")
            || records.any(|it| is_sought(search, it))
            || self.mentions.iter().any(|id| search.takes_record(id))
            || has_created();
        has_record && self.changes.iter().any(takes)
    }

    /// Up to `most` records, given all `outcomes` in the card's order. Those that `search` names
    /// come first, and then those that went wrong.
    pub fn name(
        &self,
        outcomes: &[Outcome],
        search: &ActionSearch,
        most: usize,
    ) -> Vec<NamedOutcome> {
        let places = self.changes.iter().flat_map(|change| {
            (0..change.records.len().max(1)).map(move |at| (change, change.records.get(at)))
        });
        let mut places: Vec<_> = places.zip(outcomes).collect();
        places.sort_by_cached_key(|((_, record), outcome)| {
            let is_sought = search.takes_record("")
                || record.is_some_and(|it| is_sought(search, it))
                || has_created(search, outcome);
            (!is_sought, outcome.concern())
        });
        let named = places.into_iter().take(most).map(|((change, record), outcome)| NamedOutcome {
            label: (self.changes.len() > 1).then(|| change.label.clone()),
            record: record.cloned(),
            outcome: outcome.clone(),
        });
        named.collect()
    }
}

fn is_sought(search: &ActionSearch, (id, title): &(String, Option<Untrusted>)) -> bool {
    search.takes_record(id) || title.as_ref().is_some_and(|it| search.takes_record(it.raw()))
}

fn has_created(search: &ActionSearch, outcome: &Outcome) -> bool {
    outcome.receipt.created().is_some_and(|it| search.takes_record(&it.id))
}
