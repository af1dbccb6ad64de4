//! Evaluates the policies for one subject, and collects their decisions for the audit log.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use countersign_admission::PersonQuota;
use countersign_core::catalog::{Catalog, Entity, Process, ReadTool};
use countersign_core::evidence;
use countersign_core::evidence::{Answer, Decision, Evidence, Named, Question};
use countersign_core::offer::{Candidate, Offer, Offering};
use countersign_core::policy::{
    Call, Closed, Decided, FaultKind, Item, PinnedFields, Requirements, Reserved, Ruling, Subject,
    Verdict, Whitelist,
};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::switch::Switches;
use countersign_core::sync::lock;
use countersign_core::view::View;
use countersign_policy::verdicts::{CacheScope, Cacheable};
use countersign_policy::{PolicySet, decision};
use countersign_store::{Entry, Monitored, StoreError, random_id};
use prometheus_client::metrics::counter::Counter;
use serde::Serialize;

use crate::metrics::Decisions;
use crate::pipeline::policies::Policies;
use crate::pipeline::refusals::connector_fault;

/// One call's access to the policies and the switches.
pub(crate) struct Judge {
    policies: Arc<Policies>,
    switches: Arc<Switches>,
    /// What is blocked because a restriction's name did not resolve.
    closed: Arc<[Closed]>,
    catalog: Arc<Catalog>,
    subject: Subject,
    quota: Arc<PersonQuota>,
    counts: Decisions,
    trail: Mutex<Trail>,
    whitelists: Mutex<HashMap<String, Arc<Whitelist>>>,
    /// By entity, whether any of its rows may be hidden.
    filtered: Mutex<HashMap<String, bool>>,
    /// The scope for the verdict cache. `None` disables the cache.
    cache_scope: Option<CacheScope>,
}

/// One of the decisions about a call.
pub(crate) type Ask<T> = fn(&PolicySet, &Subject, &Call) -> Decided<T>;

/// What a set of policies looked up, and the call does not have yet.
#[derive(PartialEq)]
pub(crate) enum Lack {
    Nothing,
    /// The related records of this name.
    Related(String),
    OtherChanges,
}

#[derive(Default)]
struct Trail {
    decisions: Vec<Decision>,
    monitored: Vec<Monitored>,
    /// The rule that refused the call.
    ruling: Option<Ruling>,
}

impl Judge {
    pub(crate) fn new(
        policies: Arc<Policies>,
        switches: Arc<Switches>,
        catalog: Arc<Catalog>,
        subject: Subject,
        quota: Arc<PersonQuota>,
        counts: Decisions,
    ) -> Self {
        Self {
            policies,
            switches,
            closed: Arc::default(),
            catalog,
            subject,
            quota,
            counts,
            trail: Mutex::default(),
            whitelists: Mutex::default(),
            filtered: Mutex::default(),
            cache_scope: None,
        }
    }

    /// Enables the cache of these policies' earlier verdicts on identical input.
    pub(crate) fn enable_cache(&mut self) {
        self.cache_scope = CacheScope::of(&self.subject, &self.catalog);
    }

    /// Blocks `closed` for the subject, whatever the policies say.
    pub(crate) fn close(&mut self, closed: Arc<[Closed]>) {
        self.closed = closed;
    }

    pub(crate) fn policies(&self) -> &Arc<Policies> {
        &self.policies
    }

    pub(crate) fn subject(&self) -> &Subject {
        &self.subject
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn offering(&self) -> Offering<'_> {
        Offering {
            facts: &self.subject.facts,
            switches: Some(&self.switches),
            closed: &self.closed,
        }
    }

