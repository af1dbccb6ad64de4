//! A process's inputs, and an entity's filters.

use countersign_core::catalog::FieldRef;
use countersign_core::refusal::{Code, Refusal};
use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Number, Value};

use super::syntax::HasShortForm;
use super::{Headers, Query, Short, Target};
use crate::rest::path::Path;
use crate::rest::template::Shape;

pub(crate) type Inputs = IndexMap<String, Short<InputSpec>>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct InputSpec {
    #[serde(rename = "type")]
    pub(crate) kind: Option<InputKind>,
    pub(crate) label: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) required: bool,
    pub(crate) nullable: bool,
    pub(crate) default: Option<Value>,
    pub(crate) max_length: Option<usize>,
    pub(crate) pattern: Option<Pattern>,
    pub(crate) min: Option<Number>,
    pub(crate) max: Option<Number>,
    pub(crate) scale: Option<u32>,
    pub(crate) choices: Option<Vec<String>>,
    pub(crate) items: Option<Box<Short<InputSpec>>>,
    pub(crate) members: Option<Inputs>,
    pub(crate) id_of: Option<String>,
    pub(crate) lookup: Option<Lookup>,
    pub(crate) sets: Option<String>,
    /// Set at load: the record's fields that an edit may write with it.
    #[serde(skip)]
    pub(crate) touches: Vec<String>,
    /// Set at load: the field that it sets or tests, whose values are the names of its `lookup`.
    #[serde(skip)]
    pub(crate) named_field: Option<FieldRef>,

    // The rest are for filters alone.
    pub(crate) equals: Option<String>,
    pub(crate) contains: Option<String>,
    pub(crate) at_least: Option<String>,
    pub(crate) at_most: Option<String>,
    pub(crate) search: Vec<String>,
    pub(crate) covers: Vec<String>,
    pub(crate) any: Option<String>,
    pub(crate) value: Option<Shape>,
    pub(crate) phrase: Option<String>,
}

impl InputSpec {
    /// Its type, as written or as its other keys imply.
    pub(crate) fn kind(&self) -> InputKind {
        self.kind.unwrap_or(match self {
            Self { items: Some(_), .. } => InputKind::List,
            Self { members: Some(_), .. } => InputKind::Object,
            Self { value: Some(_), .. } => InputKind::Boolean,
            _ => InputKind::Text,
        })
    }

    /// Refuses the `value` given at `path` if a text in it does not match its `pattern`.
    pub(crate) fn check_patterns(&self, value: &Value, path: &str) -> Result<(), Refusal> {
        match (value, self) {
            (Value::String(text), Self { pattern: Some(it), .. }) if !it.whole.is_match(text) => {
                let problem = "does not match the pattern in the data.";
                Err(Refusal::about(Code::InvalidValue, path, problem).with("pattern", &it.source))
            }
            (Value::Array(items), Self { items: Some(item), .. }) => {
                items.iter().try_for_each(|it| item.check_patterns(it, path))
            }
            (_, Self { members: Some(members), .. }) => {
                members.iter().try_for_each(|(name, it)| {
                    it.check_patterns(&value[name], &format!("{path}.{name}"))
                })
            }
            _ => Ok(()),
        }
    }
}

/// A regular expression that a whole text must match.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern {
    pub(crate) source: String,
    whole: Regex,
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, regex::Error> {
        // Alone first, since `a)|(b` would be valid in a group, and escape its anchors.
        Regex::new(&source)?;
        Ok(Self { whole: Regex::new(&format!(r"\A(?:{source})\z"))?, source })
    }
}

impl HasShortForm for InputSpec {
    const KEY: &str = "type";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Text,
    Integer,
    Decimal,
    Boolean,
    Date,
    DateTime,
    List,
    Object,
    Json,
    Password,
    File,
}

/// How to resolve a name to an id.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lookup {
    pub(crate) list: Vec<LookupRoute>,
    #[serde(default = "name_path")]
    pub(crate) name: Path,
    #[serde(default = "id_path")]
    pub(crate) id: Path,
    /// The id that stands for null.
    pub(crate) none: Option<Value>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LookupRoute {
    pub(crate) get: Option<Target>,
    pub(crate) post: Option<Target>,
    #[serde(default)]
    pub(crate) query: Query,
    #[serde(default)]
    pub(crate) headers: Headers,
    pub(crate) body: Option<Shape>,
    pub(crate) rows: Option<Path>,
    pub(crate) paging: Option<String>,
    /// The entity of its rows. Set at load if only one entity has a list with the same path.
    pub(crate) entity: Option<String>,
}

fn name_path() -> Path {
    Path::member("name")
}

fn id_path() -> Path {
    Path::member("id")
}
