//! A row that a policy hides is as if missing, whichever way leads to it.

use countersign_gateway::Code;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Notes, ids, note_with};
use crate::upstream::Reply;

/// Of 45 notes, each costing its id, Ann may see every third of the first thirty.
fn note(id: usize) -> Value {
    let folder = if id.is_multiple_of(3) && id <= 30 { "open" } else { "closed" };
    note_with(id, json!({"folder": folder, "cost": id, "title": format!("{folder} {id}")}))
}

const LINK: &str = r#"
[processes.link]
takes = "none"
inputs.by_id = { id_of = "note" }
inputs.by_title = { sets = "note.title", lookup = { name = "title", list = [{ get = "/notes", paging = "pages" }] } }
inputs.remark = { sets = "remark.text", lookup = { name = "text", list = [{ get = "/remarks" }] } }
request = "POST /links"
body = { a = "{by_id}", b = "{by_title.id}", c = "{remark.id}" }
"#;

async fn notes() -> Notes {
    Notes::with(|folder, upstream| {
        let judged = "folder = { for_policies = true }";
        folder.replace("connector.toml", "folder = \"folder\"", judged);
        folder.replace("connector.toml", "most = 20", "most = 20, total_header = \"X-Total\"");
        folder.replace("connector.toml", "\nlist_url =", "\nexact_total = true\nlist_url =");
        folder.replace(
            "connector.toml",
            "/remarks\" }]",
            "/remarks\" }, { get = \"/remarks\", from.id = \"note\" }]",
        );
        folder.append("connector.toml", LINK);
        folder.replace("standard.toml", "\"order\"]", "\"order\", \"link\"]");
        folder.append(
            "standard.toml",
            "[[rows]]\nentity = 'note'\nfield = '/folder'\nkeep = ['open']",
        );
        upstream.handle("GET /api/notes", |request| {
            let number = |name| request.parameter(name).unwrap().parse::<usize>().unwrap();
            let page = (1..=45).skip((number("page") - 1) * number("limit")).take(number("limit"));
            Reply::json(page.map(note).collect()).header("X-Total", 45)
        });
        for id in 1..=45 {
            upstream.on(&format!("GET /api/notes/{id}"), Reply::json(note(id)));
            let remarks = json!([{"id": 1, "text": "A remark"}]);
            upstream.on(&format!("GET /api/notes/{id}/remarks"), Reply::json(remarks));
            let files = json!([{"id": 1, "name": "a.png", "handle": "a", "size": 1}]);
            upstream.on(&format!("GET /api/notes/{id}/files"), Reply::json(files));
        }
    })
    .await
}

#[tokio::test]
async fn a_list_is_filled_from_later_pages_and_has_none_of_the_applications_numbers() {
    let notes = notes().await;

    let first = notes.ann.data("list_notes", json!({"limit": 8})).await;
    let rest = notes.ann.data("read_more", json!({"cursor": first["cursor"]})).await;

    assert_eq!((&*ids(&first["rows"]), &first["more"]), ("3 6 9 12 15 18 21 24", &json!(true)));
    assert_eq!((&*ids(&rest["rows"]), &rest["more"]), ("27 30", &json!(false)));
    for list in [first, rest] {
        assert!(list["total"].is_null() || list["total"] == 10, "{list}");
    }
}

#[rstest]
#[case::count(json!({"count": true}), "/count", json!(10))]
#[case::groups(json!({"group_by": "folder"}), "/groups", json!([{"value": "open", "count": 10}]))]
#[case::sorted(json!({"sort": "-cost"}), "/rows/0/id", json!("30"))]
#[case::the_last_rows(json!({"limit": 10}), "/more", json!(false))]
#[case::a_filter(json!({"over": 31}), "/rows", json!([]))]
#[tokio::test]
async fn a_query_holds_over_the_rows_that_are_left(
    #[case] query: Value,
    #[case] pointer: &str,
    #[case] answer: Value,
) {
    let list = notes().await.ann.data("list_notes", query).await;

    assert_eq!(list.pointer(pointer), Some(&answer), "{list}");
}

#[rstest]
#[case::by_id("read_note", r#"{"id": "N"}"#)]
#[case::with_its_children("read_thread", r#"{"id": "N"}"#)]
#[case::as_a_parent("read_file", r#"{"id": "N", "file": "1"}"#)]
#[case::selected("run_process", r#"{"process": "finish", "ids": ["N"]}"#)]
#[case::as_an_input("run_process", r#"{"process": "link", "inputs": {"by_id": "N"}}"#)]
#[tokio::test]
async fn a_hidden_row_is_answered_like_a_missing_one(#[case] tool: &str, #[case] arguments: &str) {
    let notes = notes().await;
    let about = |id: &str| serde_json::from_str(&arguments.replace('N', id)).unwrap();
    assert_eq!(notes.ann.call(tool, about("3")).await.code(), None);

    let hidden = notes.refusal(tool, about("4")).await;
    notes.upstream.on("GET /api/notes/4", Reply::empty(404));
    notes.upstream.on("GET /api/notes/4/files", Reply::empty(404));
    let missing = notes.refusal(tool, about("4")).await;

    assert_eq!(hidden.0, Code::NotFound);
    assert_eq!(hidden, missing);
}

