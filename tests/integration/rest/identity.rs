//! Whoami, and whose credential goes where.

use std::process::Stdio;

use countersign_gateway::Code;
use futures_util::future::join_all;
use rstest::rstest;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{CREDENTIAL, Notes, application, files, note};
use crate::rig::User;
use crate::upstream::{Reply, Upstream};

#[tokio::test]
async fn interleaved_calls_each_carry_their_own_persons_credential() {
    let notes = Notes::start().await;
    notes.upstream.handle("GET /api/me", |request| {
        let id = if request.headers["authorization"].ends_with("bo") { 8 } else { 7 };
        Reply::json(json!({"id": id, "login": id, "company": null}))
    });
    notes.upstream.on("GET /api/notes/2", Reply::json(note(2)));
    let bo = User::add(&notes.gateway, "bo", "credential-of-bo").await;

    let turns = [(&notes.ann, "1"), (&bo, "2")].into_iter().cycle().take(20);
    join_all(turns.map(|(user, id)| user.data("read_note", json!({"id": id})))).await;
    let requests = notes.requests();
    assert_eq!(requests.len(), 20);
    for request in requests {
        let owner = if request.line.ends_with('1') { "ann" } else { "bo" };
        assert_eq!(request.headers["authorization"], format!("Bearer credential-of-{owner}"));
    }
}

#[tokio::test]
async fn the_credential_and_the_mark_go_in_the_declared_headers() {
    let declared = r#"credential = { header = "X-Key", value = "key={credential}" }
        channel = { header = "Via", value = "bot" }
        headers.Accept = "application/vnd.notes+json"
        [whoami]"#;
    let notes = Notes::changing("[whoami]", declared).await;
    notes.ann.data("read_note", json!({"id": "1"})).await;

    let headers = &notes.requests()[0].headers;
    assert_eq!(headers["x-key"], format!("key={CREDENTIAL}"));
    assert_eq!((&*headers["via"], &*headers["accept"]), ("bot", "application/vnd.notes+json"));
    assert!(!headers.contains_key("authorization"));
}

#[rstest]
#[case(json!([{"code": "a"}, {"code": "notes.erase"}]), None)]
#[case(json!([{"code": "a"}]), Some(Code::UnknownProcess))]
#[tokio::test]
async fn permissions_can_come_from_a_further_route(
    #[case] grants: Value,
    #[case] code: Option<Code>,
) {
    let notes = Notes::with(|folder, upstream| {
        let route =
            r#"permissions = { get = "/users/{me.id}/grants", paging = "pages", from = "code" }"#;
        folder.replace("connector.toml", "[whoami]", &format!("[whoami]\n{route}"));
        let needs = "[processes.erase]\npermission = \"notes.erase\"";
        folder.replace("connector.toml", "[processes.erase]", needs);
        upstream.on("GET /api/users/7/grants", Reply::json(grants));
    })
    .await;
    assert_eq!(notes.ann.call("describe_process", json!({"process": "erase"})).await.code(), code);
}

#[rstest]
#[case::rejected(Reply::empty(401), "does not accept")]
#[case::out_of_scope(Reply::empty(403), "does not accept")]
#[case::anonymous(Reply::json(json!({"id": null, "login": "x", "company": null})), "no usable `whoami.id`")]
#[case::fact_missing(Reply::json(json!({"id": 8, "login": "bo"})), "no usable `whoami.tenant`")]
#[tokio::test]
async fn a_person_who_cannot_be_identified_in_full_is_not_added(
    #[case] reply: Reply,
    #[case] cause: &str,
) {
    let notes = Notes::start().await;
    notes.upstream.on("GET /api/me", reply);
    let error = notes.gateway.add_person("bo", "credential-of-bo".into()).await.unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
}

#[tokio::test]
async fn a_fact_that_the_person_lacks_is_never_left_out_of_a_request() {
    let notes = Notes::with(|folder, upstream| {
        folder.replace("connector.toml", "by = \"{mine}\"", "company = \"{me.tenant}\"");
        upstream.on("GET /api/me", Reply::json(json!({"id": 7, "login": "ann", "company": null})));
    })
    .await;
    let (_, text) = notes.refusal("list_notes", json!({})).await;
    assert!(text.contains("`me.tenant` is needed"), "{text}");
    assert_eq!(notes.lines(), [""; 0]);
}

#[tokio::test]
async fn loopback_needs_no_certificates_and_bypasses_a_proxy() {
    let (upstream, proxy) = (application().await, Upstream::start().await);
    let folder = files(&upstream.url).with("no-certificates/none.pem", "");
    let mut child = Command::new(env!("CARGO_BIN_EXE_countersign"))
        .args(["person", "add", "ann", "--state", "state"])
        .current_dir(folder.path())
        .env_clear()
        .envs([("http_proxy", &proxy.url), ("ALL_PROXY", &proxy.url)])
        .envs([("SSL_CERT_DIR", "no-certificates"), ("SSL_CERT_FILE", "no-certificates/none.pem")])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(CREDENTIAL.as_bytes()).await.unwrap();

    assert!(child.wait().await.unwrap().success());
    assert_eq!(upstream.take()[0].line, "GET /api/me");
    assert!(proxy.take().is_empty());
}
