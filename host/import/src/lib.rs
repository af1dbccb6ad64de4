//! Drafts a connector from an OpenAPI document, or from an [MCP server's tools](mcp).
//! `docs/import.md` says what is guessed, and how.
//!
//! ```text
//! document ▸ operations ─┬─ a read ▸ reply ▸ entity (list, fields) ─┬─ the real loader ▸ draft
//!                        └─ a write ▸ process (inputs, effect) ─────┘
//! ```
//!
//! The work for each operation is bounded by a constant, so time and memory are linear in the
//! number of operations, even if the document's references repeat or loop.

mod application;
mod body;
mod document;
mod effects;
mod entity;
mod fields;
mod heuristics;
mod inputs;
mod lines;
mod list;
pub mod mcp;
mod names;
mod operation;
mod parameter;
mod plan;
mod posts;
mod process;
mod prose;
mod reply;
mod route;
mod schema;
mod write;

use std::path::Path;

use countersign_files::{ConfigError, did_you_mean};
use serde::Serialize;

use self::application::Application;
use self::document::Document;
use self::operation::Listed;
use self::plan::Plan;

/// Why an operation is not drafted.
type Reason = String;

/// Configuration files that load, but offer nothing to the assistant until they are reviewed.
#[derive(Debug)]
pub struct Draft {
    /// `connector.toml`
    pub connector: String,
    /// `standard.toml`, the settings of the `standard` policy.
    pub settings: String,
    /// `countersign.toml`, which names the other two.
    pub configuration: String,
    /// Whether the document has a route that says whose a credential is.
    pub has_whoami: bool,
    /// Every operation of the document, in its order.
    pub operations: Vec<OperationReport>,
}

/// The part of a document to draft. An empty list matches everything.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// Operations with one of these tags, ignoring case.
    pub tags: Vec<String>,
    /// Operations at or beneath one of these paths.
    pub paths: Vec<String>,
}

/// The outcome for one operation.
#[derive(Debug, Serialize)]
pub struct OperationReport {
    /// Upper case, or `*` for a path whose entry cannot be read.
    pub method: &'static str,
    pub path: String,
    #[serde(flatten)]
    pub fate: Fate,
    /// Whether it is a read by POST, which is commented out with [`vouch_marker`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub off: bool,
}

/// Whether an operation is in the draft.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It was drafted as the tool or process with this name.
    Name(String),
    /// It cannot be drafted, for this reason.
    Skipped(String),
    /// It is outside the chosen [`Part`].
    #[serde(rename = "skipped", serialize_with = "not_chosen")]
    NotChosen,
}

/// What begins each line of the read by POST that is called `tool`. Deleting it switches that on.
pub fn vouch_marker(tool: &str) -> String {
    format!("#vouch:{tool} ")
}

impl Draft {
    /// Drafts `part` of the document in `file`. Nothing else is read, and nothing is fetched.
    pub fn from_openapi(file: &Path, part: &Part) -> Result<Self, ConfigError> {
        let document = Document::read(file)?;
        let listed = operation::list(&document);
        part.check(&listed, file)?;
        // Plan the whole document, so that names do not depend on the part chosen.
        let application = Application::guess(&document, &listed);
        let mut plan = Plan::new(&listed, &|index| part.holds(&listed[index]), &application);
        for (fate, it) in plan.fates.iter_mut().zip(&listed) {
            if !part.holds(it) {
                *fate = Fate::NotChosen;
            }
        }
        write::draft(&application, plan, &listed)
    }
}

impl Part {
    fn holds(&self, it: &Listed<'_>) -> bool {
        (self.tags.is_empty() || self.tags.iter().any(|tag| it.has_tag(tag)))
            && (self.paths.is_empty() || self.paths.iter().any(|path| it.is_beneath(path)))
    }

    /// Rejects a tag or path that matches nothing, which would otherwise give an empty draft.
    fn check(&self, listed: &[Listed<'_>], file: &Path) -> Result<(), ConfigError> {
        if let Some(tag) = self.tags.iter().find(|tag| !listed.iter().any(|it| it.has_tag(tag))) {
            let error = ConfigError::new(file, format_args!("no operation has the tag `{tag}`"));
            return Err(error.with_help(did_you_mean(tag, listed.iter().flat_map(Listed::tags))));
        }
        let is_empty = |path: &&String| !listed.iter().any(|it| it.is_beneath(path));
        if let Some(path) = self.paths.iter().find(is_empty) {
            let error = ConfigError::new(file, format_args!("no operation is beneath `{path}`"));
            let plain = listed.iter().map(|it| it.path).filter(|it| lines::is_inert(it, 200));
            return Err(error.with_help(did_you_mean(path, plain)));
        }
        if !listed.is_empty() && !listed.iter().any(|it| self.holds(it)) {
            return Err(ConfigError::new(file, "no operation has both such a tag and such a path"));
        }
        Ok(())
    }
}

fn not_chosen<S: serde::Serializer>(serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str("not chosen by --tag or --path")
}
