//! Processes: cards, receipts, results and effects.

use countersign_gateway::Code;
use serde_json::{Value, json};

use super::{Guarded, commit, error};
use crate::mcp::mock::{structured, text};

fn edit(old: &str) -> Value {
    json!({"process": "edit", "ids": ["a.md"], "inputs": {"edits": [{"oldText": old, "newText": "2"}]}})
}

#[tokio::test]
async fn a_call_waits_for_its_card_which_shows_nested_arguments_and_is_sent_once() {
    let it = Guarded::start(json!({"commit": text("Committed 1a2b")})).await;
    let author = json!({"name": "Ada", "tags": ["first", "second"]});
    let proposal = |author: &Value| json!({"process": "commit", "inputs": {"message": "Fix", "author": author}});
    let refused = it.ann.call("run_process", proposal(&json!({"name": "Ada", "sudo": true}))).await;
    assert_eq!(refused.code(), Some(Code::UnknownKey));

    let card = it.ann.propose(proposal(&author)).await;

    let shown = json!(card.shown).to_string();
    assert!(["Ada", "first", "second"].iter().all(|it| shown.contains(it)), "{shown}");
    assert!(it.mock.calls().is_empty());
    for _ in 0..2 {
        it.ann.confirm(&card).await;
    }
    assert_eq!(it.sent("commit"), [json!({"repo": "main", "message": "Fix", "author": author})]);
    let status = it.ann.data("get_run_status", json!({"card": card.id})).await;
    assert_eq!(status["records"][0]["result"], json!({"text": "Committed 1a2b"}));
}

#[tokio::test]
async fn a_result_is_whitelisted_before_it_is_stored_and_again_when_it_is_shown() {
    let reply = json!({"now": {"degrees": 3}, "station": "north", "owner": "ada@example.org"});
    let mut it = Guarded::start(json!({"commit": structured(reply)})).await;
    let card = it.ann.confirm(&it.ann.propose(json!({"process": "report"})).await).await;
    assert_eq!(card.records[0].result, Some(json!({"degrees": 3, "owner": "a***@example.org"})));

    it.folder.replace("standard.toml", "degrees = \"show\"", "station = \"show\"");
    it.restart().await;

    let status = it.ann.data("get_run_status", json!({"card": card.id})).await;
    assert_eq!(status["records"][0]["result"], json!({"owner": "a***@example.org"}));
}

