//! A gateway between an AI assistant and an application, as a library.

#![allow(dead_code, unused_imports)]

mod config;
mod connectors;
mod store;
mod toolchain;

pub use countersign_core::refusal::{Code, Refusal};

pub use self::config::ConfigError;
pub use self::connectors::{Application, Caller, Identity, Wanted};
pub use self::store::Approved;
pub use self::toolchain::{BuildError, BuiltPolicy, Freshness, PolicyProject};
