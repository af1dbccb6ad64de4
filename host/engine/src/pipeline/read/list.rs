//! A list's reply. Its conditions, order and count hold over the whole list.
//!
//! The first read asks for just the rows of the reply. If the application could not answer the
//! query itself, a second reads the whole list, and the gateway answers it.

use std::collections::BTreeSet;

use countersign_core::cursor::{Anchor, Position};
use countersign_core::limits::Limits;
use countersign_core::record::{Listing, Record};
use countersign_core::refusal::Refusal;
use countersign_core::result::Page;
use countersign_store::Touched;

use super::reader::{Answer, Reader};
use crate::connector::Wanted;
use crate::pipeline::cursor;
use crate::pipeline::refusals::too_long;

/// What to ask the application for first, for a reply that begins at `anchor`.
pub(super) fn wanted(reader: &Reader<'_>, anchor: &Anchor) -> Result<Wanted, Refusal> {
    let (query, limits) = (&reader.read.query, reader.limits());
    let end = anchor.count() + limit(reader);
    let rows = match anchor.count() {
        _ if query.count => limits.list_rows.get(),
        0 => end,
        count if count < limits.scan_rows.get() => end.min(limits.scan_rows.get()),
        _ => return Err(too_long(limits)),
    };
    let mut wanted = of_fields(reader, rows);
    wanted.total =
        query.count && query.group_by.is_none() && reader.read.filters.has_every_condition;
    Ok(wanted)
}

pub(super) async fn resume(reader: &Reader<'_>, anchor: &Anchor) -> Answer {
    answer(reader, reader.list(&wanted(reader, anchor)?).await?, anchor).await
}

/// Answers from `listing`, which is what [`wanted`] gave, or from the whole list if it must.
pub(super) async fn answer(reader: &Reader<'_>, mut listing: Listing, anchor: &Anchor) -> Answer {
    let (query, limits) = (&reader.read.query, reader.limits());
    let scan_rows = limits.scan_rows.get();
    if listing.more && !is_answered(reader, &listing)? {
        if listing.total.is_some_and(|total| total > scan_rows) {
            return Err(too_long(limits));
        }
        listing = Box::pin(reader.list(&of_fields(reader, scan_rows))).await?;
        require_whole(listing.rows.len(), listing.more, limits)?;
    } else if listing.more && is_beyond(reader, &listing, anchor) {
        // Rows were added before the cursor's place, which is now further down.
        let mut further = wanted(reader, anchor)?;
        further.rows = scan_rows;
        listing = Box::pin(reader.list(&further)).await?;
        if listing.more && !is_answered(reader, &listing)? {
            return Err(cursor::stale());
        }
    }
    if !listing.more {
        if query.fields().next().is_some() || query.count {
            require_whole(listing.rows.len(), false, limits)?;
        }
        listing.rows = query.apply(listing.rows, &reader.fields())?;
        listing.total = Some(listing.rows.len());
    }
    if query.count { count(reader, &listing, anchor) } else { rows(reader, &listing, anchor) }
}

/// Refuses a list of `rows` rows that is longer than the gateway reads, or that has `more`.
pub(super) fn require_whole(rows: usize, more: bool, limits: &Limits) -> Result<(), Refusal> {
    if rows + usize::from(more) > limits.scan_rows.get() {
        return Err(too_long(limits));
    }
    let message = "The application's list could not be read to its end. Narrow the request.";
    if more { Err(Refusal::unusable_reply(message)) } else { Ok(()) }
}

/// Whether the application did all the work, so that this part of its list is enough.
fn is_answered(reader: &Reader<'_>, listing: &Listing) -> Result<bool, Refusal> {
    let (query, fields) = (&reader.read.query, &reader.fields());
    for record in &listing.rows {
        if !query.keeps(record, fields)? {
            return Ok(false);
        }
    }
    let is_sorted = query.sort.as_ref().is_none_or(|sort| {
        listing.is_sorted
            && fields.is_shown_as_stored(&sort.field)
            && query.is_in_order(&listing.rows, fields)
    });
    let is_counted = !query.count || (query.group_by.is_none() && total(listing).is_some());
    Ok(reader.read.filters.has_every_condition && is_sorted && is_counted)
}

