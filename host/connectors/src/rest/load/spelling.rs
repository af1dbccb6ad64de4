//! Marks which arguments are ids, and which ids the application may accept in other spellings.

use countersign_core::catalog::{Entity, Process, ReadTool, Spelling};

use crate::rest::spec::{InputSpec, Spec};

pub(super) fn mark(
    spec: &Spec,
    entities: &mut [Entity],
    tools: &mut [ReadTool],
    processes: &mut [Process],
) {
    for entity in entities {
        entity.spelling = of_ids(spec, &entity.name);
    }
    for tool in tools {
        let Some(entity) = spec.entities.get(&tool.entity) else { continue };
        let is_list = spec.tools.get(&tool.name).is_some_and(|it| it.list.is_some());
        for input in tool.parameters.iter_mut().map(|it| &mut it.input) {
            let filter = entity.filters.get(&input.name).filter(|_| is_list);
            input.id_of = filter.and_then(|filter| filter.id_of.clone());
            input.spelling = match filter {
                Some(filter) => of_input(spec, Some(&entity.name), &input.name, filter),
                None if input.name == "id" && !entity.key.stands_alone() => {
                    of_ids(spec, entity.parent.as_ref().unwrap_or(&entity.name))
                }
                None => of_ids(spec, &entity.name),
            };
        }
    }
    for process in processes {
        let Some(declared) = spec.processes.get(&process.name) else { continue };
        let taken = process.entity.as_ref().and_then(|entity| spec.entities.get(entity));
        for input in process.filters.iter_mut().map(|it| &mut it.input) {
            input.id_of = taken.and_then(|entity| entity.filters.get(&input.name)?.id_of.clone());
        }
        let entity = process.creates.as_deref().or(process.entity.as_deref());
        for input in process.screens.iter_mut().flat_map(|screen| &mut screen.inputs) {
            let Some(declared) = declared.inputs.get(&input.name) else { continue };
            input.id_of.clone_from(&declared.id_of);
            input.spelling = of_input(spec, entity, &input.name, declared);
        }
    }
}

/// The spelling of an input or filter, which may be an id or a part of `entity`'s key.
fn of_input(spec: &Spec, entity: Option<&str>, name: &str, declared: &InputSpec) -> Spelling {
    let key = entity.and_then(|entity| spec.entities.get(entity)).map(|entity| &entity.key);
    match &declared.id_of {
        Some(named) => of_ids(spec, named),
        None if key.is_some_and(|key| key.echoed.iter().any(|it| it == name)) => {
            Spelling::Loose { form: None }
        }
        None => Spelling::Exact,
    }
}

fn of_ids(spec: &Spec, entity: &str) -> Spelling {
    spec.entities.get(entity).map(|it| it.key.spelling()).unwrap_or_default()
}
