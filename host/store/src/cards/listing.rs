//! Lists of a person's cards. A list reads no proposal, and leaves out a card that is damaged.

use std::ops::Range;

use countersign_core::card::{CardStatus, Index, Outline};
use countersign_core::scope::Scope;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cards::Cards;
use crate::cards::change::Change;
use crate::cards::proposal::StoredCard;
use crate::columns::{is_id, time, variant};
use crate::damage::InRow;
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::error::StoreError;

/// The lists' indexes have all of these.
pub(super) const COLUMNS: &[&str] = &["id", "status", "created_at", "expires_at"];

/// A larger card gets its index only in the history, so that the list of pending cards stays cheap.
const MAX_INDEXED_AT_ONCE: usize = 20;

/// A card's place in a list.
pub struct ListedCard {
    pub id: String,
    pub person: String,
    pub status: CardStatus,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

/// A page of the cards that are not pending, newest first.
pub struct PastCards {
    pub cards: Vec<ListedCard>,
    /// The card that the next page comes after, if there is one.
    pub next: Option<String>,
}

/// What a list needs of a card's proposal. It is stored encrypted beside it.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub outline: Outline,
    /// The label of the assistant that proposed it.
    pub assistant: String,
    /// See [`Proposal::by_person`](crate::Proposal::by_person).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_person: bool,
    /// Missing from a large pending card's summary, and from one of an earlier release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<Index>,
    /// See [`Proposal::scope`](crate::Proposal::scope).
    #[serde(default, skip_serializing_if = "Scope::is_default")]
    pub scope: Scope,
    /// See [`StoredCard::run`].
    pub run: String,
    /// How many receipts the card has.
    pub(crate) size: usize,
}

impl Summary {
    fn of(card: &StoredCard) -> Self {
        let (changes, size) =
            (card.proposal.changes(), card.proposal.changes().map(Change::size).sum());
        let index = || {
            let mentions = changes.clone().flat_map(|it| &it.named).flat_map(|it| it.ids.clone());
            Index::of(changes.clone().map(|it| &it.shown), mentions.collect())
        };
        Self {
            by_person: card.proposal.by_person,
            index: (size <= MAX_INDEXED_AT_ONCE || is_past(card.status)).then(index),
            outline: Outline::of(&card.proposal.shown()),
            assistant: card.proposal.assistant.label.clone(),
            scope: card.proposal.scope.clone(),
            run: card.run().into(),
            size,
        }
    }
}

