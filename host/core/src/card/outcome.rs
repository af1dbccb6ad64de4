use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Pin;
use crate::record::{Link, Record};
use crate::redact::Redactor;
use crate::refusal::{Code, Refusal};
use crate::text::Untrusted;

/// The outcome for one record of a card. The receipt and the verification are independent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The record's id. For a process that takes no record, the created one's, or `new`.
    pub id: String,
    /// The number of its change, from 1, on a card of several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<usize>,
    /// Opens the record in the application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// What the application said of the request.
    #[serde(flatten)]
    pub receipt: Receipt,
    /// The error that kept the request from being sent, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Untrusted>,
    /// Whether the application refused it while asking for a pause, so a new card may succeed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rate_limited: bool,
    /// Whether its card is running and awaits the answer. The receipt is `unknown` until then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_flight: bool,
    /// Whether each observer that now contradicts the effect had verified it before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_since: bool,
    /// Whether the gateway noted how the request left the record, as an undo needs.
    #[serde(skip)]
    is_noted: bool,
    /// What a host's own tool answered, or the whitelisted fields of a process's result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// When the receipt was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt_at: Option<Timestamp>,
    /// What a fresh read showed.
    pub verification: Verification,
    /// Who made that read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observer: Option<Observer>,
    /// When that read was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<Timestamp>,
    /// Every read so far, oldest first. The three fields above summarise each observer's latest
    /// read that could tell, preferring one that contradicts, then one that verifies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observations: Vec<Observation>,
}

/// A receipt and its details, as they are stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    #[serde(flatten)]
    pub receipt: Receipt,
    /// See [`Outcome::cause`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Untrusted>,
    /// See [`Outcome::result`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    /// The process's result, before any whitelist. It is never stored.
    #[serde(skip)]
    pub answer: Option<Box<Record>>,
    /// Each record that the request changed or created, with its entity, as it was just afterwards.
    /// Only a card that can be undone has these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<(String, Pin)>,
    /// Whether the application accepted the request for later, so that its effect may take a while.
    #[serde(skip)]
    pub is_queued: bool,
    /// See [`Outcome::rate_limited`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rate_limited: bool,
    /// See [`Outcome::in_flight`].
    #[serde(skip)]
    pub in_flight: bool,
}

impl Delivery {
    /// Redacts the delivery for storage and display, and truncates messages to `limit` characters.
    #[must_use]
    pub fn redacted(&self, redactor: &Redactor, limit: usize) -> Self {
        let mut result = self.result.clone();
        result.iter_mut().for_each(|result| redactor.redact_all(result));
        Self {
            receipt: self.receipt.redacted(redactor, limit),
            cause: self.cause.as_ref().map(|cause| redactor.excerpt(cause, limit)),
            result,
            answer: None,
            left: self.left.clone(),
            ..*self
        }
    }
}

impl From<Receipt> for Delivery {
    fn from(receipt: Receipt) -> Self {
        Self {
            receipt,
            cause: None,
            result: None,
            answer: None,
            left: Vec::new(),
            is_queued: false,
            rate_limited: false,
            in_flight: false,
        }
    }
}

impl From<NotSent> for Delivery {
    fn from(reason: NotSent) -> Self {
        Receipt::from(reason).into()
    }
}

/// One fresh read of one record, and what it showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Observation {
    /// What it showed.
    pub verification: Verification,
    /// Whether it went through the application, or a second source.
    pub observer: Observer,
    /// That second source's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// When it was made.
    pub at: Timestamp,
}

impl Observation {
    /// An observation through the independent `source`, or through the application if `None`.
    #[doc(hidden)]
    pub fn new(verification: Verification, source: Option<String>, at: Timestamp) -> Self {
        let observer = if source.is_some() { Observer::Independent } else { Observer::Attested };
        Self { verification, observer, source, at }
    }
}

impl Outcome {
    /// The outcome for the pinned `record`, or for none, before any verification.
    #[doc(hidden)]
    pub fn new(record: Option<Link>, delivery: impl Into<Delivery>) -> Self {
        let Delivery { receipt, cause, result, left, rate_limited, in_flight, .. } =
            delivery.into();
        let link = record.or_else(|| receipt.created().cloned());
        let (id, url) = link.map_or(("new".into(), None), |link| (link.id, Some(link.url)));
        Self {
            id,
            change: None,
            url,
            receipt,
            cause,
            rate_limited,
            in_flight,
            changed_since: false,
            is_noted: !left.is_empty(),
            result,
            receipt_at: None,
            verification: Verification::NotAttempted,
            observer: None,
            observed_at: None,
            observations: Vec::new(),
        }
    }

