use countersign_gateway::{Batch, Code, ToolCall};
use countersign_review::Erasure;
use serde_json::{Value, json};

use super::confirming::quoted;
use super::{close, head, start, with_profile};

fn calls<const N: usize>(each: [(&str, Value); N]) -> Vec<ToolCall> {
    each.map(|(tool, arguments)| ToolCall::new(tool, arguments)).into()
}

fn statuses(batch: &Batch) -> Vec<&str> {
    batch.calls.iter().map(|call| head(&call.result, "status")).collect()
}

#[tokio::test]
async fn calls_after_a_wait_are_deferred_and_stay_so_after_the_answer_and_a_restart() {
    let mut rig = start().await;
    let made = || {
        calls([
            ("read_ticket", json!({"id": "1"})),
            ("read_ticket", json!({"user": "bob"})),
            ("ask_user", json!({"question": "Close it?"})),
            ("run_process", close(&["1"])),
            ("read_ticket", json!({"id": "2"})),
        ])
    };
    let batch = rig.ann.assistant.batch(made(), Some("turn-1")).await.unwrap();
    assert_eq!(statuses(&batch), ["ok", "refused", "awaiting_input", "deferred", "deferred"]);
    assert_eq!(batch.calls[1].result.code(), Some(Code::UnknownKey));
    assert_eq!(batch.calls[3].result.code(), Some(Code::Deferred));

    rig.ann.person.answer(head(&batch.calls[2].result, "question"), Some("Yes")).await.unwrap();
    rig.restart().await;

    assert_eq!(rig.ann.assistant.past_batch(&batch.id).await.unwrap(), batch);
    assert_eq!(rig.ann.assistant.batch(made(), Some("turn-1")).await.unwrap(), batch);
    assert_eq!((rig.desk.asked("read").len(), rig.ann.person.cards().await.unwrap().len()), (1, 0));

    let again = rig.ann.assistant.batch(made(), Some("turn-2")).await.unwrap();
    assert_eq!(statuses(&again), ["ok", "refused", "answered", "awaiting_confirmation", "ok"]);
}

#[tokio::test]
async fn a_wait_for_confirmation_defers_too() {
    let rig = start().await;
    let (_, request) = quoted(&rig).await;
    let made = calls([("request_confirmation", request), ("list_tickets", json!({}))]);

    let batch = rig.ann.assistant.batch(made, None).await.unwrap();

    assert_eq!(statuses(&batch), ["awaiting_confirmation", "deferred"]);
    assert!(rig.desk.asked("read").is_empty());
}

#[tokio::test]
async fn a_batch_is_bounded_is_its_credentials_alone_and_goes_with_a_record_that_it_holds() {
    let rig = start().await;
    let read = || ToolCall::new("read_ticket", json!({"id": "4"}));
    for count in [0, 33] {
        let refusal = rig.ann.assistant.batch(vec![read(); count], None).await.unwrap_err();
        assert_eq!(refusal.message, "`calls` must have from 1 to 32 items.");
    }
    assert!(!rig.desk.was_touched());
    let batch = rig.ann.assistant.batch(vec![read()], None).await.unwrap();

    for other in [rig.bob.assistant.clone(), with_profile(&rig, "investigation").await] {
        assert_eq!(other.past_batch(&batch.id).await.unwrap_err().code, Code::NotFound);
    }
    for (id, is_kept) in [("3", true), ("4", false)] {
        let record = Erasure::Record { id: id.into(), entity: None, application: None };
        rig.operator().await.erase(record, false, &|_, _| {}).await.unwrap();
        assert_eq!(rig.ann.assistant.past_batch(&batch.id).await.is_ok(), is_kept);
    }
}
