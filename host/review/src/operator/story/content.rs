//! What a stored card holds: what its person was shown, and what was sent.

use countersign_core::card::{CardStatus, Outcome, Receipt, Shown};
use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use countersign_store::{Part, StoredCard};
use serde::Serialize;
use serde_json::{Map, Value};

/// The values of a card that is still stored.
#[derive(Debug, Serialize)]
pub struct CardContent {
    pub status: CardStatus,
    /// What a confirmation had to quote. It covers all of `shown`.
    pub digest: Digest,
    /// The label of the assistant that proposed it, and that assistant's profile.
    pub assistant: String,
    pub profile: String,
    /// The first card of its run, if it continues one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub shown: Shown,
    pub requests: Vec<SentRequest>,
    /// Each record's receipt and verifications.
    pub records: Vec<Outcome>,
    /// Why its status is `refused`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

/// One request of a card.
#[derive(Debug, Serialize)]
pub struct SentRequest {
    /// The number of its change, on a card of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<usize>,
    pub process: String,
    pub ids: Vec<String>,
    pub inputs: Map<String, Value>,
    /// In the connector's own form. `None` for a change to a record that the card creates, whose
    /// request is made from `inputs` once that record exists.
    pub request: Option<Value>,
    /// Whether it reached the application, or may have.
    pub sent: bool,
}

impl CardContent {
    pub(super) fn of(card: &StoredCard, records: Vec<Outcome>) -> Self {
        let proposal = &card.proposal;
        Self {
            status: card.status,
            digest: card.digest(),
            assistant: proposal.assistant.label.clone(),
            profile: proposal.assistant.profile.clone(),
            run: proposal.continues.as_ref().map(|it| it.run.clone()),
            shown: proposal.shown().into_owned(),
            requests: proposal.parts().flat_map(|part| requests_of(&part, &records)).collect(),
            records,
            refusal: card.refusal.clone(),
        }
    }
}

/// `outcomes` has one for each place of the card, or none while it is pending.
fn requests_of(part: &Part<'_>, outcomes: &[Outcome]) -> Vec<SentRequest> {
    let request = |places: &[usize], ids: Vec<String>, request: Option<Value>| {
        let mut own = places.iter().filter_map(|&place| outcomes.get(place));
        SentRequest {
            change: part.number,
            process: part.change.shown.process.clone(),
            ids,
            inputs: part.change.inputs.clone(),
            request,
            sent: own.any(|it| !matches!(it.receipt, Receipt::NotSent { .. })),
        }
    };
    if part.change.shown.created_by.is_some() {
        let ids = |place: usize| Vec::from_iter(outcomes.get(place).map(|it| it.id.clone()));
        return part.places.iter().map(|&place| request(&[place], ids(place), None)).collect();
    }
    let steps = part.change.steps.iter();
    steps
        .map(|it| request(&part.places_of(it), it.records.clone(), Some(it.request.clone())))
        .collect()
}
