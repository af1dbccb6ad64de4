use std::thread;

use rstest::rstest;

use super::*;
use crate::guests::{self, ALLOW, ALLOW_EACH, Guest, RULE, text};

/// Instructions that do `work` so many times.
fn repeat(times: &str, work: &str) -> String {
    format!(
        "(loop $again {work}
           (local.set $i (i32.add (local.get $i) (i32.const 1)))
           (br_if $again (i32.lt_u (local.get $i) {times})))"
    )
}

/// Asks for more pages, and allows whether it got them or not.
fn growing(pages: u32) -> Arc<[u8]> {
    Guest::new().call_check(&format!("(drop (memory.grow (i32.const {pages}))) {ALLOW}")).build()
}

#[test]
fn fuel_grows_with_the_number_of_items() {
    let busy = repeat("(i32.mul (local.get $count) (i32.const 100))", "");
    let guest = Guest::new().runnability(&format!("{busy} {ALLOW_EACH}")).build();
    let scaled =
        judge(&limited(guest.clone(), json!({"fuel": 10_000, "fuel_per_item": 2_000})), 500);
    assert_eq!(scaled.runs[0].fuel_limit, 1_010_000);
    assert_eq!(scaled.answer.unwrap(), vec![Verdict::Allow; 500]);
    assert_eq!(
        fault(judge(&limited(guest, json!({"fuel": 10_000, "fuel_per_item": 0})), 500)),
        FaultKind::Fuel
    );
}

#[test]
fn look_ups_cost_fuel_by_the_byte() {
    let asking = |bytes: u32| {
        let look_up = format!("(drop (call $has-role (i32.const 2048) (i32.const {bytes})))");
        let guest = Guest::new().looks_up("has-role", "(param i32 i32) (result i32)");
        let guest = guest.call_check(&format!("{} {ALLOW}", repeat("(i32.const 100)", &look_up)));
        check(&limited(guest.build(), json!({"fuel": 100_000})))
    };
    assert!(asking(0).runs[0].fuel > 100 * 200);
    assert_eq!(asking(10).runs[0].fuel - asking(0).runs[0].fuel, 100 * 10);
    assert_eq!(fault(asking(1000)), FaultKind::Fuel);
}

#[test]
fn the_deadline_stops_what_fuel_does_not() {
    let policies =
        limited(guests::endless_call_check(), json!({"fuel": u64::MAX, "deadline_ms": 200}));
    assert_eq!(fault(check(&policies)), FaultKind::Deadline);
}

#[test]
fn the_deadline_holds_for_decisions_that_run_at_once() {
    let policies =
        limited(guests::endless_call_check(), json!({"fuel": u64::MAX, "deadline_ms": 200}));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(fault(check(&policies)), FaultKind::Deadline));
        }
    });
}

#[test]
fn the_deadline_holds_after_its_clock_has_slept() {
    let limits = serde_json::from_value(json!({"fuel": u64::MAX, "deadline_ms": 200})).unwrap();
    let own = Sandbox::new(SandboxOptions::default()).unwrap();
    let policy =
        own.load(PolicySource { limits, ..source("guest", guests::endless_call_check()) }).unwrap();
    drop(own);
    thread::sleep(std::time::Duration::from_millis(100));
    assert_eq!(fault(check(&PolicySet::new(vec![policy]))), FaultKind::Deadline);
}

#[rstest]
#[case::given_less(json!({"memory_bytes": 1 << 20}), 16)]
#[case::given_more(json!({"memory_bytes": 48 << 20}), 768)]
fn memory_ends_exactly_at_its_limit(#[case] limits: Value, #[case] pages: u32) {
    let within = check(&limited(growing(pages - 1), limits.clone()));
    assert_eq!(within.answer, Ok(Verdict::Allow));
    assert_eq!([within.runs[0].memory, within.runs[0].memory_limit], [u64::from(pages) << 16; 2]);
    assert_eq!(fault(check(&limited(growing(pages), limits))), FaultKind::Memory);
}

#[test]
fn a_table_cannot_stand_in_for_memory() {
    let growing = |elements: u32| {
        let body = format!("(drop (table.grow (ref.null func) (i32.const {elements}))) {ALLOW}");
        check(&alone(Guest::new().with("(table 0 funcref)").call_check(&body).build()))
    };
    assert_eq!(growing(100).answer, Ok(Verdict::Allow));
    assert_eq!(fault(growing(1_000_000)), FaultKind::Memory);
}

