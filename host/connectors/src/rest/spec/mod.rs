//! The connector file, as types. `docs/connector.md` gives each key's meaning.

mod entity;
mod input;
mod process;
mod route;
mod syntax;

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use serde::Deserialize;

pub use self::entity::FieldKind;
pub(super) use self::entity::{
    Download, EntitySpec, FieldSpec, ListRoute, MAX_BYTES, PartKind, TYPES,
};
pub use self::input::InputKind;
pub(super) use self::input::{InputSpec, Inputs, Lookup, LookupRoute};
pub(super) use self::process::{Create, Kept, ProcessSpec, Takes, Version};
pub(super) use self::route::{Headers, Route, Target};
pub use self::syntax::{HasShortForm, Short};
pub(super) use self::syntax::{Parameter, Parsed, Query, query_variables};
use super::body::{Encoding, nested_keys};
use super::path::Path;
use super::template::Shape;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spec {
    #[serde(default, rename = "connector")]
    _connector: crate::Connector,
    #[serde(default)]
    pub(super) application: ApplicationSpec,
    pub(super) whoami: Option<Whoami>,
    #[serde(default)]
    pub(super) paging: IndexMap<String, Paging>,
    #[serde(default)]
    pub(super) entities: IndexMap<String, EntitySpec>,
    #[serde(default)]
    pub(super) tools: IndexMap<String, ToolSpec>,
    #[serde(default)]
    pub(super) processes: IndexMap<String, ProcessSpec>,
    /// Whether an entity's `url` may be empty.
    #[serde(skip)]
    pub(super) may_lack_links: bool,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ApplicationSpec {
    pub(super) api: String,
    pub(super) web: String,
    pub(super) links: String,
    pub(super) credential: Header,
    pub(super) channel: Header,
    pub(super) headers: IndexMap<Parsed<HeaderName>, Parsed<HeaderValue>>,
    pub(super) forbidden: Vec<String>,
    pub(super) not_found: Vec<u16>,
    pub(super) not_found_except: Vec<u16>,
    pub(super) error: Vec<Path>,
}

/// The statuses that mean "missing or hidden", unless listed in `not_found_except`.
pub(super) const NOT_FOUND_BY_DEFAULT: [u16; 3] = [403, 404, 410];

impl ApplicationSpec {
    /// Every status of a read that means "missing or hidden".
    pub(super) fn absent_statuses(&self) -> Vec<u16> {
        let kept = NOT_FOUND_BY_DEFAULT.iter().filter(|it| !self.not_found_except.contains(it));
        kept.chain(&self.not_found).copied().collect()
    }

    /// The `Content-Type` of a body whose route declares none.
    pub(super) fn content_type(&self) -> &str {
        let declared = self.headers.get(&Parsed(CONTENT_TYPE));
        declared.and_then(|it| it.0.to_str().ok()).unwrap_or("application/json")
    }

    /// Whether no request may carry anything under `name`.
    pub(super) fn forbids(&self, name: &str) -> bool {
        let is_listed = |name| self.forbidden.iter().any(|it| it.eq_ignore_ascii_case(name));
        is_listed(name) || nested_keys(name).any(is_listed)
    }
}

impl Spec {
    /// Whether the paging and sorting of `route` go in its body.
    pub(super) fn pages_in_body(&self, route: Route<'_>, paging: Option<&str>) -> bool {
        route.is_post() && !paging.and_then(|it| self.paging.get(it)).is_some_and(|it| it.in_query)
    }

    /// How `route`'s body is sent. Loading refuses a declared body whose type cannot be.
    pub(super) fn encoding(&self, route: Route<'_>) -> Encoding {
        Encoding::of(&self.content_type(route)).unwrap_or(Encoding::Json)
    }

    /// The `Content-Type` of `route`'s body.
    pub(super) fn content_type(&self, route: Route<'_>) -> String {
        let usual = || self.application.content_type().into();
        route.content_type().map_or_else(usual, ToString::to_string)
    }
}

impl Default for ApplicationSpec {
    fn default() -> Self {
        let header = |name, value| Header {
            header: Parsed(name),
            value: Parsed(HeaderValue::from_static(value)),
        };
        Self {
            api: String::new(),
            web: String::new(),
            links: String::new(),
            credential: header(AUTHORIZATION, "Bearer {credential}"),
            channel: header(HeaderName::from_static("x-countersign-channel"), "assistant"),
            headers: IndexMap::new(),
            forbidden: Vec::new(),
            not_found: Vec::new(),
            not_found_except: Vec::new(),
            error: ["message", "error", "detail", "errors"].map(Path::member).into(),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Header {
    pub(super) header: Parsed<HeaderName>,
    pub(super) value: Parsed<HeaderValue>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Whoami {
    pub(super) get: Option<Target>,
    pub(super) post: Option<Target>,
    #[serde(default)]
    pub(super) query: Query,
    #[serde(default)]
    pub(super) headers: Headers,
    pub(super) body: Option<Shape>,
    pub(super) id: Path,
    pub(super) name: Path,
    pub(super) tenant: Option<Short<Fact>>,
    pub(super) roles: Option<Short<Fact>>,
    pub(super) permissions: Option<Short<Fact>>,
    #[serde(default)]
    pub(super) attributes: IndexMap<String, Short<Fact>>,
}

/// Where one fact about the person is read.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fact {
    pub(super) from: Path,
    pub(super) get: Option<Target>,
    pub(super) post: Option<Target>,
    #[serde(default)]
    pub(super) query: Query,
    #[serde(default)]
    pub(super) headers: Headers,
    pub(super) body: Option<Shape>,
    pub(super) rows: Option<Path>,
    pub(super) paging: Option<String>,
}

route::read_routes!(Whoami, Fact, EntitySpec, ListRoute, LookupRoute);

impl Fact {
    pub(super) fn has_route(&self) -> bool {
        self.get.is_some() || self.post.is_some()
    }
}

impl syntax::HasShortForm for Fact {
    const KEY: &str = "from";
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    pub(super) page: Option<String>,
    pub(super) first: Option<u8>,
    pub(super) offset: Option<String>,
    pub(super) cursor: Option<String>,
    pub(super) first_cursor: Option<String>,
    pub(super) next: Option<Path>,
    pub(super) next_header: Option<Parsed<HeaderName>>,
    /// Whether a POST route's paging and sorting go in its query, and not in its body.
    #[serde(default)]
    pub(super) in_query: bool,
    pub(super) size: Option<String>,
    pub(super) most: NonZeroUsize,
    pub(super) total: Option<Path>,
    pub(super) total_header: Option<Parsed<HeaderName>>,
}

impl Paging {
    /// Whether each page says where the next one is, by a cursor or an address.
    pub(super) fn names_next(&self) -> bool {
        self.next.is_some() || self.next_header.is_some()
    }

    /// The parameters that it sets.
    pub(super) fn parameters(&self) -> impl Iterator<Item = &String> {
        [&self.page, &self.offset, &self.cursor, &self.size].into_iter().flatten()
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolSpec {
    pub(super) description: String,
    pub(super) list: Option<String>,
    pub(super) read: Option<String>,
    pub(super) filters: Option<Vec<String>>,
    pub(super) fields: Option<Vec<String>>,
    #[serde(default)]
    pub(super) with: IndexMap<String, Nested>,
}

impl ToolSpec {
    pub(super) fn entity(&self) -> &str {
        self.list.as_ref().or(self.read.as_ref()).map_or("", String::as_str)
    }
}

/// A list nested in the record that a tool reads.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nested {
    pub(super) list: String,
    pub(super) first: Option<NonZeroUsize>,
    pub(super) last: Option<NonZeroUsize>,
}
