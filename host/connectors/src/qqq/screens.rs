//! Converts QQQ's screens to the catalog's screens and to a run's pages.

use countersign_core::catalog::{FieldRef, Input, Kind, Screen};
use countersign_core::run::{Line, Page, PageValue, Tone};
use serde_json::{Map, Value};

use super::fields::{text, typed};
use super::spec::Sources;
use super::tables::Table;
use super::wire;

const BULK_FORM: &str = "BULK_EDIT_FORM";
const REVIEW: &str = "VALIDATION_REVIEW_SCREEN";
const SUMMARY: &str = "PROCESS_SUMMARY_RESULTS";

/// The screens of a process. The first card can show only a screen that is fully known before the
/// run, so an empty screen is put ahead of a first screen that is not.
pub(super) fn expected(
    served: &[wire::Screen],
    table: Option<&Table>,
    sources: &Sources,
) -> Vec<Screen> {
    let mut screens: Vec<_> =
        served.iter().map(|it| page(it, &Map::new(), table, sources)).collect();
    if screens.first().is_some_and(|it| !it.screen.is_plain() || !it.shows_no_data()) {
        let mut start = Screen::form("", Vec::new());
        start.components.clear();
        screens.insert(0, Page::new(start));
    }
    screens.into_iter().map(|page| page.screen).collect()
}

/// Fills in `served` with a run's `values`. The whitelist of the process's `table` applies to any
/// field with the name of one of its columns.
pub(super) fn page(
    served: &wire::Screen,
    values: &Map<String, Value>,
    table: Option<&Table>,
    sources: &Sources,
) -> Page {
    let is_bulk = served.has(BULK_FORM);
    let column = |field: &wire::Field| {
        let Table { entity, names, .. } = table?;
        let is_column = is_bulk || names.contains(&field.name);
        is_column.then(|| FieldRef { entity: entity.name.clone(), field: field.name.clone() })
    };
    let on_form = served.form_fields.iter().filter(|it| it.is_shown() && is_on_form(served, it));
    let (editable, fixed): (Vec<_>, Vec<_>) = on_form.partition(|field| field.is_editable);

    let inputs = editable.into_iter().map(|field| {
        let mut input = if is_bulk { bulk_input(field) } else { form_input(field, values) };
        input.sets = column(field);
        let source = field.possible_value_source_name.as_ref();
        input.has_choices = source.is_some();
        input.id_of = source.and_then(|source| sources.table_of(source)).cloned();
        input
    });
    let mut screen = Screen::form(&served.name, inputs.collect());
    screen.label = served.label.as_ref().unwrap_or(&served.name).as_str().into();
    screen.components = components(served);
    let help = served.components.iter().filter(|it| it.kind == "HELP_TEXT");
    let preview = values.get("previewMessage").filter(|_| served.has(REVIEW));
    let paragraphs = help.filter_map(|it| it.values.get("text")).chain(preview);
    screen.text = paragraphs.filter_map(text).map(Into::into).collect();

    let mut page = Page::new(screen);
    let fixed = fixed.into_iter().filter(|_| !is_bulk);
    for field in served.view_fields.iter().filter(|it| it.is_shown()).chain(fixed) {
        let value = values.get(&field.name).unwrap_or(&Value::Null);
        let value = match field.kind() {
            Kind::Password | Kind::Other(_) if value.is_null() || value == "" => "not set".into(),
            Kind::Password | Kind::Other(_) => "set".into(),
            kind => typed(&kind, value),
        };
        let mut shown = PageValue::new(field.label(), value);
        shown.field = column(field);
        page.values.push(shown);
    }
    for (component, name) in [(REVIEW, "validationSummary"), (SUMMARY, "processResults")] {
        let lines = values.get(name).and_then(Value::as_array).filter(|_| served.has(component));
        page.lines.extend(lines.into_iter().flatten().map(line));
    }
    page
}

/// The names of its components, and of those that its fields imply.
fn components(served: &wire::Screen) -> Vec<String> {
    let mut names: Vec<_> = served.components.iter().map(|it| it.kind.to_lowercase()).collect();
    let downloads = served.view_fields.iter().any(|it| it.is_adorned("FILE_DOWNLOAD"));
    let lists = !served.record_list_fields.is_empty() && !served.has(REVIEW);
    let implied = [("download_form", downloads), ("record_list", lists)];
    for (name, _) in implied.into_iter().filter(|&(_, is_implied)| is_implied) {
        if !names.iter().any(|it| it == name) {
            names.push(name.into());
        }
    }
    names
}

/// Whether `field` is visible on one of the screen's forms.
fn is_on_form(served: &wire::Screen, field: &wire::Field) -> bool {
    let mut forms = served.components.iter().filter(|it| it.kind == "EDIT_FORM").peekable();
    forms.peek().is_none()
        || forms.any(|form| match form.values.get("includeFieldNames") {
            Some(Value::Array(names)) => names.iter().any(|name| *name == *field.name),
            _ => true,
        })
}

/// A bulk edit's input. Only the given fields are written. A null clears the field, unless QQQ has
/// a default for it.
fn bulk_input(field: &wire::Field) -> Input {
    let mut input = field.input();
    input.nullable = !field.is_required && field.default_value.is_null();
    input
}

/// An ordinary form's input. Its default is the run's current value, if there is one.
fn form_input(field: &wire::Field, values: &Map<String, Value>) -> Input {
    let mut input = field.input();
    input.required = field.is_required;
    let value = values.get(&field.name).filter(|it| !it.is_null()).unwrap_or(&field.default_value);
    if !value.is_null() && !matches!(input.kind, Kind::Password | Kind::Other(_)) {
        input.default = Some(typed(&input.kind, value));
    }
    input
}

fn line(served: &Value) -> Line {
    let tone = match served["status"].as_str() {
        Some("OK") => Tone::Ok,
        Some("INFO") => Tone::Info,
        Some("ERROR") => Tone::Error,
        _ => Tone::Warning,
    };
    let link = ["linkPreText", "linkText", "linkPostText"].map(|key| text(&served[key]));
    let link =
        Some(link.into_iter().flatten().collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty());
    let message = link.or_else(|| text(&served["message"])).unwrap_or_default();
    Line::new(tone, served["count"].as_u64(), message)
}
