//! Authenticated paging cursors, each bound to one person, one query and one snapshot of results.

use countersign_core::arguments::Arguments;
use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::Store;
use serde_json::{Map, Value, json};
use subtle::ConstantTimeEq;

use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::arguments::text;

/// Reads and issues the cursors of one call.
pub(crate) struct Paging<'a> {
    store: &'a Store,
    /// The person, the tool and every argument but the cursor.
    query: Value,
    snapshot: String,
    /// Where this page begins.
    pub(crate) start: usize,
}

/// The paging of a call whose results now have this `snapshot`.
pub(crate) fn paging<'a>(
    cx: &'a CallContext<'_>,
    tool: &str,
    arguments: &Arguments,
    snapshot: Digest,
) -> Result<Paging<'a>, Refusal> {
    let mut asked = arguments.as_map().clone();
    asked.remove("cursor");
    let mut paging = Paging {
        store: &cx.services.store,
        query: json!([cx.holder.person, tool, asked]),
        snapshot: format!("{:.16}", snapshot.hex()),
        start: 0,
    };
    if let Some(cursor) = text(arguments, "cursor") {
        paging.start = paging.open(cursor)?;
    }
    Ok(paging)
}

impl Paging<'_> {
    /// Adds `more` to `page`, and `next_cursor` if there are more results.
    pub(crate) fn finish(&self, page: &mut Map<String, Value>, end: usize, total: usize) {
        page.insert("more".into(), (end < total).into());
        if end < total {
            page.insert("next_cursor".into(), self.cursor(end, &self.snapshot).into());
        }
    }

    fn cursor(&self, start: usize, snapshot: &str) -> String {
        format!("{start}.{snapshot}.{}", self.store.tag(&json!([self.query, start, snapshot])))
    }

    fn open(&self, cursor: &str) -> Result<usize, Refusal> {
        let mut parts = cursor.split('.');
        let claimed = parts.next().and_then(|start| start.parse().ok()).zip(parts.next());
        let is_ours = |&(start, snapshot): &(usize, &str)| {
            self.cursor(start, snapshot).as_bytes().ct_eq(cursor.as_bytes()).into()
        };
        let (code, problem) = match claimed.filter(is_ours) {
            Some((start, snapshot)) if snapshot == self.snapshot => return Ok(start),
            Some(_) => (Code::StaleCursor, "is for content that has changed since."),
            None => (Code::InvalidCursor, "was not issued for this call."),
        };
        Err(Refusal::about(code, "cursor", &format!("{problem} Begin again without it.")))
    }
}
