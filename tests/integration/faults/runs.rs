//! A running card waits for the application, for a bounded time, and sends nothing twice.

use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_gateway::card::{CardStatus, Wait};
use countersign_review::OpenOperator;
use rstest::rstest;
use serde_json::json;

use super::{Site, finish, is_write, waits};
use crate::desk::Mishap;
use crate::pages::{Browser, assert_reads};
use crate::pipeline::{close_sales, edit};
use crate::rig::{Rig, TestClock, User, eventually};
use crate::server::Served;
use crate::state::execute;
use crate::upstream::Reply;
use crate::wire::Condition;

#[rstest]
#[case(Reply::empty(429).header("Retry-After", 2), "refused")]
#[case(Reply::empty(503).header("Retry-After", 2), "unknown")]
#[case(Reply::empty(403).header("X-RateLimit-Remaining", 0).header("X-RateLimit-Reset", 2), "refused")]
#[tokio::test]
async fn a_rate_limit_costs_only_the_write_that_met_it(
    #[case] limited: Reply,
    #[case] receipt: &str,
) {
    let site = Site::start(12, "").await;
    let card = site.ann.propose(finish(1..=12)).await;
    let mut end = None;
    site.notes.fail(move |_, writes| {
        let end =
            (writes > 5).then(|| *end.get_or_insert(Instant::now() + Duration::from_secs(2)))?;
        (Instant::now() < end).then(|| limited.clone())
    });

    site.ann.confirm(&card).await;

    let outcomes = site.ann.outcomes(&card).await;
    assert_eq!(outcomes[0], format!("6 {receipt} contradicted"));
    assert!(outcomes[1..].iter().all(|it| it.ends_with("accepted verified")), "{outcomes:?}");
    assert_eq!(site.notes.state().written, Vec::from_iter(1..=12));
    let limited = site.ann.person.card(&card.id).await.unwrap().records[0].rate_limited;
    assert_eq!(limited, receipt == "refused");
    if limited {
        let Site { gateway, folder, ann, .. } = site;
        let served = Served::over(Rig { gateway, folder, ann, ..Rig::start().await }).await;
        let mut browser = Browser::signed_in(&served, &served.ann).await;
        let page = browser.open(&format!("/cards/{}", card.id)).await;
        assert_reads(&page, &["1 refused by a rate limit.", "A new card may succeed later."]);
    }
}

#[tokio::test]
async fn what_was_refused_or_not_sent_can_be_proposed_again_as_the_status_says() {
    let site = Site::start(5, "").await;
    let card = site.ann.propose(finish(1..=5)).await;
    site.notes.fail(|request, writes| match writes {
        2 if is_write(request) => Some(Reply::HangUp),
        3 if is_write(request) => Some(Reply::empty(429).header("Retry-After", 3600)),
        _ => None,
    });
    site.ann.confirm(&card).await;
    assert_eq!(site.notes.state().written, [1, 2, 3]);

    let status = site.ann.call("get_run_status", json!({"card": card.id})).await;

    assert!(status.head()["next"].as_str().unwrap().contains("call run_process with each"));
    let again = status.data().unwrap()["propose_again"].take();
    assert_eq!(again, json!([finish(3..=5)]));
    let later = site.ann.on(&site.folder.builder().unwrap().open().await.unwrap()).await;
    site.notes.recover();
    let second = later.confirm(&later.propose(again[0].clone()).await).await;
    assert_eq!(site.notes.state().done, [1, 3, 4, 5].into());
    // The first card's leftovers have been taken up, and must not be proposed a third time.
    for card in [card, second] {
        let status = later.call("get_run_status", json!({"card": card.id})).await;
        assert!(!status.text().contains("propose_again"), "{}", status.text());
    }
}

/// Starts a card of three notes. Its application is gone from the first verification on.
async fn waiting_card(site: &mut Site) -> countersign_gateway::Card {
    let card = site.ann.propose(finish(1..=3)).await;
    site.notes
        .fail(|request, writes| (writes == 1 && !is_write(request)).then(|| Reply::empty(503)));
    site.begin(&card).await;
    site.until_it_waits_for(&card, Wait::Application).await;
    site.wire.set(Condition::Gone).await;
    site.notes.recover();
    card
}

#[tokio::test]
async fn a_run_says_that_it_waits_and_checks_each_record_again_when_it_goes_on() {
    let mut site = Site::start(3, "").await;
    let card = waiting_card(&mut site).await;
    let status = site.ann.data("get_run_status", json!({"card": card.id})).await;
    assert_eq!(status["waits_for"], "application");

    site.notes.upstream.on("GET /api/notes/2", Reply::empty(404));
    site.wire.set(Condition::Sound).await;

    assert_eq!(site.ann.settled(&card).await.waits_for, None);
    assert_eq!(
        site.ann.outcomes(&card).await,
        ["2 not_sent(gone) not_attempted", "1 accepted verified", "3 accepted verified"]
    );
    assert_eq!(site.notes.state().written, [1, 3]);
    assert!(waits(&site.gateway, "application") > 0);
}