    /// What the subject is offered of `candidate`, on which the policies gave `verdict`.
    pub(crate) fn offer<'a>(
        &self,
        candidate: Candidate<'a>,
        verdict: Verdict,
    ) -> Result<Offer<'a>, Refusal> {
        self.offering().offer(candidate, verdict, &|entity, field| self.is_clear(entity, field))
    }

    /// Whether the subject is shown `field` of `entity` unmasked.
    pub(crate) fn is_clear(&self, entity: &str, field: &str) -> Result<bool, Refusal> {
        Ok(self.view_of(entity)?.is_clear(field))
    }

    /// The entity called `name`, as this subject may see it.
    pub(crate) fn view_of(&self, name: &str) -> Result<View<'_>, Refusal> {
        let undeclared = || connector_fault("names an entity that it does not declare");
        self.view(self.catalog.entity(name).ok_or_else(undeclared)?)
    }

    pub(crate) fn tools(&self, tools: &[&ReadTool]) -> Result<Vec<Verdict>, Refusal> {
        let items: Vec<_> = tools.iter().copied().map(evidence::tool_item).collect();
        self.runnability(Question::Tools(tools.iter().map(|it| it.name.clone()).collect()), &items)
    }

    /// A verdict for each item that is not in the catalog: a mounted tool, a resource or a skill.
    pub(crate) fn named(&self, named: Vec<Named>) -> Result<Vec<Verdict>, Refusal> {
        let items: Vec<_> = named.iter().map(Named::item).collect();
        self.runnability(Question::Named(named.clone()), &items)
    }

    /// Allows or refuses `named`. A hidden item gets the `missing` refusal.
    pub(crate) fn allow(&self, named: Named, missing: fn() -> Refusal) -> Result<(), Refusal> {
        self.enforce(self.named(vec![named])?.pop(), missing)
    }

    /// Enforces the `verdict` on one item. A hidden item gets the `missing` refusal.
    pub(crate) fn enforce(
        &self,
        verdict: Option<Verdict>,
        missing: fn() -> Refusal,
    ) -> Result<(), Refusal> {
        match verdict.ok_or_else(missing)? {
            Verdict::Allow => Ok(()),
            Verdict::Refuse(ruling, message) => {
                Err(Refusal::by_policy(self.cite(&ruling), Some(&message)))
            }
            Verdict::Hide(ruling) => {
                self.cite(&ruling);
                Err(missing())
            }
        }
    }

    /// A verdict for each of `processes`. No policy can override a switch or a missing permission.
    pub(crate) fn processes(&self, processes: &[&Process]) -> Result<Vec<Verdict>, Refusal> {
        let items: Vec<_> = processes.iter().copied().map(Item::Process).collect();
        self.runnability(Question::Processes(names(processes)), &items)
    }

    /// The names that policies reserve, for each of `processes`.
    pub(crate) fn reserved(&self, processes: &[&Process]) -> Result<Vec<Reserved>, Refusal> {
        if processes.is_empty() {
            return Ok(Vec::new());
        }
        let question = Question::ReservedNames(names(processes));
        let decided = self.decide(&question, |set| set.reserved_names(&self.subject, processes));
        self.note(question, decided, |it| evidence::of_reserved(it))
    }

    /// `entity` as this subject may see it.
    pub(crate) fn view<'a>(&self, entity: &'a Entity) -> Result<View<'a>, Refusal> {
        if let Some(whitelist) = lock(&self.whitelists).get(&entity.name) {
            return Ok(View::new(entity, whitelist));
        }
        let question = Question::Whitelist(entity.name.clone());
        let decided = self.decide(&question, |set| {
            let Decided { answer, runs } = set.whitelist(&self.subject, entity);
            Decided { answer: answer.map(Arc::new), runs }
        });
        let whitelist = self.note(question, decided, |it| evidence::of_whitelist(entity, it))?;
        let whitelist = self.without_closed_fields(entity, whitelist);
        let view = View::new(entity, &whitelist);
        lock(&self.whitelists).insert(entity.name.clone(), whitelist);
        Ok(view)
    }

    /// Lets `call` go ahead, or refuses it. A policy's own message could quote the records' fields,
    /// so it is passed on only if the subject may see all of them.
    pub(crate) fn check(&self, call: Call, sees_all_fields: bool) -> Result<(), Refusal> {
        let decided = self.decide(&call, |set| set.call_check(&self.subject, &call));
        match self.note(Question::CallCheck(call), decided, |it| evidence::of_verdicts([it]))? {
            Verdict::Allow => Ok(()),
            Verdict::Refuse(ruling, message) => {
                Err(Refusal::by_policy(self.cite(&ruling), sees_all_fields.then_some(&message)))
            }
            Verdict::Hide(ruling) => Err(Refusal::by_policy(self.cite(&ruling), None)),
        }
    }

    /// What the policies require of a card that has `call` as a change.
    pub(crate) fn requirements(&self, call: Call) -> Result<Requirements, Refusal> {
        let decided = self.decide(&("approval", &call), |set| set.approval(&self.subject, &call));
        // A policy that gave no answer must not pass for one that requires nothing.
        let is_whole = decided.runs.iter().all(|run| !run.abstained);
        let needs = self.note(Question::Approval(call), decided, evidence::of_requirements)?;
        let silent = || Refusal::new(Code::PolicyFault, "A policy did not say what this needs.");
        is_whole.then_some(needs).ok_or_else(silent)
    }

    /// What the policies lack for deciding `call`, without recording anything. The first answer is
    /// that of the policies in force, and the rest are with each monitored one.
    pub(crate) fn lacks<T>(&self, call: &Call, ask: Ask<T>) -> Vec<Lack> {
        let monitored = self.policies.candidates.iter().map(|(_, with_it)| with_it);
        let each = [&self.policies.in_force].into_iter().chain(monitored).map(|set| {
            let Decided { answer, runs } = self.quota.decide(|| ask(set, &self.subject, call));
            self.quota.burnt(runs.iter().map(|run| run.fuel).sum());
            match answer.map_err(|fault| fault.kind) {
                Err(FaultKind::Unread(name)) => Lack::Related(name),
                // It may have been about to look them up, so it is asked again when they are known.
                Err(_) => Lack::OtherChanges,
                _ if runs.iter().any(|run| run.abstained) => Lack::OtherChanges,
                _ => Lack::Nothing,
            }
        });
        each.collect()
    }

    /// Whether the policies may hide any row of `entity` from the subject.
    pub(crate) fn filters_rows(&self, entity: &str) -> Result<bool, Refusal> {
        if let Some(&known) = lock(&self.filtered).get(entity) {
            return Ok(known);
        }
        let is_filtered = self.rows(entity, Vec::new())?.is_some();
        lock(&self.filtered).insert(entity.into(), is_filtered);
        Ok(is_filtered)
    }

    /// A verdict for each of `rows`. `None` if all are kept.
    pub(crate) fn rows(
        &self,
        entity: &str,
        rows: Vec<PinnedFields>,
    ) -> Result<Option<Vec<Verdict>>, Refusal> {
        let (key, count) = (("rows", entity, &rows), rows.len());
        // Not counted, or the public metrics would distinguish hidden rows from missing ones.
        let (decided, _) =
            self.recall_or_ask(&key, |set| set.row_filter(&self.subject, entity, &rows));
        let question = Question::RowFilter(entity.into(), rows);
        self.note(question, decided, |it| evidence::of_rows(it.as_ref(), count))
    }

    /// Records for the audit log that `ruling` refused the call. The assistant may not be told.
    pub(crate) fn cite<'a>(&self, ruling: &'a Ruling) -> &'a Ruling {
        lock(&self.trail).ruling = Some(ruling.clone());
        ruling
    }

    /// Moves the decisions made since the previous entry into `entry`.
    pub(crate) fn attest(&self, entry: Entry) -> Result<Entry, StoreError> {
        let Trail { decisions, monitored, ruling } = std::mem::take(&mut *lock(&self.trail));
        let mut entry = Entry {
            tenant: self.subject.facts.tenant.clone(),
            account: self.subject.account.clone(),
            rule: ruling.map(|ruling| format!("{}/{}", ruling.policy, ruling.rule)),
            fault: decisions.iter().find_map(|decision| decision.answer.as_ref().err().cloned()),
            policies: Some(Arc::clone(&self.policies.digests)),
            monitored,
            ..entry
        };
        if !decisions.is_empty() {
            entry.fuel = Some(decisions.iter().flat_map(|it| &it.runs).map(|run| run.fuel).sum());
            let (subject, catalog) = (self.subject.clone(), self.catalog.digest());
            let evidence = Evidence { salt: random_id()?, subject, catalog, decisions };
            entry.evidence_json = Some(serde_json::to_vec(&evidence)?);
        }
        Ok(entry)
    }

    fn runnability(&self, question: Question, items: &[Item<'_>]) -> Result<Vec<Verdict>, Refusal> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        // Not counted, or the public metrics would distinguish hidden items from missing ones.
        let (decided, _) =
            self.recall_or_ask(&question, |set| set.runnability(&self.subject, items));
        let verdicts = self.note(question, decided, |it| evidence::of_verdicts(it))?;
        let offering = self.offering();
        Ok(items.iter().zip(verdicts).map(|(item, it)| offering.narrow(item, it)).collect())
    }

    fn without_closed_fields(&self, entity: &Entity, whitelist: Arc<Whitelist>) -> Arc<Whitelist> {
        if self.closed.is_empty() {
            return whitelist;
        }
        let is_open = |field| !self.closed.iter().any(|it| it.covers_field(&entity.name, field));
        let open = whitelist.iter().filter(|(field, _)| is_open(*field));
        Arc::new(open.map(|(field, treatment)| (field.to_owned(), treatment)).collect())
    }

    fn decide<T: Cacheable>(
        &self,
        question: &impl Serialize,
        ask: impl FnOnce(&PolicySet) -> Decided<T>,
    ) -> Decided<T> {
        let (decided, count) = self.recall_or_ask(question, ask);
        count.inc();
        decided
    }

    /// Answers `question` from the cache or by `ask`, and returns the counter to increment. As the
    /// cache key, `question` must cover every policy input besides the subject and the catalog.
    fn recall_or_ask<T: Cacheable>(
        &self,
        question: &impl Serialize,
        ask: impl FnOnce(&PolicySet) -> Decided<T>,
    ) -> (Decided<T>, &Counter) {
        let (verdicts, key) = (&self.policies.verdicts, self.cache_scope);
        let key = key.and_then(|cache_scope| cache_scope.with(question));
        if let Some(decided) = key.and_then(|key| verdicts.recall(key)) {
            return (decided, &self.counts.recalled);
        }
        let decided = self.quota.decide(|| ask(&self.policies.in_force));
        self.quota.burnt(decided.runs.iter().map(|run| run.fuel).sum());
        key.inspect(|key| verdicts.keep(*key, &decided));
        (decided, &self.counts.asked)
    }

    /// Records a decision for the audit log. A policy fault is logged, and refuses the call.
    fn note<T>(
        &self,
        question: Question,
        decided: Decided<T>,
        summarise: impl FnOnce(&T) -> Vec<String>,
    ) -> Result<T, Refusal> {
        let answer = evidence::lines(&decided, summarise);
        let monitored = self.monitor(&question, &answer);
        lock(&self.trail).decisions.push(Decision {
            question,
            answer,
            runs: decided.runs,
            monitored,
        });
        decided.answer.map_err(|fault| {
            tracing::error!(%fault, "a policy failed, so the call is refused");
            Refusal::new(
                Code::PolicyFault,
                "A policy failed to decide, so nothing was done. Tell the person.",
            )
            .with("policy", &fault.policy)
            .with("fault", fault.kind.in_brief())
        })
    }

    /// Evaluates each monitored policy. Its answer or fault is recorded, and never enforced.
    fn monitor(&self, question: &Question, applied: &Answer) -> Vec<Answer> {
        let answers = self.policies.candidates.iter().filter_map(|(candidate, with_it)| {
            let answer = self
                .quota
                .decide(|| decision::ask(question, with_it, &self.subject, &self.catalog))?;
            let noted = &mut lock(&self.trail).monitored;
            for difference in question.differences(&self.catalog, applied, &answer) {
                let found = Monitored { policy: candidate.name().into(), difference };
                if !noted.contains(&found) {
                    noted.push(found);
                }
            }
            Some(answer)
        });
        answers.collect()
    }
}

fn names(processes: &[&Process]) -> Vec<String> {
    processes.iter().map(|process| process.name.clone()).collect()
}
