//! Who sees someone else's card. To everyone else it does not exist.

use countersign_gateway::Card;
use countersign_gateway::application::{Input, Kind};
use countersign_gateway::card::CardStatus::*;
use rstest::rstest;
use serde_json::{Value, json};

use super::{AND_LEGAL, Office, approve, close, inbox};
use crate::pages::Browser;
use crate::rig::User;
use crate::server::send;

const EDITS: &str = "[[approvals]]\nprocess = 'edit_ticket'\nrole = 'finance'\n\
                     [[approvals]]\nprocess = 'open_ticket'\nrole = 'finance'";

/// What each of the person's routes answers `user` about the card `id`.
async fn answers(
    office: &Office,
    (user, browser): (&User, &Browser<'_>),
    id: &str,
    digest: &str,
) -> Vec<(u16, String)> {
    let token = &user.person_token;
    let mut requests = vec![office.get(&format!("/v1/cards/{id}/precheck")).bearer_auth(token)];
    for pages in ["cards", "actions"] {
        requests.push(office.get(&format!("/v1/{pages}/{id}")).bearer_auth(token));
        requests.push(browser.with_cookie(office.get(&format!("/{pages}/{id}"))));
    }
    for (answer, digest) in
        [("approve", "wrong"), ("approve", digest), ("confirm", digest), ("reject", digest)]
    {
        let request = office.post(&format!("/v1/cards/{id}/{answer}")).bearer_auth(token);
        requests.push(request.json(&json!({"digest": digest})));
        requests.push(
            browser.form(&format!("/cards/{id}/{answer}"), &[("digest", digest), ("similar", "0")]),
        );
    }
    let mut replies = Vec::new();
    for request in requests {
        let reply = send(request).await;
        replies.push((reply.status, reply.text));
    }
    replies
}

async fn assert_missing_to(office: &Office, user: &User, card: &Card) {
    let (digest, status) = (card.digest.to_string(), office.status(card).await);
    let visitor = (user, &Browser::signed_in(office, user).await);
    let missing = answers(office, visitor, &"0".repeat(card.id.len()), &digest).await;
    assert!(missing.iter().all(|(status, _)| *status == 404), "{missing:?}");
    assert_eq!(answers(office, visitor, &card.id, &digest).await, missing);
    assert_eq!(
        (inbox(user).await, office.status(card).await, office.writers()),
        (vec![], status, vec![])
    );
}

fn edit() -> Value {
    json!({"process": "edit_ticket", "ids": ["1"], "inputs": {"cost": 5}})
}

#[rstest]
#[case::a_record_that_the_application_hides("", close(&["1", "5"]))]
#[case::a_record_that_is_left_out("", json!({"process": "close_tickets", "ids": ["1"], "except": ["5"]}))]
#[case::a_row_that_a_filter_hides("[[rows]]\nentity = 'ticket'\nfield = '/cost'\nhide = [100]\nroles = ['finance']", close(&["1"]))]
#[case::the_field_that_changes("roles.finance.fields.ticket.state = 'hide'", close(&["1"]))]
#[case::a_masked_title("roles.finance.fields.ticket.title = 'last:2'", close(&["1"]))]
#[case::a_field_that_was_filtered_on("roles.finance.fields.ticket.queue = 'hide'", json!({"process": "close_tickets", "filter": {"queue": "sales"}}))]
#[case::a_field_that_an_input_sets("roles.finance.fields.ticket.cost = 'set'", edit())]
#[case::a_field_of_a_new_record("roles.finance.fields.ticket.title = 'hide'", json!({"process": "open_ticket", "inputs": {"title": "New"}}))]
#[case::a_later_change("roles.finance.fields.ticket.cost = 'hide'", json!({"changes": [close(&["2"]), edit()]}))]
#[tokio::test]
async fn a_card_does_not_exist_for_an_approver_who_may_not_see_all_of_it(
    #[case] settings: &str,
    #[case] proposal: Value,
) {
    let settings = match settings.strip_prefix("roles.finance.fields.ticket.") {
        Some(field) => format!("[roles.finance.fields.ticket]\n{field}"),
        None => settings.into(),
    };
    let office = Office::with(&format!("{EDITS}\n{settings}")).await;

    let card = office.waiting_with(proposal).await;

    assert_missing_to(&office, &office.bob, &card).await;
    assert_eq!(card.approval.unwrap().no_approver_for, ["finance"]);
}

#[tokio::test]
async fn an_approver_needs_neither_the_other_fields_nor_the_right_to_run_the_process() {
    let office =
        Office::with("[roles.finance.fields.ticket]\ncost = 'hide'\ntitle = 'cut:3'").await;
    let (fay, card) = (office.hire("fay", &["finance"]).await, office.waiting().await);
    assert_eq!(office.approved(&fay, &card).await.status, Finished);
}

#[tokio::test]
async fn a_card_does_not_exist_without_the_role_in_its_tenant_or_before_it_is_confirmed() {
    let office = Office::start().await;
    assert_missing_to(&office, &office.bob, &office.ann.propose(close(&["2"])).await).await;
    let card = office.waiting().await;
    assert_eq!(inbox(&office.bob).await, [card.id.as_str()]);

    office.give_roles("bob", &["support"]);
    assert_missing_to(&office, &office.bob, &card).await;
    office.give_roles("bob", &["finance"]);
    office.desk.change_facts("bob", |it| it.tenant = Some("another".into()));
    assert_missing_to(&office, &office.bob, &card).await;

    let stranger = office.hire("sam", &[]).await;
    office.desk.state().down = true;
    assert_missing_to(&office, &stranger, &card).await;
}

#[tokio::test]
async fn the_person_and_their_assistant_are_told_if_nobody_could_approve() {
    let office = Office::start().await;
    office.give_roles("bob", &[]);
    office.give_roles("ann", &["finance"]);

    let card = office.waiting().await;

    assert!(card.approval.as_ref().unwrap().message.unwrap().contains("Nobody"));
    let told = office.ann.call("get_run_status", json!({"card": card.id})).await;
    assert!(told.head()["next"].as_str().unwrap().contains("nobody"), "{}", told.text());
    office.give_roles("bob", &["finance"]);
    assert_eq!(inbox(&office.bob).await, [card.id.as_str()]);
    assert_eq!(office.approved(&office.bob, &card).await.status, Finished);
}

#[tokio::test]
async fn the_person_is_told_when_the_only_approver_is_removed() {
    let office = Office::start().await;
    let card = office.waiting().await;
    assert_eq!(card.approval.as_ref().unwrap().message, None);

    office.operator().await.remove_person("bob").await.unwrap();

    let approval = office.ann.person.card(&card.id).await.unwrap().approval.unwrap();
    assert_eq!(approval.no_approver_for, ["finance"]);
}

#[tokio::test]
async fn a_list_checks_fifty_cards_at_most_and_none_for_someone_without_the_role() {
    let office = Office::with(EDITS).await;
    let stranger = office.hire("sam", &[]).await;
    office.give_roles("bob", &[]);
    for cost in 0..51 {
        office
            .waiting_with(json!({"process": "edit_ticket", "ids": ["1"], "inputs": {"cost": cost}}))
            .await;
    }
    office.give_roles("bob", &["finance"]);
    office.desk.state().received.clear();

    assert_eq!((inbox(&stranger).await.len(), office.desk.was_touched()), (0, false));
    assert_eq!((inbox(&office.bob).await.len(), office.desk.asked("fetch").len()), (50, 50));
}

#[tokio::test]
async fn a_card_that_cannot_be_checked_hides_no_other_from_its_approver() {
    let office = Office::start().await;
    office.waiting().await;
    let other = office.waiting_with(close(&["2"])).await;

    office.desk.state().unreadable = Some(("bob", "1"));

    assert_eq!(inbox(&office.bob).await, [other.id]);
}

#[rstest]
#[tokio::test]
async fn an_answered_card_is_gone_for_whoever_loses_its_role_or_its_tenant(
    #[values(true, false)] is_over: bool,
) {
    let office = Office::with(AND_LEGAL).await;
    let card = office.waiting().await;
    match is_over {
        true => office.bob.person.reject(&card.id).await.unwrap(),
        false => approve(&office.bob, &card).await.unwrap(),
    };
    assert_eq!(office.bob.person.card(&card.id).await.unwrap().id, card.id);

    office.give_roles("bob", &["support"]);
    assert_missing_to(&office, &office.bob, &card).await;
    office.give_roles("bob", &["finance"]);
    office.desk.change_facts("bob", |it| it.tenant = None);
    assert_missing_to(&office, &office.bob, &card).await;
}

#[tokio::test]
async fn a_card_does_not_exist_for_an_approver_whose_filter_hides_what_it_creates() {
    let rows = "[[rows]]\nentity = 'ticket'\nfield = '/cost'\nhide = [7]\nroles = ['finance']";
    let office = Office::with(&format!("{EDITS}\n{rows}")).await;
    office.desk.change_process("open_ticket", |it| {
        let mut cost = Input::new("cost", Kind::DECIMAL);
        cost.sets = it.screens[0].inputs[0].sets.clone();
        cost.sets.as_mut().unwrap().field = "cost".into();
        it.screens[0].inputs.push(cost);
    });
    let open = |cost| json!({"process": "open_ticket", "inputs": {"title": "New", "cost": cost}});

    assert_missing_to(&office, &office.bob, &office.waiting_with(open(7)).await).await;

    let other = office.waiting_with(open(8)).await;
    assert_eq!(inbox(&office.bob).await, [other.id]);
}
