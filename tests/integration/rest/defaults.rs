//! A policy that closes an input or a filter does not take its default away.

use countersign_gateway::Code;
use rstest::rstest;
use serde_json::json;

use super::{Notes, ids};
use crate::upstream::Reply;

const CONNECTOR: &str = r#"
whoami = { get = "/api/me", id = "id", name = "login" }

[entities.note]
url = "/notes/{id}"
get = "/api/notes/{id}"
list = [{ get = "/api/notes" }]
fields = { title = "title", state = "state" }
filters.state = { choices = ["unsealed"], default = "unsealed", equals = "state" }
filters.title = { equals = "title" }

[tools.list_notes]
description = "Lists notes."
list = "note"

[processes.send]
label = "Send"
entity = "note"
takes = "many"
filters = ["state", "title"]
inputs.dry = { default = "yes" }
request = "POST /api/notes/{id}/send"
body.dry = "{dry}"

[processes.file]
label = "File"
entity = "note"
takes = "one"
inputs.to = { default = "filed", sets = "state" }
request = "POST /api/notes/{id}/file"
body.state = "{to}"
"#;

async fn notes(settings: &str) -> Notes {
    Notes::with(|folder, upstream| {
        let settings = format!("reviewed = ['send', 'file']\nwritable = ['note']\nfields.note.title = 'show'\n{settings}");
        for (name, text) in [("connector.toml", CONNECTOR), ("standard.toml", &settings)] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        folder.replace("countersign.toml", r#", "file", "folder", "hook""#, "");
        let note = |id, state| json!({"id": id, "title": "a", "state": state});
        upstream.on("GET /api/notes", Reply::json(json!([note(2, "unsealed"), note(3, "sealed")])));
        upstream.on("GET /api/notes/2", Reply::json(note(2, "unsealed")));
        upstream.on("POST /api/notes/2/send", Reply::json(json!({})));
    })
    .await
}

#[tokio::test]
async fn a_reserved_input_cannot_be_set_and_its_default_is_sent() {
    let notes = notes("reserved.names = ['dry']").await;
    let setting = json!({"process": "send", "ids": ["2"], "inputs": {"dry": "no"}});
    assert_eq!(notes.refusal("run_process", setting).await.0, Code::ReservedName);

    notes.run(json!({"process": "send", "ids": ["2"]})).await;

    assert_eq!(notes.writes(), [r#"POST /api/notes/2/send {"dry":"yes"}"#]);
}

#[rstest]
#[tokio::test]
async fn a_default_on_a_closed_field_still_filters_unseen_and_is_never_left_out_of_a_write(
    #[values("", "fields.note.state = 'set'")] settings: &str,
) {
    let notes = notes(settings).await;
    assert_eq!(ids(&notes.ann.data("list_notes", json!({})).await["rows"]), "2");

    let card = notes.run(json!({"process": "send", "filter": {"title": "a"}})).await;

    assert_eq!(notes.writes(), [r#"POST /api/notes/2/send {"dry":"yes"}"#]);
    assert!(!json!(card).to_string().contains("unsealed"), "{card:?}");
    let filing = json!({"process": "file", "ids": ["2"]});
    assert_eq!(notes.refusal("run_process", filing).await.0, Code::NotRunnable);
}
