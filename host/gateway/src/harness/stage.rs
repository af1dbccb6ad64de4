//! A running gateway for one scenario.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use countersign_core::action::RUN_PROCESS;
use countersign_core::clock::Clock;
use countersign_core::evidence::Evidence;
use countersign_core::sync::lock;
use countersign_engine::{Error, Tokens};
use countersign_files::ConfigError;
use countersign_policy::{LoadedPolicies, Sandbox, StandardSettings};
use countersign_store::Event;
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::application::{Double, RequestRecorder};
use super::expect::Expect;
use super::format::backend::Backend;
use super::format::{Action, Answer, Step, StepTable};
use super::keys::SeenKeys;
use super::outcome::{StepResult, Stop};
use super::trail::Trail;
use super::{Coverage, Policy, Report, Scenario, StepReport, set_up};
use crate::Gateway;
use crate::config::Config;
use crate::config::binding::SetUp;

/// A gateway with a scenario's policies, people and application, and a frozen clock.
///
/// Its state is in a temporary folder, which is deleted on drop.
pub struct Stage {
    pub(super) scenario: Scenario,
    pub(super) config: Config,
    pub(super) gateway: Gateway,
    pub(super) double: Double,
    pub(super) clock: Arc<StillClock>,
    pub(super) people: IndexMap<String, Tokens>,
    pub(super) policies: Vec<countersign_policy::Policy>,
    /// Every policy that was loaded, whether or not it is still in force.
    pub(super) ever_loaded: Vec<countersign_policy::Policy>,
    /// Every card so far, oldest first, whoever proposed it.
    pub(super) cards: Vec<Proposed>,
    /// The evidence of each decision. `None` unless it is being collected.
    pub(super) evidence: Option<Vec<Evidence>>,
    pub(super) keys: SeenKeys,
    /// The latest cursor of each name.
    pub(super) cursors: serde_json::Map<String, serde_json::Value>,
    sandbox: Sandbox,
    coverage: Coverage,
    steps_taken: usize,
    /// The number of the last audit entry that was read.
    seen: i64,
    _state: TempDir,
}

pub(super) struct Proposed {
    pub(super) id: String,
    /// The id of the card's owner.
    pub(super) person: String,
    /// The name of the step that proposed it.
    pub(super) step: Option<String>,
}

pub(super) struct StillClock(pub(super) Mutex<Timestamp>);

impl Clock for StillClock {
    fn now(&self) -> Timestamp {
        *lock(&self.0)
    }
}

impl Stage {
    /// Runs one step, given with the keys of a `[[step]]` table.
    ///
    /// Calls made directly to the gateway since the last step count as part of this one.
    pub async fn step(&mut self, step: Value) -> Result<StepReport, Error> {
        let place = self.scenario.top.outside();
        let table = StepTable::deserialize(step).map_err(|error| place.error(error))?;
        self.take(&table.check(self.scenario.cast(), place)?).await
    }

    /// Runs the steps in the scenario's file.
    pub async fn play(&mut self) -> Result<Report, Error> {
        let (started, mut steps) = (Instant::now(), Vec::new());
        for step in self.scenario.steps.clone() {
            steps.push(self.take(&step).await?);
        }
        Ok(Report {
            name: self.scenario.name().into(),
            file: self.scenario.path().into(),
            passed: steps.iter().all(|step| step.passed),
            seconds: started.elapsed().as_secs_f64(),
            steps,
            coverage: self.coverage.clone(),
        })
    }

    /// Checks the calls made directly to the gateway since the last step. The report fails if a
    /// policy faulted or a request had no reply.
    pub async fn finish(&mut self) -> Result<StepReport, Error> {
        let trail = self.catch_up(None).await?;
        let gave =
            StepResult::from_iter(trail.fault().map(|it| ("fault".into(), it.to_string().into())));
        let mismatches = Expect::default().compare(&gave, &self.double.desk.take());
        Ok(StepReport {
            number: self.steps_taken + 1,
            name: "after the last step".into(),
            line: None,
            passed: mismatches.is_empty(),
            gave: gave.into(),
            mismatches,
            problem: None,
        })
    }

    /// The gateway, for calling it directly or for a [`Server`](crate::Server).
    pub fn gateway(&self) -> &Gateway {
        &self.gateway
    }

    /// Each person's name and tokens.
    pub fn people(&self) -> impl Iterator<Item = (&str, &Tokens)> {
        self.people.iter().map(|(name, tokens)| (name.as_str(), tokens))
    }

    /// Which rules have fired so far.
    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// Lets running cards finish, and then removes the state.
    pub async fn close(self) {
        self.gateway.shutdown().await;
    }

