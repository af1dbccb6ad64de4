use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One decision by a set of policies: the answer, and what each policy spent on it.
#[derive(Clone, Debug)]
pub struct Decided<Answer> {
    /// The combined answer, or the fault that refuses the call.
    pub answer: Result<Answer, Fault>,
    /// One for each policy that was asked, a faulting one included.
    pub runs: Vec<Run>,
}

/// What one policy spent on one decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The policy's name.
    pub policy: Arc<str>,
    /// Fuel used. The same input always uses the same.
    pub fuel: u64,
    /// Fuel allowed.
    pub fuel_limit: u64,
    /// The size that its memory reached, in bytes.
    pub memory: u64,
    /// Memory allowed, in bytes.
    pub memory_limit: u64,
}

/// A policy failed to decide. The call is refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("policy `{policy}` {kind}")]
pub struct Fault {
    /// The policy's name.
    pub policy: Arc<str>,
    /// What went wrong.
    pub kind: FaultKind,
}

/// Which limit a policy reached, or how else it failed.
///
/// The details are the host's own words, and hold no argument or record field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// It used all its fuel.
    #[error("ran out of fuel")]
    Fuel,
    /// It asked for more memory than it may have.
    #[error("reached its memory limit")]
    Memory,
    /// It recursed too deeply.
    #[error("reached its stack limit")]
    Stack,
    /// The wall-clock backstop ended it.
    #[error("passed its deadline")]
    Deadline,
    /// The question was larger than it may be given.
    #[error("was not asked, because the question is over its input limit")]
    InputSize,
    /// Its answer was too large.
    #[error("answered with more than its answer limit")]
    AnswerSize,
    /// Its answer broke the contract.
    #[error("gave a malformed answer: {0}")]
    Malformed(String),
    /// It trapped, as a panic does.
    #[error("crashed: {0}")]
    Crashed(String),
}

impl FaultKind {
    /// What went wrong, without the details that only the operator is told.
    pub fn in_brief(&self) -> String {
        match self {
            Self::Malformed(_) => "gave a malformed answer".into(),
            Self::Crashed(_) => "crashed".into(),
            limit => limit.to_string(),
        }
    }
}

/// What a policy says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Its name.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// Every rule that it may cite.
    pub rules: Vec<Rule>,
    /// A JSON Schema of its settings.
    pub settings_schema: Value,
}

/// One rule of a policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// The id that verdicts cite.
    pub id: String,
    /// Why it objects, in one line.
    pub reason: String,
}