#[test]
fn deep_recursion_reaches_the_stack_limit() {
    let descending = |depth: u32| {
        let descend = "(func $descend (param i32) (if (local.get 0) (then (call $descend (i32.sub (local.get 0) (i32.const 1))))))";
        let guest = Guest::new()
            .with(descend)
            .call_check(&format!("(call $descend (i32.const {depth})) {ALLOW}"));
        check(&alone(guest.build()))
    };
    assert_eq!(descending(100).answer, Ok(Verdict::Allow));
    assert_eq!(fault(descending(1_000_000)), FaultKind::Stack);
}

#[test]
fn a_question_over_the_input_limit_is_not_asked() {
    let policies = limited(guests::allow_everything(), json!({"input_bytes": 10_000}));
    let asking = |bytes| policies.call_check(&anyone(), &call(json!({"note": "x".repeat(bytes)})));
    assert_eq!(asking(9_000).answer, Ok(Verdict::Allow));
    assert_eq!(asking(10_000).runs[0].fuel, 0);
    assert_eq!(fault(asking(10_000)), FaultKind::InputSize);
}

#[test]
fn a_list_has_the_answer_limit_for_each_hundred_answers() {
    let name = "x".repeat(500);
    let policy = try_load(
        standard(),
        json!({"reserved": {"names": [name]}}),
        json!({"answer_bytes": 40_000}),
    );
    let (policies, process) = (PolicySet::new(vec![policy.unwrap()]), Process::new("pay", "Pay"));
    let asking = |processes| policies.reserved_names(&anyone(), &vec![&process; processes]);
    assert_eq!(fault(asking(100)), FaultKind::AnswerSize);
    assert_eq!(asking(101).answer.unwrap().len(), 101);
    assert_eq!(fault(asking(200)), FaultKind::AnswerSize);
}

#[test]
fn a_trap_is_a_fault_and_the_next_call_works() {
    let body =
        format!("(if (i32.eq (local.get $count) (i32.const 2)) (then unreachable)) {ALLOW_EACH}");
    let policies = alone(Guest::new().runnability(&body).build());
    // More faults than the pool has slots, in case one were to keep its slot.
    for _ in 0..40 {
        assert_eq!(fault(judge(&policies, 2)), FaultKind::Crashed("it panicked or aborted".into()));
        assert_eq!(judge(&policies, 1).answer.unwrap(), [Verdict::Allow]);
    }
}

#[rstest]
#[case::unknown_rule(format!("(call $refuse {} {})", text("other"), text("")), "cites a rule")]
#[case::unknown_case("(call $list (i32.const 2) (i32.const 0))".into(), "not a value")]
#[case::outside_memory("(i32.const 0x7fff0000)".into(), "not a value")]
#[case::not_utf8(
    format!("(i32.store (i32.const 0) (i32.const -1)) (call $refuse {} (i32.const 0) (i32.const 4))", text(RULE)),
    "not a value"
)]
fn a_malformed_answer_is_a_fault(#[case] body: String, #[case] how: &str) {
    let kind = fault(check(&alone(Guest::new().call_check(&body).build())));
    assert!(matches!(&kind, FaultKind::Malformed(said) if said.contains(how)), "{kind}");
}

#[rstest]
fn a_list_with_too_few_or_too_many_answers_is_a_fault(#[values(0, 2)] answers: u32) {
    let body = format!("(call $zeroes (i32.const {answers}) (i32.const 20))");
    let policies = alone(Guest::new().runnability(&body).reserved_names(&body).build());
    let expected = FaultKind::Malformed(format!("it holds {answers} answers to 1 questions"));
    assert_eq!(fault(judge(&policies, 1)), expected);
    assert_eq!(fault(policies.reserved_names(&anyone(), &[&Process::new("pay", "Pay")])), expected);
}

#[test]
fn decisions_wait_for_an_instance_when_the_pool_is_full() {
    // With so much memory each, the pool has two slots.
    let busy = Guest::new().call_check(&format!("{} {ALLOW}", repeat("(i32.const 2000000)", "")));
    let policies = limited(busy.build(), json!({"memory_bytes": 128 << 20, "fuel": 100_000_000}));
    thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| {
                (0..5).for_each(|_| assert_eq!(check(&policies).answer, Ok(Verdict::Allow)))
            });
        }
    });
}

#[test]
fn a_misspelt_limit_is_refused() {
    let error = serde_json::from_value::<Limits>(json!({"memory": 1})).unwrap_err();
    assert!(error.to_string().contains("unknown field `memory`"), "{error}");
}
