//! The state folder opens only for its own application, key and release.

use countersign_gateway::{Code, Error, StateError};
use serde_json::json;
use sqlx::{AnyConnection, Connection};

use crate::pipeline::close_sales;
use crate::rig::{Folder, Rig};

/// The database, as an operator with its file would open it.
pub async fn database(folder: &Folder) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(&format!("sqlite:{}", folder.state().join("countersign.db").display()))
        .await
        .unwrap()
}

pub async fn execute(folder: &Folder, sql: &'static str) {
    sqlx::raw_sql(sql).execute(&mut database(folder).await).await.unwrap();
}

async fn refusal(rig: &Rig) -> StateError {
    match rig.replica().await {
        Err(Error::State(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn stored_credentials_follow_a_new_address_only_when_told_to() {
    let rig = Rig::start().await;
    rig.desk.state().address = "memory://elsewhere";
    assert!(matches!(refusal(&rig).await, StateError::OtherApplication { .. }));
    let moved_from = async |address| {
        rig.folder.builder()?.application(rig.desk.clone()).move_store(address).await
    };
    assert!(moved_from("memory://a-third").await.is_err());
    assert!(rig.desk.state().received.is_empty());

    moved_from("memory://desk").await.unwrap();

    rig.ann.on(&rig.replica().await.unwrap()).await.data("list_tickets", json!({})).await;
}

#[tokio::test]
async fn a_lost_or_wrong_key_is_named_and_never_replaced() {
    let rig = Rig::start().await;
    let key = rig.folder.state().join("key");
    let original = std::fs::read(&key).unwrap();

    std::fs::remove_file(&key).unwrap();
    assert!(matches!(refusal(&rig).await, StateError::KeyMissing { .. }));
    assert!(!key.exists());
    std::fs::write(&key, "too short").unwrap();
    assert!(matches!(refusal(&rig).await, StateError::KeyMalformed { .. }));
    std::fs::write(&key, "A".repeat(43) + "=").unwrap();
    assert!(matches!(refusal(&rig).await, StateError::KeyWrong { .. }));

    rig.folder.write("elsewhere.key", original);
    rig.folder.replace(
        "countersign.toml",
        "[switches]",
        "key_file = \"elsewhere.key\"\n[switches]",
    );
    rig.ann.on(&rig.replica().await.unwrap()).await.data("list_tickets", json!({})).await;
}

#[tokio::test]
async fn a_store_from_a_newer_release_is_refused() {
    let rig = Rig::start().await;
    let newer =
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                 VALUES (9000, 'later', TRUE, x'00', 0)";
    execute(&rig.folder, newer).await;
    assert!(matches!(refusal(&rig).await, StateError::Newer { version: 9000 }));
}

#[cfg(unix)]
#[tokio::test]
async fn state_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let rig = Rig::start().await;
    for name in ["", "key", "countersign.db", "countersign.db-wal"] {
        let mode = std::fs::metadata(rig.folder.state().join(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{name}");
    }
    std::fs::set_permissions(rig.folder.state(), PermissionsExt::from_mode(0o770)).unwrap();
    assert!(matches!(refusal(&rig).await, StateError::Shared { .. }));
}

#[tokio::test(flavor = "multi_thread")]
async fn gateways_that_start_together_share_one_key() {
    let (folder, desk) = (Folder::standard(), crate::desk::Desk::new());
    let open = || folder.builder().unwrap().application(desk.clone()).open();
    let gateways = futures_util::future::try_join_all([open(), open(), open()]).await.unwrap();
    let ann = crate::rig::User::add(&gateways[0], "ann", &crate::desk::credential_of("ann")).await;
    ann.on(&gateways[2]).await.data("list_tickets", json!({})).await;
}

#[tokio::test]
async fn a_credential_moved_to_another_persons_row_does_not_open() {
    let rig = Rig::start().await;
    execute(
        &rig.folder,
        "UPDATE people SET credential = (SELECT credential FROM people WHERE id = '1')",
    )
    .await;
    assert_eq!(rig.bob.call("list_tickets", json!({})).await.code(), Some(Code::StoreUnavailable));
    assert!(rig.desk.state().received.is_empty());
}

#[tokio::test]
async fn what_cannot_be_logged_is_not_answered_stored_or_sent() {
    let rig = Rig::start().await;
    let card = rig.ann.propose(close_sales()).await;
    execute(
        &rig.folder,
        "CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'full'); END",
    )
    .await;

    let read = rig.ann.call("list_tickets", json!({})).await;
    assert_eq!((read.code(), read.data()), (Some(Code::StoreUnavailable), None));
    assert_eq!(
        rig.bob.call("run_process", close_sales()).await.code(),
        Some(Code::StoreUnavailable)
    );
    assert!(matches!(
        rig.ann.person.confirm(&card.id, &card.digest.to_string()).await,
        Err(Error::Store(_))
    ));
    assert!(rig.desk.written().is_empty());

    execute(&rig.folder, "DROP TRIGGER full").await;
    assert!(rig.bob.person.cards().await.unwrap().is_empty());
    rig.ann.confirm(&card).await;
    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn no_write_leaves_without_its_intent_on_disk() {
    let mut rig = Rig::start().await;
    let card = rig.ann.propose(close_sales()).await;
    let full = "CREATE TRIGGER full BEFORE INSERT ON card_records WHEN NEW.place = 1 BEGIN SELECT RAISE(ABORT, 'full'); END";
    execute(&rig.folder, full).await;

    rig.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap();
    rig.restart().await;
    rig.clock.advance(31);

    let unsent = ["2 not_sent(interrupted) not_attempted", "3 not_sent(interrupted) not_attempted"];
    assert_eq!(rig.ann.outcomes(&card).await, [unsent[0], unsent[1], "1 accepted verified"]);
    assert_eq!(rig.desk.written_ids(), [1]);
}
