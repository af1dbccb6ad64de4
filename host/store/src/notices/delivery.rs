//! Turns the outbox into notices, and hands each to one gateway at a time.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::columns::{after, time, variant};
use crate::damage::InRow;
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::error::StoreError;
use crate::key::random_id;
use crate::notices::Notices;
use crate::notices::notice::{Backlog, News, Notice, NoticeContent, Queue};

/// For how long a gateway has a notice to itself. An attempt must take less.
pub const NOTICE_LEASE: Duration = Duration::from_secs(30);

/// The longest pause between attempts. A later time comes from damage or a wrong clock, and is due.
pub const MAX_NOTICE_PAUSE: Duration = Duration::from_secs(60 * 60);

/// How many notices a queue that has been quiet may send at once.
const BURST: u16 = 10;

/// What became of an attempt.
pub enum NoticeOutcome {
    Delivered,
    /// With the error, and the pause before the next attempt.
    Failed(String, Duration),
    Dropped(String),
}

/// A queue's rate, in milliseconds. Each notice is paid for with one `interval`, and the queue may
/// be in debt for up to `credit`.
#[derive(Clone, Copy)]
struct Rate {
    interval: i64,
    credit: i64,
}

impl Rate {
    fn of(per_hour: NonZeroU16) -> Self {
        let interval = 3_600_000 / i64::from(per_hour.get());
        Self { interval, credit: interval * i64::from(per_hour.get().min(BURST)) }
    }

    /// No notice causes more debt than this, so more comes from damage or a wrong clock.
    fn max_debt(self) -> i64 {
        2 * self.credit
    }
}

