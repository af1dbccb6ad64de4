//! Asks the policies on behalf of one subject, and keeps the trail of what they answered.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use countersign_core::action::ActionKind;
use countersign_core::catalog::{Entity, Process, ReadTool};
use countersign_core::digest::Digest;
use countersign_core::policy::{
    Call, Decided, Item, Reserved, Ruling, Subject, Verdict, Whitelist,
};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::view::View;
use countersign_sandbox::{Policy, PolicySet};
use serde_json::{Value, json};

use super::evidence::{Decision, Evidence, Question, brief};
use super::lock;
use crate::store::{Entry, PolicyDigests, Store, StoreError, random_id};

/// The policies in force, as one set.
pub(super) struct Policies {
    set: PolicySet,
    digests: Arc<[PolicyDigests]>,
}

impl Policies {
    pub(super) fn new(policies: Vec<Policy>) -> Self {
        let digests = policies.iter().map(|policy| PolicyDigests {
            name: policy.name().into(),
            component: policy.digest(),
            settings: policy.settings_digest(),
        });
        Self { digests: digests.collect(), set: PolicySet::new(policies) }
    }

    /// Stores each component and its settings under the digests that audit entries will name.
    pub(super) async fn keep_in(&self, store: &Store) -> Result<(), StoreError> {
        for policy in self.set.policies() {
            store.keep(policy.digest(), || policy.component().to_vec()).await?;
            let mut settings = policy.settings().clone();
            settings.sort_all_objects();
            store.keep(policy.settings_digest(), || settings.to_string().into()).await?;
        }
        Ok(())
    }
}

/// One turn's access to the policies.
pub(super) struct Judge {
    policies: Arc<Policies>,
    subject: Subject,
    trail: Mutex<Trail>,
    whitelists: Mutex<HashMap<String, Whitelist>>,
}

#[derive(Default)]
struct Trail {
    decisions: Vec<Decision>,
    /// The rule that turned the call down.
    ruling: Option<Ruling>,
}

impl Judge {
    pub(super) fn new(policies: Arc<Policies>, subject: Subject) -> Self {
        Self { policies, subject, trail: Mutex::default(), whitelists: Mutex::default() }
    }

    /// A verdict for each of `tools`.
    pub(super) fn tools(&self, tools: &[&ReadTool]) -> Result<Vec<Verdict>, Refusal> {
        let items = tools.iter().map(|tool| Item::Tool {
            name: &tool.name,
            action: ActionKind::Read,
            entity: Some(&tool.entity),
        });
        let items: Vec<_> = items.collect();
        self.runnability(Question::Tools(tools.iter().map(|it| it.name.clone()).collect()), &items)
    }

    /// A verdict for each of `processes`. No policy can make up for a permission that is missing.
    pub(super) fn processes(&self, processes: &[&Process]) -> Result<Vec<Verdict>, Refusal> {
        let items: Vec<_> = processes.iter().copied().map(Item::Process).collect();
        let verdicts = self.runnability(Question::Processes(names(processes)), &items)?;
        let held = &self.subject.facts.permissions;
        let within_rights =
            |(process, verdict): (&&Process, Verdict)| match (&process.permission, &verdict) {
                (Some(needed), Verdict::Allow | Verdict::Refuse(..)) if !held.contains(needed) => {
                    Verdict::Hide(Ruling::native("permission", "The person lacks the permission."))
                }
                _ => verdict,
            };
        Ok(processes.iter().zip(verdicts).map(within_rights).collect())
    }

    /// The names that policies reserve, for each of `processes`.
    pub(super) fn reserved(&self, processes: &[&Process]) -> Result<Vec<Reserved>, Refusal> {
        if processes.is_empty() {
            return Ok(Vec::new());
        }
        let decided = self.policies.set.reserved_names(&self.subject, processes);
        // Much the same list for each process: its digest is enough to tell a replay that differs.
        self.note(Question::ReservedNames(names(processes)), decided, |all| {
            json!(Digest::of_json(&json!(all)))
        })
    }

