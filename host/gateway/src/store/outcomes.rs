//! What became of each record of a card.

use countersign_core::card::{CardStatus, NotSent, Outcome, Receipt};

use super::write::Write;
use super::{Store, StoreError, StoredCard, time, variant};

impl Store {
    /// One outcome for each record of `card`, in the card's order. None while it is pending.
    pub(crate) async fn outcomes(&self, card: &StoredCard) -> Result<Vec<Outcome>, StoreError> {
        let (unsent, unanswered) = match card.status {
            CardStatus::AwaitingConfirmation => return Ok(Vec::new()),
            CardStatus::Running => (NotSent::Waiting, "The request is on its way."),
            CardStatus::Rejected => (NotSent::CardRejected, ""),
            CardStatus::Expired => (NotSent::CardExpired, ""),
            CardStatus::Refused => (NotSent::CardRefused, ""),
            _ => (NotSent::Interrupted, "The gateway stopped before it had recorded an answer."),
        };
        let records = &card.proposal.shown.records;
        let outcome =
            |place: usize, receipt| Outcome::new(records.get(place).map(|it| it.link()), receipt);
        let mut outcomes: Vec<_> =
            (0..records.len().max(1)).map(|it| outcome(it, unsent.into())).collect();

        // One statement, so that no verification is seen without its receipt.
        type Row = (i64, Option<Vec<u8>>, Option<i64>, Option<String>, Option<String>, Option<i64>);
        let rows: Vec<Row> = sqlx::query_as(
            "SELECT place, receipt, receipt_at, verification, observer, observed_at
             FROM card_records LEFT JOIN verifications USING (card, place)
             WHERE card = $1 ORDER BY place, audit_seq",
        )
        .bind(&card.id)
        .fetch_all(&self.readers)
        .await?;
        for (place, receipt, receipt_at, verification, observer, observed_at) in rows {
            let place = place as usize;
            let Some(slot) = outcomes.get_mut(place) else { continue };
            *slot = outcome(
                place,
                match receipt {
                    Some(sealed) => self.unseal(&receipt_of(&card.id, place), &sealed)?,
                    None => Receipt::Unknown { message: unanswered.into() },
                },
            );
            slot.receipt_at = receipt_at.map(time);
            slot.verification = verification.map(variant).transpose()?.unwrap_or(slot.verification);
            slot.observer = observer.map(variant).transpose()?;
            slot.observed_at = observed_at.map(time);
        }
        Ok(outcomes)
    }

    /// Gives the record at `place` its receipt. One that it has already is never rewritten.
    pub(super) async fn put_receipt(
        &self,
        write: &mut Write<'_>,
        card: &str,
        place: usize,
        receipt: &Receipt,
    ) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO card_records VALUES ($1, $2, $3, $4) ON CONFLICT (card, place)
             DO UPDATE SET receipt = excluded.receipt, receipt_at = excluded.receipt_at
             WHERE card_records.receipt IS NULL",
        )
        .bind(card)
        .bind(place as i64)
        .bind(self.seal(&receipt_of(card, place), receipt)?)
        .bind(self.now().as_millisecond())
        .execute(write.sql())
        .await?;
        Ok(())
    }
}

fn receipt_of(card: &str, place: usize) -> String {
    format!("receipt {place} of {card}")
}
