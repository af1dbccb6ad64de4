//! `store rotate-key`

use std::sync::Arc;

use countersign_gateway::{Clock, Code, Error, StateError};
use countersign_review::OpenOperator;
use countersign_store::KeySource;
use rstest::rstest;
use serde_json::json;

use super::releases::Released;
use super::{KEY, OTHER_KEY, configure, run};
use crate::audit::verify;
use crate::pipeline::close_sales;
use crate::postgres::Engine;
use crate::rest::{application, files};
use crate::rig::{Folder, Rig, TestClock};
use crate::state::{execute, fill, make_room};

/// A rotation refuses to pass over a column of bytes that it does not know, so this also fails
/// when a migration adds one.
#[tokio::test]
async fn a_filled_store_is_whole_after_two_rotations() {
    let released = Released::latest().await;
    let first_key = std::fs::read(released.folder.state().join("key")).unwrap();

    // Only the operator waits out the running card's lease, so that the card stays as it was recorded.
    let rotate = async || {
        let clock = Arc::new(TestClock::at(released.clock.now()));
        let operator = released.builder().clock(clock.clone()).existing_operator().await.unwrap();
        clock.advance(31);
        operator.rotate_key(KeySource::Folder).await.unwrap()
    };
    assert_eq!(rotate().await, rotate().await);

    released.assert_whole().await;
    released.folder.write("state/key", first_key);
    let opened = released.builder().open().await;
    assert!(matches!(opened, Err(Error::State(StateError::KeyWrong { .. }))));
}

#[rstest]
#[tokio::test]
async fn a_gateway_with_the_old_key_neither_answers_nor_writes(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let mut rig = Rig::with(Folder::standard().on(engine)).await;
    rig.ann.confirm(&rig.ann.propose(close_sales()).await).await;
    let card = rig.ann.propose(json!({"process": "close_tickets", "ids": ["4"]})).await;
    // More evidence than one page of a rotation holds.
    for _ in 0..150 {
        rig.ann.tool_names().await;
    }

    assert!(rig.operator().await.rotate_key(KeySource::Folder).await.unwrap() > 150);

    assert_eq!(rig.ann.call("list_tickets", json!({})).await.code(), Some(Code::StoreUnavailable));
    assert!(rig.ann.person.confirm(&card.id, &card.digest.to_string()).await.is_err());
    let person = &rig.ann.person;
    for error in [
        person.cards().await.err(),
        person.actions(None).await.err(),
        person.questions().await.err(),
    ] {
        assert!(matches!(&error, Some(Error::Store(it)) if it.is_key_rotated()), "{error:?}");
    }
    // This opens no stored value first, so only the check of the key can stop it.
    let added = rig.gateway.add_person("bob", crate::desk::credential_of("bob").into()).await;
    assert!(added.is_err_and(|error| error.to_string().contains("has been rotated")));

    rig.restart().await;
    rig.ann.confirm(&card).await;
    assert_eq!(rig.desk.written_ids(), [1, 2, 3, 4]);
    assert_eq!(verify(&rig, None).await.broken, None);
}

#[rstest]
#[tokio::test]
async fn a_rotation_that_stops_on_either_side_of_its_commit_loses_nothing(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let mut rig = Rig::with(Folder::standard().on(engine)).await;
    let card = rig.ann.propose(close_sales()).await;
    let [key, next] = ["key", "key.next"].map(|name| rig.folder.state().join(name));
    let old = std::fs::read(&key).unwrap();

    fill(&rig.folder, "audit", "TRUE").await;
    rig.operator().await.rotate_key(KeySource::Folder).await.unwrap_err();
    make_room(&rig.folder).await;
    assert!(next.exists());
    rig.restart().await;
    rig.ann.data("list_tickets", json!({})).await;

    rig.operator().await.rotate_key(KeySource::Folder).await.unwrap();
    std::fs::rename(&key, &next).unwrap();
    std::fs::write(&key, &old).unwrap();
    rig.restart().await;

    assert!(!next.exists() && std::fs::read(&key).unwrap() != old);
    rig.ann.confirm(&card).await;
    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn a_damaged_value_is_named_and_the_key_stays() {
    let rig = Rig::start().await;
    let swap = "UPDATE connections SET credential = (SELECT credential FROM connections WHERE person = '1')";
    execute(&rig.folder, swap).await;

    let error = rig.operator().await.rotate_key(KeySource::Folder).await.unwrap_err().to_string();

    assert!(
        error.contains(r#"connections.credential where (person, application) is ("2", "")"#),
        "{error}"
    );
    assert!(rig.folder.state().join("key.next").exists());
    rig.ann.on(&rig.replica().await.unwrap()).await;
}

#[tokio::test]
async fn a_configured_key_is_replaced_only_by_one_that_is_named() {
    let folder = files(&application().await.url).with("next.key", KEY);
    configure(&folder, "key_env = 'KEY'");
    let (first, second) = ([("KEY", KEY), ("NEXT", OTHER_KEY)], [("KEY", OTHER_KEY)]);
    assert_eq!(run(&folder, "person add ann", &first).await.code, 0);
    for (options, words) in [
        ("", "name the new one"),
        ("--to-env KEY", "has this key already"),
        ("--to-env UNSET", "UNSET, which should hold the key"),
        (&format!("--to-env {OTHER_KEY}"), "not its value"),
        ("--to-file none", "none is missing"),
    ] {
        run(&folder, &format!("store rotate-key {options}"), &first).await.assert_failed(2, words);
    }

    let rotated = run(&folder, "store rotate-key --to-env NEXT", &first).await;

    assert!(rotated.stdout.starts_with("Encrypted 1 value under the new key."), "{rotated:?}");
    run(&folder, "audit list", &first).await.assert_failed(2, "KEY is not this store's");
    assert_eq!(run(&folder, "store rotate-key --to-file next.key", &second).await.code, 0);
    assert_eq!(run(&folder, "audit list", &first).await.stdout.matches("rotate_key").count(), 2);
}

#[tokio::test]
async fn the_key_stays_while_a_card_is_running() {
    let rig = Rig::start().await;
    let card = rig.ann.propose(crate::conversation::close(&["1"])).await;
    rig.desk.hold_writes();
    rig.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap();

    let error = rig.operator().await.rotate_key(KeySource::Folder).await.unwrap_err();

    assert_eq!(error.to_string(), format!("card {} is running", card.id));
    rig.desk.writes.add_permits(1);
    assert_eq!(rig.ann.settled(&card).await.records[0].receipt.as_str(), "accepted");
}
