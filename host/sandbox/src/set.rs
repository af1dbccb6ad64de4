//! Several policies, asked as one.

use std::sync::Arc;

use bumpalo::Bump;
use countersign_core::catalog::{Entity, Process};
use countersign_core::hook::{Event, Opinions};
use countersign_core::policy::{
    Call, Decided, Fault, FaultKind, Item, PinnedFields, Requirements, Reserved, Ruling, Run,
    Subject, Verdict, Whitelist,
};
use wasmtime::component::{ComponentNamedList, Lift, Lower};

use crate::context::Context;
use crate::wire::{self, Rulings, Size};
use crate::{Decision, Policy};

/// The policies in force. Each can only narrow what the others allow, so order does not matter.
///
/// Each method runs every policy that exports the decision once, in a fresh instance, on the
/// calling thread. It blocks while the pool has no free instance.
#[derive(Clone, Debug, Default)]
pub struct PolicySet {
    policies: Vec<Policy>,
}

impl PolicySet {
    /// With no policy, nothing is offered.
    pub fn new(policies: Vec<Policy>) -> Self {
        Self { policies }
    }

    pub fn policies(&self) -> &[Policy] {
        &self.policies
    }

    /// The strictest verdict on each item. All are hidden if no policy exports `runnability`.
    pub fn runnability(&self, subject: &Subject, items: &[Item<'_>]) -> Decided<Vec<Verdict>> {
        let arena = Bump::new();
        self.ask(
            Decision::Runnability,
            subject,
            |size| items.iter().map(|item| size.item(item, &arena)).collect::<Vec<_>>(),
            |verdicts, rulings| {
                wire::each(verdicts, items.len(), |verdict| rulings.verdict(verdict))
            },
            pairwise(Verdict::and),
            || vec![Verdict::Hide(Ruling::no_policy()); items.len()],
        )
    }

    /// The union of the policies' reserved names, for each process.
    pub fn reserved_names(
        &self,
        subject: &Subject,
        processes: &[&Process],
    ) -> Decided<Vec<Reserved>> {
        let arena = Bump::new();
        self.ask(
            Decision::ReservedNames,
            subject,
            |size| {
                processes.iter().map(|process| size.process(process, &arena)).collect::<Vec<_>>()
            },
            |answers, _| {
                wire::each(answers, processes.len(), |names: wire::Reserved| Ok(names.into()))
            },
            pairwise(Reserved::and),
            || vec![Reserved::default(); processes.len()],
        )
    }

    /// The intersection of the policies' whitelists. It is empty if no policy exports `whitelist`.
    pub fn whitelist(&self, subject: &Subject, entity: &Entity) -> Decided<Whitelist> {
        self.ask(
            Decision::Whitelist,
            subject,
            |size| size.entity(entity),
            |kept, _| wire::whitelist(kept, entity),
            Whitelist::and,
            Whitelist::default,
        )
    }

    /// Allows the call unless a policy refuses it.
    pub fn call_check(&self, subject: &Subject, call: &Call) -> Decided<Verdict> {
        let mut size = Size::default();
        let question = (&size.subject(subject), &size.call(call));
        let context = Context::of(subject).with_call(call, &mut size);
        self.put(
            Decision::CallCheck,
            context,
            (question, size),
            |answer: Result<(), wire::Refusal>, rulings| {
                rulings
                    .verdict(answer.map_or_else(wire::Verdict::Refuse, |()| wire::Verdict::Allow))
            },
            Verdict::and,
            || Verdict::Allow,
        )
    }

    /// All that any policy requires of a card with this change.
    pub fn approval(&self, subject: &Subject, call: &Call) -> Decided<Requirements> {
        let mut size = Size::default();
        let question = (&size.subject(subject), &size.call(call));
        let context = Context::of(subject).with_call(call, &mut size);
        self.put(
            Decision::Approval,
            context,
            (question, size),
            |answer: Vec<wire::Requirement>, rulings| rulings.requirements(answer),
            Requirements::and,
            Requirements::default,
        )
    }

    /// For each of `rows`, hides it if any policy does. `None` if no policy filters `entity`.
    pub fn row_filter(
        &self,
        subject: &Subject,
        entity: &str,
        rows: &[PinnedFields],
    ) -> Decided<Option<Vec<Verdict>>> {
        let mut size = Size { answers: rows.len() as u64, ..Size::default() };
        let question = (&size.subject(subject), &size.text(entity), &size.rows(rows));
        self.put(
            Decision::RowFilter,
            Context::of(subject),
            (question, size),
            |answers: Option<Vec<Option<String>>>, rulings| {
                let verdict = |rule: Option<_>| {
                    rulings.verdict(rule.map_or(wire::Verdict::Allow, wire::Verdict::Hide))
                };
                answers.map(|answers| wire::each(answers, rows.len(), verdict)).transpose()
            },
            |ours, theirs| ours.into_iter().chain(theirs).reduce(pairwise(Verdict::and)),
            || None,
        )
    }

    /// Every policy's opinion on a coding-agent event.
    pub fn agent_hook(&self, event: &Event) -> Decided<Opinions> {
        let mut size = Size::default();
        let question = (&size.event(event),);
        self.put(
            Decision::AgentHook,
            Context::default(),
            (question, size),
            |opinion: wire::Opinion, rulings| opinion.checked(rulings),
            Opinions::and,
            Opinions::default,
        )
    }

    /// Calls [`Self::put`] with `subject` prepended to the question.
    fn ask<Question: Lower, Raw, Answer>(
        &self,
        decision: Decision,
        subject: &Subject,
        question: impl FnOnce(&mut Size) -> Question,
        read: impl Fn(Raw, &Rulings) -> Result<Answer, FaultKind>,
        narrow: impl Fn(Answer, Answer) -> Answer,
        unasked: impl FnOnce() -> Answer,
    ) -> Decided<Answer>
    where
        (Raw,): ComponentNamedList + Lift,
    {
        let mut size = Size::default();
        let question = (&size.subject(subject), &question(&mut size));
        self.put(decision, Context::of(subject), (question, size), read, narrow, unasked)
    }

    /// Asks each policy that exports `decision`, and stops at the first fault.
    fn put<Raw, Answer>(
        &self,
        decision: Decision,
        context: Context,
        (question, size): (impl ComponentNamedList + Lower + Copy, Size),
        read: impl Fn(Raw, &Rulings) -> Result<Answer, FaultKind>,
        narrow: impl Fn(Answer, Answer) -> Answer,
        unasked: impl FnOnce() -> Answer,
    ) -> Decided<Answer>
    where
        (Raw,): ComponentNamedList + Lift,
    {
        let (context, mut so_far, mut runs) = (Arc::new(context), None, Vec::new());

        for Policy(policy) in &self.policies {
            let program = &policy.program;
            if program.compiled.exports.decision(decision).is_none() {
                continue;
            }
            let (raw, spent) = program.call(|it| it.decision(decision), &context, size, question);
            runs.push(Run {
                policy: Arc::clone(&policy.name),
                fuel: spent.fuel,
                fuel_limit: program.limits.fuel_for(size.items),
                memory: spent.memory,
                memory_limit: program.limits.memory_bytes,
                abstained: spent.abstained,
            });
            if spent.abstained {
                continue;
            }
            so_far = match (so_far, raw.and_then(|raw| read(raw, &policy.rulings))) {
                (None, Ok(answer)) => Some(answer),
                (Some(so_far), Ok(answer)) => Some(narrow(so_far, answer)),
                (_, Err(kind)) => {
                    return Decided {
                        answer: Err(Fault { policy: Arc::clone(&policy.name), kind }),
                        runs,
                    };
                }
            };
        }
        Decided { answer: Ok(so_far.unwrap_or_else(unasked)), runs }
    }
}

fn pairwise<T>(narrow: fn(T, T) -> T) -> impl Fn(Vec<T>, Vec<T>) -> Vec<T> {
    move |ours, theirs| ours.into_iter().zip(theirs).map(|(a, b)| narrow(a, b)).collect()
}
