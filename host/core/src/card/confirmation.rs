use serde::{Deserialize, Serialize};

use crate::passkey::Assertion;

/// What a person says when they confirm a card.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Confirmation {
    /// The digest of the card that they were shown.
    pub digest: String,
    /// Whether the card's job starts at once. Otherwise it is created on hold.
    pub starts_job: bool,
    /// What must not be sent.
    pub leave_out: Vec<LeaveOut>,
    /// Their passkey's answer to the challenge for the fields above. Required once they have one.
    pub passkey: Option<Assertion>,
}

impl Confirmation {
    /// Confirms all of the card that has this `digest`.
    pub fn new(digest: impl Into<String>) -> Self {
        Self { digest: digest.into(), ..Self::default() }
    }
}

/// One record of a change, or the whole change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LeaveOut {
    /// The change's number, from 1.
    pub change: usize,
    /// The record's id. `None` for the whole change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}
