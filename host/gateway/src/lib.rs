//! A gateway between an AI assistant and an application, as a library.
//!
//! Open a [`Gateway`] from a [`Config`]. An [`Assistant`] lists and calls tools, and gets a
//! [`ToolResult`] to hand to a model. A change comes back as a [`Card`], which only its [`Person`]
//! can confirm. To serve an application that is written in Rust, implement [`Application`], with
//! the types in [`application`].

#![warn(missing_docs)]

mod builder;
mod config;
mod gateway;
pub mod harness;
mod maintenance;
mod no_application;
mod open;
mod reloader;
mod serials;
mod serve;
mod site;

pub use countersign_core::action::ActionKind;
pub use countersign_core::budget::{Allowance, Measure};
pub use countersign_core::clock::Clock;
pub use countersign_core::digest::Digest;
pub use countersign_core::evidence::PolicyDigests;
pub use countersign_core::refusal::{Code, Refusal};
pub use countersign_core::result::{INSTRUCTIONS, ToolResult};
pub use countersign_core::text::Untrusted;
pub use countersign_engine::connector::Application;
pub use countersign_engine::{
    Action, Assistant, Batch, BatchCall, Card, Error, Person, Question, QuestionStatus, Tokens,
    Tool, ToolCall,
};
pub use countersign_files::ConfigError;
pub use countersign_server::{Relay, RelayError};
pub use countersign_store::{StateError, StoreError};

pub use self::builder::GatewayBuilder;
pub use self::config::Config;
pub use self::gateway::Gateway;
pub use self::serve::Server;

/// The seven conversation tools, and their extension points for a Rust host.
///
/// A host can implement any of the seven with a [`Provider`](conversation::Provider), add a
/// [`HostTool`](conversation::HostTool), and check every call with an
/// [`Authoriser`](conversation::Authoriser). Policies, the profile, budgets, the envelope and the
/// audit log apply in every case, and a host tool that writes gets a card.
pub mod conversation {
    pub use countersign_engine::conversation::{
        Authoriser, ConversationTool, Denial, HostTool, Inventory, Invocation, Provided, Provider,
        Wait,
    };
}

/// The parts of a [`Card`], and of its [`Action`].
pub mod card {
    pub use countersign_core::card::{
        ActionSearch, Approval, ApproverAnswer, CanLeaveOut, CardStatus, Conclusion, Confirmation,
        Drift, DriftedField, LeaveOut, LeftOut, Manner, NotSent, NotUndone, Observation, Observer,
        Outcome, Precheck, Receipt, SentencePart, Shown, ShownChange, ShownFact, ShownFilter,
        ShownInput, ShownList, ShownRecord, ShownRow, ShownScreen, ShownUndo, ShownValue, Similar,
        Verification, Wait,
    };
    pub use countersign_core::run::{Job, Line, RunState, Tone};
    pub use countersign_engine::{
        Actions, Actor, Decision, Executed, Planned, RunStatus, UndoOffer,
    };
}

/// What a [`Person`] enrols, removes and signs with a passkey.
pub mod passkey {
    pub use countersign_core::passkey::{
        Assertion, AssertionResponse, Authority, Registration, RegistrationResponse,
    };
    pub use countersign_store::{Passkey, PasskeyList};
}

/// What an implementation of [`Application`] takes and returns.
pub mod application {
    pub use countersign_core::arguments::Arguments;
    pub use countersign_core::card::{Effect, Step};
    pub use countersign_core::catalog::{
        Catalog, Entity, Field, FieldRef, Input, InvalidSentence, Kind, Parameter, Process,
        ReadTool, Reverse, Screen, Sentence, Spelling, Stored, Takes,
    };
    pub use countersign_core::policy::Facts;
    pub use countersign_core::query::Sort;
    pub use countersign_core::record::{Fetched, Link, Listing, Reading, Record, Related};
    pub use countersign_core::run::{Choice, Page, PageList, PageValue, Position, Stage};
    pub use countersign_engine::connector::{Caller, Identity, IndependentObserver, Runs, Wanted};
    pub use countersign_engine::consent::Approved;
}

/// Internals for the `countersign` command. Not part of the public API, and may change at any time.
#[doc(hidden)]
pub mod tooling {
    pub use crate::config::{Signatures, binding, catalog_of, unpinned_tools};
    pub use crate::harness::START;
    pub use crate::harness::eval::{Evaluated, Evaluation};
    pub use crate::harness::mutation::{MutantReport, MutantStatus, MutationReport};
    pub use crate::harness::suite::{Suite, SuiteReport};
    pub use crate::serials::check as check_serials;
    pub use crate::site::OpenStore;

    /// The application that `config`'s connector file describes, for the demo to build on.
    pub fn connector(
        config: &crate::Config,
    ) -> Result<
        std::sync::Arc<dyn countersign_engine::connector::Application>,
        countersign_engine::Error,
    > {
        Ok(config.connect()?.0)
    }
}
