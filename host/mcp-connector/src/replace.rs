//! `effect.replace`: an edit that replaces parts of a text, shown and verified as the whole text.

use countersign_core::arguments::Arguments;
use countersign_core::card::Effect;
use countersign_core::catalog::{Catalog, FieldRef, Input, Kind, Process, Takes};
use countersign_core::record::Record;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::connector::Caller;
use countersign_files::Place;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::Value;

use crate::file::Checked;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Replace {
    /// A list input. If given, `old` and `new` are members of its items, and otherwise inputs.
    each: Option<String>,
    old: String,
    new: String,
}

impl Replace {
    /// Validates it, and has `process` watch `field`. Only someone who is shown that field may give
    /// the old text, since a refusal tells whether the field has it.
    pub(crate) fn declare(
        &self,
        field: &str,
        process: &mut Process,
        catalog: &Catalog,
        place: &Place,
    ) -> Checked {
        let entity = catalog.taken_by(process);
        let entity =
            entity.ok_or_else(|| place.error("this needs records, and the process takes none"))?;
        place.one_of("field", field, entity.fields.iter().map(|it| it.name.as_str()))?;
        let is_text = entity.field(field).is_some_and(|it| it.kind == "text" && !it.secret);
        place.ensure(is_text, format_args!("`{field}` must be a text, and no secret"))?;

        let pair = match &self.each {
            Some(each) => members_of_items(find(process.inputs(), each, place)?),
            None => process.inputs(),
        };
        for name in [&self.old, &self.new] {
            let is_text = matches!(find(pair, name, place)?.kind, Kind::Text { .. });
            place.ensure(is_text, format_args!("`{name}` must be free text"))?;
        }
        let names = self.each.as_ref().map_or(vec![&self.old, &self.new], |each| vec![each]);
        let inputs = process.screens.iter_mut().flat_map(|screen| &mut screen.inputs);
        for input in inputs.filter(|input| names.contains(&&input.name)) {
            input.touches.push(FieldRef { entity: entity.name.clone(), field: field.into() });
        }
        place
            .ensure(process.takes == Takes::One, "this is for a process that takes `one` record")?;
        process.watched.push(field.into());
        Ok(())
    }

    /// What `field` of `record` will hold.
    pub(crate) fn effect(
        &self,
        field: &str,
        record: &Record,
        inputs: &Arguments,
        caller: &Caller,
    ) -> Result<Effect, Refusal> {
        let unshown = |why: &'static str| Refusal::new(Code::CannotBeShown, why);
        let mut text = record.get(field).as_str().unwrap_or_default().to_owned();
        // Otherwise the refusals below would let the assistant guess a secret piece by piece.
        let redactor = Redactor::holding([caller.credential.expose_secret()]);
        if !redactor.is_ok_and(|it| it.redact(&text) == text) {
            return Err(unshown(
                "The text holds a secret, so the assistant cannot edit a part of it.",
            ));
        }
        let whole = [Value::from(inputs.as_map().clone())];
        let edits = match &self.each {
            Some(each) => inputs.get(each).and_then(Value::as_array).map_or(&[][..], Vec::as_slice),
            None => &whole,
        };
        for (number, edit) in (1..).zip(edits) {
            let pair = edit[&self.old].as_str().filter(|old| occurs_once(old, &text));
            let Some((old, new)) = pair.zip(edit[&self.new].as_str()) else {
                let (old, new) = (&self.old, &self.new);
                let message = format!(
                    "Edit {number} needs a `{new}`, and an `{old}` that occurs exactly once in the text as \
                     it is by then. Read the text again, and quote more of it."
                );
                return Err(Refusal::new(Code::InvalidValue, message));
            };
            text = text.replacen(old, new, 1);
        }
        Ok(Effect::Set { field: field.into(), value: text.into() })
    }
}

/// Overlapping places count too.
fn occurs_once(part: &str, text: &str) -> bool {
    !part.is_empty() && text.find(part).is_some_and(|first| text.rfind(part) == Some(first))
}

fn find<'a>(inputs: &'a [Input], name: &str, place: &Place) -> Checked<&'a Input> {
    let unknown = || place.unknown("input", name, inputs.iter().map(|it| it.name.as_str()));
    inputs.iter().find(|it| it.name == name).ok_or_else(unknown)
}

fn members_of_items(input: &Input) -> &[Input] {
    match &input.kind {
        Kind::List(item) if let Kind::Object(members) = &**item => members,
        _ => &[],
    }
}
