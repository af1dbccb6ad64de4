//! Reads one list route, page by page, and says whether it read all of it.

mod hints;
mod next;
mod page;

use std::collections::HashSet;

use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_http::PROBE;
use reqwest::StatusCode;
use secrecy::SecretString;
use serde_json::Value;

pub(super) use self::page::announces_more;
use self::page::{Page, holds_no_list};
use super::Rest;
use super::client::{Miss, Reply};
use super::path::Path;
use super::projection::{Picked, Projection};
use super::request::Request;
use super::spec::Paging;

/// Bounds a list whose rows are nearly all dropped, or that never ends. It does not apply while
/// every row is still wanted.
const MAX_PAGES: usize = 200;

pub(super) struct Pages<'a> {
    pub(super) request: Request,
    pub(super) rows: Option<&'a Path>,
    pub(super) paging: Option<&'a str>,
    /// How many rows are likely to be enough.
    pub(super) enough: usize,
}

/// What reading a route found out about its list.
pub(super) struct Extent {
    /// False if rows were missed.
    pub(super) is_whole: bool,
    /// The count of all rows, where the connector file says how to read it.
    pub(super) total: Option<usize>,
}

#[derive(Default)]
struct Progress {
    pages: usize,
    /// The rows received, repeats included.
    rows: usize,
    /// The rows that had already come on an earlier page.
    repeats: usize,
    /// The page size to ask for.
    size: usize,
    /// The cursor or the address that the latest page gave.
    cursor: Option<Value>,
    /// The first and the latest count of all rows that the server gave.
    totals: Option<(usize, usize)>,
    /// Whether the next request only checks that a short page was the last.
    is_probing: bool,
    /// Whether nothing but its being full suggests that the latest page was not the last.
    may_have_ended: bool,
}

enum Next {
    Page,
    End,
    /// Rows are missing, and cannot be asked for.
    Incomplete,
}

