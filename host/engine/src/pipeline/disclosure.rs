//! What a change tells of the application's data, and whether another person may see all of that.

use std::collections::BTreeSet;

use countersign_core::card::{Disclosure, Quoted, Step, assignments};
use countersign_core::catalog::Process;
use countersign_core::record::Fetched;
use countersign_core::refusal::Refusal;
use countersign_core::view::View;
use countersign_store::{Change, Proposal, Touched};
use futures_util::{StreamExt, stream};

use crate::connector::{RowFilter, Wanted};
use crate::pipeline::context::CallContext;
use crate::pipeline::rows::{self, READS_AT_ONCE, RowJudge};
use crate::pipeline::{change_check, select};

/// All that `change` shows or sets, apart from the ids of its own records.
pub(crate) fn of(
    cx: &CallContext<'_>,
    process: &Process,
    change: &Change,
) -> Result<Vec<Disclosure>, Refusal> {
    let (shown, mut all) = (&change.shown, Vec::new());
    if let Some(view) = select::records_view(cx, process)? {
        let changed = shown.records.iter().flat_map(|it| &it.changes).map(|it| it.field.as_str());
        // That a record was selected tells of the fields that it was selected by.
        let used = process
            .filters
            .iter()
            .filter(|it| shown.filter.iter().any(|used| used.phrase == it.phrase));
        let covered = used.flat_map(|it| &it.covers).map(String::as_str);
        let tested = change.pins.iter().flat_map(|pin| pin.filtered());
        all.push(Disclosure::in_clear(change.entity(), changed.chain(covered).chain(tested)));
        all.push(Disclosure::as_in(&view, view.entity().title.as_deref()));
    }
    let given = assignments(process.inputs(), &change.inputs);
    let set = given.iter().filter_map(|it| it.input.sets.as_ref());
    all.extend(set.map(|it| Disclosure::in_clear(&it.entity, [it.field.as_str()])));
    let created = change.steps.iter().filter_map(Step::creates);
    all.extend(
        created.map(|(of, fields)| Disclosure::in_clear(of, fields.keys().map(String::as_str))),
    );
    all.extend(
        change
            .named
            .iter()
            .map(|it| Disclosure { ids: it.ids.clone(), ..Disclosure::in_clear(&it.entity, []) }),
    );
    // The application's label for a chosen record may quote any field of it.
    let labelled =
        process.inputs().iter().filter(|it| it.has_choices && change.inputs.contains_key(&it.name));
    for entity in labelled.filter_map(|it| cx.catalog.entity(it.id_of.as_ref()?)) {
        all.push(Disclosure::of_all(&cx.judge.view(entity)?));
    }
    let mut distinct = Vec::new();
    for it in all {
        if !(distinct.contains(&it) || it.ids.is_empty() && it.fields.is_empty()) {
            distinct.push(it);
        }
    }
    Ok(distinct)
}

/// Adds what the sentence and the context of `change` show. `own` is the view of its records.
pub(crate) fn add_quoted(
    cx: &CallContext<'_>,
    own: Option<&View<'_>>,
    change: &mut Change,
) -> Result<(), Refusal> {
    let Quoted { fields, related, .. } = &change.quoted;
    let all = change.discloses.get_or_insert_default();
    let own = own.filter(|_| !fields.is_empty());
    all.extend(own.map(|view| Disclosure::as_in(view, fields.iter().map(String::as_str))));
    for record in related {
        let shown =
            Disclosure::as_in(&cx.view(&record.entity)?, record.seen.keys().map(String::as_str));
        all.push(Disclosure { ids: vec![record.pin.id.clone()], ..shown });
    }
    Ok(())
}

/// Adds the screen of `change`. Its text may quote any field of the run's records or of `entities`.
pub(crate) fn add_screen(
    cx: &CallContext<'_>,
    change: &mut Change,
    entities: &[String],
) -> Result<(), Refusal> {
    let list = change.shown.screen.as_ref().and_then(|it| it.list.as_ref());
    let own = change.entity.iter().filter(|it| cx.catalog.entity(it).is_some());
    for entity in BTreeSet::from_iter(entities.iter().chain(own)) {
        let rows = list.iter().filter(|it| it.entity == *entity).flat_map(|it| &it.rows);
        let ids = rows.map(|row| row.id.clone()).collect();
        let it = Disclosure { ids, ..Disclosure::of_all(&cx.view(entity)?) };
        change.discloses.get_or_insert_default().push(it);
    }
    Ok(())
}

/// Each record that `proposal` changes or shows, with its entity.
pub(crate) fn records_of(proposal: &Proposal) -> BTreeSet<(String, String)> {
    let mut records = BTreeSet::new();
    for change in proposal.changes() {
        records.extend(change.pins.iter().map(|pin| (change.entity().into(), pin.id.clone())));
        for Disclosure { entity, ids, .. } in change.discloses.iter().flatten() {
            records.extend(ids.iter().map(|id| (entity.clone(), id.clone())));
        }
    }
    records
}

/// Whether `cx`'s person is shown all of `proposal`: by the application, by the row filters and by
/// the whitelist. If so, returns its records for the audit log.
pub(crate) async fn open_to(
    cx: &CallContext<'_>,
    proposal: &Proposal,
) -> Result<Option<Vec<Touched>>, Refusal> {
    for change in proposal.changes() {
        let Some(discloses) = &change.discloses else { return Ok(None) };
        for it in discloses {
            let Some(entity) = cx.catalog.entity(&it.entity) else { return Ok(None) };
            if !it.is_within(&cx.judge.view(entity)?) {
                return Ok(None);
            }
        }
    }
    if hides_a_new_record(cx, proposal)? {
        return Ok(None);
    }
    let records = records_of(proposal);
    if records.iter().any(|(entity, _)| cx.catalog.entity(entity).is_none()) {
        return Ok(None);
    }
    let read = |(entity, id): (String, String)| async move {
        let fetched = rows::fetch(cx, &entity, &id, &Wanted::rows(1)).await?;
        Ok::<_, Refusal>(matches!(fetched, Fetched::Found(_)).then_some((entity, id)))
    };
    let (mut reads, mut touched) =
        (stream::iter(records).map(read).buffered(READS_AT_ONCE), Vec::<Touched>::new());
    while let Some(read) = reads.next().await {
        let Some((entity, id)) = read? else { return Ok(None) };
        match touched.last_mut().filter(|it| it.entity == entity) {
            Some(same) => same.ids.push(id),
            None => touched.push(Touched { entity, ids: vec![id], fields: Vec::new() }),
        }
    }
    Ok(Some(touched))
}

/// Whether a row filter hides a record that `proposal` creates. One can be judged only if the card
/// gives every field that policies see.
fn hides_a_new_record(cx: &CallContext<'_>, proposal: &Proposal) -> Result<bool, Refusal> {
    let judge = RowJudge::new(&cx.judge, cx.redactor);
    for (change, number) in proposal.changes().zip(1..) {
        for ((name, fields), index) in change.steps.iter().filter_map(Step::creates).zip(1..) {
            let Some(entity) = cx.catalog.entity(name) else { return Ok(true) };
            let record = change_check::new_record(number, index, fields.clone());
            if entity.policy_fields().all(|it| fields.contains_key(&it.name))
                && judge.keeps(name, &[record])?.contains(&false)
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
