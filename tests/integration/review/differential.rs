//! The exact comparison against the sandbox itself: on random pairs of settings and many questions,
//! it never passes a pair under which some question gets a wider answer.

use std::cell::Cell;
use std::collections::BTreeMap;

use countersign_analysis::{Scope, compare};
use countersign_core::action::ActionKind;
use countersign_core::catalog::{Catalog, Entity, Field, Process};
use countersign_core::policy::{
    Call, CardChange, Facts, Item, OtherChanges, PinnedFields, RelatedRecord, Requirements,
    Subject, Verdict,
};
use countersign_core::redact::Redactor;
use countersign_core::view::View;
use countersign_gateway::tooling::START;
use countersign_policy::{PolicySet, budgets_of};
use fastrand::Rng;
use jiff::SignedDuration;
use proptest::prelude::{Strategy, any};
use rstest::rstest;
use serde_json::{Map, Value, json};

use super::exact::standard;
use crate::properties::for_any;

const ROLES: [&str; 3] = ["a", "b", "c"];
const PROFILES: [&str; 3] = ["interactive", "scheduled", "kiosk"];
const PATTERNS: [&str; 10] = ["a*", "*b", "a*b", "*a*", "ab", "AB*", "b", "*", "*ab*", "a*a*"];
const KEYS: [&str; 8] = ["ab", "aB", "a_b", "A-b", "a*", "*_b", "*B", "b"];
const TREATMENTS: [&str; 8] =
    ["show", "cut:5", "cut:9", "last:2", "last:4", "email", "set", "hide"];
const TEXTS: &str = " 1 2 123 124 1234 2234 12345 22345 1234567 1234568 abcdefghij1@x.org abcdefghij2@x.org abcdefghij1@y.org abcdefghij1@x.com";
const VALUES: &str =
    r#"["open", "Open", "on hold", "on_hold", "7", 7, 7.0, true, "true", null, "a"]"#;

#[derive(Clone, Copy, Debug)]
enum Topic {
    Processes,
    Reserved,
    Restricted,
    Fields,
    Rows,
    Limits,
    Hours,
    Windows,
    Approvals,
}

/// One entry of the settings, as three seeds: for whom it is, what it tests, and against what.
#[derive(Clone, Copy)]
struct Entry {
    seeds: [u64; 3],
    /// Whether a second instance of `standard` has it.
    is_apart: bool,
}

fn pick<T: Clone>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())].clone()
}

fn some<T: Clone>(rng: &mut Rng, all: &[T]) -> Vec<T> {
    (0..rng.usize(1..=2)).map(|_| pick(rng, all)).collect()
}

