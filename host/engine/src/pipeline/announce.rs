//! What the assistant is told of a card that it has proposed.

use countersign_core::card::{Pin, Step};
use countersign_core::conversation::{ConversationTool, Operation};
use countersign_core::refusal::Refusal;
use countersign_core::result::{Head, ToolResult, without_null_members};
use countersign_core::text::cut;
use countersign_store::{Change, Entry, StoredCard};
use serde_json::{Map, Value, json};

use crate::pipeline::action;
use crate::pipeline::approval::view;
use crate::pipeline::context::CallContext;

/// The most characters repeated of a value that a new record will have.
const MAX_VALUE: usize = 80;

/// The tool result for a newly proposed `card`, and the one that it `replaced`.
pub(crate) async fn announce(
    cx: &CallContext<'_>,
    card: &StoredCard,
    replaced: Option<&str>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    announcement(cx, card, ("replaced", json!(replaced)), entry).await
}

/// Like [`announce`], for a repeated call. The card may have finished by then.
pub(crate) async fn announce_again(
    cx: &CallContext<'_>,
    card: &StoredCard,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let conclusion = action::record_of(cx.services, cx.holder, card.clone()).await?.conclusion;
    announcement(cx, card, ("conclusion", json!(conclusion)), entry).await
}

async fn announcement(
    cx: &CallContext<'_>,
    card: &StoredCard,
    (key, further): (&str, Value),
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    entry.card = Some(card.id.clone());
    let approval = view::of(cx.services, card).await?;
    let next = view::next_step(card.status, approval.as_ref());
    let url = cx.services.card_url(&card.id);
    let head = Head {
        status: card.status.as_str(),
        card: Some(&card.id),
        url: Some(&url),
        next,
        ..Head::OK
    };
    let (proposal, shown) = (&card.proposal, card.proposal.shown());
    let mut data = summary(cx, &proposal.first);
    if !proposal.later.is_empty() {
        let changes: Vec<_> = proposal.changes().map(|change| summary(cx, change)).collect();
        let records: usize = proposal.changes().map(touched).sum();
        data = json!({"process": shown.label, "records": records, "changes": changes});
    }
    if let Some(undo) = &shown.undoes {
        data["left_out"] = json!(undo.left_out);
        data["cannot_be_undone"] = json!(undo.cannot_be_undone);
    }
    if card.is_narrowed() {
        data["left_out_by_person"] = json!(card.left_out());
    }
    if let Some(approval) = approval {
        data["approval"] = json!(approval);
    }
    if !further.is_null() {
        data[key] = further;
    }
    if let Some(screen) = &shown.screen {
        data["screen"] = json!(screen.label);
    }
    if cx.services.mounts.of(ConversationTool::RequestConfirmation).is_some() {
        let Operation { targets, impacts } = operation(cx, card);
        (data["targets"], data["impacts"]) = (json!(targets), json!(impacts));
    }
    Ok(ToolResult::answer(card.proposal.tool(), &head, data, cx.redactor))
}

/// Summarises `card`. Record versions are keyed hashes, since a watched field may be hidden.
pub(crate) fn operation(cx: &CallContext<'_>, card: &StoredCard) -> Operation {
    let version =
        |pin: Option<&Pin>| format!("{:.12}", cx.services.store.tag(&json!([card.id, pin])));
    let pins = card
        .proposal
        .changes()
        .flat_map(|change| (0..change.shown.records.len()).map(|index| change.pins.get(index)));
    Operation::of(&card.proposal.shown(), pins.map(version))
}

/// What `change` does, and to which records: the first few, which a list would show too.
fn summary(cx: &CallContext<'_>, change: &Change) -> Value {
    let Change { shown, pins, steps, .. } = change;
    let ids = pins.iter().take(cx.services.settings.limits.list_rows.get()).map(|pin| &pin.id);
    let ids: Vec<_> = ids.collect();
    let values = steps.first().and_then(Step::creates).map(|(_, fields)| fields);
    let brief = |(field, value): (&String, &Value)| {
        let text = value.as_str().map(|it| cut(&cx.redactor.redact(it), MAX_VALUE).into());
        (field.clone(), text.unwrap_or_else(|| value.clone()))
    };
    let creates = shown.creates.as_ref().map(|kind| {
        let fields: Map<_, _> = values.into_iter().flatten().map(brief).collect();
        let count = if steps.is_empty() { change.size() } else { steps.len() };
        json!({"kind": kind, "count": count, "fields": fields})
    });
    let members = [
        ("process", json!(shown.label)),
        ("records", touched(change).into()),
        ("ids", json!(Some(ids).filter(|it| !it.is_empty()))),
        ("created_by", shown.created_by.into()),
        ("creates", creates.into()),
    ];
    without_null_members(members).into()
}

/// How many records `change` changes or, if it takes none, creates.
fn touched(change: &Change) -> usize {
    change.shown.records.len().max(change.shown.creates.iter().len())
}
