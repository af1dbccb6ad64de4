//! A draft in front of its application.

use countersign_gateway::{Code, Gateway};
use serde_json::{Value, json};

use super::{SHOP, draft, files};
use crate::rig::{Folder, User};
use crate::upstream::{Reply, Upstream};

const ORDERS: &str = "/api/v2/stores/north/orders";

/// The shop's draft, with the `#` taken off each line of the settings that begins as one in `allow`.
async fn shop(tools_on: &str, allow: &[&str]) -> (Upstream, User, (Gateway, Folder)) {
    let upstream = Upstream::start().await;
    let order = json!({"id": 7, "reference": "A-7", "status": "open", "note": null, "trackingToken": "sentinel"});
    upstream.on("GET /api/v2/me", Reply::json(json!({"id": 1, "login": "ann"})));
    upstream.on(&format!("GET {ORDERS}"), Reply::json(json!({"count": 1, "results": [order]})));
    for route in [format!("GET {ORDERS}/7"), format!("PATCH {ORDERS}/7"), format!("POST {ORDERS}")]
    {
        upstream.on(&route, Reply::json(order.clone()));
    }
    let folder = files(&draft(SHOP).await);
    folder.replace("countersign.toml", "http://application.invalid", &upstream.url);
    folder.replace("countersign.toml", "tools_on = []", &format!("tools_on = [{tools_on}]"));
    for line in allow {
        folder.replace("standard.toml", &format!("# {line}"), line);
    }
    let gateway = folder.builder().unwrap().open().await.unwrap();
    let ann = User::add(&gateway, "ann", "credential-of-ann").await;
    (upstream, ann, (gateway, folder))
}

fn sent(upstream: &Upstream) -> Vec<String> {
    let requests = upstream.take().into_iter().filter(|it| it.line != "GET /api/v2/me");
    requests.map(|it| format!("{} {}", it.line, it.body).trim_end().to_owned()).collect()
}

#[tokio::test]
async fn a_draft_offers_nothing_as_it_stands() {
    let (upstream, ann, _kept) = shop("", &[]).await;
    assert_eq!(ann.tool_names().await, [""; 0]);
    for (tool, arguments) in [
        ("list_orders", json!({"store": "north"})),
        ("run_process", json!({"process": "delete_stores_orders", "ids": ["north/7"]})),
    ] {
        assert_eq!(ann.call(tool, arguments).await.code(), Some(Code::UnknownTool));
    }
    assert_eq!(sent(&upstream), [""; 0]);
}

#[tokio::test]
async fn once_switched_on_it_shows_only_what_was_whitelisted() {
    let (upstream, ann, _kept) = shop("\"order\"", &["status =", "tracking_token ="]).await;
    let list = ann.data("list_orders", json!({"store": "north", "status": "open"})).await;
    let url = format!("{}{ORDERS}/7", upstream.url);
    let row = json!({"id": "north/7", "status": "open", "tracking_token": "set", "url": url});
    assert_eq!(list["rows"], json!([row]));
    assert_eq!(ann.data("read_order", json!({"id": "north/7"})).await, row);
    assert_eq!(
        sent(&upstream),
        [format!("GET {ORDERS}?status=open&page=1&per_page=11"), format!("GET {ORDERS}/7")]
    );

    for (arguments, code) in
        [(json!({}), Code::MissingInput), (json!({"store": ".."}), Code::InvalidValue)]
    {
        assert_eq!(ann.call("list_orders", arguments).await.code(), Some(code));
    }
    assert_eq!(sent(&upstream), [""; 0]);
}

#[tokio::test]
async fn an_entity_of_which_there_is_one_is_read_without_an_id() {
    let (_upstream, ann, _kept) = shop("\"me\"", &["login ="]).await;
    assert_eq!(ann.data("read_me", json!({})).await["login"], "ann");
    assert_eq!(ann.call("read_me", json!({"id": "2"})).await.code(), Some(Code::UnknownKey));
}

#[tokio::test]
async fn null_is_sent_where_it_is_allowed_and_is_not_absent() {
    let (upstream, ann, _kept) =
        shop("\"order\"", &["\"edit_order\"", "\"order\"", "note =", "total ="]).await;
    assert_eq!(
        ann.data("read_order", json!({"id": "north/7"})).await.get("note"),
        Some(&Value::Null)
    );
    let edit = |inputs: &str| json!({"process": "edit_order", "ids": ["north/7"], "inputs": inputs.parse::<Value>().unwrap()});
    for inputs in [r#"{"note":null}"#, r#"{"total":19.90}"#] {
        ann.confirm(&ann.propose(edit(inputs)).await).await;
        assert!(sent(&upstream).contains(&format!("PATCH {ORDERS}/7 {inputs}")));
    }
    for (inputs, code) in
        [(r#"{"total":null}"#, Code::InvalidValue), (r#"{"user_id":2}"#, Code::ReservedName)]
    {
        assert_eq!(ann.call("run_process", edit(inputs)).await.code(), Some(code));
    }
}

#[tokio::test]
async fn a_created_record_and_a_deleted_one_are_verified() {
    let allow = ["\"create_order\"", "\"delete_stores_orders\"", "\"order\""];
    let (upstream, ann, _kept) = shop("", &allow).await;
    let card = ann.propose(json!({"process": "create_order", "inputs": {"store": "north"}})).await;
    assert_eq!(ann.outcomes(&ann.confirm(&card).await).await, ["north/7 accepted verified"]);

    let upstream = std::sync::Arc::new(upstream);
    let script = upstream.clone();
    upstream.handle(&format!("DELETE {ORDERS}/7"), move |_| {
        script.on(&format!("GET {ORDERS}/7"), Reply::empty(404));
        Reply::empty(204)
    });
    let card = ann.propose(json!({"process": "delete_stores_orders", "ids": ["north/7"]})).await;
    assert_eq!(ann.outcomes(&ann.confirm(&card).await).await, ["north/7 accepted verified"]);
}
