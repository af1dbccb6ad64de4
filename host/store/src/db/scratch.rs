//! The database of a store that is deleted when it closes. A process makes one, and copies it.

use std::sync::LazyLock;

use crate::db::database::Database;
use crate::error::{Cause, Error, StoreError};
use crate::folder::{StateFolder, at};

/// Running it takes a tenth of the time that the migrations take.
const SCHEMA: &str = include_str!("../../schema.sql");

/// Two bytes of a SQLite file's header, which are both 2 if it has a write-ahead log.
const FORMAT_VERSIONS: std::ops::Range<usize> = 18..20;

/// A file with every table, and with no row and no key.
static EMPTY: LazyLock<rusqlite::Result<Vec<u8>>> = LazyLock::new(|| {
    let mut memory = rusqlite::Connection::open_in_memory()?;
    memory.execute_batch(SCHEMA)?;
    let mut file = memory.serialize(rusqlite::MAIN_DB)?.to_vec();
    file[FORMAT_VERSIONS].fill(2);
    Ok(file)
});

/// Gives a new `folder` a database with every table.
pub(crate) async fn create_in(folder: &StateFolder) -> Result<Database, Error> {
    let path = folder.database()?;
    let failed = |cause: String| StoreError::from(Cause::NoScratch(cause));
    let copy = tokio::task::spawn_blocking(move || {
        let empty = EMPTY.as_ref().map_err(|error| failed(error.to_string()))?;
        std::fs::write(&path, empty).map_err(at(&path))?;
        Ok(Database::Sqlite(path))
    });
    copy.await.map_err(|error| failed(error.to_string()))?
}