    /// Appends `observation`. Earlier observations and the receipt are kept.
    #[doc(hidden)]
    pub fn observe(&mut self, observation: Observation) {
        self.observations.push(observation);
        let by = |observer| self.observations.iter().filter(move |it| it.observer == observer);
        let weight = |it: &&Observation| match it.verification {
            Verification::Contradicted => 2,
            Verification::Verified => 1,
            Verification::Inconclusive | Verification::NotAttempted => 0,
        };
        // On a tie, `max_by_key` takes the last.
        let latest = |observer| by(observer).max_by_key(|it| weight(it) > 0);
        let each = [Observer::Attested, Observer::Independent].into_iter().filter_map(latest);
        let mut against = each.clone().filter(|it| it.verification == Verification::Contradicted);
        let saw_it = |observer| by(observer).any(|it| it.verification == Verification::Verified);
        self.changed_since = against.clone().count() > 0 && against.all(|it| saw_it(it.observer));
        if let Some(it) = each.max_by_key(weight) {
            (self.verification, self.observer, self.observed_at) =
                (it.verification, Some(it.observer), Some(it.at));
        }
    }

    /// Whether a read contradicts the effect, which a later change does not explain.
    #[doc(hidden)]
    pub fn is_contradicted(&self) -> bool {
        self.verification == Verification::Contradicted && !self.changed_since
    }

    /// Whether it was changed by a process with a reverse, and is not known to have changed since.
    #[doc(hidden)]
    pub fn is_reversible(&self) -> bool {
        self.is_noted && self.verification != Verification::Contradicted
    }

    /// A sort key: failures first, and root causes before the failures that they led to.
    #[doc(hidden)]
    pub fn concern(&self) -> impl Ord + use<> {
        let is_consequence = matches!(
            self.receipt,
            Receipt::NotSent {
                reason: NotSent::CardRefused
                    | NotSent::SameRequest
                    | NotSent::NotTried
                    | NotSent::EarlierFailed
            }
        );
        (!self.went_wrong(), is_consequence)
    }

    /// Whether it surely did not take effect, for a reason that a new card might not meet.
    #[doc(hidden)]
    pub fn can_be_proposed_again(&self) -> bool {
        use NotSent::{AlreadySo, FailedCheck, Gone, Replaced, Waiting};
        match self.receipt {
            Receipt::Refused { .. } => {
                self.verification != Verification::Verified && !self.changed_since
            }
            Receipt::NotSent { reason: AlreadySo | FailedCheck | Gone | Replaced | Waiting } => {
                false
            }
            Receipt::NotSent { reason } => !reason.is_of_the_card() && !reason.is_left_out(),
            Receipt::Accepted { .. } | Receipt::Unknown { .. } => false,
        }
    }

    /// Whether the person left it out, or left out what it depends on.
    pub fn is_left_out(&self) -> bool {
        matches!(self.receipt, Receipt::NotSent { reason } if reason.is_left_out())
    }

    /// Whether the person should look at this one.
    pub fn went_wrong(&self) -> bool {
        match &self.receipt {
            Receipt::Accepted { .. } => {
                self.is_contradicted() || self.verification == Verification::Inconclusive
            }
            Receipt::NotSent { reason } => {
                !matches!(reason, NotSent::AlreadySo | NotSent::Waiting) && !reason.is_left_out()
            }
            Receipt::Refused { .. } | Receipt::Unknown { .. } => !self.in_flight,
        }
    }
}

/// The result of sending a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "receipt", rename_all = "snake_case")]
pub enum Receipt {
    /// The application answered with success. That alone does not show an effect.
    Accepted {
        /// The record that it says it created.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        created: Option<Link>,
    },
    /// The application refused the request.
    Refused {
        /// The application's error message.
        message: Untrusted,
    },
    /// The request certainly never reached the application, or failed its own condition there.
    NotSent {
        /// Why not.
        reason: NotSent,
    },
    /// The request may have reached the application. It is never sent again.
    Unknown {
        /// What was seen instead of an answer.
        message: Untrusted,
    },
}

impl Receipt {
    /// The name in replies and in the audit log.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Accepted { .. } => "accepted",
            Self::Refused { .. } => "refused",
            Self::NotSent { .. } => "not_sent",
            Self::Unknown { .. } => "unknown",
        }
    }

    /// Redacts the receipt for storage and display, and truncates its message to `limit`
    /// characters.
    #[doc(hidden)]
    pub fn redacted(&self, redactor: &Redactor, limit: usize) -> Self {
        let clean = |text: &str| redactor.redact(text).into_owned();
        match self {
            Self::Accepted { created } => Self::Accepted {
                created: created.as_ref().map(|it| Link { id: clean(&it.id), url: clean(&it.url) }),
            },
            Self::Refused { message } => {
                Self::Refused { message: redactor.excerpt(message, limit) }
            }
            Self::Unknown { message } => {
                Self::Unknown { message: redactor.excerpt(message, limit) }
            }
            Self::NotSent { .. } => self.clone(),
        }
    }

    /// The record that the request created.
    pub fn created(&self) -> Option<&Link> {
        match self {
            Self::Accepted { created } => created.as_ref(),
            _ => None,
        }
    }
}

impl From<NotSent> for Receipt {
    fn from(reason: NotSent) -> Self {
        Self::NotSent { reason }
    }
}

