//! Cards, their claims and receipts, and the runs between cards.

pub(crate) mod approvals;
pub(crate) mod change;
pub(crate) mod claim;
pub(crate) mod holds;
pub(crate) mod lease;
pub(crate) mod listing;
pub(crate) mod outcomes;
pub(crate) mod overdue;
pub(crate) mod proposal;
pub(crate) mod propose;
pub(crate) mod remainder;
pub(crate) mod request;
pub(crate) mod runs;
pub(crate) mod similar;
pub(crate) mod status;
pub(crate) mod waiting;

use crate::db::Db;

#[derive(Clone, Copy)]
pub struct Cards<'a> {
    pub(crate) db: &'a Db,
}
