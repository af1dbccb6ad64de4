//! All that one subject's assistant could run, set and see, decided without a gateway.

use std::collections::BTreeMap;
use std::convert::Infallible;

use countersign_core::catalog::{Catalog, Input, Kind, Process};
use countersign_core::evidence::{Named, tool_item};
use countersign_core::hook::{Opinions, Stance};
use countersign_core::offer::{self, Candidate, Offer};
use countersign_core::policy::{
    Decided, Fault, Item, Ruling, Subject, Treatment, Verdict, Whitelist,
};
use countersign_core::profile::Profile;
use countersign_core::switch::Switches;
use countersign_core::view::View;
use countersign_policy::{Decision, PolicySet};
use serde::Serialize;

use super::offering::{Gate, Offering, PROFILE};

/// How many items go in one question, so that no catalog is too large for a policy's memory.
pub(super) const AT_ONCE: usize = 500;

/// Something that can be offered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Thing {
    pub(super) kind: &'static str,
    pub(super) name: String,
}

/// How much of a thing is offered.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Access {
    Open,
    /// A field, shown like this.
    Shown(Treatment),
    /// Named with a reason, but not usable.
    Refused(Ruling),
    Hidden(Ruling),
    /// What a hook would say of an event.
    Said(Stance, Option<Ruling>),
}

impl Access {
    /// Whether this offers anything that `other` does not. A thing that is absent is hidden.
    pub(super) fn exceeds(&self, other: Option<&Self>) -> bool {
        match (self, other) {
            (Self::Hidden(_), _) => false,
            (Self::Said(this, _), Some(Self::Said(other, _))) => this < other,
            (_, None | Some(Self::Hidden(_))) | (Self::Open, Some(Self::Refused(_))) => true,
            (Self::Shown(this), Some(Self::Shown(other))) => this.exceeds(*other),
            _ => false,
        }
    }

    /// The lesser of this and what a gate leaves. Of two that are level, this one.
    fn within(self, most: Option<Self>) -> Self {
        most.filter(|most| self.exceeds(Some(most))).unwrap_or(self)
    }

    /// Whether this is a process that only the profile keeps from being proposed.
    pub(super) fn is_only_listed(&self) -> bool {
        let native = Ruling::native(PROFILE, "");
        matches!(self, Self::Refused(it) if it.policy == native.policy && it.rule == native.rule)
    }

    pub(super) fn ruling(&self) -> Option<&Ruling> {
        match self {
            Self::Refused(ruling) | Self::Hidden(ruling) => Some(ruling),
            Self::Said(_, ruling) => ruling.as_ref(),
            Self::Open | Self::Shown(_) => None,
        }
    }

    /// One word for it, as befits the `thing`.
    pub(super) fn word(&self, thing: &Thing) -> String {
        match (self, thing.kind) {
            (Self::Open, "process") => "runnable".into(),
            (Self::Open, "input") => "settable".into(),
            (Self::Open, "call") => "allowed".into(),
            (Self::Open, _) => "offered".into(),
            (Self::Shown(Treatment::Show), _) => "shown".into(),
            (Self::Shown(treatment), _) => format!("shown as {treatment}"),
            (Self::Said(stance, _), _) => stance.name().replace('_', " "),
            (Self::Hidden(_), "input") => "not settable".into(),
            (Self::Refused(_), _) => "refused".into(),
            (Self::Hidden(_), _) => "hidden".into(),
        }
    }
}

impl From<Verdict> for Access {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Allow => Self::Open,
            Verdict::Refuse(ruling, _) => Self::Refused(ruling),
            Verdict::Hide(ruling) => Self::Hidden(ruling),
        }
    }
}

impl From<&Offer<'_>> for Access {
    fn from(offer: &Offer<'_>) -> Self {
        match offer {
            Offer::Tool(_) | Offer::Process(_) => Self::Open,
            Offer::Unusable(refusal) => Self::Refused(Ruling::native("inputs", &refusal.message)),
            Offer::Withheld(verdict) => verdict.clone().into(),
        }
    }
}

impl From<Opinions> for Access {
    fn from(opinions: Opinions) -> Self {
        Self::Said(opinions.stance(), opinions.strongest().next().map(|it| it.ruling.clone()))
    }
}

type Views<'a> = BTreeMap<&'a str, View<'a>>;
pub(super) type Reach = BTreeMap<Thing, Access>;

/// Policies, and what they are asked about.
#[derive(Clone, Copy)]
pub(super) struct Bench<'a> {
    pub(super) policies: &'a PolicySet,
    pub(super) catalog: &'a Catalog,
    pub(super) offering: &'a Offering,
    /// What the subject's profile has. Without it, only policies and switches object.
    pub(super) profile: Option<&'a Profile>,
    /// The rest of a whole set-up. Without it the policies are judged as one part of some set-up,
    /// in which others allow all that these have no opinion on.
    pub(super) switches: Option<&'a Switches>,
}

