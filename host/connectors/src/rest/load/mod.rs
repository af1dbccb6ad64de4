//! Validates a connector file and derives its catalog. Every error names its line.

mod application;
mod copied;
mod edits;
mod entity;
mod fields;
mod input;
mod key;
mod list;
mod process;
mod route;
mod spelling;
mod tool;
mod variables;

use countersign_core::catalog::{Catalog, FieldRef};
use countersign_files::{ConfigError, Place, TomlFile};
use serde::Deserialize;

use super::link::Base;
use super::spec::Spec;
use crate::reverse::check_reverse;
use crate::sentence::check_sentence;

type Checked<T = ()> = Result<T, ConfigError>;

/// Returns the parsed file and its catalog, whose links are under `link_url`.
pub(super) fn load(file: &TomlFile, link_url: &Base) -> Checked<(Spec, Catalog)> {
    // The first parse gives errors their locations. The second preserves each number's digits.
    file.parse::<Spec>()?;
    let top = Place::top(file.clone());
    let spec = Spec::deserialize(file.json()?).map_err(|error| top.error(error))?;
    check(spec, top, link_url)
}

/// Validates and completes the `spec` that was read from the file at `top`.
pub(super) fn check(mut spec: Spec, top: Place, link_url: &Base) -> Checked<(Spec, Catalog)> {
    route::settle(&mut spec);
    application::check(&spec, &top)?;
    key::resolve(&mut spec, &top)?;
    entity::settle(&mut spec, &top)?;
    edits::settle(&mut spec, &top)?;

    let links = link_url.beneath(&spec.application.links);
    let entities = spec.entities.values().map(|it| entity::check(&spec, it, &top));
    let mut entities = entities.collect::<Checked<Vec<_>>>()?;
    let tools = spec.tools.iter().map(|(name, it)| tool::check(&spec, name, it, &top));
    let mut tools = tools.collect::<Checked<Vec<_>>>()?;
    let processes = spec.processes.iter();
    let processes = processes.map(|(name, it)| process::check(&spec, name, it, &links, &top));
    let mut processes = processes.collect::<Checked<Vec<_>>>()?;
    for (declared, process) in spec.processes.values_mut().zip(&processes) {
        for (declared, input) in declared.inputs.values_mut().zip(process.inputs()) {
            declared.named_field.clone_from(&input.sets);
        }
    }
    for (entity, declared) in &mut spec.entities {
        for filter in declared.filters.values_mut() {
            let field = filter.equals.clone().or_else(|| filter.contains.clone());
            filter.named_field = field.map(|field| FieldRef { entity: entity.clone(), field });
        }
    }
    spelling::mark(&spec, &mut entities, &mut tools, &mut processes);
    let catalog = Catalog::new(entities, tools, processes);
    for process in catalog.processes() {
        let place = top.at("processes").at(&process.name);
        check_reverse(&catalog, process, &place)?;
        check_sentence(&catalog, process, &place)?;
    }
    Ok((spec, catalog))
}
