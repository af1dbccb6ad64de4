use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::policy::Ruling;
use crate::text::Untrusted;

/// How strongly a policy objects, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stance {
    /// No objection. This grants nothing.
    NoObjection,
    /// It tells the model something.
    Advise,
    /// It leaves the decision to the person.
    Ask,
    /// It stops the agent.
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Opinion {
    pub stance: Stance,
    pub ruling: Ruling,
    pub message: Untrusted,
}

/// The opinions of several policies, independent of their order.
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
    #[must_use]
    pub fn and(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    /// The strongest stance of any opinion.
    pub fn stance(&self) -> Stance {
        self.0.last().map_or(Stance::NoObjection, |opinion| opinion.stance)
    }

    /// The opinions with the strongest stance, ordered by policy and rule.
    pub fn strongest(&self) -> impl Iterator<Item = &Opinion> {
        self.0.iter().filter(|opinion| opinion.stance == self.stance())
    }

    /// The rule of the first strongest opinion, as `policy/rule`.
    pub fn rule(&self) -> Option<String> {
        self.strongest().next().map(|it| format!("{}/{}", it.ruling.policy, it.ruling.rule))
    }

    /// `no_objection`, or as in `deny shell-guard/hard-reset`. It holds no message, so no user
    /// data.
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
