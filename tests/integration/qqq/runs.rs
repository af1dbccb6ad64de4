//! A run from card to card.

use std::sync::Arc;

use countersign_gateway::Code;
use countersign_gateway::card::{CardStatus, RunState};
use countersign_review::{Erasure, OpenOperator};
use rstest::rstest;
use serde_json::json;

use super::stand_in::{RUN, at, parts};
use super::{Site, restock};
use crate::cards::leaving_out::{confirm_without, record};
use crate::postgres::{Engine, Postgres};
use crate::rig::{TestClock, User, eventually};
use crate::state::database;
use crate::upstream::Reply;

#[tokio::test]
async fn a_run_halts_at_its_review_and_goes_on_after_a_restart_with_a_second_card() {
    let mut site = Site::start().await;
    let first = site.ann.propose(restock()).await;
    assert_eq!(first.shown.pauses, ["review".into()]);
    site.assert_nothing_sent();
    site.ann.confirm(&first).await;
    assert_eq!(
        site.qqq.writes(),
        [
            r#"init {"recordIds":"p1,p2","doFullValidation":true}"#,
            r#"form {"reason":"running low"}"#
        ]
    );

    site.restart().await;
    assert_eq!(site.status(&first).await.0, "halted");
    let second = site.next(&first).await;
    assert_eq!(site.next(&first).await.id, second.id);
    site.assert_nothing_sent();

    tokio::join!(site.ann.confirm(&second), site.ann.confirm(&second));
    let (status, data) = site.status(&second).await;
    assert_eq!((status.as_str(), &data["screen"]["lines"][0]["count"]), ("finished", &json!(2)));
    assert_eq!(site.try_next(&first).await.code(), Some(Code::NotRunnable));
    assert_eq!(site.qqq.writes(), ["review {}"]);
    assert!(!site.folder.state_holds("running low") && !site.folder.state_holds("were restocked"));
}

#[tokio::test]
async fn a_card_for_an_older_version_is_refused_even_at_the_same_screen() {
    let site = Site::start().await;
    site.qqq.step("review", at("review", json!({"recordCount": 40})));
    let run = site.begun().await;
    // Two cards for one halt: the list differs for a moment.
    site.qqq.list(parts("part").split_off(9));
    let older = site.next(&run).await;
    site.qqq.list(parts("part"));
    site.ann.confirm(&site.next(&run).await).await;
    site.qqq.list(parts("part").split_off(9));

    let older = site.ann.confirm(&older).await;

    assert!(older.refusal.unwrap().message.contains("moved on"));
    assert_eq!(site.qqq.writes(), ["review {}"]);
}

#[rstest]
#[case::lost(Reply::HangUp, "unknown")]
#[case::redirected(Reply::redirect(307, "/elsewhere"), "unknown")]
#[case::garbled(Reply::json(json!({"type": "NEW"})), "unknown")]
#[case::no_job_to_ask_about(Reply::json(json!({"type": "RUNNING"})), "unknown")]
#[case::error_in_a_success(Reply::json(json!({"type": "ERROR", "error": "ann-credential"})), "refused")]
#[tokio::test]
async fn a_step_that_fails_stops_the_run_and_is_never_sent_again(
    #[case] reply: Reply,
    #[case] receipt: &str,
) {
    let site = Site::start().await;
    site.qqq.upstream.on(&format!("POST {RUN}/step/review"), reply);
    let card = site.ann.confirm(&site.next(&site.begun().await).await).await;

    let (status, data) = site.status(&card).await;
    assert_eq!((status.as_str(), &data["receipts"]), ("stopped", &json!({receipt: 2})));
    assert!(!json!(card).to_string().contains("ann-credential"));
    assert_eq!(site.try_next(&card).await.code(), Some(Code::NotRunnable));
    assert_eq!(site.qqq.writes(), ["review {}"]);
}