fn values() -> Vec<Value> {
    serde_json::from_str(VALUES).unwrap()
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

/// `entry` with each of `lists` as a key, one time in three.
fn guarded(rng: &mut Rng, mut entry: Value, lists: [(&str, &[&str]); 2]) -> Value {
    for (key, names) in lists {
        if rng.u8(..3) == 0 {
            entry[key] = json!(some(rng, names));
        }
    }
    entry
}

fn limit(topic: Topic, test: &mut Rng, value: &mut Rng) -> Value {
    let input = pick(test, &["/x", "/x", "/y"]);
    let amount = pick(value, &[json!(0), json!(2), json!(4.5), json!("5"), json!(9)]);
    let choice = match topic {
        Topic::Hours => 7,
        Topic::Windows => pick(test, &[0, 8, 8, 8]),
        _ => test.u8(..7),
    };
    let mut entry = match choice {
        0 | 1 => json!({"input": input, "max": amount}),
        2 => json!({"input": input, "max_sum": amount}),
        3 => json!({"max_records": value.u8(..4)}),
        4 => json!({"input": input, "max_field": pick(value, &["/f", "/g"])}),
        5 | 6 => {
            json!({"field": pick(test, &["/f", "/h", "/h"]), "refuse": some(value, &values())})
        }
        7 => {
            let zone = pick(test, &["UTC", "Europe/London", "Europe/Berlin", "America/New_York"]);
            let (from, to) = (
                pick(value, &["00:00", "08:00", "09:00", "22:00"]),
                pick(value, &["06:00", "17:00", "18:00", "24:00"]),
            );
            let mut hours = json!({"from": from, "to": to, "zone": zone});
            if test.bool() {
                hours["days"] = json!(some(test, &["mon", "tue", "sun"]));
            }
            json!({"hours": hours})
        }
        _ => {
            json!({"input": "/x", "max_sum": amount, "window": pick(test, &["1h", "90m", "2h", "3h"])})
        }
    };
    if (4..7).contains(&choice) && test.u8(..3) == 0 {
        entry["related"] = "owner".into();
    }
    entry["process"] = "pay".into();
    entry
}

fn approval(test: &mut Rng, value: &mut Rng) -> Value {
    let mut entry = match test.u8(..6) {
        0 => json!({"passkey": true}),
        1 => json!({"role": "f", "passkey": value.bool()}),
        2 => json!({"role": "g"}),
        _ => json!({"role": "f"}),
    };
    entry["input"] = pick(test, &["/x", "/x", "/y"]).into();
    if value.u8(..4) > 0 {
        entry["above"] = pick(value, &[json!(-1), json!(0), json!(2), json!(4.5), json!("5")]);
    }
    entry["process"] = "pay".into();
    entry
}

fn write(topic: Topic, entry: Entry, settings: &mut Value) {
    let [mut whom, mut test, mut value] = entry.seeds.map(Rng::with_seed);
    let (whom, test, value) = (&mut whom, &mut test, &mut value);
    let by_role = [("roles", &ROLES[..]), ("unless_roles", &ROLES[..])];
    match topic {
        Topic::Processes => {
            let (key, names): (_, &[&str]) = match test.u8(..6) {
                0 | 1 => ("reviewed", &["ab", "b", "audit", "ba"]),
                2 | 3 => ("writable", &["aa", "b", "role"]),
                4 => ("barred", &PATTERNS),
                _ => ("unbarred", &["audit*", "role"]),
            };
            push(&mut settings[key], pick(value, names).into());
        }
        Topic::Reserved => {
            let list = pick(test, &["names", "patterns"]);
            push(&mut settings["reserved"][list], pick(value, &KEYS).into());
        }
        Topic::Restricted => {
            let kind = pick(test, &["tool", "resource", "resource"]);
            let entry = json!({"kind": kind, "names": some(value, &PATTERNS)});
            let lists = [("roles", &ROLES[..]), ("profiles", &PROFILES[..2])];
            push(&mut settings["restricted"], guarded(whom, entry, lists));
        }
        Topic::Fields => {
            let table = if whom.u8(..3) == 0 {
                settings
            } else {
                &mut settings["roles"][pick(whom, &ROLES)]
            };
            table["fields"]["order"][pick(test, &["f", "f", "g"])] =
                pick(value, &TREATMENTS).into();
        }
        Topic::Rows => {
            let mut entry = json!({"entity": "order", "field": pick(test, &["/f", "/f", "/g"])});
            match test.u8(..6) {
                0 => entry["attribute"] = pick(value, &["p", "q"]).into(),
                1 => entry["equals"] = pick(value, &["person", "tenant", "role"]).into(),
                2 | 3 => entry["keep"] = some(value, &values()).into(),
                _ => entry["hide"] = some(value, &values()).into(),
            }
            push(&mut settings["rows"], guarded(whom, entry, by_role));
        }
        Topic::Approvals if test.u8(..4) > 0 => {
            let mut entry = approval(test, value);
            if whom.bool() {
                entry["unless_roles"] = json!(some(whom, &ROLES));
            }
            push(&mut settings["approvals"], entry);
        }
        Topic::Limits | Topic::Hours | Topic::Windows | Topic::Approvals => {
            push(&mut settings["limits"], guarded(whom, limit(topic, test, value), by_role));
        }
    }
}

fn settings(topic: Topic, entries: &[Entry]) -> Vec<Value> {
    let mut all =
        vec![json!({"reviewed": ["pay"]}); 1 + usize::from(entries.iter().any(|it| it.is_apart))];
    entries.iter().for_each(|it| write(topic, *it, &mut all[usize::from(it.is_apart)]));
    all
}

/// Some entries, and the same after one or two edits.
fn pair(rng: &mut Rng) -> [Vec<Entry>; 2] {
    let fresh =
        |rng: &mut Rng| Entry { seeds: [(); 3].map(|()| rng.u64(..)), is_apart: rng.u8(..20) == 0 };
    let old = Vec::from_iter((0..rng.usize(2..=4)).map(|_| fresh(rng)));
    let mut new = old.clone();
    for _ in 0..rng.usize(1..=2) {
        let (index, seed) = (rng.usize(..new.len()), rng.usize(..3));
        let mut varied = new[index];
        varied.seeds[seed] = rng.u64(..);
        match rng.u8(..6) {
            0 => new.push(fresh(rng)),
            1 => new.push(varied),
            2 => drop(new.remove(index)),
            _ => new[index] = varied,
        }
    }
    rng.shuffle(&mut new);
    [old, new]
}

fn person(roles: u8, rng: &mut Rng) -> Subject {
    let mut facts = Facts::default();
    let held = ROLES.iter().enumerate().filter(|(index, _)| (roles >> index) & 1 == 1);
    facts.roles.extend(held.map(|(_, role)| role.to_string()));
    let mut text = || pick(rng, &["open", "7", "a", "zz"]).to_owned();
    facts.tenant = Some(text());
    facts.attributes.extend([("p".into(), text()), ("q".into(), text())]);
    Subject::usual(&text(), facts.into()).at(START)
}

/// Every text of one to `most` of these characters.
fn texts(characters: &str, most: usize) -> Vec<String> {
    let longer = |all: &Vec<String>| {
        Some(
            all.iter()
                .flat_map(|it| characters.chars().map(move |end| format!("{it}{end}")))
                .collect(),
        )
    };
    std::iter::successors(Some(vec![String::new()]), longer).skip(1).take(most).flatten().collect()
}

fn object(rng: &mut Rng, keys: &[&str], all: &[Value]) -> Map<String, Value> {
    let each = keys.iter().filter_map(|&key| match rng.u8(..12) {
        0 => None,
        1 | 2 => Some((key.to_owned(), some(rng, all).into())),
        _ => Some((key.to_owned(), pick(rng, all))),
    });
    each.collect()
}

fn field_values() -> Vec<Value> {
    let more = json!([" 7", "OPEN", "zz", "b", 0, 3, 20, 20, 20, false]);
    [values(), more.as_array().unwrap().clone()].concat()
}

fn change(rng: &mut Rng) -> Call {
    let amounts = json!([-1, 0, 0, 0, 0, 1, 2, 2.5, 4.5, "4.75", 5, 8, 10, "much"]);
    let (all, keys) = (field_values(), ["f", "g", "h"]);
    let (own, fields) = (object(rng, &keys, &all), Some(object(rng, &keys, &all)));
    let record = |id: u8| PinnedFields { id: id.to_string(), fields: own.clone() };
    let owner = RelatedRecord { of: None, entity: "owner".into(), id: Some("1".into()), fields };
    Call {
        kind: "process".into(),
        name: "pay".into(),
        arguments: object(rng, &["x", "y"], amounts.as_array().unwrap()),
        records: (0..pick(rng, &[0, 1, 1, 1, 1, 2, 3, 4])).map(record).collect(),
        related: [("owner".into(), vec![owner; rng.usize(..2)])].into(),
        ..Call::default()
    }
}

/// Each change of a card, with the others that it can look up.
fn beside_each_other(card: &[Call]) -> Vec<Call> {
    let as_other = |it: &Call| CardChange {
        process: it.name.clone(),
        entity: None,
        arguments: it.arguments.clone(),
        ids: it.records.iter().map(|it| it.id.clone()).collect(),
    };
    let each = card.iter().enumerate().map(|(own, call)| {
        let others = card.iter().enumerate().filter(|it| it.0 != own).map(|it| as_other(it.1));
        Call { others: OtherChanges::Known(others.collect()), ..call.clone() }
    });
    each.collect()
}

fn allows(side: &PolicySet, subject: &Subject, call: &Call) -> bool {
    side.call_check(subject, call).answer.unwrap() == Verdict::Allow
}

/// Whether `card` can go ahead without each role in turn, and without a passkey.
fn goes_without(side: &PolicySet, subject: &Subject, card: &[Call]) -> [bool; 3] {
    if !card.iter().all(|call| allows(side, subject, call)) {
        return [false; 3];
    }
    let each = card.iter().map(|call| side.approval(subject, call).answer.unwrap());
    let needs = each.fold(Requirements::default(), Requirements::and);
    [!needs.roles().contains("f"), !needs.roles().contains("g"), !needs.passkey()]
}

fn card(rng: &mut Rng) -> Vec<Call> {
    beside_each_other(&Vec::from_iter((0..pick(rng, &[1, 1, 1, 2])).map(|_| change(rng))))
}

fn order() -> Entity {
    Entity::new("order", ["f", "g"].map(|it| Field::new(it, "text")).into())
}

/// Whether a person's cards, each with its minute and amount, all pass.
fn allows_history(side: &PolicySet, subject: &Subject, history: &[(i64, Value)]) -> bool {
    let budgets = budgets_of(side.policies());
    let mut spent = BTreeMap::new();
    history.iter().all(|(minute, amount)| {
        let (time, inputs) =
            (START + SignedDuration::from_mins(*minute), json!({"x": amount, "y": 0}));
        let fits =
            budgets.iter().enumerate().filter(|it| it.1.covers(subject)).all(|(index, it)| {
                let sum = spent.entry((index, it.window_start(time))).or_insert(0);
                *sum += it.amount_in(&inputs).unwrap();
                *sum <= it.limit
            });
        let arguments = inputs.as_object().unwrap().clone();
        let call =
            Call { kind: "process".into(), name: "pay".into(), arguments, ..Call::default() };
        fits && allows(side, subject, &call)
    })
}

/// What `side` answers to the questions that `seed` gives: whether each is allowed.
fn answers(topic: Topic, side: &PolicySet, seed: u64) -> Vec<bool> {
    let rng = &mut Rng::with_seed(seed);
    let mut allowed = Vec::new();
    let offered = |subject: &Subject, items: &[Item<'_>]| {
        side.runnability(subject, items).answer.unwrap().into_iter().map(|it| it == Verdict::Allow)
    };
    let people = if matches!(topic, Topic::Processes | Topic::Reserved) { 0..1 } else { 0..8 };
    for roles in people {
        let subject = person(roles, rng);
        match topic {
            Topic::Processes => {
                let mut all = Vec::new();
                for name in texts("abz", 3).into_iter().chain(["audit".into(), "role".into()]) {
                    for entity in [None, Some("aa"), Some("b"), Some("role")] {
                        let mut process = Process::new(name.as_str(), "");
                        *(if rng.bool() { &mut process.entity } else { &mut process.creates }) =
                            entity.map(Into::into);
                        all.push(process.clone());
                        process.builtin = Some("bulk_edit".into());
                        all.push(process);
                    }
                }
                allowed.extend(offered(&subject, &Vec::from_iter(all.iter().map(Item::Process))));
            }
            Topic::Reserved => {
                let reserved = side.reserved_names(&subject, &[&Process::new("pay", "")]);
                let reserved = reserved.answer.unwrap().remove(0);
                allowed.extend(texts("aAbB_-*z", 3).iter().map(|it| !reserved.holds(it)));
            }
            Topic::Restricted => {
                let names = texts("abz", 3);
                let tools = names.iter().map(|name| Item::Tool {
                    name,
                    action: ActionKind::Read,
                    entity: None,
                });
                let items = Vec::from_iter(tools.chain(names.iter().map(|it| Item::Resource(it))));
                for profile in PROFILES {
                    allowed.extend(offered(
                        &Subject { profile: profile.into(), ..subject.clone() },
                        &items,
                    ));
                }
            }
            Topic::Fields => {
                let whitelist = side.whitelist(&subject, &order()).answer.unwrap();
                let (order, redactor) = (order(), Redactor::default());
                let view = View::new(&order, &whitelist);
                for field in ["f", "g"] {
                    // Whether it is there, and whether each two values can be told apart.
                    let all = TEXTS.split(' ').map(|it| view.show(field, &it.into(), &redactor));
                    let all = Vec::from_iter(all);
                    allowed.push(all[0].is_some());
                    allowed.extend(all.iter().flat_map(|a| all.iter().map(move |b| a != b)));
                }
            }
            Topic::Rows => {
                let all = field_values();
                let row = |id: u8| PinnedFields {
                    id: id.to_string(),
                    fields: object(rng, &["f", "g"], &all),
                };
                let rows = Vec::from_iter((0..100).map(row));
                let verdicts = side.row_filter(&subject, "order", &rows).answer.unwrap();
                let verdicts = verdicts.unwrap_or_else(|| vec![Verdict::Allow; rows.len()]);
                allowed.extend(verdicts.into_iter().map(|it| it == Verdict::Allow));
            }
            Topic::Limits => allowed
                .extend((0..20).map(|_| card(rng).iter().all(|call| allows(side, &subject, call)))),
            Topic::Approvals => {
                allowed.extend((0..12).flat_map(|_| goes_without(side, &subject, &card(rng))));
            }
            Topic::Hours => allowed.extend((0..20).map(|_| {
                let (week, day, hour) =
                    (rng.i64(..).rem_euclid(52), pick(rng, &[0, 1, 5, 6, 7]), rng.i64(0..24));
                let time = START + SignedDuration::from_hours((week * 7 + day) * 24 + hour);
                allows(side, &subject.clone().at(time), &change(rng))
            })),
            Topic::Windows => allowed.extend((0..8).map(|_| {
                let mut minute = rng.i64(0..360);
                let history = Vec::from_iter((0..rng.usize(1..=3)).map(|_| {
                    minute += rng.i64(0..70);
                    (
                        minute,
                        pick(
                            rng,
                            &[json!(0.5), json!(2), json!(2), json!(4.5), json!(5), json!(9)],
                        ),
                    )
                }));
                allows_history(side, &subject, &history)
            })),
        }
    }
    allowed
}

#[rstest]
#[case(Topic::Processes, 20)]
#[case(Topic::Reserved, 30)]
#[case(Topic::Restricted, 20)]
#[case(Topic::Fields, 40)]
#[case(Topic::Rows, 30)]
#[case(Topic::Limits, 40)]
#[case(Topic::Hours, 20)]
#[case(Topic::Windows, 20)]
#[case(Topic::Approvals, 30)]
fn the_diff_never_passes_settings_under_which_some_call_widens_and_is_rarely_undecided(
    #[case] topic: Topic,
    #[case] pairs: u32,
) {
    let [passed, wider, seen_wider, undecided] = [(); 4].map(|()| Cell::new(0));
    let count = |counter: &Cell<u32>| counter.set(counter.get() + 1);
    let catalog = Catalog::new(vec![order()], Vec::new(), Vec::new());
    let catalog = matches!(topic, Topic::Fields).then_some(&catalog);
    for_any(pairs, any::<u64>().no_shrink(), |seed| {
        let written = pair(&mut Rng::with_seed(seed)).map(|it| settings(topic, &it));
        let sides = written.each_ref().map(|it| standard(it));
        let answers = sides.each_ref().map(|side| answers(topic, side, seed));
        for (old, new) in [(0, 1), (1, 0)] {
            let widens = answers[old].iter().zip(&answers[new]).any(|(old, new)| *new && !old);
            let found =
                compare(&sides[old], &sides[new], Scope { catalog, ..Scope::any(START) }).unwrap();
            if !found.widenings.is_empty() {
                count(&wider);
                seen_wider.set(seen_wider.get() + u32::from(widens));
            } else if !found.doubts.is_empty() {
                println!("{} → {}: {found:?}", json!(written[old]), json!(written[new]));
                count(&undecided);
            } else {
                assert!(!widens, "passed {} → {}", json!(written[old]), json!(written[new]));
                count(&passed);
            }
        }
    });

    let [passed, wider, seen_wider, undecided] =
        [passed, wider, seen_wider, undecided].map(Cell::into_inner);
    let all = passed + wider + undecided;
    let counts = format!(
        "{topic:?}: {passed} passed, {wider} wider ({seen_wider} seen), {undecided} undecided"
    );
    println!("{counts}");
    assert!(undecided * 20 <= all, "{counts}");
    // Otherwise the pairs or the questions would be too poor to show anything.
    assert!(passed * 8 >= all && wider * 8 >= all && seen_wider * 2 >= wider, "{counts}");
}
