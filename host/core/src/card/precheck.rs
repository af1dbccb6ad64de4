//! What has happened around a card since it was made. None of it is covered by the card's digest.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use super::face::brief;
use super::{NotSent, Pin, SentencePart};
use crate::policy::Treatment;
use crate::record::Fetched;
use crate::redact::Redactor;
use crate::text::Untrusted;
use crate::view::View;

/// What a person should know before they answer a card, as it is at this moment.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Precheck {
    /// When the gateway looked.
    pub checked_at: Timestamp,
    /// Whether the operator has stopped all changes.
    pub writes_stopped: bool,
    /// The records that are no longer as the card has them.
    pub changed: Vec<Drift>,
    /// How many records were not read, because they are too many or the application did not answer.
    pub unchecked: usize,
    /// The latest cards that ran the same process on one of its records, newest first.
    pub similar: Vec<Similar>,
    /// Whether there are more of those.
    pub more_similar: bool,
}

/// How one record differs from the card.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// What such a record is called: "order".
    pub kind: Untrusted,
    /// Its id. `None` for a record that only a rule looked up.
    pub id: Option<String>,
    /// `changed`, `gone` or `replaced`.
    pub reason: NotSent,
    /// Those of the changed fields that the person may see.
    pub fields: Vec<DriftedField>,
}

/// A field that changed under a card.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DriftedField {
    /// What a person calls it.
    pub label: Untrusted,
    /// Its value when the card was made, if that was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<Value>,
    /// Its value now. It equals `was` if the change is in a part that is masked or cut.
    pub now: Value,
}

/// A card that recently sent a like change.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Similar {
    /// When it last sent one.
    pub at: Timestamp,
    /// Whether the application accepted each request. If not, an outcome is unknown so far.
    pub accepted: bool,
    /// The records that it shares with this card.
    pub ids: Vec<String>,
    /// Its id, if it is the reader's own. Nothing tells whose any other card is.
    pub card: Option<String>,
    /// Its sentence, if it is the reader's own and has one change.
    pub sentence: Vec<SentencePart>,
}

impl Similar {
    #[doc(hidden)]
    pub fn new(at: Timestamp, card: Option<String>) -> Self {
        Self { at, accepted: true, ids: Vec::new(), card, sentence: Vec::new() }
    }
}

impl Drift {
    /// How `fetched` differs from `pin`, as `view` shows it. `seen` has the earlier values.
    #[doc(hidden)]
    pub fn of(
        (pin, seen): (&Pin, Option<&Map<String, Value>>),
        fetched: Fetched,
        view: &View<'_>,
        redactor: &Redactor,
    ) -> Option<Self> {
        let reason = pin.check_as_shown(fetched.clone()).err()?;
        let mut fields = Vec::new();
        if let (NotSent::Changed, Fetched::Found(record)) = (reason, &fetched) {
            for field in view.fields().filter(|it| pin.differs_in(record, &it.name)) {
                let show = |value| Some(brief(view.show(&field.name, value, redactor)?.into()));
                // The earlier value passes today's whitelist too, which "set" cannot do twice.
                let was = (seen.and_then(|it| it.get(&field.name)))
                    .filter(|_| view.treatment(&field.name) != Some(Treatment::Set));
                let (label, was) = (field.label.clone(), was.and_then(show));
                let now = show(record.get(&field.name));
                fields.extend(now.map(|now| DriftedField { label, was, now }));
            }
        }
        let id = Some(redactor.redact(&pin.id).into());
        Some(Self { kind: view.entity().label.clone(), id, reason, fields })
    }

    /// A change in a record that only a rule looked up. Even its id may be hidden.
    #[doc(hidden)]
    pub fn behind_a_rule() -> Self {
        Self { kind: "record".into(), id: None, reason: NotSent::Changed, fields: Vec::new() }
    }
}
