//! What is kept beside an audit entry, so that its verdicts can be computed again offline.

use countersign_core::digest::Digest;
use countersign_core::policy::{Call, Fault, Run, Subject, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Every decision of one turn, with all that it was computed from.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Evidence {
    /// The chain holds this record's digest. Without a salt, that would let an erased amount be guessed.
    pub(super) salt: String,
    pub(super) subject: Subject,
    /// The stored catalog in which the questions' names are found.
    pub(super) catalog: Digest,
    pub(super) decisions: Vec<Decision>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Decision {
    pub(super) question: Question,
    pub(super) answer: Result<Value, Fault>,
    pub(super) runs: Vec<Run>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Question {
    /// Which of these read tools are offered.
    Tools(Vec<String>),
    /// Which of these processes are runnable.
    Processes(Vec<String>),
    /// Which names these processes reserve.
    ReservedNames(Vec<String>),
    /// Which fields of this entity are shown.
    Whitelist(String),
    /// Whether this call may go ahead.
    CallCheck(Call),
}

/// A verdict in brief: `allow`, or as in `hide standard/unreviewed`.
pub(super) fn brief(verdict: &Verdict) -> Value {
    match verdict {
        Verdict::Allow => "allow".into(),
        Verdict::Refuse(ruling, _) => format!("refuse {}/{}", ruling.policy, ruling.rule).into(),
        Verdict::Hide(ruling) => format!("hide {}/{}", ruling.policy, ruling.rule).into(),
    }
}
