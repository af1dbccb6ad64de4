//! A damaged row fails only what needs it, and the log names it.

use std::io;
use std::sync::{Arc, LazyLock, Mutex};

use countersign_core::switch::{Switch, SwitchKind};
use countersign_gateway::card::{CardStatus, Conclusion};
use countersign_gateway::{Card, Code, ToolCall};
use countersign_review::{Break, Erasure, Selection};
use countersign_store::{KeySource, Standing};
use rstest::rstest;
use serde_json::json;
use sqlx::AssertSqlSafe;
use tracing::Dispatch;
use tracing::dispatcher::DefaultGuard;

use super::recording::plan;
use crate::audit::{replayed, verify};
use crate::conversation::{close, talkative};
use crate::desk::credential_of;
use crate::pipeline::close_sales;
use crate::postgres::Engine;
use crate::rig::{Folder, Rig, User};
use crate::state::{database, execute};

const BUDGETS: &str = r#"
[budgets.calls]
counts = "calls"
limit = 1000
window = "1d"

[budgets.closes]
counts = "records"
process = "close_tickets"
limit = 1000
window = "1d"
"#;

/// What this thread logs.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    fn start() -> (Self, DefaultGuard) {
        // With only one subscriber, a thread that has none would disable events for every thread.
        static ANOTHER: LazyLock<Dispatch> =
            LazyLock::new(|| tracing_subscriber::registry().into());
        LazyLock::force(&ANOTHER);
        let log = Self::default();
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
        (
            log,
            tracing::subscriber::set_default(
                subscriber.with_writer(move || writer.clone()).finish(),
            ),
        )
    }

    fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }

    #[track_caller]
    fn assert_names(&self, table: &str, id: &str, person: Option<&str>) {
        let whose = person.map(|person| format!(" (person `{person}`)")).unwrap_or_default();
        let text = self.text();
        let line = format!("{id}` of the table `{table}` is damaged{whose}");
        assert!(text.contains(&line), "no {line} in {text}");
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Flips one bit of an encrypted `column`, in the one row that meets `condition`.
async fn flip(rig: &Rig, table: &str, column: &str, condition: &str) {
    let mut database = database(&rig.folder).await;
    let select = AssertSqlSafe(format!("SELECT {column} FROM {table} WHERE {condition}"));
    let mut sealed: Vec<u8> = sqlx::query_scalar(select).fetch_one(&mut database).await.unwrap();
    sealed[30] ^= 1;
    let update = AssertSqlSafe(format!("UPDATE {table} SET {column} = $1 WHERE {condition}"));
    let updated = sqlx::query(update).bind(sealed).execute(&mut database).await.unwrap();
    assert_eq!(updated.rows_affected(), 1);
}

/// Puts nonsense in `column`. In SQLite it is text that is not UTF-8, whatever the column's type.
async fn garble(rig: &Rig, table: &str, column: &str, condition: &str) {
    let nonsense = match rig.folder.engine() {
        Engine::Sqlite => "CAST(x'6461ff' AS TEXT)",
        Engine::Postgres => "'-7'",
    };
    execute(&rig.folder, &format!("UPDATE {table} SET {column} = {nonsense} WHERE {condition}"))
        .await;
}

async fn pending_ids(user: &User) -> Vec<String> {
    user.person.cards().await.unwrap().into_iter().map(|card| card.id).collect()
}

fn is(card: &Card) -> String {
    format!("id = '{}'", card.id)
}

#[rstest]
#[tokio::test]
async fn a_damaged_credential_disconnects_only_its_person(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let (mut rig, (log, _logging)) = (Rig::with(Folder::standard().on(engine)).await, Log::start());
    let card = rig.bob.propose(close_sales()).await;
    flip(&rig, "connections", "credential", "person = '2'").await;
    rig.restart().await;
    rig.desk.set(1, "title", credential_of("ann").into());

    assert_eq!(rig.ann.data("read_ticket", json!({"id": "1"})).await["title"], "[redacted]");
    assert_eq!(rig.bob.call("list_tickets", json!({})).await.code(), Some(Code::NotConnected));
    assert_eq!(pending_ids(&rig.bob).await, [card.id]);
    log.assert_names("connections", "2", Some("2"));
    let people = rig.operator().await.people().await.unwrap();
    assert_eq!(
        Vec::from_iter(people.iter().map(|it| it.standing)),
        [Standing::Connected, Standing::Damaged]
    );

    let bob = User::add(&rig.gateway, "bob", &credential_of("bob")).await;
    assert_eq!(bob.data("read_ticket", json!({"id": "1"})).await["title"], "[redacted]");
}

/// Each column is damaged in turn, in every row of Bob's, and then Ann does all that she can.
#[rstest]
#[tokio::test]
async fn no_column_of_one_persons_rows_stops_another_person_or_the_operator(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let rig = Rig::with(talkative(BUDGETS).on(engine)).await;
    rig.bob.confirm(&rig.bob.propose(close(&["1"])).await).await;
    rig.bob.propose(close(&["2"])).await;
    let calls = [("update_plan", plan()), ("ask_user", json!({"question": "Which?"}))];
    let calls = calls.map(|(tool, arguments)| ToolCall::new(tool, arguments));
    rig.bob.assistant.batch(calls.into(), Some("key")).await.unwrap();
    rig.bob.person.sign_in().await.unwrap();
    let run = "INSERT INTO runs SELECT id, person, 1, NULL, proposal FROM cards WHERE person = '2'";
    execute(&rig.folder, run).await;

    let (his, of_his_cards) = ("person = '2'", "card IN (SELECT id FROM cards WHERE person = '2')");
    for (table, columns, condition) in [
        ("connections", "credential refresh_token renew_at credential_until account", his),
        ("people", "claims added_at name", "id = '2'"),
        ("tokens", "label profile issued_at kind", his),
        ("names", "name since_seq", his),
        ("reservations", "amount since budget", his),
        ("spending", "spent since", his),
        ("card_records", "receipt receipt_at", of_his_cards),
        ("verifications", "verification observed_at", of_his_cards),
        ("card_summaries", "summary", of_his_cards),
        ("sent_changes", "sent_at is_accepted", his),
        ("cards", "due_at", "person = '2' AND status = 'finished'"),
        ("cards", "claim waits_for is_stopped proposal refusal created_at run status", his),
        ("runs", "course version", his),
        ("questions", "asked reply expires_at", his),
        ("plans", "plan revision", his),
        ("batches", "calls credential", his),
        ("repeats", "outcome request", his),
        ("audit", "hash entry", r#"entry LIKE '%"person":"2"%'"#),
    ] {
        let count = AssertSqlSafe(format!("SELECT COUNT(*) FROM {table} WHERE {condition}"));
        let count =
            sqlx::query_scalar::<_, i64>(count).fetch_one(&mut database(&rig.folder).await).await;
        assert!(count.unwrap() > 0, "{table}");
        for column in columns.split(' ') {
            garble(&rig, table, column, condition).await;
            let replica = rig.replica().await.unwrap_or_else(|it| panic!("{table}.{column}: {it}"));
            let ann = rig.ann.on(&replica).await;
            let card = ann.propose(close(&["4"])).await;
            assert_eq!(ann.confirm(&card).await.status, CardStatus::Finished, "{table}.{column}");
            ann.person.history(&Default::default(), None).await.unwrap();
            replica.shutdown().await;
        }
        assert_eq!(rig.operator().await.people().await.unwrap().len(), 2);
    }

    // His pending card falls due, with all that it refers to damaged.
    rig.clock.advance(3600);
    assert!(pending_ids(&rig.ann).await.is_empty());
    let operator = rig.operator().await;
    operator.remove_person("2").await.unwrap();
    operator
        .erase(Erasure::Record { id: "4".into(), entity: None }, false, &|_, _| ())
        .await
        .unwrap();
}

#[rstest]
#[tokio::test]
async fn a_damaged_card_is_named_never_runs_and_can_be_proposed_again(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let (rig, (log, _logging)) = (Rig::with(Folder::standard().on(engine)).await, Log::start());
    let [damaged, sound] =
        [rig.ann.propose(close(&["1"])).await, rig.ann.propose(close(&["2"])).await];
    flip(&rig, "cards", "proposal", &is(&damaged)).await;

    assert_eq!(pending_ids(&rig.ann).await, [&*sound.id]);
    log.assert_names("cards", &damaged.id, Some("1"));
    let error = rig.ann.person.confirm(&damaged.id, &damaged.digest.to_string()).await.unwrap_err();
    assert!(error.to_string().contains(&damaged.id), "{error}");
    let status = rig.ann.call("get_run_status", json!({"card": damaged.id})).await;
    assert!(status.code() == Some(Code::StoreUnavailable) && status.text().contains("damaged"));
    assert!(rig.desk.written().is_empty());

    let again = rig.ann.confirm(&rig.ann.propose(close(&["1"])).await).await;
    garble(&rig, "cards", "status", &is(&sound)).await;
    rig.clock.advance(3600);
    let past = rig.ann.person.actions(None).await.unwrap().actions;
    let status_of = |card: &Card| past.iter().find(|it| it.id == card.id).map(|it| it.status);
    let expected = [None, Some(CardStatus::Interrupted), Some(CardStatus::Finished)];
    assert_eq!([&damaged, &sound, &again].map(status_of), expected);
    log.assert_names("cards", &sound.id, Some("1"));
    assert_eq!(rig.desk.written_ids(), [1]);
}

#[rstest]
#[tokio::test]
async fn a_card_with_a_damaged_due_time_is_named_closed_and_pruned(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
    #[values("awaiting_confirmation", "running", "rejected")] status: &str,
    #[values(false, true)] is_a_number: bool,
) {
    let (rig, (log, _logging)) = (Rig::with(Folder::standard().on(engine)).await, Log::start());
    let (card, operator) = (rig.ann.propose(close(&["1"])).await, rig.operator().await);
    execute(&rig.folder, &format!("UPDATE cards SET status = '{status}'")).await;
    // PostgreSQL's nonsense would only be a lease that has run out.
    match is_a_number || (engine, status) == (Engine::Postgres, "running") {
        true => execute(&rig.folder, &format!("UPDATE cards SET due_at = {}", 1_i64 << 45)).await,
        false => garble(&rig, "cards", "due_at", "true").await,
    }

    assert!(pending_ids(&rig.ann).await.is_empty());
    log.assert_names("cards", &card.id, Some("1"));

    rig.clock.advance(60);
    let pruned = operator.prune(jiff::Timestamp::MAX, false, &|_, _| ()).await.unwrap();
    assert_eq!((pruned.cards, pruned.open_card), (1, None));
}

#[rstest]
#[tokio::test]
async fn a_pending_card_expires_on_time_whatever_its_due_time_says(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
    #[values("NULL", "due_at + 86400000")] due_at: &str,
) {
    let (rig, (log, _logging)) = (Rig::with(Folder::standard().on(engine)).await, Log::start());
    let card = rig.ann.propose(close(&["1"])).await;
    execute(&rig.folder, &format!("UPDATE cards SET due_at = {due_at}")).await;
    rig.clock.advance(3600);

    assert_eq!(rig.ann.person.card(&card.id).await.unwrap().status, CardStatus::Expired);
    log.assert_names("cards", &card.id, Some("1"));
}

#[rstest]
#[tokio::test]
async fn what_only_a_running_card_uses_may_be_damaged_while_it_is_pending(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let rig = Rig::with(Folder::standard().on(engine)).await;
    let card = rig.ann.propose(close(&["1"])).await;
    for column in ["claim", "waits_for", "is_stopped"] {
        garble(&rig, "cards", column, "true").await;
    }

    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Finished);
    assert_eq!(rig.desk.written_ids(), [1]);
}

#[rstest]
#[tokio::test]
async fn a_damaged_summary_stops_no_rotation_and_the_old_key_reports_no_damage(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let (mut rig, (log, _logging)) = (Rig::with(Folder::standard().on(engine)).await, Log::start());
    rig.ann.confirm(&rig.ann.propose(close(&["1"])).await).await;
    garble(&rig, "card_summaries", "summary", "true").await;

    rig.operator().await.rotate_key(KeySource::Folder).await.unwrap();

    assert!(rig.ann.person.history(&Default::default(), None).await.is_err());
    rig.restart().await;
    assert_eq!(rig.ann.person.history(&Default::default(), None).await.unwrap().cards.len(), 1);
    assert!(!log.text().contains("damaged"), "{}", log.text());
}

#[rstest]
#[tokio::test]
async fn a_damaged_receipt_is_unknown_and_the_others_stand(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let (rig, (log, _logging)) = (Rig::with(Folder::standard().on(engine)).await, Log::start());
    let card = rig.ann.confirm(&rig.ann.propose(close_sales()).await).await;
    flip(&rig, "card_records", "receipt", "place = 0").await;
    garble(&rig, "verifications", "verification", "place = 1").await;
    flip(&rig, "card_summaries", "summary", "true").await;

    let mut outcomes = rig.ann.outcomes(&card).await;
    outcomes.sort();

    assert_eq!(outcomes, ["1 unknown verified", "2 accepted inconclusive", "3 accepted verified"]);
    let listed = rig.ann.person.history(&Default::default(), None).await.unwrap().cards;
    assert_eq!(listed[0].conclusion, Some(Conclusion::Problems));
    log.assert_names("card_records", &format!("{} 0", card.id), Some("1"));
    log.assert_names("verifications", &format!("{} 1", card.id), Some("1"));
    log.assert_names("card_summaries", &card.id, Some("1"));
}

#[rstest]
#[tokio::test]
async fn a_damaged_run_question_or_plan_fails_only_itself(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let (rig, (log, _logging)) = (Rig::with(talkative("").on(engine)).await, Log::start());
    let ask = async |question: &str| rig.ann.call("ask_user", json!({"question": question})).await;
    let waiting = async || rig.ann.person.questions().await.unwrap();
    ask("First?").await;
    let first = waiting().await.remove(0).id;
    flip(&rig, "questions", "asked", "true").await;
    ask("Second?").await;
    assert_eq!(waiting().await.len(), 1);
    log.assert_names("questions", &first, Some("1"));
    assert_eq!((ask("First?").await.code(), waiting().await.len()), (None, 2));

    let id = rig.ann.call("update_plan", plan()).await.head()["plan_id"].clone();
    flip(&rig, "plans", "plan", "true").await;
    let read = rig.ann.call("update_plan", json!({"plan_id": id})).await;
    assert_eq!(read.code(), Some(Code::StoreUnavailable));
    log.assert_names("plans", id.as_str().unwrap(), Some("1"));

    let card = rig.ann.confirm(&rig.ann.propose(close(&["1"])).await).await;
    execute(&rig.folder, "INSERT INTO runs SELECT id, person, 1, NULL, proposal FROM cards").await;
    rig.ann.confirm(&rig.ann.propose(close(&["2"])).await).await;
    assert_eq!(rig.ann.person.actions(None).await.unwrap().actions.len(), 1);
    assert_eq!(rig.ann.person.history(&Default::default(), None).await.unwrap().cards.len(), 1);
    log.assert_names("runs", &card.id, Some("1"));
}

#[rstest]
#[tokio::test]
async fn a_damaged_switch_is_off_until_it_is_set_again_and_governs_nothing_else(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
    #[values("kind", "name", "tenant", "is_on", "is_on = 1")] damage: &str,
) {
    let (mut rig, (log, _logging)) = (Rig::with(Folder::standard().on(engine)).await, Log::start());
    let switch = Switch { kind: SwitchKind::Process, name: "close_tickets".into(), tenant: None };
    rig.operator().await.set_switch(&switch, Some(false)).await.unwrap();
    match damage.contains('=') {
        true => execute(&rig.folder, &format!("UPDATE switches SET {damage}")).await,
        false => garble(&rig, "switches", damage, "true").await,
    }
    rig.restart().await;

    assert!(rig.ann.call("run_process", close_sales()).await.code().is_some());
    rig.ann.propose(json!({"process": "delete_tickets", "ids": ["1"]})).await;
    log.assert_names("switches", "process close_tickets", None);

    rig.operator().await.set_switch(&switch, Some(true)).await.unwrap();
    rig.ann.propose(close_sales()).await;
}

#[tokio::test]
async fn a_switch_whose_two_rows_are_unreadable_stops_every_call() {
    let mut rig = Rig::start().await;
    let switch = Switch { kind: SwitchKind::Process, name: "close_tickets".into(), tenant: None };
    rig.operator().await.set_switch(&switch, Some(false)).await.unwrap();
    for table in ["switches", "switch_copies"] {
        garble(&rig, table, "kind", "true").await;
    }
    rig.restart().await;

    assert_eq!(
        rig.ann.call("run_process", close_sales()).await.code(),
        Some(Code::StoreUnavailable)
    );

    rig.operator().await.set_switch(&switch, Some(false)).await.unwrap();
    rig.ann.data("list_tickets", json!({})).await;
}

#[rstest]
#[tokio::test]
async fn a_damaged_budget_is_spent_until_it_renews(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let (rig, (log, _logging)) = (Rig::with(talkative(BUDGETS).on(engine)).await, Log::start());
    let read = async |user: &User| user.call("list_tickets", json!({})).await.code();
    assert_eq!([read(&rig.ann).await, read(&rig.bob).await], [None; 2]);
    garble(&rig, "spending", "spent", "person = '2' AND budget = 'calls calls'").await;

    let left = rig.bob.assistant.budgets().await.unwrap();
    assert_eq!(Vec::from_iter(left.iter().take(2).map(|it| it.remaining)), [0, 1000]);
    assert_eq!([read(&rig.ann).await, read(&rig.bob).await], [None, Some(Code::BudgetSpent)]);
    log.assert_names("spending", "calls calls", Some("2"));

    rig.clock.advance(24 * 3600);
    assert_eq!(read(&rig.bob).await, None);
}

#[rstest]
#[tokio::test]
async fn a_damaged_entry_is_named_and_the_rest_of_the_log_is_still_read(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    let rig = Rig::with(Folder::standard().on(engine)).await;
    for user in [&rig.bob, &rig.ann] {
        user.data("list_tickets", json!({})).await;
    }
    garble(&rig, "audit", "entry", "seq = 3").await;
    let (operator, mut seqs) = (rig.operator().await, Vec::new());

    let listed = operator.list(Selection::default(), |it| {
        seqs.push(it.seq);
        true
    });
    let error = listed.await.unwrap_err().to_string();

    assert!(error.contains("audit entry 3, which cannot be read"), "{error}");
    assert_eq!(seqs, [1, 2, 4]);
    assert_eq!(verify(&rig, None).await.broken, Some(Break::Edited { seq: 3 }));
    let (counts, _) = replayed(&rig).await;
    assert_eq!((counts.same, counts.unreplayable), (1, 1));
    let erased = operator.erase(Erasure::Person("ann".into()), false, &|_, _| ()).await.unwrap();
    assert!(erased.entries == 1 && erased.not_searched[0].contains("entry 3"), "{erased:?}");
}

#[tokio::test]
async fn a_damaged_policy_or_catalog_is_stored_again_by_the_next_gateway() {
    let mut rig = Rig::start().await;
    rig.ann.data("list_tickets", json!({})).await;
    garble(&rig, "artifacts", "content", "true").await;
    assert_eq!(replayed(&rig).await.0.unreplayable, 1);

    rig.restart().await;
    rig.ann.data("list_tickets", json!({})).await;

    assert_eq!(replayed(&rig).await.0.same, 2);
}
