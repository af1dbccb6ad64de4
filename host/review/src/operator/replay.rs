//! Re-evaluates recorded decisions from their stored evidence.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::evidence::{Difference, Evidence, PolicyDigests};
use countersign_core::scope;
use countersign_engine::Error;
use countersign_policy::decision::{replaced_by, require_one_place, with_candidate};
use countersign_policy::{Decision, Policy, PolicyChoice, PolicySet, PolicySource};
use countersign_store::{Entry, Row, StoredEvidence};
use serde::Serialize;

use super::{Operator, Progress, Selection};

/// The capacity of the policy set cache and of the catalog cache.
const CACHE_CAPACITY: usize = 16;

/// The result of replaying an entry that did not reproduce its recorded answers.
#[derive(Debug, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Finding {
    /// Some answer is not the recorded one.
    Differs { differences: Vec<Difference> },
    /// The operator erased its evidence.
    Erased,
    /// Some decisions of a refused call were too large to keep. The rest gave the same answers.
    Abridged { not_kept: usize },
    /// Its evidence or an artifact is damaged or missing.
    Unreplayable { cause: String },
}

/// The number of entries with each result.
#[derive(Debug, Default, Serialize)]
pub struct Replayed {
    /// The same answers as were recorded.
    pub same: u64,
    pub differ: u64,
    pub erased: u64,
    pub unreplayable: u64,
    pub abridged: u64,
    /// How the candidate policy was used, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<CandidateUse>,
}

/// How a candidate policy was used in a replay.
#[derive(Debug, Default, Serialize)]
pub struct CandidateUse {
    /// The recorded policies that it replaced.
    pub replaced: BTreeSet<String>,
    /// The number of entries with a decision made by the candidate or by a policy that it replaced.
    pub entries: u64,
}

impl Replayed {
    /// Why a replay without differences would be inconclusive, if it would be.
    pub fn unexamined(&self) -> Option<&'static str> {
        // Erased and abridged entries, like pruned ones, can never be replayed, so having some is no
        // failure.
        if self.unreplayable > 0 {
            Some("some selected entries could not be replayed")
        } else if self.same + self.differ == 0 && self.abridged > 0 {
            Some("no selected entry has all of its decisions")
        } else if self.same + self.differ == 0 && self.erased > 0 {
            Some("every selected decision was erased")
        } else if self.same + self.differ == 0 {
            Some("no selected entry holds a decision")
        } else if self.candidate.as_ref().is_some_and(|it| it.entries == 0) {
            Some(
                "the candidate was asked nothing, since no selected entry holds a decision that it makes",
            )
        } else {
            None
        }
    }
}

