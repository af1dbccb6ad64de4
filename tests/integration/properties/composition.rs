//! Policies in any number and order give what the manual says that they give together.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_core::policy::{Call, Item, Subject, Treatment, Verdict};
use countersign_sandbox::{Policy, PolicySet, PolicySource, builtin};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Map, json};

use super::for_any;
use crate::desk::Desk;
use crate::guests;
use crate::sandbox::{SANDBOX, source, subject};

const PROCESSES: [&str; 3] = ["close_tickets", "delete_tickets", "edit_ticket"];
const FIELDS: [&str; 3] = ["title", "email", "cost"];

/// The settings of one standard policy.
#[derive(Clone, Debug)]
struct Rules {
    reviewed: Vec<&'static str>,
    reserved: Vec<&'static str>,
    /// For each of [`FIELDS`].
    treatments: [Option<Treatment>; 3],
    most: u32,
}

fn rules() -> impl Strategy<Value = Rules> {
    let treatment = prop_oneof![
        3 => select(&[Treatment::Show, Treatment::Email, Treatment::Set][..]),
        2 => (1..9_u32).prop_map(Treatment::Cut),
        2 => (1..9_u32).prop_map(Treatment::Last),
    ];
    (
        subsequence(&PROCESSES[..], 1..=3),
        subsequence(&["sudo", "table", "user"][..], 0..=2),
        prop::array::uniform3(prop::option::weighted(0.85, treatment)),
        5..20_u32,
    )
        .prop_map(|(reviewed, reserved, treatments, most)| Rules {
            reviewed,
            reserved,
            treatments,
            most,
        })
}

/// One to four policies, each with the name of its place, and the same in another order.
fn two_orders() -> impl Strategy<Value = [Vec<(usize, Rules)>; 2]> {
    prop::collection::vec(rules(), 1..=4).prop_flat_map(|rules| {
        let named = Just(Vec::from_iter(rules.into_iter().enumerate()));
        [named.clone().prop_shuffle(), named.prop_shuffle()]
    })
}

fn load((place, rules): &(usize, Rules)) -> Policy {
    let fields = FIELDS.into_iter().zip(rules.treatments);
    let fields = fields.filter_map(|(name, it)| Some((name.into(), it?.to_string().into())));
    let settings = json!({
        "reviewed": rules.reviewed,
        "writable": ["ticket"],
        "reserved": {"names": rules.reserved},
        "fields": {"ticket": Map::from_iter(fields)},
        "limits": [{"process": "pay", "input": "/amount", "max": rules.most}],
    });
    let standard = source(&format!("policy-{place}"), builtin("standard").unwrap().into());
    SANDBOX.load(PolicySource { settings, ..standard }).unwrap()
}

fn guest(component: Arc<[u8]>) -> Policy {
    SANDBOX.load(source("guest", component)).unwrap()
}

fn editor() -> Subject {
    subject(json!({"permissions": ["tickets.edit"]}))
}

fn payment(amount: u32) -> Call {
    let arguments = json!({"amount": amount});
    let call = json!({"kind": "process", "name": "pay", "arguments": arguments, "records": []});
    serde_json::from_value(call).unwrap()
}

/// The manual's rule: the shorter cut wins, and a mask with anything else but `show` gives `set`.
fn least(mut treatments: Vec<Treatment>) -> Treatment {
    use Treatment::{Cut, Set, Show};
    treatments.retain(|it| *it != Show);
    let cut = treatments.iter().filter_map(|it| if let Cut(n) = it { Some(*n) } else { None });
    match treatments.iter().find(|it| it.is_mask()) {
        Some(mask) if treatments.iter().all(|it| it == mask) => *mask,
        Some(_) => Set,
        None => cut.min().map_or(Show, Cut),
    }
}

#[test]
fn any_policies_in_any_order_allow_only_what_each_allows() {
    let (catalog, editor) = (Desk::new().state().catalog.clone(), editor());
    let processes = PROCESSES.map(|name| catalog.process(name).unwrap());
    let open = guest(guests::allow_everything());
    let answers = |policies: Vec<Policy>, amount| {
        let set = PolicySet::new(policies);
        (
            set.runnability(&editor, &processes.map(Item::Process)).answer.unwrap(),
            set.reserved_names(&editor, &processes[..1]).answer.unwrap().remove(0),
            set.whitelist(&editor, catalog.entity("ticket").unwrap()).answer.unwrap(),
            set.call_check(&editor, &payment(amount)).answer.unwrap(),
        )
    };
    for_any(48, (two_orders(), 0..20_u32), |([first, second], amount)| {
        let answered = answers(first.iter().map(load).collect(), amount);

        // Neither the order, nor a repeat, nor one that allows everything changes any answer.
        let others = second.iter().chain(&first[..1]).map(load).chain([open.clone()]);
        assert_eq!(answers(others.collect(), amount), answered);

        let (verdicts, reserved, whitelist, call) = answered;
        let each = || first.iter().map(|(_, rules)| rules);
        for (process, verdict) in PROCESSES.iter().zip(verdicts) {
            assert_eq!(verdict == Verdict::Allow, each().all(|it| it.reviewed.contains(process)));
        }
        let names = each().flat_map(|it| &it.reserved).map(ToString::to_string);
        assert_eq!(reserved.names, BTreeSet::from_iter(names));
        for (place, field) in FIELDS.into_iter().enumerate() {
            let kept: Option<Vec<_>> = each().map(|it| it.treatments[place]).collect();
            assert_eq!(whitelist.get(field), kept.map(least), "{field}");
        }
        assert!(whitelist.iter().all(|(field, _)| FIELDS.contains(&field)));
        assert_eq!(call == Verdict::Allow, each().all(|it| amount <= it.most));
    });
}

#[test]
fn a_fault_at_any_place_among_any_policies_leaves_no_answer() {
    let faulty = guest(guests::Guest::new().call_check("unreachable").build());
    let place = any::<prop::sample::Index>();
    for_any(16, (two_orders(), place, 0..20_u32), |([rules, _], place, amount)| {
        let mut policies: Vec<_> = rules.iter().map(load).collect();
        policies.insert(place.index(rules.len() + 1), faulty.clone());

        let decided = PolicySet::new(policies).call_check(&editor(), &payment(amount));

        assert_eq!(&*decided.answer.unwrap_err().policy, "guest");
    });
}
