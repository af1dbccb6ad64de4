//! Follows applications through their changes of name, so that each keeps its earlier entries.

use countersign_store::{Entry, Event, Store, StoreError};

/// Oldest first. Empty for a single `[application]`.
pub(super) struct Renames(Vec<Rename>);

struct Rename {
    seq: i64,
    /// `None` for a single `[application]`, as is `to`.
    from: Option<String>,
    to: Option<String>,
}

impl Renames {
    pub(super) async fn of(store: &Store) -> Result<Self, StoreError> {
        let mut all = Vec::new();
        let mut rows = store.audit().rows(store.audit().start().await?.seq, false);
        while store.scope().is_among_several()
            && let Some(row) = rows.next().await?
        {
            // Few entries have an address, and the others need not be parsed.
            if row.text.contains(r#""address":"#)
                && let Ok(Entry { event, about: Some(from), application, .. }) = row.entry()
                && matches!(event, Event::RenameApplication | Event::Move)
            {
                let from = Some(from).filter(|it| !it.is_empty());
                all.push(Rename { seq: row.seq, from, to: application });
            }
        }
        Ok(Self(all))
    }

    /// The entry numbered `seq`, with the name that its application has now.
    pub(super) fn apply(&self, seq: i64, mut entry: Entry) -> Entry {
        for Rename { from, to, .. } in self.0.iter().filter(|it| it.seq > seq) {
            if entry.application == *from {
                entry.application.clone_from(to);
            }
        }
        entry
    }
}
