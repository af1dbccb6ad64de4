//! A process of an application in memory.

use countersign_connectors::{HasShortForm, InputKind, Short};
use countersign_core::catalog::{
    Catalog, Entity, Field, FieldRef, Input, Kind, Process, Reverse, Screen, Sentence, Takes,
};
use countersign_files::Place;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::names::{entity, field, filters};
use super::{Checked, present};

type Inputs = IndexMap<String, Short<InputTable>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProcessTable {
    label: Option<String>,
    description: Option<String>,
    sentence: Option<Sentence>,
    context: Vec<String>,
    irreversible: bool,
    side_effects: Vec<String>,
    entity: Option<String>,
    takes: Option<Takes>,
    inputs: Inputs,
    filters: Vec<String>,
    watched: Vec<String>,
    effect: EffectTable,
    repeatable: bool,
    reverse: Option<Short<Reverse>>,
    refuses: Option<String>,
    permission: Option<String>,
    hidden: bool,
    reachable: Option<bool>,
    builtin: Option<String>,
    owner: Option<String>,
    data_access: Option<String>,
    denied_channels: Vec<String>,
    backend_inputs: Vec<String>,
    components: Option<Vec<String>>,
    later_screens: Vec<ScreenTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ScreenTable {
    components: Option<Vec<String>>,
    inputs: Inputs,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct InputTable {
    r#type: Option<InputKind>,
    required: bool,
    nullable: bool,
    #[serde(deserialize_with = "present")]
    default: Option<Value>,
    choices: Option<Vec<String>>,
    items: Option<Box<Short<InputTable>>>,
    members: Option<Inputs>,
    sets: Option<String>,
    id_of: Option<String>,
}

impl HasShortForm for InputTable {
    const KEY: &str = "type";
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EffectTable {
    pub(crate) set: Map<String, Value>,
    pub(crate) add: Map<String, Value>,
    pub(crate) remove: Map<String, Value>,
    pub(crate) delete: bool,
    pub(crate) create: Option<CreateTable>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CreateTable {
    pub(crate) entity: String,
    #[serde(default)]
    pub(crate) fields: Map<String, Value>,
}

/// What the in-memory application does when a process is executed.
#[derive(Debug)]
pub(crate) struct Behaviour {
    pub(crate) effect: EffectTable,
    pub(crate) refuses: Option<String>,
}

impl Behaviour {
    /// The input that `value` stands for, as `"{amount}"` does for `amount`.
    pub(crate) fn input_in(value: &Value) -> Option<&str> {
        value.as_str()?.strip_prefix('{')?.strip_suffix('}')
    }
}

impl ProcessTable {
    pub(super) fn behaviour(&self) -> Behaviour {
        Behaviour { effect: self.effect.clone(), refuses: self.refuses.clone() }
    }

    pub(super) fn check(&self, name: &str, known: &Catalog, place: &Place) -> Checked<Process> {
        let label = self.label.clone().unwrap_or_else(|| name.replace('_', " "));
        let mut process = Process::new(name, label);
        let own = self.entity.as_ref().map(|it| entity(known, it, &place.at("entity")));
        let own = own.transpose()?;
        process.takes = self.takes.unwrap_or(if own.is_some() { Takes::Many } else { Takes::None });

        let records = |key: &str| {
            let taken = own.filter(|_| process.takes != Takes::None);
            let message = format!("`{key}` is only for a process that takes an entity's records");
            taken.ok_or_else(|| place.at(key).error(message))
        };
        if process.takes != Takes::None {
            records("takes")?;
        }
        for watched in &self.watched {
            field(records("watched")?, watched, &place.at("watched"))?;
        }
        if !self.filters.is_empty() {
            process.filters = filters(&self.filters, records("filters")?, place)?;
        }

        let mut opening = screen("form", &self.components, &self.inputs, own, place)?;
        let (effect, at) = (&self.effect, place.at("effect"));
        let writes = [("set", &effect.set), ("add", &effect.add), ("remove", &effect.remove)];
        if effect.delete || writes.iter().any(|(_, fields)| !fields.is_empty()) {
            let entity = records("effect")?;
            for (key, fields) in writes {
                note_writes(fields, entity, &mut opening.inputs, &at.at(key))?;
            }
        }
        if let Some(create) = &effect.create {
            let entity = entity(known, &create.entity, &at.at("create").at("entity"))?;
            note_writes(
                &create.fields,
                entity,
                &mut opening.inputs,
                &at.at("create").at("fields"),
            )?;
            process.creates = Some(entity.name.clone());
        }
        process.screens.push(opening);
        for (index, later) in self.later_screens.iter().enumerate() {
            let (name, place) =
                (format!("screen {}", index + 2), place.at("later_screens").at(index));
            process.screens.push(screen(&name, &later.components, &later.inputs, own, &place)?);
        }
        Ok(self.with_facts(process))
    }

    fn with_facts(&self, mut process: Process) -> Process {
        process.description = self.description.as_deref().map(Into::into);
        process.side_effects = self.side_effects.iter().map(|it| it.as_str().into()).collect();
        process.reverse = self.reverse.as_deref().cloned();
        process.sentence.clone_from(&self.sentence);
        process.context.clone_from(&self.context);
        process.irreversible = self.irreversible;
        process.entity.clone_from(&self.entity);
        process.watched.clone_from(&self.watched);
        process.permission.clone_from(&self.permission);
        process.builtin.clone_from(&self.builtin);
        process.owner.clone_from(&self.owner);
        process.denied_channels.clone_from(&self.denied_channels);
        process.backend_inputs.clone_from(&self.backend_inputs);
        process.data_access = self.data_access.clone().unwrap_or(process.data_access);
        process.reachable = self.reachable.unwrap_or(true);
        (process.hidden, process.repeatable) = (self.hidden, self.repeatable);
        process
    }
}

impl InputTable {
    fn check(&self, name: &str, own: Option<&Entity>, place: &Place) -> Checked<Input> {
        let mut input = Input::new(name, self.kind(place)?);
        (input.required, input.nullable) = (self.required, self.nullable);
        input.default.clone_from(&self.default);
        input.id_of.clone_from(&self.id_of);
        if let Some(sets) = &self.sets {
            let place = place.at("sets");
            let own =
                own.ok_or_else(|| place.error("there is no entity here whose field it sets"))?;
            input.sets = Some(reference(own, field(own, sets, &place)?));
        }
        Ok(input)
    }

    fn kind(&self, place: &Place) -> Checked<Kind> {
        Ok(match (self.r#type, &self.choices, &self.items, &self.members) {
            (None | Some(InputKind::Text), Some(choices), None, None) => {
                Kind::Choice(choices.clone())
            }
            (None | Some(InputKind::List), None, Some(item), None) => {
                Kind::List(item.kind(&place.at("items"))?.into())
            }
            (None | Some(InputKind::Object), None, None, Some(members)) => {
                Kind::Object(inputs(members, None, &place.at("members"))?)
            }
            (kind, None, None, None) => match kind.unwrap_or(InputKind::Text) {
                InputKind::Text => Kind::TEXT,
                InputKind::Integer => Kind::INTEGER,
                InputKind::Decimal => Kind::DECIMAL,
                InputKind::Boolean => Kind::Boolean,
                InputKind::Date => Kind::Date,
                InputKind::DateTime => Kind::DateTime,
                InputKind::Json => Kind::Json,
                InputKind::Password => Kind::Password,
                InputKind::File => Kind::Other("file".into()),
                InputKind::List => return Err(place.error("a list needs `items`")),
                InputKind::Object => return Err(place.error("an object needs `members`")),
            },
            _ => {
                return Err(place.error(
                    "`choices` is for text, `items` for a list and `members` for an object",
                ));
            }
        })
    }
}

fn screen(
    name: &str,
    components: &Option<Vec<String>>,
    tables: &Inputs,
    own: Option<&Entity>,
    place: &Place,
) -> Checked<Screen> {
    let mut screen = Screen::form(name, inputs(tables, own, &place.at("inputs"))?);
    screen.components = components.clone().unwrap_or(screen.components);
    Ok(screen)
}

fn inputs(tables: &Inputs, own: Option<&Entity>, place: &Place) -> Checked<Vec<Input>> {
    tables.iter().map(|(name, table)| table.check(name, own, &place.at(name))).collect()
}

/// Checks the fields that an effect writes, and marks each input it uses as setting its field.
fn note_writes(
    writes: &Map<String, Value>,
    entity: &Entity,
    inputs: &mut [Input],
    place: &Place,
) -> Checked {
    for (key, value) in writes {
        let field = field(entity, key, &place.at(key))?;
        let Some(name) = Behaviour::input_in(value) else { continue };
        place.at(key).one_of("input", name, inputs.iter().map(|it| it.name.as_str()))?;
        for input in inputs.iter_mut().filter(|input| input.name == name) {
            input.note_effect(reference(entity, field));
        }
    }
    Ok(())
}

fn reference(entity: &Entity, field: &Field) -> FieldRef {
    FieldRef { entity: entity.name.clone(), field: field.name.clone() }
}
