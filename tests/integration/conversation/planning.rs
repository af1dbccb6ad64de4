use countersign_gateway::{Code, ToolCall};
use countersign_review::Erasure;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{assert_refused, head, start, talkative};
use crate::rig::{Rig, User};

fn step(id: &str, depends_on: &[&str]) -> Value {
    json!({"id": id, "description": format!("Do {id}"), "depends_on": depends_on})
}

fn replacement(id: &str, revision: u32, steps: Value) -> Value {
    json!({"plan_id": id, "expected_revision": revision, "steps": steps, "issues": []})
}

async fn create(user: &User, first: &str) -> String {
    let issues = json!([{"id": "gap", "description": "No order number", "steps": [first]}]);
    let plan = json!({"steps": [step(first, &[]), step("b", &[first])], "issues": issues});
    head(&user.call("update_plan", plan).await, "plan_id").into()
}

#[tokio::test]
async fn a_plan_is_read_after_a_restart_and_replaced_whole() {
    let mut rig = start().await;
    let id = create(&rig.ann, "a").await;
    rig.restart().await;
    let read = async || rig.ann.call("update_plan", json!({"plan_id": id})).await;

    let first = read().await;
    assert_eq!(*first.head(), json!({"status": "ok", "plan_id": id, "revision": 1}));
    let second_step =
        json!({"id": "b", "description": "Do b", "status": "pending", "depends_on": ["a"]});
    assert_eq!(first.data().unwrap()["steps"][1], second_step);
    assert_eq!(first.data().unwrap()["issues"][0]["steps"], json!(["a"]));

    let done = json!([{"id": "c", "description": "C", "status": "completed", "evidence": ["1"]}]);
    assert_eq!(
        rig.ann.call("update_plan", replacement(&id, 1, done.clone())).await.head()["revision"],
        2
    );
    assert_eq!(read().await.data().unwrap(), json!({"steps": done, "issues": []}));

    let stale = rig.ann.call("update_plan", replacement(&id, 1, json!([]))).await;
    assert_refused(&stale, Code::StaleRevision, "`expected_revision` is 1");
    assert_eq!(stale.data().unwrap()["revision"], 2);
    assert_eq!(read().await.head()["revision"], 2);
    assert!(!rig.desk.was_touched() && !rig.folder.state_holds("No order number"));
}

#[tokio::test(flavor = "multi_thread")]
async fn of_fifty_updates_to_one_revision_on_two_replicas_one_wins() {
    let rig = start().await;
    let ann = [rig.ann.clone(), rig.ann.on(&rig.replica().await.unwrap()).await];
    let id = create(&rig.ann, "a").await;

    let update = |n: usize| replacement(&id, 1, json!([step(&n.to_string(), &[])]));
    let results = join_all((0..50).map(|n| ann[n % 2].call("update_plan", update(n)))).await;

    let winners: Vec<_> = (0..50).filter(|&n| results[n].code().is_none()).collect();
    let stale = results.iter().filter(|it| it.code() == Some(Code::StaleRevision));
    assert_eq!((winners.len(), stale.count()), (1, 49));
    let plan = rig.ann.call("update_plan", json!({"plan_id": id})).await;
    assert_eq!(plan.head()["revision"], 2);
    assert_eq!(plan.data().unwrap()["steps"][0]["id"], winners[0].to_string());
}

#[tokio::test]
async fn a_repeated_write_is_applied_once() {
    let mut rig = start().await;
    let ids = join_all((0..10).map(|_| create(&rig.ann, "a"))).await;
    assert!(ids.iter().all(|id| *id == ids[0]));
    assert_ne!(create(&rig.bob, "a").await, ids[0]);

    let update = replacement(&ids[0], 1, json!([step("z", &[])]));
    let first = rig.ann.call("update_plan", update.clone()).await;
    rig.restart().await;
    assert_eq!(rig.ann.call("update_plan", update.clone()).await, first);

    rig.clock.advance(15 * 60);
    assert_eq!(rig.ann.call("update_plan", update).await.code(), Some(Code::StaleRevision));
    assert_ne!(create(&rig.ann, "a").await, ids[0]);
}

