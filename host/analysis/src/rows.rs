//! `[[rows]]`: which rows exist for a person.
//!
//! Any field may hold a list, and a test that keeps needs only one item to fit. So each such test
//! gets an item of its own, and only `hide` restricts the others.

use std::collections::BTreeMap;

use countersign_core::policy::{Facts, PinnedFields, Subject};
use serde_json::{Map, Value};

use crate::Scope;
use crate::candidate::{Candidate, Findings};
use crate::probe::Probe;
use crate::search::{Roles, Rule, Search, Work, escape};
use crate::settings::{Fact, RowEntry, Settings};
use crate::values::{Barred, keeps, put, spellings};

#[derive(PartialEq)]
struct RowTest<'a> {
    field: &'a str,
    wants: Wants<'a>,
}

#[derive(PartialEq)]
enum Wants<'a> {
    Attribute(&'a str),
    Fact(Fact),
    OneOf(&'a [Value]),
    NoneOf(&'a [Value]),
}

pub(crate) fn search(sides: [&[Settings]; 2], scope: Scope<'_>, work: &Work, found: &mut Findings) {
    let [old, new] = sides.map(|side| {
        let mut by_entity = BTreeMap::<_, Vec<_>>::new();
        for entry in side.iter().flat_map(|it| &it.rows) {
            by_entity.entry(entry.entity.as_str()).or_default().push(rule(entry));
        }
        by_entity
    });
    for (entity, rules) in &old {
        if scope.is_whole_catalog && scope.entity(entity).is_none() {
            continue;
        }
        let rivals = Vec::from_iter(new.get(entity).into_iter().flatten());
        for old in rules {
            let ended = escape(old, &rivals, work, |held, new| attempt(&old.test, new, held));
            let candidate = |(_, (subject, row)): (Roles, (Subject, PinnedFields))| {
                let probe = Probe::Row((*entity).into(), row);
                Candidate { subject, probe, is_hypothetical: false }
            };
            found.note(&format!("rows of {entity}"), ended.map(|it| it.map(candidate)));
        }
    }
}

fn rule(entry: &RowEntry) -> Rule<RowTest<'_>> {
    let wants = match (&entry.attribute, entry.equals, &entry.hide) {
        (Some(name), ..) => Wants::Attribute(name),
        (_, Some(fact), _) => Wants::Fact(fact),
        (.., Some(values)) => Wants::NoneOf(values),
        _ => Wants::OneOf(entry.keep.as_deref().unwrap_or_default()),
    };
    Rule { guard: entry.guard(), test: RowTest { field: &entry.field, wants } }
}

/// A person with the roles `held`, and a row that passes each `new` test and fails the `old` one.
fn attempt(
    old: &RowTest<'_>,
    new: &[&RowTest<'_>],
    held: &Roles,
) -> Search<(Subject, PinnedFields)> {
    let (mut id, mut facts) = (String::from("someone"), Facts::default());
    facts.roles.clone_from(held);
    // Each fact has a value of its own, so that it fits no other test.
    let mut value_of = |wants: &Wants<'_>| -> Option<Value> {
        Some(Value::from(match wants {
            Wants::Attribute(name) => {
                let value = facts.attributes.entry((*name).into());
                value.or_insert_with(|| format!("their {name}")).clone()
            }
            Wants::Fact(Fact::Person) => {
                id = "their id".into();
                id.clone()
            }
            Wants::Fact(Fact::Tenant) => facts.tenant.insert("their own tenant".into()).clone(),
            Wants::Fact(Fact::Role) => {
                facts.roles.insert("their own role".into());
                "their own role".into()
            }
            Wants::OneOf(_) | Wants::NoneOf(_) => return None,
        }))
    };
    value_of(&old.wants);

    let mut by_field = BTreeMap::from([(old.field, Vec::new())]);
    new.iter().for_each(|it| by_field.entry(it.field).or_default().push(&it.wants));
    let mut fields = Map::new();
    for (field, tests) in by_field {
        let hidden = tests.iter().flat_map(|it| match it {
            Wants::NoneOf(values) => *values,
            _ => &[][..],
        });
        let hidden = Vec::from_iter(hidden);
        let barred = Barred::of(hidden.iter().copied());
        let (mut items, avoided) = match old.wants {
            Wants::NoneOf(values) if field == old.field => match barred.lets_through(values)? {
                Some(value) => (vec![value], &[][..]),
                None => return Ok(None),
            },
            Wants::OneOf(values) if field == old.field => (Vec::new(), values),
            _ => (Vec::new(), &[][..]),
        };
        let lists = Vec::from_iter(tests.iter().filter_map(|it| match it {
            Wants::OneOf(values) => Some(*values),
            _ => None,
        }));
        for list in &lists {
            if items.iter().any(|it| keeps(list, it)) {
                continue;
            }
            let usable = list.iter().flat_map(|it| spellings(it, avoided));
            let usable = usable.filter(|it| !barred.has(it) && !keeps(avoided, it));
            // The best fits the most lists, and is no role of the person's.
            let best = usable.min_by_key(|item| {
                let is_role = item.as_str().is_some_and(|it| held.contains(it));
                (is_role, lists.iter().filter(|list| !keeps(list, item)).count())
            });
            let Some(item) = best else { return Ok(None) };
            items.push(item);
        }
        for value in tests.iter().filter_map(|it| value_of(it)) {
            if !items.contains(&value) {
                items.push(value);
            }
        }
        let value = match items.len() {
            0 => {
                let unwanted = || hidden.iter().copied().chain(avoided);
                Barred::of(unwanted()).other_than(unwanted().next())
            }
            1 => items.remove(0),
            _ => items.into(),
        };
        put(&mut fields, field, value);
    }
    Ok(Some((Subject::usual(&id, facts.into()), PinnedFields { id: "1".into(), fields })))
}
