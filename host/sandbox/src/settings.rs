//! A policy's settings, as its look-ups see them.

use std::collections::{HashMap, HashSet};

use countersign_core::pointer::child;
use serde_json::Value;

use crate::wire::{self, Node};

/// A policy's settings, indexed once by JSON Pointer.
#[derive(Default)]
pub(crate) struct Settings {
    pub nodes: HashMap<String, Node>,
    /// The texts in each list.
    pub lists: HashMap<String, HashSet<String>>,
}

impl Settings {
    pub fn index(settings: &Value) -> Self {
        let mut index = Self::default();
        index.add(String::new(), settings);
        index
    }

    /// The number of values at any depth, including lists and objects.
    pub fn count(&self) -> u64 {
        self.nodes.len() as u64
    }

    fn add(&mut self, pointer: String, value: &Value) {
        let node = match value {
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    self.add(format!("{pointer}/{index}"), item);
                }
                let texts = items.iter().filter_map(Value::as_str).map(String::from);
                self.lists.insert(pointer.clone(), texts.collect());
                Node::Items(items.len().try_into().unwrap_or(u32::MAX))
            }
            Value::Object(members) if !members.is_empty() => {
                for (key, member) in members {
                    self.add(child(&pointer, key), member);
                }
                // Sorted, as for the settings' digest: equal digests must give equal verdicts.
                let mut keys: Vec<_> = members.keys().cloned().collect();
                keys.sort();
                Node::Keys(keys)
            }
            leaf => Node::Leaf(wire::Value::of(leaf)),
        };
        self.nodes.insert(pointer, node);
    }
}
