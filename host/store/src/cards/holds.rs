//! Record locks, which keep two cards from running on one record at once.
//!
//! Without them, each card could check the record before the other wrote, and two full refunds of
//! one order would both pass. With them, the second card sees that the record has changed.

use std::collections::BTreeSet;

use crate::cards::Cards;
use crate::cards::proposal::StoredCard;
use crate::error::StoreError;

impl Cards<'_> {
    /// Locks all of the running `card`'s records, or none if another running card holds one.
    ///
    /// The locks are released when the card ends or is interrupted. No card waits while holding
    /// a lock, so there is no deadlock.
    pub(crate) async fn hold_records(self, card: &StoredCard) -> Result<bool, StoreError> {
        self.expire_cards().await?;
        let mut write = self.db.write().await?;
        // The card's own are from an attempt whose commit got no answer.
        sqlx::query(
            "DELETE FROM holds WHERE card = $1 OR NOT EXISTS
             (SELECT 1 FROM cards WHERE id = card AND status = 'running')",
        )
        .bind(&card.id)
        .execute(write.sql())
        .await?;
        let parts = card.parts();
        let records = (parts.iter().map(|part| &*part.change))
            .flat_map(|change| change.pins.iter().map(|pin| (&change.entity, pin.identity())));
        for record in BTreeSet::from_iter(records) {
            let record = card.proposal.scope.key(&serde_json::to_string(&record)?).into_owned();
            let insert = sqlx::query("INSERT INTO holds VALUES ($1, $2) ON CONFLICT DO NOTHING");
            let insert =
                insert.bind(self.db.key.fingerprint(record.as_bytes()).to_string()).bind(&card.id);
            if insert.execute(write.sql()).await?.rows_affected() == 0 {
                return Ok(false);
            }
        }
        write.commit().await?;
        Ok(true)
    }
}
