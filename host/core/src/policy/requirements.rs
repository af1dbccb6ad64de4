use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::Ruling;

/// One rule's demand on a card. It has a role, asks for a passkey, or both.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Requirement {
    pub ruling: Ruling,
    /// Another person who has this role must approve.
    pub role: Option<String>,
    /// Whether everyone who confirms or approves must use a passkey.
    pub passkey: bool,
}

/// What a card needs besides its person's confirmation. Requirements only ever add up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Requirements(BTreeSet<Requirement>);

impl Requirements {
    /// The union of both.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Requirement> {
        self.0.iter()
    }

    /// Each role that some approver must have.
    pub fn roles(&self) -> BTreeSet<String> {
        self.iter().filter_map(|it| it.role.clone()).collect()
    }

    pub fn passkey(&self) -> bool {
        self.iter().any(|it| it.passkey)
    }

    /// Whether whatever meets these meets `other` too.
    pub fn imply(&self, other: &Self) -> bool {
        self.roles().is_superset(&other.roles()) && (self.passkey() || !other.passkey())
    }
}

impl FromIterator<Requirement> for Requirements {
    fn from_iter<Each: IntoIterator<Item = Requirement>>(each: Each) -> Self {
        Self(each.into_iter().collect())
    }
}

/// As in `role finance and passkey`.
impl Display for Requirements {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let roles = self.roles().into_iter().map(|role| format!("role {role}"));
        let parts = Vec::from_iter(roles.chain(self.passkey().then(|| "passkey".into())));
        formatter.write_str(&parts.join(" and "))
    }
}