fn rows(reader: &Reader<'_>, listing: &Listing, anchor: &Anchor) -> Answer {
    let start = start(reader, listing, anchor).ok_or_else(cursor::stale)?;
    let rest = listing.rows.get(start..).unwrap_or_default();
    if rest.is_empty() && listing.more && start > 0 {
        return require_whole(start, true, reader.limits()).and(Err(cursor::stale()));
    }
    let (result, count) = reader.reply(rest.len().min(limit(reader)), &|count| {
        let more = listing.more || count < rest.len();
        let place = |index: usize| Some(place_of(reader, rest.get(index)?));
        let (last, next) = (count.checked_sub(1).and_then(place), place(count));
        let gap = Anchor::new(start + count, last.as_deref(), next.as_deref());
        Page {
            rows: Some(rest.iter().take(count).map(|record| reader.row(record)).collect()),
            more: Some(more),
            list_url: Some(listing.url.clone()).filter(|url| !url.is_empty()),
            total: total(listing),
            cursor: (more && count > 0).then(|| reader.cursor(Position::Rows(None, gap))),
            unavailable: listing.unavailable.clone(),
            ..Page::default()
        }
    });
    reader.charge_rows(start.max(anchor.count()), count);
    Ok((result, reader.touched(rest.get(..count).unwrap_or_default())))
}

fn count(reader: &Reader<'_>, listing: &Listing, anchor: &Anchor) -> Answer {
    let query = &reader.read.query;
    let groups = query.groups(&listing.rows, &reader.fields());
    let values: Vec<_> = groups.iter().flatten().map(|it| it.place.as_str()).collect();
    let start = anchor.find(values.iter()).ok_or_else(cursor::stale)?;
    let most = query.limit.unwrap_or(reader.limits().max_list_rows());
    let (result, count) = reader.reply((values.len() - start).min(most), &|count| {
        let (end, value) = (start + count, |index: usize| values.get(index).copied());
        let gap = Anchor::new(end, end.checked_sub(1).and_then(value), value(end));
        let more = end < values.len();
        Page {
            count: listing.total,
            groups: groups.as_ref().map(|all| all.iter().take(end).skip(start).cloned().collect()),
            more: more.then_some(true),
            cursor: more.then(|| reader.cursor(Position::Rows(None, gap))),
            unavailable: listing.unavailable.clone(),
            ..Page::default()
        }
    });
    reader.charge_rows(start, count);
    let fields = BTreeSet::from_iter(query.fields()).into_iter().map(Into::into).collect();
    let entity = reader.read.tool.entity.clone();
    Ok((result, vec![Touched { entity, ids: Vec::new(), fields }]))
}

/// Up to `rows` rows. A count needs only the fields that it names. Every read of one query asks for
/// the same order, or tied rows could change places between two replies.
pub(super) fn of_fields(reader: &Reader<'_>, rows: usize) -> Wanted {
    let query = &reader.read.query;
    let mut wanted = match query.count {
        true => Wanted::rows(rows).and(&reader.read.tool.entity, query.fields()),
        false => reader.wanted(rows),
    };
    wanted.sort = query.sort.clone().filter(|it| reader.fields().is_shown_as_stored(&it.field));
    wanted
}

fn limit(reader: &Reader<'_>) -> usize {
    reader.read.query.limit.unwrap_or(reader.limits().list_rows.get())
}

fn place_of(reader: &Reader<'_>, record: &Record) -> String {
    reader.read.query.place_of(record, &reader.fields())
}

fn start(reader: &Reader<'_>, listing: &Listing, anchor: &Anchor) -> Option<usize> {
    anchor.find(listing.rows.iter().map(|record| place_of(reader, record)))
}

fn is_beyond(reader: &Reader<'_>, listing: &Listing, anchor: &Anchor) -> bool {
    anchor.count() > 0 && start(reader, listing, anchor).is_none_or(|it| it >= listing.rows.len())
}

/// The list's total, unless its own rows show that to be wrong.
fn total(listing: &Listing) -> Option<usize> {
    listing.total.filter(|total| *total >= listing.rows.len())
}
