//! The log and erasure cover a record that an input or a filter names by its id.

use countersign_gateway::{Code, Error};
use countersign_review::{Erasure, OpenOperator, Operator, Selection};
use serde_json::{Value, json};

use crate::rig::{Folder, User};
use crate::upstream::{Reply, Upstream};

const CONNECTOR: &str = r#"
whoami = { get = "/me", id = "id", name = "name" }
entities.patient = { url = "/patients/{id}", get = "/patients/{id}", fields.name = "name" }

[entities.visit]
url = "/visits/{id}"
get = "/visits/{id}"
fields = { title = "title", patient = "patient" }
filters.patient = { id_of = "patient", equals = "patient" }
list = [{ get = "/visits", query = { patient = "{patient}" } }]

[tools.list_visits]
description = "Lists visits."
list = "visit"

[processes.book]
takes = "none"
inputs.patient = { id_of = "patient", required = true }
inputs.fee = "integer"
request = "POST /visits"
body = { patient = "{patient}", fee = "{fee}" }

[processes.remind]
entity = "visit"
takes = "many"
filters = ["patient"]
request = "POST /visits/{id}/reminders"
"#;

const SETTINGS: &str = r#"
reviewed = ["book", "remind"]
writable = ["visit"]
fields = { patient.name = "show", visit.title = "show", visit.patient = "show" }
limits = [{ process = "book", input = "/fee", max = 500 }]
"#;

async fn clinic() -> (Upstream, Folder, User) {
    let upstream = Upstream::start().await;
    upstream.on("GET /me", Reply::json(json!({"id": 7, "name": "ann"})));
    for id in [3, 4] {
        upstream.on(&format!("GET /patients/{id}"), Reply::json(json!({"id": id, "name": "Bo"})));
    }
    upstream
        .on("GET /visits", Reply::json(json!([{"id": 9, "title": "Oncology", "patient": "3"}])));
    upstream.on("POST /visits", Reply::empty(201));
    let config = format!(
        r#"
        application = {{ connector = "connector.toml", url = "{}" }}
        switches.tools_on = ["visit"]
        policy = [{{ builtin = "standard", settings = "standard.toml" }}]
        "#,
        upstream.url
    );
    let folder = Folder::empty()
        .with("countersign.toml", config)
        .with("connector.toml", CONNECTOR)
        .with("standard.toml", SETTINGS);
    let gateway = folder.builder().unwrap_or_else(|error| panic!("{error}")).open().await.unwrap();
    let ann = User::add(&gateway, "ann", "credential-of-ann").await;
    (upstream, folder, ann)
}

async fn operator(folder: &Folder) -> Operator {
    folder.builder().unwrap().operator().await.unwrap()
}

fn book(patient: &str, fee: u32) -> Value {
    json!({"process": "book", "inputs": {"patient": patient, "fee": fee}})
}

/// The events of the entries about patient 3.
async fn events(folder: &Folder) -> Vec<Value> {
    let (entity, record) = (Some("patient".into()), Some("3".into()));
    let mut events = Vec::new();
    let keep = |entry| {
        events.push(json!(entry)["event"].clone());
        true
    };
    let selection = Selection { entity, record, ..Default::default() };
    operator(folder).await.list(selection, keep).await.unwrap();
    events
}

#[tokio::test]
async fn the_log_and_erasure_cover_a_record_that_an_input_names() {
    let (upstream, folder, ann) = clinic().await;
    let card = ann.confirm(&ann.propose(book("3", 5)).await).await;
    let other = ann.confirm(&ann.propose(book("4", 5)).await).await;
    assert_eq!(ann.call("run_process", book("3", 501)).await.code(), Some(Code::PolicyRefused));
    assert_eq!(upstream.take().iter().filter(|it| it.line == "POST /visits").count(), 2);
    assert_eq!(events(&folder).await[..3], ["propose", "intent", "receipt"]);

    let patient =
        Erasure::Record { id: "3".into(), entity: Some("patient".into()), application: None };
    let erased = operator(&folder).await.erase(patient, false, &|_, _| ()).await.unwrap();

    // The evidence of the proposal, the confirmation and the refused call.
    assert_eq!((erased.entries, erased.cards), (3, 1));
    assert!(matches!(ann.person.card(&card.id).await, Err(Error::NotFound)));
    ann.person.card(&other.id).await.unwrap();
}

#[tokio::test]
async fn the_log_covers_a_record_that_a_filter_names() {
    let (_upstream, folder, ann) = clinic().await;
    ann.data("list_visits", json!({"patient": "3"})).await;
    ann.propose(json!({"process": "remind", "filter": {"patient": "3"}})).await;
    assert_eq!(events(&folder).await, ["call", "propose"]);
}
