//! A gateway between an AI assistant and an application, as a library.
//!
//! Open a [`Gateway`] from a [`Config`]. An [`Assistant`] lists and calls tools, and gets a
//! [`ToolResult`] to hand to a model. A change comes back as a [`Card`], which only its [`Person`]
//! can confirm. To serve an application that is written in Rust, implement [`Application`], with
//! the types in [`application`].

#![warn(missing_docs)]

mod check;
mod config;
mod connectors;
pub mod conversation;
mod error;
pub mod harness;
mod identity;
mod import;
mod library;
mod metrics;
mod operator;
mod pipeline;
mod review;
mod server;

pub use countersign_core::action::ActionKind;
pub use countersign_core::budget::{Allowance, Measure};
pub use countersign_core::clock::Clock;
pub use countersign_core::digest::Digest;
pub use countersign_core::evidence::PolicyDigests;
pub use countersign_core::refusal::{Code, Refusal};
pub use countersign_core::result::{INSTRUCTIONS, ToolResult};
pub use countersign_core::text::Untrusted;
pub use countersign_files::ConfigError;
pub use countersign_store::{StateError, StoreError};

pub use self::config::Config;
pub use self::connectors::Application;
use self::connectors::{Caller, Identity, Wanted};
pub use self::error::Error;
pub use self::pipeline::{
    Action, Assistant, Batch, BatchCall, Card, Gateway, GatewayBuilder, Person, Question,
    QuestionStatus, Tokens, Tool, ToolCall,
};
pub use self::server::{Relay, RelayError, Server};

/// The parts of a [`Card`], and of its [`Action`].
pub mod card {
    pub use countersign_core::card::{
        CardStatus, Conclusion, Manner, NotSent, Observation, Observer, Outcome, Receipt, Shown,
        ShownChange, ShownFilter, ShownInput, ShownList, ShownRecord, ShownRow, ShownScreen,
        ShownValue, Verification,
    };
    pub use countersign_core::run::{Job, Line, RunState, Tone};

    pub use crate::pipeline::{Actions, Actor, Decision, Executed, Planned, RunStatus};
}

/// What an implementation of [`Application`] takes and returns.
pub mod application {
    pub use countersign_core::arguments::Arguments;
    pub use countersign_core::card::{Effect, Step};
    pub use countersign_core::catalog::{
        Catalog, Entity, Field, FieldRef, Input, Kind, Parameter, Process, ReadTool, Screen,
        Spelling, Takes,
    };
    pub use countersign_core::policy::Facts;
    pub use countersign_core::record::{Fetched, Link, Listing, Reading, Record, Related};
    pub use countersign_core::run::{Choice, Page, PageList, PageValue, Position, Stage};
    pub use countersign_store::Approved;

    pub use crate::connectors::{Caller, Identity, IndependentObserver, Runs, Wanted};
}

/// What the `countersign` command is made of. It is no part of the API, and changes freely.
#[doc(hidden)]
pub mod tooling {
    pub use crate::check::{Checked, Remark, Tryout, check};
    pub use crate::harness::eval::{Evaluated, Evaluation};
    pub use crate::harness::suite::{Suite, SuiteReport};
    pub use crate::import::{Accounted, Draft, Fate, Part};
    pub use crate::operator::*;
    pub use crate::review::*;

    /// The application that `config`'s connector file describes, for the demo to build on.
    pub fn connector(
        config: &crate::Config,
    ) -> Result<std::sync::Arc<dyn crate::Application>, crate::Error> {
        Ok(config.connect()?.0)
    }
}
