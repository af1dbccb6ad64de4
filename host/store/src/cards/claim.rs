//! Running a card at most once: claiming it, and recording the intent to send each request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_core::card::{
    CardStatus, Delivery, Effect, NotSent, Observation, Receipt, Step, Wait,
};
use countersign_core::record::Link;

use crate::cards::Cards;
use crate::cards::change::Part;
use crate::cards::lease::{LEASE, NoIntent};
use crate::cards::proposal::StoredCard;
use crate::cards::runs::{RunRecord, course_of, outcome};
use crate::columns::after;
use crate::db::Db;
use crate::entry::{Entry, Event, Touched};
use crate::error::StoreError;
use crate::key::random_id;

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(250);

/// The exclusive right to run one card. It is constructed only when a conditional update changed
/// the card's row. A card never returns to pending, so it cannot be claimed twice.
pub struct Claim {
    pub(crate) db: Arc<Db>,
    card: StoredCard,
    /// Who confirmed, and under which policies. Copied into each audit entry of the run.
    context: Entry,
}

impl Claim {
    /// Claims `card`, if it is still pending, its run has not advanced and writes are not stopped.
    /// `entry` is the audit entry for the confirmation, with the signature if its person needs one.
    pub(crate) async fn take(
        db: &Arc<Db>,
        card: StoredCard,
        entry: Entry,
    ) -> Result<Option<Claim>, StoreError> {
        let mut write = db.write().await?;
        if !(Cards { db })
            .decide(&mut write, &card, CardStatus::Running, Some(after(db.now(), LEASE)), &entry)
            .await?
            || !write
                .accepts(entry.actor().unwrap_or(&card.person), entry.assertion.as_deref())
                .await?
            || !write.take_run(&card).await?
            || db.are_writes_stopped(write.sql()).await?
        {
            return Ok(None);
        }
        let attempt = random_id()?;
        let update = sqlx::query("UPDATE cards SET claim = $1 WHERE id = $2");
        update.bind(&attempt).bind(&card.id).execute(write.sql()).await?;
        let entry = card.about(entry);
        // After an approval too, the run acts on its person's own confirmation.
        let confirmed_with = card.approval.as_ref().map(|it| it.confirmed.token.id.clone());
        let context = Entry {
            credential: confirmed_with.or_else(|| entry.credential.clone()),
            outcome: None,
            touched: Vec::new(),
            monitored: Vec::new(),
            fuel: None,
            evidence_json: None,
            assertion: None,
            ..entry.clone()
        };
        write.audit(entry).await?;
        Cards { db }.keep_left_out(&mut write, &card, &context).await?;
        write.announce_decided(&card.id, card.size()).await?;
        if let Err(error) = write.commit().await
            && (db.is_sqlite() || !was_committed(db, &attempt, &card.id).await)
        {
            return Err(error);
        }
        Ok(Some(Self { db: Arc::clone(db), card, context }))
    }

    pub fn card(&self) -> &StoredCard {
        &self.card
    }

    /// Locks this card's records. False if another running card has one of them.
    pub async fn hold_records(&self) -> Result<bool, StoreError> {
        let has_records = self.card.parts().iter().any(|part| !part.change.pins.is_empty());
        Ok(!has_records || self.cards().hold_records(&self.card).await?)
    }

    /// Extends the lease, and notes what the card `waits_for`.
    pub async fn renew(&self, waits_for: Option<Wait>) -> Result<Result<(), NoIntent>, StoreError> {
        let mut write = self.db.write().await?;
        let held = self.cards().extend_lease(&mut write, &self.card.id, waits_for).await?;
        write.commit().await.map(|()| held)
    }

