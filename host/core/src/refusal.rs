//! Why a call was refused.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::arguments::unquoted;
use crate::catalog::FieldRef;
use crate::policy::Ruling;
use crate::text::{self, Untrusted};

const RESPELT: &str = "spelling";

/// The key in a refusal's data that holds the seconds to wait before retrying.
pub const RETRY_AFTER: &str = "retry_after";

/// A refused call: a stable code, a message written by the gateway, and any untrusted text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Refusal {
    /// What a program matches on.
    pub code: Code,
    /// What went wrong and what to do next. It holds no untrusted text.
    pub message: Cow<'static, str>,
    /// Untrusted text, which a model sees only in the envelope.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub data: Map<String, Value>,
    /// Tells an unusable reply from an application that could not be reached. They share a code.
    #[serde(skip)]
    pub(crate) reached_application: bool,
    #[serde(skip)]
    passing: Passing,
    /// What it could say of one field. Only a whitelist moves that into `data`.
    #[serde(skip)]
    #[doc(hidden)]
    pub hint: Option<Box<(FieldRef, Hint)>>,
    #[serde(skip)]
    link: Option<Box<Link>>,
}

/// The page on which the person can mend a refusal.
#[derive(Clone, Debug, PartialEq)]
struct Link {
    lead_in: &'static str,
    url: String,
}

impl Link {
    /// As it is added to a message.
    fn in_words(&self) -> String {
        format!(" {} {}", self.lead_in, self.url)
    }
}

/// Whether the fault behind an unusable reply will pass by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Passing {
    #[default]
    No,
    Perhaps,
    Likely,
}

/// What a refusal could say of a field, to someone who is shown that field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Its values that could have been meant.
    Nearest(Vec<String>),
    /// The reply's value for it does not have the declared shape.
    Misshapen,
    /// An error that the application gave in place of its value.
    Error(String),
}

impl Refusal {
    /// A refusal in the gateway's own words.
    pub fn new(code: Code, message: impl Into<Cow<'static, str>>) -> Self {
        Self {
            code,
            message: message.into(),
            data: Map::new(),
            reached_application: false,
            passing: Passing::No,
            hint: None,
            link: None,
        }
    }

    /// Says that the application was reached, but gave no reply that could be used.
    pub fn unusable_reply(message: impl Into<Cow<'static, str>>) -> Self {
        Self { reached_application: true, ..Self::new(Code::ApplicationUnavailable, message) }
    }

    /// Like [`Refusal::unusable_reply`], for a fault that may pass, such as a timeout or a 503. A
    /// running card waits for that, as it does for an application that cannot be reached.
    pub fn passing_fault(message: impl Into<Cow<'static, str>>) -> Self {
        Self { passing: Passing::Likely, ..Self::unusable_reply(message) }
    }

    /// For a 500, which may be an outage or may be this one request's. A card waits briefly.
    #[doc(hidden)]
    pub fn server_error(message: impl Into<Cow<'static, str>>) -> Self {
        Self { passing: Passing::Perhaps, ..Self::unusable_reply(message) }
    }

    /// Whether this is a [`Refusal::server_error`].
    #[doc(hidden)]
    pub fn is_server_error(&self) -> bool {
        self.passing == Passing::Perhaps
    }

    /// Says that the application wants no requests for the time of `pause`.
    pub fn paused(pause: Duration) -> Self {
        let seconds = pause.as_secs().saturating_add((pause.subsec_nanos() > 0).into()).max(1);
        let message = format!("The application asks for a pause. Try again in {seconds} s.");
        Self::passing_fault(message).with(RETRY_AFTER, seconds)
    }

    /// How long to wait before trying again, if that is known.
    pub fn retry_after(&self) -> Option<Duration> {
        self.data.get(RETRY_AFTER)?.as_u64().map(Duration::from_secs)
    }

    /// Whether the same request may succeed later, with nothing mended.
    #[doc(hidden)]
    pub fn is_transient(&self) -> bool {
        match self.code {
            Code::ApplicationUnavailable => {
                self.passing == Passing::Likely || !self.reached_application
            }
            code => matches!(code, Code::StoreUnavailable | Code::Overloaded),
        }
    }

