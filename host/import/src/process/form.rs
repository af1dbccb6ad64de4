//! A process's inputs, and the request that sends them.

mod body;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::copied::Copied;
use super::edits::{self, Edits};
use super::{Subject, selector};
use crate::application::Application;
use crate::body::{Body, Encoding};
use crate::entity::Entity;
use crate::inputs::{Typing, short};
use crate::lines::{Lines, brief, sparse};
use crate::names::{Names, is_plain, snake};
use crate::operation::Operation;
use crate::parameter::Parameter;
use crate::schema::Kind;
use crate::{Reason, heuristics};

/// Beyond this many inputs, only required ones are drafted, up to twice as many.
const MAX_INPUTS: usize = 30;
/// The maximum number of nested schemas in a required input, and in an optional one.
const MAX_VALUES: (usize, usize) = (40, 10);

pub(super) struct Form<'s, 'a> {
    pub(super) subject: Option<Subject<'s, 'a>>,
    pub(super) route: String,
    pub(super) edits: Edits,
    /// Whether a required input says which records it changes.
    pub(super) selects: bool,
    application: &'s Application,
    operation: &'s Operation<'a>,
    names: Names,
    inputs: Lines,
    count: usize,
    /// The parameter that must be given, because it says which records are changed.
    selector: Option<&'a str>,
    /// Whether the body being drafted replaces values that cannot be copied from a read.
    is_whole: bool,
    is_merge_patch: bool,
    has_json_body: bool,
    identities: BTreeSet<String>,
    left_out: Vec<&'a str>,
    /// An edit's inputs that match no field.
    unshown: Vec<String>,
    /// Required inputs that the assistant cannot set.
    blocking: Vec<String>,
    /// Inputs with a name such as `force`.
    forcing: Vec<String>,
    query: Map<String, Value>,
    body: Option<Value>,
    copied: Copied,
}

impl<'s, 'a> Form<'s, 'a> {
    pub(super) fn new(
        operation: &'s Operation<'a>,
        body: Option<&Body<'a>>,
        subject: Option<Subject<'s, 'a>>,
        application: &'s Application,
    ) -> Result<Self, Reason> {
        let mut form = Self {
            subject,
            route: String::new(),
            edits: Edits::default(),
            application,
            operation,
            names: Names::of_variables(),
            inputs: Lines::default(),
            count: 0,
            selects: false,
            selector: None,
            is_whole: false,
            forcing: Vec::new(),
            is_merge_patch: body.is_some_and(Body::is_merge_patch),
            has_json_body: body.is_some_and(|it| it.encoding != Encoding::Form),
            identities: BTreeSet::new(),
            left_out: Vec::new(),
            unshown: Vec::new(),
            blocking: Vec::new(),
            query: Map::new(),
            body: None,
            copied: Copied::default(),
        };
        if form.needs_a_selector() {
            form.selector = selector::find(operation, body, subject.map(|it| it.entity));
        }
        form.route = form.route();
        form.body = body.map(|body| form.body(body)).transpose()?;
        form.query = form.query()?;
        form.copied.condition_on_header(operation, form.taken())?;
        Ok(form)
    }

    /// The entity of the record that it takes. A singleton is taken only to watch its fields.
    pub(super) fn taken(&self) -> Option<&'s Entity<'a>> {
        let is_taken = |it: &Subject<'_, '_>| {
            it.is_record
                && (!it.entity.key.is_empty() || (it.is_exact && !self.edits.set.is_empty()))
        };
        self.subject.filter(is_taken).map(|it| it.entity)
    }

    /// The entity of the record that it edits, if it is a PUT or PATCH at that record's own path.
    pub(super) fn edited(&self) -> Option<&'s Entity<'a>> {
        let is_edit = matches!(self.operation.listed.method, "PUT" | "PATCH");
        self.subject.filter(|it| is_edit && it.is_exact && it.is_record).map(|it| it.entity)
    }

    /// Whether only an input can say which records it changes.
    pub(super) fn needs_a_selector(&self) -> bool {
        let operation = self.operation;
        let deletes = operation.listed.method == "DELETE" && !operation.route.ends_in_variable();
        self.taken().is_none() && (deletes || selector::is_bulk(operation))
    }

    pub(super) fn write_inputs(&self, lines: &mut Lines) {
        if self.taken().is_some() && !self.edits.watched.is_empty() {
            let watched = BTreeSet::from_iter(self.edits.watched.iter().cloned());
            lines.set("watched", Vec::from_iter(watched)).guess("an input changes these");
        }
        lines.extend(&self.inputs).listing("optional, and left out", &self.left_out);
        lines.listing("review: no field shows what these change", &self.unshown);
        lines.listing("review: it cannot run while the assistant cannot set", &self.blocking);
        lines.listing("review: these may override the application's own checks", &self.forcing);
        if !self.identities.is_empty() {
            lines.set("backend_inputs", Vec::from_iter(self.identities.iter().cloned()));
            lines.remark("identity: the assistant cannot set these");
        }
    }

    pub(super) fn write_request(&self, lines: &mut Lines) {
        lines.set_table("query", &self.query);
        match &self.body {
            Some(Value::Object(members)) if !members.is_empty() => lines.set_table("body", members),
            Some(Value::Array(items)) => lines.set_list("body", items),
            Some(body) => lines.set("body", body.clone()),
            None => lines,
        };
        self.copied.write(lines);
    }

