//! A process, from any operation but a GET.

mod edits;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use self::edits::Edits;
use super::Reason;
use super::application::Application;
use super::entity::Entity;
use super::inputs::Typing;
use super::lines::{Lines, brief, sparse};
use super::names::{Names, is_plain, snake};
use super::operation::Operation;
use super::schema::{Kind, MAX_ITEMS, Schema};
use crate::heuristics;

/// Beyond this many inputs, only required ones are drafted, up to twice as many.
const MAX_INPUTS: usize = 30;
/// The maximum number of nested schemas in a required input, and in an optional one.
const MAX_VALUES: (usize, usize) = (40, 10);

pub(super) struct Process {
    /// Its index among the document's operations.
    pub(super) index: usize,
    pub(super) name: String,
    /// Whether it takes or creates a record, which its entity's `get` must then read.
    pub(super) reads_record: bool,
    pub(super) lines: Lines,
}

/// The entity at or above a process's path.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) entity: &'a Entity,
    /// Whether the path leads through one record, rather than through the list.
    pub(super) is_record: bool,
    /// Whether the path ends there.
    pub(super) is_exact: bool,
}

/// The inputs so far.
struct Form<'a> {
    application: &'a Application,
    operation: &'a Operation<'a>,
    names: Names,
    inputs: Lines,
    count: usize,
    identities: BTreeSet<String>,
    left_out: Vec<&'a str>,
    edits: Edits,
}

impl Process {
    pub(super) fn new(
        index: usize,
        name: String,
        operation: &Operation<'_>,
        subject: Option<Subject<'_>>,
        application: &Application,
    ) -> Result<Self, Reason> {
        let method = operation.listed.method;
        let taken = subject.filter(|it| it.is_record && !it.entity.key.is_empty());
        let exact = subject.filter(|it| it.is_exact);
        let mut form = Form {
            application,
            operation,
            names: Names::of_variables(),
            inputs: Lines::default(),
            count: 0,
            identities: BTreeSet::new(),
            left_out: Vec::new(),
            edits: Edits::default(),
        };
        let route = form.route(subject, taken.is_some());
        let query = form.query()?;
        let is_edit = matches!(method, "PUT" | "PATCH");
        let names_no_other =
            |it: &Subject<'_>| it.entity.key.len() == operation.route.variables.len();
        let written = exact.or(taken.filter(|it| is_edit && names_no_other(it)));
        let body = operation.body()?.map(|it| form.body(&it, written));
        // A singleton has no key in its route, but the process must take it to watch its fields.
        let taken = taken.or(exact.filter(|it| it.is_record && form.edits.sets_any));

        let mut lines = Lines::default();
        lines.table(format_args!("[processes.{name}]")).extend(&operation.warnings());
        if let Some(summary) = operation.summary() {
            lines.set("description", summary).remark("the document's words");
        }
        if let Some(Subject { entity, .. }) = subject {
            lines.set("entity", entity.name.as_str()).guess("from the path");
        }
        lines.set("takes", if taken.is_some() { "one" } else { "none" });
        if taken.is_some() && !form.edits.watched.is_empty() {
            lines.set("watched", form.edits.watched).guess("an input changes these");
        }
        lines.extend(&form.inputs).listing("optional, and left out", &form.left_out);
        if !form.identities.is_empty() {
            lines.set("backend_inputs", Vec::from_iter(form.identities));
            lines.remark("identity: the assistant cannot set these");
        }
        lines.set("request", format!("{method} {route}"));
        if !query.is_empty() {
            lines.set("query", query);
        }
        if let Some(body) = body.transpose()? {
            lines.set("body", body);
            if method == "PUT" {
                lines.remark("review: a PUT may clear what is not sent");
            }
        }
        let created = exact.filter(|it| method == "POST" && !it.is_record).map(|it| it.entity);
        let created = created.filter(|entity| creates(operation, entity));
        if let Some(entity) = created {
            lines.set("effect.create", json!({"entity": entity.name})).guess("from the method");
        } else if method == "DELETE" && exact.is_some() && taken.is_some() {
            lines.set("effect.delete", true).guess("from the method");
        }
        Ok(Self { index, name, reads_record: taken.is_some() || created.is_some(), lines })
    }
}

impl<'a> Form<'a> {
    /// The route. Its variables are the taken record's key, and then inputs.
    fn route(&mut self, subject: Option<Subject<'_>>, takes_one: bool) -> String {
        let operation = self.operation;
        let key = subject.iter().flat_map(|it| &it.entity.key);
        // A created record's key is filled in from inputs of the same names.
        let mut key = key.filter(|part| takes_one || part.from.is_none());
        let names = operation.route.variables.iter().zip(operation.route.variable_names());
        let names = names.map(|(variable, wish)| {
            let part = key.next();
            let wish = part.map_or(wish, |part| part.name.clone());
            let name = self.names.take(&[&wish, &format!("own_{wish}")], variable);
            if part.is_none() || !takes_one {
                let kind = operation.variable(variable).declared();
                self.declare(&name, sparse(json!({"type": kind, "required": true})));
                if heuristics::is_identity(variable) {
                    self.inputs.remark("identity: if it must be the person's own, use {me.…}");
                }
            }
            name
        });
        operation.route.template(names.collect::<Vec<_>>())
    }

