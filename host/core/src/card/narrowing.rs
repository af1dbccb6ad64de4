//! Takes records out of a request that carries several.
//!
//! The result is derived from the card's own request, only by deleting. It is sent only if the
//! connector, asked to plan for the remaining records, gives the very same request.

use std::collections::HashSet;

use serde_json::Value;

use super::Step;
use crate::text;

impl Step {
    /// This step for only those of its records that it `keeps`. `None` if there would be none, or
    /// if its request does not list its records.
    #[doc(hidden)]
    pub fn narrowed(&self, keeps: impl Fn(&str) -> bool) -> Option<Self> {
        let kept: Vec<bool> = self.records.iter().map(|id| keeps(id)).collect();
        let mut step = self.clone();
        if kept.contains(&false) {
            let mut lists = Lists { ids: &self.records, kept: &kept, names: Vec::new() };
            lists.names.resize(kept.len(), String::new());
            lists.narrow(&mut step.request);
            if !kept.contains(&true)
                || HashSet::<&String>::from_iter(&lists.names).len() < kept.len()
            {
                return None;
            }
            step.records.retain(|id| keeps(id));
        }
        Some(step)
    }

    /// Whether any of its records can be left out.
    #[doc(hidden)]
    pub fn is_divisible(&self) -> bool {
        match &self.records[..] {
            [first, _, ..] => self.narrowed(|id| id != first).is_some(),
            _ => true,
        }
    }
}

/// Finds the lists that have one item for each record, in order.
struct Lists<'a> {
    ids: &'a [String],
    kept: &'a [bool],
    /// What the lists found so far call each record. Together they must tell the records apart.
    names: Vec<String>,
}

impl Lists<'_> {
    fn narrow(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) if self.is_list(items) => {
                for (name, item) in self.names.iter_mut().zip(items.iter()) {
                    name.push_str(&format!("{item},"));
                }
                let mut kept = self.kept.iter();
                items.retain(|_| kept.next() == Some(&true));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.narrow(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.narrow(member)),
            Value::String(text) => self.narrow_text(text),
            _ => {}
        }
    }

    fn is_list(&self, items: &[Value]) -> bool {
        items.len() == self.ids.len() && items.iter().zip(self.ids).all(|(it, id)| names(it, id))
    }

    /// For `1,2,3`, and a query's `id=1&id=2&id=3`.
    fn narrow_text(&mut self, text: &mut String) {
        let keys = text.split(['?', '&']).filter_map(|pair| Some(pair.split_once('=')?.0));
        let mut separators = HashSet::from([",".to_owned(), "%2C".to_owned()]);
        separators.extend(keys.map(|key| format!("&{key}=")));
        for separator in separators {
            let all = self.ids.join(&separator);
            if text.contains(&all) {
                let kept = self.ids.iter().zip(self.kept).filter(|(_, is_kept)| **is_kept);
                let kept: Vec<_> = kept.map(|(id, _)| id.as_str()).collect();
                *text = text.replace(&all, &kept.join(&separator));
                self.names.iter_mut().zip(self.ids).for_each(|(name, id)| name.push_str(id));
            }
        }
    }
}

/// Whether `item` holds `id`, or a part of it, as `5` is of `acme/web#5`.
fn names(item: &Value, id: &str) -> bool {
    match item {
        Value::Object(members) => members.values().any(|member| names(member, id)),
        _ => text::spelt(item).is_some_and(|part| !part.is_empty() && id.contains(&*part)),
    }
}