#[tokio::test]
async fn a_receipt_does_not_rest_on_is_error_alone() {
    let it = Guarded::start(json!({})).await;
    let rpc = |code| json!({"error": {"code": code, "message": "No."}});
    let mut wrapped = text(r#"{"error": "full"}"#);
    wrapped["result"]["structuredContent"] = json!({"result": r#"{"error": "full"}"#});
    let nameless =
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "No."}});
    let cases = [
        ("commit", text("Done, with no error"), "accepted"),
        ("commit", error("Nothing is staged"), "refused"),
        ("commit", text("Database error: no such table"), "unknown"),
        ("commit", structured(json!({"success": false})), "unknown"),
        ("commit", text(r#"{"error": "full"}"#), "unknown"),
        ("commit", wrapped, "unknown"),
        ("commit", structured(json!({"status": "Failed"})), "unknown"),
        ("commit", structured(json!({"errors": ["full"]})), "unknown"),
        ("commit", structured(json!({"status": "open", "errors": []})), "accepted"),
        ("commit", text("MCP error -32603: full"), "unknown"),
        ("commit", json!({"raw": nameless.to_string()}), "unknown"),
        ("commit", rpc(-32602), "refused"),
        ("commit", rpc(-32603), "unknown"),
        ("commit", json!({"status": 500}), "unknown"),
        ("query", text("Error rows: 0"), "accepted"),
        ("query", text("No such rows"), "refused"),
        ("query", text("Hm"), "unknown"),
        ("report", structured(json!({"station": "north"})), "accepted"),
        ("report", structured(json!({"station": "south"})), "refused"),
        ("report", text("Fine"), "unknown"),
    ];
    for (count, (process, reply, receipt)) in (1..).zip(cases) {
        it.mock.set("replies", json!({"commit": reply}));

        let record =
            it.run(if process == "commit" { commit() } else { json!({"process": process}) }).await;

        assert_eq!(
            (&record["receipt"], it.sent("commit").len()),
            (&json!(receipt), count),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn an_edit_is_shown_whole_and_verified_by_a_fresh_read() {
    let it = Guarded::start(json!({})).await;
    for (after, verification) in [("one 2", "verified"), ("one two", "contradicted")] {
        let mut done = text("Edited");
        done["then"] = json!({"replies": {"read": text(after)}});
        it.mock.set("replies", json!({"read": text("one two"), "edit": done}));

        let card = it.ann.propose(edit("two")).await;

        let change = &card.shown.records[0].changes[0];
        assert_eq!((&change.before, &change.after), (&json!("one two"), &json!("one 2")));
        it.ann.confirm(&card).await;
        assert_eq!(it.ann.outcomes(&card).await, [format!("a.md accepted {verification}")]);
    }
    let edits = &edit("two")["inputs"]["edits"];
    assert_eq!(it.sent("edit"), vec![json!({"dryRun": false, "path": "a.md", "edits": edits}); 2]);
}

#[tokio::test]
async fn an_edit_is_refused_if_it_is_ambiguous_or_stale_or_would_tell_of_hidden_text() {
    let mut it = Guarded::start(json!({"read": text("one aaa")})).await;
    for old in ["two", "aa"] {
        assert_eq!(it.ann.call("run_process", edit(old)).await.code(), Some(Code::InvalidValue));
    }
    let card = it.ann.propose(edit("one")).await;
    it.mock.set("replies", json!({"read": text("one more")}));
    assert_eq!(it.ann.confirm(&card).await.refusal.unwrap().code, Code::Changed);

    it.mock.set("replies", json!({"read": text(&format!("one ghp_{}", "a1B2".repeat(9)))}));
    for old in ["ghp_a", "ghp_b"] {
        assert_eq!(it.ann.call("run_process", edit(old)).await.code(), Some(Code::CannotBeShown));
    }

    it.mock.set("replies", json!({"read": text("one")}));
    it.folder.replace("standard.toml", "fields.file.text = \"show\"", "");
    it.restart().await;
    let (there, absent) = (edit("one"), edit("two"));
    let (there, absent) =
        (it.ann.call("run_process", there).await, it.ann.call("run_process", absent).await);
    assert!(there.code().is_some() && there == absent, "{}", there.text());
    assert!(it.sent("edit").is_empty());
}

#[tokio::test]
async fn a_deletion_that_the_server_only_claims_is_contradicted() {
    let cities = |rows| structured(json!({"cities": rows}));
    let (some, none) = (cities(json!([{"name": "Oslo"}])), cities(json!([])));
    let it = Guarded::start(json!({"open": some, "all": none, "forget": text("Deleted")})).await;
    let forget = json!({"process": "forget", "ids": ["Oslo"]});
    assert_eq!(it.run(forget.clone()).await["verification"], "contradicted");

    let mut done = text("Deleted");
    done["then"] = json!({"replies": {"open": none, "all": none}});
    it.mock.set("replies", json!({"open": some, "forget": done}));

    assert_eq!(it.run(forget.clone()).await["verification"], "verified");
    assert_eq!(it.ann.call("run_process", forget).await.code(), Some(Code::NotFound));
    assert_eq!(it.sent("forget"), vec![json!({"id": "Oslo"}); 2]);
}

#[tokio::test]
async fn a_new_record_is_verified_and_each_change_of_a_card_has_its_own_result() {
    let mut it =
        Guarded::start(json!({"commit": [text("Wrote"), text("Committed")], "read": text("new")}))
            .await;
    let create = r#"
        [processes.create]
        call = "commit"
        inputs = { path.required = true, content.required = true }
        effect.create = { entity = "file", fields.text = "{content}" }
    "#;
    it.folder.append("connector.toml", create);
    it.folder.replace("standard.toml", "reviewed = [", "reviewed = ['create', ");
    it.restart().await;
    let create = json!({"process": "create", "inputs": {"path": "b.md", "content": "new"}});

    let card = it.ann.confirm(&it.ann.propose(json!({"changes": [create, commit()]})).await).await;

    assert_eq!(
        it.ann.outcomes(&card).await,
        ["b.md accepted verified", "new accepted not_attempted"]
    );
    let records = &it.ann.data("get_run_status", json!({"card": card.id})).await["records"];
    assert_eq!(
        [&records[0]["result"], &records[1]["result"]],
        [&Value::Null, &json!({"text": "Committed"})]
    );
}

#[tokio::test]
async fn the_error_of_a_process_tells_no_more_than_its_result_would() {
    let mut it = Guarded::start(json!({})).await;
    let rpc = |words| json!({"error": {"code": -32603, "message": words}});
    let (report, object) = (json!({"process": "report"}), r#"Failed: {"station": "north"}"#);
    let tells = async |it: &Guarded, proposal: &Value, reply: Value| {
        it.mock.set("replies", json!({"commit": reply}));
        it.run(proposal.clone()).await.to_string().contains("north")
    };
    assert!(tells(&it, &commit(), error("No way north")).await);
    assert!(tells(&it, &report, error("No way north")).await);
    assert!(!tells(&it, &report, error(object)).await);
    assert!(!tells(&it, &report, rpc(object)).await);

    it.folder.replace("standard.toml", "fields.commit.text = \"show\"", "");
    it.restart().await;

    assert!(!tells(&it, &commit(), error("No way north")).await);
    assert!(!tells(&it, &commit(), rpc("No way north")).await);
}

#[tokio::test]
async fn a_deletion_is_verified_where_the_entity_has_no_list() {
    let mut it = Guarded::start(json!({})).await;
    let remove =
        "[processes.remove]\ncall = 'forget'\nentity = 'file'\ntakes = 'one'\neffect.delete = true";
    it.folder.append("connector.toml", remove);
    it.folder.replace("standard.toml", "reviewed = [", "reviewed = ['remove', ");
    it.restart().await;
    for (after, verification) in [(error("ENOENT"), "verified"), (error("EACCES"), "inconclusive")]
    {
        let mut done = text("Deleted");
        done["then"] = json!({"replies": {"read": after}});
        it.mock.set("replies", json!({"read": text("one"), "forget": done}));

        let record = it.run(json!({"process": "remove", "ids": ["a.md"]})).await;

        assert_eq!(record["verification"], verification);
    }
}

#[tokio::test]
async fn a_name_is_looked_up_among_the_rows_that_the_person_may_see() {
    let city = |name, code, size| json!({"name": name, "code": code, "size": size});
    let cities = structured(json!({"cities": [city("Oslo", 47, 7), city("Bern", 41, 1)]}));
    let mut it = Guarded::start(json!({"all": cities})).await;
    let lookup = "inputs.city.lookup = { id = 'code', list = [{ call = 'all', rows = 'cities' }] }";
    it.folder.replace("connector.toml", "inputs.message", &format!("{lookup}\ninputs.message"));
    it.folder.replace("connector.toml", "size = { type", "size = { for_policies = true, type");
    it.folder.append("standard.toml", "[[rows]]\nentity = 'city'\nfield = '/size'\nhide = [1]");
    it.restart().await;
    let to = |city| json!({"process": "commit", "inputs": {"message": "Fix", "city": city}});

    it.run(to("Oslo")).await;

    assert_eq!(it.sent("commit"), [json!({"repo": "main", "message": "Fix", "city": 47})]);
    let hidden = it.ann.call("run_process", to("Bern")).await;
    assert_eq!(hidden.code(), Some(Code::InvalidValue));
    assert_eq!(hidden.text(), it.ann.call("run_process", to("Rome")).await.text());
}
