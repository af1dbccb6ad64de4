//! The little that a list shows of a card.

use serde::{Deserialize, Serialize};

use super::{SentencePart, Shown};
use crate::text::{self, Untrusted};

const MAX_TITLE: usize = 500;

/// What identifies a card at a glance. Its size does not grow with the card's inputs or records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub label: Untrusted,
    /// Its sentence, or that of the first of several changes. A card from an earlier release has none.
    #[serde(default)]
    pub sentence: Vec<SentencePart>,
    #[serde(default)]
    pub irreversible: bool,
    /// How many records it has, and what they are called.
    pub count: usize,
    pub kind: Option<Untrusted>,
    /// How many changes it has, if several.
    pub changes: usize,
    pub deletes: bool,
    /// How many records it deletes, if it `deletes`.
    pub deleted: usize,
    /// The first record's id and title, unless it has several changes.
    pub first: Option<(String, Option<Untrusted>)>,
}

impl Outline {
    pub fn of(shown: &Shown) -> Self {
        let brief = |title: &Untrusted| Untrusted::new(text::cut(title.raw(), MAX_TITLE));
        Self {
            label: shown.label.clone(),
            sentence: shown.changes.first().unwrap_or(shown).sentence.clone(),
            irreversible: shown.irreversible,
            count: shown.records.len(),
            kind: shown.kind.clone(),
            changes: shown.changes.len(),
            deletes: shown.deletes,
            deleted: match &shown.changes[..] {
                [] => shown.records.len(),
                changes => changes.iter().filter(|it| it.deletes).map(|it| it.records.len()).sum(),
            },
            first: (shown.records.first().filter(|_| shown.changes.is_empty()))
                .map(|record| (record.id.clone(), record.title.as_ref().map(brief))),
        }
    }
}
