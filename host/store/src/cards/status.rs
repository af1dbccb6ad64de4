//! Card status transitions.

use std::collections::HashSet;
use std::sync::Arc;

use countersign_core::card::{CardStatus, NotSent};
use countersign_core::refusal::Refusal;
use sqlx::any::AnyArguments;
use sqlx::query::QueryScalar;
use sqlx::{Any, AssertSqlSafe, Executor};

use crate::cards::Cards;
use crate::cards::outcomes::left_out_of;
use crate::cards::proposal::{Proposal, Remainder, StoredCard};
use crate::cards::request::{ApprovalRequest, approval_of};
use crate::columns::{is_id, time, variant};
use crate::damage::InRow;
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::StoreError;

type CardRow = (
    String,
    String,
    String,
    Vec<u8>,
    Option<Vec<u8>>,
    i64,
    i64,
    Option<i64>,
    Option<String>,
    Option<Vec<u8>>,
    Option<Vec<u8>>,
);

macro_rules! select_cards {
    ($condition:literal) => {
        sqlx::query_as::<_, CardRow>(concat!(
            "SELECT id, person, status, proposal, refusal, created_at, expires_at, decided_at, decided_by,
                    approval, left_out
             FROM cards WHERE ",
            $condition
        ))
    };
}

impl Cards<'_> {
    /// Returns the card `id`, if it belongs to `person`.
    pub async fn card(self, person: &str, id: &str) -> Result<Option<StoredCard>, StoreError> {
        if !is_id(id) {
            return Ok(None);
        }
        self.expire_cards().await?;
        self.fetch(&self.db.readers, person, id).await
    }

    /// Reads a whole card. An error names it if it is damaged.
    pub(crate) async fn fetch<'e>(
        self,
        executor: impl Executor<'e, Database = Any>,
        person: &str,
        id: &str,
    ) -> Result<Option<StoredCard>, StoreError> {
        let select = select_cards!("id = $1 AND person = $2").bind(id).bind(person);
        let row = select.fetch_optional(executor).await.in_row("cards", id, Some(person))?;
        row.map(|row| self.read_card(row)).transpose().in_row("cards", id, Some(person))
    }

    /// The status of the card `id`, without the cost of decrypting it.
    pub async fn status(self, id: &str) -> Result<Option<CardStatus>, StoreError> {
        self.expire_cards().await?;
        let status = select_status(id).fetch_optional(&self.db.readers).await?;
        status.map(variant).transpose().in_row("cards", id, None)
    }

    /// The person's pending card with this `fingerprint`. A damaged one gives its place up.
    pub(crate) async fn pending_twin(
        self,
        write: &mut Write<'_>,
        person: &str,
        fingerprint: &str,
    ) -> Result<Option<StoredCard>, StoreError> {
        let twin = "WHERE person = $1 AND fingerprint = $2
                    AND status IN ('awaiting_confirmation', 'awaiting_approval')";
        let select = self.db.select(&["id"], &format!("FROM cards {twin}"));
        let row = select.bind(person).bind(fingerprint).fetch_optional(write.sql()).await?;
        let Some(id) = row.map(|row| row.lossy(0)) else { return Ok(None) };
        let card = self.db.unless_damaged(self.fetch(write.sql(), person, &id).await)?.flatten();
        if card.is_none() {
            let give_up = AssertSqlSafe(format!("UPDATE cards SET fingerprint = id {twin}"));
            sqlx::query(give_up).bind(person).bind(fingerprint).execute(write.sql()).await?;
        }
        Ok(card)
    }

    /// Rejects `card`, if it is still pending.
    pub async fn reject(self, card: &StoredCard, entry: Entry) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        self.close(&mut write, card, CardStatus::Rejected, entry).await?;
        write.commit().await
    }

    /// Withdraws `card`, if it is still pending. Returns its status afterwards.
    pub async fn withdraw(self, card: &StoredCard, entry: Entry) -> Result<CardStatus, StoreError> {
        let mut write = self.db.write().await?;
        let status = self.withdraw_in(&mut write, card, entry).await?;
        write.commit().await.map(|()| status)
    }

    /// It is the same conditional update as a confirmation's, so only one of the two succeeds.
    pub(crate) async fn withdraw_in(
        self,
        write: &mut Write<'_>,
        card: &StoredCard,
        entry: Entry,
    ) -> Result<CardStatus, StoreError> {
        self.close(write, card, CardStatus::Withdrawn, entry).await?;
        status_in(write, &card.id).await
    }

    /// Gives `card` a `status` in which it never runs. False if it is no longer pending.
    pub(crate) async fn close(
        self,
        write: &mut Write<'_>,
        card: &StoredCard,
        status: CardStatus,
        entry: Entry,
    ) -> Result<bool, StoreError> {
        let is_closed = self.decide(write, card, status, None, &entry).await?;
        if is_closed {
            self.wind_up(write, &card.id, Some(&card.proposal)).await?;
            write.audit(card.about(entry)).await?;
        }
        Ok(is_closed)
    }

    /// Closes a confirmed `card` without running it, if it is still pending. `drifted` lists the
    /// places of the records that caused the refusal.
    pub async fn refuse(
        self,
        card: &StoredCard,
        refusal: &Refusal,
        drifted: &[(usize, NotSent)],
        entry: Entry,
    ) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        if self.close(&mut write, card, CardStatus::Refused, entry.clone()).await? {
            self.keep_left_out(&mut write, card, &entry).await?;
            sqlx::query("UPDATE cards SET refusal = $1 WHERE id = $2")
                .bind(self.db.seal(&format!("refusal of {}", card.id), refusal)?)
                .bind(&card.id)
                .execute(write.sql())
                .await?;
            for &(place, reason) in drifted {
                self.put_receipt(&mut write, &card.id, place, &reason.into()).await?;
            }
        }
        write.commit().await
    }

    /// The ids of the cards that are pending or running.
    pub async fn open_cards(self) -> Result<HashSet<String>, StoreError> {
        let select = self.db.select(&["id"], "FROM cards WHERE due_at IS NOT NULL");
        Ok(select.fetch_all(&self.db.readers).await?.iter().map(|row| row.lossy(0)).collect())
    }

    /// Deletes the card `id` and logs it. `trial` is a dry run. Returns `Some(false)` if the card
    /// is kept because it is pending or running, and `None` if it does not exist.
    pub async fn erase_card(self, id: &str, trial: bool) -> Result<Option<bool>, StoreError> {
        let mut write = self.db.write().await?;
        let select =
            sqlx::query_scalar::<_, Option<i64>>("SELECT due_at FROM cards WHERE id = $1").bind(id);
        match select.fetch_optional(write.sql()).await? {
            Some(None) if !trial => {}
            found => return Ok(found.map(|due_at| due_at.is_none())),
        }
        write.delete_card(id).await?;
        write.audit(Entry { card: Some(id.into()), ..Entry::new(Event::Erase) }).await?;
        write.commit().await?;
        Ok(Some(true))
    }

    /// Moves a pending, unexpired `card` to `status`. False if it was already decided or expired.
    ///
    /// A rejection or a withdrawal holds whatever the card waits for. Anything else was judged on
    /// the card's approvals, so it holds only if those are as they were read.
    pub(crate) async fn decide(
        self,
        write: &mut Write<'_>,
        card: &StoredCard,
        status: CardStatus,
        due_at: Option<i64>,
        by: &Entry,
    ) -> Result<bool, StoreError> {
        if !matches!(status, CardStatus::Rejected | CardStatus::Withdrawn)
            && !self.replace_request(write, card).await?
        {
            return Ok(false);
        }
        let update = sqlx::query(
            "UPDATE cards SET status = $1, due_at = $2, decided_at = $3, decided_by = $5,
                 waits_for = NULL, is_stopped = 0
             WHERE id = $4 AND status IN ('awaiting_confirmation', 'awaiting_approval')
               AND expires_at > $3",
        );
        let update = update.bind(status.as_str()).bind(due_at).bind(self.db.now().as_millisecond());
        let update = update.bind(&card.id).bind(by.credential.as_deref());
        Ok(update.execute(write.sql()).await?.rows_affected() == 1)
    }

    /// Stores `card`'s approvals as their next version. False if the card is no longer pending, or
    /// they have changed since it was read.
    pub(crate) async fn replace_request(
        self,
        write: &mut Write<'_>,
        card: &StoredCard,
    ) -> Result<bool, StoreError> {
        let select = self.db.select(
            &["approval"],
            "FROM cards WHERE id = $1 AND expires_at > $2
             AND status IN ('awaiting_confirmation', 'awaiting_approval')",
        );
        let select = select.bind(&card.id).bind(self.db.now().as_millisecond());
        let Some(row) = select.fetch_optional(write.sql()).await? else { return Ok(false) };
        let purpose = approval_of(&card.id, &card.person);
        let stored = row.optional(0, RawRow::bytes)?;
        let stored = stored.map(|it| self.db.unseal::<ApprovalRequest>(&purpose, &it)).transpose();
        let version =
            stored.in_row("cards", &card.id, Some(&card.person))?.map_or(0, |it| it.version);
        if version != card.approval.as_ref().map_or(0, |it| it.version) {
            return Ok(false);
        }
        if let Some(request) = card.approval.clone() {
            let sealed =
                self.db.seal(&purpose, &ApprovalRequest { version: version + 1, ..request })?;
            let update = sqlx::query("UPDATE cards SET approval = $1 WHERE id = $2");
            update.bind(sealed).bind(&card.id).execute(write.sql()).await?;
        }
        Ok(true)
    }

    /// Expires overdue pending cards, and interrupts running cards whose lease has expired.
    ///
    /// Card lookups call this first, so no timer has to survive a restart.
    pub(crate) async fn expire_cards(self) -> Result<(), StoreError> {
        let now = self.db.now();
        for row in self.due_rows(now).await? {
            let Some((id, person, was)) = self.overdue(&row, now).await? else { continue };
            let (status, event) = match was {
                _ if was.is_pending() => (CardStatus::Expired, Event::Expire),
                _ => (CardStatus::Interrupted, Event::Interrupt),
            };
            // One card that cannot be decrypted must not keep everyone else's from being read.
            let card = self.fetch(&self.db.readers, &person, &id).await;
            let card = self.db.unless_damaged(card)?.flatten();
            let bare = Entry { person: Some(person), card: Some(id.clone()), ..Entry::new(event) };
            let entry = card.as_ref().map_or_else(|| bare.clone(), |card| card.about(bare.clone()));

            let mut write = self.db.write().await?;
            let update = sqlx::query(
                "UPDATE cards SET status = $1, due_at = NULL WHERE id = $2 AND status = $3 AND due_at <= $4",
            );
            let update = update.bind(status.as_str()).bind(&id).bind(was.as_str());
            if update.bind(now.as_millisecond()).execute(write.sql()).await?.rows_affected() == 1 {
                self.wind_up(&mut write, &id, card.as_ref().map(|it| &it.proposal)).await?;
                write.audit(entry).await?;
            }
            write.commit().await?;
        }
        self.shorten_leases().await
    }

    fn read_card(self, row: CardRow) -> Result<StoredCard, StoreError> {
        let (
            id,
            person,
            status,
            proposal,
            refusal,
            created_at,
            expires_at,
            decided_at,
            decided_by,
            approval,
            left_out,
        ) = row;
        let proposal: Proposal = self.db.unseal(&proposal_of(&id, &person), &proposal)?;
        let omissions = left_out.map(|it| self.db.unseal(&left_out_of(&id), &it)).transpose()?;
        Ok(StoredCard {
            status: variant(status)?,
            remainder: omissions.map(|it| Arc::new(Remainder::of(&proposal, it))),
            proposal,
            refusal: refusal
                .map(|it| self.db.unseal(&format!("refusal of {id}"), &it))
                .transpose()?,
            created_at: time(created_at),
            expires_at: time(expires_at),
            decided_at: decided_at.map(time),
            approval: approval
                .map(|it| self.db.unseal(&approval_of(&id, &person), &it))
                .transpose()?,
            decided_by,
            id,
            person,
        })
    }
}

