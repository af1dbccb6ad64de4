//! What a policy may use in one decision.

use countersign_core::catalog::Process;
use countersign_core::policy::{FaultKind, Subject, Verdict};

use super::capped;
use crate::guests::{self, ALLOW, ALLOW_EACH, ENDLESS, Guest, RULE, text};
use crate::sandbox::{alone, check, fault, judge};

/// Instructions that use eight units of fuel so many `times`.
fn spending(times: u32) -> String {
    format!(
        "(loop $again
           (local.set $i (i32.add (local.get $i) (i32.const 1)))
           (br_if $again (i32.lt_u (local.get $i) (i32.const {times}))))"
    )
}

#[test]
fn a_policy_has_sixteen_mebibytes_of_memory() {
    let filling = |pages: u32| {
        let body = format!(
            "(drop (memory.grow (i32.const {})))
             (loop $again
               (i32.store (i32.add (local.get $i) (i32.const 512)) (i32.const 0))
               (local.set $i (i32.add (local.get $i) (i32.const 4096)))
               (br_if $again (i32.lt_u (local.get $i) (i32.shl (memory.size) (i32.const 16)))))
             {ALLOW}",
            pages - 1
        );
        check(&alone(Guest::new().call_check(&body).build()))
    };
    capped(async {
        let within = filling(256);
        assert_eq!((within.answer, within.runs[0].memory), (Ok(Verdict::Allow), 16 << 20));
        assert_eq!(fault(filling(257)), FaultKind::Memory);
        assert_eq!(fault(filling(65_535)), FaultKind::Memory);
    });
}

#[test]
fn a_policy_has_fuel_for_the_decision_and_for_each_item() {
    let judging = |items, work: &str| {
        judge(&alone(Guest::new().runnability(&format!("{work} {ALLOW_EACH}")).build()), items)
    };
    capped(async {
        for (items, fuel) in [(1, 20_100_000), (500, 70_000_000)] {
            let within = judging(items, &spending((fuel - fuel / 100) / 8));
            assert_eq!(within.answer.unwrap(), vec![Verdict::Allow; items]);
            assert!(within.runs[0].fuel > u64::from(fuel - fuel / 100), "{:?}", within.runs);

            assert_eq!(fault(judging(items, &spending(fuel / 8))), FaultKind::Fuel);
            let endless = judging(items, ENDLESS);
            assert_eq!(endless.runs[0].fuel, u64::from(fuel));
            assert_eq!(endless.answer.unwrap_err().to_string(), "policy `guest` ran out of fuel");
        }
        assert_eq!(fault(check(&alone(guests::endless_call_check()))), FaultKind::Fuel);
    });
}

#[test]
fn an_answer_has_one_mebibyte() {
    let answering = |bytes: u32| {
        let message = format!("(call $alloc (i32.const {bytes})) (i32.const {bytes})");
        let body = format!("(call $refuse {} {message})", text(RULE));
        check(&alone(Guest::new().call_check(&body).build()))
    };
    // 100,000 names that are all the same 64 KiB of the guest's memory: 6 GiB, if they were copied.
    let multiplying = Guest::new().reserved_names(
        "(local.set $list (call $alloc (i32.const 800000)))
         (loop $again
           (i32.store offset=4 (i32.add (local.get $list) (local.get $i)) (i32.const 65536))
           (i32.store (i32.add (local.get $list) (local.get $i)) (i32.const 1048576))
           (local.set $i (i32.add (local.get $i) (i32.const 8)))
           (br_if $again (i32.lt_u (local.get $i) (i32.const 800000))))
         (drop (memory.grow (i32.const 16)))
         (call $list (call $list (local.get $list) (i32.const 100000)) (i32.const 1))",
    );
    capped(async {
        assert!(matches!(answering((1 << 20) - 1024).answer, Ok(Verdict::Refuse(..))));
        assert_eq!(fault(answering(1 << 20)), FaultKind::AnswerSize);
        assert_eq!(fault(answering(15 << 20)), FaultKind::AnswerSize);

        let (policies, process) = (alone(multiplying.build()), Process::new("pay", "Pay"));
        let multiplied = policies.reserved_names(&Subject::default(), &[&process]);
        assert_eq!(fault(multiplied), FaultKind::AnswerSize);
    });
}
