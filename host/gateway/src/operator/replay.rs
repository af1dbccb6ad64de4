//! Computing recorded decisions again, from what the store kept.

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_sandbox::{Policy, PolicySet, PolicySource};
use serde::Serialize;

use super::{Operator, Progress, Selection};
use crate::config::PolicyChoice;
use crate::decision::{Difference, Evidence, with_candidate};
use crate::store::{Beside, Entry, Row};
use crate::{Error, PolicyDigests};

/// How many sets of policies, and how many catalogs, are held at once.
const MOST_HELD: usize = 16;

/// What replaying one entry showed, when it is not that the answers are the same.
#[derive(Debug, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Finding {
    /// Some answer is not the recorded one.
    Differs {
        /// Each that is not.
        differences: Vec<Difference>,
    },
    /// Its evidence is gone.
    Erased,
    /// Something else that it needs is damaged or gone.
    Unreplayable {
        /// What.
        cause: String,
    },
}

/// How many entries came to each result.
#[derive(Debug, Default, Serialize)]
pub struct Replayed {
    /// The same answers as were recorded.
    pub same: u64,
    /// See [`Finding::Differs`].
    pub differ: u64,
    /// See [`Finding::Erased`].
    pub erased: u64,
    /// See [`Finding::Unreplayable`].
    pub unreplayable: u64,
}

impl Operator {
    /// Decides each selected entry again under its own policies, with `candidate` among them if one
    /// is given. `found` is told the number of each entry that is not the same, and why.
    pub async fn replay(
        &self,
        selection: Selection,
        candidate: Option<&PolicyChoice>,
        progress: Progress<'_>,
        mut found: impl FnMut(i64, Finding),
    ) -> Result<Replayed, Error> {
        let candidate = candidate.map(|choice| choice.load(&self.sandbox)).transpose()?;
        let mut replayer = Replayer {
            operator: self,
            candidate,
            sets: Held(Vec::new()),
            catalogs: Held(Vec::new()),
        };
        let mut counts = Replayed::default();
        let visit = async |row: Row, entry: Entry| {
            let finding = match self.store.beside(&row, &entry) {
                Beside::Nothing => return Ok(true),
                Beside::Missing => Some(Finding::Erased),
                Beside::Damaged => {
                    Some(Finding::Unreplayable { cause: "its evidence is damaged".into() })
                }
                Beside::Evidence(evidence) => match replayer.differences(&entry, &evidence).await {
                    Ok(differences) => {
                        (!differences.is_empty()).then_some(Finding::Differs { differences })
                    }
                    Err(Error::Invalid(cause)) => Some(Finding::Unreplayable { cause }),
                    Err(error) => return Err(error),
                },
            };
            *match finding {
                None => &mut counts.same,
                Some(Finding::Differs { .. }) => &mut counts.differ,
                Some(Finding::Erased) => &mut counts.erased,
                Some(Finding::Unreplayable { .. }) => &mut counts.unreplayable,
            } += 1;
            finding.into_iter().for_each(|finding| found(row.seq, finding));
            Ok(true)
        };
        self.each_selected(selection, true, progress, visit).await?;
        Ok(counts)
    }
}

/// Its methods fail with [`Error::Invalid`] when the store lacks something that one entry needs.
struct Replayer<'a> {
    operator: &'a Operator,
    candidate: Option<Policy>,
    sets: Held<Arc<[PolicyDigests]>, PolicySet>,
    catalogs: Held<Digest, Arc<Catalog>>,
}

impl Replayer<'_> {
    async fn differences(
        &mut self,
        entry: &Entry,
        evidence: &Evidence,
    ) -> Result<Vec<Difference>, Error> {
        let policies = self.policies(entry.policies.clone().unwrap_or_default()).await?;
        let catalog = self.catalog(evidence.catalog).await?;
        let mut differences = Vec::new();
        for decision in &evidence.decisions {
            let answer = decision.question.ask(&policies, &evidence.subject, &catalog);
            let answer =
                answer.ok_or_else(|| Error::Invalid("its catalog lacks what it names".into()))?;
            differences.extend(decision.question.differences(&catalog, &decision.answer, &answer));
        }
        differences.sort();
        differences.dedup();
        Ok(differences)
    }

    async fn policies(&mut self, digests: Arc<[PolicyDigests]>) -> Result<PolicySet, Error> {
        if let Some(set) = self.sets.get(&digests) {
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
        let set = PolicySet::new(policies);
        let set = self
            .candidate
            .as_ref()
            .map_or(set.clone(), |candidate| with_candidate(&set, candidate));
        Ok(self.sets.hold(digests, set))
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
        let content = self.operator.store.artifact(digest).await?;
        content.ok_or_else(|| Error::Invalid(format!("the {what} {digest} is missing or damaged")))
    }
}

/// The few things most recently made. Neighbouring entries nearly always need the same ones.
struct Held<Key, Value>(Vec<(Key, Value)>);

impl<Key: PartialEq, Value: Clone> Held<Key, Value> {
    fn get(&self, key: &Key) -> Option<Value> {
        self.0.iter().find(|(held, _)| held == key).map(|(_, value)| value.clone())
    }

    fn hold(&mut self, key: Key, value: Value) -> Value {
        self.0.truncate(MOST_HELD - 1);
        self.0.insert(0, (key, value.clone()));
        value
    }
}