    pub(super) async fn open(sandbox: &Sandbox, scenario: &Scenario) -> Result<Self, Error> {
        let state = TempDir::with_prefix("countersign-scenario-")
            .map_err(|error| Error::Invalid(format!("cannot make a temporary folder: {error}")))?;
        let double = Double::start(scenario).await?;
        let clock = Arc::new(StillClock(Mutex::new(scenario.time)));
        // Passkeys need a host name.
        let pages = url::Url::parse("http://localhost:8740")
            .map_err(|it| Error::Invalid(it.to_string()))?;
        let builder = set_up::builder(scenario, &double)?
            .served_at(pages)
            .scratch_state(state.path().join("state"))
            .sandbox(sandbox.clone())
            .clock(clock.clone());
        let config = builder.config.clone();
        let (gateway, policies) =
            tokio::join!(builder.open(), load_each(sandbox, scenario, &scenario.policies));
        let mut stage = Self {
            scenario: scenario.clone(),
            config,
            gateway: gateway?,
            double,
            clock,
            people: IndexMap::new(),
            policies: Vec::new(),
            ever_loaded: Vec::new(),
            cards: Vec::new(),
            evidence: None,
            keys: SeenKeys::default(),
            cursors: Default::default(),
            sandbox: sandbox.clone(),
            coverage: Coverage::default(),
            steps_taken: 0,
            seen: 0,
            _state: state,
        };
        stage.policies = stage.admit(&scenario.policies, policies?)?;
        for policy in &scenario.swapped_in {
            stage.swap(policy).await?;
        }
        stage.put_in_force().await?;
        if let Backend::Connector { replies, .. } = &scenario.backend {
            stage.keys.note_replies(replies);
        }
        stage.add_people().await?;
        Ok(stage)
    }

    pub(super) async fn load(
        &mut self,
        policies: &[Policy],
    ) -> Result<Vec<countersign_policy::Policy>, Error> {
        let loaded = load_each(&self.sandbox, &self.scenario, policies).await?;
        self.admit(policies, loaded)
    }

    /// Applies the scenario's mutation to `policies`, and checks the names in their settings.
    fn admit(
        &mut self,
        written: &[Policy],
        policies: Vec<countersign_policy::Policy>,
    ) -> Result<Vec<countersign_policy::Policy>, Error> {
        let mut loaded = Vec::new();
        for (written, policy) in written.iter().zip(policies) {
            let builtin = self.scenario.stand_in_for(written).unwrap_or(written).is_builtin();
            self.ever_loaded.push(policy.clone());
            let mutation = self.scenario.mutation.as_ref().filter(|it| it.applies_to(&policy));
            let Some(policy) = mutation.map_or(Some(policy), |it| it.mutant.clone()) else {
                continue;
            };
            // Settings may be shared by scenarios that each declare a part of the application.
            let settings = Vec::from_iter(StandardSettings::of(&policy, None, false));
            SetUp::of_application(&self.config, &Default::default())?
                .require_open(&settings, &self.double.catalog, None)
                .map_err(|error| written.error(error))?;
            self.coverage.note_loaded(&policy, builtin);
            loaded.push(policy);
        }
        Ok(loaded)
    }

    pub(super) async fn put_in_force(&self) -> Result<(), Error> {
        let mut all = LoadedPolicies { in_force: self.policies.clone(), ..Default::default() };
        if let Some(shipped) = &self.scenario.shipped {
            // With these, the gateway checks the settings' names at each call.
            let standard = self.policies.iter().map(|it| StandardSettings::of(it, None, false));
            all.standard = standard.flatten().collect();
            let monitored = shipped.monitored.iter().map(|it| it.load(None, &self.sandbox));
            all.monitored = monitored.collect::<Result<_, _>>()?;
        }
        self.gateway.engine.put_in_force(all).await
    }

