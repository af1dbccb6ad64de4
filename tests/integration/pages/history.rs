//! The history: what its rows say, and how it is searched.

use countersign_gateway::Clock;
use countersign_gateway::card::ActionSearch;
use jiff::tz::Offset;
use serde_json::json;

use super::{Browser, assert_reads, link};
use crate::conversation::close;
use crate::desk::Mishap;
use crate::server::{Reply, Served, send};
use crate::state::execute;

const DAY: u64 = 86_400;

fn listed(page: &Reply) -> Vec<String> {
    let rows = page.text.split(r#"<li class="past">"#).skip(1);
    rows.map(|row| row.split('"').nth(1).unwrap().replace("/actions/", "")).collect()
}

/// The cards that `query` finds, on which the page and REST must agree.
async fn found(served: &Served, query: &str) -> Vec<String> {
    let mut browser = Browser::signed_in(served, &served.ann).await;
    let on_the_page = listed(&browser.open(&format!("/actions?{query}")).await);
    let rest = served.get(&format!("/v1/actions?{query}")).bearer_auth(&served.ann.person_token);
    let actions = send(rest).await.json()["actions"].take();
    let over_rest = Vec::from_iter(actions.as_array().unwrap().iter().map(|it| it["id"].clone()));
    assert_eq!(json!(over_rest), json!(on_the_page), "{query}");
    on_the_page
}

#[tokio::test]
async fn each_row_says_what_happened_to_which_record() {
    let served = Served::start().await;
    served.desk.state().mishaps.insert(5, Mishap::Refuses("No.".into()));
    served.desk.set(1, "title", json!("<b>Bold</b>"));
    served.ann.confirm(&served.ann.propose(close(&["1", "2", "3", "4", "5"])).await).await;
    served.clock.advance(1);
    let open = json!({"process": "open_ticket", "inputs": {"title": "New"}});
    served.ann.confirm(&served.ann.propose(open).await).await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;

    let (all, sought) = (browser.open("/actions").await, browser.open("/actions?record=4").await);

    assert_reads(
        &all,
        &["Open a ticket Finished created 6", "Close tickets: 5 tickets Finished, with problems"],
    );
    assert_reads(&all, &["5 “Ticket 5” Refused 1 “", "Bold", "And 2 more. 4 accepted, 1 refused."]);
    assert!(!all.text.contains("<b>") && !all.text.contains("Ticket 4"));
    assert_reads(&sought, &["4 “Ticket 4” Accepted 5 “Ticket 5” Refused"]);
}

#[tokio::test]
async fn the_history_is_searched_by_record_process_outcome_and_date() {
    let served = Served::start().await;
    let (ann, mut ids, mut days) = (&served.ann, Vec::new(), Vec::new());
    served.desk.state().mishaps.insert(3, Mishap::Refuses("No.".into()));
    served.desk.set(4, "title", json!("Größere Lieferung 11"));
    let open = json!({"process": "open_ticket", "inputs": {"title": "New"}});
    let edit = json!({"process": "edit_ticket", "ids": ["4"], "inputs": {"note": "x"}});
    let several = json!({"changes": [close(&["1"]), edit]});
    for (arguments, confirms) in
        [(close(&["2", "3"]), true), (several, false), (open, true), (close(&["1"]), true)]
    {
        let card = ann.propose(arguments).await;
        match confirms {
            true => ann.confirm(&card).await,
            false => ann.person.reject(&card.id).await.unwrap(),
        };
        ids.push(card.id);
        days.push(Offset::UTC.to_datetime(served.clock.now()).date());
        served.clock.advance(DAY);
    }
    served.bob.confirm(&served.bob.propose(close(&["2"])).await).await;
    ann.propose(close(&["4"])).await;
    let between = format!("from={}&to={}", days[1], days[2]);
    let cases: [(&str, &[usize]); 14] = [
        ("record=&process=&outcome=&from=&to=", &[3, 2, 1, 0]),
        ("record=1", &[3, 1]),
        ("record=+2+", &[0]),
        ("record=6", &[2]),
        ("record=GR%C3%96%C3%9FERE+lieferung", &[1]),
        ("record=%25", &[]),
        ("process=edit_ticket", &[1]),
        ("process=Close", &[3, 1, 0]),
        ("outcome=done", &[3, 2]),
        ("outcome=partly_done", &[0]),
        ("outcome=rejected", &[1]),
        ("record=1&outcome=not_done", &[1]),
        (&between, &[2, 1]),
        ("from=0000-01-01&to=9999-12-31", &[3, 2, 1, 0]),
    ];

    for (query, expected) in cases {
        let expected = Vec::from_iter(expected.iter().map(|&at| ids[at].clone()));
        assert_eq!(found(&served, query).await, expected, "{query}");
    }
    // As in a store of an earlier release.
    execute(&served.folder, "DELETE FROM card_summaries").await;
    let search = ActionSearch::parse([("record", "3")]).unwrap();
    assert_eq!(ann.person.search_actions(&search, None).await.unwrap().actions[0].id, ids[0]);
}

#[tokio::test]
async fn a_record_of_a_large_card_is_found() {
    let served = Served::start().await;
    served.desk.state().tickets.extend((10..40).map(|id| (id, crate::desk::ticket(id, "bulk"))));
    let bulk = json!({"process": "close_tickets", "filter": {"queue": "bulk"}});
    let card = served.ann.person.reject(&served.ann.propose(bulk).await.id).await.unwrap();

    assert_eq!(found(&served, "record=39").await, [card.id]);
}

#[tokio::test]
async fn a_bad_search_says_what_is_wrong_and_keeps_what_was_typed() {
    let served = Served::start().await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let long = format!("process={}", "x".repeat(201));

    for (query, status, says) in [
        ("from=31.1.2030", 400, "must be a date, written as 2030-01-31."),
        ("to=2030-02-30", 400, "must be a date"),
        ("from=2030-02-02&to=2030-02-01", 400, "is later than"),
        ("outcome=fine", 400, "must be one of done, partly_done"),
        ("record=2", 400, "is given twice."),
        ("order=1", 400, "is not part of a search. Use record, process"),
        (&long, 400, "is longer than 200 characters."),
        ("before=gone", 404, ""),
    ] {
        let path = format!("/actions?record=%22%3E%3Cb%3Etyped&{query}");
        let page = browser.open(&path).await;
        let rest = served.get(&format!("/v1{path}")).bearer_auth(&served.ann.person_token);
        let rest = send(rest).await;

        assert_eq!((page.status, rest.status), (status, status), "{query}");
        assert_reads(&page, &[says]);
        assert!(rest.text.contains(says), "{}", rest.text);
        assert!(page.text.contains("typed") && !page.text.contains("<b>"));
    }
}

#[tokio::test]
async fn paging_keeps_the_search_and_one_request_looks_through_a_thousand_cards() {
    let served = Served::start().await;
    let mut sought = Vec::new();
    for number in 0..60 {
        let card = served.ann.propose(close(&[if number % 10 == 5 { "2" } else { "1" }])).await;
        served.ann.person.reject(&card.id).await.unwrap();
        served.clock.advance(1);
        sought.extend((number % 10 != 5).then_some(card.id));
    }
    sought.reverse();
    let mut browser = Browser::signed_in(&served, &served.ann).await;

    let first = browser.open("/actions?record=ticket+1").await;
    let second = browser.open(&link(&first, "Older")).await;

    assert_eq!((listed(&first), listed(&second)), (sought[..50].to_vec(), sought[50..].to_vec()));
    assert_eq!(link(&second, "Newest"), "/actions?record=ticket+1");
    assert!(!second.text.contains("Older"));

    // Newer cards that match nothing, since they cannot be read.
    let copies = format!(
        "WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 1000)
         INSERT INTO cards (id, person, status, fingerprint, proposal, created_at, expires_at)
         SELECT substr(id, 1, 28) || CAST(1000 + n AS TEXT), person, status, fingerprint, proposal,
                created_at + 5000, expires_at FROM cards, counted WHERE id = '{}'",
        sought[0]
    );
    execute(&served.folder, &copies).await;
    let stopped = browser.open("/actions?record=2").await;
    assert_reads(&stopped, &["Nothing was found so far.", "Searched back to"]);
    assert_eq!(listed(&browser.open(&link(&stopped, "Search older cards")).await).len(), 6);
}
