//! The audit log, and the artifacts that its entries refer to.

pub(crate) mod connections;
pub(crate) mod loads;
pub(crate) mod log;
pub(crate) mod prune;
pub(crate) mod record;
pub(crate) mod retention;
mod signatures;
pub(crate) mod verify;

use crate::db::Db;

#[derive(Clone, Copy)]
pub struct Audit<'a> {
    pub(crate) db: &'a Db,
}
