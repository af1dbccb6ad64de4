//! What `call-check` policies are given: exactly what the application gets or holds, and no secret.

use countersign_core::arguments::Arguments;
use countersign_core::catalog::{Input, Process, ReadTool, Spelling};
use countersign_core::policy::Call;
use countersign_core::refusal::{Code, Refusal};
use serde_json::Value;

use super::turn::Turn;

impl Turn<'_> {
    /// Lets `call` go ahead, or refuses it. `inputs` declare its arguments.
    pub(super) fn check_call<'i>(
        &self,
        call: Call,
        inputs: impl IntoIterator<Item = &'i Input>,
        sees_all_fields: bool,
    ) -> Result<(), Refusal> {
        self.refuse_secrets(&call)?;
        let lowered = self.in_lower_case(&call, inputs);
        let mut spellings = [call].into_iter().chain(lowered);
        spellings.try_for_each(|call| self.judge.check(call, sees_all_fields))
    }

    /// Lets `filter` select records for `process`, or refuses it. It is a search, so it is judged as
    /// a call of each of the entity's tools that takes the same keys.
    pub(super) fn check_filter(
        &self,
        process: &Process,
        filter: &Arguments,
    ) -> Result<(), Refusal> {
        let tools = self.catalog.tools().filter(|it| Some(&it.entity) == process.entity.as_ref());
        for tool in tools {
            let inputs = tool.parameters.iter().map(|parameter| &parameter.input);
            if filter.as_map().keys().all(|key| inputs.clone().any(|input| input.name == *key)) {
                self.check_read_call(tool, filter)?;
            }
        }
        Ok(())
    }

    /// Lets `tool` be called with `arguments`, or refuses it.
    pub(super) fn check_read_call(
        &self,
        tool: &ReadTool,
        arguments: &Arguments,
    ) -> Result<(), Refusal> {
        let call = Call {
            kind: "tool".into(),
            name: tool.name.clone(),
            entity: Some(tool.entity.clone()),
            arguments: arguments.as_map().clone(),
            records: Vec::new(),
        };
        self.check_call(call, tool.parameters.iter().map(|it| &it.input), true)
    }

    /// No policy may see a secret, and redacted text can hide the very word that a rule tests.
    fn refuse_secrets(&self, call: &Call) -> Result<(), Refusal> {
        if let Some(path) = self.redactor.first_secret(&call.arguments) {
            let problem = "holds what looks like a secret, which is never passed on. Leave it out.";
            return Err(Refusal::about(Code::InvalidValue, &path, problem));
        }
        match call.records.iter().find(|it| self.redactor.first_secret(&it.fields).is_some()) {
            Some(record) => {
                let message = "A field that policies judge holds what looks like a secret, in the \
                               record named in the data. The person can do this in the application.";
                Err(Refusal::new(Code::CannotBeShown, message).with("id", &record.id))
            }
            None => Ok(()),
        }
    }

    /// `call` with each [`Spelling::AnyCase`] id in lower case, if that changes it.
    fn in_lower_case<'i>(
        &self,
        call: &Call,
        inputs: impl IntoIterator<Item = &'i Input>,
    ) -> Option<Call> {
        let inputs: Vec<_> =
            inputs.into_iter().filter(|input| input.spelling == Spelling::AnyCase).collect();
        let entity = call.entity.as_ref().and_then(|name| self.catalog.entity(name));
        let lowers_records = entity.is_some_and(|entity| entity.spelling == Spelling::AnyCase);
        if inputs.is_empty() && !lowers_records {
            return None;
        }
        let mut lowered = call.clone();
        for input in inputs {
            if let Some(Value::String(id)) = lowered.arguments.get_mut(&input.name) {
                *id = id.to_lowercase();
            }
        }
        for record in lowered.records.iter_mut().filter(|_| lowers_records) {
            record.id = record.id.to_lowercase();
        }
        (lowered != *call).then_some(lowered)
    }
}
