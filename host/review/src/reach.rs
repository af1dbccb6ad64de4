//! All that one subject's assistant could run, set and see, decided without a gateway.

use std::collections::BTreeMap;
use std::convert::Infallible;

use countersign_core::catalog::{Catalog, Input, Kind, Process};
use countersign_core::evidence::{Named, tool_item};
use countersign_core::offer::{self, Candidate, Offer};
use countersign_core::policy::{Decided, Fault, Item, Subject, Treatment, Verdict, Whitelist};
use countersign_core::profile::Profile;
use countersign_core::switch::Switches;
use countersign_core::view::View;
use countersign_policy::{Decision, PolicySet};

use crate::access::{Access, Reach, Thing, hidden, thing};
use crate::extras::{Extras, ProfileFilter};

/// How many items go in one question, so that no catalog is too large for a policy's memory.
pub(super) const AT_ONCE: usize = 500;

type Views<'a> = BTreeMap<&'a str, View<'a>>;
/// Policies, and what they are asked about.
#[derive(Clone, Copy)]
pub(super) struct Evaluator<'a> {
    pub(super) policies: &'a PolicySet,
    pub(super) catalog: &'a Catalog,
    pub(super) extras: &'a Extras,
    /// What the subject's profile has. Without it, only policies and switches object.
    pub(super) profile: Option<&'a Profile>,
    /// The rest of a whole set-up. Without it the policies are judged as one part of some set-up,
    /// in which others allow all that these have no opinion on.
    pub(super) switches: Option<&'a Switches>,
}

impl Evaluator<'_> {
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
        for some in self.extras.named().chunks(AT_ONCE) {
            self.named(some, subject, &mut reach)?;
        }
        for some in Vec::from_iter(self.catalog.processes()).chunks(AT_ONCE) {
            self.processes(some, subject, &views, &mut reach)?;
        }
        Ok(reach)
    }

    /// The most that the subject's profile, and the tools in `reach`, leave of `thing`.
    pub(super) fn ceiling(
        &self,
        thing: &Thing,
        subject: &Subject,
        reach: &Reach,
    ) -> Option<Access> {
        let Self { catalog, extras, .. } = *self;
        let gate =
            ProfileFilter { name: &subject.profile, profile: self.profile?, extras, catalog };
        gate.against(thing, reach)
    }

    /// Notes what the subject is left with, of the `access` that policies give to `thing`.
    pub(super) fn note(&self, thing: Thing, access: Access, subject: &Subject, reach: &mut Reach) {
        let access = access.within(self.ceiling(&thing, subject, reach));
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
            let access = match (offer, self.ceiling(&itself, subject, reach)) {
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
