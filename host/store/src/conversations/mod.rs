//! Questions, plans, batches and idempotency keys.

pub(crate) mod batches;
pub(crate) mod erase;
pub(crate) mod plans;
pub(crate) mod questions;
pub(crate) mod repeats;

use crate::db::Db;

#[derive(Clone, Copy)]
pub struct Conversations<'a> {
    pub(crate) db: &'a Db,
}
