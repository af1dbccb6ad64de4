//! Validates inputs and filters.

use countersign_core::arguments::Arguments;
use countersign_core::catalog::{Input, Kind};
use countersign_core::number::exact;
use countersign_files::Place;
use serde_json::{Map, Value};

use super::Checked;
use super::fields::by_id;
use super::variables::Variables;
use crate::rest::spec::{InputKind, InputSpec, Spec};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Input,
    Filter,
    /// A member of a process's input, outside any list.
    Member,
    /// Any other item or member.
    Inner,
}

/// Converts `declared` to the catalog's input. The process's own check fills in `sets`.
pub(super) fn check(
    spec: &Spec,
    name: &str,
    declared: &InputSpec,
    role: Role,
    place: &Place,
) -> Checked<Input> {
    place.name(name)?;
    if role != Role::Filter {
        Variables::none(spec).permitted(name, place)?;
    }
    check_keys(declared, role, place)?;
    if let Some(entity) = &declared.id_of {
        by_id(spec, entity, &place.at("id_of"))?;
    }
    let mut input = Input::new(name, kind(spec, declared, role, place)?);
    input.label = declared.label.as_deref().map_or(input.label, Into::into);
    input.help = description(spec, declared).map(Into::into);
    (input.required, input.nullable) = (declared.required, declared.nullable);
    if let Some(default) = &declared.default {
        let default = if default == "{null}" { Value::Null } else { default.clone() };
        let given = Map::from_iter([(name.to_owned(), default.clone())]);
        Arguments::check([&input], &given, "").map_err(|refusal| {
            place.at("default").error(format_args!("the default does not fit: {refusal}"))
        })?;
        input.default = Some(default);
    }
    Ok(input)
}

/// The input's help text. For an `id_of` input it always includes the id's format.
pub(super) fn description(spec: &Spec, declared: &InputSpec) -> Option<String> {
    let named = declared.id_of.as_ref().and_then(|entity| spec.entities.get(entity));
    let sentences = declared.description.iter().cloned().chain(named.map(|it| it.describe_id()));
    let sentences = sentences
        .chain(declared.pattern.iter().map(|it| format!("It must match `{}`.", it.source)));
    sentences.reduce(|first, second| format!("{first} {second}"))
}

/// Checks the routes of an input's look-up.
pub(super) fn check_lookup(
    declared: &InputSpec,
    variables: &Variables<'_>,
    place: &Place,
) -> Checked {
    let Some(lookup) = &declared.lookup else { return Ok(()) };
    let none = place.at("lookup").at("none");
    none.ensure(lookup.none.is_none() || declared.nullable, "`none` is only for a nullable input")?;
    let place = place.at("lookup").at("list");
    place.ensure(!lookup.list.is_empty(), "a look-up needs a route")?;
    lookup.list.iter().enumerate().try_for_each(|(index, route)| {
        let place = place.at(index);
        variables.route_if_given(route.route(), &place)?;
        if let Some(entity) = &route.entity {
            place.at("entity").find(&variables.spec.entities, entity, "an entity")?;
        } else {
            let entities = variables.spec.entities.iter();
            let listing = entities.filter(|(_, it)| it.list_at(route.route()).is_some());
            let names = Vec::from_iter(listing.map(|(name, _)| name.as_str())).join("` and `");
            let message = format_args!("`{names}` list this path, so choose one with `entity`");
            place.ensure(names.is_empty(), message)?;
        }
        variables.rows(route.route(), route.rows.as_ref(), route.paging.as_deref(), &place)
    })
}