    /// A refusal about the key at `path`, such as `filter.state`.
    ///
    /// The key is untrusted and could hold a prompt injection, so it goes in the envelope unless it
    /// is a plain identifier.
    pub fn about(code: Code, path: &str, problem: &str) -> Self {
        if text::is_name(path) {
            Self::new(code, format!("`{path}` {problem}"))
        } else {
            Self::new(code, format!("The key named in the data {problem}"))
                .with("key", text::cut(path, 200))
        }
    }

    /// Reports that the id at `path`, such as `inputs.project`, has the canonical spelling `id`.
    ///
    /// The gateway then repeats the call with that spelling, so that policies judge the id that is
    /// really used. Otherwise a rule about `acme/web` could be bypassed by asking for `ACME/web`.
    pub fn misspelt(path: &str, id: &str) -> Self {
        Self::misspelt_value(path, id.into())
    }

    /// Like [`Refusal::misspelt`], for a `value` of any type, such as a list of ids.
    #[doc(hidden)]
    pub fn misspelt_value(path: &str, value: Value) -> Self {
        let refusal = Self::about(Code::InvalidValue, path, "must be spelt as the data gives it.");
        refusal.with(RESPELT, (path, value))
    }

    /// Corrects `arguments`, if this is a [`Refusal::misspelt`] about one of them.
    #[doc(hidden)]
    pub fn respell(&self, arguments: &mut Map<String, Value>) -> bool {
        let mut correct = || {
            let [path, id] = self.data.get(RESPELT)?.as_array()?.as_slice() else { return None };
            let mut keys = path.as_str()?.split('.');
            let first = arguments.get_mut(keys.next()?)?;
            *first = unquoted(first).into_owned();
            *keys.try_fold(first, |value, key| value.get_mut(key))? = id.clone();
            Some(())
        };
        correct().is_some()
    }

    /// A policy's refusal, with its `message` if that may be shown.
    pub fn by_policy(ruling: &Ruling, message: Option<&Untrusted>) -> Self {
        let message = message.filter(|message| !message.is_empty());
        Self::new(Code::PolicyRefused, "A policy refused this. Tell the person its reason.")
            .with("policy", &ruling.policy)
            .with("rule", &ruling.rule)
            .with("reason", message.unwrap_or(&ruling.reason))
    }

    /// Adds the `url` of the page on which the person can mend this, after the words `lead_in`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_link(mut self, lead_in: &'static str, url: String) -> Self {
        let link = Link { lead_in, url };
        self.message.to_mut().push_str(&link.in_words());
        Self { link: Some(link.into()), ..self }
    }

    /// The message for a page, which has links of its own.
    #[doc(hidden)]
    pub fn message_without_link(&self) -> String {
        let link = self.link.as_ref().map(|it| it.in_words()).unwrap_or_default();
        self.message.replacen(&link, "", 1)
    }

    /// Adds untrusted text under `key`.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.data.insert(key.to_owned(), serde_json::json!(value));
        self
    }
}