    /// Waits until every confirmed card has run.
    pub(super) async fn settle(&self) {
        while self.gateway.engine.is_busy() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Waits for running cards, then reads the audit entries added since the last call.
    async fn catch_up(&mut self, step: Option<&String>) -> Result<Trail, Error> {
        self.settle().await;
        let trail = Trail::read(self.gateway.engine.store(), &mut self.seen).await?;
        self.coverage.note_fired(&trail);
        // Proposing a change again returns the same card, which becomes `last` again.
        let proposals = trail.entries().filter(|entry| {
            entry.event == Event::Call && entry.tool.as_deref() == Some(RUN_PROCESS)
        });
        self.cards.extend(proposals.filter_map(|entry| {
            Some(Proposed {
                id: entry.card.clone()?,
                person: entry.person.clone()?,
                step: step.cloned(),
            })
        }));
        Ok(trail)
    }

    async fn add_people(&mut self) -> Result<(), Error> {
        for (index, (name, table)) in self.scenario.people.iter().enumerate() {
            // Where the application cannot say who they are, their first name becomes their id.
            let id = table.id.as_ref().filter(|_| !self.config.identifies_people());
            let added_as = id.unwrap_or(name);
            let credential = match self.config.has_shared_account() {
                true => String::new(),
                false => RequestRecorder::credential(index),
            };
            let added = self.gateway.add_person(added_as, credential.into()).await;
            let unanswered = self.double.desk.take().into_iter().find(|it| !it.answered);
            let mut tokens = added.map_err(|error| {
                let cause = unanswered.map_or(error.to_string(), |it| {
                    format!("there is no reply to `{}`", it.request)
                });
                ConfigError::new(self.scenario.path(), format_args!("cannot add `{name}`: {cause}"))
            })?;
            if table.names_assistant() {
                let subject = table.subject(name);
                let issued =
                    self.gateway.issue_token(added_as, &subject.assistant, &subject.profile);
                let place = self.scenario.top.at("people").at(name);
                tokens.assistant = issued.await.map_err(|error| {
                    place.error(format_args!("cannot add the assistant of `{name}`: {error}"))
                })?;
            }
            self.people.insert(name.clone(), tokens);
        }
        Ok(())
    }

    async fn take(&mut self, step: &Step) -> Result<StepReport, Error> {
        // Pick up cards proposed over a socket first, so that the step can refer to them.
        let mut trail = self.catch_up(None).await?;
        let (mut gave, problem) = match self.act(step).await {
            Ok(gave) => (gave, None),
            Err(Stop::Cannot(problem)) => (StepResult::new(), Some(problem)),
            Err(Stop::Error(error)) => return Err(error),
        };
        trail.0.extend(self.catch_up(step.name.as_ref()).await?.0);
        gave.extend(trail.rule(step.action.process()).map(|it| ("rule".into(), it.into())));
        gave.extend(trail.fault().map(|it| ("fault".into(), it.to_string().into())));
        if let Some(kept) = &mut self.evidence {
            kept.extend(trail.0.into_iter().filter_map(|(_, evidence)| evidence));
        }

        let received = self.double.desk.take();
        let mismatches =
            if problem.is_none() { step.expect.compare(&gave, &received) } else { Vec::new() };
        self.keys.note(step, &gave, &self.double.catalog);
        let problem =
            problem.or_else(|| mismatches.is_empty().then(|| self.proves_nothing(step, &gave))?);
        gave.insert("requests".into(), json!(received));
        gave.insert("writes".into(), json!(Vec::from_iter(received.iter().filter(|it| it.writes))));

        self.steps_taken += 1;
        let passed = problem.is_none() && mismatches.is_empty();
        Ok(StepReport {
            number: self.steps_taken,
            name: step.name.clone().unwrap_or_else(|| step.action.summary()),
            line: if passed { None } else { step.place.error("").line() },
            passed,
            gave: gave.into(),
            mismatches,
            problem,
        })
    }

    /// Returns an error message if `step` met its expectations for the wrong reason.
    fn proves_nothing(&self, step: &Step, gave: &StepResult) -> Option<String> {
        // Looking at a refused card does not count as a refusal.
        let is_look = matches!(step.action, Action::Card { answer: Answer::Look, .. })
            && gave.contains_key("card");
        let overlooked = step.expect.overlooks_refusal(gave).filter(|_| !is_look);
        overlooked.or_else(|| self.keys.unknown_in(step, gave, &self.double.catalog))
    }
}

/// Loads `policies`, or the stand-ins that `scenario` has for them.
async fn load_each(
    sandbox: &Sandbox,
    scenario: &Scenario,
    policies: &[Policy],
) -> Result<Vec<countersign_policy::Policy>, Error> {
    let (mut loaded, mut names) = (Vec::new(), HashSet::new());
    for policy in policies {
        if !names.insert(policy.name()) {
            let twice = policy.error(format_args!("two policies are called `{}`", policy.name()));
            return Err(twice.with_help(Some("give one a `name`")).into());
        }
        let (policy, stand_in, sandbox) =
            (policy.clone(), scenario.stand_in_for(policy).cloned(), sandbox.clone());
        let allows_stale = scenario.allows_stale;
        let current = scenario.current.clone().unwrap_or_default();
        // Compiling is slow enough to block other scenarios.
        let policy = tokio::task::spawn_blocking(move || {
            if !allows_stale {
                stand_in.as_ref().unwrap_or(&policy).require_current(&current)?;
            }
            policy.load(stand_in.as_ref(), &sandbox)
        });
        loaded.push(policy.await.map_err(|error| Error::Invalid(error.to_string()))??);
    }
    Ok(loaded)
}

impl std::fmt::Debug for Stage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scenario = self.scenario.name();
        formatter.debug_struct("Stage").field("scenario", &scenario).finish_non_exhaustive()
    }
}
