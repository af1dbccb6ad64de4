//! Applications that cannot say who a person is.

use countersign_gateway::{Code, Gateway};
use countersign_review::{OpenOperator, Selection};
use rstest::rstest;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{application, files};
use crate::cli::{countersign, finish};
use crate::rig::{Folder, User};
use crate::server::{client, send};
use crate::upstream::{Reply, Upstream};

const WHOAMI: &str =
    "[whoami]\nget = \"/me\"\nid = \"id\"\nname = \"login\"\ntenant = \"company.id\"";

/// The notes without their whoami, and with `keys` in `[application]`.
fn without_whoami(upstream: &Upstream, keys: &str) -> Folder {
    let folder = files(&upstream.url);
    folder.replace("connector.toml", WHOAMI, "");
    folder.replace("connector.toml", "{me.tenant}", "acme");
    folder.replace("countersign.toml", "link_url", &format!("{keys} link_url"));
    folder.append("countersign.toml", "facts.roles = 'configuration'\npeople.ann.roles = ['boss']");
    folder.append("standard.toml", "[roles.boss.fields.note]\nsalary = 'show'");
    folder
}

async fn open(folder: &Folder) -> Gateway {
    folder.builder().unwrap().open().await.unwrap()
}

fn finish_note() -> Value {
    json!({"process": "finish", "ids": ["1"]})
}

#[rstest]
#[case::unsaid("", false, "cannot say who a person is")]
#[case::a_whoami_would_be_ignored("account = 'shared',", true, "would ignore that")]
#[case::an_unused_token("account = 'unverified', token_env = 'PATH',", false, "would not be used")]
#[case::no_token("account = 'shared', token_env = 'COUNTERSIGN_TEST_UNSET',", false, "is not set")]
#[tokio::test]
async fn the_configuration_must_say_whose_account_acts(
    #[case] keys: &str,
    #[case] has_whoami: bool,
    #[case] words: &str,
) {
    let folder = without_whoami(&application().await, keys);
    if has_whoami {
        folder.append("connector.toml", WHOAMI);
    }

    let opened = async { folder.builder()?.open().await }.await;

    let error = opened.err().unwrap().to_string();
    assert!(error.contains("countersign.toml:2") && error.contains(words), "{error}");
}

#[tokio::test]
async fn a_shared_account_is_named_on_the_card_and_in_the_log_and_people_stay_apart() {
    let upstream = application().await;
    upstream.on("GET /api/notes/1", Reply::json(super::note_with(1, json!({"salary": 5}))));
    let folder = without_whoami(&upstream, "account = 'shared',");
    let gateway = open(&folder).await;
    let (ann, bob) = (User::add(&gateway, "ann", "").await, User::add(&gateway, "bob", "").await);

    let read =
        async |user: &User| user.data("read_note", json!({"id": "1"})).await["salary"].take();
    assert_eq!([read(&ann).await, read(&bob).await], [json!(5), Value::Null]);
    let card = ann.propose(finish_note()).await;
    assert!(card.shown.shared_account && bob.person.card(&card.id).await.is_err());
    ann.confirm(&card).await;

    assert!(upstream.take().iter().all(|it| !it.headers.contains_key("authorization")));
    let mut entries = Vec::new();
    let operator = folder.builder().unwrap().operator().await.unwrap();
    let keep = |entry| {
        entries.push(json!(entry));
        true
    };
    operator.list(Selection::default(), keep).await.unwrap();
    entries.retain(|it| it["card"] == card.id);
    assert!(entries.len() > 2, "{entries:?}");
    assert!(entries.iter().all(|it| it["shared_account"] == true), "{entries:#?}");
}

#[tokio::test]
async fn a_card_of_ones_own_account_does_not_run_under_a_shared_one() {
    let upstream = application().await;
    let folder = without_whoami(&upstream, "account = 'unverified',");
    let gateway = open(&folder).await;
    let ann = User::add(&gateway, "ann", "key-of-ann").await;
    let card = ann.propose(finish_note()).await;
    assert!(!card.shown.shared_account);
    assert_eq!(upstream.take()[0].headers["authorization"], "Bearer key-of-ann");

    gateway.shutdown().await;
    folder.replace("countersign.toml", "unverified", "shared");
    let gateway = open(&folder).await;
    let card = ann.on(&gateway).await.confirm(&card).await;

    assert_eq!(card.refusal.map(|it| it.code), Some(Code::Changed));
    assert!(upstream.take().iter().all(|it| it.line.starts_with("GET")));
}

#[tokio::test]
async fn the_shared_credential_is_sent_and_never_shown_or_stored() {
    const KEY: &str = "key-of-everyone";
    let upstream = application().await;
    upstream.on("GET /api/notes/1", Reply::json(super::note_with(1, json!({"state": KEY}))));
    let folder = without_whoami(&upstream, "account = 'shared', token_env = 'KEY',");
    let start = |line: &str| {
        let arguments = Vec::from_iter(line.split(' ').chain(["--json", "--state", "state"]));
        countersign(&folder, &arguments).env("KEY", KEY).spawn().unwrap()
    };
    let added = finish(start("person add ann"), "").await;
    let tokens: Value = serde_json::from_str(&added.stdout).expect(&added.stderr);
    let mut server = start("serve --port 0");
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap();
    let addresses: Value = serde_json::from_str(&line.unwrap()).unwrap();

    let url = format!("{}/v1/tools/read_note", addresses["url"].as_str().unwrap());
    let call = client().post(url).json(&json!({"id": "1"}));
    let text = send(call.bearer_auth(tokens["assistant_token"].as_str().unwrap())).await.text;

    assert!(text.contains("[redacted]") && !text.contains(KEY), "{text}");
    assert_eq!(upstream.take()[0].headers["authorization"], format!("Bearer {KEY}"));
    assert!(!folder.state_holds(KEY));
}

#[tokio::test]
async fn with_a_provider_a_name_leads_to_nobody_elses_id() {
    let upstream = application().await;
    let folder = without_whoami(&upstream, "account = 'unverified',");
    User::add(&open(&folder).await, "u-900", "key-of-another").await;
    let operator = folder.builder().unwrap().operator().await.unwrap();
    operator.rename_person("u-900", "ada").await.unwrap();
    let issuer = &upstream.url;
    let sign_in =
        format!("\n[sign_in]\nissuer = '{issuer}'\nclient_id = 'pages'\nclaims.person = 'sub'");
    folder.append("countersign.toml", &sign_in);

    let added = open(&folder).await.add_person("ada", "key-of-ada".into()).await;

    assert_eq!(added.err().unwrap().to_string(), "another person is already called `ada`");
}

#[tokio::test]
async fn one_unverified_account_under_two_names_does_not_approve_its_own_card() {
    let upstream = application().await;
    let folder = without_whoami(&upstream, "account = 'unverified',");
    folder.append("countersign.toml", "people.alias.roles = ['boss']\npeople.bob.roles = ['boss']");
    folder.append("standard.toml", "[[approvals]]\nprocess = 'finish'\nrole = 'boss'");
    let gateway = open(&folder).await;
    let ann = User::add(&gateway, "ann", "credential-of-ann").await;
    let alias = User::add(&gateway, "alias", "credential-of-ann").await;
    let bob = User::add(&gateway, "bob", "credential-of-bob").await;
    let card = ann.propose(finish_note()).await;
    let digest = card.digest.to_string();
    ann.person.confirm(&card.id, &digest).await.unwrap();

    assert!(alias.person.approve(&card.id, &digest).await.is_err());

    assert_eq!(bob.person.cards().await.unwrap()[0].status.as_str(), "awaiting_approval");
}