/// Why a request was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NotSent {
    /// The request is still queued.
    Waiting,
    /// The record was already as asked.
    AlreadySo,
    /// A watched field changed after the card was made.
    Changed,
    /// The record is gone, or out of the person's reach.
    Gone,
    /// Its id now belongs to another record.
    Replaced,
    /// The application could not be reached.
    Unreachable,
    /// The application or the database was unavailable, or asked for a pause, for longer than a
    /// card waits.
    Unavailable,
    /// The operator stopped all changes.
    WritesStopped,
    /// The application stopped accepting the person's credential.
    CredentialRejected,
    /// The read before the write was refused, or gave no usable reply.
    Unreadable,
    /// Another record of the same request was held back.
    SameRequest,
    /// The run gave up after several records in a row could not be read.
    NotTried,
    /// An earlier change of the card that was to create or change the record was not accepted.
    EarlierFailed,
    /// The change was judged again, after the card's earlier ones or a wait, and did not pass.
    FailedCheck,
    /// The person left it out when they confirmed.
    LeftOut,
    /// The person left out an earlier change that was to create or change the record.
    DependsOnLeftOut,
    /// The card failed the re-check before sending.
    CardRefused,
    /// The person rejected the card.
    CardRejected,
    /// The assistant withdrew the card.
    CardWithdrawn,
    /// The card expired.
    CardExpired,
    /// The gateway stopped before this record's turn.
    Interrupted,
}

impl NotSent {
    /// The reason for a request that was held back because a read before it failed with `error`.
    #[doc(hidden)]
    pub fn after_failed_read(error: &Refusal) -> Self {
        match error.code {
            Code::NotFound => Self::Gone,
            Code::CredentialRejected | Code::NotConnected => Self::CredentialRejected,
            Code::ApplicationUnavailable if !error.reached_application => Self::Unreachable,
            _ if error.is_transient() => Self::Unavailable,
            _ => Self::Unreadable,
        }
    }

    /// Whether it follows from what the person chose to leave out.
    pub fn is_left_out(self) -> bool {
        matches!(self, Self::LeftOut | Self::DependsOnLeftOut)
    }

    /// Whether the whole card never ran, for this reason.
    #[doc(hidden)]
    pub fn is_of_the_card(self) -> bool {
        matches!(
            self,
            Self::CardRefused | Self::CardRejected | Self::CardWithdrawn | Self::CardExpired
        )
    }

    /// The reason, for a person.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Waiting => "Its turn has not come yet.",
            Self::AlreadySo => "It was already so.",
            Self::Changed => "It changed after the card was made.",
            Self::Gone => "It is gone, or you can no longer see it.",
            Self::Replaced => "Another record has taken its place.",
            Self::Unreachable => "The application could not be reached.",
            Self::Unavailable => "A fault or a rate limit lasted longer than a card waits.",
            Self::WritesStopped => "The operator stopped all changes.",
            Self::CredentialRejected => "The application does not accept your credential.",
            Self::Unreadable => "The check just before sending could not be made.",
            Self::SameRequest => "Another record in the same request could not be sent.",
            Self::NotTried => "It was not tried, because the records before it could not be read.",
            Self::EarlierFailed => {
                "It depends on an earlier change, which was not seen to succeed."
            }
            Self::FailedCheck => "It was checked again before its turn, and did not pass.",
            Self::LeftOut => "It was left out when the card was confirmed.",
            Self::DependsOnLeftOut => "It depends on an earlier change, which was left out.",
            Self::CardWithdrawn => "The card was withdrawn.",
            Self::CardRefused => "The card did not pass its final check.",
            Self::CardRejected => "The card was rejected.",
            Self::CardExpired => "The card expired.",
            Self::Interrupted => "The gateway stopped before its turn.",
        }
    }
}

/// Whether a fresh read found the declared effect. It says nothing about the person's wider goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verification {
    /// The effect is there.
    Verified,
    /// The effect is not there.
    Contradicted,
    /// The read failed, or could not tell.
    Inconclusive,
    /// Nothing was sent, or no effect is declared.
    NotAttempted,
}

impl Verification {
    /// `Verified` only if there are tests and all passed. `None` is inconclusive, not a failure.
    #[doc(hidden)]
    pub fn from_tests(tests: &[Option<bool>]) -> Self {
        match tests {
            [] => Self::NotAttempted,
            _ if tests.contains(&Some(false)) => Self::Contradicted,
            _ if tests.contains(&None) => Self::Inconclusive,
            _ => Self::Verified,
        }
    }

    /// The name in replies and in the audit log.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Contradicted => "contradicted",
            Self::Inconclusive => "inconclusive",
            Self::NotAttempted => "not_attempted",
        }
    }
}

/// Who made a verifying read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Observer {
    /// The application that made the change, read again.
    Attested,
    /// A second source, configured apart from the application.
    Independent,
}

impl Observer {
    /// The name in replies and in the store.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Attested => "attested",
            Self::Independent => "independent",
        }
    }
}