impl Rest {
    /// Calls `take` for each row until it returns false.
    ///
    /// A row that is byte for byte the same as one on an earlier page is skipped.
    pub(super) async fn each_row(
        &self,
        credential: &SecretString,
        pages: Pages<'_>,
        projection: &Projection,
        mut take: impl FnMut(&Picked<'_>) -> Result<bool, Refusal> + Send,
    ) -> Result<Extent, Miss> {
        let paging = pages.paging.and_then(|name| self.spec.paging.get(name));
        let size = paging.map_or(usize::MAX, |paging| match paging.size {
            Some(_) => paging.most.get().min(pages.enough),
            None => paging.most.get(),
        });
        let mut progress = Progress { size, ..Progress::default() };
        let mut earlier = HashSet::<Digest>::new();
        let (mut total, is_bounded) = (None, pages.enough < usize::MAX);
        let mut latest = None;
        let is_whole = loop {
            // A page with no new row, under a new cursor each time, would otherwise never end.
            let is_due = is_bounded && (progress.pages..pages.enough).contains(&earlier.len());
            if progress.pages >= MAX_PAGES && !is_due {
                break false;
            }
            let mut request = pages.request.clone();
            if let Some(paging) = paging {
                self.turn_page(&mut request, paging, &progress)?;
            }
            let previous = latest.replace(request.clone());
            let is_probe = progress.is_probing;
            request.headers.extend(is_probe.then(|| (PROBE.into(), "1".into())));
            let Reply { headers, body, .. } = match self.reply_to(request, credential).await {
                Ok(reply) if is_probe && holds_no_list(&reply.body, pages.rows) => break true,
                Ok(reply) if reply.status == StatusCode::NO_CONTENT => {
                    break matches!(progress.end(), Next::End);
                }
                Err(miss) if is_probe && means_no_such_page(&miss) => break true,
                // Unless the whole list has gone meanwhile, its last page was full.
                Err(Miss::Absent(StatusCode::NOT_FOUND)) if progress.may_have_ended => {
                    let Some(previous) = previous else { break false };
                    break match self.reply_to(previous, credential).await {
                        Err(Miss::Failed(refusal)) if refusal.is_transient() => {
                            return Err(refusal.into());
                        }
                        reply => reply.is_ok(),
                    };
                }
                Err(Miss::Absent(_)) if progress.pages > 0 => break false,
                reply => reply?,
            };
            let page = Page::of(&headers, &body, pages.rows, paging)?;
            total = page.total.or(total);
            // Most lists have one page, whose rows need no digests.
            let digests = if progress.pages > 0 { page.digests()? } else { Vec::new() };
            let (mut rest, mut repeats, mut going) = (digests.iter(), 0, true);
            let count = projection.pick_each(page.rows, |row| {
                if rest.next().is_some_and(|digest| earlier.contains(digest)) {
                    repeats += 1;
                } else {
                    going = take(row)?;
                }
                Ok(going)
            })?;
            if !going {
                break true;
            }
            match progress.advance(paging, &page, count, repeats) {
                Next::Page if progress.pages == 1 => earlier.extend(page.digests()?),
                Next::Page => earlier.extend(digests),
                Next::End => break true,
                Next::Incomplete => break false,
            }
        };
        Ok(Extent { is_whole, total })
    }
}

impl Progress {
    /// Records a `page` of `count` rows, of which `repeats` were on earlier pages.
    fn advance(
        &mut self,
        paging: Option<&Paging>,
        page: &Page<'_>,
        count: usize,
        repeats: usize,
    ) -> Next {
        let (is_first, was_probing) = (self.pages == 0, std::mem::take(&mut self.is_probing));
        self.pages += 1;
        self.rows += count;
        self.repeats += repeats;
        let has_cursor = paging.is_some_and(Paging::names_next);
        let is_numbered = paging.is_some_and(|it| it.page.is_some() || it.offset.is_some());
        if let Some(total) = page.total {
            let (first, latest) = self.totals.unwrap_or((total, total));
            // Rows deleted from earlier pages shift the offsets, so other rows were skipped.
            if !has_cursor && total < latest {
                return Next::Incomplete;
            }
            self.totals = Some((first, total));
        }

        let is_below = |total: usize| self.rows < total;
        // An empty page overrides a total that was only guessed from the reply's hints.
        let likely_total = page.hints.total.filter(|_| count > 0 || !is_numbered);
        let is_announced = page.next.is_some()
            || page.hints.has_more.unwrap_or(page.hints.names_next && !is_numbered)
            || self.totals.map(|(_, latest)| latest).or(likely_total).is_some_and(is_below);
        // A server that ignores the paging parameters gives the same page for ever.
        let is_stuck = count > 0 && repeats == count;
        if has_cursor {
            let has_moved = page.next.is_some() && page.next != self.cursor && !is_stuck;
            self.cursor.clone_from(&page.next);
            return match (is_announced, has_moved) {
                (true, true) => Next::Page,
                (true, false) => Next::Incomplete,
                (false, _) => self.end(),
            };
        }

        self.may_have_ended = !is_announced;
        let is_end_known = self.totals.is_some() || page.hints.has_more == Some(false);
        let is_full = count >= self.size;
        let may_go_on = is_announced || (is_full && !is_end_known && !(was_probing && is_stuck));
        // Some servers name a next page after the last one too, so it is only probed.
        let names_next = page.hints.names_next && count > 0 && !is_end_known;
        if is_numbered && is_first && count > 0 && !is_full && !is_end_known {
            // The server's cap may be below `most`. Requesting pages of the size that it returned
            // leaves no gap, whether it numbers pages by the requested size or by its cap.
            (self.size, self.is_probing) = (count, !is_announced);
            Next::Page
        } else if !may_go_on && !names_next {
            self.end()
        } else if is_numbered && count > 0 && !is_stuck {
            self.is_probing = !may_go_on;
            Next::Page
        } else {
            Next::Incomplete
        }
    }

    /// The list is incomplete if it had fewer distinct rows than its total, as when an unstable
    /// sort order makes pages overlap.
    fn end(&self) -> Next {
        let lacks_rows =
            |(first, latest): (usize, usize)| self.rows - self.repeats < first.min(latest);
        if self.totals.is_some_and(lacks_rows) { Next::Incomplete } else { Next::End }
    }
}

/// Some servers answer a page beyond the last with an error, in place of an empty list.
fn means_no_such_page(miss: &Miss) -> bool {
    match miss {
        Miss::Absent(status) => *status == StatusCode::NOT_FOUND,
        Miss::Failed(refusal) => refusal.code == Code::ApplicationRefused,
    }
}