    /// `entity` as this subject may see it.
    pub(super) fn view<'a>(&self, entity: &'a Entity) -> Result<View<'a>, Refusal> {
        if let Some(whitelist) = lock(&self.whitelists).get(&entity.name) {
            return Ok(View::new(entity, whitelist));
        }
        let decided = self.policies.set.whitelist(&self.subject, entity);
        let whitelist =
            self.note(Question::Whitelist(entity.name.clone()), decided, |it| json!(it))?;
        let view = View::new(entity, &whitelist);
        lock(&self.whitelists).insert(entity.name.clone(), whitelist);
        Ok(view)
    }

    /// Lets `call` go ahead, or refuses it. A policy's own message could quote the records' fields,
    /// so it is passed on only if the subject may see all of them.
    pub(super) fn check(&self, call: Call, sees_all_fields: bool) -> Result<(), Refusal> {
        let decided = self.policies.set.call_check(&self.subject, &call);
        match self.note(Question::CallCheck(call), decided, brief)? {
            Verdict::Allow => Ok(()),
            Verdict::Refuse(ruling, message) => {
                Err(Refusal::by_policy(self.cite(&ruling), sees_all_fields.then_some(&message)))
            }
            Verdict::Hide(ruling) => Err(Refusal::by_policy(self.cite(&ruling), None)),
        }
    }

    /// Notes that `ruling` turned the call down, for the operator. The assistant may not learn it.
    pub(super) fn cite<'a>(&self, ruling: &'a Ruling) -> &'a Ruling {
        lock(&self.trail).ruling = Some(ruling.clone());
        ruling
    }

    /// `entry`, with the decisions made since the last one. They were made over `catalog`.
    pub(super) fn attest(&self, entry: Entry, catalog: Digest) -> Result<Entry, StoreError> {
        let Trail { decisions, ruling } = std::mem::take(&mut *lock(&self.trail));
        let mut entry = Entry {
            tenant: self.subject.facts.tenant.clone(),
            rule: ruling.map(|ruling| format!("{}/{}", ruling.policy, ruling.rule)),
            fault: decisions.iter().find_map(|decision| decision.answer.as_ref().err().cloned()),
            policies: Some(Arc::clone(&self.policies.digests)),
            ..entry
        };
        if !decisions.is_empty() {
            entry.fuel = Some(decisions.iter().flat_map(|it| &it.runs).map(|run| run.fuel).sum());
            let evidence =
                Evidence { salt: random_id()?, subject: self.subject.clone(), catalog, decisions };
            entry.evidence_json = Some(serde_json::to_vec(&evidence)?);
        }
        Ok(entry)
    }

    fn runnability(&self, question: Question, items: &[Item<'_>]) -> Result<Vec<Verdict>, Refusal> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let decided = self.policies.set.runnability(&self.subject, items);
        self.note(question, decided, |verdicts| verdicts.iter().map(brief).collect())
    }

    /// Puts a decision on the trail. A fault is told to the operator, and refuses the call.
    fn note<Answer>(
        &self,
        question: Question,
        Decided { answer, runs }: Decided<Answer>,
        summarise: impl FnOnce(&Answer) -> Value,
    ) -> Result<Answer, Refusal> {
        let summary = answer.as_ref().map(summarise).map_err(Clone::clone);
        lock(&self.trail).decisions.push(Decision { question, answer: summary, runs });
        answer.map_err(|fault| {
            tracing::error!(%fault, "a policy failed, so the call is refused");
            Refusal::new(
                Code::PolicyFault,
                "A policy failed to decide, so nothing was done. Tell the person.",
            )
            .with("policy", &fault.policy)
            .with("fault", fault.kind.in_brief())
        })
    }
}

fn names(processes: &[&Process]) -> Vec<String> {
    processes.iter().map(|process| process.name.clone()).collect()
}
