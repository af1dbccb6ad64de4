//! `[processes.NAME]`.

use std::collections::BTreeSet;

use countersign_core::catalog::{FieldRef, Reverse, Sentence};
use indexmap::IndexMap;
use reqwest::Method;
use reqwest::header::HeaderName;
use serde::Deserialize;
use serde_json::Value;

use super::syntax::HasShortForm;
use super::{Headers, Inputs, Parsed, Query, Route, Short, Target};
use crate::rest::body::{nested_keys, patch_operations};
use crate::rest::path::Path;
use crate::rest::template::{Shape, Template, root};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProcessSpec {
    pub(crate) label: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) sentence: Option<Sentence>,
    #[serde(default)]
    pub(crate) context: Vec<String>,
    #[serde(default)]
    pub(crate) irreversible: bool,
    #[serde(default)]
    pub(crate) text: Vec<String>,
    #[serde(default)]
    pub(crate) side_effects: Vec<String>,
    pub(crate) url: Option<Template>,

    pub(crate) entity: Option<String>,
    pub(crate) takes: Takes,
    #[serde(default)]
    pub(crate) filters: Vec<String>,
    #[serde(default)]
    pub(crate) watched: Vec<String>,
    #[serde(default)]
    pub(crate) inputs: Inputs,

    pub(crate) request: Request,
    #[serde(default)]
    pub(crate) query: Query,
    #[serde(default)]
    pub(crate) headers: Headers,
    pub(crate) body: Option<Shape>,
    #[serde(default)]
    pub(crate) keep: Keep,
    #[serde(default)]
    pub(crate) omit: Vec<Path>,
    pub(crate) version: Option<Short<Version>>,
    /// Values that a successful reply must have, by path. Otherwise the write was refused.
    #[serde(default)]
    pub(crate) accepted_if: IndexMap<Path, Value>,
    #[serde(default)]
    pub(crate) success: Vec<u16>,
    #[serde(default)]
    pub(crate) repeatable: bool,
    #[serde(default)]
    pub(crate) effect: Effects,
    pub(crate) reverse: Option<Short<Reverse>>,

    pub(crate) permission: Option<String>,
    #[serde(default)]
    pub(crate) hidden: bool,
    pub(crate) owner: Option<String>,
    pub(crate) data_access: Option<String>,
    #[serde(default)]
    pub(crate) denied_channels: Vec<String>,
    pub(crate) components: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) backend_inputs: Vec<String>,

    /// Whether it only fills in the request of a read tool that takes inputs. See `routed`.
    #[serde(skip)]
    pub(crate) is_tool: bool,
}

impl HasShortForm for Reverse {
    const KEY: &str = "process";
}

impl ProcessSpec {
    pub(crate) fn route(&self) -> Route<'_> {
        let Self { request, query, headers, body, .. } = self;
        Route { key: "request", target: &request.target, query, headers, body: body.as_ref() }
    }

    /// The keys, at any depth, under which the input `name` is sent, except `name` itself.
    pub(crate) fn keys_of(&self, name: &str) -> Vec<String> {
        let is_it = |variable: &str| root(variable) == name;
        let carries = |shape: &Shape| shape.variables().into_iter().any(is_it);
        let in_query = self.route().parameters().filter(|(_, it)| it.variables().any(is_it));
        let mut keys: BTreeSet<_> = in_query.map(|(key, _)| key.clone()).collect();
        let in_headers = self.headers.iter().filter(|(_, it)| it.variables().any(is_it));
        keys.extend(in_headers.map(|(key, _)| key.0.to_string()));
        let patched = self.body.iter().flat_map(patch_operations);
        keys.extend(patched.filter(|it| carries(it.whole)).flat_map(|it| it.keys));
        let mut pending = Vec::from_iter(&self.body);
        while let Some(shape) = pending.pop() {
            if let Shape::Object(members) = shape {
                keys.extend(members.iter().filter(|(_, it)| carries(it)).map(|it| it.0.clone()));
            }
            pending.extend(shape.parts());
        }
        let parts = keys.iter().flat_map(|key| nested_keys(key)).map(String::from);
        let keys: BTreeSet<_> = parts.chain(keys.iter().cloned()).collect();
        keys.into_iter().filter(|key| key != name).collect()
    }

    /// Whether the request has parts that are copied from the record, just before it is sent.
    pub(crate) fn copies(&self) -> bool {
        !self.keep.0.is_empty() || self.version.is_some()
    }

    /// The field that an input's `sets` names, as `field` or `entity.field`.
    pub(crate) fn target(&self, sets: &str) -> Option<FieldRef> {
        let created = self.effect.create.as_ref().map(|create| &create.entity);
        let own = self.entity.as_ref().or(created).map(|entity| (entity.as_str(), sets));
        let (entity, field) = sets.split_once('.').or(own)?;
        Some(FieldRef { entity: entity.into(), field: field.into() })
    }

    /// The variables of its request and of its effects.
    pub(crate) fn variables(&self) -> Vec<&str> {
        let Effects { set, add, remove, create, .. } = &self.effect;
        let fields = set.values().chain(add.values()).chain(remove.values());
        let fields = fields.chain(create.iter().flat_map(|create| create.fields.values()));
        self.route().variables().chain(fields.flat_map(Shape::variables)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Takes {
    None,
    One,
    /// A request for each record.
    Many,
    /// One request for all.
    Batch,
}

/// A write's method and route.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Request {
    pub(crate) method: Method,
    target: Target,
}

impl TryFrom<String> for Request {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (method, route) = text.split_once(' ').unwrap_or_default();
        let writes = [Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
        let method = writes.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(method));
        let method = method.ok_or("a request is POST, PUT, PATCH or DELETE, and then its route")?;
        Ok(Self { method, target: route.trim_start().parse()? })
    }
}

