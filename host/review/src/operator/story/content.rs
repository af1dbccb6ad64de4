//! What a stored card holds: what its person was shown, and what was sent.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::card::{CardStatus, LeftOut, Outcome, Receipt, Shown};
use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use countersign_store::{ApprovalRequest, Part, StoredCard};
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
    /// Whether the person asked for it themselves, as with an undo from their history.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_person: bool,
    /// The first card of its run, if it continues one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub shown: Shown,
    /// What its person left out of that, and what went with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalState>,
    /// The requests for all that was not left out.
    pub requests: Vec<SentRequest>,
    /// Each record's receipt and verifications.
    pub records: Vec<Outcome>,
    /// Why its status is `refused`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

/// What a card that has awaited approval needed when it was last judged, and who supplied it.
#[derive(Debug, Serialize)]
pub struct ApprovalState {
    pub roles: BTreeSet<String>,
    pub passkey: bool,
    /// By each approver's id, the roles that they covered. An approval that has lapsed is not here.
    pub covered_by: BTreeMap<String, BTreeSet<String>>,
}

impl ApprovalState {
    fn of(ApprovalRequest { needs, approvals, .. }: &ApprovalRequest) -> Self {
        let covered_by = approvals.iter().map(|it| (it.by.person.clone(), it.roles.clone()));
        Self { roles: needs.roles(), passkey: needs.passkey(), covered_by: covered_by.collect() }
    }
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
            by_person: proposal.by_person,
            run: proposal.continues.as_ref().map(|it| it.run.clone()),
            shown: proposal.shown().into_owned(),
            left_out: card.left_out(),
            approval: card.approval.as_ref().map(ApprovalState::of),
            requests: card.parts().iter().flat_map(|part| requests_of(part, &records)).collect(),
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