    fn query(&mut self) -> Result<Map<String, Value>, Reason> {
        let mut query = Map::new();
        for parameter in self.operation.parameters("query") {
            let mut schema = parameter.schema.clone();
            schema.nullable = false;
            let fits = schema.each().kind().is_scalar();
            let variable =
                self.add(parameter.name, fits.then_some(&schema), parameter.required, None)?;
            query.extend(variable.map(|variable| (parameter.name.to_owned(), variable)));
        }
        Ok(query)
    }

    /// The body's template. Its properties may be fields of the entity that is `written`.
    fn body(&mut self, schema: &Schema<'a>, written: Option<Subject<'_>>) -> Result<Value, Reason> {
        let undescribed = || "the document does not describe its body".to_owned();
        if schema.has_alternatives {
            self.inputs.comment("guess: the body is of the first of its several kinds");
        }
        if schema.kind() != Kind::Object {
            let name = if schema.kind() == Kind::List { "items" } else { "body" };
            return self.add(name, Some(schema), true, None).ok().flatten().ok_or_else(undescribed);
        }
        let (properties, required) = (schema.properties(MAX_ITEMS), schema.required());
        if properties.is_empty() && schema.get("properties").is_none() {
            return Err(undescribed());
        }
        if let Some(name) = required.iter().find(|name| !properties.contains_key(*name)) {
            let name = brief(name);
            self.inputs.comment(format_args!("review: `{name}` is required, and is not described"));
        }
        let mut body = Map::new();
        for (name, property) in properties.iter().filter(|(_, it)| !it.is("readOnly")) {
            let variable = self.add(name, Some(property), required.contains(name), written)?;
            body.extend(variable.map(|variable| ((*name).to_owned(), variable)));
        }
        Ok(body.into())
    }

    /// Declares an input for the value sent under `key`, and returns its `{variable}`.
    fn add(
        &mut self,
        key: &'a str,
        schema: Option<&Schema<'_>>,
        required: bool,
        written: Option<Subject<'_>>,
    ) -> Result<Option<Value>, Reason> {
        let application = self.application;
        let budget = if required { MAX_VALUES.0 } else { MAX_VALUES.1 };
        let mut typing = Typing {
            application,
            place: &self.operation.route.words,
            budget,
            identities: Vec::new(),
        };
        let has_room = self.count < MAX_INPUTS * (1 + usize::from(required));
        let schema = schema.filter(|_| has_room && !application.forbids(key));
        let Some(mut input) = schema.and_then(|schema| typing.input(key, schema, required)) else {
            if required {
                return Err(format!("it requires `{key}`, which no input can stand for"));
            }
            self.left_out.push(key);
            return Ok(None);
        };
        let wish = if is_plain(key) { key.to_owned() } else { snake(key) };
        let name = self.names.take(&[&wish, &format!("new_{wish}")], key);
        let is_secret = input["type"] == "password";
        match written.zip(schema) {
            Some((it, schema)) if it.is_exact => {
                self.edits.note(it.entity, key, schema, &mut input)
            }
            Some((it, _)) => {
                self.edits.note_beneath(it.entity, key, &self.operation.route.words, &mut input)
            }
            None => {}
        }
        self.declare(&name, input);
        if is_secret {
            self.inputs.guess("a secret, which the assistant cannot set");
        }
        let variable = format!("{{{name}}}").into();
        self.identities.extend(heuristics::is_identity(key).then_some(name));
        self.identities.extend(typing.identities);
        Ok(Some(variable))
    }

    fn declare(&mut self, name: &str, input: Value) {
        let short = match input.as_object() {
            Some(table) if table.is_empty() => Some("text".into()),
            Some(table) if table.len() == 1 => table.get("type").cloned(),
            _ => None,
        };
        self.inputs.set(format_args!("inputs.{name}"), short.unwrap_or(input));
        self.count += 1;
    }
}

/// Whether the reply is a record of `entity`, which can then be read afresh.
fn creates(operation: &Operation<'_>, entity: &Entity) -> bool {
    let own = entity.key.last().and_then(|part| part.from.as_ref());
    let reply = operation.reply().ok().filter(|_| entity.read.is_some());
    reply.zip(own).is_some_and(|(reply, own)| reply.property(own).is_some())
}