#[tokio::test]
async fn after_a_wait_the_policies_then_in_force_decide() {
    let mut site = Site::start(3, "").await;
    let card = waiting_card(&mut site).await;

    site.folder.replace("standard.toml", r#""finish", "#, "");
    site.gateway.reload().await.unwrap();
    site.wire.set(Condition::Sound).await;

    site.ann.settled(&card).await;
    assert_eq!(site.notes.state().written, [1]);
}

#[tokio::test]
async fn after_a_wait_the_persons_present_credential_is_used() {
    let mut site = Site::start(3, "").await;
    let card = site.ann.propose(finish(1..=3)).await;
    site.notes.fail(|request, writes| {
        let is_old = format!("{:?}", request.headers).contains("credential-of-ann");
        (writes > 0 && is_old && !is_write(request)).then(|| Reply::empty(503))
    });
    site.begin(&card).await;
    site.until_it_waits_for(&card, Wait::Application).await;

    site.ann = User::add(&site.gateway, "ann", "a-new-credential").await;

    site.ann.settled(&card).await;
    assert_eq!(site.notes.state().written, [1, 2, 3]);
}

#[tokio::test]
async fn a_person_who_was_removed_during_a_wait_sends_nothing_more() {
    let mut site = Site::start(3, "").await;
    waiting_card(&mut site).await;

    let operator = site.folder.builder().unwrap().operator().await.unwrap();
    operator.remove_person("ann").await.unwrap();
    site.wire.set(Condition::Sound).await;

    site.gateway.shutdown().await;
    assert_eq!(site.notes.state().written, [1]);
}

#[rstest]
#[case::lost(Reply::HangUp, json!(null))]
#[case::refused(Reply::empty(422), json!([
    {"change": 1, "process": "write"},
    {"change": 2, "process": "finish", "created_by": 1},
]))]
#[tokio::test]
async fn a_change_to_a_new_record_is_left_over_only_with_its_creation(
    #[case] reply: Reply,
    #[case] expected: serde_json::Value,
) {
    let site = Site::start(1, "").await;
    site.notes.upstream.on("POST /api/notes", reply);
    let process =
        "[processes.write]\ntakes = 'none'\nrequest = 'POST /notes'\neffect.create.entity = 'note'";
    site.folder.append("connector.toml", process);
    site.folder.replace("standard.toml", r#""finish", "#, r#""finish", "write", "#);
    let ann = site.ann.on(&site.folder.builder().unwrap().open().await.unwrap()).await;
    let changes = json!([{"process": "write"}, {"process": "finish", "created_by": 1}]);
    let card = ann.confirm(&ann.propose(json!({"changes": changes})).await).await;

    let status = ann.data("get_run_status", json!({"card": card.id})).await;

    assert_eq!(status["propose_again"], expected);
}

#[tokio::test]
async fn a_few_seconds_of_500_cost_nothing() {
    let site = Site::start(5, "").await;
    let card = site.ann.propose(finish(1..=5)).await;
    // As many as three reads would meet with all their retries.
    let mut faults = 0..12;
    site.notes.fail(move |request, writes| {
        (writes > 0 && !is_write(request) && faults.next().is_some()).then(|| Reply::empty(500))
    });

    site.ann.confirm(&card).await;

    assert_eq!(site.notes.state().written, [1, 2, 3, 4, 5]);
}

#[rstest]
#[case(Reply::empty(429).header("Retry-After", 0))]
#[case(Reply::empty(408))]
#[case(Reply::json(json!({"message": "You have exceeded a secondary rate limit."})).status(403))]
#[tokio::test]
async fn a_limit_on_writes_alone_does_not_cost_them_all(#[case] limited: Reply) {
    let site = Site::start(10, "run_wait_seconds = 2").await;
    let card = site.ann.propose(finish(1..=10)).await;
    site.notes.fail(move |request, _| is_write(request).then(|| limited.clone()));

    site.ann.confirm(&card).await;

    assert!(site.notes.state().written.len() <= 4);
}

#[tokio::test]
async fn a_card_gets_through_a_limit_that_its_checks_use_up() {
    let site = Site::start(2, "").await;
    let card = site.ann.propose(finish(1..=2)).await;
    // Every second read of the last note is the last that the limit allows.
    let mut reads = 0;
    site.notes.fail(move |request, writes| {
        reads += usize::from(writes == 1 && request.line == "GET /api/notes/2");
        let is_last = match request.line.as_str() {
            "GET /api/notes/1" => writes == 1,
            "GET /api/notes/2" => writes == 1 && reads.is_multiple_of(2),
            _ => false,
        };
        let id = if request.line.ends_with('1') { 1 } else { 2 };
        let reply = Reply::json(crate::rest::note(id)).header("X-RateLimit-Remaining", 0);
        is_last.then(|| reply.header("X-RateLimit-Reset", 1))
    });

    site.ann.confirm(&card).await;

    assert_eq!(site.notes.state().written, [1, 2]);
}

#[tokio::test]
async fn a_card_whose_records_were_taken_after_its_lease_ran_out_sends_no_more() {
    let rig = Rig::start().await;
    let first = rig.ann.propose(close_sales()).await;
    let second = rig.bob.propose(json!({"process": "close_tickets", "ids": ["2"]})).await;
    rig.desk.hold_writes();
    rig.ann.person.confirm(&first.id, &first.digest.to_string()).await.unwrap();
    eventually(async || rig.desk.written().pop()).await;
    rig.bob.person.confirm(&second.id, &second.digest.to_string()).await.unwrap();

    let lapse = "UPDATE cards SET due_at = 0 WHERE status = 'running'
                 AND (SELECT COUNT(*) FROM holds WHERE card = cards.id) = 3";
    // Nobody looks at a card from here on, which would interrupt the first.
    eventually(async || {
        execute(&rig.folder, lapse).await;
        rig.desk.written_ids().contains(&2).then_some(())
    })
    .await;
    rig.desk.set(2, "state", json!("open"));
    rig.desk.writes.add_permits(10);

    rig.gateway.shutdown().await;
    assert_eq!(rig.desk.written_ids(), [1, 2]);
}

#[tokio::test]
async fn a_wait_is_bounded() {
    let site = Site::start(6, "run_wait_seconds = 1").await;
    let card = site.ann.propose(finish(1..=6)).await;
    site.notes
        .fail(|request, writes| (writes == 1 && !is_write(request)).then(|| Reply::empty(503)));

    site.ann.confirm(&card).await;

    let outcomes = site.ann.outcomes(&card).await;
    assert_eq!(outcomes[0], "1 accepted inconclusive");
    assert!(outcomes[1..].iter().all(|it| it.contains("not_sent(unavailable)")), "{outcomes:?}");
}

#[tokio::test]
async fn writes_that_all_fail_are_not_all_fired() {
    let site = Site::start(20, "run_wait_seconds = 1").await;
    let card = site.ann.propose(finish(1..=20)).await;
    site.notes.fail(|request, _| is_write(request).then(|| Reply::empty(502)));

    site.ann.confirm(&card).await;

    let sent = site.notes.state().written.len();
    let outcomes = site.ann.outcomes(&card).await;
    assert!(sent <= 6, "{outcomes:?}");
    assert_eq!(
        outcomes.iter().filter(|it| it.contains("not_sent(unavailable)")).count(),
        20 - sent
    );
}

#[rstest]
#[case(false, "2 accepted verified")]
#[case(true, "2 not_sent(changed) not_attempted")]
#[tokio::test]
async fn a_write_that_never_left_is_tried_later_if_its_record_is_unchanged(
    #[case] is_changed: bool,
    #[case] outcome: &str,
) {
    let rig = Rig::start().await;
    rig.desk.state().mishaps.insert(2, Mishap::NeverConnects);
    let card = rig.ann.propose(close_sales()).await;
    rig.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap();
    eventually(async || (waits(&rig.gateway, "application") > 0).then_some(())).await;

    if is_changed {
        rig.desk.set(2, "state", json!("escalated"));
    } else {
        rig.desk.state().mishaps.clear();
    }

    rig.ann.settled(&card).await;
    assert!(rig.ann.outcomes(&card).await.iter().any(|it| it == outcome));
}

#[tokio::test]
async fn a_lease_from_a_clock_that_was_ahead_ends_as_soon_as_any_other() {
    let rig = Rig::start().await;
    let first = rig.ann.propose(edit(r#"{"cost": 1}"#)).await;
    let second = rig.bob.propose(edit(r#"{"cost": 2}"#)).await;
    rig.desk.hold_writes();
    rig.ann.person.confirm(&first.id, &first.digest.to_string()).await.unwrap();
    eventually(async || rig.desk.written().pop()).await;
    rig.desk.set(1, "cost", json!(100));
    // Its gateway is as good as dead, and its clock was an hour ahead.
    execute(&rig.folder, "UPDATE cards SET due_at = due_at + 3600000 WHERE status = 'running'")
        .await;
    let clock = Arc::new(TestClock::at(countersign_gateway::Clock::now(&*rig.clock)));
    let restarted =
        rig.folder.builder().unwrap().application(rig.desk.clone()).clock(clock.clone());
    let restarted = restarted.open().await.unwrap();
    let (ann, bob) = (rig.ann.on(&restarted).await, rig.bob.on(&restarted).await);

    clock.advance(20);
    bob.person.confirm(&second.id, &second.digest.to_string()).await.unwrap();
    let waits_for = async || bob.person.card(&second.id).await.unwrap().waits_for;
    assert_eq!(eventually(waits_for).await, Wait::OtherCard);
    clock.advance(11);

    assert_eq!(ann.person.card(&first.id).await.unwrap().status, CardStatus::Interrupted);
    rig.desk.writes.add_permits(10);
    assert_eq!(bob.settled(&second).await.status, CardStatus::Finished);
}
