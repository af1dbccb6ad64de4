//! The engine: it identifies a caller, asks the policies, reads, and takes a card from proposal
//! through confirmation to its receipts. MCP, REST and Rust callers all go through it.

mod account;
mod api;
mod auth;
pub mod connector;
pub mod consent;
pub mod conversation;
mod error;
pub mod facts;
pub mod metrics;
pub mod name_check;
mod pipeline;
mod settings;
mod tool;

pub use self::account::Account;
pub use self::api::assistant::Assistant;
pub use self::api::batch::{Batch, BatchCall};
pub use self::api::connection::ConnectionState;
pub use self::api::engine::{Engine, Tokens};
pub use self::api::follow_up::UndoOffer;
pub use self::api::history::History;
pub use self::api::open::{ApplicationParts, Parts};
pub use self::api::person::Person;
pub use self::api::summaries::CardSummary;
pub use self::api::trial::{Sample, Trial, TrialTool};
pub use self::error::Error;
pub use self::pipeline::action::{Action, Actions, Actor, Decision, Executed, Planned};
pub use self::pipeline::card::Card;
pub use self::pipeline::conversation::ask::{Question, QuestionStatus};
pub use self::pipeline::progress::RunStatus;
pub use self::settings::Settings;
pub use self::tool::{Tool, ToolCall};