impl Notices<'_> {
    /// From now on, whatever begins to wait through this gateway goes in the outbox.
    pub fn switch_on(self) {
        self.db.sends_notices.store(true, Ordering::Relaxed);
    }

    /// Ends the cards and questions whose time has passed, though nobody has looked at them.
    pub async fn note_expiries(self) -> Result<(), StoreError> {
        crate::cards::Cards { db: self.db }.expire_cards().await?;
        let now = self.db.now().as_millisecond();
        let overdue =
            "FROM outbox WHERE state IN ('new', 'announced') AND expires_at <= $1 LIMIT 1";
        let select = self.db.select(&["subject"], overdue).bind(now);
        if select.fetch_optional(&self.db.readers).await?.is_none() {
            return Ok(());
        }
        let mut write = self.db.write().await?;
        let update = sqlx::query(
            "UPDATE outbox SET state = 'ended', ending = 'expired', changed_at = expires_at
             WHERE state IN ('new', 'announced') AND expires_at <= $1",
        );
        update.bind(now).execute(write.sql()).await?;
        write.commit().await
    }

    /// Up to `most` queues that have something to send now, the longest waiting first.
    pub async fn due(self, per_hour: NonZeroU16, most: usize) -> Result<Vec<Queue>, StoreError> {
        let (now, rate) = (self.db.now(), Rate::of(per_hour));
        let select = self.db.select(
            &["person", "kind"],
            "FROM (SELECT person, kind, due_at AS since FROM notices
                   WHERE id IS NOT NULL AND COALESCE(due_at, $1) NOT BETWEEN $1 + 1 AND $2
                   UNION ALL SELECT person, kind, MIN(changed_at) FROM outbox
                   WHERE state IN ('new', 'ended') AND NOT EXISTS (SELECT 1 FROM notices
                       WHERE notices.person = outbox.person AND notices.kind = outbox.kind
                       AND (notices.id IS NOT NULL OR paid_until BETWEEN $1 + $3 AND $1 + $4))
                   GROUP BY person, kind) AS due
             WHERE person IN (SELECT id FROM people) AND kind IN ('card', 'approval', 'question')
             ORDER BY since LIMIT $5",
        );
        let select = select.bind(now.as_millisecond()).bind(after(now, 2 * MAX_NOTICE_PAUSE));
        let select = select.bind(rate.credit - rate.interval + 1).bind(rate.max_debt());
        let rows = select.bind(most as i64).fetch_all(&self.db.readers).await?;
        rows.iter()
            .map(|row| Ok(Queue { person: row.lossy(0), kind: variant(row.text(1)?)? }))
            .collect()
    }

    /// Takes the next notice of `queue` for [`NOTICE_LEASE`], unless another gateway was quicker.
    pub async fn take(
        self,
        queue: Queue,
        per_hour: NonZeroU16,
    ) -> Result<Option<Notice>, StoreError> {
        let mut write = self.db.write().await?;
        let (now, person, kind) = (self.db.now(), &queue.person, queue.kind.as_str());
        let insert = "INSERT INTO notices VALUES ($1, $2, NULL, NULL, 0, NULL, NULL, 0, 0)
                      ON CONFLICT DO NOTHING";
        sqlx::query(insert).bind(person).bind(kind).execute(write.sql()).await?;
        let select = self.db.select(
            &["notices.id", "content", "attempts", "due_at", "paid_until", "name"],
            "FROM notices JOIN people ON people.id = person WHERE person = $1 AND kind = $2",
        );
        let Some(row) = select.bind(person).bind(kind).fetch_optional(write.sql()).await? else {
            return Ok(None);
        };
        let mut paid_until = row.number(4).unwrap_or_default();
        let taken = if row.optional(0, |_, _| Ok(()))?.is_some() {
            let not_yet = now.as_millisecond() + 1..=after(now, 2 * MAX_NOTICE_PAUSE);
            if row.number(3).is_ok_and(|due_at| not_yet.contains(&due_at)) {
                return Ok(None);
            }
            let read = || -> Result<(String, NoticeContent), StoreError> {
                Ok((row.text(0)?, serde_json::from_str(&row.text(1)?)?))
            };
            self.db.unless_damaged(read().in_row("notices", kind, Some(person)))?
        } else {
            let (rate, now) = (Rate::of(per_hour), now.as_millisecond());
            let debt = Some(paid_until.saturating_sub(now).max(0));
            let debt = debt.filter(|debt| *debt <= rate.max_debt()).unwrap_or_default();
            let allowed = (rate.credit - debt) / rate.interval;
            if allowed < 1 {
                return Ok(None);
            }
            let content = self.compose(&mut write, &queue, allowed as usize).await?;
            paid_until = now + debt + if content.is_some() { rate.interval } else { 0 };
            Some(random_id()?).zip(content)
        };
        let attempts = row.number(2).ok().and_then(|it| u32::try_from(it).ok()).unwrap_or_default();
        sqlx::query(
            "UPDATE notices SET id = $3, content = $4, attempts = $5, due_at = $6, paid_until = $7
             WHERE person = $1 AND kind = $2",
        )
        .bind(person)
        .bind(kind)
        .bind(taken.as_ref().map(|(id, _)| id.clone()))
        .bind(taken.as_ref().map(|(_, content)| serde_json::to_string(content)).transpose()?)
        .bind(if taken.is_some() { i64::from(attempts) + 1 } else { 0 })
        .bind(after(now, NOTICE_LEASE))
        .bind(paid_until)
        .execute(write.sql())
        .await?;
        write.commit().await?;
        let name = row.lossy(5);
        Ok(taken.map(|(id, content)| Notice { id, queue, name, attempts, content }))
    }

    /// Records what became of the attempt to deliver `notice`.
    pub async fn settle(self, notice: &Notice, outcome: NoticeOutcome) -> Result<(), StoreError> {
        let update = match outcome {
            NoticeOutcome::Delivered => sqlx::query(
                "UPDATE notices SET id = NULL, content = NULL, attempts = 0, error = NULL, dropped = 0
                 WHERE id = $1",
            )
            .bind(&notice.id),
            NoticeOutcome::Failed(error, pause) => {
                sqlx::query("UPDATE notices SET error = $2, due_at = $3 WHERE id = $1")
                    .bind(&notice.id)
                    .bind(error)
                    .bind(after(self.db.now(), pause.min(MAX_NOTICE_PAUSE)))
            }
            NoticeOutcome::Dropped(error) => sqlx::query(
                "UPDATE notices SET id = NULL, content = NULL, attempts = 0, error = $2,
                     dropped = dropped + 1
                 WHERE id = $1",
            )
            .bind(&notice.id)
            .bind(error),
        };
        let mut write = self.db.write().await?;
        update.execute(write.sql()).await?;
        write.commit().await
    }

    pub async fn backlog(self) -> Result<Backlog, StoreError> {
        let select = self.db.select(
            &[
                "(SELECT COUNT(*) FROM outbox WHERE state IN ('new', 'ended'))
                 + (SELECT COUNT(*) FROM notices WHERE id IS NOT NULL)",
                "(SELECT CAST(COALESCE(SUM(dropped), 0) AS BIGINT) FROM notices)",
                "(SELECT error FROM notices WHERE error IS NOT NULL ORDER BY due_at DESC LIMIT 1)",
            ],
            "",
        );
        let row = select.fetch_one(&self.db.readers).await?;
        let count = |column| row.number(column).unwrap_or_default().unsigned_abs();
        let error = row.optional(2, |row, column| Ok(row.lossy(column)))?;
        Ok(Backlog { undelivered: count(0), dropped: count(1), error })
    }

    /// Takes the oldest event out of `queue` or, if there are more than the rate has `allowed` or
    /// that one is damaged, all of them as a summary.
    async fn compose(
        self,
        write: &mut Write<'_>,
        Queue { person, kind }: &Queue,
        allowed: usize,
    ) -> Result<Option<NoticeContent>, StoreError> {
        let select = self.db.select(
            &["subject", "state", "processes", "records", "ending", "changed_at"],
            "FROM outbox WHERE person = $1 AND kind = $2 ORDER BY changed_at, subject",
        );
        let rows = select.bind(person).bind(kind.as_str()).fetch_all(write.sql()).await?;
        let in_state = |states: [&'static str; 2]| {
            rows.iter().filter(move |row| states.contains(&row.lossy(1).as_str()))
        };
        let untold: Vec<&RawRow> = in_state(["new", "ended"]).collect();
        let Some(&oldest) = untold.first() else { return Ok(None) };
        let alone = match untold.len() <= allowed {
            true => self.db.unless_damaged(one(oldest).in_row(
                "outbox",
                oldest.lossy(0),
                Some(person),
            ))?,
            false => None,
        };
        let subject = alone.is_some().then(|| oldest.lossy(0));
        for statement in [
            "DELETE FROM outbox WHERE person = $1 AND kind = $2 AND state = 'ended'
             AND subject = COALESCE($3, subject)",
            "UPDATE outbox SET state = 'announced' WHERE person = $1 AND kind = $2 AND state = 'new'
             AND subject = COALESCE($3, subject)",
        ] {
            let statement = sqlx::query(statement).bind(person).bind(kind.as_str());
            statement.bind(subject.clone()).execute(write.sql()).await?;
        }
        Ok(alone.or_else(|| {
            let mut ended = BTreeMap::<String, u64>::new();
            for row in untold.iter().filter(|row| row.lossy(1) == "ended") {
                *ended.entry(row.lossy(4)).or_default() += 1;
            }
            let waiting = in_state(["new", "announced"]).count() as u64;
            Some(NoticeContent { at: self.db.now(), news: News::Summary { waiting, ended } })
        }))
    }
}

fn one(row: &RawRow) -> Result<NoticeContent, StoreError> {
    let news = News::One {
        subject: row.text(0)?,
        processes: serde_json::from_str(&row.text(2)?)?,
        records: row.number(3)?,
        ending: row.optional(4, RawRow::text)?,
    };
    Ok(NoticeContent { at: time(row.number(5)?), news })
}
