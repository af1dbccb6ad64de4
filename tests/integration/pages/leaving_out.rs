//! The checkboxes that leave records and changes out.

use serde_json::json;

use super::{Browser, assert_reads, ticked};
use crate::desk::ticket;
use crate::pipeline::close_sales;
use crate::server::{Served, send};

#[tokio::test]
async fn only_what_is_ticked_is_sent_and_a_second_try_keeps_the_ticks() {
    let served = Served::start().await;
    let open = json!({"process": "open_ticket", "inputs": {"title": "New"}});
    let card = served.ann.propose(json!({"changes": [open, close_sales()]})).await;
    let (path, digest) = (format!("/cards/{}", card.id), card.digest.to_string());
    let action = format!("{path}/confirm");
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let page = browser.open(&path).await;
    assert_eq!(ticked(&page), ["keep-1", "keep-2", "keep-2-1", "keep-2-2", "keep-2-3"]);
    browser.ticked.retain(|name| name != "keep-1" && name != "keep-2-2");

    served.desk.state().down = true;
    let unchecked = send(browser.form(&action, &[("digest", &digest)])).await;
    served.desk.state().down = false;
    send(browser.form(&action, &[("digest", &digest)])).await;

    assert_eq!(ticked(&unchecked), ["keep-2", "keep-2-1", "keep-2-3"]);
    served.ann.settled(&card).await;
    assert_eq!((served.desk.written().len(), served.desk.written_ids()), (2, vec![1, 3]));
    let page = browser.open(&path).await;
    assert_reads(&page, &["2 left out", "Ticket 2", "Left out"]);
    assert!(ticked(&page).is_empty() && !page.text.contains("with problems"));
    let history = browser.open("/actions?outcome=partly_done").await;
    assert_reads(&history, &["Finished", "Left out"]);
    assert!(!history.text.contains("with problems"));
}

#[tokio::test]
async fn a_form_that_is_cut_or_mangled_sends_no_more_than_was_ticked() {
    let served = Served::start().await;
    served.desk.state().tickets.extend((1..=500).map(|id| (id, ticket(id, "sales"))));
    let card = served.card().await;
    let path = format!("/cards/{}", card.id);
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    assert_eq!(ticked(&browser.open(&path).await).len(), 500);
    let post = |boxes: &str| {
        let request = browser.with_cookie(served.post(&format!("{path}/confirm")));
        let body = format!("csrf={}&digest={}{boxes}", browser.csrf, card.digest);
        send(request.header("content-type", "application/x-www-form-urlencoded").body(body))
    };

    for boxes in ["", "&keep-1-49", "&keep-1-499=", "&keep-1=on", "&keep-1-501=on&keep-2-1=on"] {
        let reply = post(boxes).await;
        assert_eq!(reply.status, 400);
        assert_reads(&reply, &["leaves out everything"]);
    }
    served.assert_untouched(&card).await;

    assert_eq!(post("&keep-1-7=on&keep-1-500=on&keep-1-4").await.status, 303);
    served.ann.settled(&card).await;
    assert_eq!(served.desk.written_ids(), [7, 500]);
}

#[tokio::test]
async fn a_card_that_is_out_of_date_says_that_a_part_can_be_left_out() {
    let served = Served::start().await;
    let card = served.card().await;
    served.desk.set(2, "state", "held".into());

    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let page = browser.open(&format!("/cards/{}", card.id)).await;

    assert_reads(&page, &["out of date", "leave out below", "Leave something out"]);
}

#[tokio::test]
async fn a_card_that_cannot_be_divided_has_no_checkboxes() {
    let served = Served::start().await;
    served.desk.state().in_one_request = Some("close_tickets");
    let card = served.card().await;

    let mut browser = Browser::signed_in(&served, &served.ann).await;

    assert!(!browser.open(&format!("/cards/{}", card.id)).await.text.contains("checkbox"));
}
