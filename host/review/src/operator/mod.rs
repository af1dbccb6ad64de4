//! Operator commands for people, switches, the audit log and the key. Assistants cannot call them.

mod erase;
mod export;
mod list;
mod monitor;
mod open;
mod passkeys;
mod people;
mod prune;
mod records;
mod replay;
mod selection;
mod serials;
mod storage;
mod story;
mod switches;
mod verify;

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::evidence::PolicyDigests;
use countersign_engine::Error;
use countersign_engine::connector::{Application, Caller};
use countersign_gateway::Config;
use countersign_policy::Sandbox;
use countersign_store::{Head, KeySource, Store};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use countersign_store::{Backlog, Break, Progress, Pruned, StoreSize, Verified};

pub use self::erase::{Erased, Erasure};
pub use self::export::{Exported, verify_export};
pub use self::list::Listed;
pub use self::monitor::{MonitorLine, MonitorReport};
pub use self::open::{Copied, OpenOperator};
pub use self::replay::{CandidateUse, Finding, Replayed};
pub use self::selection::Selection;
pub use self::story::{
    Act, ApprovalState, CardContent, Judged, Retention, SentRequest, Story, StoryEntry,
};
pub use self::switches::Position;

/// Administrative access to a store, for anyone who has the configuration and the state folder.
pub struct Operator {
    /// `None` for the hook's store.
    pub(crate) gateway: Option<(Config, Arc<dyn Application>)>,
    /// What the connector file declares. An application that describes itself declares nothing.
    pub(crate) declared: Option<Arc<Catalog>>,
    pub(crate) store: Store,
    pub(crate) sandbox: Sandbox,
    /// For a whole configuration of several, the same access to each of them.
    applications: Vec<Self>,
}

/// The policy state that a gateway last recorded.
#[derive(Debug, Serialize)]
pub struct Status {
    /// When it was recorded.
    pub at: Timestamp,
    /// The policies in force, and those monitored.
    pub policies: Vec<PolicyDigests>,
    /// The first that applies: why a reload was refused, that the files on disk need a restart, or
    /// the first of `unbound`.
    pub problem: Option<String>,
    /// Restrictions that were found, during a call, to name something nonexistent.
    pub unbound: Vec<String>,
}

impl Operator {
    /// Opens the hook's store, which is only a log.
    pub async fn of_hook(
        options: &countersign_hook::Options,
    ) -> Result<Self, countersign_hook::SetupError> {
        let (store, sandbox) = countersign_hook::open_log(options).await?;
        Ok(Self { gateway: None, declared: None, store, sandbox, applications: Vec::new() })
    }

    pub(crate) fn gateway(&self) -> Result<&(Config, Arc<dyn Application>), Error> {
        self.gateway.as_ref().ok_or_else(|| Error::Invalid("this store is only a log".into()))
    }

    /// Each application that this covers. A single one is `self`.
    fn each_application(&self) -> &[Self] {
        if self.applications.is_empty() { std::slice::from_ref(self) } else { &self.applications }
    }

    /// The name of its application, if it is for one of several.
    fn application(&self) -> Option<&str> {
        self.store.scope().name.as_deref()
    }

    /// Whether the policy called `name` is for this application, or for all.
    fn is_under(&self, name: &str) -> bool {
        let owner = self.gateway.as_ref().and_then(|(config, _)| config.owner_of_policy(name));
        owner.zip(self.application()).is_none_or(|(owner, own)| owner == own)
    }

