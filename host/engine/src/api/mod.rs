//! The handles that callers use: the engine, an assistant and a person.

pub(crate) mod actions;
pub(crate) mod applications;
mod approvals;
pub(crate) mod assistant;
pub(crate) mod batch;
pub(crate) mod budgets;
pub(crate) mod connection;
pub(crate) mod engine;
pub(crate) mod follow_up;
pub(crate) mod history;
pub(crate) mod in_force;
mod merging;
pub(crate) mod open;
mod passkeys;
pub(crate) mod person;
pub(crate) mod questions;
mod routing;
mod runs;
pub(crate) mod streams;
pub(crate) mod summaries;
pub(crate) mod trial;