/// Rejects keys that have no effect on this kind of input.
fn check_keys(it: &InputSpec, role: Role, place: &Place) -> Checked {
    let kind = it.kind();
    let is_text = kind == InputKind::Text;
    let is_number = matches!(kind, InputKind::Integer | InputKind::Decimal);
    let is_name = is_text && matches!(role, Role::Input | Role::Filter);
    let is_names =
        role == Role::Input && it.items.as_ref().is_some_and(|it| it.kind() == InputKind::Text);
    let is_filter = role == Role::Filter;
    let keys = [
        ("max_length", it.max_length.is_some(), is_text && it.choices.is_none(), "free text"),
        ("pattern", it.pattern.is_some(), is_text && it.choices.is_none(), "free text"),
        ("choices", it.choices.is_some(), is_text, "text"),
        ("min", it.min.is_some(), is_number, "a number"),
        ("max", it.max.is_some(), is_number, "a number"),
        ("scale", it.scale.is_some(), kind == InputKind::Decimal, "a decimal"),
        ("items", it.items.is_some(), kind == InputKind::List, "a list"),
        ("members", it.members.is_some(), kind == InputKind::Object, "an object"),
        ("id_of", it.id_of.is_some(), is_name, "text that is not inside a list or an object"),
        (
            "lookup",
            it.lookup.is_some(),
            (is_name || is_names) && it.id_of.is_none(),
            "a name that is not inside a list or an object, or an input's list of names",
        ),
        (
            "sets",
            it.sets.is_some(),
            matches!(role, Role::Input | Role::Member),
            "a process's own input",
        ),
        ("nullable", it.nullable, !is_filter, "an input"),
        ("value", it.value.is_some(), is_filter && kind == InputKind::Boolean, "a boolean filter"),
        ("equals", it.equals.is_some(), is_filter, "a filter"),
        ("contains", it.contains.is_some(), is_filter, "a filter"),
        ("at_least", it.at_least.is_some(), is_filter, "a filter"),
        ("at_most", it.at_most.is_some(), is_filter, "a filter"),
        ("search", !it.search.is_empty(), is_filter && is_text, "a text filter"),
        ("covers", !it.covers.is_empty(), is_filter, "a filter"),
        ("any", it.any.is_some(), is_filter, "a filter"),
        ("phrase", it.phrase.is_some(), is_filter, "a filter"),
    ];
    keys.into_iter().try_for_each(|(key, is_given, fits, what)| {
        place.at(key).ensure(!is_given || fits, format_args!("`{key}` is only for {what}"))
    })
}

fn kind(spec: &Spec, declared: &InputSpec, role: Role, place: &Place) -> Checked<Kind> {
    let (min, max) = (declared.min.clone(), declared.max.clone());
    let bounds = min.as_ref().and_then(exact).zip(max.as_ref().and_then(exact));
    place.at("min").ensure(bounds.is_none_or(|(min, max)| min <= max), "`min` is above `max`")?;
    let role = match (role, declared.kind()) {
        (Role::Input | Role::Member, InputKind::Object) => Role::Member,
        _ => Role::Inner,
    };
    let inner = |name, it, place: Place| check(spec, name, it, role, &place);
    Ok(match (declared.kind(), &declared.choices) {
        (InputKind::Text, Some(choices)) => {
            place.at("choices").ensure(!choices.is_empty(), "there is nothing to choose from")?;
            Kind::Choice(choices.clone())
        }
        (InputKind::Text, None) => Kind::Text { max_length: declared.max_length },
        (InputKind::Integer, _) => Kind::Integer { min, max },
        (InputKind::Decimal, _) => Kind::Decimal { min, max, scale: declared.scale },
        (InputKind::Boolean, _) => Kind::Boolean,
        (InputKind::Date, _) => Kind::Date,
        (InputKind::DateTime, _) => Kind::DateTime,
        (InputKind::Json, _) => Kind::Json,
        (InputKind::Password, _) => Kind::Password,
        (InputKind::File, _) => Kind::Other("file".into()),
        (InputKind::List, _) => {
            let item =
                declared.items.as_ref().ok_or_else(|| place.error("a list needs `items`"))?;
            Kind::List(inner("item", item, place.at("items"))?.kind.into())
        }
        (InputKind::Object, _) => {
            let members = declared.members.as_ref();
            let members = members.ok_or_else(|| {
                place.error("an object needs `members`; a free-form one has `type = \"json\"`")
            })?;
            let members =
                members.iter().map(|(name, it)| inner(name, it, place.at("members").at(name)));
            Kind::Object(members.collect::<Checked<_>>()?)
        }
    })
}
