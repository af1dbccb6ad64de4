use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::screen::MAX_TEXT;
use super::{Effect, ShownScreen, Step};
use crate::arguments::Arguments;
use crate::catalog::{Input, Kind, Parameter, Process};
use crate::pointer;
use crate::policy::leaves;
use crate::query::Condition;
use crate::record::{Link, Record};
use crate::redact::Redactor;
use crate::text::{self, Untrusted};
use crate::view::View;

/// Everything that a card shows its person. The card's digest covers all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shown {
    /// The process's name.
    pub process: String,
    /// What a person calls the process.
    pub label: Untrusted,
    /// The change in one sentence. A card of several changes has one in each of them instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sentence: Vec<SentencePart>,
    /// Fields of the records and of related ones, where they are the same for every record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<ShownFact>,
    /// Whether the connector says that nothing can take it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub irreversible: bool,
    /// Its description, then its opening screen's text.
    pub text: Vec<Untrusted>,
    /// Each input's final value, leaf by leaf, never cut or redacted.
    pub inputs: Vec<ShownInput>,
    /// The records' label, singular or plural to match their count: "task" or "tasks".
    pub kind: Option<Untrusted>,
    /// How the records were selected. Empty when they were named one by one.
    pub filter: Vec<ShownFilter>,
    /// Every record that would change.
    pub records: Vec<ShownRecord>,
    /// What each request would create: "comment".
    pub creates: Option<Untrusted>,
    /// Whether the records would be deleted.
    pub deletes: bool,
    /// What else would happen.
    pub side_effects: Vec<Untrusted>,
    /// How the requests are sent.
    pub manner: Manner,
    /// The screens at which the run would stop for another card.
    pub pauses: Vec<Untrusted>,
    /// The screen at which the run waits, on any card of a run but its first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<ShownScreen>,
    /// Each change, on a card of several. The other fields then hold all of them together.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Shown>,
    /// The number, from 1, of the earlier change that creates its records. Their id is `new`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_by: Option<usize>,
    /// The card that this one reverses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<ShownUndo>,
    /// Whether the application will see an account that everyone shares, and not the person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_account: bool,
}

/// A piece of a card's sentence. Whoever shows a sentence must set its values apart from its words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SentencePart {
    /// The connector's or the gateway's own words.
    Words(Untrusted),
    /// An input or a record's value, which anyone may have written. A long one is cut.
    Value(Untrusted),
}

/// One field of a card's context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownFact {
    /// What a person calls it.
    pub label: Untrusted,
    /// Its value, as the whitelist shows it. A long one is cut.
    pub value: Value,
}

/// The card that an undo reverses, and what it leaves as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownUndo {
    /// That card's id.
    pub card: String,
    /// Records that the card did not change, or that have changed since.
    pub left_out: Vec<NotUndone>,
    /// Changes that have no reverse.
    pub cannot_be_undone: Vec<NotUndone>,
}

/// Some records of one process that an undo leaves as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NotUndone {
    /// What a person calls the process.
    pub process: Untrusted,
    /// The records' ids.
    pub ids: Vec<String>,
    /// Why, in a sentence.
    pub reason: String,
}

impl NotUndone {
    /// Adds the record `id` to the item of `list` for this `process` and `reason`.
    #[doc(hidden)]
    pub fn note(list: &mut Vec<Self>, process: &Untrusted, id: &str, reason: &str) {
        match list.iter_mut().find(|it| it.process == *process && it.reason == reason) {
            Some(item) => item.ids.push(id.into()),
            None => {
                list.push(Self {
                    process: process.clone(),
                    ids: vec![id.into()],
                    reason: reason.into(),
                });
            }
        }
    }
}

/// One leaf of an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownInput {
    /// Its location among the inputs, as a JSON Pointer.
    pub pointer: String,
    /// What a person calls it.
    pub label: Untrusted,
    /// Exactly what is sent.
    pub value: Value,
    /// Whether it is a default, which the assistant did not give.
    pub default: bool,
    /// What the application calls the value, where it is one of a list of possible values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meaning: Option<Untrusted>,
}

/// One condition of the filter, read as its phrase and then its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownFilter {
    /// Such as "labelled".
    pub phrase: Untrusted,
    /// Such as "stale".
    pub value: Value,
    /// Whether the gateway checked the records against it.
    pub checked: bool,
}

