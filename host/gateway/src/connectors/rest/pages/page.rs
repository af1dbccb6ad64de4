//! One reply to a list route: its rows, and what it says of the others.

use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use reqwest::header::{CONTENT_RANGE, HeaderMap, LINK};
use serde_json::value::RawValue;

use crate::connectors::rest::path::Path;
use crate::connectors::rest::projection::{Projection, Slot};
use crate::connectors::rest::refusals;
use crate::connectors::rest::spec::Paging;
use crate::connectors::rest::template::spelt;

// What servers commonly say of the other rows. These are read without being declared, so any one
// that shows more rows outweighs the others.
const TOTAL_HEADERS: [&str; 2] = ["x-total-count", "x-total"];
const TOTALS: [&str; 4] = ["total_count", "totalCount", "totalElements", "totalResults"];
/// Beside a list that has no paging, such as an order's lines, these may be a sum of something else.
const VAGUE_TOTALS: [&str; 2] = ["total", "count"];
const MORE_FLAGS: [&str; 2] = ["has_more", "hasMore"];
const NEXT_TOKENS: [&str; 6] = [
    "next_cursor",
    "nextCursor",
    "next_page_token",
    "nextPageToken",
    "nextLink",
    "@odata.nextLink",
];
/// These name a page only by an address with a query, since they may also name a record.
const NEXT_ADDRESSES: [&str; 2] = ["next", "next_page"];
/// The objects that hold them, besides the reply itself.
const HOLDERS: [&str; 3] = ["meta", "pagination", "links"];

pub(super) struct Page<'a> {
    pub(super) rows: &'a str,
    /// The count of all rows, from where the connector file says that it stands.
    pub(super) total: Option<usize>,
    /// The largest count under one of the usual names.
    pub(super) likely_total: Option<usize>,
    /// The next page's cursor.
    pub(super) next: Option<String>,
    /// Whether a page follows, if the reply says.
    pub(super) has_more: Option<bool>,
    /// Whether it has a next page's token or address, under one of the usual names.
    pub(super) names_next: bool,
}

impl<'a> Page<'a> {
    pub(super) fn of(
        headers: &HeaderMap,
        body: &'a str,
        rows: Option<&Path>,
        paging: Option<&Paging>,
    ) -> Result<Self, Refusal> {
        let count = |text: &str| text.trim().parse().map_err(|_| refusals::lacks("total"));
        let header = paging.and_then(|it| headers.get(&it.total_header.as_ref()?.0));
        let total = header.map(|it| count(it.to_str().unwrap_or_default())).transpose()?;
        let (likely_total, has_more) = (total_in(headers), has_more(headers));
        let bare =
            Self { rows: body, total, likely_total, next: None, has_more, names_next: false };
        let Some(rows) = rows else { return Ok(bare) };

        let mut outer = Projection::default();
        let rows = outer.add(rows);
        let total_slot = paging.and_then(|it| Some(outer.add(it.total.as_ref()?)));
        let next_slot = paging.and_then(|it| Some(outer.add(it.next.as_ref()?)));
        let picked = outer.pick(body)?;
        let text = |slot| -> Result<Option<String>, Refusal> {
            let value = Option::map_or(slot, Ok(None), |slot| picked.value(slot))?;
            Ok(value.as_ref().and_then(spelt).filter(|it| !it.is_empty()).map(Into::into))
        };
        let total = text(total_slot)?.map(|it| count(&it)).transpose()?.or(total);
        let rows = match picked.raw(rows).ok_or_else(|| refusals::lacks("rows"))? {
            // Some servers write an empty list as null. Only their count tells that from a fault.
            "null" if total == Some(0) => "[]",
            rows => rows,
        };
        let mut page = Self { rows, total, next: text(next_slot)?, ..bare };
        if total.is_none() {
            page.read_hints(body, paging.is_some(), &HOLDERS);
        }
        Ok(page)
    }

