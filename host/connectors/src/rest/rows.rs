//! Turns a reply's row into a record.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use countersign_core::catalog::FieldRef;
use countersign_core::record::Record;
use countersign_core::refusal::{Hint, Refusal};
use regex::Regex;
use serde_json::{Map, Value};

use super::filter::alike;
use super::key::Parts;
use super::link::Base;
use super::path::{Path, Step};
use super::projection::{Picked, Projection, Slot};
use super::scope::Scope;
use super::spec::{EntitySpec, FieldKind, FieldSpec, ListRoute};
use super::template::{Template, spelt};
use crate::refusals::lacks;

/// A record, with what is needed to make further requests about it.
pub(super) struct Row {
    pub(super) record: Record,
    pub(super) parts: Parts,
    /// The `row.…` variables, and the paths that a download reads.
    picked: Vec<(Path, Value)>,
}

impl Row {
    /// What the reply had at `path`, which the entity's link or download names.
    pub(super) fn at(&self, path: &Path) -> Option<&Value> {
        self.picked.iter().find(|(it, _)| it == path).map(|(_, value)| value)
    }
}

/// Reads the rows of one route. It picks nothing that is not asked for.
pub(super) struct Reader<'a> {
    entity: &'a EntitySpec,
    scope: &'a Scope,
    links: &'a Base,
    url: &'a Template,
    pub(super) projection: Projection,
    parts: Vec<(&'a str, Option<Source>)>,
    fields: Vec<(&'a str, Source, &'a FieldSpec)>,
    identity: Option<Slot>,
    whole: Option<Slot>,
    names_parent: bool,
    others: Vec<(Path, Slot)>,
    unset: Vec<Slot>,
    equal: Vec<(Slot, &'a Value)>,
}

enum Source {
    Reply(Slot),
    /// Free-form JSON, or what it has at a path. A value of another shape counts as absent.
    Json(Slot, Path, FieldKind),
    Fixed(Value),
}

impl<'a> Reader<'a> {
    /// A reader of `fields`, for a list's `route` or for the route of one record.
    pub(super) fn new(
        entity: &'a EntitySpec,
        route: Option<&'a ListRoute>,
        fields: &[&str],
        scope: &'a Scope,
        links: &'a Base,
    ) -> Result<Self, Refusal> {
        let mut projection = Projection::default();
        let mut source = |name: &str, from: Option<&Path>, field: Option<&FieldSpec>| {
            if let Some(value) = route.and_then(|route| route.values.get(name)) {
                return Ok::<_, Refusal>(scope.fill(value)?.map(Source::Fixed));
            }
            let from = route.and_then(|route| route.from.get(name)).or(from);
            let from = from.map(|path| match field.and_then(|it| in_json(entity, it, path)) {
                Some((json, rest, kind)) => Source::Json(projection.add(&json), rest, kind),
                None => Source::Reply(projection.add(path)),
            });
            Ok(from.or_else(|| field?.value.clone().map(Source::Fixed)))
        };
        let mut parts = Vec::new();
        for part in &entity.key.parts {
            parts.push((part.name.as_str(), source(&part.name, part.from.as_ref(), None)?));
        }
        let mut kept = Vec::new();
        for (name, field) in entity.fields.iter().filter(|(it, _)| fields.contains(&it.as_str())) {
            let source = source(name, field.from.as_ref(), Some(field))?;
            kept.extend(source.map(|source| (name.as_str(), source, &**field)));
        }

        let url = route.and_then(|route| route.url.as_ref()).unwrap_or(&entity.url);
        let download = entity.download.iter().filter(|it| fields.contains(&it.field.as_str()));
        let others = url.variables().filter_map(row_path).chain(download.flat_map(|download| {
            download
                .route()
                .variables()
                .filter_map(row_path)
                .chain(download.name.clone())
                .chain(download.size.clone())
        }));
        let guard = &entity.guard;
        Ok(Self {
            others: others.map(|path| (path.clone(), projection.add(&path))).collect(),
            identity: entity.identity.as_ref().map(|path| projection.add(path)),
            whole: fields.contains(&EntitySpec::WHOLE_ROW).then(|| projection.add(&Path::ROOT)),
            names_parent: fields.contains(&EntitySpec::PARENT),
            unset: guard.unset.iter().map(|path| projection.add(path)).collect(),
            equal: guard.equal.iter().map(|(path, it)| (projection.add(path), it)).collect(),
            entity,
            scope,
            links,
            url,
            projection,
            parts,
            fields: kept,
        })
    }

    /// The record in `picked`, or `None` if the row fails the entity's guard.
    pub(super) fn row(&self, picked: &Picked<'_>) -> Result<Option<Row>, Refusal> {
        let mut parts = self.parts(picked)?;
        let id = self.entity.key.spell(&mut parts).ok_or_else(|| lacks("id"))?;
        if !self.passes_guard(picked)? {
            return Ok(None);
        }
        let mut row =
            Row { record: Record::new(id, "", self.fields(picked)?), parts, picked: vec![] };
        for (path, slot) in &self.others {
            row.picked.extend(picked.value(*slot)?.map(|value| (path.clone(), value)));
        }
        if let Some(slot) = self.identity {
            let identity = picked.value(slot)?;
            row.record.identity =
                identity.as_ref().and_then(spelt).ok_or_else(|| lacks("identity"))?.into();
        }
        if let Some(whole) = self.whole.and_then(|slot| picked.raw(slot)) {
            row.record.undeclared = values_in(whole, self.entity);
        }
        if self.names_parent {
            row.record.parent = self.entity.key.parent_id(&row.parts);
        }
        let link = self.links.link(self.url, |name| match row_path(name) {
            Some(path) => row.at(&path),
            None => row.parts.get(name).or_else(|| self.scope.get(name)),
        });
        row.record.url = link.ok_or_else(|| lacks("url"))?;
        Ok(Some(row))
    }

    fn parts(&self, picked: &Picked<'_>) -> Result<Parts, Refusal> {
        let holder = self.scope.holder(&self.entity.key);
        let mut parts = Parts::new();
        for (name, source) in &self.parts {
            let value = source.as_ref().map_or(Ok(None), |source| source.value(picked))?;
            let requested = || match self.entity.key.part(name)? {
                part if part.inherited => holder?.get(*name).cloned(),
                part => self.scope.get(name).filter(|_| part.is_given()).cloned(),
            };
            let value = value.or_else(requested).ok_or_else(|| lacks(&format!("key.{name}")))?;
            parts.insert((*name).to_owned(), value);
        }
        Ok(parts)
    }

    fn fields(&self, picked: &Picked<'_>) -> Result<Map<String, Value>, Refusal> {
        let mut fields = Map::with_capacity(self.fields.len());
        for (name, source, field) in &self.fields {
            let mut value =
                if field.secret { source.flag(picked) } else { self.value(name, source, picked)? };
            value.iter_mut().for_each(|value| field.put_in_order(value));
            fields.extend(value.map(|value| ((*name).to_owned(), value)));
        }
        Ok(fields)
    }

    fn value(
        &self,
        name: &str,
        source: &Source,
        picked: &Picked<'_>,
    ) -> Result<Option<Value>, Refusal> {
        source.value(picked).map_err(|mut refusal| {
            let (entity, field) = (self.entity.name.clone(), name.to_owned());
            tracing::warn!(entity, field, "a field of the reply does not have its declared shape");
            refusal.hint = Some((FieldRef { entity, field }, Hint::Misshapen).into());
            refusal
        })
    }

    pub(super) fn passes_guard(&self, picked: &Picked<'_>) -> Result<bool, Refusal> {
        for &(slot, expected) in &self.equal {
            if !picked.value(slot)?.is_some_and(|found| alike(&found, expected)) {
                return Ok(false);
            }
        }
        Ok(self.unset.iter().all(|&slot| picked.is_set(slot) != Some(true)))
    }
}

impl Source {
    fn value(&self, picked: &Picked<'_>) -> Result<Option<Value>, Refusal> {
        match self {
            Self::Reply(slot) => picked.value(*slot),
            Self::Json(slot, path, kind) => Ok(picked.json(*slot)?.and_then(|json| {
                let found = path.find(&json).unwrap_or(&Value::Null);
                (*kind == FieldKind::Json || Record::is_flat(found)).then(|| found.clone())
            })),
            Self::Fixed(value) => Ok(Some(value.clone())),
        }
    }

    /// Reduces a secret to whether it is set: true or null.
    fn flag(&self, picked: &Picked<'_>) -> Option<Value> {
        let is_set = match self {
            Self::Reply(slot) => picked.is_set(*slot)?,
            Self::Json(..) => !matches!(self.value(picked), Ok(None | Some(Value::Null))),
            Self::Fixed(value) => !value.is_null() && *value != false,
        };
        Some(if is_set { Value::Bool(true) } else { Value::Null })
    }
}

/// The distinct strings and numbers in `json`, excluding keys. Booleans, 0 and 1 occur in nearly
/// every row and in ordinary messages, so booleans are skipped, and 0 and 1 count only under the
/// key of a field of `entity`.
///
/// The JSON is scanned, not parsed, so that deep nesting or a lone surrogate in an undeclared field
/// cannot stop a write.
pub(super) fn values_in(json: &str, entity: &EntitySpec) -> Vec<Value> {
    #[expect(clippy::expect_used, reason = "a constant pattern, compiled by the tests")]
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"(?:\s*:)?|-?[0-9][0-9.eE+-]*"#)
            .expect("the pattern is valid")
    });
    let paths = entity.fields.values().filter_map(|field| field.from.as_ref());
    let is_declared = |key: &str| {
        let mut steps = paths.clone().flat_map(Path::steps);
        steps.any(|turn| matches!(turn, Step::Member(name) if name == key))
    };
    let (mut tokens, mut key) = (BTreeSet::new(), "");
    for token in TOKEN.find_iter(json).map(|it| it.as_str()) {
        if let Some(quoted) = token.strip_suffix(':') {
            key = quoted.trim_end().trim_matches('"');
        } else if !matches!(token, "0" | "1") || is_declared(key) {
            tokens.insert(token);
        }
    }
    let value = |token: &str| serde_json::from_str(token).unwrap_or_else(|_| token.into());
    tokens.into_iter().map(value).collect()
}

/// The path that a `row.…` variable names.
pub(super) fn row_path(variable: &str) -> Option<Path> {
    variable.strip_prefix("row.")?.parse().ok()
}

/// If `field` at `path` is free-form JSON or lies inside some: the path of that, the rest of `path`,
/// and the field's type.
fn in_json(entity: &EntitySpec, field: &FieldSpec, path: &Path) -> Option<(Path, Path, FieldKind)> {
    let holders = entity.fields.values().filter(|it| it.kind() == FieldKind::Json);
    let inside =
        holders.filter_map(|it| it.from.as_ref()).filter(|it| !it.is_list()).find_map(|json| {
            let rest = Path::of(path.steps().strip_prefix(json.steps())?);
            rest.keys().is_some().then(|| (json.clone(), rest.clone()))
        });
    let own = || (field.kind() == FieldKind::Json).then(|| (path.clone(), Path::ROOT));
    inside.or_else(own).map(|(json, rest)| (json, rest, field.kind()))
}
