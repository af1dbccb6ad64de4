//! SQLite's write-ahead log, which a busy gateway folds into the database by itself.

use std::process::Command;
use std::time::Duration;

use countersign_gateway::tooling::{Erasure, Selection};
use rstest::rstest;
use serde_json::json;
use sqlx::{Connection, Executor};

use crate::audit::listed;
use crate::postgres::Engine;
use crate::rig::{Folder, Rig};
use crate::state::database;

fn log_bytes(rig: &Rig) -> u64 {
    std::fs::metadata(rig.folder.state().join("countersign.db-wal")).unwrap().len()
}

#[tokio::test]
async fn an_erasure_that_cannot_empty_the_log_says_so_and_can_be_made_again() {
    let rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;
    rig.ann.data("list_tickets", json!({})).await;
    let (operator, mut backup) = (rig.operator().await, database(&rig.folder).await);
    backup.execute("BEGIN; SELECT count(*) FROM audit").await.unwrap();
    let erase = async || operator.erase(Erasure::Person("ann".into()), false, &|_, _| ()).await;

    let error = erase().await.unwrap_err().to_string();
    assert!(error.contains("linger in the write-ahead log"), "{error}");

    backup.close().await.unwrap();
    erase().await.unwrap();
    assert_eq!(log_bytes(&rig), 0);
}

/// While another connection is writing, an entry takes another way into the database.
#[rstest]
#[tokio::test]
async fn no_erased_evidence_is_left_in_a_page_that_was_split(#[values(false, true)] is_busy: bool) {
    let rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;
    let mut other = database(&rig.folder).await;
    for user in [&rig.ann; 10].into_iter().chain([&rig.bob; 10]) {
        other.execute(if is_busy { "BEGIN IMMEDIATE" } else { "BEGIN" }).await.unwrap();
        let release = async {
            tokio::time::sleep(Duration::from_millis(50)).await;
            other.execute("ROLLBACK").await.unwrap();
        };
        tokio::join!(user.data("list_tickets", json!({})), release);
    }
    let select = sqlx::query_scalar("SELECT evidence FROM audit_evidence ORDER BY seq");
    let sealed: Vec<Vec<u8>> = select.fetch_all(&mut other).await.unwrap();

    rig.operator().await.erase(Erasure::Person("ann".into()), false, &|_, _| ()).await.unwrap();

    // Closing a descriptor of the database itself would drop this process's locks on it.
    let file = Command::new("cat").arg(rig.folder.state().join("countersign.db")).output().unwrap();
    assert!(file.status.success());
    let is_left = |sealed: &Vec<u8>| file.stdout.windows(32).any(|it| it == &sealed[32..64]);
    assert_eq!(Vec::from_iter(sealed.iter().map(is_left)), [[false; 10], [true; 10]].concat());
}

#[tokio::test]
async fn reads_alone_do_not_grow_the_log_without_end_and_each_has_its_entry() {
    const CALLS: usize = 3000;
    let rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;

    for _ in 0..CALLS {
        assert_eq!(rig.ann.call("list_tickets", json!({"queue": "none"})).await.code(), None);
    }

    assert!(log_bytes(&rig) < 48 << 20, "the log has {} bytes", log_bytes(&rig));
    let entries = listed(&rig, Selection::default()).await;
    assert_eq!(entries.iter().filter(|entry| entry["event"] == "call").count(), CALLS);
}
