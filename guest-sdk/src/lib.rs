//! Write a Countersign policy as plain Rust.
//!
//! Implement [`Policy`] and the decisions on which you have an opinion ([`Runnability`],
//! [`ReservedNames`], [`Whitelist`], [`CallCheck`], [`RowFilter`], [`Approval`], [`AgentHook`]),
//! and name them in [`export!`].
//! `countersign policy build` makes the component, and `cargo test` runs the same code natively
//! with the facts that [`testing`] supplies.
//!
//! ```
//! use countersign_sdk::{Call, CallCheck, Policy, Refusal, Rule, Subject};
//!
//! const TOO_MANY: Rule = Rule::new("too-many", "Only a manager changes more than ten records at once.");
//!
//! #[derive(Default)]
//! struct SmallBatches;
//!
//! impl Policy for SmallBatches {
//!     const NAME: &str = "small-batches";
//!     const VERSION: &str = "1.0.0";
//!     const RULES: &[Rule] = &[TOO_MANY];
//! }
//!
//! impl CallCheck for SmallBatches {
//!     fn check(&self, subject: &Subject, call: &Call) -> Result<(), Refusal> {
//!         if call.records.len() > 10 && !subject.has_role("manager") {
//!             return Err(TOO_MANY.refuse("Choose ten records or fewer."));
//!         }
//!         Ok(())
//!     }
//! }
//!
//! countersign_sdk::export!(SmallBatches: CallCheck);
//! ```

#![warn(missing_docs)]

#[cfg(target_arch = "wasm32")]
mod allocator;
#[doc(hidden)]
pub mod bindings;
mod call;
mod decimal;
#[doc(hidden)]
pub mod export;
mod facts;
pub mod hook;
mod pattern;
mod policy;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use bindings::facts::{Change, Moment, RelatedRecord};
pub use bindings::types::{
    Call, Entity, Field, Input, Leaf, Operation, Pinned, Process, Refusal, Reserved, Screen,
    Subject, Tool, Value,
};
pub use bindings::{BadSetting, Requirement};
pub use decimal::Decimal;
pub use facts::{Setting, application, settings, time};
pub use pattern::matches_pattern;
pub use policy::{
    AgentHook, Approval, CallCheck, Policy, ReservedNames, RowFilter, Rule, Runnability, Treatment,
    Verdict, Whitelist,
};
