//! The engine: it identifies a caller, asks the policies, reads, and takes a card from proposal
//! through confirmation to its receipts. MCP, REST and Rust callers all go through it.

pub mod connector;
pub mod conversation;
mod error;
pub mod facts;
pub mod identity;
pub mod library;
pub mod metrics;
pub mod name_check;
mod pipeline;
mod settings;
mod tool;

pub use self::error::Error;
pub use self::pipeline::{
    Action, Actions, Actor, Assistant, Batch, BatchCall, Card, Decision, Engine, Executed, Kept,
    Offer, Parts, Person, Planned, Question, QuestionStatus, RETRY_AFTER, RunStatus, Tokens,
    ToolCall, Trial, whoami,
};
pub use self::settings::Settings;
pub use self::tool::Tool;