    /// Durably records the intent to send `step`, unless the card may send nothing more, or any of
    /// the step's records already has an intent or a receipt.
    pub async fn intend(
        &self,
        part: &Part<'_>,
        step: &Step,
    ) -> Result<Result<(), NoIntent>, StoreError> {
        let mut write = self.db.write().await?;
        let places = part.places_of(step);
        let held = self.cards().extend_lease(&mut write, &self.card.id, None).await?;
        if places.is_empty() || held.is_err() {
            return Ok(held.and(Err(NoIntent::Lost)));
        }
        for &place in &places {
            let insert = sqlx::query(
                "INSERT INTO card_records (card, place) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            );
            if insert
                .bind(&self.card.id)
                .bind(place as i64)
                .execute(write.sql())
                .await?
                .rows_affected()
                != 1
            {
                return Ok(Err(NoIntent::Lost));
            }
        }
        self.cards().note_sent(&mut write, &self.card, part, &places).await?;
        let written = step.effects.iter().filter_map(Effect::field).map(str::to_owned);
        let entry = self.entry(Event::Intent, None, part.touched(&places, written));
        write.audit(part.about(entry)).await?;
        write.commit().await.map(Ok)
    }

    /// Takes back the intent for the records at `places`, whose request surely did not leave, so
    /// that they can be tried again. The log gets a receipt with the `reason`.
    pub async fn retract(
        &self,
        part: &Part<'_>,
        places: &[usize],
        reason: NotSent,
    ) -> Result<(), StoreError> {
        let (mut write, mut deleted) = (self.db.write().await?, 0);
        for &place in places {
            let delete = sqlx::query(
                "DELETE FROM card_records WHERE card = $1 AND place = $2 AND receipt IS NULL",
            );
            let delete = delete.bind(&self.card.id).bind(place as i64);
            if delete.execute(write.sql()).await?.rows_affected() > 0 {
                write.settle_sent(&self.card.id, place, &reason.into()).await?;
                deleted += 1;
            }
        }
        if deleted > 0 {
            let outcome = Some(Receipt::from(reason).as_str());
            let entry = self.entry(Event::Receipt, outcome, part.touched(places, []));
            write.audit(part.about(Entry { reason: Some(reason), ..entry })).await?;
        }
        write.commit().await
    }

    /// Records the receipt for the records at `places`, on which the request has `effects`.
    ///
    /// Needs no lease: a response that arrives after an interruption is still accurate.
    pub async fn receive(
        &self,
        part: &Part<'_>,
        effects: &[Effect],
        places: &[usize],
        delivery: &Delivery,
    ) -> Result<(), StoreError> {
        let receipt = &delivery.receipt;
        let mut write = self.db.write().await?;
        for &place in places {
            self.cards().put_delivery(&mut write, &self.card.id, place, delivery).await?;
            write.settle_sent(&self.card.id, place, receipt).await?;
        }
        let mut touched = part.touched(places, []);
        touched.extend(effects.iter().filter_map(|effect| {
            let Effect::Create { entity, fields } = effect else { return None };
            let ids = vec![receipt.created()?.id.clone()];
            Some(Touched { entity: entity.clone(), ids, fields: fields.keys().cloned().collect() })
        }));
        let mut entry = part.about(self.entry(Event::Receipt, Some(receipt.as_str()), touched));
        if let Receipt::NotSent { reason } = receipt {
            entry.reason = Some(*reason);
        }
        write.audit(entry).await?;
        write.commit().await
    }

    /// For each record of a `part` that acts on new ones, the record that the earlier change
    /// created, as its stored receipt names it.
    pub async fn created_for(&self, part: &Part<'_>) -> Result<Vec<Option<Link>>, StoreError> {
        let creator = self.card.creator_of(&part.change);
        let mut created = Vec::new();
        for place in creator.iter().flat_map(Part::creating_places) {
            let delivery = self.cards().delivery(&self.card.id, place).await?;
            created.push(delivery.and_then(|it| it.receipt.created().cloned()));
        }
        Ok(created)
    }

    /// Records what fresh reads showed of the record at `place`.
    pub async fn observe(
        &self,
        part: &Part<'_>,
        place: usize,
        observations: Vec<Observation>,
    ) -> Result<(), StoreError> {
        let entry = self.entry(Event::Verification, None, Vec::new());
        self.cards().observe(&self.card, part, place, observations, entry).await
    }

    /// Saves the run's state after this card. Like a receipt, it needs no lease.
    pub async fn save_run(&self, course: &RunRecord) -> Result<(), StoreError> {
        let (card, run) = (self.card(), self.card().run());
        let mut write = self.db.write().await?;
        sqlx::query(
            "INSERT INTO runs VALUES ($1, $2, 1, NULL, $3) ON CONFLICT (id)
             DO UPDATE SET version = runs.version + 1, stepping = NULL, course = excluded.course
             WHERE runs.stepping = $4",
        )
        .bind(run)
        .bind(&card.person)
        .bind(self.db.seal(&course_of(run, &card.person), course)?)
        .bind(&card.id)
        .execute(write.sql())
        .await?;
        write.audit(self.entry(Event::Run, Some(outcome(course)), Vec::new())).await?;
        write.commit().await
    }

    /// Ends the run, unless it was interrupted first.
    pub async fn finish(&self) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        let update = sqlx::query(
            "UPDATE cards SET status = 'finished', due_at = NULL WHERE id = $1 AND status = 'running'",
        );
        if update.bind(&self.card.id).execute(write.sql()).await?.rows_affected() == 1 {
            self.cards().wind_up(&mut write, &self.card.id, Some(&self.card.proposal)).await?;
            write.audit(self.entry(Event::Finish, None, Vec::new())).await?;
        }
        write.commit().await
    }

    pub(crate) fn entry(
        &self,
        event: Event,
        outcome: Option<&str>,
        touched: Vec<Touched>,
    ) -> Entry {
        Entry { event, outcome: outcome.map(Into::into), touched, ..self.context.clone() }
    }

    fn cards(&self) -> Cards<'_> {
        Cards { db: &self.db }
    }
}

impl std::fmt::Debug for Claim {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Claim").field("card", &self.card.id).finish_non_exhaustive()
    }
}

/// Whether the `attempt` to claim `card`, whose commit got no answer, took effect. It asks until the
/// lease would be over.
async fn was_committed(db: &Db, attempt: &str, card: &str) -> bool {
    let ask = || async {
        // This waits for the lock that the attempt's transaction may still have.
        let mut write = db.write().await?;
        let select = sqlx::query("SELECT id FROM cards WHERE id = $1 AND claim = $2");
        let found = select.bind(card).bind(attempt).fetch_optional(write.sql()).await?;
        write.commit().await.map(|()| found.is_some())
    };
    let give_up = Instant::now() + LEASE;
    loop {
        match ask().await {
            Err(error) if error.is_transient() && Instant::now() < give_up => {
                tokio::time::sleep(ASK_AGAIN_AFTER).await;
            }
            answer => return answer.unwrap_or(false),
        }
    }
}
