//! A rule about an id or a value binds, though QQQ reads numbers leniently and may ignore case.

use countersign_gateway::Code;
use rstest::rstest;
use serde_json::{Value, json};

use super::Site;
use super::stand_in::table;
use crate::pipeline::judging::refusing;
use crate::upstream::Reply;

/// One part, whose key is of this `kind`, behind a policy that refuses `text`.
async fn one_part(kind: &str, code: Value, text: &str) -> Site {
    let mut site = Site::start().await;
    let mut served = table();
    served["fields"]["code"]["type"] = kind.into();
    site.qqq.get("/qqq/v1/metaData/table/part", served);
    let records = json!({"records": [{"values": {"code": code, "name": "Bolt"}}]});
    site.qqq.upstream.on("POST /qqq/v1/table/part/query", Reply::json(records));
    site.folder.write("rule.wasm", refusing(text));
    site.folder.append("countersign.toml", "[[policy]]\nfile = 'rule.wasm'");
    site.restart().await;
    site
}

#[rstest]
#[tokio::test]
async fn a_numbered_id_has_one_spelling_before_a_policy_sees_it(
    #[values("INTEGER", "LONG")] kind: &str,
) {
    let site = one_part(kind, json!(7), "7").await;
    for id in ["7", "007", "+7"] {
        let result = site.ann.call("read_part", json!({"id": id})).await;
        assert_eq!(result.code(), Some(Code::PolicyRefused), "{id}");
    }
    assert!(!site.qqq.upstream.take().iter().any(|request| request.line.ends_with("/query")));
    for (key, selection) in
        [("ids", json!(["007"])), ("ids", json!(["+7"])), ("filter", json!({"name": "Bolt"}))]
    {
        let result = site.ann.call("run_process", json!({"process": "restock", key: selection}));
        assert_eq!(result.await.code(), Some(Code::PolicyRefused), "{selection}");
    }
    site.assert_nothing_sent();

    let site = one_part(kind, json!(7), "007").await;
    assert_eq!(site.ann.data("read_part", json!({"id": "007"})).await["id"], "7");
}

#[rstest]
#[case("p1", "read_part", json!({"id": "P1"}))]
#[case("Bolt", "list_part", json!({"name": "BOLT"}))]
#[case("Bolt", "run_process", json!({"process": "restock", "filter": {"name": "BOLT"}}))]
#[tokio::test]
async fn text_in_another_case_is_judged_as_the_application_holds_it(
    #[case] text: &str,
    #[case] tool: &str,
    #[case] arguments: Value,
) {
    let site = one_part("STRING", json!("p1"), text).await;
    assert_eq!(site.ann.call(tool, arguments.clone()).await.code(), Some(Code::PolicyRefused));

    let site = one_part("STRING", json!("p1"), "another").await;
    site.ann.data(tool, arguments).await;
}
