//! Runs `call-check` policies. They see the exact values that the application does, and no secret.

use std::collections::HashSet;

use countersign_core::arguments::Arguments;
use countersign_core::catalog::{Input, ReadTool, Spelling};
use countersign_core::policy::{Call, Requirements};
use countersign_core::query::Query;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use serde_json::{Map, Value};

use crate::pipeline::judge::Judge;

#[derive(Clone, Copy)]
pub(crate) struct CallCheck<'a> {
    pub(crate) judge: &'a Judge,
    pub(crate) redactor: &'a Redactor,
}

impl<'a> CallCheck<'a> {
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

    /// What a card with `call` needs, in either spelling of its ids. It has passed [`Self::check_call`].
    pub(crate) fn requirements(
        self,
        call: Call,
        inputs: &[Input],
    ) -> Result<Requirements, Refusal> {
        let plain = self.in_plain_spelling(&call, inputs);
        let needs = self.judge.requirements(call)?;
        plain
            .into_iter()
            .try_fold(needs, |needs, call| Ok(needs.and(self.judge.requirements(call)?)))
    }

    /// Allows or refuses a selection of `entity`. It is a search, so it is checked as a call to each
    /// of the entity's read tools that could be called with some of its keys.
    pub(crate) fn check_filter(
        self,
        entity: &str,
        filter: &Arguments,
        query: &Query,
    ) -> Result<(), Refusal> {
        let asked = query.arguments();
        for tool in self.tools_of(entity) {
            let mut shared = shared_with(tool, filter);
            let mut required = tool.parameters.iter().filter(|it| it.input.required);
            let is_callable =
                !shared.is_empty() && required.all(|it| shared.contains_key(&it.input.name));
            let takes_all = !shared.is_empty() && shared.len() == filter.as_map().len();
            let takes_query = tool.is_list() && !asked.is_empty();
            if takes_query {
                for (key, value) in asked.iter() {
                    shared.entry(key).or_insert_with(|| value.clone());
                }
            }
            if is_callable || takes_all || takes_query {
                self.check_read_call(tool, shared)?;
            }
        }
        self.check_conditions(entity, filter, query)
    }

    /// Checks each condition of `query` as if it had been asked through every filter or search of
    /// `entity` that covers its field. Otherwise `where` would escape a rule on those.
    pub(crate) fn check_conditions(
        self,
        entity: &str,
        filter: &Arguments,
        query: &Query,
    ) -> Result<(), Refusal> {
        for tool in self.tools_of(entity).filter(|it| !query.conditions.is_empty() && it.is_list())
        {
            let (mut checked, mut together) = (HashSet::new(), shared_with(tool, filter));
            for parameter in &tool.parameters {
                for value in query.conditions.iter().flat_map(|it| it.as_values_of(parameter)) {
                    if checked.insert((&parameter.input.name, value.clone())) {
                        let mut arguments = shared_with(tool, filter);
                        together.entry(&parameter.input.name).or_insert_with(|| value.clone());
                        arguments.insert(parameter.input.name.clone(), value);
                        self.check_read_call(tool, arguments)?;
                    }
                }
            }
            // A rule may be about two filters at once.
            if query.conditions.len() > 1 && checked.len() > 1 {
                self.check_read_call(tool, together)?;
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
            ..Call::default()
        };
        self.check_call(call, tool.parameters.iter().map(|it| &it.input), true)
    }

    fn tools_of(self, entity: &str) -> impl Iterator<Item = &'a ReadTool> {
        self.judge.catalog().tools().filter(move |tool| tool.entity == entity)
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

/// The keys of `filter` that `tool` takes too.
fn shared_with(tool: &ReadTool, filter: &Arguments) -> Map<String, Value> {
    let mut shared = filter.as_map().clone();
    shared.retain(|key, _| tool.parameters.iter().any(|it| it.input.name == *key));
    shared
}
