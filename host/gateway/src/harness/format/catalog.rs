//! The tables that declare an application in memory, and the catalog that they give.

use std::collections::HashMap;
use std::sync::Arc;

use countersign_connectors::{FieldKind, HasShortForm, Short, check_reverse, check_sentence};
use countersign_core::catalog::{Catalog, Entity, Field, Input, Kind, Parameter, ReadTool};
use countersign_files::Place;
use indexmap::IndexMap;
use serde::Deserialize;

use super::names::{entity, field, filters};
use super::{Behaviour, Checked, MergedScenario, Rows};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EntityTable {
    title: Option<String>,
    fields: IndexMap<String, Short<FieldTable>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FieldTable {
    r#type: Option<FieldKind>,
    for_policies: bool,
    secret: bool,
    cut: Option<usize>,
    id_of: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolTable {
    list: Option<String>,
    read: Option<String>,
    description: Option<String>,
    filters: Vec<String>,
}

impl HasShortForm for FieldTable {
    const KEY: &str = "type";
}

/// An application in memory, as it is before the first step.
#[derive(Debug)]
pub(crate) struct Declared {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) behaviours: HashMap<String, Behaviour>,
    pub(crate) rows: Rows,
}

impl Declared {
    pub(crate) fn of(written: &MergedScenario) -> Checked<Self> {
        let entities = written.entities.iter().map(|(name, (it, place))| it.check(name, place));
        let entities: Vec<_> = entities.collect::<Checked<_>>()?;
        let known = Catalog::new(entities.clone(), Vec::new(), Vec::new());
        let tools = written.tools.iter().map(|(name, (it, place))| it.check(name, &known, place));
        let tools = tools.collect::<Checked<_>>()?;

        let (mut processes, mut behaviours) = (Vec::new(), HashMap::new());
        for (name, (table, place)) in &written.processes {
            processes.push(table.check(name, &known, place)?);
            behaviours.insert(name.clone(), table.behaviour());
        }
        let mut rows = Rows::new();
        for (layer, place) in &written.rows {
            check_rows(layer, &known, place)?;
            for (entity, by_id) in layer {
                rows.entry(entity.clone()).or_default().extend(by_id.clone());
            }
        }
        let catalog = Arc::new(Catalog::new(entities, tools, processes));
        for (table, place) in written.entities.values() {
            for (name, field) in &table.fields {
                let place = place.at("fields").at(name).at("id_of");
                field.id_of.iter().try_for_each(|it| entity(&catalog, it, &place).map(drop))?;
            }
        }
        for (name, (_, place)) in &written.processes {
            for input in catalog.process(name).into_iter().flat_map(|it| it.inputs()) {
                let place = place.at("inputs").at(&input.name).at("id_of");
                input.id_of.iter().try_for_each(|it| entity(&catalog, it, &place).map(drop))?;
            }
            catalog.process(name).iter().try_for_each(|it| check_reverse(&catalog, it, place))?;
            catalog.process(name).iter().try_for_each(|it| check_sentence(&catalog, it, place))?;
        }
        Ok(Self { catalog, behaviours, rows })
    }
}

/// Rejects undeclared fields, which would silently never reach a policy.
pub(crate) fn check_rows(rows: &Rows, known: &Catalog, place: &Place) -> Checked {
    for (name, by_id) in rows {
        let entity = entity(known, name, &place.at(name))?;
        for (id, fields) in by_id {
            for key in fields.keys() {
                field(entity, key, &place.at(name).at(id).at(key))?;
            }
        }
    }
    Ok(())
}

impl EntityTable {
    fn check(&self, name: &str, place: &Place) -> Checked<Entity> {
        let mut entity = Entity::new(name, Vec::new());
        for (name, table) in &self.fields {
            if matches!(name.as_str(), "id" | "url") {
                let message = format_args!("`{name}` is the gateway's own, and cannot be a field");
                return Err(place.at("fields").at(name).error(message));
            }
            let mut field = Field::new(name, table.r#type.unwrap_or(FieldKind::Text).name());
            (field.for_policies, field.secret) =
                (table.for_policies || table.id_of.is_some(), table.secret);
            field.id_of.clone_from(&table.id_of);
            field.cut = table.cut.unwrap_or(field.cut);
            entity.fields.push(field);
        }
        if let Some(title) = &self.title {
            field(&entity, title, &place.at("title"))?;
        }
        entity.title.clone_from(&self.title);
        Ok(entity)
    }
}

impl ToolTable {
    fn check(&self, name: &str, known: &Catalog, place: &Place) -> Checked<ReadTool> {
        let (entity, parameters) = match (&self.list, &self.read) {
            (Some(name), None) => {
                let entity = entity(known, name, &place.at("list"))?;
                (entity, filters(&self.filters, entity, place)?)
            }
            (None, Some(name)) if self.filters.is_empty() => {
                let id = Parameter::new(Input::new("id", Kind::TEXT).required());
                (entity(known, name, &place.at("read"))?, vec![id])
            }
            (None, Some(_)) => return Err(place.at("filters").error("only a list has filters")),
            _ => return Err(place.error("give exactly one of `list` and `read`")),
        };
        let description = self.description.clone();
        let description = description.unwrap_or_else(|| format!("Reads `{}`.", entity.name));
        let mut tool = ReadTool::new(name, description, &entity.name);
        tool.parameters = parameters;
        Ok(tool)
    }
}
