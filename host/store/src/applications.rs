//! Binds a store to its applications' addresses, so that an edited configuration cannot send
//! credentials elsewhere.

use std::sync::Arc;

use countersign_core::scope::Scope;
use sqlx::{Any, Executor};

use crate::damage::InRow;
use crate::db::Db;
use crate::entry::{Entry, Event};
use crate::error::{Error, StateError, StoreError};
use crate::store::Store;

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

/// The configured applications, and what the store had of them when it was opened.
pub(crate) struct Binding {
    stored: Vec<Row>,
    wanted: Vec<Row>,
}

impl Binding {
    /// Fails if `configured` contradicts the store. It changes nothing.
    pub(crate) async fn of(db: &Db, configured: &[Configured<'_>]) -> Result<Self, Error> {
        let stored = rows(&db.readers).await?;
        Ok(Self { wanted: matched(&stored, configured)?, stored })
    }

    pub(crate) fn scopes(&self) -> impl Iterator<Item = Scope> {
        self.wanted.iter().map(Row::scope)
    }

    fn is_in(&self, stored: &[Row]) -> bool {
        self.wanted.iter().all(|row| stored.contains(row))
    }
}

impl Store {
    /// Stores and logs each configured application that is new, renamed or moved.
    ///
    /// Call it before storing a credential, a switch or a card. Commands that only look do not, so
    /// that trying a configuration leaves the store as it was.
    pub async fn bind_applications(&self) -> Result<(), Error> {
        let binding = &self.binding;
        if binding.is_in(&binding.stored) {
            return Ok(());
        }
        let mut write = self.db.write().await?;
        let stored = rows(write.sql()).await?;
        // Another replica may have been first.
        if stored != binding.stored && !binding.is_in(&stored) {
            let problem = "another process has just changed the store's applications; try again";
            return Err(Error::Invalid(problem.into()));
        }
        for row in binding.wanted.iter().filter(|row| !stored.contains(row)) {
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
        Ok(write.commit().await?)
    }

    /// A handle for the configured application called `name`.
    pub fn of(&self, name: &str) -> Option<Self> {
        self.binding.wanted.iter().find(|it| it.name == name).map(|it| self.handle(it))
    }

    /// A handle for the application that was called `name`, and is no longer configured.
    pub fn of_former(&self, name: &str) -> Option<Self> {
        let Binding { stored, wanted } = &*self.binding;
        let is_it = |row: &&Row| row.name == name && wanted.iter().all(|it| it.id != row.id);
        stored.iter().find(is_it).map(|it| self.handle(it))
    }

    fn handle(&self, row: &Row) -> Self {
        let (db, binding) = (Arc::clone(&self.db), Arc::clone(&self.binding));
        Self { db, scope: row.scope().into(), binding }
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
    let is_move = configured.iter().any(|it| it.moved_from.is_some());
    let mut wanted = Vec::<Row>::new();
    for application in configured {
        let mut row = application.new_row();
        let free =
            Vec::from_iter(stored.iter().filter(is_free).filter(|it| is_at(it, application)));
        match (stored.iter().find(|it| is_named(it, application)), &free[..]) {
            // Several may have moved at once, and each is told by a command of its own.
            (Some(own), _) if is_move && application.moved_from.is_none() => row.clone_from(own),
            (Some(own), _) if !is_at(own, application) => {
                return Err(elsewhere(stored, own, application));
            }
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
        // A single application's move may be run again, to finish renaming its folder.
        if let Some((name, from)) = application.name.zip(application.moved_from)
            && !stored.iter().any(|it| it.id == row.id && it.address.trim_end_matches('/') == from)
        {
            return Err(StateError::NotThere { name: name.into(), address: from.into() });
        }
        wanted.push(row);
    }
    let is_known = |row: &Row| stored.iter().any(|it| it.id == row.id);
    match stored.first().zip(configured.first()) {
        Some((row, application)) if !wanted.iter().any(is_known) => {
            Err(elsewhere(stored, row, application))
        }
        _ => Ok(wanted),
    }
}

fn elsewhere(all: &[Row], row: &Row, application: &Configured<'_>) -> StateError {
    let option = application.name.map(|it| format!(" --application {it}")).unwrap_or_default();
    let configured = match all.iter().find(|it| it.address == application.address) {
        Some(other) => format!("{}, which is the address of `{}`", other.address, other.name),
        None => application.address.into(),
    };
    StateError::OtherApplication { stored: row.address.clone(), configured, option }
}
