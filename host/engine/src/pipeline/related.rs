//! The records that a call leads to. One is read only if a policy looks it up or a card shows it,
//! and is then watched.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use countersign_core::arguments::Arguments;
use countersign_core::card::Pin;
use countersign_core::catalog::{Entity, Process};
use countersign_core::policy::{Call, PinnedFields, RelatedRecord};
use countersign_core::record::{Fetched, Record};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_store::StoredCard;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::connector::Wanted;
use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::changed;
use crate::pipeline::rows::{self, READS_AT_ONCE, ids_in};

/// A record's entity and id.
type Key = (String, String);

/// The related records that one call or confirmation has read, each once.
#[derive(Default)]
pub(crate) struct LookedUp {
    /// `None` if it is missing or hidden.
    read: Mutex<BTreeMap<Key, Option<Record>>>,
    /// Those that a policy in force looked up.
    watched: Mutex<BTreeSet<Key>>,
}

/// Whether the policies that look records up are in force.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Asker {
    InForce,
    Monitored,
}

/// Every record that a policy could look up, unread. `is_new` says that a record is yet to be
/// created, and so has no parent that could be named.
pub(crate) fn of_call(
    process: &Process,
    inputs: &Arguments,
    (entity, records): (Option<&Entity>, &[Record]),
    is_new: fn(&Record) -> bool,
) -> BTreeMap<String, Vec<RelatedRecord>> {
    let unread = |of: Option<&Record>, entity: &String, id| RelatedRecord {
        of: of.map(|record| record.id.clone()),
        entity: entity.clone(),
        id,
        fields: None,
    };
    let mut related = BTreeMap::<String, Vec<_>>::new();
    for input in process.inputs() {
        let Some(entity) = &input.id_of else { continue };
        let ids = inputs.get(&input.name).into_iter().flat_map(ids_in);
        related.insert(input.name.clone(), ids.map(|id| unread(None, entity, Some(id))).collect());
    }
    for (own, field) in
        entity.into_iter().flat_map(|it| it.policy_fields().map(move |field| (it, field)))
    {
        let Some(entity) = &field.id_of else { continue };
        let named = related.entry(field.name.clone()).or_default();
        for record in records {
            match PinnedFields::of(own, record).fields.get(&field.name) {
                Some(held) => {
                    named.extend(ids_in(held).map(|id| unread(Some(record), entity, Some(id))))
                }
                None => named.push(unread(Some(record), entity, None)),
            }
        }
    }
    if let Some(parent) = entity.and_then(|entity| entity.parent.as_ref()) {
        let each = records.iter().filter(|it| !is_new(it));
        let each = each.map(|it| unread(Some(it), parent, it.parent.clone()));
        related.entry(parent.clone()).or_default().extend(each);
    }
    related
}

/// Reads the records that `call` has under `name`, as the person. Refuses if one cannot be read.
pub(crate) async fn read(
    cx: &CallContext<'_>,
    call: &mut Call,
    name: &str,
    asker: Asker,
) -> Result<(), Refusal> {
    let unreadable = || {
        let message = "A rule depends on a related record, which is missing or cannot be read. The \
                       person can do this in the application.";
        Refusal::new(Code::NotRunnable, message)
    };
    let related = call.related.get_mut(name).ok_or_else(unreadable)?;
    let keys = related.iter().map(|it| Some((it.entity.clone(), it.id.clone()?)));
    let keys: Vec<Key> = keys.collect::<Option<_>>().ok_or_else(unreadable)?;
    fetch_all(cx, keys.iter().cloned().collect()).await?;

    let read = lock(&cx.related.read);
    let found = keys
        .iter()
        .map(|key| Some(PinnedFields::of(cx.catalog.entity(&key.0)?, read.get(key)?.as_ref()?)));
    let found: Vec<_> = found.collect::<Option<_>>().ok_or_else(unreadable)?;
    if found.iter().any(|it| it.has_secret(cx.redactor)) {
        return Err(unreadable());
    }
    for (related, PinnedFields { id, fields }) in related.iter_mut().zip(found) {
        (related.id, related.fields) = (Some(id), Some(fields));
    }
    lock(&cx.related.watched).extend(keys.into_iter().filter(|_| asker == Asker::InForce));
    Ok(())
}

