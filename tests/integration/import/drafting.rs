//! What is guessed from a document.

use std::collections::BTreeSet;

use countersign_import::Part;
use rstest::rstest;
use serde_json::{Map, Value, json};

use super::{
    SHOP, connector, content, document, draft, drafted, fates, giving, import, note, object,
};

#[tokio::test]
async fn every_operation_has_a_name_or_a_reason() {
    let draft = draft(SHOP).await;
    assert_eq!(
        fates(&draft),
        [
            "read_me",
            "list_orders",
            "create_order",
            "read_order",
            "edit_order",
            "delete_stores_orders",
            "the connector sends no HEAD request",
            "its reply is not JSON",
            "its body is neither JSON nor a URL-encoded form",
        ]
    );
    assert!(draft.connector.contains("\n# GET /logo: its reply is not JSON\n"));
}

#[tokio::test]
async fn a_list_and_a_record_become_one_entity() {
    let connector = connector(&draft(SHOP).await);
    let order = &connector["entities"]["order"];
    assert_eq!(
        order["key"],
        json!({"store": {"given": true}, "id": {"from": "id", "type": "integer"}})
    );
    assert_eq!(order["list"][0]["rows"], "results");
    assert_eq!(order["fields"]["customer_name"], "customer.name");
    assert_eq!(
        order["filters"]["status"],
        json!({"choices": ["open", "shipped"], "equals": "status"})
    );
    assert_eq!(
        connector["paging"]["pages_1"],
        json!({"page": "page", "size": "per_page", "most": 50, "total": "count"})
    );
    assert_eq!(connector["whoami"], json!({"get": "/me", "id": "id", "name": "login"}));
    assert_eq!(connector["application"]["api"], "/api/v2");
    assert_eq!(connector["application"]["credential"]["header"], "X-Shop-Key");
}

#[tokio::test]
async fn likely_secrets_and_identities_are_marked() {
    let draft = draft(SHOP).await;
    let connector = connector(&draft);
    let (order, edit) = (&connector["entities"]["order"], &connector["processes"]["edit_order"]);
    assert_eq!(order["fields"]["tracking_token"]["secret"], true);
    assert_eq!(edit["inputs"]["trackingToken"]["type"], "password");
    assert_eq!(edit["backend_inputs"], json!(["user_id"]));
    assert_eq!(connector["application"]["forbidden"], json!(["key", "sudo"]));
    assert_eq!(order["list"][0]["query"], json!({"status": "{status}", "q": "{q}"}));
    assert!(!order["filters"]["q"].to_string().contains("tracking_token"));
    assert!(draft.connector.contains("# identity: parameters that are not offered: user_id, sudo"));
    assert!(draft.settings.contains("# tracking_token = \"set\""));
}

#[tokio::test]
async fn a_number_is_secret_if_it_is_a_pin_and_not_if_it_counts_or_orders() {
    let (integer, mut door) = (json!({"type": "integer"}), note());
    let names = [("pin", true), ("pin_code", true), ("pin_order", false), ("max_tokens", false)];
    names.iter().for_each(|(name, _)| door["properties"][*name] = integer.clone());
    let mut read = giving(door.clone());
    read["parameters"] = json!([{"name": "id", "in": "path", "schema": integer}]);
    let paths =
        json!({"/doors/{id}": {"get": read}, "/things": {"post": {"requestBody": content(door)}}});

    let connector = connector(&draft(document(paths, json!({}))).await);

    for (name, is_secret) in names {
        let field = &connector["entities"]["door"]["fields"][name];
        let input = connector["processes"]["post_things"]["inputs"][name].to_string();
        assert_eq!([field["secret"] == true, input.contains("password")], [is_secret; 2], "{name}");
    }
}

#[test]
fn a_key_that_opens_something_is_secret_and_one_that_sorts_is_not() {
    let secret = "auth_psk auth_key authKey license_key wifi_passcode smtp_pass client_keys";
    let plain = "sort_key public_key idempotency_key author keyword passenger";
    let mut radio = object(&format!("id {secret} {plain}"));
    radio["properties"]["phrase"] = json!({"type": "string", "description": "The shared secret."});
    let draft = drafted(json!({"/radios/{id}": {"get": giving(radio)}}));
    let connector = connector(&draft);
    let fields = connector["entities"]["radio"]["fields"].as_object().unwrap();
    let mut open: Vec<_> =
        fields.iter().filter(|it| it.1["secret"] != true).map(|it| it.0).collect();
    let mut expected: Vec<_> = plain.split(' ').collect();
    open.sort();
    expected.sort();
    assert_eq!(open, expected);
    assert_eq!(fields.len(), 14);
}

