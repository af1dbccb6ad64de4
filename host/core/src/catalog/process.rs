use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Input, Kind, Parameter, Reverse, Sentence};
use crate::text::Untrusted;

const PLAIN: &[&str] = &["help_text", "edit_form", "bulk_edit_form"];
const LISTS: &[&str] = &["record_list", REVIEW];
const REVIEW: &str = "validation_review_screen";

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
    /// The sentence that its card begins with. Without one, that is its label and its records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sentence: Option<Sentence>,
    /// The fields that its card shows beside the sentence: `record.total`, `customer.name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    /// Whether nothing can take it back, as with a payment. Its card then looks dangerous.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub irreversible: bool,
    /// The entity that it changes or creates.
    pub entity: Option<String>,
    /// The entity of the records that it creates, if it does.
    pub creates: Option<String>,
    /// The entity whose whitelist governs what it answers, if it answers with data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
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
    /// Whether it is idempotent. If so, nothing is sent for a record that is already as asked.
    pub repeatable: bool,
    /// The process that undoes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverse: Option<Reverse>,
    /// Whether it can be a durable job. If so, it runs only as one, created on hold.
    #[serde(default)]
    pub durable: bool,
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
            sentence: None,
            context: Vec::new(),
            irreversible: false,
            entity: None,
            creates: None,
            result: None,
            takes: Takes::None,
            filters: Vec::new(),
            watched: Vec::new(),
            screens: Vec::new(),
            side_effects: Vec::new(),
            repeatable: false,
            reverse: None,
            durable: false,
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

    /// Whether `reverse` undoes this process by acting on the records that it creates.
    #[doc(hidden)]
    pub fn creates_records_of(&self, reverse: &Self) -> bool {
        self.takes == Takes::None || (self.creates.is_some() && self.creates == reverse.entity)
    }

    /// The screens at which a run is expected to wait for another card. A job waits at none.
    pub fn pauses(&self) -> impl Iterator<Item = &Screen> {
        let later = self.screens.get(1..).filter(|_| !self.durable).unwrap_or_default();
        let later = match later.split_last() {
            Some((last, before)) if !last.asks() => before,
            _ => later,
        };
        later.iter().filter(|it| !it.is_plain() || it.asks() || !it.text.is_empty())
    }

    /// The process with only `screen` and the screens after it, for a run that waits there.
    #[must_use]
    pub fn at(&self, screen: &Screen) -> Self {
        let later = self.screens.iter().skip_while(|it| it.name != screen.name).skip(1);
        Self { screens: [screen].into_iter().chain(later).cloned().collect(), ..self.clone() }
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
    /// What a person calls it.
    #[serde(default)]
    pub label: Untrusted,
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
        let name = name.into();
        let (label, components) = (name.replace('_', " ").into(), vec!["edit_form".into()]);
        Self { name, label, text: Vec::new(), components, inputs }
    }

    /// Whether it is made of text and forms alone, and so is known before any run reaches it.
    pub fn is_plain(&self) -> bool {
        self.components.iter().all(|it| PLAIN.contains(&it.as_str()))
    }

    /// Whether a card can display all of its components.
    pub fn fits_a_card(&self) -> bool {
        let known = [PLAIN, LISTS, &["view_form", "process_summary_results"]].concat();
        self.components.iter().all(|it| known.contains(&it.as_str()))
    }

    /// Whether it lists records.
    pub fn has_list(&self) -> bool {
        self.components.iter().any(|it| LISTS.contains(&it.as_str()))
    }

    /// Whether it is a review of what the next step would do.
    pub fn is_review(&self) -> bool {
        self.components.iter().any(|it| it == REVIEW)
    }

    /// Whether it needs a response, and so cannot be a run's last screen.
    pub fn asks(&self) -> bool {
        !self.inputs.is_empty() || self.is_review()
    }

    /// Strips the screen to what policies see, without any value that a run filled in.
    #[doc(hidden)]
    #[must_use]
    pub fn outline(&self) -> Self {
        let inputs = self.inputs.iter().map(|input| Input {
            required: input.required,
            default: input.default.as_ref().map(|_| Value::Null),
            ..Input::new(&input.name, Kind::Other(input.kind.name().into()))
        });
        Self { components: self.components.clone(), ..Self::form(&self.name, inputs.collect()) }
    }
}
