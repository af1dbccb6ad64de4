//! Mutation testing: runs the scenarios under each loosened setting, and without each policy.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use countersign_analysis::{Scope, Vocabulary, compare, is_standard, mutants};
use countersign_core::evidence::Question;
use countersign_engine::Error;
use countersign_policy::{Policy, PolicySet, PolicySource};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::scenario::Mutation;
use super::suite::Suite;
use super::survey::Survey;
use super::{Harness, START, Scenario};

#[derive(Debug, Default, Serialize)]
pub struct MutationReport {
    pub caught: usize,
    pub survived: usize,
    /// The mutants that are `equal` or `invalid`.
    pub skipped: usize,
    pub mutants: Vec<MutantReport>,
}

#[derive(Debug, Serialize)]
pub struct MutantReport {
    pub policy: String,
    /// A setting such as `limits.0.max`, or `(policy)`.
    pub setting: String,
    pub change: String,
    pub status: MutantStatus,
    /// The scenarios that load the policy with these settings, or the first that failed.
    pub scenarios: Vec<String>,
    /// What a survivor allows, or why the mutant is invalid.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MutantStatus {
    /// A scenario's step failed.
    Caught,
    Survived,
    /// It allows nothing more in the scenarios' application, so none could notice.
    Equal,
    /// It does not load, which is no merit of the scenarios.
    Invalid,
}

/// A scenario, and what it showed with no mutant.
type Surveyed = Arc<(Scenario, Survey)>;

/// One mutant, and the scenarios that could notice it.
struct Trial {
    original: Policy,
    /// `None` takes the policy out.
    settings: Option<Value>,
    users: Vec<Surveyed>,
    report: MutantReport,
}

impl Suite {
    /// Tries every mutant, and tells `progress` how many are done. The scenarios must pass as they
    /// are, or every mutant would seem to be caught.
    pub async fn mutate(
        &self,
        harness: &Harness,
        progress: impl Fn(u64, u64),
    ) -> Result<MutationReport, Error> {
        let mut surveyed = Vec::new();
        for scenario in self.scenarios() {
            surveyed.push(Arc::new((scenario.clone(), scenario.survey(&harness.sandbox).await?)));
        }
        let trials = trials(&surveyed);
        let (count, mut all) = (trials.len() as u64, MutationReport::default());
        let start = |trial: Trial| AbortOnDropHandle::new(tokio::spawn(trial.run(harness.clone())));
        let at_once = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let mut reports = stream::iter(trials).map(start).buffered(at_once);
        while let Some(report) = reports.next().await {
            let report = report.map_err(|it| Error::Invalid(it.to_string()))??;
            *match report.status {
                MutantStatus::Caught => &mut all.caught,
                MutantStatus::Survived => &mut all.survived,
                MutantStatus::Equal | MutantStatus::Invalid => &mut all.skipped,
            } += 1;
            all.mutants.push(report);
            progress(all.mutants.len() as u64, count);
        }
        Ok(all)
    }
}

/// A policy is taken out once, and its settings are mutated once for each content that they have.
fn trials(surveyed: &[Surveyed]) -> Vec<Trial> {
    let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
    for policy in surveyed.iter().flat_map(|it| &it.1.policies) {
        let users = |settings: Option<&Policy>| -> Vec<Surveyed> {
            let mutation = Mutation { original: policy.clone(), mutant: settings.cloned() };
            let uses_it = |it: &&Surveyed| it.1.policies.iter().any(|it| mutation.applies_to(it));
            surveyed.iter().filter(uses_it).cloned().collect()
        };
        let trial = |setting, change, settings, users: &[Surveyed]| Trial {
            original: policy.clone(),
            settings,
            users: users.to_vec(),
            report: MutantReport {
                policy: policy.name().into(),
                setting,
                change,
                status: MutantStatus::Survived,
                scenarios: users.iter().map(|it| it.0.name().into()).collect(),
                detail: None,
            },
        };
        let (name, digest) = (policy.name(), policy.digest().hex());
        if seen.insert((name, digest.clone(), None)) {
            all.push(trial("(policy)".into(), "taken out".into(), None, &users(None)));
        }
        if seen.insert((name, digest, Some(policy.settings_digest().hex()))) {
            let users = users(Some(policy));
            let each = mutants(policy, &vocabulary(&users)).into_iter();
            all.extend(each.map(|it| trial(it.setting, it.change, Some(it.settings), &users)));
        }
    }
    all
}

