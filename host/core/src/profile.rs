//! Profiles: which tools an assistant's credential allows. The model cannot choose its profile.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::action::{ActionKind, PROCESS_TOOLS};

/// The built-in profiles. Every custom profile narrows one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    /// A person is present: all tools.
    Interactive,
    /// Reads and plans. No questions, and no processes.
    Investigation,
    /// Unattended: no questions, and no writes unless approved for them.
    Scheduled,
}

impl Base {
    pub const ALL: [(&str, Self); 3] = [
        ("interactive", Self::Interactive),
        ("investigation", Self::Investigation),
        ("scheduled", Self::Scheduled),
    ];
}

/// Which tools are listed and can be called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub base: Base,
    /// Whether a scheduled one may propose. Its cards still wait for the person.
    pub approved_for_writes: bool,
    /// If given, only tools of these kinds.
    pub kinds: Option<Vec<ActionKind>>,
    /// If given, only these tools.
    pub tools: Option<BTreeSet<String>>,
}

impl Profile {
    pub fn new(base: Base) -> Self {
        Self { base, approved_for_writes: false, kinds: None, tools: None }
    }

    /// Whether it allows the tool `name`. `only_plans` means that the tool writes only the model's
    /// plan.
    pub fn admits(&self, name: &str, kind: ActionKind, only_plans: bool) -> bool {
        let looks = matches!(kind, ActionKind::Resolve | ActionKind::Read) || only_plans;
        let in_base = match self.base {
            Base::Interactive => true,
            Base::Investigation => looks && !PROCESS_TOOLS.contains(&name),
            Base::Scheduled => looks || (kind == ActionKind::Write && self.approved_for_writes),
        };
        in_base
            && self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind))
            && self.tools.as_ref().is_none_or(|tools| tools.contains(name))
    }
}
