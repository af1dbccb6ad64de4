//! Reads the related records that a change's sentence and context show, and writes both.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::arguments::Arguments;
use countersign_core::card::{Disclosure, Face, PendingEffects, Relation};
use countersign_core::catalog::{Process, Reference};
use countersign_core::record::Record;
use countersign_core::refusal::Refusal;
use countersign_core::view::View;
use countersign_store::Change;

use crate::pipeline::context::CallContext;
use crate::pipeline::{disclosure, related, select};

/// Gives `change` its sentence and context. `earlier` has the effects of the card's earlier changes.
pub(crate) async fn add(
    cx: &CallContext<'_>,
    (process, inputs): (&Process, &Arguments),
    records: &[Record],
    earlier: &PendingEffects,
    mut change: Change,
) -> Result<Change, Refusal> {
    let view = select::records_view(cx, process)?;
    let names = BTreeSet::from_iter(process.references().filter_map(|it| match it {
        Reference::Related(name, _) => Some(name.to_owned()),
        _ => None,
    }));
    let mut relations = BTreeMap::new();
    for name in names {
        let relation = relation(cx, (process, inputs), (view.as_ref(), records), &name).await?;
        relations.extend(relation.map(|it| (name, it)));
    }
    let (view, relations, redactor) = (view.as_ref(), &relations, cx.redactor);
    let face = Face { process, inputs, view, records, relations, earlier, redactor };
    change.quoted = face.fill(&mut change.shown, &mut change.pins);
    disclosure::add_quoted(cx, view, &mut change)?;
    // A related record's values also tell which record the linking field names.
    let links = relations.keys().filter(|name| view.is_some_and(|it| it.is_clear(name)));
    let links = Disclosure::in_clear(change.entity(), links.map(String::as_str));
    change.discloses.get_or_insert_default().extend(Some(links).filter(|it| !it.fields.is_empty()));
    Ok(change)
}

/// The records under `name`, without those that are missing or hidden. `None` if the person may not
/// know which they are, or may see none of the fields that the card would show.
async fn relation<'a>(
    cx: &'a CallContext<'_>,
    (process, inputs): (&Process, &Arguments),
    (own, records): (Option<&View<'_>>, &[Record]),
    name: &str,
) -> Result<Option<Relation<'a>>, Refusal> {
    let Some((_, entity)) = cx.catalog.relations(process).into_iter().find(|it| it.0 == name)
    else {
        return Ok(None);
    };
    let input = process.inputs().iter().find(|it| it.name == name);
    let field = own.and_then(|it| it.entity().field(name)).filter(|it| it.id_of.is_some());
    let label = match (input, field) {
        (Some(input), _) => input.label.clone(),
        (None, Some(field)) if own.is_some_and(|it| it.is_clear(name)) => field.label.clone(),
        (None, Some(_)) => return Ok(None),
        (None, None) => entity.label.clone(),
    };
    let view = cx.view(&entity.name)?;
    let is_shown = process.references().any(|it| {
        matches!(it, Reference::Related(of, field) if of == name && view.treatment(field).is_some())
    });
    if !is_shown {
        return Ok(None);
    }
    let mut named = related::of_call(process, inputs, (own.map(View::entity), records), |_| false);
    let mut ids = BTreeMap::<_, BTreeSet<_>>::new();
    for it in named.remove(name).unwrap_or_default() {
        if it.entity == entity.name && it.of.is_none() == input.is_some() {
            ids.entry(it.of).or_default().extend(it.id);
        }
    }
    // A list of ids names no one record.
    ids.retain(|_, ids| ids.len() == 1);
    let found = related::found(cx, &entity.name, ids.values().flatten().cloned().collect()).await?;
    let each = ids.into_iter().filter_map(|(of, ids)| Some((of, found.get(ids.first()?)?.clone())));
    Ok(Some(Relation { label, view, records: each.collect() }))
}
