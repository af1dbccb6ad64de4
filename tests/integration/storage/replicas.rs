//! Gateways that share nothing but a database and a key.

use countersign_gateway::card::CardStatus;
use countersign_gateway::{Error, Gateway, StateError};
use futures_util::future::{join_all, try_join_all};
use rstest::rstest;
use serde_json::json;

use super::{KEY, configure};
use crate::audit::verify;
use crate::desk::{Desk, credential_of};
use crate::pipeline::close_sales;
use crate::postgres::Engine;
use crate::rig::{Folder, Rig, User};

/// With a state folder of its own, as on another machine.
async fn elsewhere(
    folder: &Folder,
    desk: &std::sync::Arc<Desk>,
    name: &str,
) -> Result<Gateway, Error> {
    folder.builder()?.state(folder.path().join(name)).application(desk.clone()).open().await
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_that_start_together_on_an_empty_database_make_one_store() {
    let (folder, desk) = (Folder::standard().on(Engine::Postgres).with("key", KEY), Desk::new());
    configure(&folder, "key_file = 'key'");

    let starting = ["a", "b", "c", "d"].map(|name| elsewhere(&folder, &desk, name));
    let gateways = try_join_all(starting).await.unwrap();

    let ann = User::add(&gateways[0], "ann", &credential_of("ann")).await;
    ann.on(&gateways[3]).await.data("list_tickets", json!({})).await;
}

#[tokio::test]
async fn a_replica_with_no_key_or_another_is_told_to_share_one() {
    let rig = Rig::with(Folder::standard().on(Engine::Postgres)).await;
    rig.folder.write("other/key", KEY);
    for name in ["none", "other"] {
        let refused = elsewhere(&rig.folder, &rig.desk, name).await.unwrap_err();
        assert!(matches!(refused, Error::State(StateError::KeyNotShared { .. })), "{refused}");
    }
    assert!(!rig.folder.path().join("none/key").exists());
}

#[rstest]
#[tokio::test(flavor = "multi_thread")]
async fn forty_confirmations_on_two_replicas_write_once_and_leave_one_chain(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let rig = Rig::with(Folder::standard().on(engine)).await;
    let anns = [rig.ann.clone(), rig.ann.on(&rig.replica().await.unwrap()).await];
    let forty = || anns.iter().cycle().take(40);

    let cards = join_all(forty().map(|ann| ann.propose(close_sales()))).await;
    assert!(cards.iter().all(|card| card.id == cards[0].id));
    let reading = join_all(forty().map(|ann| ann.data("read_ticket", json!({"id": "4"}))));
    let (ended, _) = tokio::join!(join_all(forty().map(|ann| ann.confirm(&cards[0]))), reading);

    assert!(ended.iter().all(|card| card.status == CardStatus::Finished));
    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
    assert_eq!(verify(&rig, None).await.broken, None);
}

#[tokio::test]
async fn a_nul_in_any_text_from_outside_is_no_failure_of_the_database() {
    let rig = Rig::with(Folder::standard().on(Engine::Postgres)).await;
    rig.desk.set(1, "title", "a\0b".into());
    rig.desk.change_facts("ann", |facts| facts.tenant = Some("a\0b".into()));
    rig.clock.advance(61);

    for (tool, arguments) in [
        ("a\0b", json!({})),
        ("read_ticket", json!({"id": "a\0b"})),
        ("get_run_status", json!({"card": "a\0b"})),
        ("run_process", json!({"run": "a\0b"})),
    ] {
        let code = rig.ann.call(tool, arguments).await.code();
        assert!(code.is_some_and(|it| it != countersign_gateway::Code::StoreUnavailable), "{tool}");
    }
    assert!(matches!(rig.ann.person.card("a\0b").await, Err(Error::NotFound)));
    let named = rig.gateway.add_person("a\0b", credential_of("bob").into()).await;
    assert!(matches!(named, Err(Error::Invalid(_))));
    rig.ann.confirm(&rig.ann.propose(close_sales()).await).await;
    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
}
