//! `[entities.NAME]`.

use countersign_core::catalog::{Entity, Field};

use super::variables::Variables;
use super::{Checked, Place, list};
use crate::rest::download::{MAX_BYTES, TYPES};
use crate::rest::path::Path;
use crate::rest::rows::row_path;
use crate::rest::spec::{Download, EntitySpec, FieldSpec, InputKind, InputSpec, Short, Spec};
use crate::rest::template::Template;

/// Fills in what the file leaves unsaid: each field's path, which routes are nested, and the
/// arguments that a list needs.
pub(super) fn settle(spec: &mut Spec, top: &Place<'_>) -> Checked {
    for entity in spec.entities.values_mut() {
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
            let nested = route.variables().any(is_parents);
            route.nested = nested;
        }
        ask_for_given_parts(entity, &top.at("entities").at(&entity.name))?;
    }
    Ok(())
}

/// A list takes each `given` part of the key that it sends, as a required filter that tests nothing.
fn ask_for_given_parts(entity: &mut EntitySpec, place: &Place<'_>) -> Checked {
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

pub(super) fn check(spec: &Spec, entity: &EntitySpec, top: &Place<'_>) -> Checked<Entity> {
    let place = top.at("entities").at(&entity.name);
    place.name(&entity.name)?;
    let fields =
        entity.fields.iter().map(|(name, it)| field(name, it, &place.at("fields").at(name)));
    let mut described = Entity::new(&entity.name, fields.collect::<Checked<_>>()?);
    if let Some(label) = &entity.label {
        (described.label, described.plural) = (label.as_str().into(), format!("{label}s").into());
    }
    if let Some(plural) = &entity.plural {
        described.plural = plural.as_str().into();
    }
    if let Some(title) = &entity.title {
        open_field(entity, title, &place.at("title"))?;
        described.title = Some(title.clone());
    }

    let variables = Variables::new(spec).and_key(&entity.key);
    variables.clone().and_row().link(&entity.url, &place.at("url"))?;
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
    if let Some(route) = &entity.get {
        variables.route(route, &place.at("get"))?;
        names_own_parts(entity, "", &route.variables().collect::<Vec<_>>(), &place.at("get"))?;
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

/// The field `name`, which `place` refers to.
pub(super) fn any_field<'a>(
    entity: &'a EntitySpec,
    name: &str,
    place: &Place<'_>,
) -> Checked<&'a FieldSpec> {
    Ok(place.find(&entity.fields, name, format_args!("a field of `{}`", entity.name))?)
}

/// The field `name`, whose value must be known.
pub(super) fn open_field<'a>(
    entity: &'a EntitySpec,
    name: &str,
    place: &Place<'_>,
) -> Checked<&'a FieldSpec> {
    let field = any_field(entity, name, place)?;
    place.ensure(
        !field.secret,
        format_args!("`{name}` is secret, so its value cannot be used here"),
    )?;
    Ok(field)
}

/// Checks that one record of `entity` can be read, given its whole key.
pub(super) fn can_be_read(entity: &EntitySpec, place: &Place<'_>) -> Checked {
    let message = format_args!("`{}` needs a `get` or a `list`, to be read", entity.name);
    place.ensure(entity.get.is_some() || !entity.list.is_empty(), message)
}

/// The entity `name`, whose records must be readable from their ids alone.
pub(super) fn by_id<'a>(spec: &'a Spec, name: &str, place: &Place<'_>) -> Checked<&'a EntitySpec> {
    let entity = place.find(&spec.entities, name, "an entity")?;
    can_be_read(entity, place)?;
    let message = format_args!("the id of `{name}` must hold its parent's key, to be used here");
    place.ensure(entity.key.stands_alone(), message)?;
    Ok(entity)
}

/// Checks that a request about one record says which: each of its own parts is `used`.
pub(super) fn names_own_parts(
    entity: &EntitySpec,
    prefix: &str,
    used: &[&str],
    place: &Place<'_>,
) -> Checked {
    entity.key.parts.iter().filter(|part| !part.inherited).try_for_each(|part| {
        let variable = format!("{prefix}{}", part.name);
        let message = format_args!("this must name `{{{variable}}}`, to say which record is meant");
        place.ensure(used.contains(&variable.as_str()), message)
    })
}

/// Ids and links are shown to everyone.
pub(super) fn shows_no_secret(entity: &EntitySpec, link: &Template, place: &Place<'_>) -> Checked {
    link.variables().filter_map(row_path).try_for_each(|it| is_no_secret(entity, &it, place))
}

pub(super) fn is_no_secret(entity: &EntitySpec, path: &Path, place: &Place<'_>) -> Checked {
    entity.fields.iter().filter(|(_, field)| field.secret).try_for_each(|(name, field)| {
        let is_its = paths(entity, name, field).any(|it| it == path);
        place.ensure(!is_its, format_args!("this would show the secret `{name}`"))
    })
}

/// Every path from which some route reads the field `name`.
fn paths<'a>(
    entity: &'a EntitySpec,
    name: &'a str,
    field: &'a FieldSpec,
) -> impl Iterator<Item = &'a Path> {
    field.from.iter().chain(entity.list.iter().filter_map(move |route| route.from.get(name)))
}

fn field(name: &str, declared: &FieldSpec, place: &Place<'_>) -> Checked<Field> {
    place.name(name)?;
    place.ensure(
        !matches!(name, "id" | "url"),
        format_args!("every row has the gateway's own `{name}`, so give this field another name"),
    )?;
    let shares_secret = declared.secret && declared.for_policies;
    place.ensure(!shares_secret, "a secret field cannot be given to policies")?;
    let is_object = declared.value.as_ref().is_some_and(|value| value.is_object());
    place.at("value").ensure(!is_object, "a field is never an object")?;

    let mut field = Field::new(name, declared.kind().name());
    field.label = declared.label.as_deref().map_or(field.label, Into::into);
    field.cut = declared.cut.map_or(field.cut, Into::into);
    (field.secret, field.for_policies) = (declared.secret, declared.for_policies);
    Ok(field)
}

fn download(
    entity: &EntitySpec,
    download: &Download,
    variables: Variables<'_>,
    place: &Place<'_>,
) -> Checked {
    open_field(entity, &download.field, &place.at("field"))?;
    variables.and_row().route(&download.get, &place.at("get"))?;
    place.ensure(
        entity.parent.is_none() || (entity.get.is_none() && entity.has_list(true)),
        "a file is read only if it is in its parent's list, so give that `list`, and no `get`",
    )?;
    let is_text = |it: &String| TYPES.iter().any(|known| known.eq_ignore_ascii_case(it));
    let only_text = format_args!("only {} can be read", TYPES.join(" and "));
    place.at("types").ensure(download.types.iter().all(is_text), only_text)?;
    let too_many = format_args!("at most {MAX_BYTES} bytes can be read");
    place.at("bytes").ensure(download.bytes <= MAX_BYTES, too_many)
}