impl Operator {
    /// Re-evaluates each selected entry under its recorded policies, plus `candidate` if given.
    /// A candidate is for the application that its name or else the selection gives, or for all.
    /// Calls `found` with the number and finding of each entry that is not reproduced.
    pub async fn replay(
        &self,
        selection: Selection,
        candidate: Option<&PolicyChoice>,
        progress: Progress<'_>,
        mut found: impl FnMut(i64, Finding),
    ) -> Result<Replayed, Error> {
        let is_named = candidate.is_some_and(|choice| choice.name.is_some());
        let mut candidate = candidate
            .map(|choice| countersign_toolchain::load_current(choice, &self.sandbox))
            .transpose()?;
        let by_name = candidate.as_ref().and_then(|it| self.owner_of_policy(it.name()));
        let mut owner = by_name.map(String::from);
        if let (None, Some(policy)) = (&owner, &mut candidate) {
            owner = self.resolve(selection.clone()).await?.application;
            if let Some(owner) = owner.as_ref().filter(|_| !is_named) {
                *policy = policy.named(&scope::qualified(owner, policy.name()));
            }
        }
        let mut replayer = Replayer {
            operator: self,
            owner,
            candidate,
            used: CandidateUse::default(),
            sets: Cache(Vec::new()),
            catalogs: Cache(Vec::new()),
        };
        let (mut counts, mut erasures) = (Replayed::default(), Erasures::default());
        let visit = async |row: Row, entry: Entry| {
            let finding = match self.store.audit().beside(&row, &entry) {
                StoredEvidence::Nothing if entry.not_kept.is_none() => return Ok(true),
                StoredEvidence::Nothing => None,
                StoredEvidence::Missing if erasures.records(self, row.seq).await? => {
                    Some(Finding::Erased)
                }
                StoredEvidence::Missing => Some(Finding::Unreplayable {
                    cause: "its evidence is gone, and no entry records its erasure".into(),
                }),
                StoredEvidence::Damaged => {
                    Some(Finding::Unreplayable { cause: "its evidence is damaged".into() })
                }
                StoredEvidence::Evidence(evidence) => {
                    match replayer.differences(&entry, &evidence).await {
                        Ok(differences) => {
                            (!differences.is_empty()).then_some(Finding::Differs { differences })
                        }
                        Err(Error::Invalid(cause)) => Some(Finding::Unreplayable { cause }),
                        Err(error) => return Err(error),
                    }
                }
            };
            let finding = finding.or(entry.not_kept.map(|not_kept| Finding::Abridged { not_kept }));
            *match finding {
                None => &mut counts.same,
                Some(Finding::Differs { .. }) => &mut counts.differ,
                Some(Finding::Erased) => &mut counts.erased,
                Some(Finding::Abridged { .. }) => &mut counts.abridged,
                Some(Finding::Unreplayable { .. }) => &mut counts.unreplayable,
            } += 1;
            finding.into_iter().for_each(|finding| found(row.seq, finding));
            Ok(true)
        };
        let unreadable = self.each_selected(selection, true, progress, visit).await?;
        for seq in unreadable {
            counts.unreplayable += 1;
            found(seq, Finding::Unreplayable { cause: "it cannot be read".into() });
        }
        Ok(Replayed { candidate: replayer.candidate.map(|_| replayer.used), ..counts })
    }
}

/// The entries whose erasure the log records, as far as it has been read.
#[derive(Default)]
struct Erasures {
    read_to: i64,
    seqs: BTreeSet<i64>,
}

impl Erasures {
    /// Whether a later entry records the erasure of `seq`. Call with increasing `seq`.
    async fn records(&mut self, operator: &Operator, seq: i64) -> Result<bool, Error> {
        let mut rows = operator.store.audit().rows(self.read_to.max(seq), false);
        while !self.seqs.contains(&seq)
            && let Some(row) = rows.next().await?
        {
            self.seqs.extend(row.entry().into_iter().flat_map(|entry| entry.erased));
            self.read_to = row.seq;
        }
        Ok(self.seqs.contains(&seq))
    }
}

/// The recorded policies, and whether the candidate joins them.
type SetKey = (Arc<[PolicyDigests]>, bool);

/// Its methods fail with [`Error::Invalid`] when the store lacks something that one entry needs.
struct Replayer<'a> {
    operator: &'a Operator,
    candidate: Option<Policy>,
    /// The one application that the candidate is for.
    owner: Option<String>,
    used: CandidateUse,
    /// Each policy set, with the decisions that the candidate can affect in it.
    sets: Cache<SetKey, (PolicySet, Vec<Decision>)>,
    catalogs: Cache<Digest, Arc<Catalog>>,
}

