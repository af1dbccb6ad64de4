//! Reads one list route, page by page.

use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use reqwest::header::HeaderMap;
use secrecy::SecretString;
use url::Url;

use super::client::Miss;
use super::path::Path;
use super::projection::{Picked, Projection};
use super::spec::Paging;
use super::template::spelt;
use super::{Rest, refusals};

/// Bounds a list whose rows are nearly all dropped, or that never ends.
const MOST_PAGES: usize = 200;

/// One list route, ready to be read.
pub(super) struct Pages<'a> {
    pub(super) url: Url,
    pub(super) rows: Option<&'a Path>,
    pub(super) paging: Option<&'a str>,
    /// How many rows are likely to be enough.
    pub(super) enough: usize,
}

/// A reply's rows, and what it says of the others.
struct Page<'a> {
    rows: &'a str,
    total: Option<usize>,
    next: Option<String>,
}

impl Rest {
    /// Hands `take` each row until it answers false. Gives false if rows were missed before that.
    pub(super) async fn each_row(
        &self,
        credential: &SecretString,
        pages: Pages<'_>,
        projection: &Projection,
        mut take: impl FnMut(&Picked<'_>) -> Result<bool, Refusal> + Send,
    ) -> Result<bool, Miss> {
        let paging = pages.paging.and_then(|name| self.spec.paging.get(name));
        let size = paging.map_or(usize::MAX, |paging| match paging.size {
            Some(_) => paging.most.get().min(pages.enough),
            None => paging.most.get(),
        });
        let (mut seen, mut total, mut cursor, mut previous) = (0, 0, None, None);
        for index in 0..MOST_PAGES {
            let mut url = pages.url.clone();
            for (name, value) in paging.iter().flat_map(|it| it.ask(index, seen, &cursor, size)) {
                url.query_pairs_mut().append_pair(name, &value);
            }
            let (headers, body) = match self.client.read(url, credential).await {
                Err(Miss::Absent(_)) if index > 0 => return Ok(false),
                reply => reply?,
            };
            let page = Page::of(&headers, &body, pages.rows, paging)?;
            let mut going = true;
            let count = projection.pick_each(page.rows, |row| {
                going = take(row)?;
                Ok(going)
            })?;
            seen += count;

            let Some(paging) = paging.filter(|_| going) else { return Ok(true) };
            // When rows vanish from earlier pages, others slip past unseen.
            let has_slipped = paging.cursor.is_none() && page.total.is_some_and(|it| it < total);
            let has_more = page.next.is_some()
                || page.total.map_or(paging.cursor.is_none() && count >= size, |it| seen < it);
            let can_go_on = match paging.cursor {
                Some(_) => page.next.is_some(),
                None => count > 0 && (paging.page.is_some() || paging.offset.is_some()),
            };
            // A server that ignores the paging parameters gives the same page for ever.
            let this = has_more.then(|| Digest::of(&body));
            if has_slipped || !has_more || !can_go_on || this == previous {
                return Ok(!has_more && !has_slipped);
            }
            (total, cursor, previous) = (page.total.unwrap_or(0), page.next, this);
        }
        Ok(false)
    }
}

impl Paging {
    /// The parameters that ask for the page after `index` pages with `seen` rows.
    fn ask(
        &self,
        index: usize,
        seen: usize,
        cursor: &Option<String>,
        size: usize,
    ) -> impl Iterator<Item = (&str, String)> {
        let number = usize::from(self.first.unwrap_or(1)) + index;
        [
            (&self.page, Some(number.to_string())),
            (&self.offset, Some(seen.to_string())),
            (&self.cursor, cursor.clone()),
            (&self.size, Some(size.to_string())),
        ]
        .into_iter()
        .filter_map(|(name, value)| name.as_deref().zip(value))
    }
}

impl<'a> Page<'a> {
    fn of(
        headers: &HeaderMap,
        body: &'a str,
        rows: Option<&Path>,
        paging: Option<&Paging>,
    ) -> Result<Self, Refusal> {
        let count = |text: &str| text.trim().parse().map_err(|_| refusals::lacks("total"));
        let header = paging.and_then(|it| headers.get(&it.total_header.as_ref()?.0));
        let total = header.map(|it| count(it.to_str().unwrap_or_default())).transpose()?;
        let Some(rows) = rows else { return Ok(Self { rows: body, total, next: None }) };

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
        Ok(Self { rows, total, next: text(next_slot)? })
    }
}
