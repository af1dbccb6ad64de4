//! Making a card.

use std::time::Duration;

use countersign_core::card::{CardStatus, Pin, Step};
use countersign_core::refusal::Refusal;
use serde_json::json;

use crate::cards::Cards;
use crate::cards::change::Change;
use crate::cards::outcomes::{reservation_of, sum_reservation_of};
use crate::cards::proposal::{Proposal, StoredCard};
use crate::cards::status::{proposal_of, status_in};
use crate::columns::{after, time};
use crate::db::spending::{Charge, spend};
use crate::db::write::Write;
use crate::entry::Entry;
use crate::error::StoreError;
use crate::key::random_id;
use crate::notices::notice::WaitKind;

pub enum Proposed {
    /// A new card, or the one already pending for the same change.
    Card(Box<StoredCard>),
    /// The person has too many pending cards.
    TooMany,
    /// A budget has no room for it.
    OverBudget(Refusal),
    /// The card that it was to replace has been confirmed.
    TooLate,
    /// That card has been withdrawn before, so its place may be taken.
    ReplacedBefore,
}

/// The limits and charges that apply to a new card.
pub struct CardLimits {
    pub lifetime: Duration,
    pub max_pending: usize,
    /// Never refunded.
    pub for_card: Vec<Charge>,
    /// For each of [`Proposal::processes`]. Refunded for each record that is not sent.
    pub for_records: Vec<Vec<Charge>>,
    /// For each change. Refunded in the same way.
    pub for_sums: Vec<Vec<Charge>>,
}

impl Cards<'_> {
    /// Creates a card for `proposal`, unless the same change is already pending, and logs `entry`.
    ///
    /// The card that it `replaces` is withdrawn in the same transaction, with its own entry, and
    /// stays pending if no card is made.
    pub async fn propose(
        self,
        person: &str,
        proposal: Proposal,
        CardLimits { lifetime, max_pending, for_card, for_records, for_sums }: CardLimits,
        replaces: Option<(&StoredCard, Entry)>,
        entry: Entry,
    ) -> Result<Proposed, StoreError> {
        self.expire_cards().await?;
        let fingerprint = self.fingerprint(&proposal);
        let mut write = self.db.write().await?;
        let mut was_withdrawn = false;
        if let Some((card, entry)) = replaces {
            was_withdrawn = status_in(&mut write, &card.id).await? == CardStatus::Withdrawn;
            if self.withdraw_in(&mut write, card, entry).await?.has_run() {
                return Ok(Proposed::TooLate);
            }
        }
        let card = match self.pending_twin(&mut write, person, &fingerprint).await? {
            Some(card) => card,
            None if was_withdrawn => return Ok(Proposed::ReplacedBefore),
            None if count_pending(&mut write, person).await? >= max_pending => {
                return Ok(Proposed::TooMany);
            }
            None => {
                let charges = [for_card, for_records.concat(), for_sums.concat()].concat();
                if let Err(refusal) = spend(write.sql(), &charges).await? {
                    return Ok(Proposed::OverBudget(refusal));
                }
                let card =
                    self.insert_card(&mut write, person, proposal, &fingerprint, lifetime).await?;
                write.put_summary(&card).await?;
                write.announce(person, &card.waiting(WaitKind::Card)).await?;
                for (index, charges) in for_records.iter().enumerate() {
                    let id = reservation_of(&card.id, index);
                    write.note_reserved(&id, charges, i64::MAX).await?;
                }
                for (index, charges) in for_sums.iter().enumerate() {
                    let id = sum_reservation_of(&card.id, index);
                    write.note_reserved(&id, charges, i64::MAX).await?;
                }
                card
            }
        };
        write.audit(card.about(entry)).await?;
        write.commit().await?;
        Ok(Proposed::Card(card.into()))
    }

    async fn insert_card(
        self,
        write: &mut Write<'_>,
        person: &str,
        proposal: Proposal,
        fingerprint: &str,
        lifetime: Duration,
    ) -> Result<StoredCard, StoreError> {
        let (id, now) = (random_id()?, self.db.now());
        let expires_at = after(now, lifetime);
        let proposal = Proposal { salt: Some(random_id()?), ..proposal };
        sqlx::query(
            "INSERT INTO cards (id, person, status, fingerprint, proposal, created_at, expires_at, due_at, run)
             VALUES ($1, $2, 'awaiting_confirmation', $3, $4, $5, $6, $6, $7)",
        )
        .bind(&id)
        .bind(person)
        .bind(fingerprint)
        .bind(self.db.seal(&proposal_of(&id, person), &proposal)?)
        .bind(now.as_millisecond())
        .bind(expires_at)
        .bind(proposal.continues.as_ref().map_or(&id, |it| &it.run))
        .execute(write.sql())
        .await?;
        Ok(StoredCard {
            id,
            person: person.into(),
            status: CardStatus::AwaitingConfirmation,
            proposal,
            refusal: None,
            created_at: now,
            expires_at: time(expires_at),
            decided_at: None,
            decided_by: None,
            approval: None,
            remainder: None,
        })
    }

    /// Equal for two proposals of the same changes, however their records were selected.
    fn fingerprint(self, proposal: &Proposal) -> String {
        let essence = |Change { pins, steps, shown, inputs, .. }: &Change| {
            let mut pins: Vec<Pin> = pins.iter().map(Pin::without_filter_fields).collect();
            pins.sort_by(|a, b| a.id.cmp(&b.id));
            let mut steps: Vec<&Step> = steps.iter().collect();
            steps.sort_by_key(|step| &step.records);
            let change =
                json!([shown.process, inputs, pins, steps, proposal.continues, shown.screen]);
            let created_by = shown.created_by.map(|it| it.to_string()).unwrap_or_default();
            format!("{change}{created_by}{}", shown.undoes.as_ref().map_or("", |it| &it.card))
        };
        let related = proposal.related.iter().map(|pinned| json!(pinned).to_string());
        let quoted = proposal.changes().flat_map(|change| &change.quoted.related);
        let quoted = quoted.map(|it| json!([it.entity, it.pin]).to_string());
        let changes: String = proposal
            .changes()
            .map(essence)
            .chain(related)
            .chain(quoted)
            .chain(proposal.account.clone())
            .collect();
        self.db.key.fingerprint(proposal.scope.key(&changes).as_bytes()).to_string()
    }
}

async fn count_pending(write: &mut Write<'_>, person: &str) -> Result<usize, StoreError> {
    let count = "SELECT COUNT(*) FROM cards WHERE person = $1 
                 AND status IN ('awaiting_confirmation', 'awaiting_approval')";
    let count: i64 = sqlx::query_scalar(count).bind(person).fetch_one(write.sql()).await?;
    Ok(count as usize)
}
