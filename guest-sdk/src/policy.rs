//! The traits that a policy implements, and what they answer.

use crate::hook::{Event, Opinion};
use crate::{
    BadSetting, Call, Entity, Field, Pinned, Process, Refusal, Requirement, Reserved, Subject, Tool,
};

/// What every policy says about itself.
///
/// A value is made with [`Default`] for each decision and dropped after it. It can keep what
/// the items of one list share, and nothing for longer.
pub trait Policy: Default {
    /// What you call it.
    const NAME: &'static str;
    /// Your version of it.
    const VERSION: &'static str;
    /// Every rule that it may name. Naming another is a fault, which refuses the call.
    const RULES: &'static [Rule];
    /// A JSON Schema of its settings. By default it takes none.
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "properties": {}}"#;

    /// Checks what the schema cannot. Runs once, at load, on settings that satisfy the schema.
    fn check_settings(&self) -> Result<(), BadSetting> {
        Ok(())
    }
}

/// Decides what is offered. An item of a kind that this SDK does not know is hidden.
pub trait Runnability: Policy {
    /// Whether the assistant may propose `process`.
    fn process(&self, subject: &Subject, process: &Process) -> Verdict;

    /// Whether the assistant may call a tool. By default there is no objection.
    fn tool(&self, _subject: &Subject, _tool: &Tool) -> Verdict {
        Verdict::Allow
    }

    /// Whether the assistant may read a resource. By default there is no objection.
    fn resource(&self, _subject: &Subject, _name: &str) -> Verdict {
        Verdict::Allow
    }

    /// Whether the assistant may read a skill. By default there is no objection.
    fn skill(&self, _subject: &Subject, _name: &str) -> Verdict {
        Verdict::Allow
    }
}

/// Decides which names cannot be inputs.
pub trait ReservedNames: Policy {
    /// The names and patterns that `process` keeps for itself.
    fn reserved(&self, subject: &Subject, process: &Process) -> Reserved;
}

/// Decides which fields may be seen.
pub trait Whitelist: Policy {
    /// How much of `field` is shown. `None` drops it.
    fn treatment(&self, subject: &Subject, entity: &Entity, field: &Field) -> Option<Treatment>;
}

/// Decides whether one call may go ahead, given its arguments and records.
pub trait CallCheck: Policy {
    /// Asked for read tools as well as for processes; [`Call::runs`] tells them apart.
    fn check(&self, subject: &Subject, call: &Call) -> Result<(), Refusal>;
}

/// Decides which rows exist for a person. A hidden row is answered as if it were missing.
pub trait RowFilter: Policy {
    /// Whether it hides any row of `entity` from `subject`. If not, it is not asked about them, and
    /// the application may count them.
    fn filters(&self, subject: &Subject, entity: &str) -> bool;

    /// The rule that hides `row`, or `None` to keep it.
    fn hides(&self, subject: &Subject, entity: &str, row: &Pinned) -> Option<Rule>;
}

/// Decides what a card needs besides its person's confirmation.
pub trait Approval: Policy {
    /// Asked about each change of a card, with [`Call::other_changes`] for the rest. `subject` is
    /// the card's own person. See [`Rule::require_role`] and [`Rule::require_passkey`].
    fn requirements(&self, subject: &Subject, call: &Call) -> Vec<Requirement>;
}

/// Judges what a coding agent does with its own tools.
pub trait AgentHook: Policy {
    /// Asked for each event that a handler selects.
    fn opinion(&self, event: &Event) -> Opinion;
}

/// One reason for hiding, refusing or requiring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub(crate) id: &'static str,
    pub(crate) reason: &'static str,
}

impl Rule {
    /// `id` is up to 64 ASCII letters, digits, `-`, `_` and `.`. `reason` is one line, which
    /// stands in for a refusal's message when that might reveal a field that the person cannot see.
    pub const fn new(id: &'static str, reason: &'static str) -> Self {
        Self { id, reason }
    }

    /// The id by which verdicts and the audit log name this rule.
    pub const fn id(self) -> &'static str {
        self.id
    }

    /// A refusal under this rule. `message` says what is wrong and what to do instead.
    pub fn refuse(self, message: impl Into<String>) -> Refusal {
        Refusal { rule: self.id.into(), message: message.into() }
    }

    /// Under this rule, another person who has `role` must approve.
    pub fn require_role(self, role: impl Into<String>) -> Requirement {
        Requirement { rule: self.id.into(), role: Some(role.into()), passkey: false }
    }

    /// Under this rule, everyone who confirms or approves must use a passkey.
    pub fn require_passkey(self) -> Requirement {
        Requirement { rule: self.id.into(), role: None, passkey: true }
    }
}

/// Whether an item is offered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No objection. Another policy may still have one.
    Allow,
    /// Answered as if it did not exist.
    Hide(Rule),
    /// Shown, with the reason why the assistant cannot use it.
    Refuse(Refusal),
}

/// How much of a field is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Treatment {
    /// All of it.
    Show,
    /// At most this many characters. A cut limits size and hides nothing: the field can still be searched.
    Cut(u32),
    /// Masked, but for this many characters at the end.
    Last(u32),
    /// Masked as an e-mail address.
    Email,
    /// Only whether it has a value.
    Set,
}
