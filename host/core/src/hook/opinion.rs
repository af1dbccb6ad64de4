use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::policy::Ruling;
use crate::text::Untrusted;

/// How strongly a policy objects, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stance {
    /// It does not. This grants nothing.
    NoObjection,
    /// It tells the model something.
    Advise,
    /// It leaves the decision to the person.
    Ask,
    /// It stops the agent.
    Deny,
}

/// What one policy has to say.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Opinion {
    /// How strongly.
    pub stance: Stance,
    /// Under which rule.
    pub ruling: Ruling,
    /// In its own words.
    pub message: Untrusted,
}

/// What several policies have to say. It is the same in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Opinions(BTreeSet<Opinion>);

impl Stance {
    /// Its name in the audit log and in scenarios.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoObjection => "no_objection",
            Self::Advise => "advise",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl Opinions {
    /// These and `others` together.
    #[must_use]
    pub fn and(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    /// The strongest stance that any takes.
    pub fn stance(&self) -> Stance {
        self.0.last().map_or(Stance::NoObjection, |opinion| opinion.stance)
    }

    /// Those that take it, by policy and rule.
    pub fn strongest(&self) -> impl Iterator<Item = &Opinion> {
        self.0.iter().filter(|opinion| opinion.stance == self.stance())
    }

    /// The first of those rules, as `policy/rule`.
    pub fn rule(&self) -> Option<String> {
        self.strongest().next().map(|it| format!("{}/{}", it.ruling.policy, it.ruling.rule))
    }

    /// `no_objection`, or as in `deny shell-guard/hard-reset`. It holds no message, and so no value.
    pub fn summary(&self) -> String {
        let stance = self.stance().name();
        self.rule().map_or_else(|| stance.into(), |rule| format!("{stance} {rule}"))
    }
}

impl From<Opinion> for Opinions {
    fn from(opinion: Opinion) -> Self {
        Self([opinion].into())
    }
}
