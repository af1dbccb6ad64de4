//! The seven conversation tools, and how a Rust host takes part in them.
//!
//! A host can answer any of the seven with a [`Provider`] of its own, add a [`HostTool`] beside
//! them, and have every call put to an [`Authoriser`]. Whoever answers, policies, the profile,
//! budgets, the envelope and the audit log apply, and a host's tool that writes gets a card.

mod mounts;
mod provider;

pub use countersign_core::conversation::{ConversationTool, Wait};
use serde::Serialize;

pub use self::mounts::{Hosted, Mounted, Mounts};
pub use self::provider::{Authoriser, Denial, HostTool, Invocation, Provided, Provider};
use crate::Tool;

/// What a gateway can mount, and what it has.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// Countersign's version.
    pub version: &'static str,
    /// All seven conversation tools, under the configured prefix, whether they are on or not.
    pub definitions: Vec<Tool>,
    /// The names of those that are on.
    pub mounted: Vec<String>,
    /// The names of the host's own tools.
    pub host_tools: Vec<String>,
}

impl Default for Inventory {
    /// With no prefix, and nothing mounted.
    fn default() -> Self {
        Mounts::default().inventory()
    }
}