#[tokio::test]
async fn swagger_gives_the_same_kind_of_draft() {
    let to = |place: &str| json!({"$ref": format!("#/{place}")});
    let id = json!({"name": "id", "in": "path", "type": "integer"});
    let swagger = json!({
        "swagger": "2.0",
        "basePath": "/v1/",
        "securityDefinitions": {"key": {"type": "apiKey", "in": "header", "name": "Authorization", "description": "Put \"token\" first."}},
        "paths": {
            "/notes": {
                "get": {"responses": {"200": to("responses/Notes")}},
                "post": {"parameters": [{"name": "body", "in": "body", "schema": to("definitions/Note")}]},
            },
            "/notes/{id}": {
                "get": {"parameters": [id], "responses": {"200": to("definitions/Note")}},
                "put": {"parameters": [id, {"name": "scan", "in": "formData", "type": "file"}]},
            },
        },
        "responses": {"Notes": {"schema": {"type": "array", "items": to("definitions/Note")}}},
        "definitions": {"Note": note()},
    });
    let draft = draft(swagger).await;
    assert_eq!(fates(&draft)[..3], ["list_notes", "post_notes", "read_note"]);
    assert!(fates(&draft)[3].contains("it takes a file"));
    let connector = connector(&draft);
    assert_eq!(connector["application"]["api"], "/v1");
    assert_eq!(connector["application"]["credential"]["value"], "token {credential}");
    assert_eq!(
        connector["processes"]["post_notes"]["body"],
        json!({"id": "{id}", "text": "{text}"})
    );
}

#[rstest]
#[case(json!({"type": ["string", "null"]}), json!({"nullable": true}))]
#[case(json!({"anyOf": [{"type": "null"}, {"type": "integer"}]}), json!({"type": "integer", "nullable": true}))]
#[case(json!({"type": "string", "format": "date-time"}), json!("date_time"))]
#[case(json!({"type": "number", "minimum": 1, "maximum": 9_223_372_036_854_775_807_u64}), json!({"type": "decimal", "min": 1}))]
#[case(json!({"type": "array", "items": {"enum": ["on", "off"]}}), json!({"items": {"choices": ["on", "off"]}}))]
#[case(json!({"properties": {"x": {"type": "boolean"}}, "required": ["x"]}), json!({"members": {"x": {"type": "boolean", "required": true}}}))]
#[case(json!({"type": "number", "minimum": 0.01, "maximum": 1500.5}), json!({"type": "decimal", "min": 0.01, "max": 1500.5}))]
#[case(json!({"type": "integer", "exclusiveMinimum": 0, "maximum": 5_000_000_000_u64}), json!({"type": "integer", "min": 1, "max": 5_000_000_000_u64}))]
#[case(json!({"type": "integer", "maximum": 10.0, "exclusiveMaximum": true, "minimum": -2_147_483_648}), json!({"type": "integer", "max": 9}))]
#[case(json!({"type": "string", "description": "In euros."}), json!({"description": "In euros."}))]
#[case(json!({"type": "object"}), json!("json"))]
#[case(json!({"additionalProperties": {"type": "string"}}), json!("json"))]
#[case(json!({"type": "array", "items": {"type": "object"}}), json!("json"))]
#[case(json!({"anyOf": [{"type": "string"}, {"type": "object"}]}), json!("json"))]
#[case(json!({"oneOf": [{"type": "string"}, {"type": "number"}]}), json!("json"))]
#[case(json!({"type": "array", "items": {"type": ["integer", "string"]}}), json!({"items": "json"}))]
#[case(json!({"type": ["number", "integer"]}), json!("decimal"))]
#[case(json!({"type": "string", "format": "binary"}), Value::Null)]
fn an_input_has_its_schemas_type(#[case] schema: Value, #[case] expected: Value) {
    let post = json!({"requestBody": content(json!({"properties": {"value": schema}}))});
    let draft = import(
        document(json!({"/things": {"post": post}}), json!({})).to_string(),
        &Part::default(),
    );
    assert_eq!(connector(&draft.unwrap())["processes"]["post_things"]["inputs"]["value"], expected);
}

