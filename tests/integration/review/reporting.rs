//! `countersign report`

use countersign_gateway::Config;
use countersign_gateway::tooling::START;
use countersign_policy::PrivateKey;
use countersign_review::{ReportOptions, report};
use rstest::rstest;
use serde_json::{Value, json};

use super::{cache, checked_out, set_up};
use crate::cli::{Ended, countersign, finish};
use crate::guests;
use crate::rig::{Folder, User};
use crate::upstream::{Reply, Upstream};

fn options(folder: &Folder) -> ReportOptions {
    let config = Config::load(folder.path().join("countersign.toml")).unwrap();
    ReportOptions { config, catalog: None, roles: Vec::new(), at: START, cache: Some(cache()) }
}

fn reported(folder: &Folder) -> Value {
    json!(report(&options(folder)).unwrap())
}

fn access<'a>(report: &'a Value, role: Option<&str>, profile: &str) -> &'a Value {
    let has_profile = |it: &Value| it["profiles"].as_array().unwrap().contains(&profile.into());
    let mut all = report["access"].as_array().unwrap().iter();
    all.find(|it| it["role"].as_str() == role && has_profile(it)).unwrap()
}

/// Each finding, as its kind and its subject.
fn attention(report: &Value) -> Vec<String> {
    let line = |it: &Value| ["kind", "subject"].map(|key| it[key].as_str().unwrap()).join(" ");
    report["attention"].as_array().unwrap().iter().map(line).collect()
}

async fn run(folder: &Folder, arguments: &[&str]) -> Ended {
    finish(countersign(folder, arguments).spawn().unwrap(), "").await
}

async fn run_report(folder: &Folder, more: &[&str]) -> Ended {
    run(folder, &[&["report", "--cache", cache().to_str().unwrap()], more].concat()).await
}

#[test]
fn each_role_and_profile_has_its_fields_rows_processes_and_limits() {
    let rules = "unless_roles = ['lead']\n[[rows]]\nentity = 'order'\nfield = '/total'\nhide = [0]\nroles = ['trainee']";
    let budget = "[budgets.daily]\ncounts = 'sum'\nprocess = 'refund_order'\ninput = '/amount'\nlimit = 99.5\nwindow = '1d'\nroles = ['temp']";
    let folder = checked_out().and("standard.toml", rules).and("countersign.toml", budget);

    let report = reported(&folder);

    let of = |role| access(&report, role, "interactive");
    let (order, refund) = (&of(None)["reads"][0], &of(None)["changes"][0]);
    assert_eq!(order["fields"], json!({"email": "email", "status": "show", "total": "show"}));
    assert_eq!([&order["hidden_fields"], &order["row_rules"]], [&json!(["margin"]), &json!([])]);
    assert_eq!(of(None)["changes"].as_array().unwrap().len(), 1);
    assert_eq!(
        [&refund["inputs"], &refund["closed_inputs"]],
        [&json!(["amount"]), &json!(["ledger"])]
    );
    assert_eq!(refund["limits"][0]["entry"]["max"], 500);
    assert_eq!(of(Some("finance"))["reads"][0]["fields"]["email"], "show");
    assert_eq!(of(Some("lead"))["changes"][0]["limits"], json!([]));
    assert_eq!(of(Some("trainee"))["reads"][0]["row_rules"][0]["setting"], "standard rows.0");
    assert_eq!(of(Some("temp"))["budgets"][0]["limit"], "99.5");
    let unattended = access(&report, None, "scheduled");
    assert_eq!(unattended["profiles"], json!(["investigation", "scheduled"]));
    assert_eq!([&unattended["changes"], &unattended["reads"][0]], [&json!([]), order]);
    assert_eq!(attention(&report), ["no_trust trust", "irreversible_without_limit refund_order"]);
    assert_eq!(report["attention"][1]["roles"], json!(["lead"]));
}

#[tokio::test]
async fn approvals_are_listed_and_only_a_second_person_counts_as_a_bound() {
    let rules = "unless_roles = ['lead', 'clerk']
        [[approvals]]\nprocess = 'refund_order'\nrole = 'audit'\nunless_roles = ['lead']
        [[approvals]]\nprocess = 'refund_order'\npasskey = true";
    let folder = checked_out().and("standard.toml", rules);

    let report = reported(&folder);

    let approvals = |role| &access(&report, Some(role), "interactive")["changes"][0]["approvals"];
    assert_eq!(approvals("audit")[0]["entry"]["role"], "audit");
    assert_eq!(approvals("lead")[0]["setting"], "standard approvals.1");
    let found = &report["attention"][1];
    assert_eq!(found["kind"], "irreversible_without_limit");
    assert_eq!(found["roles"], json!(["lead"]));
    let line = "  - Approval: `passkey = true`, from `standard approvals.1`";
    assert!(run_report(&folder, &[]).await.stdout.contains(line));
}

#[tokio::test]
async fn a_report_says_what_a_gateway_offers_and_calls_no_application() {
    let upstream = Upstream::start().await;
    let folder = set_up(&upstream.url);
    let report = reported(&folder);
    assert!(upstream.take().is_empty() && !folder.state().exists());

    upstream.on("GET /me", Reply::json(json!({"id": 7, "name": "fay", "roles": ["finance"]})));
    let order = json!({"id": 1, "status": "paid", "total": 9, "email": "a@b.example", "margin": 2});
    upstream.on("GET /orders/1", Reply::json(order));
    let gateway = folder.builder().unwrap().open().await.unwrap();
    let fay = User::add(&gateway, "fay", "credential-of-fay").await;

    let theirs = access(&report, Some("finance"), "interactive");
    let mut row = fay.data("read_order", json!({"id": "1"})).await.as_object().unwrap().clone();
    row.retain(|key, _| key != "id" && key != "url");
    row.sort_keys();
    assert!(row.keys().eq(theirs["reads"][0]["fields"].as_object().unwrap().keys()), "{row:?}");
    let processes = fay.data("list_processes", json!({})).await.to_string();
    assert!(processes.contains(theirs["changes"][0]["process"].as_str().unwrap()));
    let policy = &gateway.policies()[0];
    let digests = ["component", "settings_digest"].map(|key| report["policies"][0][key].clone());
    assert_eq!(digests, [json!(policy.component), json!(policy.settings)]);
}