fn vocabulary(users: &[Surveyed]) -> Vocabulary {
    let mut all = Vocabulary::default();
    for (_, survey) in users.iter().map(|it| &**it) {
        all.catalogs.push(Arc::clone(&survey.catalog));
        let people = survey.people.iter().map(|(_, subject)| subject);
        for subject in people.chain(survey.evidence.iter().map(|it| &it.subject)) {
            all.roles.extend(subject.facts.roles.iter().cloned());
            all.profiles.extend(Some(subject.profile.clone()).filter(|it| !it.is_empty()));
        }
        for decision in survey.evidence.iter().flat_map(|it| &it.decisions) {
            if let Question::RowFilter(entity, rows) = &decision.question {
                let rows = rows.iter().map(|row| Value::from(row.fields.clone()));
                all.rows.entry(entity.clone()).or_default().extend(rows);
            }
        }
    }
    all
}

impl Trial {
    async fn run(self, harness: Harness) -> Result<MutantReport, Error> {
        let Self { original, settings, users, mut report } = self;
        let source =
            settings.map(|settings| PolicySource { settings, ..original.source().clone() });
        let mutant = match source.map(|it| harness.sandbox.load(it)).transpose() {
            Ok(mutant) => mutant,
            Err(error) => return Ok(report.ended(MutantStatus::Invalid, Some(error.to_string()))),
        };
        let mut allows = None;
        if let Some(mutant) = mutant.as_ref().filter(|it| is_standard(it)) {
            allows = allowed_by(mutant, &original, &users);
            if allows.is_none() {
                return Ok(report.ended(MutantStatus::Equal, None));
            }
        }
        let mut refused = Vec::new();
        for user in &users {
            let mut scenario = user.0.clone();
            // The run with no mutant has checked that.
            scenario.allows_stale = true;
            scenario.mutation =
                Some(Mutation { original: original.clone(), mutant: mutant.clone() });
            match harness.run(&scenario).await {
                Ok(ran) if ran.passed => {}
                Ok(ran) => {
                    report.scenarios = vec![ran.name];
                    return Ok(report.ended(MutantStatus::Caught, None));
                }
                Err(Error::Config(error)) => refused.push(error.to_string()),
                Err(error) => return Err(error),
            }
        }
        Ok(match refused.len() == users.len() {
            true => report.ended(MutantStatus::Invalid, refused.pop()),
            false => report.ended(MutantStatus::Survived, allows),
        })
    }
}

/// Something that `mutant` allows, or may allow, and `original` does not.
fn allowed_by(mutant: &Policy, original: &Policy, users: &[Surveyed]) -> Option<String> {
    let [old, new] = [original, mutant].map(|it| PolicySet::new(vec![it.clone()]));
    let (mut seen, mut doubt) = (BTreeSet::new(), None);
    for (_, survey) in users.iter().map(|it| &**it) {
        if !seen.insert(survey.catalog.digest().hex()) {
            continue;
        }
        let (catalog, is_whole_catalog) = (Some(&*survey.catalog), survey.has_connector);
        let found = compare(&old, &new, Scope { catalog, is_whole_catalog, ..Scope::any(START) })?;
        if let Some(it) = found.widenings.first() {
            return Some(format!(
                "{} {}: {} → {}, for {}",
                it.kind, it.name, it.old, it.new, it.person
            ));
        }
        doubt = doubt.or(found.doubts.into_iter().find(|it| !it.is_hypothetical));
    }
    doubt.map(|it| it.reason)
}

impl MutantReport {
    fn ended(self, status: MutantStatus, detail: Option<String>) -> Self {
        Self { status, detail, ..self }
    }
}
