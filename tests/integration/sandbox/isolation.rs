use std::thread;

use super::*;
use crate::guests::{ALLOW, Guest, refuse};

fn refuse_if(condition: &str) -> String {
    format!("(if {condition} (then (return {})))", refuse())
}

#[test]
fn nothing_that_one_decision_writes_is_seen_by_the_next() {
    let marked = "(i32.or (i32.or (global.get $mark) (i32.load (i32.const 0)))
                          (i32.or (i32.ne (memory.size) (i32.const 1)) (table.size)))";
    let mark = "(global.set $mark (i32.const 1)) (i32.store (i32.const 0) (i32.const 1))
                (drop (memory.grow (i32.const 1))) (drop (table.grow (ref.null func) (i32.const 1)))";
    let guest = |body: String| {
        alone(
            Guest::new()
                .with("(global $mark (mut i32) (i32.const 0)) (table 0 funcref)")
                .call_check(&body)
                .build(),
        )
    };

    let looks_first = guest(format!("{} {mark} {ALLOW}", refuse_if(marked)));
    for _ in 0..50 {
        assert_eq!(check(&looks_first).answer, Ok(Verdict::Allow));
    }
    let marks_first = guest(format!("{mark} {} {ALLOW}", refuse_if(marked)));
    assert!(matches!(check(&marks_first).answer, Ok(Verdict::Refuse(..))));
}

#[test]
fn ten_thousand_large_questions_leave_no_residue() {
    // Refuses if anything is in its memory above its own question. A short question follows each
    // long one, and looks where the long one lay.
    let scan = format!(
        "(local.set $i (call $alloc (i32.const 0)))
         (drop (memory.grow (i32.sub (i32.const 4) (memory.size))))
         (loop $scan {}
           (local.set $i (i32.add (local.get $i) (i32.const 64)))
           (br_if $scan (i32.lt_u (local.get $i) (i32.const 262000))))",
        refuse_if("(i32.load (local.get $i))"),
    );
    let policies = alone(Guest::new().call_check(&format!("{scan} {ALLOW}")).build());
    let (subject, long) = (anyone(), call(json!({"note": "x".repeat(128 * 1024)})));

    let first = policies.call_check(&subject, &long).runs;
    for _ in 0..10_000 {
        let decided = policies.call_check(&subject, &long);
        assert_eq!((decided.answer, &decided.runs), (Ok(Verdict::Allow), &first));
        assert_eq!(check(&policies).answer, Ok(Verdict::Allow));
    }

    let stained = Guest::new().call_check(&format!(
        "(memory.fill (i32.const 40000) (i32.const 120) (i32.const 64)) {scan} {ALLOW}"
    ));
    assert!(matches!(check(&alone(stained.build())).answer, Ok(Verdict::Refuse(..))));
}

#[test]
fn one_question_gives_one_verdict_and_one_fuel_count_on_a_busy_machine() {
    let settings = json!({"limits": [{"process": "pay", "input": "/sum", "max": 500, "unless_roles": ["finance"]}]});
    let policies = PolicySet::new(vec![try_load(standard(), settings, json!({})).unwrap()]);
    let ask = || policies.call_check(&anyone(), &call(json!({"sum": 501})));
    let first = ask();
    assert!(matches!(first.answer, Ok(Verdict::Refuse(..))) && first.runs[0].fuel > 0);

    // More threads than processors, and than slots in the pool.
    thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| {
                for again in (0..25).map(|_| ask()) {
                    assert_eq!((&again.answer, &again.runs), (&first.answer, &first.runs));
                }
            });
        }
    });
}

#[test]
fn look_ups_answer_for_the_subject_of_their_own_call() {
    let name = crate::guests::text("desk");
    let holds = format!(
        "(call $attribute {name} (i32.const 0))
         {} {ALLOW}",
        refuse_if(&format!(
            "(i32.eqz (i32.and (i32.load8_u (i32.const 0)) (i32.and (call $has-role {name}) (call $has-permission {name}))))"
        )),
    );
    let guest = Guest::new()
        .looks_up("has-role", "(param i32 i32) (result i32)")
        .looks_up("has-permission", "(param i32 i32) (result i32)")
        .looks_up("attribute", "(param i32 i32 i32)");
    let policies = alone(guest.call_check(&holds).build());
    let allowed = |facts| {
        policies.call_check(&subject(facts), &call(json!({}))).answer.unwrap() == Verdict::Allow
    };

    let all = json!({"roles": ["desk"], "permissions": ["desk"], "attributes": {"desk": "3"}});
    for missing in ["roles", "permissions", "attributes"] {
        assert!(allowed(all.clone()));
        let mut fewer = all.clone();
        fewer.as_object_mut().unwrap().remove(missing);
        assert!(!allowed(fewer), "allowed without {missing}");
    }
}

#[test]
fn a_fault_repeats_nothing_that_the_policy_said() {
    let secret = crate::guests::text("salary-91000");
    let policies =
        alone(Guest::new().call_check(&format!("(call $refuse {secret} {secret})")).build());
    assert!(!format!("{:?}", check(&policies).answer.unwrap_err()).contains("91000"));
}
