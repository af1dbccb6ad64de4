//! The stored form of a request for approval.

use std::collections::BTreeSet;

use countersign_core::policy::Requirements;
use serde::{Deserialize, Serialize};

use crate::people::signature::Signature;

/// A confirmed card's wait for its approvers. It is stored encrypted, and bound to the card.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApprovalRequest {
    /// How often it had been stored when it was read.
    pub version: u64,
    /// The person's confirmation.
    pub confirmed: Signature,
    /// Whether they chose "confirm and start".
    pub starts_job: bool,
    /// What the policies required when they were last asked.
    pub needs: Requirements,
    /// Who could give the missing approvals at that time.
    pub possible: Vec<PossibleApprover>,
    /// Whether everyone could be checked for that list.
    pub is_complete: bool,
    pub approvals: Vec<StoredAnswer>,
    pub rejection: Option<StoredAnswer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PossibleApprover {
    pub person: String,
    /// Those of the missing roles that they had.
    pub roles: BTreeSet<String>,
}

/// An approver's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredAnswer {
    pub by: Signature,
    /// Those of the card's roles that they had.
    pub roles: BTreeSet<String>,
}

impl ApprovalRequest {
    /// The roles that no approval covers.
    pub fn missing(&self) -> BTreeSet<String> {
        let mut roles = self.needs.roles();
        roles.retain(|role| self.approvals.iter().all(|it| !it.roles.contains(role)));
        roles
    }

    /// Whether `person` has approved or rejected.
    pub fn was_answered_by(&self, person: &str) -> bool {
        self.approvals.iter().chain(&self.rejection).any(|it| it.by.person == person)
    }
}

pub(crate) fn approval_of(card: &str, person: &str) -> String {
    format!("approval of {card} for {person}")
}
