//! Finding and stopping unfinished runs.

use countersign_core::run::{Position, RunState};
use jiff::Timestamp;

use crate::cards::Cards;
use crate::cards::listing::{COLUMNS, ListedCard};
use crate::cards::runs::{RunRecord, course_of};
use crate::damage::InRow;
use crate::db::raw::{RawQuery, RawRow};
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::StoreError;

/// A run that was halted, working or a job on hold when it was last stored.
#[derive(Clone)]
pub struct WaitingRun {
    pub id: String,
    pub person: String,
    pub course: RunRecord,
}

impl WaitingRun {
    pub fn state(&self) -> RunState {
        RunState::of(&self.course.position.stage)
    }

    /// Whether a run in this `state` may still need its person.
    pub fn waits_in(state: RunState) -> bool {
        matches!(state, RunState::Halted | RunState::Working | RunState::JobOnHold)
    }
}

impl Cards<'_> {
    pub async fn waiting_runs(self) -> Result<Vec<WaitingRun>, StoreError> {
        Ok(self.waiting(self.select_runs().fetch_all(&self.db.readers).await?))
    }

    /// Those of this person's `most` newest runs that wait, and that began after `since`.
    pub async fn waiting_runs_of(
        self,
        person: &str,
        since: Timestamp,
        most: usize,
    ) -> Result<Vec<WaitingRun>, StoreError> {
        let select = self.db.select(
            &["runs.id", "runs.person", "course"],
            "FROM cards JOIN runs ON runs.id = cards.id
             WHERE cards.person = $1 AND created_at > $2 AND stepping IS NULL
             ORDER BY created_at DESC LIMIT $3",
        );
        let select = select.bind(person).bind(since.as_millisecond()).bind(most as i64);
        Ok(self.waiting(select.fetch_all(&self.db.readers).await?))
    }

    /// The cards of this person's run `id`, newest first.
    pub async fn listed_in_run(
        self,
        person: &str,
        id: &str,
    ) -> Result<Vec<ListedCard>, StoreError> {
        let rest = "FROM cards WHERE run = $1 AND person = $2 ORDER BY created_at DESC";
        let select = self.db.select(COLUMNS, rest).bind(id).bind(person);
        self.listed(person, &select.fetch_all(&self.db.readers).await?)
    }

    pub async fn cards_of_run(self, id: &str) -> Result<Vec<String>, StoreError> {
        let select = sqlx::query_scalar("SELECT id FROM cards WHERE run = $1").bind(id);
        Ok(select.fetch_all(&self.db.readers).await?)
    }

    /// `card` and the other cards of its run. None if it has been deleted.
    pub(crate) async fn cards_in_run_of(self, card: &str) -> Result<Vec<String>, StoreError> {
        let select = self.db.select(
            &["id"],
            "FROM cards WHERE id = $1 OR run = (SELECT run FROM cards WHERE id = $1)",
        );
        let rows = select.bind(card).fetch_all(&self.db.readers).await?;
        Ok(rows.iter().map(|row| row.lossy(0)).collect())
    }

    /// Stops the run `id` for this `reason`. False if no such run waits.
    pub async fn stop_run(self, id: &str, reason: &str) -> Result<bool, StoreError> {
        let mut write = self.db.write().await?;
        let runs = self.waiting(self.select_runs().fetch_all(write.sql()).await?);
        let Some(run) = runs.into_iter().find(|run| run.id == id) else { return Ok(false) };
        self.stop(&mut write, run, reason).await?;
        write.commit().await?;
        Ok(true)
    }

    /// Stops every run that a card could advance. Jobs on hold are skipped, since only the
    /// application can start them.
    pub(crate) async fn stop_waiting_runs(
        self,
        write: &mut Write<'_>,
        reason: &str,
    ) -> Result<(), StoreError> {
        let runs = self.waiting(self.select_runs().fetch_all(write.sql()).await?);
        for run in runs {
            if run.state() != RunState::JobOnHold {
                self.stop(write, run, reason).await?;
            }
        }
        Ok(())
    }

    async fn stop(
        self,
        write: &mut Write<'_>,
        WaitingRun { id, person, course }: WaitingRun,
        reason: &str,
    ) -> Result<(), StoreError> {
        let course = RunRecord { position: Position::stopped(reason), ..course };
        let update =
            sqlx::query("UPDATE runs SET version = version + 1, course = $1 WHERE id = $2");
        let update = update.bind(self.db.seal(&course_of(&id, &person), &course)?).bind(&id);
        update.execute(write.sql()).await?;
        let entry = Entry {
            person: Some(person),
            process: Some(course.process),
            card: Some(id),
            outcome: Some(RunState::Stopped.as_str().into()),
            ..Entry::new(Event::Run)
        };
        write.audit(entry).await.map(drop)
    }

    /// Skips runs that cannot be decrypted, since they cannot continue.
    fn waiting(self, rows: Vec<RawRow>) -> Vec<WaitingRun> {
        let runs = rows.into_iter().filter_map(|row| {
            let (id, person) = (row.lossy(0), row.lossy(1));
            let course = row.bytes(2).and_then(|it| self.db.unseal(&course_of(&id, &person), &it));
            let course =
                self.db.unless_damaged(course.in_row("runs", &id, Some(&person))).ok()??;
            Some(WaitingRun { id, person, course })
        });
        runs.filter(|run| WaitingRun::waits_in(run.state())).collect()
    }

    /// Excludes runs whose card was interrupted mid-step. Those count as stopped.
    fn select_runs(self) -> RawQuery {
        self.db.select(
            &["runs.id", "runs.person", "course"],
            "FROM runs LEFT JOIN cards ON cards.id = stepping
             WHERE stepping IS NULL OR status = 'running'",
        )
    }
}