/// One pinned record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownRecord {
    /// Its id.
    pub id: String,
    /// Opens it in the application.
    pub url: String,
    /// Its title, if the person may see that field.
    pub title: Option<Untrusted>,
    /// The fields of the context in which the card's records differ.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<ShownFact>,
    /// Its declared changes.
    pub changes: Vec<ShownChange>,
    /// Whether it is already as asked, so that nothing will be sent for it.
    pub already_so: bool,
}

impl ShownRecord {
    /// Its id and address alone.
    pub fn link(&self) -> Link {
        Link { id: self.id.clone(), url: self.url.clone() }
    }
}

/// A field, before and after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShownChange {
    /// The field's name.
    pub field: String,
    /// What a person calls it.
    pub label: Untrusted,
    /// Its whole value now. It is redacted, and never cut.
    pub before: Value,
    /// Its value afterwards.
    pub after: Value,
}

/// How a card's requests are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Manner {
    /// One request, at once.
    OneRequest,
    /// Several requests in turn. Some may succeed while others fail.
    RequestsInTurn,
    /// Through the application's screens, up to the first that holds anything not on the card.
    ScreenByScreen,
    /// As a job, which waits in the application until the person starts it.
    HeldJob,
}

impl Shown {
    /// Starts a card. `inputs` are the final values, and `given` is what the assistant sent.
    #[doc(hidden)]
    pub fn new(
        process: &Process,
        inputs: &Arguments,
        given: &Map<String, Value>,
        redactor: &Redactor,
    ) -> Self {
        let clean = |text| redactor.excerpt(text, MAX_TEXT);
        let opening = process.screens.iter().take(1).flat_map(|screen| &screen.text);
        let (given, values) = (Value::Object(given.clone()), inputs.as_map().clone().into());
        let inputs = leaves(inputs.as_map()).into_iter().map(|leaf| ShownInput {
            label: redactor.excerpt(&label(process.inputs(), &values, &leaf.pointer), MAX_TEXT),
            value: leaf.value.clone(),
            default: given.pointer(&leaf.pointer).is_none(),
            pointer: leaf.pointer,
            meaning: None,
        });
        Self {
            process: process.name.clone(),
            label: clean(&process.label),
            sentence: vec![SentencePart::Words(clean(&process.label))],
            context: Vec::new(),
            irreversible: process.irreversible,
            text: process.description.iter().chain(opening).map(clean).collect(),
            inputs: inputs.collect(),
            kind: None,
            filter: Vec::new(),
            records: Vec::new(),
            creates: None,
            deletes: false,
            side_effects: process.side_effects.iter().map(clean).collect(),
            manner: Manner::OneRequest,
            pauses: process.pauses().map(|screen| clean(&screen.label)).collect(),
            screen: None,
            changes: Vec::new(),
            created_by: None,
            undoes: None,
            shared_account: false,
        }
    }

    /// Adds the `screen` at which the run waits, and drops the duplicate of its text.
    #[doc(hidden)]
    pub fn waiting_at(&mut self, screen: ShownScreen) {
        self.text.truncate(self.text.len().saturating_sub(screen.text.len()));
        self.screen = Some(screen);
    }

    /// Sets the application's label for the value of the input `name`.
    #[doc(hidden)]
    pub fn explain(&mut self, name: &str, meaning: &Untrusted, redactor: &Redactor) {
        let pointer = pointer::child("", name);
        for input in self.inputs.iter_mut().filter(|input| input.pointer == pointer) {
            input.meaning = Some(redactor.excerpt(meaning, MAX_TEXT));
        }
    }

    /// Adds the `filter` that selected the records.
    #[doc(hidden)]
    pub fn selected_by(&mut self, keys: &[&Parameter], filter: &Arguments, redactor: &Redactor) {
        let conditions = keys.iter().filter_map(|parameter| {
            let mut value = filter.get(&parameter.input.name)?.clone();
            redactor.redact_all(&mut value);
            Some(ShownFilter {
                phrase: parameter.phrase.clone(),
                value,
                checked: parameter.checked,
            })
        });
        self.filter = conditions.collect();
    }

    /// Adds the `conditions` that narrowed the selection, and the ids left out of it.
    #[doc(hidden)]
    pub fn narrowed_by(
        &mut self,
        conditions: &[Condition],
        except: &[String],
        redactor: &Redactor,
    ) {
        let except = (!except.is_empty()).then(|| ("except".into(), except.into()));
        for (phrase, mut value) in conditions.iter().map(Condition::in_words).chain(except) {
            redactor.redact_all(&mut value);
            self.filter.push(ShownFilter { phrase, value, checked: true });
        }
    }

