//! Canned replies to a list that has pages.

use rstest::rstest;

use super::{CONNECTED, CONNECTOR, extending, run};

const LISTED: &str = r#"
[paging.pages]
page = "page"
most = 5

[[entities.note.list]]
get = "/notes"
paging = "pages"

[tools.list_notes]
description = "Lists notes."
list = "note"
"#;

/// Whether a step that lists the notes under these `replies` passes with `expect`.
async fn passes(replies: &str, expect: &str) -> bool {
    let step = format!("{{ call = 'list_notes', expect = {{ status = 'ok', {expect} }} }}");
    let case = format!("reply = [{replies}]\nstep = [{step}, {step}]");
    let folder = extending(CONNECTED, &case).with("_connector.toml", [CONNECTOR, LISTED].concat());
    run(&folder).await.passed
}

fn reply(to: &str, ids: impl IntoIterator<Item = u8>) -> String {
    let rows: Vec<_> = ids.into_iter().map(|id| format!("{{ id = {id}, text = 'A' }}")).collect();
    format!("{{ to = 'GET {to}', json = [{}] }},", rows.join(", "))
}

#[rstest]
#[tokio::test]
async fn a_short_page_needs_no_reply_for_the_next(#[values("/notes", "/notes?page=1")] to: &str) {
    let expect = "requests = ['GET /notes?page=1'], reply.more = false";
    assert!(passes(&reply(to, [1]), expect).await);
}

#[tokio::test]
async fn a_reply_that_names_the_page_after_a_short_one_is_given() {
    let replies = reply("/notes?page=1", [1, 2]) + &reply("/notes?page=2", [3]);
    let expect = "requests = ['GET /notes?page=1', 'GET /notes?page=2'], \
                  reply.rows = [{ id = '1' }, { id = '2' }, { id = '3' }]";
    assert!(passes(&replies, expect).await);
}

#[tokio::test]
async fn a_full_page_needs_a_reply_for_the_next() {
    let first = reply("/notes?page=1", 1..=5);
    assert!(!passes(&first, "writes = []").await);
    assert!(passes(&(first + &reply("/notes?page=2", [])), "writes = []").await);
}
