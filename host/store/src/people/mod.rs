//! People, their tokens, and their credentials for the applications.

pub(crate) mod connections;
pub(crate) mod credentials;
pub(crate) mod holder;
pub(crate) mod holders;
pub(crate) mod names;
pub(crate) mod redactor;
pub(crate) mod renewal;
pub(crate) mod roster;
pub(crate) mod sign_in;
pub(crate) mod signature;
pub(crate) mod tokens;

use std::sync::Arc;

use countersign_core::scope::Scope;

use crate::damage::InRow;
use crate::db::Db;
use crate::error::StoreError;

#[derive(Clone, Copy)]
pub struct People<'a> {
    pub(crate) db: &'a Db,
    /// The application whose credentials are read and written.
    pub(crate) scope: &'a Arc<Scope>,
}

impl People<'_> {
    /// What was `read` from `person`'s own row, or `None` if it is damaged, which is logged.
    fn unless_damaged<T>(
        self,
        person: &str,
        read: Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        self.db.unless_damaged(read.in_row("people", person, Some(person)))
    }
}