    /// Adds the `records` that the card's change `number` will create, as far as they are known.
    #[doc(hidden)]
    pub fn acting_on_new(
        &mut self,
        (process, number): (&Process, usize),
        records: &[(&Record, &Step)],
        view: &View<'_>,
        redactor: &Redactor,
    ) {
        self.acting_on(process, records, view, redactor);
        for record in &mut self.records {
            (record.id, record.already_so) = ("new".into(), false);
        }
        self.created_by = Some(number);
    }

    /// Adds the pinned `records`, each with the step that changes it, as `view` shows them.
    #[doc(hidden)]
    pub fn acting_on(
        &mut self,
        process: &Process,
        records: &[(&Record, &Step)],
        view: &View<'_>,
        redactor: &Redactor,
    ) {
        let entity = view.entity();
        self.kind = Some(if records.len() == 1 { &entity.label } else { &entity.plural }.clone());
        for &(record, step) in records {
            let title =
                entity.title.as_ref().and_then(|it| view.show(it, record.get(it), redactor));
            let changes = step.effects.iter().filter_map(|it| change(it, record, view, redactor));
            self.records.push(ShownRecord {
                id: redactor.redact(&record.id).into(),
                url: redactor.redact(&record.url).into(),
                title: title.and_then(|title| match title.into() {
                    Value::Null => None,
                    Value::String(text) => Some(text.into()),
                    other => Some(other.to_string().into()),
                }),
                context: Vec::new(),
                changes: changes.collect(),
                already_so: process.repeatable && step.is_already_so(record),
            });
            self.deletes |= step.effects.contains(&Effect::Delete);
            if step.records.len() < records.len() {
                self.manner = Manner::RequestsInTurn;
            }
        }
    }
}

/// Builds the before and after. Neither is truncated, or different values could look the same.
fn change(
    effect: &Effect,
    record: &Record,
    view: &View<'_>,
    redactor: &Redactor,
) -> Option<ShownChange> {
    let field = view.entity().field(effect.field()?)?;
    let before = Value::from(view.whole(record, &field.name, redactor));
    let mut after = effect.applied_to(&before);
    redactor.redact_all(&mut after);
    Some(ShownChange { field: field.name.clone(), label: field.label.clone(), before, after })
}

/// The labels along `pointer`, as "lines › 2 › amount". Items are counted from one.
fn label(inputs: &[Input], values: &Value, pointer: &str) -> Untrusted {
    let (mut members, mut item, mut holder) = (inputs, None, values);
    let mut parts = Vec::new();
    for key in pointer.split('/').skip(1).map(pointer::unescape) {
        let input = members.iter().find(|input| input.name == key);
        let kind = input.map(|input| &input.kind).or(item);
        let index = key.parse::<usize>().ok().filter(|_| holder.is_array());
        holder = index.map_or_else(|| &holder[&key], |index| &holder[index]);
        parts.push(match (input, index) {
            (Some(input), _) => input.label.raw().to_owned(),
            (None, Some(index)) => (index + 1).to_string(),
            (None, None) if text::is_tool_name(&key) && key.parse::<usize>().is_err() => key,
            // A key of free-form JSON must not pass for a declared label, or for an item's number.
            (None, None) => Value::String(key).to_string(),
        });
        (members, item) = match kind {
            Some(Kind::Object(members)) => (members.as_slice(), None),
            Some(Kind::List(item)) => (&[][..], Some(&**item)),
            _ => (&[][..], None),
        };
    }
    parts.join(" › ").into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::catalog::Screen;

    #[test]
    fn inputs_are_shown_leaf_by_leaf_and_defaults_are_marked() {
        let unit = Input { default: Some(json!("kg")), ..Input::new("unit", Kind::TEXT) };
        let line = Kind::Object(vec![Input::new("net_weight", Kind::DECIMAL), unit]);
        let mut process = Process::new("ship", "Ship");
        process.screens =
            vec![Screen::form("form", vec![Input::new("lines", Kind::List(line.into()))])];
        let given = serde_json::from_str(r#"{"lines": [{"net_weight": 19.90}]}"#).unwrap();
        let inputs = Arguments::check(process.inputs(), &given, "").unwrap();

        let shown = Shown::new(&process, &inputs, &given, &Redactor::default());

        let line = |it: &ShownInput| format!("{} = {} {}", it.label.plain(), it.value, it.default);
        assert_eq!(
            shown.inputs.iter().map(line).collect::<Vec<_>>(),
            ["lines › 1 › net weight = 19.90 false", "lines › 1 › unit = \"kg\" true"]
        );
    }
}
