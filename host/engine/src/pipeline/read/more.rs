//! `read_more`. It makes the cursor's call again, under today's policies, and answers with a later
//! part of a list, a nested list or a value.

use countersign_core::cursor::{Anchor, Position, mark};
use countersign_core::record::{Reading, Record, Related};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::Page;
use countersign_core::view::View;
use countersign_store::Touched;
use serde_json::{Map, Value};

use super::list::require_whole;
use super::reader::{Answer, Reader, open_cursor};
use crate::pipeline::context::CallContext;
use crate::pipeline::cursor;
use crate::pipeline::processes::only_argument;
use crate::pipeline::refusals::unknown_tool;

/// The most characters of a text in one reply.
const MAX_TEXT: usize = 32_000;

/// The call that `read_more` with the arguments `given` stands for, and where it goes on.
pub(crate) fn resumed(
    cx: &CallContext<'_>,
    given: &Map<String, Value>,
) -> Result<(String, Map<String, Value>, Position), Refusal> {
    match only_argument("cursor", given).and_then(|given| open_cursor(cx, given.trim())) {
        // Another application may be offering the tool.
        Err(refusal) if cx.services.scope().is_among_several() => Err(refusal),
        Err(_) if cx.tools().read_tools()?.is_empty() => Err(unknown_tool()),
        opened => opened,
    }
}

/// The next rows of the nested list `name`. A list that was shown from its end goes on backwards,
/// and each reply is in the application's order.
pub(super) async fn nested_rows(reader: &Reader<'_>, name: &str, anchor: &Anchor) -> Answer {
    let (view, Related { mut rows, is_end, .. }) = whole_nested_list(reader, name).await?;
    if is_end {
        rows.reverse();
    }
    let start = anchor.find(rows.iter().map(|it| it.id.as_str())).ok_or_else(cursor::stale)?;
    let rest = rows.get(start..).unwrap_or_default();
    let cursor = |position: Position| reader.cursor(position.within(name));
    let (result, count) = reader.reply(rest.len().min(reader.limits().max_list_rows()), &|count| {
        let shown =
            rest.iter().take(count).map(|it| view.row(it, &[], reader.cx.redactor, &cursor));
        let id = |index: usize| rest.get(index).map(|record| record.id.as_str());
        let gap = Anchor::new(start + count, count.checked_sub(1).and_then(id), id(count));
        Page {
            rows: Some(if is_end { shown.rev().collect() } else { shown.collect() }),
            more: Some(count < rest.len()),
            total: Some(rows.len()),
            cursor: (count < rest.len()).then(|| cursor(Position::Rows(None, gap))),
            ..Page::default()
        }
    });
    reader.charge_rows(start, count);
    Ok((result, reader.shown(rest.iter().take(count).map(|record| (view, record)))))
}

/// The next characters or items of `field`, in the record whose id has the mark `id`.
pub(super) async fn value(
    reader: &Reader<'_>,
    list: Option<&str>,
    id: &str,
    field: &str,
    (from, version): (usize, &str),
) -> Answer {
    let (view, record) = match list {
        Some(name) => {
            let (view, list) = whole_nested_list(reader, name).await?;
            (view, with_mark(list.rows, id))
        }
        None => (&reader.read.view, own_record(reader, id).await?),
    };
    let record = record.ok_or_else(cursor::stale)?;
    // A field that is now hidden, masked or cut shorter has another mark too.
    let whole = view.uncut(&record, field, reader.cx.redactor);
    if whole.mark() != version {
        return Err(cursor::stale());
    }
    let page = |count: usize, length: usize| {
        let (list, end) = (list.map(Into::into), from + count);
        let next = Position::Value(list, id.into(), field.into(), end, version.into());
        let more = end < length;
        Page { more: Some(more), cursor: more.then(|| reader.cursor(next)), ..Page::default() }
    };
    let (result, _) = match whole.characters() {
        Some(length) => reader.reply(length.saturating_sub(from).min(MAX_TEXT), &|count| Page {
            text: Some(whole.excerpt(from, count)),
            ..page(count, length)
        }),
        None => {
            let items = whole.into_items();
            let most = items.len().saturating_sub(from).min(reader.limits().max_list_rows());
            reader.reply(most, &|count| Page {
                rows: Some(items.iter().skip(from).take(count).cloned().collect()),
                total: Some(items.len()),
                ..page(count, items.len())
            })
        }
    };
    let (entity, id) = (view.entity().name.clone(), reader.cx.redactor.redact(&record.id).into());
    Ok((result, vec![Touched { entity, ids: vec![id], fields: vec![field.into()] }]))
}

/// The record that the tool reads, or the row of its list, whose id has the mark `id`.
async fn own_record(reader: &Reader<'_>, id: &str) -> Result<Option<Record>, Refusal> {
    let limits = reader.limits();
    for rows in [limits.max_list_rows(), limits.scan_rows.get()] {
        let mut wanted = reader.wanted(rows);
        wanted.sort.clone_from(&reader.read.query.sort);
        let (record, more) = match reader.read(&wanted).await? {
            Reading::One(record) => (with_mark(vec![record], id), false),
            Reading::List(listing) => (with_mark(listing.rows, id), listing.more),
            _ => (None, false),
        };
        if record.is_some() || !more {
            return Ok(record);
        }
    }
    Ok(None)
}

async fn whole_nested_list<'r>(
    reader: &'r Reader<'_>,
    name: &str,
) -> Result<(&'r View<'r>, Related), Refusal> {
    let mut wanted = reader.wanted(reader.limits().scan_rows.get());
    wanted.nested = Some(name.into());
    let Reading::One(record) = reader.read(&wanted).await? else {
        let message = "This is inside a list's row. Read that record alone, and go on from there.";
        return Err(Refusal::new(Code::InvalidCursor, message));
    };
    let list = record.related.into_iter().find(|it| it.name == name).ok_or_else(cursor::stale)?;
    let view = View::of_nested(&reader.related, &list.entity).ok_or_else(cursor::stale)?;
    require_whole(list.rows.len(), list.more, reader.limits()).map(|()| (view, list))
}

fn with_mark(records: Vec<Record>, id: &str) -> Option<Record> {
    records.into_iter().find(|record| mark(&record.id) == id)
}
