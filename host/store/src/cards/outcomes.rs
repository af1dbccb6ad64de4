//! The outcome of each record of a card.

use countersign_core::card::{
    CardStatus, Delivery, NotSent, Observation, Outcome, Pin, Receipt, Verification,
};

use crate::cards::Cards;
use crate::cards::change::Part;
use crate::cards::listing::{ListedCard, Summary};
use crate::cards::proposal::{Proposal, StoredCard};
use crate::columns::{time, variant};
use crate::damage::{DamagedRow, InRow};
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::entry::Entry;
use crate::error::StoreError;

const DAMAGED_RECEIPT: &str = "The gateway's stored receipt is damaged. Check in the application.";

impl Cards<'_> {
    /// One outcome per record of `card`, in the card's order. Empty while the card is pending.
    pub async fn outcomes(self, card: &StoredCard) -> Result<Vec<Outcome>, StoreError> {
        if card.status == CardStatus::AwaitingConfirmation {
            return Ok(Vec::new());
        }
        let size = card.proposal.changes().map(|change| change.size()).sum();
        let deliveries = self.deliveries(&card.person, &card.id, card.status, size).await?;
        let (mut outcomes, mut deliveries) = (Vec::<Outcome>::new(), deliveries.into_iter());
        for part in card.proposal.parts() {
            let records: Vec<_> = match card.proposal.creator_of(&part.change) {
                Some(creator) => (creator.creating_places().into_iter())
                    .map(|place| outcomes.get(place)?.receipt.created().cloned())
                    .collect(),
                None => part.change.shown.records.iter().map(|it| Some(it.link())).collect(),
            };
            for (index, (delivery, at, observations)) in
                deliveries.by_ref().take(part.places.len()).enumerate()
            {
                let mut outcome = Outcome::new(records.get(index).cloned().flatten(), delivery);
                (outcome.change, outcome.receipt_at) = (part.number, at.map(time));
                observations.into_iter().for_each(|it| outcome.observe(it));
                outcomes.push(outcome);
            }
        }
        Ok(outcomes)
    }

    /// Like [`Self::outcomes`], from a card's `summary`, and so without the records' ids.
    pub async fn bare_outcomes(
        self,
        card: &ListedCard,
        summary: &Summary,
    ) -> Result<Vec<Outcome>, StoreError> {
        if card.status == CardStatus::AwaitingConfirmation {
            return Ok(Vec::new());
        }
        let deliveries = self.deliveries(&card.person, &card.id, card.status, summary.size).await?;
        let each = deliveries.into_iter().map(|(delivery, _, observations)| {
            let mut outcome = Outcome::new(None, delivery);
            observations.into_iter().for_each(|it| outcome.observe(it));
            outcome
        });
        Ok(each.collect())
    }

    /// The receipt, its time and the verifications of each of a card's `size` records. A damaged
    /// receipt is `unknown`, and a damaged verification `inconclusive`.
    async fn deliveries(
        self,
        person: &str,
        card: &str,
        status: CardStatus,
        size: usize,
    ) -> Result<Vec<(Delivery, Option<i64>, Vec<Observation>)>, StoreError> {
        let (unsent, unanswered) = match status {
            CardStatus::Running => (NotSent::Waiting, "The request is on its way."),
            CardStatus::Rejected => (NotSent::CardRejected, ""),
            CardStatus::Withdrawn => (NotSent::CardWithdrawn, ""),
            CardStatus::Expired => (NotSent::CardExpired, ""),
            CardStatus::Refused => (NotSent::CardRefused, ""),
            _ => (NotSent::Interrupted, "The gateway stopped before it had recorded an answer."),
        };
        let unknown = |message: &str| Delivery::from(Receipt::Unknown { message: message.into() });
        let (mut found, mut without_row) = (vec![None; size], Delivery::from(unsent));

        // One statement, so that no verification is seen without its receipt.
        let select = self.db.select(
            &["place", "receipt", "receipt_at", "verification", "source", "observed_at"],
            "FROM card_records LEFT JOIN verifications USING (card, place)
             WHERE card = $1 ORDER BY place, audit_seq",
        );
        for row in select.bind(card).fetch_all(&self.db.readers).await? {
            let place = row.number(0).ok().and_then(|place| usize::try_from(place).ok());
            let Some((place, slot)) = place.and_then(|it| Some((it, found.get_mut(it)?))) else {
                // It may have been the row of any record that has none.
                self.db.report(&DamagedRow::new("card_records", card, Some(person)));
                without_row = unknown(DAMAGED_RECEIPT);
                continue;
            };
            let id = format!("{card} {place}");
            if slot.is_none() {
                let delivery = match row.optional(1, RawRow::bytes)? {
                    Some(sealed) => self.db.unseal(&receipt_of(card, place), &sealed),
                    None => Ok(Delivery {
                        in_flight: status == CardStatus::Running,
                        ..unknown(unanswered)
                    }),
                };
                let delivery = delivery.in_row("card_records", &id, Some(person));
                let delivery = self.db.unless_damaged(delivery)?;
                let delivery = delivery.unwrap_or_else(|| unknown(DAMAGED_RECEIPT));
                *slot = Some((delivery, row.number(2).ok(), Vec::new()));
            }
            if let Some((_, _, observations)) = slot
                && let Some(verification) = row.optional(3, RawRow::text).transpose()
            {
                let verification = verification.and_then(variant);
                let verification = verification.in_row("verifications", &id, Some(person));
                observations.push(Observation::new(
                    self.db.unless_damaged(verification)?.unwrap_or(Verification::Inconclusive),
                    row.text(4).ok(),
                    time(row.number(5).unwrap_or_default()),
                ));
            }
        }
        let or_absent =
            |it: Option<_>| it.unwrap_or_else(|| (without_row.clone(), None, Vec::new()));
        Ok(found.into_iter().map(or_absent).collect())
    }

    /// The stored receipt of the record at `place`, if it has one.
    pub async fn delivery(self, card: &str, place: usize) -> Result<Option<Delivery>, StoreError> {
        let select = sqlx::query_scalar::<_, Option<Vec<u8>>>(
            "SELECT receipt FROM card_records WHERE card = $1 AND place = $2",
        );
        let read = async {
            let select = select.bind(card).bind(place as i64);
            let sealed = select.fetch_optional(&self.db.readers).await?.flatten();
            sealed.map(|it| self.db.unseal(&receipt_of(card, place), &it)).transpose()
        };
        read.await.in_row("card_records", format!("{card} {place}"), None)
    }

    /// Stores, beside the receipt at `place`, how its request `left` the records.
    pub async fn note_left(
        self,
        card: &str,
        place: usize,
        left: Vec<(String, Pin)>,
    ) -> Result<(), StoreError> {
        let Some(delivery) = self.delivery(card, place).await? else { return Ok(()) };
        let mut write = self.db.write().await?;
        sqlx::query("UPDATE card_records SET receipt = $1 WHERE card = $2 AND place = $3")
            .bind(self.db.seal(&receipt_of(card, place), &Delivery { left, ..delivery })?)
            .bind(card)
            .bind(place as i64)
            .execute(write.sql())
            .await?;
        write.commit().await
    }

    /// Adds `observations` to the record at `place`, and logs a copy of `entry` for each.
    pub async fn observe(
        self,
        card: &StoredCard,
        part: &Part<'_>,
        place: usize,
        observations: Vec<Observation>,
        entry: Entry,
    ) -> Result<(), StoreError> {
        let entry = Entry { touched: part.touched(&[place], []), ..part.about(card.about(entry)) };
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

    /// The places of the records of `card` that may have reached the application.
    async fn sent(self, write: &mut Write<'_>, card: &str) -> Result<Vec<usize>, StoreError> {
        let select = self.db.select(&["place", "receipt"], "FROM card_records WHERE card = $1");
        let rows = select.bind(card).fetch_all(write.sql()).await?;
        let if_sent = |row: &RawRow| {
            let place = row.number(0).ok()? as usize;
            let receipt = row.bytes(1).and_then(|it| self.db.unseal(&receipt_of(card, place), &it));
            (!matches!(receipt, Ok(Receipt::NotSent { .. }))).then_some(place)
        };
        Ok(rows.iter().filter_map(if_sent).collect())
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
    /// `proposal` is `None` if it cannot be decrypted, and then only its first process is refunded.
    pub(crate) async fn release_unsent(
        self,
        write: &mut Write<'_>,
        id: &str,
        proposal: Option<&Proposal>,
    ) -> Result<(), StoreError> {
        let parts = Vec::from_iter(proposal.into_iter().flat_map(Proposal::parts));
        let processes = proposal.map_or(vec![""], Proposal::processes).into_iter().enumerate();
        let of_records = processes.map(|(index, process)| {
            let own = parts.iter().filter(|part| part.change.shown.process == process);
            (reservation_of(id, index), own.flat_map(|it| it.places.clone()).collect::<Vec<_>>())
        });
        let of_sums =
            parts.iter().map(|part| (sum_reservation_of(id, part.index), part.places.clone()));
        let reservations: Vec<_> = of_records.chain(of_sums).collect();
        for (reservation, places) in reservations {
            let reserved = sqlx::query("SELECT id FROM reservations WHERE id = $1");
            if reserved.bind(&reservation).fetch_optional(write.sql()).await?.is_none() {
                continue;
            }
            let sent = self.sent(write, id).await?;
            let count =
                sent.iter().filter(|it| proposal.is_none() || places.contains(it)).count() as i64;
            // Each record reserved an equal part.
            let due =
                |reserved: i64| reserved.checked_div(places.len() as i64).unwrap_or(1) * count;
            write.settle(&reservation, count, due).await?;
            let delete = sqlx::query("DELETE FROM reservations WHERE id = $1");
            delete.bind(&reservation).execute(write.sql()).await?;
        }
        Ok(())
    }
}

/// The id under which `card` reserves records for the process at `index` of its processes.
pub(crate) fn reservation_of(card: &str, index: usize) -> String {
    if index == 0 { card.into() } else { format!("{card} {index}") }
}

/// The id under which `card` reserves the sums of its change at `index`.
pub(crate) fn sum_reservation_of(card: &str, index: usize) -> String {
    format!("{card} sum {index}")
}

fn receipt_of(card: &str, place: usize) -> String {
    format!("receipt {place} of {card}")
}
