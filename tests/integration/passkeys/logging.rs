//! The log keeps each signature, and `audit verify` checks it.

use countersign_gateway::passkey::Authority;
use countersign_gateway::{Card, Digest};
use countersign_review::{Break, Selection, verify_export};
use countersign_store::Head;
use serde_json::{Value, json};

use super::device::encode;
use super::{confirm, enrolled};
use crate::audit::exporting::exported;
use crate::audit::{listed, verify};
use crate::pipeline::edit;
use crate::server::Served;
use crate::state::execute;

/// Ann has confirmed a card with a passkey, and then removed that.
async fn signed_twice() -> (Served, Card) {
    let (served, mut device) = enrolled().await;
    let (ann, card) =
        (&served.ann.person, served.ann.propose(edit(r#"{"title": "Kettle"}"#)).await);
    confirm(&served.ann, &card, &mut device).await;
    let id = ann.passkeys().await.unwrap().passkeys.remove(0).id;
    let allowed = Authority::Passkey(device.sign(&ann.removal_challenge(&id).await.unwrap()));
    ann.remove_passkey(&id, &allowed).await.unwrap();
    (served, card)
}

/// The `export` with its entries changed by `forge`, and every hash computed anew.
fn rechained(export: &[String], forge: impl Fn(&mut Vec<Value>)) -> Vec<Value> {
    let entry = |line: &String| line.parse::<Value>().unwrap()["entry"].as_str().unwrap().parse();
    let mut entries: Vec<Value> = export.iter().map(|line| entry(line).unwrap()).collect();
    forge(&mut entries);
    let mut head = Head::default();
    let line = |entry: &Value| {
        let previous = head.hash;
        head = head.then(&entry.to_string());
        json!({"seq": head.seq, "previous": previous, "hash": head.hash, "entry": entry.to_string()})
    };
    entries.iter().map(line).collect()
}

fn of<'a>(entries: &'a mut [Value], event: &str) -> &'a mut Value {
    entries.iter_mut().find(|it| it["event"] == event).unwrap()
}

#[tokio::test]
async fn a_signature_is_logged_without_values_and_verifies_after_its_key_is_removed() {
    let (served, card) = signed_twice().await;

    let mut entries = listed(&served, Selection::default()).await;
    let binding =
        json!({"purpose": "confirm", "person": "1", "card": card.id, "digest": card.digest});
    assert_eq!(of(&mut entries, "confirm")["assertion"]["binding"], binding);
    let export = exported(&served, None).await.concat();
    assert!(!export.contains("Kettle") && !export.contains("Phone"));
    // A guess at what was shown cannot be tested against the digest.
    assert_ne!(card.digest, Digest::of_json(&json!([card.id, card.shown])));

    let enrolment = of(&mut entries, "enrol_passkey")["seq"].as_i64();
    let later = exported(&served, enrolment).await.concat();
    let files = [export, later].map(|it| verify_export(it.as_bytes(), None).unwrap());
    for verified in files.into_iter().chain([verify(&served, None).await]) {
        assert_eq!((verified.broken, verified.signatures), (None, 2));
    }
}

#[tokio::test]
async fn a_forged_signature_is_found_even_in_a_chain_that_was_computed_anew() {
    let (served, _) = signed_twice().await;
    let export = exported(&served, None).await;
    let broken = |forge: fn(&mut Vec<Value>)| {
        let lines = String::from_iter(rechained(&export, forge).iter().map(|it| format!("{it}\n")));
        verify_export(lines.as_bytes(), None).unwrap().broken
    };
    let forgeries: [fn(&mut Vec<Value>); 9] = [
        |it| of(it, "confirm")["assertion"]["response"]["signature"] = json!(encode([1; 70])),
        |it| of(it, "confirm")["assertion"]["binding"]["digest"] = json!(Digest::of("other")),
        |it| of(it, "confirm")["card"] = json!("another"),
        |it| of(it, "confirm")["outcome"] = json!("start"),
        |it| of(it, "confirm")["event"] = json!("sign_in"),
        |it| of(it, "remove_passkey")["about"] = json!("another"),
        |it| of(it, "enrol_passkey")["person"] = json!("2"),
        |it| it.retain(|entry| entry["event"] != "enrol_passkey"),
        |it| {
            let again = of(it, "confirm").clone();
            it.push(again);
        },
    ];

    assert_eq!(broken(|_| ()), None);
    for (index, forge) in forgeries.into_iter().enumerate() {
        assert!(matches!(broken(forge), Some(Break::BadSignature { .. })), "{index}");
    }

    let lines = rechained(&export, forgeries[0]);
    let line = lines.iter().find(|it| it["entry"].as_str().unwrap().contains("assertion")).unwrap();
    let (seq, [entry, hash]) =
        (line["seq"].as_i64().unwrap(), ["entry", "hash"].map(|it| line[it].as_str().unwrap()));
    let forge = format!("UPDATE audit SET entry = '{entry}', hash = '{hash}' WHERE seq = {seq}");
    execute(&served.folder, &forge).await;
    assert_eq!(verify(&served, None).await.broken, Some(Break::BadSignature { seq }));
}
