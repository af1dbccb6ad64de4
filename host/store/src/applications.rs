//! Binds a store to its applications' addresses, so that an edited configuration cannot send
//! credentials elsewhere.

use countersign_core::scope::Scope;
use sqlx::{Any, Executor};

use crate::damage::InRow;
use crate::db::Db;
use crate::entry::{Entry, Event};
use crate::error::{Error, StateError, StoreError};

/// An application as the configuration gives it.
#[derive(Clone, Copy)]
pub struct Configured<'a> {
    /// `None` for a single `[application]`.
    pub name: Option<&'a str>,
    pub address: &'a str,
    /// Its former address, when the operator says that it has moved.
    pub moved_from: Option<&'a str>,
}

impl<'a> Configured<'a> {
    pub fn single(address: &'a str) -> Self {
        Self { name: None, address, moved_from: None }
    }

    /// Its row in a store that has nothing of it yet.
    pub(crate) fn new_row(&self) -> Row {
        let name = self.name.unwrap_or_default();
        Row { id: name.into(), name: name.into(), address: self.address.into() }
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Row {
    id: String,
    name: String,
    address: String,
}

impl Row {
    pub(crate) async fn put<'e>(
        &self,
        executor: impl Executor<'e, Database = Any>,
    ) -> Result<(), StoreError> {
        let insert = sqlx::query(
            "INSERT INTO applications VALUES ($1, $2, $3)
             ON CONFLICT (id) DO UPDATE SET name = $2, address = $3",
        );
        insert.bind(&self.id).bind(&self.name).bind(&self.address).execute(executor).await?;
        Ok(())
    }

    fn scope(&self) -> Scope {
        Scope { id: self.id.clone(), name: Some(self.name.clone()).filter(|it| !it.is_empty()) }
    }
}

impl Db {
    /// The scope of each of `configured`. One that is new, renamed or moved is stored and logged.
    pub(crate) async fn bind(&self, configured: &[Configured<'_>]) -> Result<Vec<Scope>, Error> {
        let stored = rows(&self.readers).await?;
        let mut wanted = matched(&stored, configured)?;
        if wanted.iter().any(|row| !stored.contains(row)) {
            let mut write = self.write().await?;
            // Another replica may have been first.
            let stored = rows(write.sql()).await?;
            wanted = matched(&stored, configured)?;
            for row in wanted.iter().filter(|row| !stored.contains(row)) {
                let former = stored.iter().find(|it| it.id == row.id);
                let about = former.filter(|it| it.name != row.name).map(|it| it.name.clone());
                let event = match former {
                    None => Event::AddApplication,
                    Some(former) if former.address == row.address => Event::RenameApplication,
                    Some(_) => Event::Move,
                };
                row.put(write.sql()).await?;
                let (application, address) = (row.scope().name, Some(row.address.clone()));
                write.audit(Entry { application, address, about, ..Entry::new(event) }).await?;
            }
            write.commit().await?;
        }
        Ok(wanted.iter().map(Row::scope).collect())
    }
}

async fn rows<'e>(executor: impl Executor<'e, Database = Any>) -> Result<Vec<Row>, StoreError> {
    let select = sqlx::query_as("SELECT id, name, address FROM applications ORDER BY id");
    let all: Vec<(String, String, String)> =
        select.fetch_all(executor).await.in_row("applications", "any", None)?;
    Ok(all.into_iter().map(|(id, name, address)| Row { id, name, address }).collect())
}

/// The row that each of `configured` should have.
///
/// It keeps the row of its name, or else takes over one with its address whose name is no longer
/// configured. That is how a single application keeps all that is stored when it is given a name.
fn matched(stored: &[Row], configured: &[Configured<'_>]) -> Result<Vec<Row>, StateError> {
    let is_named = |row: &Row, it: &Configured<'_>| row.name == it.name.unwrap_or_default();
    let is_free = |row: &&Row| !configured.iter().any(|it| is_named(row, it));
    let is_at = |row: &Row, it: &Configured<'_>| {
        row.address == it.address || it.moved_from == Some(row.address.trim_end_matches('/'))
    };
    let mut wanted = Vec::<Row>::new();
    for application in configured {
        if application.name.is_none() && stored.len() > 1 {
            return Err(StateError::SeveralApplications);
        }
        let mut row = application.new_row();
        let free =
            Vec::from_iter(stored.iter().filter(is_free).filter(|it| is_at(it, application)));
        match (stored.iter().find(|it| is_named(it, application)), &free[..]) {
            (Some(own), _) if !is_at(own, application) => return Err(elsewhere(own, application)),
            (Some(own), _) => row.id.clone_from(&own.id),
            (None, []) => {
                while stored.iter().any(|it| it.id == row.id) {
                    row.id.push('+');
                }
            }
            (None, [former]) if wanted.iter().all(|it| it.id != former.id) => {
                row.id.clone_from(&former.id);
            }
            (None, _) => return Err(StateError::SameAddress { address: row.address }),
        }
        wanted.push(row);
    }
    let is_known = |row: &Row| stored.iter().any(|it| it.id == row.id);
    match stored.first().zip(configured.first()) {
        Some((row, application)) if !wanted.iter().any(is_known) => {
            Err(elsewhere(row, application))
        }
        _ => Ok(wanted),
    }
}

fn elsewhere(row: &Row, application: &Configured<'_>) -> StateError {
    let option = application.name.map(|it| format!(" --application {it}")).unwrap_or_default();
    let (stored, configured) = (row.address.clone(), application.address.into());
    StateError::OtherApplication { stored, configured, option }
}