#[tokio::test]
async fn a_lookup_neither_finds_nor_suggests_a_hidden_row() {
    let notes = notes().await;
    let link = |title: &str| json!({"process": "link", "inputs": {"by_title": title}});
    notes.ann.propose(link("open 3")).await;

    notes.refusal("run_process", link("closed 4")).await;
    let (_, near_hidden) = notes.refusal("run_process", link("closd 4")).await;
    let (_, near_shown) = notes.refusal("run_process", link("opn 3")).await;

    assert!(!near_hidden.contains("closed") && near_shown.contains("open 3"), "{near_hidden}");
}

#[tokio::test]
async fn a_selection_has_no_hidden_row() {
    let notes = notes().await;

    let card = notes.ann.propose(json!({"process": "finish", "filter": {"state": "open"}})).await;

    let selected = Vec::from_iter(card.shown.records.iter().map(|it| it.id.as_str()));
    assert_eq!(selected.join(" "), "3 6 9 12 15 18 21 24 27 30");
}

#[tokio::test]
async fn a_lookup_skips_the_rows_of_a_hidden_parent() {
    let notes = notes().await;
    let remarks =
        json!([{"id": 1, "note": 3, "text": "Plain"}, {"id": 2, "note": 4, "text": "Hush"}]);
    notes.upstream.on("GET /api/remarks", Reply::json(remarks));
    let link = |text: &str| json!({"process": "link", "inputs": {"remark": text}});
    notes.ann.propose(link("Plain")).await;

    notes.refusal("run_process", link("Hush")).await;
    let (_, near) = notes.refusal("run_process", link("Hus")).await;

    assert!(near.contains("Plain") && !near.contains("Hush"), "{near}");
}

#[tokio::test]
async fn no_error_tells_of_a_hidden_row() {
    let notes = notes().await;
    let misshapen = note_with(4, json!({"folder": "closed", "title": {"a": 1}}));
    notes.upstream.on("GET /api/notes/4", Reply::json(misshapen));
    notes.upstream.on("GET /api/notes/5/remarks", Reply::empty(500));
    notes.upstream.on("GET /api/notes", Reply::json(json!([note(4)])));

    for (tool, arguments) in [
        ("read_note", json!({"id": "4"})),
        ("read_thread", json!({"id": "5"})),
        ("run_process", json!({"process": "finish", "ids": ["4"]})),
    ] {
        assert_eq!(notes.refusal(tool, arguments).await.0, Code::NotFound, "{tool}");
    }
    // The application answers with a row that does not match the filter.
    assert_eq!(notes.ann.data("list_notes", json!({"state": "done"})).await["rows"], json!([]));
}

/// A look-up of notes by title, for an input that sets another entity's field. No rule hides rows.
async fn looking_up(treatment: &str) -> Notes {
    Notes::with(|folder, upstream| {
        let process = LINK.replace("note.title", "folder.name");
        folder.append("connector.toml", &process);
        folder.replace("standard.toml", "\"order\"]", "\"order\", \"link\"]");
        folder.replace("standard.toml", "title = \"show\"", &format!("title = '{treatment}'"));
        let draft = note_with(2, json!({"title": "Secret draft", "draft": true}));
        let rows = json!([note_with(1, json!({"title": "Secret plan"})), draft]);
        upstream.handle("GET /api/notes", move |request| {
            let is_first = request.parameter("page").unwrap() == "1";
            Reply::json(if is_first { rows.clone() } else { json!([]) })
        });
    })
    .await
}

fn link_to(title: &str) -> Value {
    json!({"process": "link", "inputs": {"by_title": title}})
}

#[tokio::test]
async fn a_lookup_neither_finds_nor_suggests_a_row_that_fails_the_guard() {
    let notes = looking_up("show").await;
    notes.ann.propose(link_to("Secret plan")).await;

    let (code, near) = notes.refusal("run_process", link_to("Secret draft")).await;

    assert_eq!(code, Code::InvalidValue);
    assert!(near.contains("Secret plan") && !near.contains("draft"), "{near}");
}

#[rstest]
#[tokio::test]
async fn a_lookup_neither_confirms_nor_suggests_a_name_that_its_entity_withholds(
    #[values("set", "last:4", "hide")] treatment: &str,
) {
    let notes = looking_up(treatment).await;

    for title in ["Secret plan", "Secret pla"] {
        let (_, said) = notes.refusal("run_process", link_to(title)).await;
        assert!(said.contains("is not shown such names") && !said.contains("Secret"), "{said}");
    }
}

#[tokio::test]
async fn a_lookup_suggests_names_as_its_entity_cuts_them() {
    let (_, near) = looking_up("cut:6").await.refusal("run_process", link_to("Secrt")).await;

    assert!(near.contains("Secret…") && !near.contains("Secret p"), "{near}");
}
