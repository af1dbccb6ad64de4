//! Validates `[entities.NAME]`.

use countersign_core::catalog::{Entity, Field};
use countersign_files::Place;

use super::fields::{by_id, can_be_read, is_no_secret, non_secret_field, paths, shows_no_secret};
use super::variables::Variables;
use super::{Checked, list};
use crate::rest::path::Path;
use crate::rest::spec::{
    Download, EntitySpec, FieldKind, FieldSpec, InputKind, InputSpec, MAX_BYTES, Short, Spec, TYPES,
};

/// Fills in defaults: each field's path, which routes are nested, and a list's required filters.
pub(super) fn settle(spec: &mut Spec, top: &Place) -> Checked {
    for entity in spec.entities.values_mut() {
        let has_list_tool = spec.tools.values().any(|it| it.list.as_ref() == Some(&entity.name));
        for (name, field) in &mut entity.fields {
            let is_download = entity.download.as_ref().is_some_and(|it| it.field == *name);
            let sources = [field.from.is_some(), field.value.is_some(), is_download];
            let place = top.at("entities").at(&entity.name).at("fields").at(name);
            match sources.into_iter().filter(|&it| it).count() {
                0 => field.from = Some(Path::member(name)),
                1 => {}
                _ => {
                    return Err(
                        place.error("a field has one source: `from`, `value` or a download")
                    );
                }
            }
        }
        for route in &mut entity.list {
            let is_parents = |name| entity.key.part(name).is_some_and(|part| part.inherited);
            let nested = route.route().variables().any(is_parents);
            route.nested = nested;
        }
        let place = top.at("entities").at(&entity.name);
        require_given_parts(entity, &place)?;
        if has_list_tool || !entity.filters.is_empty() {
            require_parent(entity, &place)?;
        }
    }
    Ok(())
}

/// Adds a required filter that names the parent, if the entity is listed only beneath one.
fn require_parent(entity: &mut EntitySpec, place: &Place) -> Checked {
    let is_nested = entity.has_list(true) && !entity.has_list(false);
    let Some(parent) = entity.parent.clone().filter(|_| is_nested) else { return Ok(()) };
    let name = entity.key.part(&parent).map_or(parent.clone(), |_| format!("{parent}_id"));
    let taken = format_args!("the list already takes `{name}`, as the id of its parent");
    place.at("filters").at(&name).ensure(!entity.filters.contains_key(&name), taken)?;
    let filter = InputSpec { id_of: Some(parent), required: true, ..InputSpec::default() };
    entity.filters.shift_insert(0, name.clone(), Short(filter));
    entity.parent_filter = Some(name);
    Ok(())
}

/// Adds a required filter, with no test, for each `given` key part that a list route sends.
fn require_given_parts(entity: &mut EntitySpec, place: &Place) -> Checked {
    let is_sent = |name: &str| entity.list.iter().any(|route| route.sends(name));
    for part in entity.key.parts.iter().rev().filter(|it| it.is_given() && is_sent(&it.name)) {
        let name = &part.name;
        let taken = format_args!("`{name}` is already a `given` part of the key");
        place.at("filters").at(name).ensure(!entity.filters.contains_key(name), taken)?;
        let kind = part.integer.then_some(InputKind::Integer);
        let filter = InputSpec { kind, required: true, ..InputSpec::default() };
        entity.filters.shift_insert(0, name.clone(), Short(filter));
    }
    Ok(())
}

pub(super) fn check(spec: &Spec, entity: &EntitySpec, top: &Place) -> Checked<Entity> {
    let place = top.at("entities").at(&entity.name);
    place.name(&entity.name)?;
    let fields = entity
        .fields
        .iter()
        .map(|(name, it)| field(spec, entity, name, it, &place.at("fields").at(name)));
    let mut described = Entity::new(&entity.name, fields.collect::<Checked<_>>()?);
    described.parent.clone_from(&entity.parent);
    if let Some(label) = &entity.label {
        (described.label, described.plural) = (label.as_str().into(), format!("{label}s").into());
    }
    if let Some(plural) = &entity.plural {
        described.plural = plural.as_str().into();
    }
    if let Some(title) = &entity.title {
        non_secret_field(entity, title, &place.at("title"))?;
        described.title = Some(title.clone());
    }

    let variables = Variables::new(spec).and_key(&entity.key);
    if !spec.may_lack_links || !entity.url.pieces().is_empty() {
        variables.clone().and_row().link(&entity.url, &place.at("url"))?;
    }
    shows_no_secret(entity, &entity.url, &place.at("url"))?;
    for part in &entity.key.parts {
        let place = place.at("key").at(&part.name);
        part.from.iter().try_for_each(|path| is_no_secret(entity, path, &place))?;
    }
    entity.identity.iter().try_for_each(|it| is_no_secret(entity, it, &place.at("identity")))?;
    for (name, field) in entity.fields.iter().filter(|(_, field)| !field.secret) {
        let place = place.at("fields").at(name);
        paths(entity, name, field).try_for_each(|path| is_no_secret(entity, path, &place))?;
    }
    if let Some(route) = entity.own_route() {
        variables.route(route, &place)?;
        names_own_parts(entity, "", &route.variables().collect::<Vec<_>>(), &place.at(route.key))?;
    } else {
        let is_plain =
            entity.query.is_empty() && entity.headers.is_empty() && entity.body.is_none();
        place.ensure(
            is_plain,
            "`query`, `headers` and `body` go with the entity's `get` or `post`",
        )?;
    }
    if let Some(parent) = entity.parent.as_ref().and_then(|it| spec.entities.get(it)) {
        can_be_read(parent, &place.at("parent"))?;
    }
    if let Some(declared) = &entity.download {
        download(entity, declared, variables, &place.at("download"))?;
    }
    list::check(spec, entity, &place)?;
    Ok(described)
}

