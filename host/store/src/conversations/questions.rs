//! Questions for the person, and their answers. Nothing here can affect a card.

use std::time::Duration;

use countersign_core::conversation::Asked;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::columns::{after, is_id, time};
use crate::conversations::Conversations;
use crate::conversations::repeats::IdempotencyKey;
use crate::damage::InRow;
use crate::db::write::Write;
use crate::entry::Entry;
use crate::error::StoreError;
use crate::key::random_id;
use crate::notices::notice::WaitKind;
use crate::notices::outbox::Waiting;
use crate::token::Token;

/// How long after a question expires its outcome is kept for the assistant to fetch.
pub const OUTCOME_KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone, Debug)]
pub struct StoredQuestion {
    pub id: String,
    person: String,
    pub assistant: Token,
    pub asked: Asked,
    pub reply: Option<Reply>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub dismissals: i64,
    /// Whether it was unanswered and unexpired when read.
    pub is_pending: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// `None` if they declined.
    pub answer: Option<String>,
    pub at: Timestamp,
    /// Whether it came through the assistant's MCP client, which does not prove who answered.
    pub elicited: bool,
}

pub enum AskOutcome {
    /// A new question, or the existing one if the call is a repeat.
    Question(Box<StoredQuestion>),
    TooMany,
    KeyReused,
}

type Row = (String, String, Vec<u8>, Option<Vec<u8>>, i64, i64, i64, String);

macro_rules! select_questions {
    ($condition:literal) => {
        sqlx::query_as::<_, Row>(concat!(
            "SELECT id, person, asked, reply, created_at, expires_at, dismissals, request
             FROM questions WHERE ",
            $condition
        ))
    };
}

