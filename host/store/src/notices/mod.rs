//! Notices: what people are yet to be told, and the delivery of it.
//!
//! Each person has one queue for each kind of wait, with a rate of its own and at most one notice on
//! its way. So nobody's notices hold up another's, and what piles up is told in one summary.

pub(crate) mod delivery;
pub(crate) mod notice;
pub(crate) mod outbox;

use crate::db::Db;

#[derive(Clone, Copy)]
pub struct Notices<'a> {
    pub(crate) db: &'a Db,
}
