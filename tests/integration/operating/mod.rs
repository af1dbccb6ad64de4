//! What an operator does to a gateway while it runs.

mod candidates;
mod commands;
mod monitoring;
mod reloading;
pub mod switches;
