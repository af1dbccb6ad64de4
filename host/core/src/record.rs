//! Records as a connector returns them, before any whitelist.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One record of the application.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// The id that the assistant uses, in its one canonical spelling.
    pub id: String,
    /// An immutable id, such as a UUID. It tells this record from a later one that reuses `id`, and
    /// is compared before each write.
    pub identity: String,
    /// Opens it in the application. Empty if nothing does.
    pub url: String,
    /// Declared fields by name: scalars, lists of scalars, or free-form JSON where that is the
    /// field's type. One that the reply lacks is left out.
    pub fields: Map<String, Value>,
    /// Lists nested in it, such as its comments.
    pub related: Vec<Related>,
    /// Every other value that the application returned. These are never shown, stored or given to a
    /// policy. They are kept only so that they can be removed from the application's messages.
    pub undeclared: Vec<Value>,
    /// The id of the record that contains it, if its entity has a parent.
    pub parent: Option<String>,
    /// The kinds of content that came with it and that no field can hold, such as `image`.
    pub left_out: Vec<&'static str>,
    /// The reply that it was read from, for a write that sends parts of it back.
    #[doc(hidden)]
    pub reply: Option<Arc<RawReply>>,
}

/// A reply as the application gave it. It is never shown, stored or given to a policy.
#[derive(Debug, PartialEq)]
pub struct RawReply {
    pub body: String,
    pub etag: Option<String>,
}

impl Record {
    /// A record whose id is also its identity.
    pub fn new(id: impl Into<String>, url: impl Into<String>, fields: Map<String, Value>) -> Self {
        let id = id.into();
        let (url, (related, undeclared, parent, left_out, reply)) =
            (url.into(), Default::default());
        Self { identity: id.clone(), id, url, fields, related, undeclared, parent, left_out, reply }
    }

    /// The value of `field`, or null.
    pub fn get(&self, field: &str) -> &Value {
        self.fields.get(field).unwrap_or(&Value::Null)
    }

    /// Its id and address alone.
    pub fn link(&self) -> Link {
        Link { id: self.id.clone(), url: self.url.clone() }
    }

    /// Whether `value` can be a field's: a scalar, or a list of scalars.
    pub fn is_flat(value: &Value) -> bool {
        let is_scalar = |it: &Value| !it.is_array() && !it.is_object();
        value.as_array().map_or(is_scalar(value), |items| items.iter().all(is_scalar))
    }

    /// Whether the application gave `field` at all.
    #[doc(hidden)]
    pub fn has(&self, field: &str) -> bool {
        self.fields.contains_key(field)
    }

    /// The size of `field`'s value as JSON, in bytes.
    #[doc(hidden)]
    pub fn size_of(&self, field: &str) -> usize {
        self.get(field).to_string().len()
    }

    /// Takes `field` away.
    #[doc(hidden)]
    pub fn remove(&mut self, field: &str) {
        self.fields.shift_remove(field);
    }

    /// Copies missing fields from `other`.
    #[doc(hidden)]
    pub fn fill_from(&mut self, other: Self) {
        for (field, value) in other.fields {
            self.fields.entry(field).or_insert(value);
        }
    }
}

/// A record's id, and the address that opens it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The record's id.
    pub id: String,
    /// Opens it in the application.
    pub url: String,
}

/// A list nested in a record.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Related {
    /// Its key in the row.
    pub name: String,
    /// The entity of its rows, whose own whitelist governs them.
    pub entity: String,
    /// The rows.
    pub rows: Vec<Record>,
    /// Whether the application has more.
    pub more: bool,
    /// Whether these are the list's last rows, so that any others come before them.
    pub is_end: bool,
}

impl Related {
    /// A complete list.
    pub fn new(name: impl Into<String>, entity: impl Into<String>, rows: Vec<Record>) -> Self {
        Self { name: name.into(), entity: entity.into(), rows, more: false, is_end: false }
    }
}

/// What a read tool found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reading {
    /// One record.
    One(Record),
    /// Some rows.
    List(Listing),
}

/// The first rows of a list.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Listing {
    /// The rows, in the application's order.
    pub rows: Vec<Record>,
    /// Whether the application has more. If not, the gateway counts and sorts these as all rows.
    pub more: bool,
    /// How many rows the whole list has, if the application says so exactly.
    pub total: Option<usize>,
    /// Whether these are the first rows in the order that was wanted.
    pub is_sorted: bool,
    /// Opens the whole list in the application.
    pub url: String,
    /// The sources of a merged list that could not be read.
    pub unavailable: Vec<String>,
}

impl Listing {
    /// A complete list.
    pub fn new(rows: Vec<Record>, url: impl Into<String>) -> Self {
        let (url, unavailable) = (url.into(), Vec::new());
        Self { rows, more: false, total: None, is_sorted: false, url, unavailable }
    }
}

/// The result of looking up one record.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every one is `Found`")]
pub enum Fetched {
    /// The record.
    Found(Record),
    /// It was deleted: it is absent, and its container is still readable.
    Gone,
    /// It is missing or the person cannot see it, and the reply does not say which.
    OutOfReach,
}