impl Conversations<'_> {
    /// Stores a question for `lifetime`, unless `repeat` matches an existing one.
    ///
    /// `repeat.lifetime` starts only when an outcome is first returned, since the person may take
    /// longer than that to answer, and the assistant to ask again.
    pub async fn ask(
        self,
        repeat: &IdempotencyKey,
        asking: &(Token, Asked),
        lifetime: Duration,
        max_pending: usize,
        entry: Entry,
    ) -> Result<AskOutcome, StoreError> {
        let (now, person) = (self.db.now(), &repeat.person);
        let mut write = self.db.write().await?;
        write.forget("questions", now).await?;
        self.delete_if_damaged(&mut write, repeat).await?;
        let earlier = || select_questions!("fingerprint = $1").bind(&repeat.fingerprint);
        if earlier().fetch_optional(write.sql()).await?.is_none() {
            let count = sqlx::query_scalar::<_, i64>(
                "SELECT COUNT(*) FROM questions
                 WHERE person = $1 AND reply IS NULL AND expires_at > $2",
            );
            let count = count.bind(person).bind(now.as_millisecond());
            if count.fetch_one(write.sql()).await? as usize >= max_pending {
                return Ok(AskOutcome::TooMany);
            }
            let id = random_id()?;
            sqlx::query("INSERT INTO questions VALUES ($1, $2, $3, $4, $5, NULL, $6, $7, 0, $8)")
                .bind(&id)
                .bind(person)
                .bind(&repeat.fingerprint)
                .bind(&repeat.request)
                .bind(self.db.seal(&part_of("question", &id, person), asking)?)
                .bind(now.as_millisecond())
                .bind(after(now, lifetime))
                .bind(after(now, lifetime + OUTCOME_KEPT))
                .execute(write.sql())
                .await?;
            let waiting = Waiting {
                kind: WaitKind::Question,
                subject: &id,
                processes: Vec::new(),
                records: 1,
                expires_at: Some(after(now, lifetime)),
            };
            write.announce(person, &waiting).await?;
            write.audit(Entry { about: Some(id), ..entry }).await?;
        }
        let row = earlier().fetch_one(write.sql()).await?;
        if row.7 != repeat.request {
            return Ok(AskOutcome::KeyReused);
        }
        let question = self.read_question(row)?;
        if !question.is_pending {
            sqlx::query("UPDATE questions SET forget_at = $1 WHERE id = $2 AND forget_at > $1")
                .bind(after(now, repeat.lifetime))
                .bind(&question.id)
                .execute(write.sql())
                .await?;
        }
        write.commit().await?;
        Ok(AskOutcome::Question(question.into()))
    }

    /// Whether `repeat` matches a stored question.
    pub async fn was_asked(self, repeat: &IdempotencyKey) -> Result<bool, StoreError> {
        let select =
            sqlx::query("SELECT id FROM questions WHERE fingerprint = $1 AND forget_at > $2");
        let select = select.bind(&repeat.fingerprint).bind(self.db.now().as_millisecond());
        Ok(select.fetch_optional(&self.db.readers).await?.is_some())
    }

    /// Returns the question `id`, if it is addressed to `person`.
    pub async fn question(
        self,
        person: &str,
        id: &str,
    ) -> Result<Option<StoredQuestion>, StoreError> {
        if !is_id(id) {
            return Ok(None);
        }
        let select = select_questions!("id = $1 AND person = $2").bind(id).bind(person);
        let read = async {
            let row = select.fetch_optional(&self.db.readers).await?;
            row.map(|row| self.read_question(row)).transpose()
        };
        read.await.in_row("questions", id, Some(person))
    }

    /// The questions that wait for this person, newest first. Damaged ones are left out.
    pub async fn pending_questions(self, person: &str) -> Result<Vec<StoredQuestion>, StoreError> {
        let select = self.db.select(
            &["id"],
            "FROM questions WHERE person = $1 AND reply IS NULL AND expires_at > $2
             ORDER BY created_at DESC",
        );
        let select = select.bind(person).bind(self.db.now().as_millisecond());
        let mut pending = Vec::new();
        for row in select.fetch_all(&self.db.readers).await? {
            let question = self.db.unless_damaged(self.question(person, &row.lossy(0)).await)?;
            pending.extend(question.flatten().filter(|it| it.is_pending));
        }
        Ok(pending)
    }

    /// Stores `reply`, unless `question` is already answered or has expired.
    pub async fn reply(
        self,
        question: &StoredQuestion,
        reply: &Reply,
        entry: Entry,
    ) -> Result<(), StoreError> {
        let StoredQuestion { id, person, .. } = question;
        let update = sqlx::query(
            "UPDATE questions SET reply = $1 WHERE id = $2 AND reply IS NULL AND expires_at > $3",
        );
        let update = update.bind(self.db.seal(&part_of("reply", id, person), reply)?).bind(id);
        let mut write = self.db.write().await?;
        if update.bind(reply.at.as_millisecond()).execute(write.sql()).await?.rows_affected() == 1 {
            let ending = if reply.answer.is_some() { "answered" } else { "declined" };
            write.announce_reply(id, ending).await?;
            write.audit(Entry { about: Some(id.clone()), ..entry }).await?;
        }
        write.commit().await
    }

    /// Records that a form for `question` was dismissed, so that any waiting replica sees it.
    pub async fn dismiss(self, question: &StoredQuestion) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        let update = sqlx::query("UPDATE questions SET dismissals = dismissals + 1 WHERE id = $1");
        update.bind(&question.id).execute(write.sql()).await?;
        write.commit().await
    }

    /// Deletes the question that `repeat` matches if it is damaged, so that it can be asked again.
    async fn delete_if_damaged(
        self,
        write: &mut Write<'_>,
        repeat: &IdempotencyKey,
    ) -> Result<(), StoreError> {
        let select = self.db.select(&["id"], "FROM questions WHERE fingerprint = $1");
        let Some(row) = select.bind(&repeat.fingerprint).fetch_optional(write.sql()).await? else {
            return Ok(());
        };
        let select = select_questions!("fingerprint = $1").bind(&repeat.fingerprint);
        let read = async { self.read_question(select.fetch_one(write.sql()).await?) };
        let read = read.await.in_row("questions", row.lossy(0), Some(&repeat.person));
        if self.db.unless_damaged(read)?.is_none() {
            let delete = sqlx::query("DELETE FROM questions WHERE fingerprint = $1");
            delete.bind(&repeat.fingerprint).execute(write.sql()).await?;
        }
        Ok(())
    }

    fn read_question(self, row: Row) -> Result<StoredQuestion, StoreError> {
        let (id, person, asked, reply, created_at, expires_at, dismissals, _) = row;
        let (assistant, asked) = self.db.unseal(&part_of("question", &id, &person), &asked)?;
        let reply =
            reply.map(|it| self.db.unseal(&part_of("reply", &id, &person), &it)).transpose()?;
        Ok(StoredQuestion {
            is_pending: reply.is_none() && time(expires_at) > self.db.now(),
            created_at: time(created_at),
            expires_at: time(expires_at),
            id,
            person,
            assistant,
            asked,
            reply,
            dismissals,
        })
    }
}

fn part_of(part: &str, question: &str, person: &str) -> String {
    format!("{part} of {question} for {person}")
}