pub(crate) async fn status_in(write: &mut Write<'_>, id: &str) -> Result<CardStatus, StoreError> {
    variant(select_status(id).fetch_one(write.sql()).await?)
}

fn select_status(id: &str) -> QueryScalar<'static, Any, String, AnyArguments> {
    sqlx::query_scalar("SELECT status FROM cards WHERE id = $1").bind(id.to_owned())
}

pub(crate) fn proposal_of(card: &str, person: &str) -> String {
    format!("proposal of {card} for {person}")
}

impl Write<'_> {
    /// Deletes the closed card `id`, and its run if that has no other card.
    pub(crate) async fn delete_card(&mut self, id: &str) -> Result<(), StoreError> {
        for delete in [
            "DELETE FROM verifications WHERE card = $1",
            "DELETE FROM card_records WHERE card = $1",
            "DELETE FROM sent_changes WHERE card = $1",
            "DELETE FROM card_summaries WHERE card = $1",
            "DELETE FROM approval_queues WHERE card = $1",
            "DELETE FROM outbox WHERE subject = $1",
            "DELETE FROM runs WHERE id IN (SELECT run FROM cards WHERE id = $1)
             AND NOT EXISTS (SELECT 1 FROM cards WHERE run = runs.id AND cards.id <> $1)",
            "DELETE FROM cards WHERE id = $1",
        ] {
            sqlx::query(delete).bind(id).execute(self.sql()).await?;
        }
        Ok(())
    }
}
