//! What a diff reports: its verdict, and each item whose access changed.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

/// What the new side allows, beside the old.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(into = "&'static str")]
pub enum DiffVerdict {
    Equal,
    /// Nothing more, and perhaps less.
    Narrower,
    /// Something more, of which there is an example.
    Wider,
    /// Perhaps something more.
    #[default]
    NeedsReview,
}

impl From<DiffVerdict> for &'static str {
    fn from(verdict: DiffVerdict) -> Self {
        match verdict {
            DiffVerdict::Equal => "equal",
            DiffVerdict::Narrower => "narrower",
            DiffVerdict::Wider => "wider",
            DiffVerdict::NeedsReview => "needs review",
        }
    }
}

/// An item whose access changed for some people.
#[derive(Debug, Serialize)]
pub struct Shift {
    /// In which of several applications. The gateway's own tools are in none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// `process`, `tool`, `resource`, `skill`, `input`, `field`, `rows`, `row`, `call`,
    /// `approval`, `read` or `application`.
    pub kind: &'static str,
    pub name: String,
    /// The old access, with the rule that decided it.
    pub old: String,
    /// The new access, with the rule that decided it.
    pub new: String,
    pub people: BTreeSet<String>,
    /// The affected profiles. Empty for a recorded call, whose profile is fixed.
    pub profiles: BTreeSet<String>,
    /// The person and the question that the exact comparison found, as the sandbox was given them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Value>,
}
