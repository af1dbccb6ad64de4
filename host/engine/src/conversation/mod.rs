//! The seven conversation tools, and the extension points for a Rust host.
//!
//! A host can implement any of the seven with a [`Provider`], add its own [`HostTool`], and check
//! every call with an [`Authoriser`]. Policies, the profile, budgets, the envelope and the audit
//! log apply in every case, and a host's tool that writes gets a card.

mod mounts;
mod provider;

pub use countersign_core::conversation::{ConversationTool, Wait};
use serde::Serialize;

pub use self::mounts::{Hosted, Mounted, Mounts};
pub use self::provider::{Authoriser, Denial, HostTool, Invocation, Provided, Provider};
use crate::Tool;

/// The conversation tools that a gateway can mount, and the tools that it has mounted.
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
