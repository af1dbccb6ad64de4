//! Validates a process's `reverse`, in a connector file or a scenario.

use countersign_core::catalog::{Catalog, Process, Source, Takes};
use countersign_files::{ConfigError, Place};

/// Checks the reverse of `process`, which is declared at `place`.
pub fn check_reverse(
    catalog: &Catalog,
    process: &Process,
    place: &Place,
) -> Result<(), ConfigError> {
    let Some(reverse) = &process.reverse else { return Ok(()) };
    let place = place.at("reverse");
    place.ensure(!process.irreversible, "an `irreversible` process has no reverse")?;
    place.one_of("process", &reverse.process, catalog.processes().map(|it| it.name.as_str()))?;
    let Some(other) = catalog.process(&reverse.process) else { return Ok(()) };
    let on_created = process.creates_records_of(other);
    let entity = if on_created { &process.creates } else { &process.entity };
    place.ensure(
        other.takes != Takes::None && other.entity == *entity,
        format_args!("`{}` does not take the records that this changes or creates", other.name),
    )?;

    let names =
        |process: &'_ Process| Vec::from_iter(process.inputs().iter().map(|it| it.name.clone()));
    let (own, others) = (names(process), names(other));
    let fields = entity.iter().filter_map(|it| catalog.entity(it)).flat_map(|it| &it.fields);
    for (name, source) in reverse.sources() {
        let place = place.at("inputs").at(name);
        place.one_of("input", name, others.iter().map(String::as_str))?;
        match source {
            Source::Constant(_) => {}
            Source::Input(input) => place.one_of("input", input, own.iter().map(String::as_str))?,
            Source::Before(field) => {
                place.ensure(!on_created, "a new record has no earlier values")?;
                place.one_of("field", field, fields.clone().map(|it| it.name.as_str()))?;
            }
        }
    }
    let mut needed = other.inputs().iter().filter(|input| input.must_be_given());
    match needed.find(|input| !reverse.inputs.contains_key(&input.name)) {
        Some(it) => {
            Err(place.error(format_args!("`{}` needs the input `{}`", other.name, it.name)))
        }
        None => Ok(()),
    }
}
