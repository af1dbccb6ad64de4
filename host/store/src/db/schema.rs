//! The migrations, and a description of the resulting tables.

use rusqlite::ffi::{SQLITE_CORRUPT, SQLITE_NOTADB};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::error::DatabaseError;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, Connection, Row, SqlStr};

use crate::db::database::{Database, connect, sqlite_url};
use crate::error::{Cause, Error, StateError, StoreError};

/// Never edit a released migration. Add a new one.
const MIGRATIONS: &[(&str, &str)] = &[
    ("people, cards and audit", include_str!("../../migrations/0001_people_cards_audit.sql")),
    ("switches and loads", include_str!("../../migrations/0002_switches_and_loads.sql")),
    ("runs", include_str!("../../migrations/0003_runs.sql")),
    ("holds", include_str!("../../migrations/0004_holds.sql")),
    (
        "conversations and budgets",
        include_str!("../../migrations/0005_conversations_and_budgets.sql"),
    ),
    ("rotation and retention", include_str!("../../migrations/0006_rotation_and_retention.sql")),
    ("sign-in", include_str!("../../migrations/0007_sign_in.sql")),
    (
        "rollbacks, names and sign-in",
        include_str!("../../migrations/0008_rollbacks_names_and_sign_in.sql"),
    ),
    (
        "summaries, copies and retention",
        include_str!("../../migrations/0009_summaries_copies_and_retention.sql"),
    ),
    ("waiting runs", include_str!("../../migrations/0010_waiting_runs.sql")),
    ("passkeys", include_str!("../../migrations/0011_passkeys.sql")),
    ("approvals", include_str!("../../migrations/0012_approvals.sql")),
    ("left out and notices", include_str!("../../migrations/0013_left_out_and_notices.sql")),
    ("sent changes", include_str!("../../migrations/0014_sent_changes.sql")),
    ("signatures", include_str!("../../migrations/0015_signatures.sql")),
    ("applications", include_str!("../../migrations/0016_applications.sql")),
];

/// Applies pending migrations. A newer schema is refused and left unchanged.
pub(crate) async fn migrate(connection: &mut AnyConnection) -> Result<(), Error> {
    let numbered = (1..).zip(MIGRATIONS).map(|(version, &(name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    let mut migrator = Migrator::with_migrations(numbered.collect());
    // The caller already has exclusive access.
    match migrator.set_locking(false).run_direct(None, connection, false).await {
        Ok(()) => Ok(()),
        Err(MigrateError::VersionMissing(version)) => Err(StateError::Newer { version }.into()),
        Err(error) => Err(StoreError::from(Cause::Migration(error)).into()),
    }
}

/// Refuses a newer or corrupt SQLite file before opening it for writing, which could change it.
pub(crate) async fn refuse_if_unusable(database: &Database) -> Result<(), StateError> {
    let Database::Sqlite(path) = database else { return Ok(()) };
    let latest = async {
        let mut reader = connect(&format!("{}?mode=ro", sqlite_url(path))).await?;
        let select = sqlx::query_scalar::<_, i64>("SELECT MAX(version) FROM _sqlx_migrations");
        let latest = select.fetch_one(&mut reader).await;
        reader.close().await.and(latest)
    };
    match latest.await {
        Ok(version) if version > MIGRATIONS.len() as i64 => Err(StateError::Newer { version }),
        Err(sqlx::Error::Database(error)) if is_corruption(&*error) => {
            Err(StateError::Corrupt { path: path.clone(), cause: error.message().into() })
        }
        // A new file has no migrations table. Any other error will recur when migrating.
        _ => Ok(()),
    }
}

fn is_corruption(error: &dyn DatabaseError) -> bool {
    // The low byte of an extended result code is the primary one.
    let code = error.code().and_then(|code| code.parse::<i32>().ok());
    code.is_some_and(|code| matches!(code & 0xff, SQLITE_CORRUPT | SQLITE_NOTADB))
}

pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) columns: Vec<Column>,
}

pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// The column's 1-based position in the primary key, or zero if it is not in the key.
    pub(crate) place_in_key: i64,
}

/// The types that mean the same to both databases.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Number,
    Text,
    Bytes,
}

/// Every table, in dependency order. The list comes from running the migrations in memory, so it is
/// complete and excludes other programs' tables.
pub(crate) async fn tables() -> Result<Vec<Table>, StoreError> {
    let mut scratch = connect("sqlite::memory:").await?;
    for &(_, sql) in MIGRATIONS {
        sqlx::raw_sql(sql).execute(&mut scratch).await?;
    }
    let select = sqlx::query_as::<_, (String, String, String, i64)>(
        "SELECT tables.name, columns.name, columns.type, columns.pk
         FROM sqlite_schema AS tables JOIN pragma_table_info(tables.name) AS columns
         WHERE tables.type = 'table' ORDER BY tables.rowid, columns.cid",
    );
    let mut tables = Vec::<Table>::new();
    for (table, name, kind, place_in_key) in select.fetch_all(&mut scratch).await? {
        let kind = match kind.as_str() {
            "BIGINT" => Kind::Number,
            "TEXT" => Kind::Text,
            "BYTEA" => Kind::Bytes,
            _ => return Err(Cause::UnknownColumn(table, name).into()),
        };
        let column = Column { name, kind, place_in_key };
        match tables.last_mut().filter(|last| last.name == table) {
            Some(table) => table.columns.push(column),
            None => tables.push(Table { name: table, columns: vec![column] }),
        }
    }
    Ok(tables)
}

/// The columns' names, separated by commas.
pub(crate) fn names<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    columns.into_iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// One value of a row. Nulls are typed, because PostgreSQL requires that when binding.
#[derive(Clone)]
pub(crate) enum Cell {
    Number(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl Cell {
    /// Reads the leading values of `row`, which must correspond to `columns`.
    pub(crate) fn of<'a>(
        row: &AnyRow,
        columns: impl IntoIterator<Item = &'a Column>,
    ) -> Result<Vec<Self>, sqlx::Error> {
        let each = columns.into_iter().enumerate().map(|(index, column)| match column.kind {
            Kind::Number => row.try_get(index).map(Self::Number),
            Kind::Text => row.try_get(index).map(Self::Text),
            Kind::Bytes => row.try_get(index).map(Self::Bytes),
        });
        each.collect()
    }

    pub(crate) fn bind(
        query: Query<'_, Any, AnyArguments>,
        cell: Self,
    ) -> Query<'_, Any, AnyArguments> {
        match cell {
            Self::Number(number) => query.bind(number),
            Self::Text(text) => query.bind(text),
            Self::Bytes(bytes) => query.bind(bytes),
        }
    }

    /// An encoding that is unique among the values of one column.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let present = |bytes: &[u8]| [&[1], bytes].concat();
        let bytes = match self {
            Self::Number(number) => number.map(|it| present(it.to_string().as_bytes())),
            Self::Text(text) => text.as_ref().map(|it| present(it.as_bytes())),
            Self::Bytes(bytes) => bytes.as_deref().map(present),
        };
        bytes.unwrap_or_default()
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(Some(number)) => write!(formatter, "{number}"),
            Self::Text(Some(text)) => write!(formatter, "{text:?}"),
            Self::Bytes(Some(_)) => formatter.write_str("bytes"),
            _ => formatter.write_str("null"),
        }
    }
}