impl Replayer<'_> {
    async fn differences(
        &mut self,
        entry: &Entry,
        evidence: &Evidence,
    ) -> Result<Vec<Difference>, Error> {
        // Every policy is asked about the gateway's own tools, which have no application.
        let is_covered = self
            .owner
            .as_ref()
            .zip(entry.application.as_ref())
            .is_none_or(|(one, other)| one == other);
        let (policies, at_stake) =
            self.policies(entry.policies.clone().unwrap_or_default(), is_covered).await?;
        let catalog = self.catalog(evidence.catalog).await?;
        // Evidence from before policies could look up the time has none.
        let subject = evidence.subject.clone().at(evidence.subject.time.unwrap_or(entry.at));
        let mut differences = Vec::new();
        for decision in &evidence.decisions {
            let answer = countersign_policy::decision::ask(
                &decision.question,
                &policies,
                &subject,
                &catalog,
            );
            let answer =
                answer.ok_or_else(|| Error::Invalid("its catalog lacks what it names".into()))?;
            differences.extend(decision.question.differences(&catalog, &decision.answer, &answer));
        }
        let mut asked = evidence
            .decisions
            .iter()
            .map(|it| countersign_policy::decision::interface(&it.question));
        self.used.entries += u64::from(asked.any(|it| at_stake.contains(&it)));
        differences.sort();
        differences.dedup();
        Ok(differences)
    }

    async fn policies(
        &mut self,
        digests: Arc<[PolicyDigests]>,
        is_covered: bool,
    ) -> Result<(PolicySet, Vec<Decision>), Error> {
        let key = (Arc::clone(&digests), is_covered);
        if let Some(set) = self.sets.get(&key) {
            return Ok(set);
        }
        let mut policies = Vec::new();
        for recorded in digests.iter().filter(|policy| !policy.monitor) {
            let source = PolicySource {
                name: recorded.name.clone(),
                component: self.artifact("component", recorded.component).await?.into(),
                settings: self.json("settings", recorded.settings).await?,
                limits: recorded.limits,
            };
            policies.push(
                self.operator.sandbox.load(source).map_err(|it| Error::Invalid(it.to_string()))?,
            );
        }
        let Some(candidate) = self.candidate.as_ref().filter(|_| is_covered) else {
            return Ok(self.sets.hold(key, (PolicySet::new(policies), Vec::new())));
        };
        let replaced = self.replaced_by(candidate, &policies)?;
        let at_stake = replaced.iter().chain([candidate]).flat_map(Policy::decisions).collect();
        let set = match replaced {
            Some(it) => {
                self.used.replaced.insert(it.name().into());
                with_candidate(&PolicySet::new(policies), &candidate.named(it.name()))
            }
            None => PolicySet::new([policies, vec![candidate.clone()]].concat()),
        };
        Ok(self.sets.hold(key, (set, at_stake)))
    }

    /// The one of `policies` whose place `candidate` takes. That is never another application's.
    fn replaced_by(
        &self,
        candidate: &Policy,
        policies: &[Policy],
    ) -> Result<Option<Policy>, Error> {
        let is_within_reach = |policy: &&Policy| {
            let owners = self.operator.owner_of_policy(policy.name()).zip(self.owner.as_deref());
            owners.is_none_or(|(one, other)| one == other)
        };
        let policies = Vec::from_iter(policies.iter().filter(is_within_reach).cloned());
        require_one_place(candidate, &policies).map_err(Error::Invalid)?;
        let replaced = replaced_by(candidate, &policies).pop();
        match replaced.map(Policy::name).filter(|it| self.operator.owner_of_policy(it).is_some()) {
            Some(name) if self.owner.is_none() => Err(Error::Invalid(format!(
                "the candidate is for all applications, and `{name}` for one; give --application, \
                 or the --name of the policy that it replaces"
            ))),
            _ => Ok(replaced.cloned()),
        }
    }

    async fn catalog(&mut self, digest: Digest) -> Result<Arc<Catalog>, Error> {
        if let Some(catalog) = self.catalogs.get(&digest) {
            return Ok(catalog);
        }
        let catalog = self.json("catalog", digest).await?;
        Ok(self.catalogs.hold(digest, catalog))
    }

    async fn json<T: serde::de::DeserializeOwned>(
        &self,
        what: &str,
        digest: Digest,
    ) -> Result<T, Error> {
        serde_json::from_slice(&self.artifact(what, digest).await?)
            .map_err(|error| Error::Invalid(format!("the {what} {digest} cannot be read: {error}")))
    }

    async fn artifact(&self, what: &str, digest: Digest) -> Result<Vec<u8>, Error> {
        let content = self.operator.store.audit().artifact(digest).await?;
        content.ok_or_else(|| Error::Invalid(format!("the {what} {digest} is missing or damaged")))
    }
}

/// A small FIFO cache. Neighbouring entries nearly always need the same values.
struct Cache<Key, Value>(Vec<(Key, Value)>);

impl<Key: PartialEq, Value: Clone> Cache<Key, Value> {
    fn get(&self, key: &Key) -> Option<Value> {
        self.0.iter().find(|(held, _)| held == key).map(|(_, value)| value.clone())
    }

    fn hold(&mut self, key: Key, value: Value) -> Value {
        self.0.truncate(CACHE_CAPACITY - 1);
        self.0.insert(0, (key, value.clone()));
        value
    }
}
