//! Showing and setting switches.

use std::collections::BTreeSet;

use countersign_core::switch::{Switch, SwitchKind, Switches};
use countersign_core::text;
use countersign_engine::Error;
use countersign_files::did_you_mean;
use countersign_gateway::tooling::binding::SetUp;
use serde::Serialize;

use super::Operator;

/// The state of one switch.
#[derive(Debug, Serialize)]
pub struct Position {
    /// Which of several applications has it. The switch that stops all writes belongs to none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    #[serde(flatten)]
    pub switch: Switch,
    pub on: bool,
    /// Whether the operator set it. Otherwise it follows the global switch or its default.
    pub set: bool,
}

impl Operator {
    /// Every switch's state for `tenant`. Without a tenant, lists global and per-tenant switches.
    pub async fn switches(&self, tenant: Option<&str>) -> Result<Vec<Position>, Error> {
        let mut all = Vec::<Position>::new();
        for own in self.each_application() {
            for position in own.own_switches(tenant).await? {
                let is_common =
                    |it: &Position| it.application.is_none() && it.switch == position.switch;
                if position.switch.kind != SwitchKind::AllWrites || !all.iter().any(is_common) {
                    all.push(position);
                }
            }
        }
        Ok(all)
    }

    async fn own_switches(&self, tenant: Option<&str>) -> Result<Vec<Position>, Error> {
        let switches = Switches {
            tools_on: self.gateway()?.0.tools_on(),
            set: self.store.switches().all().await?,
        };
        let mut all = BTreeSet::new();
        for kind in [SwitchKind::Tools, SwitchKind::Writes, SwitchKind::Process] {
            let names = self.names(kind).unwrap_or_default().into_iter();
            all.extend(names.map(|name| Switch {
                kind,
                name: name.into(),
                tenant: tenant.map(Into::into),
            }));
        }
        all.extend(switches.set.keys().filter_map(|switch| match (tenant, &switch.tenant) {
            (Some(tenant), None) => Some(Switch { tenant: Some(tenant.into()), ..switch.clone() }),
            (Some(tenant), Some(other)) if tenant != other => None,
            _ => Some(switch.clone()),
        }));
        let position = |switch: Switch| Position {
            application: (self.application().map(String::from))
                .filter(|_| switch.kind != SwitchKind::AllWrites),
            on: switches.is_on(switch.kind, &switch.name, switch.tenant.as_deref()),
            set: switches.set.contains_key(&switch),
            switch,
        };
        Ok(all.into_iter().map(position).collect())
    }

    /// Sets `switch`, or resets it with `None`. Takes effect on every gateway's next call.
    pub async fn set_switch(&self, switch: &Switch, on: Option<bool>) -> Result<(), Error> {
        let config = &self.gateway()?.0;
        config.require_one("--application")?;
        let Switch { kind, name, tenant } = switch;
        if [Some(name), tenant.as_ref()]
            .into_iter()
            .flatten()
            .any(|it| it.is_empty() || text::one_line(it) != *it)
        {
            return Err(Error::Invalid(
                "a name or a tenant must be one line of visible text".into(),
            ));
        }
        // A switch for something that was removed from the connector can still be reset.
        let is_leftover = on.is_none() && self.store.switches().all().await?.contains_key(switch);
        if let Some(known) =
            self.names(*kind).filter(|known| !is_leftover && !known.contains(name.as_str()))
        {
            let what = match kind {
                SwitchKind::Tools => "entity with read tools",
                SwitchKind::Writes => "entity that a process changes",
                SwitchKind::Process | SwitchKind::AllWrites => "process",
            };
            let hint = did_you_mean(name, known)
                .unwrap_or_else(|| "`countersign switch` lists them".into());
            return Err(Error::Invalid(format!(
                "the connector has no {what} called `{name}`; {hint}"
            )));
        }
        if tenant.is_some()
            && !is_leftover
            && !SetUp::of_connector(config, None, &Default::default())?.has_tenants()
        {
            return Err(Error::Invalid(
                "nothing gives people a tenant, so this switch would hold for nobody; give \
                 `tenant` in the connector's [whoami], or another source in [facts]"
                    .into(),
            ));
        }
        self.store.bind_applications().await?;
        Ok(self.store.switches().set(switch, on).await?)
    }

    /// Stops all changes on every gateway, including the rest of each running card, or lifts that.
    pub async fn stop_writes(&self, is_stopped: bool) -> Result<(), Error> {
        Ok(self.store.switches().set(&Switch::all_writes(), Some(!is_stopped)).await?)
    }

    /// Whether all changes are stopped.
    pub async fn are_writes_stopped(&self) -> Result<bool, Error> {
        Ok(self.store.switches().are_writes_stopped().await?)
    }

    /// The valid names for switches of this `kind`, if the connector declares a catalog.
    fn names(&self, kind: SwitchKind) -> Option<BTreeSet<&str>> {
        let catalog = self.declared.as_ref()?;
        let names: Vec<&String> = match kind {
            SwitchKind::Tools => catalog.tools().map(|tool| &tool.entity).collect(),
            SwitchKind::Writes => {
                catalog.processes().flat_map(|it| it.entity.iter().chain(&it.creates)).collect()
            }
            SwitchKind::Process => catalog.processes().map(|process| &process.name).collect(),
            SwitchKind::AllWrites => Vec::new(),
        };
        Some(names.into_iter().map(String::as_str).collect())
    }
}
