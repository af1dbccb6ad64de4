//! A check of the chain names the first thing that was done to it.

use countersign_gateway::Digest;
use countersign_review::{Break, Verified};
use countersign_store::Head;
use rstest::rstest;
use serde_json::json;

use crate::rig::Rig;
use crate::state::execute;

/// With two entries that add people, and six reads.
pub async fn eight_entries() -> Rig {
    let rig = Rig::start().await;
    for id in ["1", "2", "3", "4", "5", "1"] {
        rig.ann.data("read_ticket", json!({"id": id})).await;
    }
    rig
}

pub async fn verify(rig: &Rig, head: Option<Head>) -> Verified {
    rig.operator().await.verify(head, &|_, _| ()).await.unwrap()
}

#[rstest]
#[case("UPDATE audit SET entry = replace(entry, '\"ok\"', '\"not_found\"') WHERE seq >= 4", Break::Edited { seq: 4 })]
#[case("UPDATE audit SET hash = 'none' WHERE seq = 8", Break::Edited { seq: 8 })]
#[case("DELETE FROM audit WHERE seq = 1", Break::Removed { seq: 1 })]
#[case("DELETE FROM audit WHERE seq IN (4, 6)", Break::Removed { seq: 4 })]
#[case("DELETE FROM audit WHERE seq = 7; UPDATE audit SET seq = 7 WHERE seq = 8", Break::Removed { seq: 7 })]
#[case(
    "UPDATE audit SET seq = -seq WHERE seq IN (4, 6); UPDATE audit SET seq = 10 + seq WHERE seq < 0",
    Break::Reordered { seq: 4, found_at: 6 }
)]
#[case("DELETE FROM audit WHERE seq > 6", Break::CutOff { seq: 7, last: 8 })]
#[case("DELETE FROM audit_evidence WHERE seq = 5", Break::EvidenceRemoved { seq: 5 })]
#[case(
    "UPDATE audit_evidence SET evidence = (SELECT evidence FROM audit_evidence WHERE seq = 3) WHERE seq = 8",
    Break::EvidenceEdited { seq: 8 }
)]
#[tokio::test]
async fn tampering_is_named(#[case] sql: &'static str, #[case] expected: Break) {
    let rig = eight_entries().await;
    assert_eq!(verify(&rig, None).await.broken, None);
    execute(&rig.folder, sql).await;
    assert_eq!(verify(&rig, None).await.broken, Some(expected));
}

#[tokio::test]
async fn a_tail_that_was_neatly_cut_off_shows_against_the_mark_and_an_earlier_head() {
    let rig = eight_entries().await;
    let head: Head = verify(&rig, None).await.head.to_string().parse().unwrap();
    let neatly = "DELETE FROM audit WHERE seq > 6; DELETE FROM audit_evidence WHERE seq > 6;
                  UPDATE store SET audit_seq = 6, audit_hash = (SELECT hash FROM audit WHERE seq = 6)";
    execute(&rig.folder, neatly).await;

    assert_eq!(verify(&rig, None).await.broken, Some(Break::RolledBack { seq: 7, last: 8 }));
    assert_eq!(verify(&rig, Some(head)).await.broken, Some(Break::CutOff { seq: 8, last: 8 }));

    rig.operator().await.accept_rollback(&|_, _| ()).await.unwrap();
    assert_eq!(verify(&rig, Some(head)).await.broken, Some(Break::Rewritten { seq: 8 }));
    assert_eq!(verify(&rig, Some(Head { seq: 0, hash: Digest::default() })).await.broken, None);
}
