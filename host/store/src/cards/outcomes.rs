//! The outcome of each record of a card.

use countersign_core::card::{CardStatus, Delivery, NotSent, Observation, Outcome, Receipt};

use crate::cards::Cards;
use crate::cards::proposal::StoredCard;
use crate::columns::{time, variant};
use crate::db::write::Write;
use crate::entry::Entry;
use crate::error::StoreError;

impl Cards<'_> {
    /// One outcome per record of `card`, in the card's order. Empty while the card is pending.
    pub async fn outcomes(self, card: &StoredCard) -> Result<Vec<Outcome>, StoreError> {
        let (unsent, unanswered) = match card.status {
            CardStatus::AwaitingConfirmation => return Ok(Vec::new()),
            CardStatus::Running => (NotSent::Waiting, "The request is on its way."),
            CardStatus::Rejected => (NotSent::CardRejected, ""),
            CardStatus::Expired => (NotSent::CardExpired, ""),
            CardStatus::Refused => (NotSent::CardRefused, ""),
            _ => (NotSent::Interrupted, "The gateway stopped before it had recorded an answer."),
        };
        let records = &card.proposal.shown.records;
        let outcome = |place: usize, receipt: Delivery| {
            Outcome::new(records.get(place).map(|it| it.link()), receipt)
        };
        let mut outcomes: Vec<_> =
            (0..records.len().max(1)).map(|it| outcome(it, unsent.into())).collect();

        // One statement, so that no verification is seen without its receipt.
        type Row = (i64, Option<Vec<u8>>, Option<i64>, Option<String>, Option<String>, Option<i64>);
        let rows: Vec<Row> = sqlx::query_as(
            "SELECT place, receipt, receipt_at, verification, source, observed_at
             FROM card_records LEFT JOIN verifications USING (card, place)
             WHERE card = $1 ORDER BY place, audit_seq",
        )
        .bind(&card.id)
        .fetch_all(&self.db.readers)
        .await?;
        for (place, receipt, receipt_at, verification, source, observed_at) in rows {
            let place = place as usize;
            let Some(slot) = outcomes.get_mut(place) else { continue };
            if slot.observations.is_empty() {
                let receipt = match receipt {
                    Some(sealed) => self.db.unseal(&receipt_of(&card.id, place), &sealed)?,
                    None => Receipt::Unknown { message: unanswered.into() }.into(),
                };
                *slot = outcome(place, receipt);
                slot.receipt_at = receipt_at.map(time);
            }
            if let Some((verification, at)) = verification.zip(observed_at) {
                slot.observe(Observation::new(variant(verification)?, source, time(at)));
            }
        }
        Ok(outcomes)
    }

    /// Adds `observations` to the record at `place`, and logs a copy of `entry` for each.
    pub async fn observe(
        self,
        card: &StoredCard,
        place: usize,
        observations: Vec<Observation>,
        entry: Entry,
    ) -> Result<(), StoreError> {
        let entry = Entry { touched: card.proposal.touched([place], []), ..card.about(entry) };
        let mut write = self.db.write().await?;
        for Observation { verification, observer, source, at, .. } in observations {
            let outcome = Some(verification.as_str().into());
            let seq =
                write.audit(Entry { outcome, observer: source.clone(), ..entry.clone() }).await?;
            sqlx::query("INSERT INTO verifications VALUES ($1, $2, $3, $4, $5, $6, $7)")
                .bind(&card.id)
                .bind(place as i64)
                .bind(seq)
                .bind(verification.as_str())
                .bind(observer.as_str())
                .bind(at.as_millisecond())
                .bind(source)
                .execute(write.sql())
                .await?;
        }
        write.commit().await
    }

    /// How many records of `card` may have reached the application.
    pub(crate) async fn count_sent(
        self,
        write: &mut Write<'_>,
        card: &str,
    ) -> Result<usize, StoreError> {
        let select = sqlx::query_as("SELECT place, receipt FROM card_records WHERE card = $1");
        let rows: Vec<(i64, Option<Vec<u8>>)> = select.bind(card).fetch_all(write.sql()).await?;
        let is_unsent = |(place, sealed): &&(i64, Option<Vec<u8>>)| {
            let receipt =
                sealed.as_ref().map(|it| self.db.unseal(&receipt_of(card, *place as usize), it));
            matches!(receipt, Some(Ok(Receipt::NotSent { .. })))
        };
        Ok(rows.len() - rows.iter().filter(is_unsent).count())
    }

    /// Stores the receipt for the record at `place`. An existing receipt is never overwritten.
    pub(crate) async fn put_receipt(
        self,
        write: &mut Write<'_>,
        card: &str,
        place: usize,
        receipt: &Receipt,
    ) -> Result<(), StoreError> {
        self.put_delivery(write, card, place, &receipt.clone().into()).await
    }

    /// Like [`Self::put_receipt`], with the delivery's details.
    pub(crate) async fn put_delivery(
        self,
        write: &mut Write<'_>,
        card: &str,
        place: usize,
        delivery: &Delivery,
    ) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO card_records VALUES ($1, $2, $3, $4) ON CONFLICT (card, place)
             DO UPDATE SET receipt = excluded.receipt, receipt_at = excluded.receipt_at
             WHERE card_records.receipt IS NULL",
        )
        .bind(card)
        .bind(place as i64)
        .bind(self.db.seal(&receipt_of(card, place), delivery)?)
        .bind(self.db.now().as_millisecond())
        .execute(write.sql())
        .await?;
        Ok(())
    }

    /// Refunds the budget that the closed card `id` reserved for records that were never sent.
    pub(crate) async fn release_unsent(
        self,
        write: &mut Write<'_>,
        id: &str,
    ) -> Result<(), StoreError> {
        let reserved = sqlx::query("SELECT id FROM reservations WHERE id = $1").bind(id);
        if reserved.fetch_optional(write.sql()).await?.is_some() {
            let sent = self.count_sent(write, id).await?;
            write.settle(id, sent as i64).await?;
            let delete = sqlx::query("DELETE FROM reservations WHERE id = $1");
            delete.bind(id).execute(write.sql()).await?;
        }
        Ok(())
    }
}

fn receipt_of(card: &str, place: usize) -> String {
    format!("receipt {place} of {card}")
}
