//! Cards that wait for approvers, and the queues in which approvers find them.

use std::collections::HashSet;
use std::time::Duration;

use countersign_core::card::CardStatus;
use countersign_core::policy::Facts;
use countersign_core::scope::Scope;
use serde_json::json;

use crate::cards::Cards;
use crate::cards::proposal::StoredCard;
use crate::cards::request::StoredAnswer;
use crate::columns::{after, is_id};
use crate::entry::Entry;
use crate::error::StoreError;
use crate::notices::notice::WaitKind;

/// The rows of other people's cards that await approval, in one application.
const WAITING: &str = "FROM approval_queues JOIN cards ON cards.id = card
                       WHERE status = 'awaiting_approval' AND person <> $1 AND application = $2";

/// The queues in which a card of someone other than one person waits.
pub struct Queues {
    person: String,
    application: String,
    names: HashSet<String>,
}

impl Cards<'_> {
    /// Has `card` wait with the request that it now holds, and logs `entry`. False if the card is no
    /// longer as it was read. The `lifetime` counts from the person's confirmation.
    pub async fn await_approval(
        self,
        card: &StoredCard,
        lifetime: Duration,
        entry: Entry,
    ) -> Result<bool, StoreError> {
        let Some(request) = &card.approval else { return Ok(false) };
        let mut write = self.db.write().await?;
        if !self.replace_request(&mut write, card).await?
            || !write
                .accepts(entry.actor().unwrap_or(&card.person), entry.assertion.as_deref())
                .await?
        {
            return Ok(false);
        }
        let update = sqlx::query(
            "UPDATE cards SET status = 'awaiting_approval', expires_at = $1, due_at = $1,
                              decided_at = $2, decided_by = $3
             WHERE id = $4 AND status = 'awaiting_confirmation'",
        );
        let update =
            update.bind(after(self.db.now(), lifetime)).bind(request.confirmed.at.as_millisecond());
        update.bind(&request.confirmed.token.id).bind(&card.id).execute(write.sql()).await?;

        let clear = sqlx::query(
            "DELETE FROM approval_queues WHERE card = $1 OR NOT EXISTS
                 (SELECT 1 FROM cards WHERE id = card AND status = 'awaiting_approval')",
        );
        clear.bind(&card.id).execute(write.sql()).await?;
        let of_roles =
            request.missing().into_iter().map(|role| self.role_queue(&card.proposal.tenant, &role));
        let of_people = request.possible.iter().map(|it| self.own_queue(&it.person));
        for queue in Vec::from_iter(of_roles.chain(of_people)) {
            let insert = sqlx::query("INSERT INTO approval_queues VALUES ($1, $2, $3)");
            insert
                .bind(queue)
                .bind(&card.id)
                .bind(&card.proposal.scope.id)
                .execute(write.sql())
                .await?;
        }
        write.audit(card.about(entry.clone())).await?;
        self.keep_left_out(&mut write, card, &entry).await?;
        let approvers = Vec::from_iter(request.possible.iter().map(|it| it.person.as_str()));
        write.announce_only_to(&approvers, &card.waiting(WaitKind::Approval)).await?;
        write.commit().await.map(|()| true)
    }

    /// Rejects `card` with an approver's `answer`, if it still awaits approval.
    pub async fn reject_as_approver(
        self,
        card: &StoredCard,
        answer: StoredAnswer,
        entry: Entry,
    ) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        // Read again, so that an approval which has come meanwhile is kept.
        let Some(mut card) = self.fetch(write.sql(), &card.person, &card.id).await? else {
            return Ok(());
        };
        let Some(request) = &mut card.approval else { return Ok(()) };
        request.rejection = Some(answer);
        if self.replace_request(&mut write, &card).await?
            && self.close(&mut write, &card, CardStatus::Rejected, entry).await?
        {
            write.commit().await?;
        }
        Ok(())
    }

    /// The card `id`, whoever's it is, if it has ever awaited approval. A damaged one is as if missing.
    pub async fn card_for_approver(self, id: &str) -> Result<Option<StoredCard>, StoreError> {
        if !is_id(id) {
            return Ok(None);
        }
        self.expire_cards().await?;
        let select =
            self.db.select(&["person"], "FROM cards WHERE id = $1 AND approval IS NOT NULL");
        let Some(row) = select.bind(id).fetch_optional(&self.db.readers).await? else {
            return Ok(None);
        };
        let card = self.fetch(&self.db.readers, &row.lossy(0), id).await;
        Ok(self.db.unless_damaged(card)?.flatten())
    }

    /// `None` if no card of this application awaits approval but `person`'s own.
    pub async fn queues(self, person: &str, scope: &Scope) -> Result<Option<Queues>, StoreError> {
        let select = self.db.select(&["queue"], &format!("{WAITING} GROUP BY queue"));
        let rows = select.bind(person).bind(&scope.id).fetch_all(&self.db.readers).await?;
        let names = rows.iter().map(|row| row.lossy(0)).collect();
        Ok((!rows.is_empty()).then(|| Queues {
            person: person.into(),
            application: scope.id.clone(),
            names,
        }))
    }

    /// The ids of up to `most` cards that wait for someone with these `facts`. Those for which the
    /// person was found to be a possible approver come first, and then the soonest to expire.
    pub async fn awaiting(
        self,
        Queues { person, application, names }: &Queues,
        facts: &Facts,
        most: usize,
    ) -> Result<Vec<String>, StoreError> {
        let of_roles = facts.roles.iter().map(|role| self.role_queue(&facts.tenant, role));
        let mut queues = Vec::from_iter([self.own_queue(person)].into_iter().chain(of_roles));
        queues.retain(|queue| names.contains(queue));
        let mut ids = Vec::new();
        for queue in queues {
            let rest = format!("{WAITING} AND queue = $3 ORDER BY expires_at, card LIMIT $4");
            let select = self
                .db
                .select(&["card"], &rest)
                .bind(person)
                .bind(application)
                .bind(queue)
                .bind(most as i64);
            for row in select.fetch_all(&self.db.readers).await? {
                if ids.len() < most && !ids.contains(&row.lossy(0)) {
                    ids.push(row.lossy(0));
                }
            }
        }
        Ok(ids)
    }

    fn role_queue(self, tenant: &Option<String>, role: &str) -> String {
        self.db.tag(&json!(["approvers", tenant, role]))
    }

    fn own_queue(self, person: &str) -> String {
        self.db.tag(&json!(["approver", person]))
    }
}
