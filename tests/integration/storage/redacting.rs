//! Every held credential is redacted for everyone, and no call pays for indexing them all.

use countersign_gateway::Gateway;
use countersign_gateway::application::{Facts, Identity};
use futures_util::future::join_all;
use rstest::rstest;
use serde_json::json;

use crate::desk::credential_of;
use crate::postgres::Engine;
use crate::rig::{Folder, Rig, User, eventually};
use crate::state::execute;

async fn add(rig: &Rig, gateway: &Gateway, name: &str, credential: &str) {
    let identity = Identity::new(name, name, Facts::default());
    rig.desk.state().people.insert(credential.into(), identity);
    gateway.add_person(name, credential.into()).await.unwrap();
}

async fn title_for(user: &User) -> String {
    user.data("read_ticket", json!({"id": "1"})).await["title"].as_str().unwrap().into()
}

#[rstest]
#[case(100)]
#[ignore = "adds 2,000 people"]
#[case(2000)]
#[tokio::test]
async fn after_a_credential_changes_open_calls_read_only_that_one(
    #[case] people: usize,
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let rig = Rig::with(Folder::standard().on(engine)).await;
    for number in 0..people {
        add(&rig, &rig.gateway, &format!("p{number}"), &format!("first-of-{number}-key")).await;
    }
    let replica = rig.replica().await.unwrap();
    let ann = rig.ann.on(&replica).await;
    title_for(&ann).await;
    let title = format!("first-of-9-key, second-of-7-key, {}", credential_of("bob"));
    rig.desk.set(1, "title", title.into());
    let eight_calls = async || {
        let before = replica.decrypted_bytes();
        let titles = join_all([(); 8].map(|()| title_for(&ann))).await;
        (titles, replica.decrypted_bytes() - before)
    };
    let (titles, usual) = eight_calls().await;
    assert_eq!(titles, ["[redacted], second-of-7-key, [redacted]"; 8]);

    add(&rig, &rig.gateway, "p7", "second-of-7-key").await;

    let (titles, after_the_change) = eight_calls().await;
    assert_eq!(titles, ["[redacted], [redacted], [redacted]"; 8]);
    // One sealed credential has 57 bytes.
    assert!(after_the_change <= usual + 57, "{after_the_change} bytes, against {usual}");
}

#[tokio::test]
async fn a_credential_that_is_no_longer_held_stops_being_redacted() {
    let rig = Rig::start().await;
    add(&rig, &rig.gateway, "carol", "Ticket").await;
    assert_eq!(title_for(&rig.ann).await, "[redacted] 1");

    rig.operator().await.remove_person("carol").await.unwrap();
    rig.clock.advance(60);

    eventually(async || (title_for(&rig.ann).await == "Ticket 1").then_some(())).await;
}

#[tokio::test]
async fn a_credential_that_a_restore_brings_back_is_redacted() {
    let rig = Rig::start().await;
    add(&rig, &rig.gateway, "carol", "the-old-key").await;
    execute(&rig.folder, "CREATE TABLE backup AS SELECT * FROM connections").await;
    add(&rig, &rig.gateway, "carol", "the-new-key").await;
    let ann = rig.ann.on(&rig.replica().await.unwrap()).await;
    rig.desk.set(1, "title", json!("the-old-key"));
    assert_eq!(title_for(&ann).await, "the-old-key");

    let restore =
        "UPDATE connections SET credential = (SELECT credential FROM backup WHERE person = connections.person);
        UPDATE store SET table_id = 0";
    execute(&rig.folder, restore).await;
    rig.operator().await;

    assert_eq!(title_for(&ann).await, "[redacted]");
}
