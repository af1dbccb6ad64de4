//! Copying a SQLite store into PostgreSQL.

use countersign_core::digest::Digest;
use futures_util::TryStreamExt;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use crate::db::database::{Database, PostgresUrl, has_store};
use crate::db::deadline::Sql;
use crate::db::schema;
use crate::db::schema::{Cell, Table, names};
use crate::db::write::insert;
use crate::entry::{Entry, Event};
use crate::error::{Cause, Error, StateError, StoreError};
use crate::store::Store;

/// The size at which a group of rows is inserted as one statement.
const GROUP_ROWS: usize = 256;
const GROUP_BYTES: usize = 4 << 20;

impl Store {
    /// Atomically copies every table to the empty database at `url`, and verifies the copy by
    /// reading it back. Returns each table's name and row count.
    ///
    /// Pending cards and halted runs continue in the copy and are closed here, so none runs twice.
    pub async fn copy_to(&self, url: PostgresUrl) -> Result<Vec<(String, u64)>, Error> {
        let database = url.to_string();
        let mut target = Database::Postgres(url).connect_exclusive().await?;
        if has_store(&mut target).await? {
            return Err(StateError::NotEmpty { database }.into());
        }
        schema::migrate(&mut target).await?;
        let copied = self.fill(&mut target).await?;
        Ok(copied.map_err(|card| StateError::CardRunning { card })?)
    }

    /// The inner error is the id of a running card, whose outcome would be missing from the copy.
    async fn fill(
        &self,
        target: &mut AnyConnection,
    ) -> Result<Result<Vec<(String, u64)>, String>, StoreError> {
        let tables = schema::tables().await?;
        let mut source = self.db.write().await?;
        let running = sqlx::query_scalar("SELECT id FROM cards WHERE status = 'running'");
        if let Some(card) = running.fetch_optional(source.sql()).await? {
            return Ok(Err(card));
        }
        source.audit(Entry::new(Event::Copy)).await?;
        source.note_head().await?;

        let mut target = target.begin().await?;
        let mut counts = Vec::new();
        for table in tables {
            let sent = copy(&table, source.sql(), &mut target).await.map_err(|error| {
                if error.is_damage() {
                    Cause::DamagedTable(table.name.clone()).into()
                } else {
                    error
                }
            })?;
            if sent != read_back(&table, &mut target).await? {
                return Err(Cause::CopyDiffers(table.name).into());
            }
            counts.push((table.name, sent.rows));
        }

        // The copied table has a different id, which is recorded when the copy is first opened.
        sqlx::query("UPDATE store SET table_id = NULL").execute(&mut *target).await?;

        // People are told by the copy alone.
        for delete in ["DELETE FROM outbox", "DELETE FROM notices"] {
            sqlx::query(delete).execute(source.sql()).await?;
        }
        source.expire_pending_cards(self.db.now()).await?;
        self.cards().stop_waiting_runs(&mut source, "The run goes on in the store's copy.").await?;
        // In this order, a crash between the commits loses pending cards but never duplicates them.
        source.commit().await?;
        target.commit().await?;
        Ok(Ok(counts))
    }
}

async fn copy(
    table: &Table,
    source: Sql<'_>,
    target: &mut AnyConnection,
) -> Result<Tally, StoreError> {
    let mut rows = sqlx::query(select_all(table)).fetch(source);
    let (mut tally, mut group, mut flushed_at) = (Tally::default(), Vec::new(), 0);
    while let Some(row) = rows.try_next().await? {
        let cells = Cell::of(&row, &table.columns)?;
        tally.add(&cells);
        group.push(cells);
        if group.len() == GROUP_ROWS || tally.bytes - flushed_at >= GROUP_BYTES {
            insert_all(table, std::mem::take(&mut group), target).await?;
            flushed_at = tally.bytes;
        }
    }
    insert_all(table, group, target).await?;
    Ok(tally)
}

async fn insert_all(
    table: &Table,
    rows: Vec<Vec<Cell>>,
    target: &mut AnyConnection,
) -> Result<(), StoreError> {
    if !rows.is_empty() {
        let statement = sqlx::query(insert(&table.name, rows.len(), table.columns.len()));
        rows.into_iter().flatten().fold(statement, Cell::bind).execute(target).await?;
    }
    Ok(())
}

async fn read_back(table: &Table, target: &mut AnyConnection) -> Result<Tally, StoreError> {
    let mut rows = sqlx::query(select_all(table)).fetch(target);
    let mut tally = Tally::default();
    while let Some(row) = rows.try_next().await? {
        tally.add(&Cell::of(&row, &table.columns)?);
    }
    Ok(tally)
}

fn select_all(table: &Table) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("SELECT {} FROM {}", names(&table.columns), table.name))
}

/// An order-independent checksum of rows, since the two databases sort text differently.
#[derive(Default, PartialEq, Eq)]
struct Tally {
    rows: u64,
    bytes: usize,
    sum_of_digests: u128,
}

impl Tally {
    fn add(&mut self, row: &[Cell]) {
        let cells: Vec<_> = row.iter().map(Cell::to_bytes).collect();
        let digest = Digest::of_parts(&cells);
        let digest = digest.as_bytes().first_chunk().map_or(0, |it| u128::from_le_bytes(*it));
        self.rows += 1;
        self.bytes += cells.iter().map(Vec::len).sum::<usize>();
        self.sum_of_digests = self.sum_of_digests.wrapping_add(digest);
    }
}
