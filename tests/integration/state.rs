//! The state folder opens only for its own application, key and release.

use std::process::Command;

use countersign_gateway::{Code, Error, StateError};
use rstest::rstest;
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use crate::cli::{countersign, finish};
use crate::pipeline::close_sales;
use crate::postgres::{Engine, connect};
use crate::rig::{Folder, Rig};

/// The database, as its administrator would open it.
pub async fn database(folder: &Folder) -> AnyConnection {
    connect(&folder.database_url()).await
}

pub async fn execute(folder: &Folder, sql: &str) {
    let mut database = database(folder).await;
    sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&mut database).await.unwrap();
    database.close().await.unwrap();
}

/// Has the database refuse the `NEW` rows of `table` that meet a `condition`, as a full one would.
pub async fn fill(folder: &Folder, table: &str, condition: &str) {
    let trigger =
        format!("CREATE TRIGGER no_room BEFORE INSERT ON {table} FOR EACH ROW WHEN ({condition})");
    let sql = match folder.engine() {
        Engine::Sqlite => format!("{trigger} BEGIN SELECT RAISE(ABORT, 'full'); END"),
        Engine::Postgres => format!(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
             {trigger} EXECUTE FUNCTION no_room()"
        ),
    };
    execute(folder, &sql).await;
}

/// Undoes [`fill`].
pub async fn make_room(folder: &Folder) {
    let sql = match folder.engine() {
        Engine::Sqlite => "DROP TRIGGER no_room",
        Engine::Postgres => "DROP FUNCTION no_room CASCADE",
    };
    execute(folder, sql).await;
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
async fn a_changed_address_does_not_start_an_empty_store_in_another_default_folder() {
    let (old, new) = (crate::rest::application().await, crate::rest::application().await);
    let folder = crate::rest::files(&old.url).on(Engine::Sqlite);
    let add = async |more: &[&str]| {
        let arguments = [&["person", "add", "ann"], more].concat();
        finish(countersign(&folder, &arguments).spawn().unwrap(), "hers").await
    };
    assert_eq!(add(&[]).await.code, 0);
    folder.replace("countersign.toml", &old.url, &new.url);

    let refused = add(&[]).await;

    refused.assert_failed(2, &format!("countersign move --from {}", old.url));
    assert!(new.take().is_empty());
    let path = refused.stderr.split("`--state ").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!((add(&["--state", path]).await.code, add(&[]).await.code), (0, 0));
}

#[tokio::test]
async fn a_file_whose_address_is_in_a_variable_serves_several_applications() {
    let (first, second) = (crate::rest::application().await, crate::rest::application().await);
    let folder = crate::rest::files("UNSET").on(Engine::Sqlite);
    folder.replace("countersign.toml", r#"url = "UNSET""#, "url_env = 'NOTES_URL'");

    for upstream in [&first, &second] {
        let mut command = countersign(&folder, &["person", "add", "ann"]);
        command.env("NOTES_URL", &upstream.url);
        let added = finish(command.spawn().unwrap(), "hers").await;
        assert_eq!(added.code, 0, "{added:?}");
    }
}

#[tokio::test]
async fn a_lost_or_wrong_key_is_named_and_never_replaced() {
    let rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;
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

const NEWER: &str =
    "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
     SELECT 9000, 'later', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";

#[tokio::test]
async fn a_store_from_a_newer_release_is_refused() {
    let rig = Rig::start().await;
    rig.ann.propose(close_sales()).await;
    rig.clock.advance(24 * 60 * 60);
    execute(&rig.folder, NEWER).await;

    assert!(matches!(refusal(&rig).await, StateError::Newer { version: 9000 }));
    assert!(!rig.folder.state_holds(r#""event":"expire""#), "an opened store expires its cards");
}

/// Opening either for writing would change it: one has a log to fold in, and one has no such log.
#[rstest]
#[case::left_by_a_crash("")]
#[case::in_another_journal_mode("PRAGMA journal_mode = DELETE")]
#[tokio::test]
async fn a_newer_sqlite_store_is_left_byte_for_byte(#[case] last: &str) {
    let rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;
    execute(&rig.folder, NEWER).await;
    let copy = Folder::standard().on(Engine::Sqlite);
    let cp = Command::new("cp").arg("-Rp").args([rig.folder.state(), copy.state()]).status();
    assert!(cp.unwrap().success());
    if !last.is_empty() {
        execute(&copy, last).await;
    }
    let read = |name| std::fs::read(copy.state().join(name)).ok();
    let bytes = || ["countersign.db", "countersign.db-wal", "key"].map(read);
    let before = bytes();
    assert_eq!(before[1].is_some(), last.is_empty());

    let opened = copy.builder().unwrap().application(rig.desk.clone()).open().await;

    assert!(matches!(opened, Err(Error::State(StateError::Newer { version: 9000 }))));
    assert!(bytes() == before);
}

#[cfg(unix)]
#[tokio::test]
async fn state_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let rig = Rig::with(Folder::standard().on(Engine::Sqlite)).await;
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
        "UPDATE connections SET credential = (SELECT credential FROM connections WHERE person = '1')",
    )
    .await;
    assert_eq!(rig.bob.call("list_tickets", json!({})).await.code(), Some(Code::NotConnected));
    assert!(rig.desk.state().received.is_empty());
}

#[tokio::test]
async fn what_cannot_be_logged_is_not_answered_stored_or_sent() {
    let rig = Rig::start().await;
    let card = rig.ann.propose(close_sales()).await;
    fill(&rig.folder, "audit", "TRUE").await;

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

    make_room(&rig.folder).await;
    assert!(rig.bob.person.cards().await.unwrap().is_empty());
    rig.ann.confirm(&card).await;
    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn no_write_leaves_without_its_intent_on_disk() {
    let mut rig = Rig::start().await;
    let card = rig.ann.propose(close_sales()).await;
    fill(&rig.folder, "card_records", "NEW.place = 1").await;

    rig.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap();
    rig.restart().await;
    rig.clock.advance(31);

    let unsent = ["2 not_sent(interrupted) not_attempted", "3 not_sent(interrupted) not_attempted"];
    assert_eq!(rig.ann.outcomes(&card).await, [unsent[0], unsent[1], "1 accepted verified"]);
    assert_eq!(rig.desk.written_ids(), [1]);
}

/// Each statement that SQLite keeps after the files at `paths` have run, without comments or spaces.
async fn definitions(paths: Vec<std::path::PathBuf>) -> Vec<String> {
    let mut memory = connect("sqlite::memory:").await;
    for path in paths {
        let script = AssertSqlSafe(std::fs::read_to_string(path).unwrap());
        sqlx::raw_sql(script).execute(&mut memory).await.unwrap();
    }
    let select = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name";
    let all: Vec<String> = sqlx::query_scalar(select).fetch_all(&mut memory).await.unwrap();
    let bare = |sql: &String| {
        sql.lines().flat_map(|it| it.split("--").next().unwrap().split_whitespace()).collect()
    };
    all.iter().map(bare).collect()
}

#[tokio::test]
async fn a_scenarios_store_has_the_schema_that_the_migrations_leave() {
    let store = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../store");
    let files = store.join("migrations").read_dir().unwrap();
    let mut migrations = Vec::from_iter(files.map(|it| it.unwrap().path()));
    migrations.sort();

    assert_eq!(definitions(vec![store.join("schema.sql")]).await, definitions(migrations).await);
}
