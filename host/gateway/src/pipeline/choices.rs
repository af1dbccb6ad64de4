//! An input's possible values, listed and checked as the person.

use countersign_core::arguments::{Arguments, schema};
use countersign_core::catalog::Process;
use countersign_core::form::Form;
use countersign_core::number::same_value;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::text::Untrusted;
use serde_json::{Map, Value, json};

use super::turn::Turn;

/// The most possible values listed for one input. Others may still be given.
const MOST_CHOICES: usize = 25;

impl Turn<'_> {
    /// What the assistant needs to fill `form` in.
    pub(super) async fn describe_form(
        &self,
        process: &Process,
        form: &Form,
    ) -> Result<Map<String, Value>, Refusal> {
        let mut possible = Map::new();
        for input in form.inputs().iter().filter(|input| input.has_choices) {
            let all = self.gateway.application.choices(&self.caller, process, input, None).await?;
            let first: Vec<_> = all.iter().take(MOST_CHOICES).collect();
            let listed = json!({"values": first, "more": all.len() > MOST_CHOICES});
            possible.insert(input.name.clone(), listed);
        }
        let mut description = Map::from_iter([
            ("inputs".into(), schema(form.inputs())),
            ("cannot_be_set".into(), form.cannot_be_set().into()),
        ]);
        if !possible.is_empty() {
            description.insert("possible_values".into(), possible.into());
        }
        Ok(description)
    }

    /// Refuses a value that is not among its input's possible ones, and gives the others' labels.
    pub(super) async fn check_choices<'f>(
        &self,
        process: &Process,
        form: &'f Form,
        inputs: &Arguments,
    ) -> Result<Vec<(&'f str, Untrusted)>, Refusal> {
        let mut labels = Vec::new();
        for input in form.inputs().iter().filter(|input| input.has_choices) {
            let Some(value) = inputs.get(&input.name).filter(|it| !it.is_null()) else { continue };
            let application = &self.gateway.application;
            let found = application.choices(&self.caller, process, input, Some(value)).await?;
            let choice = found.into_iter().find(|it| same_value(&it.value, value));
            let choice = choice.ok_or_else(|| {
                let path = format!("inputs.{}", input.name);
                Refusal::about(Code::InvalidValue, &path, "is not one of its possible values.")
            })?;
            labels.push((input.name.as_str(), choice.label));
        }
        Ok(labels)
    }
}
