//! Finding overdue cards, whose damage must not stop everyone's cards from being looked at.

use std::time::Duration;

use countersign_core::card::CardStatus;
use jiff::Timestamp;

use crate::cards::Cards;
use crate::cards::lease::LEASE;
use crate::columns::{after, variant};
use crate::damage::{DamagedRow, InRow};
use crate::db::raw::RawRow;
use crate::error::StoreError;

/// More than any card can be given. SQLite sorts what is not a number later still.
const NEVER: Duration = Duration::from_secs(2 * u32::MAX as u64);

impl Cards<'_> {
    /// The rows of the cards that are due `now`, or would never be. Each part has an index.
    pub(crate) async fn due_rows(self, now: Timestamp) -> Result<Vec<RawRow>, StoreError> {
        let select = self.db.select(
            &["id", "person", "status", "due_at", "expires_at"],
            "FROM (SELECT id, person, status, due_at, expires_at FROM cards WHERE due_at <= $1
             UNION ALL SELECT id, person, status, due_at, expires_at FROM cards WHERE due_at > $2
             UNION ALL SELECT id, person, status, due_at, expires_at FROM cards
             WHERE status IN ('awaiting_confirmation', 'awaiting_approval') AND expires_at <= $1
             AND COALESCE(due_at, $2) BETWEEN $1 + 1 AND $2) AS due",
        );
        let select = select.bind(now.as_millisecond()).bind(after(now, NEVER));
        Ok(select.fetch_all(&self.db.readers).await?)
    }

    /// The id, person and status in `row`, if that is a card that is pending or running.
    ///
    /// Only those are ever due, so any other status is damage. One that cannot be read becomes
    /// `running`, to be interrupted: the card then never runs, and its receipts say what was sent.
    /// With a damaged time, a pending card is due `now`, and a running one gets a new lease.
    pub(crate) async fn overdue(
        self,
        row: &RawRow,
        now: Timestamp,
    ) -> Result<Option<(String, String, CardStatus)>, StoreError> {
        let person = row.lossy(1);
        let id = row.text(0).in_row("cards", row.lossy(0), Some(&person));
        let Some(id) = self.db.unless_damaged(id)? else { return Ok(None) };
        let due_at = row.number(3).ok().filter(|at| *at <= now.as_millisecond());
        let make_due = |at| {
            let update = "UPDATE cards SET due_at = $2 WHERE id = $1 AND status = $3";
            sqlx::query(update).bind(&id).bind(at).bind(row.lossy(2))
        };
        let (repair, status) = match row.text(2).and_then(variant::<CardStatus>) {
            Ok(status) if status.is_final() => (make_due(None), None),
            Ok(CardStatus::Running) if due_at.is_none() => {
                (make_due(Some(after(now, LEASE))), None)
            }
            Ok(status @ (CardStatus::AwaitingConfirmation | CardStatus::AwaitingApproval))
                if due_at.is_none() || due_at != row.number(4).ok() =>
            {
                (make_due(Some(now.as_millisecond())), Some(status))
            }
            Ok(status) => return Ok(Some((id, person, status))),
            Err(_) => {
                let update =
                    "UPDATE cards SET status = 'running' WHERE id = $1 AND due_at IS NOT NULL";
                (sqlx::query(update).bind(&id), Some(CardStatus::Running))
            }
        };
        self.db.report(&DamagedRow::new("cards", &id, Some(&person)));
        let mut write = self.db.write().await?;
        repair.execute(write.sql()).await?;
        write.commit().await?;
        Ok(status.map(|status| (id, person, status)))
    }
}
