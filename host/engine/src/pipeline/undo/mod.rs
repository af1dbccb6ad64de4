//! `undo`: turns what a card changed into the `changes` that reverse it. They are then proposed like
//! any others, so nothing here can allow more.

mod done;
mod reversal;

use countersign_core::card::{NotUndone, ShownUndo};
use countersign_core::catalog::{Process, Takes};
use countersign_core::record::Fetched;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Change, Part};
use serde_json::{Map, Value, json};

use self::done::Done;
use self::reversal::{OrLeft, Reversal, Target, Why};
use crate::pipeline::changes::Draft;
use crate::pipeline::context::CallContext;
use crate::pipeline::select;
use crate::tool::ToolCall;

/// The changes that reverse the card `id`, last first. The first says what is left as it is.
/// `given` may narrow them, by `ids` or `except`.
pub(crate) async fn reverse_of(
    cx: &CallContext<'_>,
    call: &ToolCall,
    id: &str,
    given: &Map<String, Value>,
) -> Result<Vec<Change>, Refusal> {
    let card = cx.card(id).await?;
    if !card.status.is_final() {
        let message = "That card is not over. Withdraw it, or wait for it with get_run_status.";
        return Err(Refusal::new(Code::InvalidValue, message));
    }
    let done = &Done::by(cx, &card).await?;
    let (ids, except) = (select::ids_under("ids", given)?, select::ids_under("except", given)?);
    let unknown: Vec<_> = ids.iter().chain(&except).filter(|id| !done.has(id)).collect();
    if !unknown.is_empty() {
        let message = "The ids in the data are not on that card. Give them as get_run_status does.";
        return Err(Refusal::new(Code::InvalidValue, message).with("ids", unknown));
    }
    let mut undo =
        Undo { cx, done, ids, except, shown: ShownUndo::default(), draft: Draft::new(cx, call) };
    undo.shown.card.clone_from(&card.id);
    for part in card.parts().iter().rev() {
        undo.add(part).await?;
    }

    let (mut shown, mut changes) = (undo.shown, undo.draft.finish().await?);
    // Deleting a new record takes its later changes with it.
    let deleted = changes.iter().filter(|it| it.shown.deletes).flat_map(|it| &it.pins);
    for item in shown.cannot_be_undone.iter_mut().filter(|it| it.reason == Why::OnNew.in_words()) {
        item.ids.retain(|id| deleted.clone().all(|pin| pin.id != *id));
    }
    shown.cannot_be_undone.retain(|item| !item.ids.is_empty());
    let Some(first) = changes.first_mut() else {
        return Err(Refusal::new(Code::NoRecords, "Nothing of that card can be undone.")
            .with("left_out", shown.left_out)
            .with("cannot_be_undone", shown.cannot_be_undone));
    };
    first.shown.undoes = Some(shown);
    Ok(changes)
}

/// The entity and the fields in which an undo of `change` looks for later edits: those that the
/// change watches or, of a record that it creates, all that the person is shown.
pub(crate) fn compared_fields(
    cx: &CallContext<'_>,
    process: &Process,
    change: &Change,
) -> Result<Option<(String, Vec<String>)>, Refusal> {
    let reverse = process.reverse.as_ref().and_then(|it| cx.catalog.process(&it.process));
    let Some((reverse, entity)) = reverse.and_then(|it| Some((it, it.entity.clone()?))) else {
        return Ok(None);
    };
    let fields = match process.creates_records_of(reverse) {
        true => cx.view(&entity)?.fields().map(|it| it.name.clone()).collect(),
        false => change.pins.iter().flat_map(|pin| pin.watched()).map(Into::into).collect(),
    };
    Ok(Some((entity, fields)))
}

struct Undo<'a> {
    cx: &'a CallContext<'a>,
    done: &'a Done,
    /// The records asked for, if not all of them, and those to leave out.
    ids: Vec<String>,
    except: Vec<String>,
    shown: ShownUndo,
    draft: Draft<'a>,
}

