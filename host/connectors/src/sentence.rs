//! Validates a process's `sentence` and `context`, in a connector file or a scenario.

use countersign_core::catalog::{Catalog, Entity, Input, Kind, Process, Reference, Sentence};
use countersign_files::{ConfigError, Place};

const MAX_CONTEXT: usize = 12;

/// Checks the sentence and the context of `process`, which is declared at `place`.
pub fn check_sentence(
    catalog: &Catalog,
    process: &Process,
    place: &Place,
) -> Result<(), ConfigError> {
    for name in process.sentence.iter().flat_map(Sentence::placeholders) {
        check_name(catalog, process, name, &place.at("sentence"))?;
    }
    let place = place.at("context");
    let too_many = format_args!("a context has at most {MAX_CONTEXT} fields");
    place.ensure(process.context.len() <= MAX_CONTEXT, too_many)?;
    for (index, name) in process.context.iter().enumerate() {
        let place = place.at(index);
        check_name(catalog, process, name, &place)?;
        place.ensure(
            matches!(process.reference(name), Reference::Field(_) | Reference::Related(..)),
            format_args!("`{name}` is on every card; name a field, as `record.FIELD`"),
        )?;
        let is_new = !process.context[..index].contains(name);
        place.ensure(is_new, format_args!("`{name}` is here twice"))?;
    }
    Ok(())
}

fn check_name(
    catalog: &Catalog,
    process: &Process,
    name: &str,
    place: &Place,
) -> Result<(), ConfigError> {
    let own = || {
        let none =
            || place.error(format_args!("`{name}` needs records, and the process takes none"));
        catalog.taken_by(process).ok_or_else(none)
    };
    match process.reference(name) {
        Reference::Records | Reference::Count | Reference::Id => own().map(drop),
        Reference::Field(field) => check_field(own()?, field, place),
        Reference::Related(relation, field) => {
            let relations = catalog.relations(process);
            match relations.iter().find(|it| it.0 == relation) {
                Some((_, entity)) => check_field(entity, field, place),
                None => {
                    let known = relations.iter().map(|it| it.0).chain(["record"]);
                    Err(place.unknown("parent, or `id_of` input or field,", relation, known))
                }
            }
        }
        Reference::Input(path) => {
            let is_input = process.inputs().iter().any(|it| it.name == path);
            if !is_input && own().is_ok_and(|entity| entity.field(path).is_some()) {
                let help = format!("for the record's field, write `record.{path}`");
                let error = place.error(format_args!("there is no input `{path}`"));
                return Err(error.with_help(Some(help)));
            }
            let keys = if is_input { vec![path] } else { path.split('.').collect() };
            check_input(process.inputs(), &keys, place)
        }
    }
}

fn check_field(entity: &Entity, name: &str, place: &Place) -> Result<(), ConfigError> {
    place.one_of("field", name, entity.fields.iter().map(|it| it.name.as_str()))?;
    let is_secret = entity.field(name).is_some_and(|it| it.secret);
    place.ensure(!is_secret, format_args!("`{name}` is secret, so its value cannot be used here"))
}

fn check_input(inputs: &[Input], keys: &[&str], place: &Place) -> Result<(), ConfigError> {
    let [key, rest @ ..] = keys else { return Ok(()) };
    let Some(input) = inputs.iter().find(|it| it.name == *key) else {
        return Err(place.unknown("input", key, inputs.iter().map(|it| it.name.as_str())));
    };
    match (&input.kind, rest) {
        (Kind::Password | Kind::Other(_) | Kind::Object(_), []) => {
            Err(place
                .error(format_args!("the input `{key}` has no value that a sentence can show")))
        }
        (Kind::Json, _) | (_, []) => Ok(()),
        (Kind::Object(members), _) => check_input(members, rest, place),
        _ => Err(place.error(format_args!("the input `{key}` has no members, and no `id_of`"))),
    }
}