    /// A digest of each row's text, in order.
    pub(super) fn digests(&self) -> Result<Vec<Digest>, Refusal> {
        let rows: Vec<&RawValue> =
            serde_json::from_str(self.rows).map_err(|_| refusals::lacks("rows"))?;
        Ok(rows.iter().map(|row| Digest::of(row.get())).collect())
    }

    /// Reads the usual names in `object`, and in its members called `holders`. Any may be missing,
    /// or be of another type.
    fn read_hints(&mut self, object: &str, is_paged: bool, holders: &[&str]) {
        let mut projection = Projection::default();
        let mut slots = |names: &[&str]| -> Vec<Slot> {
            names.iter().map(|name| projection.add(&Path::member(name))).collect()
        };
        let vague: &[&str] = if is_paged { &VAGUE_TOTALS } else { &[] };
        let totals = [slots(&TOTALS), slots(vague)].concat();
        let (flags, holders) = (slots(&MORE_FLAGS), slots(holders));
        let (tokens, addresses) = (slots(&NEXT_TOKENS), slots(&NEXT_ADDRESSES));
        let Ok(picked) = projection.pick(object) else { return };
        let totals = totals.into_iter().filter_map(|it| picked.raw(it)?.parse::<usize>().ok());
        self.likely_total = totals.chain(self.likely_total).max();
        let flags = flags.into_iter().filter_map(|it| picked.raw(it)?.parse::<bool>().ok());
        self.has_more = flags.chain(self.has_more).max();
        let text = |slot| serde_json::from_str::<String>(picked.raw(slot)?).ok();
        self.names_next |= tokens.into_iter().filter_map(text).any(|it| !it.is_empty())
            || addresses.into_iter().filter_map(text).any(|it| it.contains('?'));
        for holder in holders.into_iter().filter_map(|it| picked.raw(it)) {
            self.read_hints(holder, is_paged, &[]);
        }
    }
}

/// Whether `body` is empty, or is JSON that has null or nothing in the place of its `rows`. Many
/// servers write a page beyond the last so.
pub(super) fn holds_no_list(body: &str, rows: Option<&Path>) -> bool {
    let mut projection = Projection::default();
    let slot = rows.map(|rows| projection.add(rows));
    let lacks =
        |slot| projection.pick(body).is_ok_and(|it| matches!(it.raw(slot), None | Some("null")));
    matches!(body.trim(), "" | "null") || slot.is_some_and(lacks)
}

/// Whether a reply's `headers` say that it is only a part of a list, of which it has `count` items.
pub(in crate::connectors::rest) fn headers_announce_more(
    headers: &HeaderMap,
    count: usize,
) -> bool {
    has_more(headers) == Some(true) || total_in(headers).is_some_and(|total| count < total)
}

/// The count of all rows, from one of the usual headers or from `Content-Range: items 0-24/319`.
fn total_in(headers: &HeaderMap) -> Option<usize> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let range = text(CONTENT_RANGE.as_str()).filter(|it| !it.starts_with("bytes"));
    let counts = TOTAL_HEADERS.into_iter().filter_map(text);
    let counts = counts.chain(range.and_then(|it| Some(it.rsplit_once('/')?.1)));
    counts.filter_map(|it| it.trim().parse().ok()).max()
}

/// What RFC 8288's `Link` header says. Links to other pages, with none to a next one, mark the last.
fn has_more(headers: &HeaderMap) -> Option<bool> {
    let lines = headers.get_all(LINK).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
    let text = lines.collect::<Vec<_>>().join(",").to_ascii_lowercase();
    let parameters = text.split('<').filter_map(|link| Some(link.split_once('>')?.1));
    let relations: Vec<_> = parameters
        .flat_map(|all| all.split([';', ',']))
        .filter_map(|parameter| parameter.split_once('=').filter(|(name, _)| name.trim() == "rel"))
        .flat_map(|(_, value)| value.split([' ', '\t', '"', '\'']))
        .collect();
    let has = |names: &[&str]| relations.iter().any(|it| names.contains(it));
    has(&["next", "prev", "previous", "first", "last"]).then(|| has(&["next"]))
}