impl Bench<'_> {
    pub(super) fn reach(&self, subject: &Subject) -> Result<Reach, Fault> {
        let mut views = BTreeMap::new();
        for entity in self.catalog.entities() {
            let everything =
                || entity.fields.iter().map(|it| (it.name.clone(), Treatment::Show)).collect();
            let ask = || self.policies.whitelist(subject, entity);
            let whitelist: Whitelist = self.decide(Decision::Whitelist, ask, everything)?;
            views.insert(entity.name.as_str(), View::new(entity, &whitelist));
        }
        let mut reach = Reach::new();
        for (entity, view) in &views {
            for field in &view.entity().fields {
                let off = || hidden("whitelist", "Its whitelist leaves the field out.");
                let access = view.treatment(&field.name).map_or_else(off, Access::Shown);
                reach.insert(thing("field", format!("{entity}.{}", field.name)), access);
            }
        }
        self.tools(subject, &views, &mut reach)?;
        for some in self.offering.named().chunks(AT_ONCE) {
            self.named(some, subject, &mut reach)?;
        }
        for some in Vec::from_iter(self.catalog.processes()).chunks(AT_ONCE) {
            self.processes(some, subject, &views, &mut reach)?;
        }
        Ok(reach)
    }

    /// The most that the subject's profile, and the tools in `reach`, leave of `thing`.
    pub(super) fn most_of(
        &self,
        thing: &Thing,
        subject: &Subject,
        reach: &Reach,
    ) -> Option<Access> {
        let Self { catalog, offering, .. } = *self;
        let gate = Gate { name: &subject.profile, profile: self.profile?, offering, catalog };
        gate.against(thing, reach)
    }

    /// Notes what the subject is left with, of the `access` that policies give to `thing`.
    pub(super) fn note(&self, thing: Thing, access: Access, subject: &Subject, reach: &mut Reach) {
        let access = access.within(self.most_of(&thing, subject, reach));
        reach.insert(thing, access);
    }

    fn named(&self, named: &[Named], subject: &Subject, reach: &mut Reach) -> Result<(), Fault> {
        let verdicts = self.runnability(subject, &Vec::from_iter(named.iter().map(Named::item)))?;
        for (named, verdict) in named.iter().zip(verdicts) {
            let thing = match named.clone() {
                Named::Tool(name, _) => thing("tool", name),
                Named::Resource(id) => thing("resource", id),
                Named::Skill(name) => thing("skill", name),
            };
            self.note(thing, verdict.into(), subject, reach);
        }
        Ok(())
    }

    fn tools(&self, subject: &Subject, views: &Views<'_>, reach: &mut Reach) -> Result<(), Fault> {
        let verdicts =
            self.runnability(subject, &Vec::from_iter(self.catalog.tools().map(tool_item)))?;
        for (tool, verdict) in self.catalog.tools().zip(verdicts) {
            let offer = self.offer(Candidate::Tool(tool), verdict, subject, views);
            self.note(thing("tool", tool.name.clone()), Access::from(&offer), subject, reach);
        }
        Ok(())
    }

    fn processes(
        &self,
        processes: &[&Process],
        subject: &Subject,
        views: &Views<'_>,
        reach: &mut Reach,
    ) -> Result<(), Fault> {
        let verdicts = self
            .runnability(subject, &Vec::from_iter(processes.iter().copied().map(Item::Process)))?;
        let reserved = self.policies.reserved_names(subject, processes).answer?;
        for ((process, verdict), reserved) in processes.iter().zip(verdicts).zip(reserved) {
            let offer = self.offer(Candidate::Process(process, reserved), verdict, subject, views);
            let itself = thing("process", process.name.clone());
            let access = match (offer, self.most_of(&itself, subject, reach)) {
                (Offer::Withheld(verdict), most) => Access::from(verdict).within(most),
                (_, Some(most)) => most,
                (Offer::Process(form), None) => {
                    note_inputs(&process.name, process.inputs(), form.inputs(), reach);
                    Access::Open
                }
                (offer, None) => Access::from(&offer),
            };
            reach.insert(itself, access);
        }
        Ok(())
    }

    fn offer<'c>(
        &self,
        candidate: Candidate<'c>,
        verdict: Verdict,
        subject: &Subject,
        views: &Views<'_>,
    ) -> Offer<'c> {
        let is_clear = |entity: &str, field: &str| {
            Ok::<_, Infallible>(views.get(entity).is_some_and(|view| view.is_clear(field)))
        };
        // A set-up that would close anything is refused before it is reviewed.
        let offering =
            offer::Offering { facts: &subject.facts, switches: self.switches, closed: &[] };
        let Ok(offer) = offering.offer(candidate, verdict, &is_clear);
        offer
    }

    fn runnability(&self, subject: &Subject, items: &[Item<'_>]) -> Result<Vec<Verdict>, Fault> {
        let ask = || self.policies.runnability(subject, items);
        self.decide(Decision::Runnability, ask, || vec![Verdict::Allow; items.len()])
    }

    fn decide<T>(
        &self,
        decision: Decision,
        ask: impl FnOnce() -> Decided<T>,
        no_objection: impl FnOnce() -> T,
    ) -> Result<T, Fault> {
        let has_opinion = self
            .policies
            .policies()
            .iter()
            .any(|policy| policy.decisions().any(|it| it == decision));
        if has_opinion || self.switches.is_some() { ask().answer } else { Ok(no_objection()) }
    }
}

/// Notes which of the `declared` inputs beneath `path` are `settable`, members of objects included.
fn note_inputs(path: &str, declared: &[Input], settable: &[Input], reach: &mut Reach) {
    fn members(kind: &Kind) -> &[Input] {
        match kind {
            Kind::Object(members) => members,
            Kind::List(item) => members(item),
            _ => &[],
        }
    }
    for input in declared {
        let path = format!("{path}.{}", input.name);
        let kept = settable.iter().find(|it| it.name == input.name);
        if let Some(kept) = kept {
            note_inputs(&path, members(&input.kind), members(&kept.kind), reach);
        }
        let closed = || {
            hidden(
                "inputs",
                "It is reserved, cannot be shown, or sets a field that is masked or hidden.",
            )
        };
        reach.insert(thing("input", path), kept.map_or_else(closed, |_| Access::Open));
    }
}

pub(super) fn thing(kind: &'static str, name: String) -> Thing {
    Thing { kind, name }
}

pub(super) fn hidden(rule: &str, reason: &str) -> Access {
    Access::Hidden(Ruling::native(rule, reason))
}
