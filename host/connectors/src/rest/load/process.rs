//! Validates `[processes.NAME]`.

use countersign_core::catalog::{self, FieldRef, Input, Kind, Process, Screen};
use countersign_files::Place;

use super::entity::names_own_parts;
use super::fields::{any_field, by_id, non_secret_field};
use super::input::{self, Role};
use super::variables::Variables;
use super::{Checked, copied, list};
use crate::rest::link::Base;
use crate::rest::spec::{EntitySpec, FieldKind, InputKind, InputSpec, ProcessSpec, Spec, Takes};
use crate::rest::template::{Shape, root};

/// The process being validated.
struct Subject<'a> {
    spec: &'a Spec,
    process: &'a ProcessSpec,
    /// The entity of the records that it takes.
    taken: Option<&'a EntitySpec>,
    variables: Variables<'a>,
    place: Place,
}

pub(super) fn check(
    spec: &Spec,
    name: &str,
    process: &ProcessSpec,
    links: &Base,
    top: &Place,
) -> Checked<Process> {
    let place = top.at(if process.is_tool { "tools" } else { "processes" }).at(name);
    place.name(name)?;
    let subject = Subject::new(spec, process, place.clone())?;
    let mut described = describe(name, process);
    let mut inputs = subject.inputs()?;
    subject.request()?;
    subject.effects(&mut inputs)?;
    narrow_touches(&mut inputs);
    subject.selection(&mut described)?;
    described.control_names = subject.control_names()?;
    if let Some(url) = &process.url {
        Variables::none(spec).link(url, &place.at("url"))?;
        described.url = links.link(url, |_| None);
    }

    let mut screen = Screen::form(name, inputs);
    screen.text = process.text.iter().map(|text| text.as_str().into()).collect();
    screen.text.extend((!process.keep.0.is_empty()).then(|| copied::KEPT.into()));
    screen.components = process.components.clone().unwrap_or(screen.components);
    described.screens = vec![screen];
    Ok(described)
}

/// Copies the facts that need no validation into the catalog's process.
fn describe(name: &str, process: &ProcessSpec) -> Process {
    let mut it =
        Process::new(name, process.label.clone().unwrap_or_else(|| name.replace('_', " ")));
    let created = process.effect.create.as_ref().map(|create| create.entity.clone());
    it.entity = process.entity.clone().or(created.clone());
    it.creates = created;
    it.takes = match process.takes {
        Takes::None => catalog::Takes::None,
        Takes::One => catalog::Takes::One,
        Takes::Many | Takes::Batch => catalog::Takes::Many,
    };
    it.description = process.description.as_deref().map(Into::into);
    it.side_effects = process.side_effects.iter().map(|text| text.as_str().into()).collect();
    it.sentence = process.sentence.clone();
    it.context = process.context.clone();
    it.irreversible = process.irreversible;
    it.watched = process.watched.clone();
    it.repeatable = process.repeatable;
    it.reverse = process.reverse.as_deref().cloned();
    it.permission = process.permission.clone();
    it.hidden = process.hidden;
    it.owner = process.owner.clone();
    it.data_access = process.data_access.clone().unwrap_or(it.data_access);
    it.denied_channels = process.denied_channels.clone();
    it.backend_inputs = process.backend_inputs.clone();
    it
}

impl<'a> Subject<'a> {
    fn new(spec: &'a Spec, process: &'a ProcessSpec, place: Place) -> Checked<Self> {
        let at = place.at("entity");
        let taken = match (&process.entity, process.takes) {
            (None, Takes::None) => None,
            (Some(name), Takes::None) => {
                at.find(&spec.entities, name, "an entity").map(|_| None)?
            }
            (Some(name), _) => Some(by_id(spec, name, &at)?),
            (None, _) => {
                return Err(place.at("takes").error("to take records, it needs an `entity`"));
            }
        };
        let variables = match (Variables::new(spec), taken) {
            (base, Some(entity)) if process.takes == Takes::Batch => base.and_records(&entity.key),
            (base, Some(entity)) => base.and_key(&entity.key),
            (base, None) => base,
        };
        let variables = variables.and_inputs(&process.inputs, &place.at("inputs"))?;
        Ok(Self { spec, process, taken, variables, place })
    }

    fn inputs(&self) -> Checked<Vec<Input>> {
        let mut inputs = Vec::new();
        for (name, declared) in &self.process.inputs {
            let place = self.place.at("inputs").at(name);
            let mut input = input::check(self.spec, name, declared, Role::Input, &place)?;
            input::check_lookup(declared, &self.variables, &place)?;
            self.note_sets(&mut input, declared, &place)?;
            input.sent_as = self.process.keys_of(name);
            inputs.push(input);
        }
        Ok(inputs)
    }

    /// Gives `input`, and each of its members, the field that it is `declared` to set.
    fn note_sets(&self, input: &mut Input, declared: &InputSpec, place: &Place) -> Checked {
        if let Some(sets) = &declared.sets {
            let place = place.at("sets");
            let target = self.process.target(sets);
            let target = target.ok_or_else(|| place.error("write this as `entity.field`"))?;
            let entity = place.find(&self.spec.entities, &target.entity, "an entity")?;
            any_field(entity, &target.field, &place)?;
            input.sets = Some(target);
        }
        input.touches = declared.touches.iter().filter_map(|it| self.process.target(it)).collect();
        if let (Kind::Object(members), Some(specs)) = (&mut input.kind, &declared.members) {
            for (member, (name, declared)) in members.iter_mut().zip(specs) {
                self.note_sets(member, declared, &place.at("members").at(name))?;
            }
        }
        Ok(())
    }

