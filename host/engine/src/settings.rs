//! What the engine takes from the configuration. None of it changes until a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_core::budget::Budget;
use countersign_core::limits::Limits;
use countersign_core::profile::Profile;
use url::Url;

use crate::facts::ConfiguredFacts;

pub struct Settings {
    /// The name that policies look up.
    pub application: Option<String>,
    pub limits: Limits,
    pub facts: ConfiguredFacts,
    /// The entities whose read tools start switched on.
    pub tools_on: BTreeSet<String>,
    pub profiles: BTreeMap<String, Profile>,
    pub budgets: Vec<Arc<Budget>>,
    pub public_url: Option<Url>,
    /// The origins whose pages may call MCP and REST, as browsers spell them.
    pub allowed_origins: BTreeSet<String>,
    pub cache_verdicts: bool,
    /// Whether each process is also a tool of its own, and every schema is closed.
    pub typed_tools: bool,
    /// Whether the catalog's text comes from a reviewed file, and so may stand outside the envelope.
    pub is_catalog_reviewed: bool,
}