impl Undo<'_> {
    /// Adds the reverse of `part` to the draft, and names each record that it leaves.
    async fn add(&mut self, part: &Part<'_>) -> Result<(), Refusal> {
        let (cx, change) = (self.cx, &*part.change);
        let reversal = Reversal::of(cx, change)?;
        let mut targets = Vec::<(usize, String)>::new();
        for (index, outcome) in self.done.outcomes_of(part) {
            let is_asked = (self.ids.is_empty() || self.ids.contains(&outcome.id))
                && !self.except.contains(&outcome.id);
            let id = (is_asked.then_some(()).ok_or(Why::NotAsked))
                .and_then(|()| done::require_changed(change, index, outcome))
                .and_then(|()| reversal.as_ref().map_err(|why| *why)?.record_of(outcome));
            match id {
                Ok(id) if targets.iter().any(|(_, other)| *other == id) => {}
                Ok(id) => targets.push((index, id)),
                Err(why) => self.leave(change, &outcome.id, why),
            }
        }
        let Ok(reversal) = &reversal else { return Ok(()) };

        let process = reversal.process;
        let entity = process.entity.as_deref().unwrap_or_default();
        let wanted = select::wanted_for(cx, process)?.and(entity, self.done.fields_of(entity));
        let ids = targets.iter().map(|(_, id)| id.clone()).collect();
        let fetched = select::fetch_all(cx, process, ids, &wanted).await?;
        let mut groups = Vec::<(Map<String, Value>, Vec<Target>)>::new();
        for ((index, id), fetched) in targets.into_iter().zip(fetched) {
            match self.target(reversal, index, &id, fetched).await? {
                Ok((inputs, target)) => match groups.iter_mut().find(|it| it.0 == inputs) {
                    Some((_, group)) if process.takes != Takes::One => group.push(target),
                    _ => groups.push((inputs, vec![target])),
                },
                Err(why) => self.leave(change, &id, why),
            }
        }

        for (inputs, targets) in groups {
            let mut ids = Vec::new();
            for (id, restores) in reversal.try_on(cx, &inputs, targets).await? {
                match restores {
                    Ok(()) => ids.push(id),
                    Err(why) => self.leave(change, &id, why),
                }
            }
            if !ids.is_empty() {
                let given = [
                    ("process", json!(process.name)),
                    ("inputs", inputs.into()),
                    ("ids", ids.into()),
                ];
                self.draft
                    .push(given.into_iter().map(|(key, it)| (key.into(), it)).collect())
                    .await?;
            }
        }
        Ok(())
    }

    /// The record at `index` as the draft's changes so far leave it, and the inputs for its reverse.
    async fn target(
        &self,
        reversal: &Reversal<'_>,
        index: usize,
        id: &str,
        fetched: Fetched,
    ) -> OrLeft<(Map<String, Value>, Target)> {
        let (process, card) = (reversal.process, &self.draft.card);
        let entity = process.entity.as_deref().unwrap_or_default();
        let mut record = match self.done.as_left(entity, id, reversal.pin(index), fetched) {
            Ok(record) if card.would_repeat(process, &record) => return Ok(Err(Why::OnlyOnce)),
            Ok(record) => record,
            Err(why) => return Ok(Err(why)),
        };
        card.effects.apply(entity, &mut record);
        if reversal.is_overwritten(index, &record) {
            return Ok(Err(Why::Overwritten));
        }
        let inputs = reversal.inputs_for(self.cx, index, &record).await?;
        Ok(inputs.map(|inputs| (inputs, Target { index, record })))
    }

    fn leave(&mut self, change: &Change, id: &str, why: Why) {
        let list = match why {
            Why::NotAsked | Why::Unchanged | Why::InDoubt | Why::ChangedSince => {
                &mut self.shown.left_out
            }
            _ => &mut self.shown.cannot_be_undone,
        };
        NotUndone::note(list, &change.shown.label, id, why.in_words());
    }
}
