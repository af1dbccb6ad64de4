//! The hook's audit log. It uses the gateway's store format, in a separate state folder.

use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::evidence::{Decision, Evidence, Question};
use countersign_core::policy::Subject;
use countersign_policy::Sandbox;
use countersign_store::{
    Entry, Event, KeySource, Spool, StateError, StateFolder, Store, StoreError, StoreOptions,
    SystemClock, random_id,
};

use super::config::HookConfig;
use super::judge::Judged;
use super::{HookError, Options};
use crate::SetupError;

/// What the store is bound to, in place of an application's address.
const ADDRESS: &str = "countersign:hook";

pub(super) fn record(
    state: Option<PathBuf>,
    caller: String,
    judged: Judged,
) -> Result<(), SetupError> {
    let folder = StateFolder::open(&state.ok_or(StateError::NoHome)?)?;
    let (policies, entry) = (judged.policies.clone(), judged.entry(caller)?);
    let mut spool = Spool::lock(&folder)?;
    for policy in policies.policies() {
        spool.keep(policy.digest(), || policy.component().to_vec())?;
        spool.keep(policy.settings_digest(), || policy.settings_json())?;
    }
    spool.append(entry)?;
    if spool.is_due() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime =
            runtime.map_err(|error| SetupError::Invalid(format!("no runtime: {error}")))?;
        let store = runtime.block_on(open_and_drain(&folder, spool))?;
        runtime.block_on(store.close());
    }
    Ok(())
}

/// Opens the hook's store for the `audit` commands, after moving spooled entries into the chain.
pub async fn open_log(options: &Options) -> Result<(Store, Sandbox), SetupError> {
    let path = match &options.state {
        Some(path) => path.clone(),
        None => HookConfig::find(options)?.state.ok_or(StateError::NoHome)?,
    };
    if !Spool::is_in(&path) {
        return Err(SetupError::Invalid(format!(
            "the hook has logged nothing in {}",
            path.display()
        )));
    }
    let folder = StateFolder::open(&path)?;
    let store = open_and_drain(&folder, Spool::lock(&folder)?).await?;
    Ok((store, countersign_policy::sandbox(Some(folder.cache()))?))
}

async fn open_and_drain(folder: &StateFolder, spool: Spool) -> Result<Store, SetupError> {
    let clock = Arc::new(SystemClock);
    let options = StoreOptions {
        folder,
        postgres: None,
        key: &KeySource::Folder,
        applications: &[countersign_store::Configured::single(ADDRESS)],
        clock,
        is_scratch: false,
    };
    let store = Store::open(options).await?;
    let nothing = empty_catalog()?;
    store.audit().keep(Digest::of(&nothing), || nothing).await?;
    spool.drain_into(&store).await?;
    Ok(store)
}

impl Judged {
    /// Builds the audit entry. `caller` is the agent's name and the event's.
    pub fn entry(self, caller: String) -> Result<Entry, StoreError> {
        let Self { verdict, event, policies, runs } = self;
        let mut entry = Entry { hook: Some(caller), ..Entry::new(Event::Hook) };
        let (outcome, answer) = match verdict {
            Ok(opinions) => {
                entry.rule = opinions.rule();
                (opinions.stance().name(), Some(Ok(vec![opinions.summary()])))
            }
            Err(HookError::Policy(fault)) => {
                entry.fault = Some(fault.clone());
                ("policy_fault", Some(Err(fault)))
            }
            Err(HookError::Input(_)) => ("bad_input", None),
            Err(HookError::Setup(_)) => ("bad_configuration", None),
            Err(HookError::Deadline) => ("deadline", None),
            Err(HookError::Crashed) => ("crashed", None),
        };
        entry.outcome = Some(outcome.into());

        let Some((event, answer)) = event.zip(answer) else { return Ok(entry) };
        let event = event.without_secrets();
        entry.tool =
            event.tool.as_ref().map(|tool| countersign_core::text::cut(&tool.name, 128).into());
        entry.fuel = Some(runs.iter().map(|run| run.fuel).sum());
        entry.policies = Some(countersign_policy::decision::digests(
            policies.policies().iter().map(|it| (it, false)),
        ));
        let question = Question::AgentHook(Box::new(event));
        entry.evidence_json = Some(serde_json::to_vec(&Evidence {
            salt: random_id()?,
            subject: Subject::default(),
            catalog: Digest::of(empty_catalog()?),
            decisions: vec![Decision { question, answer, runs, monitored: Vec::new() }],
        })?);
        Ok(entry)
    }
}

fn empty_catalog() -> Result<Vec<u8>, StoreError> {
    Ok(serde_json::to_vec(&Catalog::default())?)
}
