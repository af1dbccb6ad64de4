use jiff::Timestamp;
use serde::Serialize;

use crate::policy::Requirements;
use crate::text::Untrusted;

/// What a card needs besides its person's confirmation, and how far that has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Approval {
    /// Each role that some approver must have.
    pub roles: Vec<String>,
    /// Whether everyone who confirms or approves must use a passkey.
    pub passkey: bool,
    /// The fixed reasons of the rules that require this.
    pub reasons: Vec<Untrusted>,
    /// The name of the card's person. It is given only to an approver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_by: Option<String>,
    /// When its person confirmed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed_at: Option<Timestamp>,
    /// Whether they chose "confirm and start", so that its job starts as soon as it is approved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub starts_job: bool,
    /// The roles that no approval covers yet, while the card waits for approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<String>,
    /// Whether the approver who is given this has one of them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_you: bool,
    /// Those roles for which the gateway found nobody who could approve.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub no_approver_for: Vec<String>,
    /// Says so in words, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<&'static str>,
    /// Who has approved, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approved_by: Vec<ApproverAnswer>,
    /// The approver who rejected it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected_by: Option<ApproverAnswer>,
}

/// One approver's answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ApproverAnswer {
    /// Their name.
    pub name: String,
    /// Those of the card's roles that they had.
    pub roles: Vec<String>,
    /// When they answered.
    pub at: Timestamp,
}

impl Approval {
    /// For a card that `needs` this, and that nobody has answered.
    #[doc(hidden)]
    pub fn of(needs: &Requirements) -> Self {
        let mut reasons =
            Vec::from_iter(needs.iter().map(|it| Untrusted::clone(&it.ruling.reason)));
        reasons.dedup();
        Self {
            roles: Vec::from_iter(needs.roles()),
            passkey: needs.passkey(),
            reasons,
            ..Self::default()
        }
    }
}

impl ApproverAnswer {
    #[doc(hidden)]
    pub fn new(name: String, roles: Vec<String>, at: Timestamp) -> Self {
        Self { name, roles, at }
    }
}