#[tokio::test]
async fn a_key_decides_what_is_a_repeat() {
    let rig = start().await;
    let keyed = async |key: &str, tool: &str, arguments: Value| {
        let mut call = ToolCall::new(tool, arguments);
        call.key = Some(key.into());
        rig.ann.assistant.invoke(call).await
    };
    let plan = || json!({"steps": [step("a", &[])]});
    let first = keyed("one", "update_plan", plan()).await;
    rig.clock.advance(3600);

    assert_eq!(keyed("one", "update_plan", plan()).await, first);
    assert_ne!(keyed("two", "update_plan", plan()).await, first);
    let other = keyed("one", "update_plan", json!({"steps": []})).await;
    assert_eq!(other.code(), Some(Code::KeyReused));
    assert_refused(&keyed("", "update_plan", plan()).await, Code::InvalidValue, "The key must");

    let comment = || json!({"process": "open_ticket", "inputs": {"title": "Once"}});
    let proposed = keyed("three", "run_process", comment()).await;
    rig.ann.confirm(&rig.ann.person.card(head(&proposed, "card")).await.unwrap()).await;
    let repeated = keyed("three", "run_process", comment()).await;
    assert_eq!(head(&repeated, "card"), head(&proposed, "card"));
    assert_eq!((head(&repeated, "status"), rig.desk.written().len()), ("finished", 1));
    assert_ne!(rig.ann.propose(comment()).await.id, head(&proposed, "card"));
}

#[tokio::test]
async fn a_plan_that_does_not_hold_together_is_refused_where_it_fails() {
    let rig = start().await;
    let id = create(&rig.ann, "a").await;
    let with = |key: &str, value: Value| {
        let mut arguments = replacement(&id, 1, json!([step("a", &[])]));
        arguments[key] = value;
        arguments
    };
    let issue = |id: &str, step: &str| json!({"id": id, "description": "-", "steps": [step]});
    let cycle = json!([step("a", &["c"]), step("b", &["a"]), step("c", &["b"])]);
    let cases = [
        (with("steps", json!([step("a", &[]), step("a", &[])])), "`steps.1.id` repeats"),
        (with("steps", json!([step("a", &["x"])])), "`steps.0.depends_on.0` names no step"),
        (with("steps", json!([step("a", &["a"])])), "`steps.0.depends_on.0` closes a cycle"),
        (with("steps", cycle), "`steps.1.depends_on.0` closes a cycle"),
        (with("issues", json!([issue("i", "x")])), "`issues.0.steps.0` names no step"),
        (with("issues", json!([issue("i", "a"), issue("i", "a")])), "`issues.1.id` repeats"),
    ];
    for (arguments, message) in cases {
        assert_refused(&rig.ann.call("update_plan", arguments).await, Code::InvalidPlan, message);
    }
    let verified = json!([{"id": "a", "description": "-", "status": "verified"}]);
    let cases = [
        (with("steps", verified), Code::InvalidValue, "`steps.0.status` must be one of"),
        (with("person", json!("bob")), Code::UnknownKey, "`person` is not a known key"),
        (
            json!({"plan_id": id, "steps": []}),
            Code::MissingInput,
            "`expected_revision` is required",
        ),
        (json!({}), Code::MissingInput, "Give `steps`"),
    ];
    for (arguments, code, message) in cases {
        assert_refused(&rig.ann.call("update_plan", arguments).await, code, message);
    }
    assert_eq!(rig.ann.call("update_plan", json!({"plan_id": id})).await.head()["revision"], 1);
}

#[tokio::test]
async fn another_persons_plan_is_answered_like_none() {
    let rig = start().await;
    let id = create(&rig.ann, "a").await;
    let missing = rig.bob.call("update_plan", json!({"plan_id": "0\u{0}f"})).await;
    assert_eq!(missing.code(), Some(Code::NotFound));

    for arguments in
        [json!({"plan_id": id}), replacement(&id, 1, json!([])), replacement(&id, 9, json!([]))]
    {
        assert_eq!(rig.bob.call("update_plan", arguments).await, missing);
    }
}

#[tokio::test]
async fn the_oldest_plan_makes_room_and_erasing_a_person_takes_the_rest() {
    let rig = Rig::with(talkative("[limits]\nplans = 2")).await;
    let mut ids = vec![create(&rig.bob, "a").await];
    for first in ["x", "y", "z"] {
        rig.clock.advance(1);
        ids.push(create(&rig.ann, first).await);
    }
    let kept = async || {
        let owners = [&rig.bob, &rig.ann, &rig.ann, &rig.ann].into_iter().zip(&ids);
        let each = owners.map(|(user, id)| user.call("update_plan", json!({"plan_id": id})));
        join_all(each).await.iter().map(|it| it.code().is_none()).collect::<Vec<_>>()
    };
    assert_eq!(kept().await, [true, false, true, true]);

    rig.operator().await.erase(Erasure::Person("ann".into()), false, &|_, _| {}).await.unwrap();

    assert_eq!(kept().await, [true, false, false, false]);
}