/// A pin for each record that the policies in force have looked up, with its entity.
pub(crate) fn pins(cx: &CallContext<'_>) -> Vec<(String, Pin)> {
    let (read, watched) = (lock(&cx.related.read), lock(&cx.related.watched));
    let each = watched.iter().filter_map(|key| {
        let fields = cx.catalog.entity(&key.0)?.policy_fields().map(|field| field.name.as_str());
        Some((key.0.clone(), Pin::new(read.get(key)?.as_ref()?, fields)))
    });
    each.collect()
}

/// The related records that `card` has pinned. Of a remainder that has just been judged, only those
/// that were looked up for it.
pub(crate) fn watched_by(cx: &CallContext<'_>, card: &StoredCard) -> Vec<(String, Pin)> {
    let mut pinned = card.proposal.related.clone();
    if card.is_narrowed() {
        let looked_up = pins(cx);
        pinned.retain(|(entity, pin)| {
            looked_up.iter().any(|it| it.0 == *entity && it.1.id == pin.id)
        });
    }
    pinned
}

/// Those of the records `ids` that the person can see, by id, for a card to show.
pub(crate) async fn found(
    cx: &CallContext<'_>,
    entity: &str,
    ids: BTreeSet<String>,
) -> Result<BTreeMap<String, Record>, Refusal> {
    let keys = BTreeSet::from_iter(ids.into_iter().map(|id| (entity.to_owned(), id)));
    fetch_all(cx, keys.clone()).await?;
    let read = lock(&cx.related.read);
    let each = keys.iter().filter_map(|key| Some((key.1.clone(), read.get(key)?.clone()?)));
    Ok(each.collect())
}

/// Refuses if one of the records that a card has `pinned` is no longer as it was. `what` names it.
pub(crate) async fn require_unchanged(
    cx: &CallContext<'_>,
    pinned: &[(String, Pin)],
    what: &str,
) -> Result<(), Refusal> {
    let key_of = |(entity, pin): &(String, Pin)| (entity.clone(), pin.id.clone());
    fetch_all(cx, pinned.iter().map(key_of).collect()).await?;
    let read = lock(&cx.related.read);
    let holds = |pinned: &(String, Pin)| {
        let record = read.get(&key_of(pinned)).cloned().flatten();
        record.is_some_and(|record| pinned.1.check(Fetched::Found(record)).is_ok())
    };
    pinned.iter().all(holds).then_some(()).ok_or_else(|| changed(what))
}

async fn fetch_all(cx: &CallContext<'_>, mut keys: BTreeSet<Key>) -> Result<(), Refusal> {
    keys.retain(|key| !lock(&cx.related.read).contains_key(key));
    let fetch = |key: Key| async move {
        let wanted = Wanted::rows(1).and(&key.0, cx.catalog.quoted_fields(&key.0));
        let wanted = rows::for_judging(cx, &key.0, wanted);
        Ok::<_, Refusal>(match rows::fetch(cx, &key.0, &key.1, &wanted).await {
            Ok(Fetched::Found(record)) => (key, Some(record)),
            Ok(Fetched::Gone | Fetched::OutOfReach) => (key, None),
            // These could quote the id, which may be a hidden field's value.
            Err(it)
                if matches!(
                    it.code,
                    Code::InvalidValue | Code::NotFound | Code::ApplicationRefused
                ) =>
            {
                (key, None)
            }
            Err(refusal) => return Err(refusal),
        })
    };
    let read: Vec<_> = stream::iter(keys).map(fetch).buffered(READS_AT_ONCE).try_collect().await?;
    lock(&cx.related.read).extend(read);
    Ok(())
}
