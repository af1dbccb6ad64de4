//! What a search of one area yields, before the sandbox has seen any of it.

use countersign_core::policy::{Facts, Subject};

use crate::probe::Probe;
use crate::search::{Roles, Search, Undecided};

/// A person and a question that the old settings should refuse, and the new ones allow.
pub(crate) struct Candidate {
    pub subject: Subject,
    pub probe: Probe,
    /// It needs something that the application is not known to have, and is not likely to.
    pub is_hypothetical: bool,
}

impl Candidate {
    /// For someone with `roles`, and no other facts.
    pub(crate) fn new(roles: Roles, probe: Probe) -> Self {
        let mut facts = Facts::default();
        facts.roles = roles;
        Self { subject: Subject::usual("someone", facts.into()), probe, is_hypothetical: false }
    }

    pub(crate) fn hypothetical_if(self, is_hypothetical: bool) -> Self {
        Self { is_hypothetical, ..self }
    }
}

#[derive(Default)]
pub(crate) struct Findings {
    pub candidates: Vec<Candidate>,
    /// What could not be decided, and why.
    pub undecided: Vec<(String, Undecided)>,
}

impl Findings {
    /// Keeps the end of the search about `topic`.
    pub(crate) fn note(&mut self, topic: &str, search: Search<Candidate>) {
        match search {
            Ok(found) => self.candidates.extend(found),
            Err(reason) => self.undecided.push((topic.into(), reason)),
        }
    }
}
