//! `store copy`

use countersign_gateway::card::CardStatus;
use countersign_gateway::{Error, StateError};
use countersign_review::{Copied, OpenOperator};
use rstest::rstest;
use serde_json::{Value, json};

use super::releases::Released;
use super::run;
use crate::audit::verify;
use crate::pipeline::close_sales;
use crate::postgres::{Engine, Postgres, texts};
use crate::rest::{application, files};
use crate::rig::{Folder, Rig};
use crate::state::execute;

/// A gateway on SQLite whose configuration has since been given a database.
async fn about_to_move() -> Rig {
    let mut rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;
    rig.folder.set_postgres(Some(Postgres::new_schema()));
    rig
}

async fn copy(rig: &Rig) -> Result<Copied, Error> {
    rig.folder.builder()?.application(rig.desk.clone()).clock(rig.clock.clone()).copy_store().await
}

#[tokio::test]
async fn a_filled_store_goes_on_in_its_copy() {
    let mut released = Released::latest().await;
    released.folder.set_postgres(Some(Postgres::new_schema()));
    let refused = released.builder().copy_store().await;
    assert!(matches!(refused, Err(Error::State(StateError::CardRunning { .. }))), "{refused:?}");

    // The card that was running is set aside for the copy, and put back for the check.
    let sqlite = format!("sqlite:{}", released.folder.state().join("countersign.db").display());
    let running = texts(
        &sqlite,
        "UPDATE cards SET status = 'finished' WHERE status = 'running' RETURNING id",
    );
    let copied = released.builder().copy_store().await.unwrap();
    let restore = format!("UPDATE cards SET status = 'running' WHERE id = '{}'", running[0]);
    execute(&released.folder, &restore).await;

    let all = "SELECT tablename::text FROM pg_tables
               WHERE schemaname = current_schema() AND tablename <> '_sqlx_migrations'";
    let mut tables = texts(&released.folder.database_url(), all);
    tables.sort();
    assert_eq!(Vec::from_iter(copied.tables.into_keys()), tables);
    released.assert_whole().await;
}

#[tokio::test]
async fn a_pending_card_runs_in_the_copy_and_not_in_the_original() {
    let rig = about_to_move().await;
    let card = rig.ann.propose(close_sales()).await;
    for _ in 0..300 {
        rig.ann.tool_names().await;
    }
    assert!(matches!(rig.replica().await, Err(Error::State(StateError::NotCopied { .. }))));

    assert!(copy(&rig).await.unwrap().tables["audit"] > 300);

    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Expired);
    rig.ann.on(&rig.replica().await.unwrap()).await.confirm(&card).await;
    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
    assert_eq!(verify(&rig, None).await.broken, None);
    assert!(matches!(copy(&rig).await, Err(Error::State(StateError::NotEmpty { .. }))));
}

#[rstest]
#[case::altered("NEW.label := upper(NEW.label); RETURN NEW")]
#[case::dropped("RETURN NULL")]
#[tokio::test]
async fn a_copy_that_reads_back_otherwise_is_not_kept(#[case] mishap: &str) {
    let rig = about_to_move().await;
    let card = rig.ann.propose(close_sales()).await;
    // The start that is refused leaves the empty tables.
    rig.replica().await.unwrap_err();
    let trigger = format!(
        "CREATE FUNCTION mishap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {mishap}; END';
         CREATE TRIGGER mishap BEFORE INSERT ON tokens FOR EACH ROW EXECUTE FUNCTION mishap()"
    );
    execute(&rig.folder, &trigger).await;

    let error = copy(&rig).await.unwrap_err().to_string();

    assert!(error.contains("table tokens did not read back the same"), "{error}");
    assert_eq!(texts(&rig.folder.database_url(), "SELECT id FROM people"), [""; 0]);
    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Finished);
}

#[tokio::test]
async fn the_command_says_what_it_lacks_and_what_it_copied() {
    let mut folder = files(&application().await.url).on(Engine::Sqlite);
    assert_eq!(run(&folder, "person add ann", &[]).await.code, 0);
    run(&folder, "store copy", &[]).await.assert_failed(2, "set `database` or `database_env`");
    folder.set_postgres(Some(Postgres::new_schema()));
    for verb in ["serve --port 0", "status"] {
        run(&folder, verb, &[]).await.assert_failed(2, "countersign store copy");
    }

    let copied: Value = run(&folder, "store copy --json", &[]).await.stdout.parse().unwrap();

    assert_eq!(copied["tables"]["people"], json!(1));
    assert!(!copied["database"].as_str().unwrap().contains('@'));
    assert!(run(&folder, "audit list", &[]).await.stdout.contains("copy"));
}