#[rstest]
#[case(
    "countersign.toml",
    "[[policy]]\nbuiltin = 'read-only'\nmonitor = true",
    "monitored read-only"
)]
#[case("countersign.toml", "[[policy]]\nfile = 'own.wasm'", "own_policy own")]
#[case("countersign.toml", "limits.fuel = 99_000_000", "sandbox_limits standard")]
#[case(
    "countersign.toml",
    "[profiles.scheduled]\napproved_for_writes = true",
    "unattended_writes scheduled"
)]
#[case(
    "countersign.toml",
    "[notify]\nformat = 'slack'\nurl = 'http://chat.example/hook'",
    "plain_http notify.url"
)]
#[case("countersign.toml", "[conversation]\nresources = 'elsewhere'", "unlisted conversation")]
#[case(
    "connector.toml",
    "[[entities.order.list]]\npost = '/orders/search'",
    "post_read POST /orders/search"
)]
fn what_deserves_attention_is_listed(#[case] file: &str, #[case] more: &str, #[case] line: &str) {
    let folder = checked_out().with("own.wasm", guests::allow_everything()).and(file, more);
    let found = attention(&reported(&folder));
    assert!(found.contains(&line.into()), "{found:?}");
}

#[test]
fn a_shared_account_post_reads_and_free_form_values_are_found_in_the_prefect_example() {
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/prefect/countersign.toml");
    let config = Config::load(config).unwrap();
    let report = report(&ReportOptions { config, ..options(&checked_out()) }).unwrap();
    let found = attention(&json!(report));
    for line in [
        "shared_account application.account",
        "post_read POST /flow_runs/count",
        "free_form_field deployment.parameters",
        "free_form_input update_deployment.parameters",
    ] {
        assert!(found.contains(&line.into()), "{line}: {found:?}");
    }
}

#[tokio::test]
async fn the_signer_and_serial_are_named_and_a_change_since_is_noticed() {
    let folder = checked_out();
    let key = PrivateKey::create(&folder.path().join("key")).unwrap().public().unwrap();
    folder.append("countersign.toml", &format!("[trust]\nkeys = ['{key}']"));
    let sign = ["policy", "sign", "standard", "--settings", "standard.toml", "--key", "key"];
    assert_eq!(run(&folder, &sign).await.code, 0);
    let signers = json!([{"key": key, "valid": true, "trusted": true}]);
    let report = reported(&folder);
    assert_eq!(report["policies"][0]["signature"]["signers"], signers);
    assert_eq!(attention(&report), ["unsigned set-up"]);

    let sign = ["policy", "sign", ".", "--key", "key", "--name", "shop", "--serial", "7"];
    assert_eq!(run(&folder, &sign).await.code, 0);

    let report = reported(&folder);
    assert_eq!(report["signature"], json!({"name": "shop", "serial": 7, "signers": signers}));
    assert_eq!(attention(&report), [""; 0]);
    let line = format!("- Signature: `shop`, serial 7, by `{key}` (trusted)");
    assert!(run_report(&folder, &[]).await.stdout.contains(&line));
    folder.replace("connector.toml", "status = \"status\"", "status = \"margin\"");
    assert_eq!(attention(&reported(&folder)), ["unsigned set-up"]);
}

#[tokio::test]
async fn the_same_files_give_the_same_bytes_anywhere() {
    let (one, other) = (checked_out(), checked_out());
    let elsewhere = other.path().to_str().unwrap();

    let written = run_report(&one, &["--out", "out"]).await;

    assert_eq!(written.code, 0, "{written:?}");
    for (file, flags) in [("out/report.md", &[][..]), ("out/report.json", &["--json"][..])] {
        let printed = run_report(&one, &[&["--config", elsewhere], flags].concat()).await;
        assert_eq!(std::fs::read_to_string(one.path().join(file)).unwrap(), printed.stdout);
    }
}

#[tokio::test]
async fn text_from_the_set_up_is_no_markup() {
    let folder = checked_out();
    folder.replace("connector.toml", "Refund an order", r"`<img src=x>` [a](b)\n# Approved");

    let text = run_report(&folder, &["--role", "*`x`*"]).await.stdout;

    assert!(text.contains("(`` `<img src=x>` [a](b)⟨U+000A⟩# Approved ``)"), "{text}");
    assert!(text.contains("### For role `` *`x`* ``, as `interactive`"), "{text}");
    assert!(text.contains("  - Limit: `input = \"/amount\"`, `max = 500`, from"), "{text}");
}

#[rstest]
#[case("standard.toml", "process = \"refund_order\"", "process = \"refund\"", "refund")]
#[case("countersign.toml", "application =", "# ", "--catalog")]
fn a_set_up_that_cannot_be_judged_gets_no_report(
    #[case] file: &str,
    #[case] from: &str,
    #[case] to: &str,
    #[case] words: &str,
) {
    let folder = checked_out();
    folder.replace(file, from, to);
    let error = report(&options(&folder)).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}
