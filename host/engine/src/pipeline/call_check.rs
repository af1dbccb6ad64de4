//! Runs `call-check` policies. They see the exact values that the application does, and no secret.

use countersign_core::arguments::Arguments;
use countersign_core::catalog::{Input, Process, ReadTool, Spelling};
use countersign_core::policy::Call;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use serde_json::{Map, Value};

use crate::pipeline::judge::Judge;

#[derive(Clone, Copy)]
pub(crate) struct CallCheck<'a> {
    pub(crate) judge: &'a Judge,
    pub(crate) redactor: &'a Redactor,
}

impl CallCheck<'_> {
    /// Allows or refuses `call`. `inputs` declare its arguments.
    pub(crate) fn check_call<'i>(
        self,
        call: Call,
        inputs: impl IntoIterator<Item = &'i Input>,
        sees_all_fields: bool,
    ) -> Result<(), Refusal> {
        self.refuse_secrets(&call)?;
        let plain = self.in_plain_spelling(&call, inputs);
        self.judge.check(call, sees_all_fields)?;
        let Some(plain) = plain else { return Ok(()) };
        self.judge.check(plain, sees_all_fields).map_err(|refusal| {
            let cause = "It was judged with its ids in their plain spelling too, such as `acme` \
                         for `ACME` or `7` for `007`, since the application may read them so.";
            refusal.with("spelling", cause)
        })
    }

    /// Allows or refuses `filter` for `process`. A filter is a search, so it is checked as a call
    /// to each of the entity's read tools that could be called with some of its keys.
    pub(crate) fn check_filter(self, process: &Process, filter: &Arguments) -> Result<(), Refusal> {
        let tools =
            self.judge.catalog().tools().filter(|it| Some(&it.entity) == process.entity.as_ref());
        for tool in tools {
            let inputs = tool.parameters.iter().map(|parameter| &parameter.input);
            let mut shared = filter.as_map().clone();
            shared.retain(|key, _| inputs.clone().any(|input| input.name == *key));
            let is_callable = !shared.is_empty()
                && inputs.clone().all(|input| !input.required || shared.contains_key(&input.name));
            if is_callable || shared.len() == filter.as_map().len() {
                self.check_read_call(tool, shared)?;
            }
        }
        Ok(())
    }

    pub(crate) fn check_read_call(
        self,
        tool: &ReadTool,
        arguments: Map<String, Value>,
    ) -> Result<(), Refusal> {
        let call = Call {
            kind: "tool".into(),
            name: tool.name.clone(),
            entity: Some(tool.entity.clone()),
            arguments,
            records: Vec::new(),
        };
        self.check_call(call, tool.parameters.iter().map(|it| &it.input), true)
    }

    /// Refuses a call with a secret. Policies must not see it, and redaction could defeat a rule.
    fn refuse_secrets(self, call: &Call) -> Result<(), Refusal> {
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

    /// `call` with each [`Spelling::Loose`] id in its plain spelling, if that changes it.
    fn in_plain_spelling<'i>(
        self,
        call: &Call,
        inputs: impl IntoIterator<Item = &'i Input>,
    ) -> Option<Call> {
        let is_loose = |spelling: &Spelling| matches!(spelling, Spelling::Loose { .. });
        let inputs: Vec<_> = inputs.into_iter().filter(|it| is_loose(&it.spelling)).collect();
        let entity = call.entity.as_ref().and_then(|name| self.judge.catalog().entity(name));
        let entity = entity.filter(|it| is_loose(&it.spelling) && !call.records.is_empty());
        if inputs.is_empty() && entity.is_none() {
            return None;
        }
        let mut plain = call.clone();
        for input in inputs {
            if let Some(Value::String(id)) = plain.arguments.get_mut(&input.name) {
                input.spelling.make_plain([id]);
            }
        }
        if let Some(entity) = entity {
            entity.spelling.make_plain(plain.records.iter_mut().map(|record| &mut record.id));
        }
        (plain != *call).then_some(plain)
    }
}
