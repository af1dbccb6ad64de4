//! Every switch is stored twice. One changed bit could otherwise turn a switch on, or make it name
//! something else, and nothing would show it.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::switch::Switch;
use sqlx::{Any, AssertSqlSafe, Executor};

use crate::columns::variant;
use crate::damage::DamagedRow;
use crate::db::Db;
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::error::{Cause, StoreError};

const COPIES: &str = "switch_copies";
const TABLES: [&str; 2] = ["switches", COPIES];

/// An application's id, and its switch.
pub(crate) type Key = (String, Switch);

pub(crate) struct Positions {
    /// A switch is on only if both of its rows say so.
    pub(crate) set: BTreeMap<Key, bool>,
    /// Set if both tables have a row that names no switch, so that anything may have been off.
    pub(crate) unknown: Option<StoreError>,
    is_damaged: bool,
}

impl Db {
    pub(crate) async fn read_switches<'e>(
        &self,
        executor: impl Executor<'e, Database = Any>,
    ) -> Result<Positions, StoreError> {
        // One statement, so that both tables are seen at the same moment.
        let select = self.select(
            &["kind", "name", "tenant", "is_on", "is_copy", "application"],
            "FROM (SELECT kind, name, tenant, is_on, 0 AS is_copy, application FROM switches UNION ALL
                   SELECT kind, name, tenant, is_on, 1, application FROM switch_copies) AS both_tables",
        );
        let (mut found, mut unreadable) = (BTreeMap::<Key, Vec<_>>::new(), BTreeSet::new());
        for row in select.fetch_all(executor).await? {
            match switch_in(&row) {
                Ok(switch) => found.entry(switch).or_default().push(row.number(3).ok()),
                Err(_) => {
                    let table = if row.number(4)? == 0 { "switches" } else { COPIES };
                    let id = format!("{} {} {}", row.lossy(0), row.lossy(1), row.lossy(2));
                    self.report(&DamagedRow::new(table, id.trim_end(), None));
                    unreadable.insert(table);
                }
            }
        }
        let (mut set, mut is_damaged) = (BTreeMap::new(), !unreadable.is_empty());
        for (key, positions) in found {
            let switch = &key.1;
            let is_on = positions == [Some(1); 2];
            if !is_on && positions != [Some(0); 2] {
                let tenant = switch.tenant.as_deref().unwrap_or_default();
                let id = format!("{} {} {tenant}", switch.kind.as_str(), switch.name);
                self.report(&DamagedRow::new("switches", id.trim_end(), None));
                is_damaged = true;
            }
            set.insert(key, is_on);
        }
        let unknown = (unreadable.len() == TABLES.len()).then(|| Cause::SwitchLost.into());
        Ok(Positions { set, unknown, is_damaged })
    }
}

impl Write<'_> {
    /// Sets both rows of `switch`, after rewriting any damaged switches as they are read.
    pub(crate) async fn put_both(
        &mut self,
        switch: &Key,
        position: Option<bool>,
    ) -> Result<(), StoreError> {
        let db = self.db;
        let Positions { set, is_damaged, .. } = db.read_switches(self.sql()).await?;
        for table in TABLES.into_iter().filter(|_| is_damaged) {
            sqlx::query(AssertSqlSafe(format!("DELETE FROM {table}"))).execute(self.sql()).await?;
            for (switch, is_on) in &set {
                self.put_switch(table, switch, Some(*is_on)).await?;
            }
        }
        for table in TABLES {
            self.put_switch(table, switch, position).await?;
        }
        Ok(())
    }

    async fn put_switch(
        &mut self,
        table: &str,
        (application, Switch { kind, name, tenant }): &Key,
        position: Option<bool>,
    ) -> Result<(), StoreError> {
        let naming = |sql: String| {
            let query = sqlx::query(AssertSqlSafe(sql)).bind(kind.as_str()).bind(name);
            query.bind(tenant.as_deref().unwrap_or_default()).bind(application)
        };
        let delete = format!(
            "DELETE FROM {table} WHERE kind = $1 AND name = $2 AND tenant = $3 AND application = $4"
        );
        naming(delete).execute(self.sql()).await?;
        if let Some(is_on) = position {
            let insert = naming(format!("INSERT INTO {table} VALUES ($1, $2, $3, $5, $4)"));
            insert.bind(i64::from(is_on)).execute(self.sql()).await?;
        }
        Ok(())
    }
}

fn switch_in(row: &RawRow) -> Result<Key, StoreError> {
    let tenant = Some(row.text(2)?).filter(|tenant| !tenant.is_empty());
    Ok((row.text(5)?, Switch { kind: variant(row.text(0)?)?, name: row.text(1)?, tenant }))
}
