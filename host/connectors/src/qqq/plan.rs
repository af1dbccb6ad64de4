//! Plans the request that a card stores. Records are selected by key, never by a filter.

use countersign_core::arguments::Arguments;
use countersign_core::card::{Effect, Step};
use countersign_core::catalog::{Process, Screen};
use countersign_core::digest::Digest;
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::run::Position;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::client::Failure;
use super::fields::typed;
use super::handle::Handle;

pub(super) const ENABLED_FIELDS: &str = "bulkEditEnabledFields";
pub(super) const FULL_VALIDATION: &str = "doFullValidation";
pub(super) const RECORD_IDS: &str = "recordIds";

/// Names that an input may not have: values that the connector sets, values that would select other
/// records, and values that the connector trusts to come from QQQ.
pub(super) const CONTROL_NAMES: [&str; 13] = [
    ENABLED_FIELDS,
    FULL_VALIDATION,
    RECORD_IDS,
    "defaultQueryFilter",
    "filterJSON",
    "queryFilterJson",
    "destinationTable",
    "durableJobId",
    "durableRunInline",
    "previewMessage",
    "processResults",
    "recordCount",
    "validationSummary",
];

/// A card's step, as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    /// Begins a run, and submits its first screen if that matches the one on the card.
    Init { ids: Vec<String>, opening: Option<Answer> },
    /// Submits the screen at which a run waits.
    Step { handle: Handle, answer: Answer },
    /// Creates a durable job.
    Job { ids: Vec<String>, values: Map<String, Value> },
}

/// The values for one screen.
#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) screen: String,
    /// The digest of the screen as the card showed it.
    pub(super) digest: Digest,
    pub(super) values: Map<String, Value>,
}

/// The step of a process's first card.
pub(super) fn opening(
    process: &Process,
    inputs: &Arguments,
    records: &[Record],
) -> Result<Step, Refusal> {
    let ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
    if let Some(id) = ids.iter().find(|id| id.contains(',')) {
        let message = "A record's id holds a comma, which the application would read as two ids. \
                       The person can do this in the application.";
        return Err(Refusal::new(Code::InvalidValue, message)
            .with("id", id)
            .with("url", &process.url));
    }
    let screen = process.screens.first().filter(|screen| !screen.name.is_empty());
    let opening = screen.map(|screen| answer(screen, inputs)).transpose()?;
    let request = if process.durable {
        Request::Job { ids: ids.clone(), values: opening.map(|it| it.values).unwrap_or_default() }
    } else {
        Request::Init { ids: ids.clone(), opening }
    };
    let mut step = Step::new(ids, json!(request));
    step.effects = effects(process, inputs);
    Ok(step)
}

/// The step of a later card.
pub(super) fn next(
    process: &Process,
    position: &Position,
    inputs: &Arguments,
) -> Result<Step, Refusal> {
    let screen = process.screens.first().ok_or(Failure::MISSHAPEN)?;
    let (handle, answer) = (Handle::of(position)?, answer(screen, inputs)?);
    let mut step = Step::new(Vec::new(), json!(Request::Step { handle, answer }));
    step.effects = effects(process, inputs);
    Ok(step)
}

/// The digest of a screen as QQQ serves it. Omits `id_of`, which comes from the connector file.
pub(super) fn digest(screen: &Screen) -> Digest {
    let mut screen = screen.clone();
    screen.inputs.iter_mut().for_each(|input| input.id_of = None);
    Digest::of_json(&json!(screen))
}

fn answer(screen: &Screen, inputs: &Arguments) -> Result<Answer, Refusal> {
    let mut values = inputs.as_map().clone();
    if screen.components.iter().any(|it| it == "bulk_edit_form") {
        let names: Vec<_> = values.keys().map(String::as_str).collect();
        if names.is_empty() {
            let message = "`inputs` must set at least one field. Ask the person which.";
            return Err(Refusal::new(Code::MissingInput, message));
        }
        if let Some(name) = names.iter().find(|name| name.contains(',')) {
            let problem = "holds a comma, which the application would read as two fields.";
            return Err(Refusal::about(Code::InvalidValue, name, problem));
        }
        let enabled = names.join(",");
        // A field that is enabled and has no value is cleared.
        values.retain(|_, value| !value.is_null());
        values.insert(ENABLED_FIELDS.into(), enabled.into());
    }
    Ok(Answer { screen: screen.name.clone(), digest: digest(screen), values })
}

/// The metadata reveals effects only for the two bulk actions.
fn effects(process: &Process, inputs: &Arguments) -> Vec<Effect> {
    match process.builtin.as_deref() {
        Some("bulk_delete") => vec![Effect::Delete],
        Some("bulk_edit") => {
            let set = process.inputs().iter().filter_map(|input| {
                let value = typed(&input.kind, inputs.get(&input.name)?);
                Some(Effect::Set { field: input.name.clone(), value })
            });
            set.collect()
        }
        _ => Vec::new(),
    }
}
