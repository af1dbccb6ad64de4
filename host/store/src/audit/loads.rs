//! Records which policies a gateway has loaded.

use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::evidence::PolicyDigests;
use countersign_core::scope::Scope;

use crate::audit::Audit;
use crate::damage::InRow;
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::StoreError;

/// Matches the entries written by [`Audit::note_unbound`], the only loads that name a connector.
const NAMES_CONNECTOR: &str = r#"%"connector":"%"#;

const COLUMNS: &[&str] = &["audit_seq", "COALESCE(pruned_entry, entry)", "problem"];

impl Audit<'_> {
    /// Records that `policies` and `set_up` are in force. `problem` says why a new set was refused.
    pub async fn note_policies(
        self,
        policies: Arc<[PolicyDigests]>,
        set_up: Digest,
        problem: Option<String>,
    ) -> Result<(), StoreError> {
        let outcome = Some(if problem.is_some() { "refused" } else { "ok" }.into());
        let (policies, set_up) = (Some(policies), Some(set_up));
        let entry = Entry { policies, set_up, outcome, ..Entry::new(Event::Load) };
        self.note_load(entry, problem).await
    }

    /// Records the unbound restrictions (those that name something nonexistent) for `policies` and
    /// `connector`, one per line. Does nothing if the latest record is the same.
    pub async fn note_unbound(
        self,
        policies: &Arc<[PolicyDigests]>,
        (scope, connector): (&Scope, Digest),
        lines: &[String],
    ) -> Result<(), StoreError> {
        let problem = (!lines.is_empty()).then(|| lines.join("\n"));
        if self.last_unbound(Some(policies), (scope, connector)).await?.and_then(|it| it.1)
            == problem
        {
            return Ok(());
        }
        let outcome = Some(if problem.is_some() { "unbound" } else { "bound" }.into());
        let (policies, connector) = (Some(Arc::clone(policies)), Some(connector));
        let application = scope.name.clone();
        let entry = Entry { application, policies, connector, outcome, ..Entry::new(Event::Load) };
        self.note_load(entry, problem).await
    }

    /// The latest [`Audit::note_unbound`] record for `connector` and, if given, `policies`.
    pub async fn last_unbound(
        self,
        policies: Option<&[PolicyDigests]>,
        (scope, connector): (&Scope, Digest),
    ) -> Result<Option<(Entry, Option<String>)>, StoreError> {
        let select = self.db.select(
            COLUMNS,
            "FROM policy_loads LEFT JOIN audit ON seq = audit_seq
             WHERE COALESCE(pruned_entry, entry) LIKE $1 ORDER BY audit_seq DESC",
        );
        for row in select.bind(NAMES_CONNECTOR).fetch_all(&self.db.readers).await? {
            let Some((entry, problem)) = self.db.unless_damaged(load_in(&row))? else { continue };
            let is_of_policies = policies.is_none() || entry.policies.as_deref() == policies;
            if is_of_policies
                && entry.connector == Some(connector)
                && entry.application == scope.name
            {
                return Ok(Some((entry, problem)));
            }
        }
        Ok(None)
    }

    async fn note_load(self, entry: Entry, problem: Option<String>) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        let seq = write.audit(entry).await?;
        sqlx::query("INSERT INTO policy_loads (audit_seq, problem) VALUES ($1, $2)")
            .bind(seq)
            // The problem may quote file contents, and PostgreSQL text cannot hold a NUL.
            .bind(problem.map(|it| it.replace('\0', "\u{FFFD}")))
            .execute(write.sql())
            .await?;
        write.commit().await
    }

    /// The latest entry of [`Audit::note_policies`], and its problem.
    pub async fn last_load(self) -> Result<Option<(Entry, Option<String>)>, StoreError> {
        let select = self.db.select(
            COLUMNS,
            "FROM policy_loads LEFT JOIN audit ON seq = audit_seq
             WHERE COALESCE(pruned_entry, entry) NOT LIKE $1 ORDER BY audit_seq DESC LIMIT 1",
        );
        let row = select.bind(NAMES_CONNECTOR).fetch_optional(&self.db.readers).await?;
        row.as_ref().map(load_in).transpose()
    }
}

impl Write<'_> {
    /// Deletes load records up to entry `through`, except those that `status` reads: the latest
    /// load, and the latest unbound record for its policies with each connector.
    pub(crate) async fn prune_loads(&mut self, through: i64) -> Result<(), StoreError> {
        let keep_entries =
            "UPDATE policy_loads SET pruned_entry = (SELECT entry FROM audit WHERE seq = audit_seq)
             WHERE audit_seq <= $1 AND pruned_entry IS NULL";
        sqlx::query(keep_entries).bind(through).execute(self.sql()).await?;
        let select = self.db.select(
            COLUMNS,
            "FROM policy_loads LEFT JOIN audit ON seq = audit_seq
             WHERE COALESCE(pruned_entry, entry) IS NOT NULL ORDER BY audit_seq DESC",
        );
        let mut loads = Vec::new();
        for row in select.fetch_all(self.sql()).await? {
            if let Some((entry, _)) = self.db.unless_damaged(load_in(&row))? {
                loads.push((
                    row.number(0)?,
                    entry.policies,
                    entry.connector.map(|it| (it, entry.application)),
                ));
            }
        }
        let in_force = loads.iter().find(|(.., connector)| connector.is_none()).map(|it| &it.1);
        let mut kept = Vec::new();
        for (seq, policies, connector) in &loads {
            if in_force.is_none_or(|it| it == policies) && !kept.contains(connector) {
                kept.push(connector.clone());
            } else if *seq <= through {
                let delete = sqlx::query("DELETE FROM policy_loads WHERE audit_seq = $1");
                delete.bind(*seq).execute(self.sql()).await?;
            }
        }
        Ok(())
    }
}

/// The entry and the problem in a row of [`COLUMNS`].
fn load_in(row: &RawRow) -> Result<(Entry, Option<String>), StoreError> {
    let read = || {
        Ok::<_, StoreError>((serde_json::from_str(&row.text(1)?)?, row.optional(2, RawRow::text)?))
    };
    read().in_row("policy_loads", row.lossy(0), None)
}