#[tokio::test]
async fn names_are_plain_unique_and_the_same_at_every_run() {
    let long = "x".repeat(300);
    let ids =
        ["same", "same", "Same", "run_process", "list_notes", "名前", "", "a b/c", &long, &long];
    let posts = ids
        .iter()
        .enumerate()
        .map(|(n, id)| (format!("/p{n}"), json!({"post": {"operationId": id}})));
    let mut paths: Map<_, _> = posts.collect();
    for path in ["/notes", "/notes/", "/notes.json", "/", "/é", &format!("/{long}")] {
        paths.insert(path.into(), json!({"get": giving(json!({"items": note()}))}));
    }
    let document = document(paths.into(), json!({}));
    let (first, second) = (draft(&document).await, draft(&document).await);
    assert_eq!(first.connector, second.connector);
    let names: BTreeSet<_> = fates(&first).into_iter().collect();
    assert_eq!(names.len(), 16, "{names:?}");
    for name in names {
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        assert!(is_plain && (1..=48).contains(&name.len()) && name != "run_process", "{name}");
    }
}

#[rstest]
#[case(&["PEOPLE"], &[], "read_me")]
#[case(&[], &["/stores/{store}/orders/{id}/"], "read_order edit_order delete_stores_orders")]
#[case(&["people", "orders"], &["/me", "/logo"], "read_me")]
fn a_part_keeps_the_names_that_the_whole_has(
    #[case] tags: &[&str],
    #[case] paths: &[&str],
    #[case] names: &str,
) {
    let owned = |all: &[&str]| all.iter().map(|it| it.to_string()).collect();
    let draft = import(SHOP, &Part { tags: owned(tags), paths: owned(paths) }).unwrap();
    let connector = connector(&draft);
    let tables = ["tools", "processes"].iter().filter_map(|it| connector[it].as_object());
    let drafted: Vec<_> = tables.flat_map(Map::keys).map(String::as_str).collect();
    assert_eq!((drafted.join(" "), draft.operations.len()), (names.into(), 9));
    assert_eq!(connector["whoami"]["get"], "/me");
}

#[rstest]
#[case("/doors", "x", json!({"items": {"type": "string"}, "x-secret": true}), true)]
#[case("/doors", "x", json!({"items": {"type": "string"}, "format": "password"}), true)]
#[case("/doors", "backup_codes", json!({"items": {"type": "string"}}), true)]
#[case("/doors", "private_pem", json!({"type": "string"}), true)]
#[case("/api-keys", "value", json!({"type": "string"}), true)]
#[case("/doors", "value", json!({"type": "string"}), false)]
#[case("/doors", "x", json!({"type": "string", "description": "The API key of the user"}), true)]
#[case("/doors", "x", json!({"type": "string", "description": "Password for the account"}), true)]
#[case("/doors", "x", json!({"type": "string", "description": "Secret used to sign payloads"}), true)]
#[case("/doors", "x", json!({"type": "string", "description": "The name of the API key"}), false)]
fn a_secret_is_known_by_its_mark_name_place_or_description(
    #[case] path: &str,
    #[case] name: &str,
    #[case] schema: Value,
    #[case] is_secret: bool,
) {
    let mut row = object("id");
    row["properties"][name] = schema;
    let connector = connector(&drafted(json!({path: {"get": giving(json!({"items": row}))}})));
    let entity = connector["entities"].as_object().unwrap().values().next().unwrap();
    assert_eq!(entity["fields"][name]["secret"] == true, is_secret, "{entity}");
}

#[test]
fn a_record_whose_path_takes_a_secret_is_not_read_by_another_key() {
    let session = object("token name");
    let draft = drafted(json!({
        "/sessions": {"get": giving(json!({"items": session}))},
        "/sessions/{token}": {"get": giving(session), "delete": {}},
    }));
    assert_eq!(fates(&draft)[1], "its path takes a secret, and an id is always shown");
    assert_eq!(connector(&draft)["processes"]["delete_sessions"]["takes"], "none");
}
