use countersign_core::action::ActionKind;
use countersign_core::policy::{Treatment, Whitelist};
use rstest::rstest;

use super::*;
use crate::guests::{self, Guest, RULE, keep_each, text};

fn named(name: &str, component: Arc<[u8]>) -> Policy {
    SANDBOX.load(source(name, component)).unwrap()
}

fn standard_with(settings: Value) -> Policy {
    try_load(standard(), settings, json!({})).unwrap()
}

/// The answer of these policies, having checked that it is the same in every rotation, forwards and backwards.
fn in_any_order<Answer>(policies: &[Policy], ask: impl Fn(&PolicySet) -> Decided<Answer>) -> Answer
where
    Answer: PartialEq + std::fmt::Debug,
{
    let mut order = policies.to_vec();
    let answer = ask(&PolicySet::new(order.clone())).answer.unwrap();
    for _ in 0..2 {
        for _ in policies {
            order.rotate_left(1);
            assert_eq!(ask(&PolicySet::new(order.clone())).answer.unwrap(), answer);
        }
        order.reverse();
    }
    answer
}

/// Answers one item with the verdict's case number `case`.
fn judging(name: &str, case: u32) -> Policy {
    let verdict = format!("(call $five (i32.const {case}) {} {})", text(RULE), text("Not now."));
    named(name, Guest::new().runnability(&format!("(call $list {verdict} (i32.const 1))")).build())
}

#[test]
fn all_must_allow_and_hiding_outranks_refusing() {
    let [allows, hides, refuses] =
        [judging("allows", 0), judging("hides", 1), judging("refuses", 2)];
    let verdict = |policies: &[Policy]| in_any_order(policies, |set| judge(set, 1)).remove(0);

    assert_eq!(verdict(&[allows.clone(), judging("also", 0)]), Verdict::Allow);
    let refused = verdict(&[allows.clone(), refuses.clone()]);
    assert!(
        matches!(refused, Verdict::Refuse(by, said) if &*by.policy == "refuses" && said.plain() == "Not now.")
    );
    assert!(
        matches!(verdict(&[allows, hides, refuses]), Verdict::Hide(by) if &*by.policy == "hides")
    );
}

#[test]
fn one_refusal_of_a_call_is_enough() {
    let policies = [
        named("open", guests::allow_everything()),
        named("strict", guests::refusing_call_check("No.")),
    ];
    let verdict = in_any_order(&policies, check);
    let ruling = verdict.ruling().unwrap();
    assert_eq!(
        (&*ruling.policy, &*ruling.rule, &*ruling.reason.plain()),
        ("strict", RULE, "The guest says no.")
    );
}

#[test]
fn a_fault_is_not_outvoted() {
    let mut policies = vec![
        named("open", guests::allow_everything()),
        named("guest", guests::trapping_runnability()),
    ];
    for _ in 0..2 {
        assert!(matches!(
            fault(judge(&PolicySet::new(policies.clone()), 1)),
            FaultKind::Crashed(_)
        ));
        policies.reverse();
    }
}

#[test]
fn reserved_names_add_up() {
    let policies = [
        standard_with(json!({"reserved": {"names": ["sudo"]}})),
        standard_with(json!({"reserved": {"names": ["table"], "patterns": ["*_type"]}})),
        named("open", guests::allow_everything()),
    ];
    let process = Process::new("pay", "Pay");
    let reserved =
        in_any_order(&policies, |set| set.reserved_names(&anyone(), &[&process, &process]));
    assert_eq!(
        json!(reserved),
        json!(vec![json!({"names": ["sudo", "table"], "patterns": ["*_type"]}); 2])
    );
}

#[test]
fn whitelists_intersect_and_each_field_shows_least() {
    let policies = [
        standard_with(
            json!({"fields": {"customer": {"name": "cut:9", "email": "email", "phone": "show"}}}),
        ),
        standard_with(json!({"fields": {"customer": {"name": "cut:20", "email": "last:4"}}})),
        named("open", guests::allow_everything()),
    ];
    let expected = [("name".into(), Treatment::Cut(9)), ("email".into(), Treatment::Set)];
    assert_eq!(
        in_any_order(&policies, |set| set.whitelist(&anyone(), &customer())),
        Whitelist::from_iter(expected)
    );
}

#[rstest]
#[case::no_policy(PolicySet::default())]
#[case::none_with_an_opinion(alone(guests::endless_call_check()))]
fn nothing_is_offered_unless_a_policy_offers_it(#[case] policies: PolicySet) {
    let tool =
        Item::Tool { name: "list_customers", action: ActionKind::Read, entity: Some("customer") };
    let decided =
        policies.runnability(&anyone(), &[tool, Item::Process(&Process::new("pay", "Pay"))]);
    assert!(matches!(decided.answer.unwrap()[..], [Verdict::Hide(_), Verdict::Hide(_)]));
    assert_eq!(decided.runs, []);
    assert_eq!(policies.whitelist(&anyone(), &customer()).answer, Ok(Whitelist::default()));
}

#[test]
fn a_policy_without_a_decision_has_no_objection_to_it() {
    let policies =
        [named("open", guests::allow_everything()), named("calls", guests::endless_call_check())];
    assert_eq!(in_any_order(&policies, |set| judge(set, 1)), [Verdict::Allow]);
    assert_eq!(
        in_any_order(&policies, |set| set.whitelist(&anyone(), &customer())).iter().count(),
        3
    );
}

#[test]
fn a_policy_cannot_keep_an_undeclared_field_or_invent_a_treatment() {
    let whitelist = |body: String| {
        alone(Guest::new().whitelist(&body).build()).whitelist(&anyone(), &customer())
    };
    let keep =
        |field| format!("(call $list (call $four {} {}) (i32.const 1))", text(field), text("show"));

    assert_eq!(whitelist(keep("name")).answer.unwrap().get("name"), Some(Treatment::Show));
    let undeclared =
        FaultKind::Malformed("it keeps a field that the connector does not declare".into());
    assert_eq!(fault(whitelist(keep("salary"))), undeclared);
    let invented = FaultKind::Malformed("it names a treatment that does not exist".into());
    assert_eq!(fault(whitelist(keep_each("raw", 0))), invented);
}
