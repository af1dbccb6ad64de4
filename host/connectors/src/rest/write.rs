//! Plans a process's requests.

mod copied;
mod implied;
mod reason;
mod send;

use countersign_core::arguments::Arguments;
use countersign_core::card::{Effect, Step};
use countersign_core::record::Record;
use countersign_core::refusal::Refusal;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::Session;
use super::filter::items;
use super::names::LookupCache;
use super::request::Request;
use super::scope::Scope;
use super::spec::{Create, ProcessSpec, Takes};
use super::template::{Shape, root};
use crate::refusals;

impl Session<'_> {
    pub(super) async fn plan(
        self,
        process: &ProcessSpec,
        inputs: &Arguments,
        records: &[Record],
    ) -> Result<Vec<Step>, Refusal> {
        let prefix = if process.is_tool { "" } else { "inputs." };
        let scope = self.bind(&process.inputs, inputs, prefix).await?;
        let (used, mut looked) = (process.variables(), LookupCache::default());
        let mut steps = Vec::new();
        for (ids, mut scope) in self.requests(process, scope, records)? {
            self.look_up(&process.inputs, &used, &mut scope, "inputs.", &mut looked).await?;
            let mut step = Step::new(ids, self.request(process, &scope)?);
            step.effects = effects(process, &scope)?;
            self.imply(process, &scope, &mut step)?;
            self.put_lists_in_order(process, &mut step.effects);
            steps.push(step);
        }
        Ok(steps)
    }

    /// The effects of `process`, with a placeholder for whatever needs a record or a look-up.
    pub(super) fn foresee(self, process: &ProcessSpec, inputs: &Arguments) -> Vec<Effect> {
        let mut scope = self.scope();
        inputs.as_map().iter().for_each(|(name, value)| scope.set(name, value.clone()));
        for variable in process.variables() {
            let name = root(variable);
            let is_left_out = process.inputs.contains_key(name) && inputs.get(name).is_none();
            if name != "me" && !is_left_out && scope.get(variable).is_none() {
                scope.set(variable, "(not known yet)".into());
            }
        }
        let mut effects = effects(process, &scope).unwrap_or_default();
        self.put_lists_in_order(process, &mut effects);
        effects
    }

    /// Sorts each value for an `unordered` field, as that field is sorted when it is read.
    fn put_lists_in_order(self, process: &ProcessSpec, effects: &mut [Effect]) {
        let sort = |entity: Option<&String>, field: &str, value: &mut Value| {
            let entity = entity.and_then(|name| self.rest.spec.entities.get(name));
            if let Some(field) = entity.and_then(|entity| entity.fields.get(field)) {
                field.put_in_order(value);
            }
        };
        for effect in effects {
            match effect {
                Effect::Set { field, value } => sort(process.entity.as_ref(), field, value),
                Effect::Create { entity, fields } => {
                    fields.iter_mut().for_each(|(field, value)| sort(Some(entity), field, value));
                }
                _ => {}
            }
        }
    }

    /// For each request, the ids of its records and its variables.
    fn requests(
        self,
        process: &ProcessSpec,
        mut scope: Scope,
        records: &[Record],
    ) -> Result<Vec<(Vec<String>, Scope)>, Refusal> {
        let Some(entity) = process.entity.as_ref().filter(|_| process.takes != Takes::None) else {
            return Ok(vec![(Vec::new(), scope)]);
        };
        let key = &self.rest.entity(entity)?.key;
        let keys = records.iter().map(|record| key.parse(&record.id, "ids"));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let ids = records.iter().map(|record| record.id.clone());
        if process.takes != Takes::Batch {
            let each = ids.zip(&keys).map(|(id, it)| (vec![id], scope.clone().within(key, it)));
            return Ok(each.collect());
        }
        for part in &key.parts {
            let values = keys.iter().filter_map(|parts| parts.get(&part.name).cloned());
            scope.set(format!("records.{}", part.name), values.collect());
        }
        Ok(vec![(ids.collect(), scope)])
    }

    /// The request as a card stores it.
    fn request(self, process: &ProcessSpec, scope: &Scope) -> Result<Value, Refusal> {
        let Request { url, headers, body } = self.rest.request(process.route(), scope)?;
        let method = process.request.method.as_str();
        let path = url.as_str().strip_prefix(self.rest.api.as_str());
        let mut request = json!({"method": method, "path": path.ok_or_else(refusals::undeclared)?});
        if !headers.is_empty() {
            request["headers"] = json!(headers);
        }
        if let Some(body) = body {
            request["body"] = body;
        }
        if let Some(create) = &process.effect.create {
            // The parts of the new record's key that its reply will not have.
            let key = &self.rest.entity(&create.entity)?.key;
            let mut known = scope.holder(key).cloned().unwrap_or_default();
            known.extend(key.given(|name| scope.get(name)));
            if !known.is_empty() {
                request["parent"] = known.into();
            }
        }
        // Not sent. Confirmation is refused if these identities change, as when a name is reused.
        if !scope.identities.is_empty() {
            request["named"] = scope.identities.clone().into();
        }
        Ok(request)
    }
}

fn effects(process: &ProcessSpec, scope: &Scope) -> Result<Vec<Effect>, Refusal> {
    let filled = |fields: &IndexMap<String, Shape>| -> Result<Map<String, Value>, Refusal> {
        let fields =
            fields.iter().map(|(name, it)| Ok(scope.fill(it)?.map(|it| (name.clone(), it))));
        fields.filter_map(Result::transpose).collect()
    };
    let declared = &process.effect;
    let mut effects = Vec::new();
    effects.extend(
        filled(&declared.set)?.into_iter().map(|(field, value)| Effect::Set { field, value }),
    );
    for (field, values) in filled(&declared.add)? {
        let add = |value: &Value| Effect::Add { field: field.clone(), value: value.clone() };
        effects.extend(items(&values).iter().map(add));
    }
    for (field, values) in filled(&declared.remove)? {
        let remove = |value: &Value| Effect::Remove { field: field.clone(), value: value.clone() };
        effects.extend(items(&values).iter().map(remove));
    }
    effects.extend(declared.delete.then_some(Effect::Delete));
    if let Some(Create { entity, fields, .. }) = &declared.create {
        effects.push(Effect::Create { entity: entity.clone(), fields: filled(fields)? });
    }
    Ok(effects)
}
