//! What `policy diff` compares.

use std::path::PathBuf;

use crate::side::SideChoice;

/// What to compare, and over what.
#[derive(Clone, Debug)]
pub struct DiffOptions {
    /// What is in force.
    pub old: SideChoice,
    /// What is proposed.
    pub new: SideChoice,
    /// The only one of several applications to compare, besides the gateway's own tools.
    pub application: Option<String>,
    /// A saved catalog, or a connector file. Set-ups have their own.
    pub catalog: Option<PathBuf>,
    /// A TOML file of people and their facts.
    pub people: Option<PathBuf>,
    /// Roles to evaluate, each with one synthetic person.
    pub roles: Vec<String>,
    /// Scenarios, whose catalogs, people and calls are judged too.
    pub scenarios: Option<PathBuf>,
    /// Where compiled policies are kept from run to run.
    pub cache: Option<PathBuf>,
}
