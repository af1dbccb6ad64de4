//! The traits that a host implements, and their argument and result types.

use async_trait::async_trait;
use countersign_core::action::ActionKind;
use countersign_core::budget::Allowance;
use countersign_core::catalog::Input;
use countersign_core::conversation::Wait;
use countersign_core::refusal::Refusal;
use countersign_core::text::Untrusted;
use serde_json::{Map, Value};

/// Answers a conversation tool in place of the gateway, or one of the host's own tools.
///
/// It is called after every check has passed, and never holds the application's credential. For a
/// tool that has a card, it is called once, after the person has confirmed. One that panics, or
/// takes longer than `reply_seconds`, has failed; if its tool writes, its outcome is unknown.
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// Answers one call.
    async fn call(&self, invocation: &Invocation) -> Provided;
}

/// A [`Provider`]'s result. Everything except a refusal's message goes in the envelope.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Provided {
    /// The result. It is redacted, and never shortened.
    Answer(Value),
    /// The call waits for the person. The provider has stored the pending call, and recognises
    /// repeats by [`Invocation::fingerprint`].
    ///
    /// `request_confirmation` can wait for a confirmation, and any other tool of the kind
    /// [`ActionKind::UserInput`] for input. Any other wait is a fault.
    Wait(Wait, Value),
    /// Nothing was done, so the call can be made again.
    Refused(Refusal),
    /// The outcome is unknown. A repeated write gets the same result, without calling the provider.
    Unknown(Untrusted),
}

/// A host's extra check of every call that passed the gateway's checks. It can only deny.
#[async_trait]
pub trait Authoriser: Send + Sync + 'static {
    /// Allows or denies `invocation`. The reason for a denial goes only to the operator's log.
    async fn authorise(&self, invocation: &Invocation) -> Result<(), Denial>;
}

/// Why an [`Authoriser`] said no.
pub type Denial = Box<dyn std::error::Error + Send + Sync>;

/// One checked call. The model chose only its `tool` and `arguments`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Invocation {
    /// The organisation that the person acts in.
    pub tenant: Option<String>,
    /// The person's id. With a single application, it is their id there too.
    pub person: String,
    /// The application that the call is for, where the gateway has several. `tool` and `arguments`
    /// have its connector's own names.
    pub application: Option<String>,
    /// The label of the assistant's credential.
    pub assistant: String,
    /// That credential's profile.
    pub profile: String,
    /// The task, as the assistant's host named it.
    pub task: Option<String>,
    /// The call's id in the host's conversation.
    pub call_id: Option<String>,
    /// The round of the conversation.
    pub round: Option<u64>,
    /// The tool's name, with any prefix.
    pub tool: String,
    /// What the call could do.
    pub kind: ActionKind,
    /// The arguments, with their defaults.
    pub arguments: Map<String, Value>,
    /// The same for a call and its repeats.
    pub fingerprint: String,
    /// Each budget that applies, as it stood before this call.
    pub budgets: Vec<Allowance>,
}

/// A tool of the host's own.
///
/// A call of one that writes answers with a card, which shows its description and its arguments.
/// Its [`Provider`] is called only once the person has confirmed that card.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HostTool {
    /// Its name: up to 64 letters, digits, `_` and `-`.
    pub name: String,
    /// What a model is told of it.
    pub description: String,
    /// What a call could do. Profiles and policies match on it, and a write is applied only once.
    pub kind: ActionKind,
    /// Its arguments. Any other key is refused, and each one's `help` describes it to the model.
    pub inputs: Vec<Input>,
    pub(super) changes_only_the_conversation: bool,
}

impl HostTool {
    /// A tool that takes `inputs`.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        kind: ActionKind,
        inputs: Vec<Input>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            kind,
            inputs,
            changes_only_the_conversation: false,
        }
    }

    /// Declares that the tool changes only the conversation's own state, such as the model's notes,
    /// and nothing that anyone else sees or relies on. It then runs with no card.
    #[must_use]
    pub fn changes_only_the_conversation(self) -> Self {
        Self { changes_only_the_conversation: true, ..self }
    }
}
