//! What an application has: entities and their fields, read tools, and processes.
//!
//! The catalog is an upper bound: policies can restrict it, but never add to it.

mod entity;
mod input;
mod process;
mod reference;
mod reverse;
mod sentence;
mod spelling;
mod stored;
mod tool;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use self::entity::{Entity, Field, FieldRef};
pub use self::input::{Input, Kind};
pub use self::process::{Process, Screen, Takes};
pub use self::reference::Reference;
pub use self::reverse::{Reverse, Source};
pub(crate) use self::sentence::Piece;
pub use self::sentence::{InvalidSentence, Sentence};
pub use self::spelling::Spelling;
pub use self::stored::Stored;
pub use self::tool::{Parameter, ReadTool};
use crate::digest::Digest;

/// Everything that a connector declares, by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Catalog {
    entities: BTreeMap<String, Entity>,
    tools: BTreeMap<String, ReadTool>,
    processes: BTreeMap<String, Process>,
    #[serde(skip)]
    digest: OnceLock<Digest>,
}

impl Catalog {
    /// Builds a catalog. If two parts of one kind share a name, the later wins.
    pub fn new(entities: Vec<Entity>, tools: Vec<ReadTool>, processes: Vec<Process>) -> Self {
        Self {
            entities: entities.into_iter().map(|it| (it.name.clone(), it)).collect(),
            tools: tools.into_iter().map(|it| (it.name.clone(), it)).collect(),
            processes: processes.into_iter().map(|it| (it.name.clone(), it)).collect(),
            digest: OnceLock::new(),
        }
    }

    /// One catalog with all that `parts` have.
    #[doc(hidden)]
    pub fn union<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self::new(
            parts.clone().flat_map(Self::entities).cloned().collect(),
            parts.clone().flat_map(Self::tools).cloned().collect(),
            parts.flat_map(Self::processes).cloned().collect(),
        )
    }

    /// The entity called `name`.
    pub fn entity(&self, name: &str) -> Option<&Entity> {
        self.entities.get(name)
    }

    /// The read tool called `name`.
    pub fn tool(&self, name: &str) -> Option<&ReadTool> {
        self.tools.get(name)
    }

    /// The process called `name`.
    pub fn process(&self, name: &str) -> Option<&Process> {
        self.processes.get(name)
    }

    /// Every entity, sorted by name.
    pub fn entities(&self) -> impl Iterator<Item = &Entity> {
        self.entities.values()
    }

    /// Every read tool, sorted by name.
    pub fn tools(&self) -> impl Iterator<Item = &ReadTool> {
        self.tools.values()
    }

    /// Every process, sorted by name.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.values()
    }

    /// The catalog as JSON, as the audit log keeps it.
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The digest of [`Catalog::to_json`], computed once.
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of(self.to_json()))
    }
}