    /// The route. Its variables are the taken record's key, and then inputs.
    fn route(&mut self) -> String {
        let (operation, takes_one) = (self.operation, self.taken().is_some());
        let key = self.subject.into_iter().flat_map(|it| &it.entity.key);
        // A created record's key is filled in from inputs of the same names.
        let mut key = key.filter(|part| takes_one || part.from.is_none());
        let mut inherited = if takes_one { Vec::new() } else { self.name_parent() }.into_iter();
        let names = operation.route.variables.iter().zip(operation.route.variable_names());
        let names = names.map(|(variable, wish)| {
            let part = key.next();
            if let Some(name) = inherited.next() {
                return name;
            }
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

    /// Declares an input for the id of the subject's parent, and returns the variables of its key.
    fn name_parent(&mut self) -> Vec<String> {
        let Some(entity) = self.subject.map(|it| it.entity) else { return Vec::new() };
        let Some(parent) = &entity.parent else { return Vec::new() };
        let parts = &entity.key[..parent.key.len()];
        let only = self.operation.route.variable_names().next().filter(|_| parts.len() == 1);
        let name = self.names.take(&[only.as_ref().unwrap_or(&parent.name)], &parent.name);
        self.declare(&name, json!({"required": true, "id_of": parent.name}));
        match only {
            Some(_) => vec![name],
            None => parts.iter().map(|part| format!("{name}.{}", part.name)).collect(),
        }
    }

    fn query(&mut self) -> Result<Map<String, Value>, Reason> {
        let mut query = Map::new();
        for parameter in self.operation.parameters("query") {
            let mut parameter = parameter.clone();
            parameter.schema.nullable = false;
            // A mask could make the application ignore an input that the card showed.
            let fits = parameter.schema.each().kind().is_scalar() && !Copied::is_mask(&parameter);
            if self.copied.condition_on_query(&parameter, self.taken()) {
                continue;
            }
            let variable = self.add(&parameter, fits)?;
            query.extend(variable.map(|it| (parameter.name.to_owned(), parameter.sending(it))));
        }
        Ok(query)
    }

    /// Declares an input for `parameter`, if it `fits` its place, and returns its `{variable}`.
    fn add(&mut self, parameter: &Parameter<'a>, fits: bool) -> Result<Option<Value>, Reason> {
        let &Parameter { name: key, required, ref schema, description, .. } = parameter;
        let is_selector = self.selector == Some(key);
        let required = required || is_selector;
        let (application, place) = (self.application, &self.operation.route.words);
        let is_record = self.subject.is_some_and(|it| it.is_exact && edits::wraps(it.entity, key));
        let budget = if required || is_record { MAX_VALUES.0 } else { MAX_VALUES.1 };
        let (merges, is_whole) = (self.is_merge_patch, self.is_whole);
        let forbids = &|name: &str| application.forbids(name);
        let mut typing = Typing {
            forbids,
            place,
            budget,
            merges,
            is_whole,
            is_exhaustive: false,
            is_json: self.has_json_body && matches!(parameter.place, "body" | "whole"),
            identities: Vec::new(),
        };
        let has_room = self.count < MAX_INPUTS * (1 + usize::from(required));
        let is_wanted = fits && has_room && !application.forbids(key);
        let Some(mut input) = is_wanted.then(|| typing.input(key, schema, required)).flatten()
        else {
            if required {
                return Err(format!("it requires `{key}`, which no input can stand for"));
            }
            self.left_out.push(key);
            return Ok(None);
        };
        let wish = if is_plain(key) { key.to_owned() } else { snake(key) };
        let name = self.names.take(&[&wish, &format!("new_{wish}")], key);
        let (is_secret, is_identity) = (input["type"] == "password", heuristics::is_identity(key));
        if matches!(parameter.place, "body" | "formData") {
            self.copied.relax(key, &mut input);
            self.note(parameter, &name, &mut input);
        }
        if let Some(description) = Some(brief(description)).filter(|it| !it.is_empty()) {
            input["description"] = description.into();
        }
        if is_selector || (parameter.place == "whole" && schema.kind() == Kind::List) {
            self.selects = true;
            input.as_object_mut().and_then(|it| it.shift_remove("nullable"));
        }
        self.forcing.extend(snake(key).split('_').any(|it| it == "force").then(|| name.clone()));
        self.declare(&name, input);
        if is_secret {
            self.inputs.guess("a secret, which the assistant cannot set");
        }
        self.blocking.extend((required && (is_secret || is_identity)).then(|| name.clone()));
        let variable = format!("{{{name}}}").into();
        self.identities.extend(is_identity.then_some(name));
        self.identities.extend(typing.identities);
        Ok(Some(variable))
    }

    /// Records which fields the `input` called `name` writes.
    fn note(
        &mut self,
        Parameter { name: key, schema, .. }: &Parameter<'a>,
        name: &str,
        input: &mut Value,
    ) {
        let Some(Subject { entity, is_exact, .. }) = self.subject else { return };
        let (route, before) = (&self.operation.route, self.edits.count());
        let is_post = self.operation.listed.method == "POST";
        let is_setter = route.words.last().is_some_and(|it| it.starts_with("set_"));
        if self.operation.listed.method == "DELETE" {
            return;
        } else if is_exact {
            self.edits.note(entity, key, schema, input);
        } else if self.taken().is_some()
            && entity.key.len() == route.variables.len()
            && (!is_post || is_setter)
        {
            self.edits.note_beneath(entity, key, schema, &route.words, input);
        }
        if self.edited().is_some() && self.edits.count() == before {
            self.unshown.push(name.into());
        }
    }

    fn declare(&mut self, name: &str, input: Value) {
        self.inputs.set(format_args!("inputs.{name}"), short(input));
        self.count += 1;
    }
}
