//! Writes to the outbox, each in the transaction of the event that it tells of.
//!
//! Only a gateway that sends notices begins a row. Any program that opens the store ends one.

use std::sync::atomic::Ordering;

use crate::db::write::Write;
use crate::error::StoreError;
use crate::notices::notice::WaitKind;

/// The most endings kept in one queue. What waits is bounded by the limits on cards and questions.
const MAX_ENDINGS: i64 = 200;

/// Something that has begun to wait.
pub(crate) struct Waiting<'a> {
    pub(crate) kind: WaitKind,
    pub(crate) subject: &'a str,
    pub(crate) processes: Vec<std::borrow::Cow<'a, str>>,
    pub(crate) records: usize,
    /// For a question.
    pub(crate) expires_at: Option<i64>,
}

impl Write<'_> {
    /// Notes that `person` must be told of `waiting`.
    pub(crate) async fn announce(
        &mut self,
        person: &str,
        waiting: &Waiting<'_>,
    ) -> Result<(), StoreError> {
        if !self.db.sends_notices.load(Ordering::Relaxed) {
            return Ok(());
        }
        sqlx::query(
            "INSERT INTO outbox VALUES ($1, $2, $3, 'new', $4, $5, NULL, $6, $7)
             ON CONFLICT (subject, kind, person) DO UPDATE SET state = 'new'
             WHERE outbox.state = 'decided'",
        )
        .bind(waiting.subject)
        .bind(waiting.kind.as_str())
        .bind(person)
        .bind(serde_json::to_string(&waiting.processes)?)
        .bind(waiting.records as i64)
        .bind(self.db.now().as_millisecond())
        .bind(waiting.expires_at)
        .execute(self.sql())
        .await?;
        let trim = sqlx::query(
            "DELETE FROM outbox WHERE person = $1 AND kind = $2 AND subject IN
             (SELECT subject FROM outbox WHERE person = $1 AND kind = $2 AND state = 'ended'
              ORDER BY changed_at DESC LIMIT $3 OFFSET $4)",
        );
        let trim = trim.bind(person).bind(waiting.kind.as_str()).bind(i64::MAX).bind(MAX_ENDINGS);
        trim.execute(self.sql()).await?;
        Ok(())
    }

    /// Notes that a card now waits for these `people`, and no longer for anyone else.
    pub(crate) async fn announce_only_to(
        &mut self,
        people: &[&str],
        waiting: &Waiting<'_>,
    ) -> Result<(), StoreError> {
        let select = self.db.select(&["person"], "FROM outbox WHERE subject = $1");
        let rows = select.bind(waiting.subject).fetch_all(self.sql()).await?;
        let mut others: Vec<String> = rows.iter().map(|row| row.lossy(0)).collect();
        others.retain(|person| !people.contains(&person.as_str()));
        for person in others {
            let update = sqlx::query(
                "UPDATE outbox SET state = 'decided', records = $3 WHERE subject = $1 AND person = $2",
            );
            let update = update.bind(waiting.subject).bind(person).bind(waiting.records as i64);
            update.execute(self.sql()).await?;
        }
        for person in people {
            self.announce(person, waiting).await?;
        }
        Ok(())
    }

    /// Notes that `card` no longer waits for those whom it did. It goes on with this many `records`.
    pub(crate) async fn announce_decided(
        &mut self,
        card: &str,
        records: usize,
    ) -> Result<(), StoreError> {
        let update = "UPDATE outbox SET state = 'decided', records = $2
                      WHERE subject = $1 AND state <> 'ended'";
        sqlx::query(update).bind(card).bind(records as i64).execute(self.sql()).await?;
        Ok(())
    }

    /// Notes that `card` has its final status. Nobody is told of a withdrawal who never heard of
    /// the card, so proposing and withdrawing in a loop leaves nothing behind.
    pub(crate) async fn announce_closed(&mut self, card: &str) -> Result<(), StoreError> {
        let forget = "DELETE FROM outbox WHERE subject = $1 AND state = 'new'
                      AND EXISTS (SELECT 1 FROM cards WHERE id = $1 AND status = 'withdrawn')";
        sqlx::query(forget).bind(card).execute(self.sql()).await?;
        let update = sqlx::query(
            "UPDATE outbox SET state = 'ended', changed_at = $2,
                 ending = (SELECT status FROM cards WHERE id = $1)
             WHERE subject = $1 AND state <> 'ended'",
        );
        update.bind(card).bind(self.db.now().as_millisecond()).execute(self.sql()).await?;
        Ok(())
    }

    /// Notes that `question` has this `ending`.
    pub(crate) async fn announce_reply(
        &mut self,
        question: &str,
        ending: &str,
    ) -> Result<(), StoreError> {
        let update = sqlx::query(
            "UPDATE outbox SET state = 'ended', changed_at = $2, ending = $3
             WHERE subject = $1 AND state <> 'ended'",
        );
        let update = update.bind(question).bind(self.db.now().as_millisecond()).bind(ending);
        update.execute(self.sql()).await?;
        Ok(())
    }
}
