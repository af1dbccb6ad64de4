//! Lends this connector's entities, inputs and effects to one that does not speak plain HTTP.
//!
//! That connector writes each of its calls as a POST with a body, and answers the reads. Nothing
//! here can send a change.

use std::sync::Arc;

use async_trait::async_trait;
use countersign_core::catalog::Catalog;
use countersign_core::record::{Link, Record};
use countersign_core::refusal::Refusal;
use countersign_engine::connector::{Application, Caller};
use countersign_files::{ConfigError, Place};
use reqwest::StatusCode;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;
use url::Url;

use super::client::{Miss, Reply};
use super::link::Base;
use super::path::Path;
use super::request::Request;
use super::rows::Reader;
use super::scope::Scope;
use super::spec::Spec;
use super::template::{Shape, root};
use super::{LookupEntities, Rest, Session, Transport, load, lookups_in};
use crate::refusals;

/// The base of every route. Nothing is sent there.
const NOWHERE: &str = "http://application.invalid";

#[async_trait]
pub trait Reads: Send + Sync {
    /// The JSON that answers the read with this `path`. `None` if its record is missing.
    async fn read(
        &self,
        path: &str,
        body: Map<String, Value>,
        credential: &SecretString,
    ) -> Result<Option<String>, Refusal>;
}

pub struct Routes(Rest);

impl Routes {
    /// Validates `document`, a `rest` connector file that was derived from the file at `top`.
    ///
    /// An entity's `url` may be empty. The processes named in `tools` are under `[tools]` there.
    pub fn load(
        document: Value,
        tools: &[&str],
        top: Place,
        link_url: Option<&Url>,
        reads: Arc<dyn Reads>,
    ) -> Result<Self, ConfigError> {
        let mut spec: Spec = serde_path_to_error::deserialize(document)
            .map_err(|error| place_of(error.path(), tools, &top).error(error.inner()))?;
        spec.may_lack_links = true;
        spec.processes.iter_mut().for_each(|(name, it)| it.is_tool = tools.contains(&&**name));
        let api = Base::new(&NOWHERE.parse().map_err(|error| top.error(error))?, "");
        let links = link_url.map_or_else(|| api.clone(), |url| Base::new(url, ""));
        let digest = top.file().digest();
        let (spec, catalog) = load::check(spec, top, &links)?;
        Ok(Self(Rest {
            spec,
            catalog: catalog.into(),
            digest,
            transport: Transport::Routed(reads),
            address: api.clone(),
            public_address: api.clone(),
            web: api.clone(),
            api,
            links,
        }))
    }

    pub fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    pub fn lookup_entities(&self) -> LookupEntities {
        lookups_in(&self.0.spec)
    }

    /// It reads and plans. A planned step has the filled-in call as its `body`.
    pub fn application(&self) -> &dyn Application {
        &self.0
    }

    /// The record of `entity` in the reply `json`, with every field.
    pub fn record(&self, entity: &str, json: &str) -> Result<Record, Refusal> {
        let (entity, scope) = (self.0.entity(entity)?, Scope::default());
        let fields: Vec<_> = entity.fields.keys().map(String::as_str).collect();
        let reader = Reader::new(entity, None, &fields, &scope, &self.0.links)?;
        let row = reader.row(&reader.projection.pick_at(entity.row.as_ref(), json)?)?;
        Ok(row.ok_or_else(refusals::not_found)?.record)
    }

    /// Whether `json` has the values of the `accepted_if` of `process`. `None` if it does not say.
    pub fn accepts(&self, process: &str, json: &str) -> Option<bool> {
        self.0.spec.processes.get(process)?.accepts(json)
    }

    /// The record that the `planned` request of `process` created, according to its reply `json`.
    pub fn created(
        &self,
        caller: &Caller,
        process: &str,
        planned: &Value,
        json: &str,
    ) -> Option<Link> {
        let create = self.0.spec.processes.get(process)?.effect.create.as_ref()?;
        let created =
            Session { rest: &self.0, caller }.created(create, planned["parent"].as_object(), json);
        created
            .inspect_err(
                |error| tracing::warn!(%error, "a created record was not found in the reply"),
            )
            .ok()
    }
}

/// A path into a reply.
#[derive(Clone, Debug, Deserialize)]
pub struct ReplyPath(Path);

impl ReplyPath {
    /// What `value` has here. `None` if this leads through a list.
    pub fn find<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        self.0.find(value)
    }
}

/// The inputs and key parts that the templates in `body` name. Those are among `names`.
pub fn used_in(body: &Value, names: &[String]) -> Result<Vec<String>, String> {
    let mut shape = Shape::try_from(body.clone())?;
    shape.find_conditions(&|name| names.iter().any(|it| it == name));
    Ok(shape.variables().into_iter().map(|variable| root(variable).to_owned()).collect())
}

pub(super) async fn read(
    reads: &dyn Reads,
    Request { url, body, .. }: Request,
    credential: &SecretString,
) -> Result<Reply, Miss> {
    let Some(Value::Object(body)) = body else { return Err(refusals::undeclared().into()) };
    let json = reads.read(url.path(), body, credential).await?;
    let body = json.ok_or(Miss::Absent(StatusCode::NOT_FOUND))?.into();
    Ok(Reply { status: StatusCode::OK, headers: Default::default(), body })
}

fn place_of(path: &serde_path_to_error::Path, tools: &[&str], top: &Place) -> Place {
    let keys = path.iter().map(|segment| match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    });
    let mut keys: Vec<_> = keys.collect();
    if let [table, name, ..] = &mut keys[..]
        && table == "processes"
        && tools.contains(&&**name)
    {
        *table = "tools".into();
    }
    keys.iter().fold(top.clone(), |place, key| place.at(key))
}
