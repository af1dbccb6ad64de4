//! The switches that the operator has set.

use std::collections::BTreeMap;

use countersign_core::scope::Scope;
use countersign_core::switch::Switch;
use sqlx::{Any, Executor};

use crate::columns::variant;
use crate::db::Db;
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::{Cause, StoreError};
use crate::switch_copies::Key;

#[derive(Clone, Copy)]
pub struct Switches<'a> {
    pub(crate) db: &'a Db,
    pub(crate) scope: &'a Scope,
}

impl Db {
    pub(crate) async fn are_writes_stopped<'e>(
        &self,
        executor: impl Executor<'e, Database = Any>,
    ) -> Result<bool, StoreError> {
        let all = self.switches_of(&Scope::default(), executor).await?;
        Ok(all.get(&Switch::all_writes()) == Some(&false))
    }

    async fn switches_of<'e>(
        &self,
        scope: &Scope,
        executor: impl Executor<'e, Database = Any>,
    ) -> Result<BTreeMap<Switch, bool>, StoreError> {
        let positions = self.read_switches(executor).await?;
        let all = positions.unknown.map_or(Ok(positions.set), Err)?.into_iter();
        let own = all.filter(|(key, _)| *key == key_of(scope, &key.1));
        Ok(own.map(|((_, switch), is_on)| (switch, is_on)).collect())
    }
}

/// The switch that stops all writes is one for all applications.
fn key_of(scope: &Scope, switch: &Switch) -> Key {
    let is_common = *switch == Switch::all_writes();
    (if is_common { String::new() } else { scope.id.clone() }, switch.clone())
}

impl Switches<'_> {
    /// Every switch that is set. A damaged one is off.
    pub async fn all(self) -> Result<BTreeMap<Switch, bool>, StoreError> {
        self.db.switches_of(self.scope, &self.db.readers).await
    }

    /// Whether the operator has stopped all changes.
    pub async fn are_writes_stopped(self) -> Result<bool, StoreError> {
        self.db.are_writes_stopped(&self.db.readers).await
    }

    /// Changes whenever a switch does.
    pub async fn version(self) -> Result<i64, StoreError> {
        Ok(sqlx::query_scalar("SELECT switches_version FROM store")
            .fetch_one(&self.db.readers)
            .await?)
    }

    /// Sets `switch`. `None` resets it to follow the global switch or the configuration.
    pub async fn set(self, switch: &Switch, position: Option<bool>) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        write.set_switch(self.scope, switch, position).await?;
        write.commit().await
    }
}

impl Write<'_> {
    /// Reapplies the switch change that `entry` records.
    pub(crate) async fn repeat_switch(
        &mut self,
        scope: &Scope,
        entry: Entry,
    ) -> Result<(), StoreError> {
        let named = entry.switch.as_deref().and_then(|switch| switch.split_once(' '));
        let (kind, name) = named.ok_or(Cause::Damaged)?;
        let switch =
            Switch { kind: variant(kind.into())?, name: name.into(), tenant: entry.tenant };
        let position = entry.outcome.filter(|it| it != "reset").map(|it| it == "on");
        self.set_switch(scope, &switch, position).await
    }

    async fn set_switch(
        &mut self,
        scope: &Scope,
        switch: &Switch,
        position: Option<bool>,
    ) -> Result<(), StoreError> {
        self.put_both(&key_of(scope, switch), position).await?;
        if *switch == Switch::all_writes() && position == Some(false) {
            // These stay stopped even if writes resume before their next step.
            let stop =
                "UPDATE cards SET is_stopped = 1 WHERE due_at IS NOT NULL AND status = 'running'";
            sqlx::query(stop).execute(self.sql()).await?;
        }
        sqlx::query("UPDATE store SET switches_version = switches_version + 1")
            .execute(self.sql())
            .await?;
        let outcome = position.map_or("reset", |is_on| if is_on { "on" } else { "off" });
        self.audit_in(
            &scope.id,
            Entry {
                switch: Some(format!("{} {}", switch.kind.as_str(), switch.name)),
                application: scope.name.clone().filter(|_| *switch != Switch::all_writes()),
                tenant: switch.tenant.clone(),
                outcome: Some(outcome.into()),
                ..Entry::new(Event::Switch)
            },
        )
        .await
        .map(drop)
    }
}
