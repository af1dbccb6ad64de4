//! Looks up the entities and fields that a scenario names.

use countersign_core::catalog::{Catalog, Entity, Field, Input, Kind, Parameter};
use countersign_files::Place;

use super::Checked;

pub(super) fn filters(names: &[String], entity: &Entity, place: &Place) -> Checked<Vec<Parameter>> {
    let filter = |name: &String| {
        let kind = match field(entity, name, &place.at("filters"))?.kind.as_str() {
            "integer" => Kind::INTEGER,
            "decimal" => Kind::DECIMAL,
            "boolean" => Kind::Boolean,
            _ => Kind::TEXT,
        };
        let mut parameter = Parameter::new(Input::new(name, kind));
        (parameter.covers, parameter.checked) = (vec![name.clone()], true);
        Ok(parameter)
    };
    names.iter().map(filter).collect()
}

pub(super) fn entity<'a>(known: &'a Catalog, name: &str, place: &Place) -> Checked<&'a Entity> {
    let names = known.entities().map(|it| it.name.as_str());
    known.entity(name).ok_or_else(|| place.unknown("entity", name, names))
}

pub(super) fn field<'a>(entity: &'a Entity, name: &str, place: &Place) -> Checked<&'a Field> {
    let names = entity.fields.iter().map(|it| it.name.as_str());
    entity.field(name).ok_or_else(|| place.unknown("field", name, names))
}
