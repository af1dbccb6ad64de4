//! Walks a parsed document while tracking locations for error messages.

use std::fmt::Display;
use std::sync::Arc;

use countersign_core::pointer;
use serde_json::Value;

use crate::{ConfigError, TomlFile};

/// A parsed settings or configuration document.
#[derive(Clone)]
pub struct Document {
    /// What a report calls it.
    pub label: String,
    pub json: Value,
    pub file: Option<Arc<TomlFile>>,
}

impl Document {
    pub fn read(label: &str, file: TomlFile) -> Result<Self, ConfigError> {
        Ok(Self { json: file.json()?, ..Self::unread(label, Some(file)) })
    }

    /// A document without content, used only to find lines for values that the caller has parsed.
    pub fn unread(label: &str, file: Option<TomlFile>) -> Self {
        Self { label: label.into(), json: Value::Null, file: file.map(Arc::new) }
    }

    pub fn top(&self) -> Node<'_> {
        let (pointer, path, parent) = Default::default();
        Node { document: self, value: &self.json, pointer, path, parent }
    }
}

/// One key or item of a document. Its value is null if it is not there.
#[derive(Clone)]
pub struct Node<'a> {
    pub document: &'a Document,
    pub value: &'a Value,
    pub pointer: String,
    /// As people write it: `limits[0].process`.
    path: String,
    parent: String,
}

impl<'a> Node<'a> {
    pub fn get(&self, key: &str) -> Self {
        let path = if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) };
        self.child(&self.value[key], pointer::escape(key), path)
    }

    pub fn item(&self, index: usize) -> Self {
        self.child(&self.value[index], index, format!("{}[{index}]", self.path))
    }

    pub fn exists(&self) -> bool {
        !self.value.is_null()
    }

    pub fn text(&self) -> Option<&'a str> {
        self.value.as_str()
    }

    pub fn items(&self) -> Vec<Self> {
        (0..self.value.as_array().map_or(0, Vec::len)).map(|index| self.item(index)).collect()
    }

    /// The strings in this list, each with its node.
    pub fn texts(&self) -> Vec<(&'a str, Self)> {
        self.items().into_iter().filter_map(|item| Some((item.text()?, item))).collect()
    }

    /// The keys of this table, each with its node.
    pub fn members(&self) -> Vec<(&'a str, Self)> {
        let keys = self.value.as_object().into_iter().flat_map(|table| table.keys());
        keys.map(|key| (key.as_str(), self.get(key))).collect()
    }

    /// The document's label and this node's parent path, as in `standard: limits[0]`.
    pub fn subject(&self) -> String {
        match self.parent.as_str() {
            "" => self.document.label.clone(),
            parent => format!("{}: {parent}", self.document.label),
        }
    }

    fn child(&self, value: &'a Value, step: impl Display, path: String) -> Self {
        let pointer = format!("{}/{step}", self.pointer);
        Self { document: self.document, value, pointer, path, parent: self.path.clone() }
    }
}