    fn request(&self) -> Checked {
        let Self { process, variables, place, .. } = self;
        variables.route(process.route(), place)?;
        copied::check(self.spec, process, self.taken, place)?;
        let only_2xx = process.success.iter().all(|status| (200..300).contains(status));
        place.at("success").ensure(only_2xx, "only a 2xx can mean success")?;

        let sent: Vec<_> = process.route().variables().collect();
        if let Some(entity) = self.taken {
            let prefix = if process.takes == Takes::Batch { "records." } else { "" };
            names_own_parts(entity, prefix, &sent, &place.at("request"))?;
        }
        process.inputs.iter().try_for_each(|(name, input)| {
            let place = place.at("inputs").at(name);
            // The assistant can never set these. They only tell policies what the form contains.
            if matches!(input.kind(), InputKind::Password | InputKind::File) {
                return Ok(());
            }
            is_sent(name, input, &sent, &place)
        })
    }

    /// Validates each effect. An input that an effect uses is recorded as setting that field.
    fn effects(&self, inputs: &mut [Input]) -> Checked {
        let (effect, place) = (&self.process.effect, self.place.at("effect"));
        let mut written = Vec::new();
        for (key, fields) in
            [("set", &effect.set), ("add", &effect.add), ("remove", &effect.remove)]
        {
            for (field, value) in fields {
                let entity = self.records(&place.at(key))?;
                let place = place.at(key).at(field);
                let is_list = any_field(entity, field, &place)?.kind() == FieldKind::List;
                place.ensure(key == "set" || is_list, format_args!("`{field}` is not a list"))?;
                written.push((entity, field, value, place));
            }
        }
        if effect.delete {
            self.records(&place.at("delete"))?;
            place
                .at("delete")
                .ensure(written.is_empty(), "a deleted record has no fields to show")?;
        }
        if let Some(create) = &effect.create {
            let place = place.at("create");
            let entity = by_id(self.spec, &create.entity, &place)?;
            let message = "each run creates another record, so this is not `repeatable`";
            self.place.at("repeatable").ensure(!self.process.repeatable, message)?;
            let fields = create.fields.iter();
            written
                .extend(fields.map(|(name, it)| (entity, name, it, place.at("fields").at(name))));
        }
        for (entity, field, value, place) in written {
            non_secret_field(entity, field, &place)?;
            self.variables.value(value, &place)?;
            let named = value.variables();
            for input in
                inputs.iter_mut().filter(|it| named.iter().any(|name| root(name) == it.name))
            {
                input.note_effect(FieldRef { entity: entity.name.clone(), field: field.clone() });
            }
        }
        Ok(())
    }

    fn selection(&self, described: &mut Process) -> Checked {
        let Self { spec, process, place, .. } = self;
        for field in &process.watched {
            let place = place.at("watched");
            non_secret_field(self.records(&place)?, field, &place)?;
        }
        if !process.filters.is_empty() {
            let place = place.at("filters");
            described.filters =
                list::parameters(spec, self.records(&place)?, &process.filters, &place)?;
        }
        Ok(())
    }

    /// The names that only the connector sets. Fails if an input is sent as a `backend_inputs` key.
    fn control_names(&self) -> Checked<Vec<String>> {
        let process = self.process;
        let query =
            process.route().parameters().map(|(key, it)| ("query", key, it.variables().collect()));
        let mut keys: Vec<(_, _, Vec<_>)> = query.collect();
        if let Some(Shape::Object(members)) = &process.body {
            keys.extend(members.iter().map(|(key, it)| ("body", key, it.variables())));
        }
        let mut names = self.spec.application.forbidden.clone();
        for (part, key, variables) in keys {
            let mut inputs =
                variables.into_iter().map(root).filter(|it| process.inputs.contains_key(*it));
            if inputs.clone().next().is_none() && !process.inputs.contains_key(key) {
                names.push(key.clone());
            }
            // An input with the key's own name is itself reserved, so it can never be given.
            if let Some(input) = inputs.find(|it| it != key && process.backend_inputs.contains(key))
            {
                let message =
                    format_args!("`{input}` would go out under the backend's own `{key}`");
                return Err(self.place.at(part).at(key).error(message));
            }
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn records(&self, place: &Place) -> Checked<&'a EntitySpec> {
        self.taken.ok_or_else(|| place.error("this needs records, and the process takes none"))
    }
}

/// An input that `sets` one of the fields which it might write leaves the others alone, unless it is
/// free-form.
fn narrow_touches(inputs: &mut [Input]) {
    for input in inputs {
        if input.sets.as_ref().is_some_and(|it| input.touches.contains(it))
            && !input.kind.has_json()
        {
            input.touches.clear();
        }
        if let Kind::Object(members) = &mut input.kind {
            narrow_touches(members);
        }
    }
}

/// A card shows every input, so every one must be sent: whole, or member by member.
fn is_sent(name: &str, input: &InputSpec, sent: &[&str], place: &Place) -> Checked {
    let is_part = |it: &&str| it.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
    match &input.members {
        _ if sent.contains(&name) => Ok(()),
        None if sent.iter().any(is_part) => Ok(()),
        Some(members) if sent.iter().any(is_part) => members.iter().try_for_each(|(member, it)| {
            is_sent(&format!("{name}.{member}"), it, sent, &place.at("members").at(member))
        }),
        _ => Err(place.error(format_args!("the request does not use the input `{name}`"))),
    }
}
