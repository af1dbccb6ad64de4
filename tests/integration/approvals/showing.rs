//! What `audit show` tells of approvals and passkeys.

use countersign_gateway::Card;
use countersign_review::Erasure;
use serde_json::{Value, json};

use super::{AND_LEGAL, Office, approve, close, confirm};
use crate::passkeys::{enrol, signed};

async fn story(office: &Office, card: &Card) -> Value {
    json!(office.operator().await.show(&card.id).await.unwrap())
}

#[tokio::test]
async fn a_story_tells_who_answered_with_which_passkey_even_once_it_is_erased() {
    let office = Office::with("passkey = true").await;
    let (ann, bob) = (&office.ann, &office.bob);
    let (mut hers, mut his) = (enrol(&office, ann).await, enrol(&office, bob).await);
    let card = ann.propose(close(&["1"])).await;
    ann.person.confirm_with(&card.id, &signed(ann, &card, &mut hers).await).await.unwrap();
    let digest = card.digest.to_string();
    let signature = his.sign(&bob.person.approval_challenge(&card.id, &digest).await.unwrap());
    bob.person.approve_with(&card.id, &digest, Some(&signature)).await.unwrap();
    ann.settled(&card).await;

    let told = story(&office, &card).await;

    for (act, user) in [(&told["confirmed"], ann), (&told["approved"][0], bob)] {
        let passkey = &user.person.passkeys().await.unwrap().passkeys[0].id;
        assert_eq!([&act["person_name"], &act["passkey"]], [user.person.name(), passkey]);
    }
    let covered_by = json!({told["approved"][0]["person"].as_str().unwrap(): ["finance"]});
    let approval = json!({"roles": ["finance"], "passkey": true, "covered_by": covered_by});
    assert_eq!(told["approval"], approval);

    let erasure = Erasure::Record { id: "1".into(), entity: None, application: None };
    office.operator().await.erase(erasure, false, &|_, _| ()).await.unwrap();
    let erased = story(&office, &card).await;
    assert_eq!([&erased["values"], &erased["approved"]], [&json!("erased"), &told["approved"]]);
}

#[tokio::test]
async fn a_story_names_the_approver_who_rejected() {
    let office = Office::with(AND_LEGAL).await;
    let (card, lea) = (office.waiting().await, office.hire("lea", &["legal"]).await);
    approve(&office.bob, &card).await.unwrap();
    lea.person.reject(&card.id).await.unwrap();

    let told = story(&office, &card).await;

    let acts = [&told["confirmed"], &told["approved"][0], &told["rejected"]];
    assert_eq!(acts.map(|it| &it["person_name"]), ["ann", "bob", "lea"]);
}

#[tokio::test]
async fn an_attempt_that_left_the_card_pending_is_not_told_as_its_confirmation() {
    let office = Office::with("passkey = true").await;
    let card = office.ann.propose(close(&["1"])).await;
    confirm(&office.ann, &card).await.unwrap_err();

    let told = story(&office, &card).await;

    assert!(told["entries"].to_string().contains("passkey_required"), "{told}");
    assert_eq!(told["confirmed"], Value::Null);
}
