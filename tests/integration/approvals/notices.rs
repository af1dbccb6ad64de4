//! Who is told of a card that awaits approval.

use super::{AND_LEGAL, RULE, approve, close, confirm, hire};
use crate::cards::leaving_out::{record, try_without};
use crate::notices::Notified;
use crate::rig::Folder;

#[tokio::test]
async fn each_possible_approver_and_nobody_else_is_told_and_the_person_learns_the_end() {
    let folder = Folder::standard().and("standard.toml", RULE).and("standard.toml", AND_LEGAL);
    let mut notified = Notified::with(folder, "").await;
    let rig = &notified.rig;
    let (fay, lee) = (hire(rig, "fay", &["finance"]).await, hire(rig, "lee", &["legal"]).await);
    hire(rig, "tom", &["finance"]).await;
    rig.desk.change_facts("tom", |facts| facts.tenant = Some("globex".into()));
    let card = rig.ann.propose(close(&["1", "2"])).await;
    try_without(&rig.ann, &card, record("2")).await.unwrap();

    notified.deliver();

    let told =
        |names: [&str; 2], what| names.map(|it| format!("For {it}: A card (1 record) {what}."));
    assert_eq!(notified.texts(2).await, told(["fay", "lee"], "waits for your approval"));
    approve(&fay, &card).await.unwrap();
    approve(&lee, &card).await.unwrap();
    let texts = notified.texts(3).await;
    assert_eq!(texts[0], "For ann: A card (1 record) is partly done.");
    assert_eq!(texts[1..], told(["fay", "lee"], "was approved"));
}

#[tokio::test]
async fn an_approval_that_nobody_gives_expires_for_both() {
    let mut notified = Notified::with(Folder::standard().and("standard.toml", RULE), "").await;
    hire(&notified.rig, "fay", &["finance"]).await;
    confirm(&notified.rig.ann, &notified.rig.ann.propose(close(&["1"])).await).await.unwrap();
    notified.deliver();
    notified.texts(1).await;

    notified.rig.clock.advance(24 * 3600);

    let expired = ["ann", "fay"].map(|it| format!("For {it}: A card (1 record) has expired."));
    assert_eq!(notified.texts(2).await, expired);
}
