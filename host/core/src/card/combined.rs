//! Several changes as one [`Shown`].
//!
//! A client that does not know `changes` shows only the other fields. They hold every input and
//! record of every change, so that its person still sees all that they confirm.

use super::{Manner, Shown, ShownFilter, ShownInput};
use crate::text::Untrusted;

impl Shown {
    /// The card of these `changes`, in order.
    #[doc(hidden)]
    pub fn of_several(mut changes: Vec<Self>) -> Self {
        let undoes = changes.first_mut().and_then(|first| first.undoes.take());
        let numbered = || changes.iter().zip(1..);
        let joined = |part: fn(&Self) -> Option<&Untrusted>| {
            let parts = distinct(changes.iter().filter_map(part).map(Untrusted::raw));
            (!parts.is_empty()).then(|| Untrusted::from(parts.join(", ")))
        };
        let inputs = numbered().flat_map(|(change, number)| {
            change.inputs.iter().map(move |input| ShownInput {
                pointer: format!("/{number}{}", input.pointer),
                label: in_change(number, &input.label),
                ..input.clone()
            })
        });
        let filter = numbered().flat_map(|(change, number)| {
            let each = change.filter.iter();
            each.map(move |it| ShownFilter { phrase: in_change(number, &it.phrase), ..it.clone() })
        });
        Self {
            process: distinct(changes.iter().map(|it| it.process.as_str())).join(", "),
            label: joined(|it| Some(&it.label)).unwrap_or_default(),
            sentence: Vec::new(),
            context: Vec::new(),
            irreversible: changes.iter().any(|it| it.irreversible),
            text: numbered().map(|(change, number)| in_change(number, &change.outline())).collect(),
            inputs: inputs.collect(),
            kind: changes.iter().any(|it| it.kind.is_some()).then(|| "records".into()),
            filter: filter.collect(),
            records: changes.iter().flat_map(|it| it.records.clone()).collect(),
            creates: joined(|it| it.creates.as_ref()),
            deletes: changes.iter().any(|it| it.deletes),
            side_effects: distinct(changes.iter().flat_map(|it| it.side_effects.clone())),
            manner: Manner::RequestsInTurn,
            pauses: Vec::new(),
            screen: None,
            created_by: None,
            undoes,
            shared_account: changes.iter().any(|it| it.shared_account),
            changes,
        }
    }

    /// The process, and the records that it acts on.
    fn outline(&self) -> Untrusted {
        let ids: Vec<_> = self.records.iter().map(|it| it.id.as_str()).collect();
        let target = match self.created_by {
            Some(number) => format!(", on what change {number} creates"),
            None if ids.is_empty() => String::new(),
            None => format!(", on {}", ids.join(", ")),
        };
        format!("{}{target}", self.label.raw()).into()
    }
}

fn in_change(number: usize, text: &Untrusted) -> Untrusted {
    format!("Change {number} › {}", text.raw()).into()
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for item in items {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    distinct
}