    /// `None` if no gateway has served from this store.
    pub async fn status(&self) -> Result<Option<Status>, Error> {
        let (loaded, refused) = self.store.audit().last_load().await?.unzip();
        let policies = loaded.as_ref().and_then(|entry| entry.policies.as_deref());
        let (mut found, mut unbound) = (None, Vec::new());
        for own in self.each_application() {
            let Some((_, application)) = &own.gateway else { continue };
            let connector = (own.store.scope(), application.digest());
            let (entry, lines) =
                self.store.audit().last_unbound(policies, connector).await?.unzip();
            let prefix = own.application().map(|name| format!("{name}: ")).unwrap_or_default();
            let lines = lines.flatten().unwrap_or_default();
            unbound.extend(lines.lines().map(|line| format!("{prefix}{line}")));
            found = found.or(entry);
        }
        let own = |all: &[PolicyDigests]| {
            all.iter().filter(|policy| self.is_under(&policy.name)).cloned().collect()
        };
        let on_disk =
            self.gateway.as_ref().map(|(config, _)| config.set_up_digest()).transpose()?;
        let in_force = loaded.as_ref().and_then(|entry| entry.set_up);
        let restart = in_force.zip(on_disk).filter(|(in_force, on_disk)| in_force != on_disk).map(|_| {
            "the configuration outside its policies, or a connector file, is not the one in force, \
             which takes a restart"
                .to_owned()
        });
        Ok(loaded.or(found).map(|entry| Status {
            at: entry.at,
            policies: own(entry.policies.as_deref().unwrap_or_default()),
            problem: refused.flatten().or(restart).or_else(|| unbound.first().cloned()),
            unbound,
        }))
    }

    pub async fn store_size(&self) -> Result<StoreSize, Error> {
        Ok(self.store.size().await?)
    }

    /// The notices that have not been delivered.
    pub async fn notices(&self) -> Result<Backlog, Error> {
        Ok(self.store.notices().backlog().await?)
    }

    /// The configured `retention_days`.
    pub fn retention_days(&self) -> Option<u16> {
        Some(self.gateway.as_ref()?.0.retention_days?.get())
    }

    pub async fn close(self) {
        self.store.close().await;
    }

    /// The person with this name or id, as the application knows them now.
    pub(crate) async fn caller(&self, name: &str) -> Result<Caller, Error> {
        let id = self.person_id(name).await?;
        let unknown = || {
            Error::Invalid(format!(
                "nobody is called `{name}`; `countersign person add` adds a person"
            ))
        };
        let mut holder =
            self.store.people().holder_with_id(&id, "operator").await?.ok_or_else(unknown)?;
        let (config, application) = self.gateway()?;
        if holder.term.is_due(self.store.now())
            && let Some(connect) = config.open_connect()?
        {
            holder = connect.renew(&self.store, holder).await?.ok_or_else(unknown)?;
        }
        let account = config.account()?;
        let credential = account.shared_credential().or(holder.credential.as_ref()).cloned();
        let credential = credential.ok_or_else(|| {
            let application = self.application().unwrap_or("the application");
            Error::Invalid(format!("{name} has not connected {application}"))
        })?;
        let identity = account.identify(&**application, &holder, &credential).await?;
        let identity = config.facts.apply(
            &holder.person,
            identity,
            holder.claims.as_ref().map(|it| &*it.facts),
        )?;
        Ok(Caller::new(identity, credential))
    }

    /// The settings of the policy `name` as a gateway last loaded them. Null if it was not in
    /// force.
    pub(crate) async fn served_settings(&self, name: &str) -> Result<Option<Value>, Error> {
        let Some(Status { policies, .. }) = self.status().await? else { return Ok(None) };
        let Some(policy) = policies.iter().find(|it| it.name == name && !it.monitor) else {
            return Ok(Some(Value::Null));
        };
        let settings = self
            .store
            .audit()
            .artifact(policy.settings)
            .await?
            .and_then(|it| serde_json::from_slice(&it).ok());
        settings
            .map(Some)
            .ok_or_else(|| Error::Invalid(format!("the stored settings of `{name}` are damaged")))
    }

    /// The id of the person with this name or id. One who has been removed is known only by id.
    pub(crate) async fn person_id(&self, name_or_id: &str) -> Result<String, Error> {
        match self.store.people().people_called(name_or_id).await?.as_slice() {
            [] => Ok(name_or_id.into()),
            [id] => Ok(id.clone()),
            _ => Err(Error::Invalid(format!(
                "`{name_or_id}` is one person's name and another's id; rename the first"
            ))),
        }
    }
}
