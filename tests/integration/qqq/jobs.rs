//! Durable jobs.

use countersign_gateway::Code;
use countersign_gateway::card::{CardStatus, Manner};
use countersign_review::OpenOperator;
use futures_util::future::select_all;
use serde_json::json;

use super::{Site, restock};
use crate::cards::leaving_out::{confirm_without, record};
use crate::upstream::Reply;

const CREATION: &str = r#"jobs {"values":{"reason":"running low"},"recordIds":["p1","p2"]}"#;

async fn with_jobs() -> Site {
    let site = Site::start().await;
    site.qqq.offer_job(&["assistant"]);
    site
}

#[tokio::test]
async fn an_eligible_process_runs_only_as_a_job_on_hold_which_the_assistant_cannot_start() {
    let site = with_jobs().await;
    let card = site.ann.propose(restock()).await;
    assert_eq!((card.shown.manner, card.shown.pauses.len()), (Manner::HeldJob, 0));
    assert_eq!(site.ann.confirm(&card).await.status, CardStatus::Finished);

    let (status, data) = site.status(&card).await;
    assert_eq!(status, "job_on_hold");
    assert_eq!(data["job"]["url"], format!("{}/jobs_job/7", site.qqq.upstream.url));
    assert_eq!(site.try_next(&card).await.code(), Some(Code::NotRunnable));
    site.qqq.get("/qqq/v1/jobs/7", json!({"status": "COMPLETED"}));
    assert_eq!(site.status(&card).await.1["job"]["state"], "COMPLETED");
    assert_eq!(site.qqq.writes(), [CREATION]);
}

#[tokio::test]
async fn looks_at_a_stalled_job_count_among_the_persons_checks() {
    let site = with_jobs().await;
    let card = site.begun().await;
    site.qqq.upstream.on("GET /qqq/v1/jobs/7", Reply::Stall);

    let looks = (0..65).map(|_| Box::pin(site.ann.person.card(&card.id)));
    let (first, _, _waiting) = select_all(looks).await;

    assert!(first.unwrap().run.unwrap().job.unwrap().state.plain().starts_with("unknown"));
    assert!(site.qqq.upstream.take().len() <= 8);
}

#[tokio::test]
async fn only_confirm_and_start_sends_a_request_without_the_mark() {
    let site = with_jobs().await;
    let card = site.ann.propose(restock()).await;
    site.ann.person.confirm_and_start(&card.id, &card.digest.to_string()).await.unwrap();
    site.ann.settled(&card).await;
    assert_eq!(site.qqq.writes(), [format!("{CREATION} unmarked")]);
}

#[tokio::test]
async fn a_card_that_makes_no_job_cannot_be_started() {
    let site = Site::start().await;
    let card = site.ann.propose(restock()).await;
    site.ann.person.confirm_and_start(&card.id, &card.digest.to_string()).await.unwrap_err();
    assert_eq!(site.status(&card).await.0, "awaiting_confirmation");
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_job_that_the_application_may_not_hold_is_neither_proposed_nor_confirmed() {
    let site = with_jobs().await;
    let card = site.ann.propose(restock()).await;
    site.qqq.offer_job(&[]);
    assert_eq!(site.ann.call("run_process", restock()).await.code(), Some(Code::NotRunnable));
    assert_eq!(site.ann.confirm(&card).await.refusal.unwrap().code, Code::NotRunnable);
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_process_that_became_eligible_after_its_card_does_not_run() {
    let site = Site::start().await;
    let card = site.ann.propose(restock()).await;
    site.qqq.offer_job(&["assistant"]);
    assert_eq!(site.ann.confirm(&card).await.refusal.unwrap().code, Code::Changed);
    site.assert_nothing_sent();
}

#[tokio::test]
async fn a_job_that_starts_by_itself_is_cancelled_and_reported() {
    let site = with_jobs().await;
    site.qqq.post("/qqq/v1/processes/restock/jobs", json!({"jobId": 7, "status": "QUEUED"}));
    site.qqq.post("/qqq/v1/jobs/7/cancel", json!({}));
    let card = site.ann.confirm(&site.ann.propose(restock()).await).await;
    assert_eq!(site.qqq.writes(), [CREATION, "cancel {}"]);
    assert_eq!(site.status(&card).await.0, "stopped");
}

#[tokio::test]
async fn pruning_stops_at_a_job_until_the_application_says_that_it_is_off_hold() {
    let site = with_jobs().await;
    let card = site.ann.confirm(&site.ann.propose(restock()).await).await;
    let operator = site.folder.builder().unwrap().operator().await.unwrap();
    let prune = async || operator.prune(jiff::Timestamp::MAX, false, &|_, _| ()).await.unwrap();

    assert_eq!(prune().await.waiting_run.as_ref(), Some(&card.id));
    assert_eq!(site.status(&card).await.0, "job_on_hold");
    site.qqq.upstream.on("GET /qqq/v1/jobs/7", crate::upstream::Reply::empty(503));
    assert_eq!(prune().await.cards, 0);

    site.qqq.get("/qqq/v1/jobs/7", json!({"status": "COMPLETED"}));
    assert_eq!(prune().await.cards, 1);
    assert_eq!(site.qqq.writes(), [CREATION]);
}

#[tokio::test]
async fn pruning_asks_the_one_of_several_applications_that_has_the_job() {
    let site = with_jobs().await;
    let card = site.ann.confirm(&site.ann.propose(restock()).await).await;
    site.gateway.shutdown().await;
    let other = "[applications.other]\nconnector = 'connector.toml'\nurl = 'https://other.example'";
    site.folder.replace(
        "countersign.toml",
        "[application]",
        &format!("{other}\n[applications.erp]"),
    );
    site.folder.replace("countersign.toml", "[switches]", "[applications.erp.switches]");
    let operator = site.folder.builder().unwrap().operator().await.unwrap();
    let prune = async || operator.prune(jiff::Timestamp::MAX, false, &|_, _| ()).await.unwrap();

    assert_eq!(prune().await.waiting_run.as_ref(), Some(&card.id));
    site.qqq.get("/qqq/v1/jobs/7", json!({"status": "COMPLETED"}));
    assert_eq!(prune().await.cards, 1);
}

#[tokio::test]
async fn a_job_is_created_without_the_records_that_are_left_out() {
    let site = with_jobs().await;
    let card = site.ann.propose(restock()).await;
    confirm_without(&site.ann, &card, record("p1")).await;
    assert_eq!(site.qqq.writes(), [CREATION.replace(r#""p1","#, "")]);
}
