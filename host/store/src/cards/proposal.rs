//! The stored form of a card.

use std::borrow::Cow;
use std::sync::Arc;

use countersign_core::action::RUN_PROCESS;
use countersign_core::arguments::as_id;
use countersign_core::card::{CardStatus, Omissions, Pin, Shown};
use countersign_core::catalog::Input;
use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use countersign_core::scope::Scope;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::cards::change::{Change, Part};
use crate::cards::request::ApprovalRequest;
use crate::entry::{Entry, Touched};
use crate::notices::notice::WaitKind;
use crate::notices::outbox::Waiting;
use crate::token::Token;
use countersign_core::policy::Requirements;

/// What a card would do, fixed when it is made. It is stored encrypted and never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    /// The assistant's token that proposed it.
    pub assistant: Token,
    /// Whether the person asked for it themselves, within the rights of that assistant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_person: bool,
    pub tenant: Option<String>,
    /// The application that it belongs to, with the name that this had then.
    #[serde(default, skip_serializing_if = "Scope::is_default")]
    pub scope: Scope,
    /// The account there that it was made as, if that has not the person's own id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(flatten)]
    pub first: Change,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later: Vec<Change>,
    /// The records that policies looked up, each with its entity.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<(String, Pin)>,
    /// The budgets of sums that it was charged to, each with its limit at that time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sums: Vec<(String, u64)>,
    /// The run that it would advance. `None` if it starts a run or needs none.
    #[serde(default)]
    pub continues: Option<Continuation>,
    /// Set if the card is for a call to a host's own tool. The change's process is the tool's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_call: Option<HostCall>,
    /// Set when the card is stored. The audit chain can hold the card's digest, and this keeps
    /// anyone from testing guessed values against it. Older cards have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub salt: Option<String>,
}

impl Proposal {
    pub fn tool(&self) -> &str {
        if self.host_call.is_some() { &self.first.shown.process } else { RUN_PROCESS }
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> + Clone {
        [&self.first].into_iter().chain(&self.later)
    }

    /// Each change, with the places of its records. Places count on from one change to the next.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let mut next = 0;
        self.changes().enumerate().map(move |(index, change)| {
            let places: Vec<_> = (next..next + change.size()).collect();
            next += places.len();
            let number = (!self.later.is_empty()).then_some(index + 1);
            Part { index, number, change: Cow::Borrowed(change), places }
        })
    }

    /// The part that creates the records of `change`, if that acts on new ones.
    pub fn creator_of(&self, change: &Change) -> Option<Part<'_>> {
        self.parts().nth(change.shown.created_by?.checked_sub(1)?)
    }

    /// The name of each of its processes, once.
    pub fn processes(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for name in self.changes().map(|change| change.shown.process.as_str()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// What it needed besides its person's confirmation, when it was proposed.
    pub fn needs(&self) -> Requirements {
        self.changes()
            .map(|change| change.needs.clone())
            .fold(Requirements::default(), Requirements::and)
    }

    /// All that the person is shown.
    pub fn shown(&self) -> Cow<'_, Shown> {
        match self.later.is_empty() {
            true => Cow::Borrowed(&self.first.shown),
            false => {
                Cow::Owned(Shown::of_several(self.changes().map(|it| it.shown.clone()).collect()))
            }
        }
    }

    /// Fills in `entry` with the tenant and the processes.
    pub(crate) fn about(&self, entry: Entry) -> Entry {
        let (process, processes) = match &self.processes()[..] {
            [one] => (Some((*one).into()), Vec::new()),
            several => (None, several.iter().map(|&it| it.into()).collect()),
        };
        let tenant = entry.tenant.or_else(|| self.tenant.clone());
        let shared_account = self.first.shown.shared_account;
        let application = entry.application.or_else(|| self.scope.name.clone());
        Entry { tenant, application, process, processes, shared_account, ..entry }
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
            Some(Self { entity, ids: ids.iter().filter_map(as_id).collect(), fields: Vec::new() })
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
    /// When it was last answered.
    pub decided_at: Option<Timestamp>,
    /// The id of the token that they answered with.
    pub decided_by: Option<String>,
    /// Set once its person has confirmed it, if it then needed approval.
    pub approval: Option<ApprovalRequest>,
    /// Set if its person left something out.
    pub(crate) remainder: Option<Arc<Remainder>>,
}

/// What is left out of a card, and the changes that remain, each narrowed to its remaining records.
#[derive(Debug)]
pub(crate) struct Remainder {
    pub(crate) omissions: Omissions,
    pub(crate) parts: Vec<Part<'static>>,
}

impl StoredCard {
    /// The proposal's parts without what is left out. Only these are judged, sent and undone.
    pub fn parts(&self) -> Vec<Part<'_>> {
        let Some(remainder) = &self.remainder else { return self.proposal.parts().collect() };
        let each = remainder.parts.iter().map(|it| Part {
            index: it.index,
            number: it.number,
            change: Cow::Borrowed(&*it.change),
            places: it.places.clone(),
        });
        each.collect()
    }

    /// The one of [`StoredCard::parts`] that creates the records of `change`, if it acts on new ones.
    pub fn creator_of(&self, change: &Change) -> Option<Part<'_>> {
        let number = change.shown.created_by?;
        self.parts().into_iter().find(|part| part.index + 1 == number)
    }

    pub fn belongs_to(&self, scope: &Scope) -> bool {
        self.proposal.scope.id == scope.id
    }

    /// Whether its person left something out.
    pub fn is_narrowed(&self) -> bool {
        self.remainder.is_some()
    }

    /// How many records it has that are not left out. A change that takes none counts as one.
    pub(crate) fn size(&self) -> usize {
        self.parts().iter().map(|part| part.places.len()).sum()
    }

    /// What a notice says of it, while it waits for this `kind` of answer.
    pub(crate) fn waiting(&self, kind: WaitKind) -> Waiting<'_> {
        let (parts, mut processes) = (self.parts(), self.proposal.processes());
        processes.retain(|name| parts.iter().any(|part| part.change.shown.process == *name));
        let processes = processes.into_iter().map(|it| self.proposal.scope.qualified(it)).collect();
        Waiting { kind, subject: &self.id, processes, records: self.size(), expires_at: None }
    }

    /// The id of the run that this card continues or would start. A run has its first card's id.
    pub fn run(&self) -> &str {
        self.proposal.continues.as_ref().map_or(&self.id, |it| &it.run)
    }

    /// Fills in `entry` with this card's id, person, tenant and process.
    pub fn about(&self, entry: Entry) -> Entry {
        let (person, card) = (Some(self.person.clone()), Some(self.id.clone()));
        self.proposal.about(Entry { person, card, ..entry })
    }

    /// The digest of the card's id and displayed content. A confirmation must include it.
    pub fn digest(&self) -> Digest {
        let salted = format!("{}{}", self.id, self.proposal.salt.as_deref().unwrap_or_default());
        Digest::of_json(&serde_json::json!([salted, self.proposal.shown()]))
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