/// The stable name of a kind of refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// The assistant's token is unknown, or has ended.
    Unauthenticated,
    /// No such tool is offered to this person.
    UnknownTool,
    /// No such process is offered to this person.
    UnknownProcess,
    /// No such record or card, as far as this person can tell.
    NotFound,
    /// A key that is not declared, or that reaches a field off the whitelist.
    UnknownKey,
    /// A required value was left out.
    MissingInput,
    /// A value of the wrong type, form or size.
    InvalidValue,
    /// The arguments are too large or too deep.
    ArgumentsTooLarge,
    /// An input under one of the process's internal names.
    ReservedName,
    /// A value that a card could not show in full.
    CannotBeShown,
    /// The assistant cannot run this process, though a person can.
    NotRunnable,
    /// A policy's rule objected.
    PolicyRefused,
    /// A policy failed to decide.
    PolicyFault,
    /// The selection is empty.
    NoRecords,
    /// The selection is larger than a card may hold.
    TooManyRecords,
    /// The application returned rows that do not match a filter.
    FilterIgnored,
    /// The person has as many pending cards as they may.
    TooManyCards,
    /// Something on the card changed after it was made.
    Changed,
    /// The result is too large to return.
    ResultTooLarge,
    /// The application does not accept the person's credential.
    CredentialRejected,
    /// The person has yet to give the gateway a credential for the application.
    NotConnected,
    /// The application refused.
    ApplicationRefused,
    /// The application could not be reached, or its reply could not be used.
    ApplicationUnavailable,
    /// The gateway could not record the call, so it did not answer it.
    StoreUnavailable,
    /// The host's own check, or the assistant's profile, does not allow the call.
    NotAuthorised,
    /// A budget has no room for it until it renews.
    BudgetSpent,
    /// No budget of cost applies to the person, so none can be reserved.
    NoBudget,
    /// The cursor was not issued to this person for this query.
    InvalidCursor,
    /// What the cursor pages through has changed.
    StaleCursor,
    /// The plan is at another revision.
    StaleRevision,
    /// The plan repeats an id, names a step that it lacks, or has a cycle.
    InvalidPlan,
    /// The path leaves its folder, or passes a symbolic link.
    OutsideFolder,
    /// The file is larger than its limit.
    FileTooLarge,
    /// The file is not text.
    NotText,
    /// The model's description of a card does not match the card.
    Misstated,
    /// The person has as many unanswered questions as they may.
    TooManyQuestions,
    /// The idempotency key was used for another call.
    KeyReused,
    /// The call may or may not have taken effect. It is not made again.
    OutcomeUnknown,
    /// An earlier call of its batch waits for the person, so this one was not made.
    Deferred,
    /// A conversation tool's provider failed, or broke its contract.
    ProviderFault,
    /// The person's calls come faster than their limit.
    RateLimited,
    /// The gateway is at its limit of concurrent calls.
    Overloaded,
    /// The operator has stopped all changes.
    WritesStopped,
    /// It needs a passkey's signature, and has none.
    PasskeyRequired,
    /// A passkey's signature, a new passkey or the operator's code was not accepted.
    PasskeyRejected,
    /// The challenge that a passkey signed has been used before.
    ChallengeUsed,
    /// Passkeys cannot be used at the pages' address, or not for this.
    PasskeyUnavailable,
}

impl Code {
    /// What a model should do after a refusal with this code.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::UnknownKey | Self::InvalidValue | Self::InvalidPlan | Self::Misstated => {
                "Correct the arguments, and call again."
            }
            Self::MissingInput => "Add what is missing, and call again. Never invent a value.",
            Self::ReservedName => "Leave that input out, and call again.",
            Self::UnknownTool => "Use a listed tool, or tell the person that this is not offered.",
            Self::UnknownProcess => {
                "Choose one from list_processes, or tell the person that this is not offered."
            }
            Self::NotFound => "Check the id against a list, or ask the person.",
            Self::NoRecords => "Check the selection against a list, or tell the person.",
            Self::ArgumentsTooLarge | Self::TooManyRecords | Self::ResultTooLarge => {
                "Ask for less at once."
            }
            Self::FilterIgnored => "Check the value's spelling, or use `where` in its place.",
            Self::CannotBeShown | Self::NotRunnable => {
                "Unless the message gives another way, tell the person to do it in the application."
            }
            Self::PolicyRefused | Self::NotAuthorised | Self::ApplicationRefused => {
                "Tell the person why. Do not look for a way around it."
            }
            Self::TooManyCards => "Withdraw a card, or ask the person to answer some.",
            Self::TooManyQuestions => "Ask the person to answer the earlier questions.",
            Self::Changed | Self::StaleRevision => "Read it again, and decide anew.",
            Self::InvalidCursor | Self::StaleCursor => "Make the first call again.",
            Self::Unauthenticated | Self::CredentialRejected | Self::NotConnected => {
                "Tell the person. No call like this will work until they have mended it."
            }
            Self::ApplicationUnavailable
            | Self::StoreUnavailable
            | Self::PolicyFault
            | Self::ProviderFault => "Try once more later, and then tell the person.",
            Self::BudgetSpent | Self::NoBudget => "Ask for less, or tell the person of the budget.",
            Self::OutsideFolder | Self::FileTooLarge | Self::NotText => {
                "Tell the person that this file cannot be read."
            }
            Self::WritesStopped => "Tell the person. Reading still works.",
            Self::PasskeyRequired
            | Self::PasskeyRejected
            | Self::ChallengeUsed
            | Self::PasskeyUnavailable => "Tell the person. Only they can use their passkey.",
            Self::KeyReused => "Call again under a new key.",
            Self::OutcomeUnknown => "Ask the person to check. Do not repeat the call.",
            Self::Deferred => "Call again once the person has answered.",
            Self::RateLimited | Self::Overloaded => "Wait as the message says, and call again.",
        }
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}
