//! Keeps two cards from running on one record at once.
//!
//! Each would look at the record before the other had written, so two refunds of an order's whole
//! total would both pass. Run in turn, the second finds that the record has changed.

use crate::cards::Cards;
use crate::cards::proposal::StoredCard;
use crate::error::StoreError;

impl Cards<'_> {
    /// Takes all of the running `card`'s records, or none if another running card has one.
    ///
    /// They are free again when the card ends or its lease does. Nobody waits while holding some,
    /// so no two cards can wait for each other.
    pub(crate) async fn hold_records(self, card: &StoredCard) -> Result<bool, StoreError> {
        let mut write = self.db.write().await?;
        sqlx::query(
            "DELETE FROM holds WHERE NOT EXISTS
             (SELECT 1 FROM cards WHERE id = card AND status = 'running' AND due_at > $1)",
        )
        .bind(self.db.now().as_millisecond())
        .execute(write.sql())
        .await?;
        for pin in &card.proposal.pins {
            let record = serde_json::to_vec(&(&card.proposal.entity, pin.identity()))?;
            let insert = sqlx::query("INSERT INTO holds VALUES ($1, $2) ON CONFLICT DO NOTHING");
            let insert = insert.bind(self.db.key.fingerprint(&record).to_string()).bind(&card.id);
            if insert.execute(write.sql()).await?.rows_affected() == 0 {
                return Ok(false);
            }
        }
        write.commit().await?;
        Ok(true)
    }
}
