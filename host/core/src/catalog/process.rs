use serde::{Deserialize, Serialize};

use super::{Input, Parameter};
use crate::text::Untrusted;

/// A change that the application can make, with the facts from which policies judge it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    /// The name that the assistant and the policies use.
    pub name: String,
    /// What a person calls it: "Close tasks".
    pub label: Untrusted,
    /// What it does.
    pub description: Option<Untrusted>,
    /// The entity that it changes or creates.
    pub entity: Option<String>,
    /// The entity of the records that it creates, if it does.
    pub creates: Option<String>,
    /// How many records it acts on.
    pub takes: Takes,
    /// The keys by which its records can be selected.
    pub filters: Vec<Parameter>,
    /// Fields whose change after the proposal voids the card.
    pub watched: Vec<String>,
    /// What a person would see, in order. The first screen's inputs are the process's inputs.
    pub screens: Vec<Screen>,
    /// What else happens, such as an e-mail going out. It is shown on the card.
    pub side_effects: Vec<Untrusted>,
    /// Whether a second run adds nothing. If so, a record that is already as asked is not sent.
    pub repeatable: bool,
    /// Where a person can do this in the application.
    pub url: Option<String>,
    /// The permission that the person needs, unless the application decides for each record.
    pub permission: Option<String>,
    /// `bulk_edit` or `bulk_delete`, for the two actions built into a table.
    pub builtin: Option<String>,
    /// Whether the application hides it.
    pub hidden: bool,
    /// Whether a person could reach it from some screen.
    pub reachable: bool,
    /// The part of the application that it belongs to: `assistant` for the assistant's own.
    pub owner: Option<String>,
    /// Its data-access level, normally `read_write`.
    pub data_access: String,
    /// The channels that its author or the application bars.
    pub denied_channels: Vec<String>,
    /// The names that its backend steps take as input. They are reserved.
    pub backend_inputs: Vec<String>,
    /// The names that only the connector sets. They are reserved.
    pub control_names: Vec<String>,
}

impl Process {
    /// An ordinary, reachable process with no screen, which takes no record.
    pub fn new(name: impl Into<String>, label: impl Into<Untrusted>) -> Self {
        Self {
            name: name.into(),
            label: label.into(),
            description: None,
            entity: None,
            creates: None,
            takes: Takes::None,
            filters: Vec::new(),
            watched: Vec::new(),
            screens: Vec::new(),
            side_effects: Vec::new(),
            repeatable: false,
            url: None,
            permission: None,
            builtin: None,
            hidden: false,
            reachable: true,
            owner: None,
            data_access: "read_write".into(),
            denied_channels: Vec::new(),
            backend_inputs: Vec::new(),
            control_names: Vec::new(),
        }
    }

    /// What the opening screen has a person fill in.
    pub fn inputs(&self) -> &[Input] {
        self.screens.first().map_or(&[], |screen| &screen.inputs)
    }
}

/// How many records a process acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Takes {
    /// None, though it may create one.
    None,
    /// Exactly one.
    One,
    /// One or more.
    Many,
}

/// One screen of a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Screen {
    /// Its name within the process.
    pub name: String,
    /// The text that a person would read on it.
    pub text: Vec<Untrusted>,
    /// What it is made of, from an open set: `help_text`, `edit_form`, `widget`.
    pub components: Vec<String>,
    /// What it has a person fill in.
    pub inputs: Vec<Input>,
}

impl Screen {
    /// A plain form.
    pub fn form(name: impl Into<String>, inputs: Vec<Input>) -> Self {
        Self { name: name.into(), text: Vec::new(), components: vec!["edit_form".into()], inputs }
    }
}