/// Checks that a request identifies its record: every key part that is not inherited is `used`.
pub(super) fn names_own_parts(
    entity: &EntitySpec,
    prefix: &str,
    used: &[&str],
    place: &Place,
) -> Checked {
    entity.key.parts.iter().filter(|part| !part.inherited).try_for_each(|part| {
        let variable = format!("{prefix}{}", part.name);
        let message = format_args!("this must name `{{{variable}}}`, to say which record is meant");
        place.ensure(used.contains(&variable.as_str()), message)
    })
}

fn field(
    spec: &Spec,
    entity: &EntitySpec,
    name: &str,
    declared: &FieldSpec,
    place: &Place,
) -> Checked<Field> {
    place.name(name)?;
    place.ensure(
        !matches!(name, "id" | "url"),
        format_args!("every row has the gateway's own `{name}`, so give this field another name"),
    )?;
    let shares_secret = declared.secret && declared.for_policies;
    place.ensure(!shares_secret, "a secret field cannot be given to policies")?;
    let is_object = declared.value.as_ref().is_some_and(|value| value.is_object());
    place.at("value").ensure(!is_object, "a field is never an object")?;

    let is_list = declared.kind().name() == "list";
    place.at("unordered").ensure(is_list || !declared.unordered, "only a list is `unordered`")?;

    let is_text = matches!(declared.kind(), FieldKind::Text | FieldKind::List);
    place
        .at("stored")
        .ensure(is_text || declared.stored.is_empty(), "`stored` is only for text")?;
    if let Some(entity) = &declared.id_of {
        by_id(spec, entity, &place.at("id_of"))?;
        let is_id = matches!(declared.kind(), FieldKind::Text | FieldKind::Integer);
        place
            .at("id_of")
            .ensure(is_id && !declared.secret, "an id is one text or integer, and no secret")?;
    }

    let mut field = Field::new(name, declared.kind().name());
    field.label = declared.label.as_deref().map_or(field.label, Into::into);
    field.cut = declared.cut.map_or(field.cut, Into::into);
    (field.secret, field.for_policies) = (declared.secret, declared.is_for_policies());
    (field.id_of, field.stored) = (declared.id_of.clone(), declared.stored.clone());
    let holds_it = |(other, it): &(&String, &Short<FieldSpec>)| {
        let paths = it.from.as_ref().zip(declared.from.as_ref());
        *other != name && it.kind() == FieldKind::Json && paths.is_some_and(|it| it.0.covers(it.1))
    };
    field.inside = entity.fields.iter().filter(holds_it).map(|(other, _)| other.clone()).collect();
    Ok(field)
}

fn download(
    entity: &EntitySpec,
    download: &Download,
    variables: Variables<'_>,
    place: &Place,
) -> Checked {
    non_secret_field(entity, &download.field, &place.at("field"))?;
    variables.and_row().route(download.route(), place)?;
    place.ensure(
        entity.parent.is_none() || (entity.own_route().is_none() && entity.has_list(true)),
        "a file is read only if it is in its parent's list, so give that `list`, and no `get`",
    )?;
    let is_text = |it: &String| TYPES.iter().any(|known| known.eq_ignore_ascii_case(it));
    let only_text = format_args!("only {} can be read", TYPES.join(" and "));
    place.at("types").ensure(download.types.iter().all(is_text), only_text)?;
    let too_many = format_args!("at most {MAX_BYTES} bytes can be read");
    place.at("bytes").ensure(download.bytes <= MAX_BYTES, too_many)
}