#[rstest]
#[case::list(|site: &Site| site.qqq.list(parts("part").split_off(9)), Code::Changed)]
#[case::emptied(|site: &Site| site.qqq.list(Vec::new()), Code::NotRunnable)]
#[case::screens(|site: &Site| site.qqq.offer(json!({"frontendSteps": []})), Code::Changed)]
#[case::permission(|site: &Site| site.qqq.offer(json!({"hasPermission": false})), Code::UnknownProcess)]
#[case::forgotten(
    |site: &Site| site.qqq.upstream.on(&format!("GET {RUN}/records"), Reply::empty(500)),
    Code::NotRunnable
)]
#[tokio::test]
async fn what_changed_since_a_later_card_refuses_it(#[case] change: fn(&Site), #[case] code: Code) {
    let site = Site::start().await;
    let card = site.next(&site.begun().await).await;
    change(&site);
    assert_eq!(site.ann.confirm(&card).await.refusal.unwrap().code, code);
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_name_that_was_reserved_after_it_was_sent_stops_the_run() {
    let mut site = Site::start().await;
    let card = site.next(&site.begun().await).await;
    site.folder.replace("standard.toml", "reportName", "reason");
    site.restart().await;
    assert_eq!(site.ann.confirm(&card).await.refusal.unwrap().code, Code::ReservedName);
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_slow_step_closes_its_card_and_reporting_never_moves_the_run_on() {
    let mut site = Site::start().await;
    let started = json!({"type": "JOB_STARTED", "processUUID": "run-1", "jobUUID": "j"});
    site.qqq.post("/qqq/v1/processes/restock/init", started);
    site.qqq.get(&format!("{RUN}/status/j"), json!({"type": "RUNNING", "message": "Counting"}));
    let card = site.begun().await;
    assert_eq!(card.status, CardStatus::Finished);
    assert_eq!(card.run.as_ref().unwrap().state, RunState::Working);
    assert_eq!(site.try_next(&card).await.code(), Some(Code::NotRunnable));

    site.restart().await;
    site.qqq.get(&format!("{RUN}/status/j"), at("form", json!({})));
    let (status, data) = site.status(&card).await;

    assert_eq!((status.as_str(), &data["screen"]["label"]), ("halted", &json!("form")));
    site.assert_nothing_sent();
}

#[rstest]
#[case::not_found(Reply::empty(404), "no longer tells of this run")]
#[case::unknown_type(Reply::json(json!({"type": "NEW"})), "no longer tells of this run")]
#[case::bare_error(Reply::json(json!({"error": "No such job"})), "no longer tells of this run")]
#[case::failed(Reply::json(json!({"type": "ERROR", "error": "Out of bolts"})), "Out of bolts")]
#[tokio::test]
async fn work_in_the_background_outlasts_an_outage_but_stops_once_it_is_forgotten_or_fails(
    #[case] reply: Reply,
    #[case] reason: &str,
) {
    let site = Site::start().await;
    let status = format!("GET {RUN}/status/j");
    site.qqq.step("form", json!({"type": "JOB_STARTED", "jobUUID": "j"}));
    site.qqq.upstream.on(&status, Reply::empty(503));
    let card = site.begun().await;
    assert_eq!(site.status(&card).await.0, "working");

    site.qqq.upstream.on(&status, reply);
    let (state, data) = site.status(&card).await;

    assert_eq!(state, "stopped");
    assert!(data["message"].as_str().unwrap().contains(reason), "{data}");
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_run_is_working_while_its_step_is_on_the_way_and_stopped_if_that_is_never_answered() {
    let site = Site::start().await;
    site.qqq.upstream.on(&format!("POST {RUN}/step/review"), Reply::Stall);
    let run = site.begun().await;
    let card = site.next(&run).await;
    site.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap();
    eventually(async || site.qqq.writes().pop()).await;
    assert_eq!(site.status(&run).await.0, "working");

    let clock = Arc::<TestClock>::default();
    clock.advance(120);
    let later = site.folder.builder().unwrap().clock(clock).open().await.unwrap();
    let refusal = site.ann.on(&later).await.call("run_process", json!({"run": run.id})).await;

    assert!(refusal.text().contains("The run has stopped"), "{}", refusal.text());
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_run_is_its_persons_alone_and_keeps_its_records() {
    let site = Site::start().await;
    let run = site.begun().await;
    let bob = User::add(&site.gateway, "bob", "bob-credential").await;
    let missing = bob.call("run_process", json!({"run": "0".repeat(32)})).await;
    assert_eq!(bob.call("run_process", json!({"run": run.id})).await, missing);
    let widened = site.ann.call("run_process", json!({"run": run.id, "ids": ["p3"]})).await;
    assert_eq!(widened.code(), Some(Code::InvalidValue));
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_run_is_erased_with_its_last_card() {
    let site = Site::start().await;
    let pending = site.next(&site.begun().await).await;
    let operator = site.folder.builder().unwrap().operator().await.unwrap();
    let runs_after_erasure = async || {
        operator.erase(Erasure::Person("ann".into()), false, &|_, _| ()).await.unwrap();
        let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM runs");
        count.fetch_one(&mut database(&site.folder).await).await.unwrap()
    };
    assert_eq!(runs_after_erasure().await, 1);
    site.ann.person.reject(&pending.id).await.unwrap();
    assert_eq!(runs_after_erasure().await, 0);
}

#[tokio::test]
async fn pruning_stops_at_a_halted_run_until_it_ends_or_is_given_up() {
    let site = Site::start().await;
    let (finished, abandoned) = (site.begun().await, site.begun().await);
    let operator = site.folder.builder().unwrap().operator().await.unwrap();
    let prune = async || operator.prune(jiff::Timestamp::MAX, false, &|_, _| ()).await.unwrap();

    assert_eq!(prune().await.waiting_run.as_ref(), Some(&finished.id));
    site.ann.confirm(&site.next(&finished).await).await;
    assert_eq!(site.qqq.writes(), ["review {}"]);
    assert_eq!(prune().await.waiting_run.as_ref(), Some(&abandoned.id));
    assert_eq!(site.status(&abandoned).await.0, "halted");

    operator.abandon_run(&abandoned.id).await.unwrap();
    assert_eq!(prune().await.waiting_run, None);
    assert!(site.ann.person.card(&abandoned.id).await.is_err());
}

#[tokio::test]
async fn pruning_keeps_a_run_that_went_on_after_the_cut_off_but_not_one_given_up_since() {
    let site = Site::start().await;
    let (abandoned, first) = (site.begun().await, site.begun().await);
    let last = site.next(&first).await;
    site.ann.confirm(&last).await;
    let operator = site.folder.builder().unwrap().operator().await.unwrap();
    operator.abandon_run(&abandoned.id).await.unwrap();

    let pruned = operator.prune(last.created_at, false, &|_, _| ()).await.unwrap();

    assert_eq!((pruned.cards, pruned.recent_card.as_ref()), (1, Some(&first.id)));
    site.ann.person.card(&first.id).await.unwrap();
}

#[tokio::test]
async fn a_run_that_a_restore_brought_back_to_its_screen_does_not_pass_it_again() {
    let mut site = Site::start().await;
    let run = site.begun().await;
    crate::audit::back_up(&site.folder).await;
    site.ann.confirm(&site.next(&run).await).await;

    crate::audit::restore(&site.folder).await;
    site.restart().await;

    assert_eq!(site.try_next(&run).await.code(), Some(Code::NotRunnable));
    let (status, data) = site.status(&run).await;
    assert!(status == "stopped" && data["message"].as_str().unwrap().contains("restored"));
    assert_eq!(site.qqq.writes(), ["review {}"]);
}

#[tokio::test]
async fn a_halted_run_goes_on_in_a_copy_of_the_store_and_not_in_the_original() {
    let mut site = Site::start().await;
    if site.folder.engine() == Engine::Postgres {
        return;
    }
    let run = site.begun().await;
    site.folder.set_postgres(Some(Postgres::new_schema()));

    site.folder.builder().unwrap().copy_store().await.unwrap();

    assert_eq!(site.try_next(&run).await.code(), Some(Code::NotRunnable));
    site.restart().await;
    site.ann.confirm(&site.next(&run).await).await;
    assert_eq!(site.qqq.writes(), ["review {}"]);
}

#[tokio::test]
async fn a_run_that_was_refused_part_of_the_way_is_not_offered_for_proposing_again() {
    let site = Site::start().await;
    site.qqq.step("form", json!({"type": "ERROR", "error": "p1 was restocked; p2 failed"}));

    let (_, data) = site.status(&site.begun().await).await;

    assert_eq!((&data["receipts"], data.get("propose_again")), (&json!({"refused": 2}), None));
}

#[tokio::test]
async fn a_stop_of_all_writes_holds_between_the_requests_of_one_card() {
    let site = Site::start().await;
    let started = json!({"type": "JOB_STARTED", "processUUID": "run-1", "jobUUID": "job"});
    site.qqq.post("/qqq/v1/processes/restock/init", started);
    site.qqq.get(&format!("{RUN}/status/job"), json!({"type": "RUNNING"}));
    let card = site.ann.propose(restock()).await;
    let operator = site.folder.builder().unwrap().operator().await.unwrap();
    site.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap();
    eventually(async || site.qqq.writes().pop()).await;

    operator.stop_writes(true).await.unwrap();
    site.qqq.get(&format!("{RUN}/status/job"), at("form", json!({})));

    site.ann.settled(&card).await;
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_long_rate_limit_leaves_a_run_at_its_screen() {
    let site = Site::start().await;
    let reply = Reply::json(at("form", json!({}))).header("X-RateLimit-Remaining", 0);
    site.qqq
        .upstream
        .on("POST /qqq/v1/processes/restock/init", reply.header("X-RateLimit-Reset", 200));
    let card = site.ann.propose(restock()).await;

    let card = site.ann.confirm(&card).await;

    assert_eq!((card.run.unwrap().state, site.qqq.writes().len()), (RunState::Halted, 1));
}

#[tokio::test]
async fn a_run_begins_without_the_records_that_are_left_out() {
    let site = Site::start().await;
    let card = site.ann.propose(restock()).await;
    confirm_without(&site.ann, &card, record("p2")).await;
    assert_eq!(site.qqq.writes()[0], r#"init {"recordIds":"p1","doFullValidation":true}"#);
}
