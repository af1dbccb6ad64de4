//! JSON that is built only to be written, and so borrows whatever it shows unchanged.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// One value.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Json<'a> {
    /// True or false.
    Flag(bool),
    /// A string.
    Text(Cow<'a, str>),
    /// An array.
    List(Vec<Json<'a>>),
    /// An object.
    Object(Object<'a>),
    /// A value that exists already.
    Value(&'a Value),
}

/// Members in the order in which they were added, each name once. They are few, so none is hashed.
#[derive(Clone, Debug, Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Object<'a> {
    /// An empty one, with room for so many `members`.
    pub fn with_capacity(members: usize) -> Self {
        Self(Vec::with_capacity(members))
    }

    /// The member called `name`.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Json<'a>> {
        self.0.iter_mut().find(|(it, _)| it == name).map(|(_, value)| value)
    }

    /// Adds a member, unless one has that name.
    pub fn add(&mut self, name: impl Into<Cow<'a, str>>, value: impl Into<Json<'a>>) {
        let name = name.into();
        if self.get_mut(&name).is_none() {
            self.0.push((name, value.into()));
        }
    }

    /// Adds a member, or replaces the one that has that name.
    pub fn set(&mut self, name: &'a str, value: impl Into<Json<'a>>) {
        match self.get_mut(name) {
            Some(member) => *member = value.into(),
            None => self.0.push((name.into(), value.into())),
        }
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Each array among the members becomes a [`Json::List`], which can be shortened.
impl<'a> From<&'a Map<String, Value>> for Object<'a> {
    fn from(members: &'a Map<String, Value>) -> Self {
        let borrow = |value: &'a Value| match value {
            Value::Array(items) => items.iter().map(Json::Value).collect(),
            other => Json::Value(other),
        };
        Self(members.iter().map(|(name, value)| (name.into(), borrow(value))).collect())
    }
}

impl From<bool> for Json<'_> {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl<'a> From<&'a str> for Json<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<Object<'a>> for Json<'a> {
    fn from(object: Object<'a>) -> Self {
        Self::Object(object)
    }
}

impl<'a, Item: Into<Json<'a>>> FromIterator<Item> for Json<'a> {
    fn from_iter<Items: IntoIterator<Item = Item>>(items: Items) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
