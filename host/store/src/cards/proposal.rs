//! The stored form of a card.

use std::collections::BTreeSet;

use countersign_core::action::RUN_PROCESS;
use countersign_core::card::{CardStatus, Pin, Shown, Step};
use countersign_core::catalog::Input;
use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::entry::{Entry, Touched};
use crate::token::Token;

/// What a card would do, fixed when it is made. It is stored encrypted and never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    /// The assistant's token that proposed it.
    pub assistant: Token,
    pub tenant: Option<String>,
    pub entity: Option<String>,
    pub inputs: Map<String, Value>,
    /// In the same order as `shown.records`. A record's index in both is its place.
    pub pins: Vec<Pin>,
    /// The records that its inputs and filter refer to by id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<Touched>,
    pub steps: Vec<Step>,
    pub repeatable: bool,
    pub shown: Shown,
    /// The run that it would advance. `None` if it starts a run or needs none.
    #[serde(default)]
    pub continues: Option<Continuation>,
    /// Set if the card is for a call to a host's own tool. `shown.process` is then the tool's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_call: Option<HostCall>,
}

impl Proposal {
    pub fn tool(&self) -> &str {
        if self.host_call.is_some() { &self.shown.process } else { RUN_PROCESS }
    }

    /// The places of the records that `step` changes. A card without records has only place 0.
    pub fn places(&self, step: &Step) -> Vec<usize> {
        if self.pins.is_empty() {
            return vec![0];
        }
        let changed =
            self.pins.iter().enumerate().filter(|(_, pin)| step.records.contains(&pin.id));
        changed.map(|(place, _)| place).collect()
    }

    /// For the audit log: the records at `places` with `fields`, followed by `self.named`.
    pub fn touched(
        &self,
        places: impl IntoIterator<Item = usize>,
        fields: impl IntoIterator<Item = String>,
    ) -> Vec<Touched> {
        let ids =
            places.into_iter().filter_map(|place| Some(self.shown.records.get(place)?.id.clone()));
        let fields = BTreeSet::from_iter(fields).into_iter().collect();
        let touched = |entity| Touched { entity, ids: ids.collect(), fields };
        self.entity.clone().map(touched).into_iter().chain(self.named.iter().cloned()).collect()
    }
}

impl Touched {
    /// The records whose ids appear in `values`, for those `inputs` that declare `id_of`.
    pub fn named<'a>(
        inputs: impl IntoIterator<Item = &'a Input>,
        values: &Map<String, Value>,
    ) -> Vec<Self> {
        let each = inputs.into_iter().filter_map(|input| {
            let entity = input.id_of.clone()?;
            let value = values.get(&input.name)?;
            let ids = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let ids = ids.iter().filter_map(|id| match id {
                Value::String(id) => Some(id.clone()),
                Value::Number(id) => Some(id.to_string()),
                _ => None,
            });
            Some(Self { entity, ids: ids.collect(), fields: Vec::new() })
        });
        each.filter(|named| !named.ids.is_empty()).collect()
    }
}

#[derive(Clone, Debug)]
pub struct StoredCard {
    pub id: String,
    pub person: String,
    pub status: CardStatus,
    pub proposal: Proposal,
    /// Why its status is `refused`.
    pub refusal: Option<Refusal>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// When the person confirmed or rejected it.
    pub decided_at: Option<Timestamp>,
    /// The id of the token that they answered with.
    pub decided_by: Option<String>,
}

impl StoredCard {
    /// The id of the run that this card continues or would start. A run has its first card's id.
    pub fn run(&self) -> &str {
        self.proposal.continues.as_ref().map_or(&self.id, |it| &it.run)
    }

    /// Fills in `entry` with this card's id, person, tenant and process.
    pub fn about(&self, entry: Entry) -> Entry {
        Entry {
            person: Some(self.person.clone()),
            tenant: entry.tenant.or_else(|| self.proposal.tenant.clone()),
            process: Some(self.proposal.shown.process.clone()),
            card: Some(self.id.clone()),
            ..entry
        }
    }

    /// The digest of the card's id and displayed content. A confirmation must include it.
    pub fn digest(&self) -> Digest {
        Digest::of_json(&serde_json::json!([self.id, self.proposal.shown]))
    }
}

/// What is needed to replay the host tool call that proposed a card.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostCall {
    pub task: Option<String>,
    pub call_id: Option<String>,
    pub round: Option<u64>,
    pub fingerprint: String,
}

/// The run that a card would advance, as it was when the card was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continuation {
    pub run: String,
    pub version: i64,
    /// The entities that appear on the card's screen.
    pub entities: Vec<String>,
}