impl Cards<'_> {
    /// This person's pending cards, newest first.
    pub async fn pending_cards(self, person: &str) -> Result<Vec<ListedCard>, StoreError> {
        self.expire_cards().await?;
        let select = self.db.select(
            COLUMNS,
            "FROM cards WHERE person = $1 AND status IN ('awaiting_confirmation', 'awaiting_approval')
             ORDER BY created_at DESC",
        );
        self.listed(person, &select.bind(person).fetch_all(&self.db.readers).await?)
    }

    /// This person's running cards, newest first.
    pub async fn running_cards(self, person: &str) -> Result<Vec<ListedCard>, StoreError> {
        self.expire_cards().await?;
        let select = self.db.select(
            COLUMNS,
            "FROM cards WHERE person = $1 AND status = 'running' ORDER BY created_at DESC",
        );
        self.listed(person, &select.bind(person).fetch_all(&self.db.readers).await?)
    }

    /// Up to `most` of this person's cards that are not pending, after their card `before`, and
    /// proposed within `period`, in milliseconds. `None` if they have no such card.
    pub async fn past_cards(
        self,
        person: &str,
        before: Option<&str>,
        period: Range<i64>,
        most: usize,
    ) -> Result<Option<PastCards>, StoreError> {
        self.expire_cards().await?;
        let at = match before {
            Some(id) if !is_id(id) => None,
            Some(id) => {
                let select = "SELECT created_at FROM cards WHERE id = $1 AND person = $2";
                let select = sqlx::query_scalar(select).bind(id).bind(person);
                select.fetch_optional(&self.db.readers).await.in_row("cards", id, Some(person))?
            }
            None => Some(i64::MAX),
        };
        let Some(at) = at else { return Ok(None) };
        let select = self.db.select(
            COLUMNS,
            "FROM cards WHERE person = $1 AND status NOT IN ('awaiting_confirmation', 'awaiting_approval')
             AND created_at <= $2 AND (created_at < $2 OR id < $3)
             AND created_at >= $4 AND created_at < $5
             ORDER BY created_at DESC, id DESC LIMIT $6",
        );
        let select = select.bind(person).bind(at).bind(before.unwrap_or_default());
        let select = select.bind(period.start).bind(period.end);
        let mut rows = select.bind(most as i64 + 1).fetch_all(&self.db.readers).await?;
        let has_more = rows.len() > most;
        rows.truncate(most);
        let next = rows.last().filter(|_| has_more).map(|row| row.lossy(0));
        Ok(Some(PastCards { cards: self.listed(person, &rows)?, next }))
    }

    /// All of a `listed` card. `None` if it is damaged, or has been deleted since.
    pub async fn whole(self, listed: &ListedCard) -> Result<Option<StoredCard>, StoreError> {
        let card = self.fetch(&self.db.readers, &listed.person, &listed.id).await;
        Ok(self.db.unless_damaged(card)?.flatten())
    }

    /// The summary of a `listed` card. One that is missing or damaged, or that lacks the index of
    /// a past card, is made again from the card.
    pub async fn summary(self, listed: &ListedCard) -> Result<Option<Summary>, StoreError> {
        let ListedCard { id, person, .. } = listed;
        let select = self.db.select(&["summary"], "FROM card_summaries WHERE card = $1");
        if let Some(row) = select.bind(id).fetch_optional(&self.db.readers).await? {
            let summary: Result<Summary, _> = self.db.unseal(&summary_of(id), &row.bytes(0)?);
            let summary = summary.in_row("card_summaries", id, Some(person));
            let is_whole = |it: &Summary| it.index.is_some() || !is_past(listed.status);
            if let Some(summary) = self.db.unless_damaged(summary)?.filter(is_whole) {
                return Ok(Some(summary));
            }
        }
        let Some(card) = self.whole(listed).await? else { return Ok(None) };
        let keep = async {
            let mut write = self.db.write().await?;
            write.put_summary(&card).await?;
            write.commit().await
        };
        if let Err(error) = keep.await {
            tracing::warn!(%error, card = id, "a card's summary was not stored");
        }
        Ok(Some(Summary::of(&card)))
    }

    pub(super) fn listed(
        self,
        person: &str,
        rows: &[RawRow],
    ) -> Result<Vec<ListedCard>, StoreError> {
        let read = |row: &RawRow| {
            Ok::<_, StoreError>(ListedCard {
                id: row.text(0)?,
                person: person.into(),
                status: variant(row.text(1)?)?,
                created_at: time(row.number(2)?),
                expires_at: time(row.number(3)?),
            })
        };
        let each = rows.iter().map(|row| read(row).in_row("cards", row.lossy(0), Some(person)));
        each.filter_map(|card| self.db.unless_damaged(card).transpose()).collect()
    }
}

impl Write<'_> {
    /// Stores the summary of `card`, unless the card has been deleted.
    pub(crate) async fn put_summary(&mut self, card: &StoredCard) -> Result<(), StoreError> {
        let insert = sqlx::query(
            "INSERT INTO card_summaries SELECT id, $2 FROM cards WHERE id = $1
             ON CONFLICT (card) DO UPDATE SET summary = excluded.summary",
        );
        let sealed = self.db.seal(&summary_of(&card.id), &Summary::of(card))?;
        insert.bind(&card.id).bind(sealed).execute(self.sql()).await?;
        Ok(())
    }
}

/// Whether a card with this `status` is in the history.
fn is_past(status: CardStatus) -> bool {
    !status.is_pending()
}

fn summary_of(card: &str) -> String {
    format!("summary of {card}")
}