/// What is copied unchanged from the record's reply.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Keep(pub(crate) Vec<Kept>);

#[derive(Debug)]
pub(crate) struct Kept {
    /// Its path in the body.
    pub(crate) to: Path,
    /// Its path in the reply.
    pub(crate) from: Path,
    /// Whether the reply may lack it.
    pub(crate) is_optional: bool,
}

impl TryFrom<Value> for Keep {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let path = |text: Option<&str>| match text.map(|it| it.strip_suffix('?').unwrap_or(it)) {
            Some("*") => Ok(Path::ROOT),
            Some(text) => text.parse(),
            None => Err("`keep` is `\"*\"`, a list of paths, or a table of them".to_owned()),
        };
        let pairs: Vec<_> = match &written {
            Value::Object(paths) => {
                paths.iter().map(|(to, it)| (Some(&**to), it.as_str())).collect()
            }
            Value::Array(paths) => paths.iter().map(|it| (it.as_str(), it.as_str())).collect(),
            one => vec![(one.as_str(), one.as_str())],
        };
        let each = pairs.into_iter().map(|(to, from)| {
            let is_optional = from.is_some_and(|it| it.ends_with('?'));
            Ok(Kept { to: path(to)?, from: path(from)?, is_optional })
        });
        each.collect::<Result<_, _>>().map(Self)
    }
}

/// What makes a write conditional: where the record's version is read, and where it is sent.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Version {
    /// Its path in the record's reply. Without one, it is the `ETag` header.
    pub(crate) from: Option<Path>,
    body: Option<Path>,
    pub(crate) query: Option<String>,
    pub(crate) header: Option<Parsed<HeaderName>>,
    conflict: Option<Vec<u16>>,
}

impl HasShortForm for Version {
    const KEY: &str = "from";
}

impl Version {
    /// Its path in the body. Unless it goes elsewhere, that is the path that it came from.
    pub(crate) fn in_body(&self) -> Option<&Path> {
        let goes_elsewhere = self.query.is_some() || self.header.is_some();
        self.body.as_ref().or(self.from.as_ref().filter(|_| !goes_elsewhere))
    }

    /// The statuses which mean that the record has another version by now.
    pub(crate) fn conflicts(&self) -> &[u16] {
        self.conflict.as_deref().unwrap_or(if self.header.is_some() { &[412] } else { &[409, 412] })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Effects {
    pub(crate) set: IndexMap<String, Shape>,
    pub(crate) add: IndexMap<String, Shape>,
    pub(crate) remove: IndexMap<String, Shape>,
    pub(crate) delete: bool,
    pub(crate) create: Option<Create>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Create {
    pub(crate) entity: String,
    #[serde(default)]
    pub(crate) fields: IndexMap<String, Shape>,
    pub(crate) row: Option<Path>,
}
