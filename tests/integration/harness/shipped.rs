//! Scenarios that run against a team's own `countersign.toml`.

use std::path::Path;

use countersign_gateway::harness::{Policy, Scenario};
use countersign_gateway::tooling::Suite;
use rstest::rstest;
use serde_json::{Value, json};

use super::{HARNESS, run, scenario};
use crate::cli::{countersign, finish};
use crate::guests;
use crate::postgres::Engine;
use crate::rig::{Folder, sandbox};
use crate::upstream::Upstream;

const CONFIG: &str = r#"
application = { connector = "connector.toml", url_env = "COUNTERSIGN_TEST_UNSET" }
switches.tools_on = ["order"]
policy = [{ builtin = "standard", settings = "standard.toml" }]
"#;

const CONNECTOR: &str = r#"
whoami = { get = "/me", id = "id", name = "name", roles = "roles[]" }
entities.order = { url = "/orders/{id}", get = "/orders/{id}", fields = { status = "status", margin = "margin" } }
entities.memo = { url = "/memos/{id}", get = "/memos/{id}", fields.text = "text" }
tools.read_order = { description = "Reads an order.", read = "order" }
tools.read_memo = { description = "Reads a memo.", read = "memo" }

[processes.refund]
entity = "order"
takes = "one"
inputs.amount = { type = "decimal", required = true }
request = "POST /orders/{id}/refunds"
body.amount = "{amount}"
"#;

const SETTINGS: &str = r#"
reviewed = ["refund"]
writable = ["order"]
fields = { order.status = "show", memo.text = "show" }
limits = [{ process = "refund", input = "/amount", max = 500, unless_roles = ["finance"] }]
"#;

const BASE: &str = r#"
config = "."
reply = [
  { to = "GET /orders/1", json = { id = 1, status = "paid", margin = 7 } },
  { to = "POST /orders/1/refunds", status = 201 },
]
"#;

const FAY_ALONE_EXCEEDS_THE_LIMIT: &str = r#"
step = [
  { as = "sam", run = "refund", ids = ["1"], inputs.amount = 501, expect.code = "policy_refused" },
  { as = "fay", run = "refund", ids = ["1"], inputs.amount = 501, expect.status = "awaiting_confirmation" },
  { confirm = "last", expect.writes = [{ request = "POST /orders/1/refunds", body.amount = 501 }] },
]
"#;

const SIGN_IN: &str = r#"
facts.roles = "token"
sign_in = { issuer = "URL", client_id = "gateway", client_secret_env = "COUNTERSIGN_TEST_UNSET", claims = { person = "sub", roles = "groups" } }
"#;

/// A set-up with `more` in its configuration, and the scenario `case` beside it.
fn shop(more: &str, case: &str) -> Folder {
    Folder::empty()
        .on(Engine::Sqlite)
        .with("countersign.toml", format!("{CONFIG}{more}"))
        .with("connector.toml", CONNECTOR)
        .with("standard.toml", SETTINGS)
        .with("_base.toml", BASE)
        .with("case.toml", format!("extends = \"_base.toml\"\n{case}"))
}

fn with_fay_in_finance(more: &str) -> Folder {
    let people = "people = { sam = {}, fay.roles = ['finance'] }";
    shop(more, &format!("{people}{FAY_ALONE_EXCEEDS_THE_LIMIT}"))
}

#[tokio::test]
async fn the_shipped_rules_apply() {
    let config = r#"
        typed_tools = true
        limits.card_seconds = 60
        conversation.tools = ["ask_user"]
        profiles.reader = { like = "interactive", tools = ["read_order"] }
        budgets.daily = { counts = "cards", limit = 1, window = "1d" }
    "#;
    let case = r#"
        people = { sam = {}, rex.profile = "reader" }
        step = [
          { call = "read_order", arguments.id = "1", expect.reply = { status = "paid", margin = "{absent}" } },
          { call = "read_memo", arguments.id = "1", expect = { code = "unknown_tool", requests = [] } },
          { as = "rex", list = "tools", expect.tools = ["read_more", "read_order"] },
          { call = "ask_user", arguments.question = "Which?", expect.code = "{absent}" },
          { run = "refund", ids = ["1"], inputs.amount = 501, expect.code = "policy_refused" },
          { call = "propose_refund", arguments = { ids = ["1"], inputs.amount = 5 }, expect.status = "awaiting_confirmation" },
          { run = "refund", ids = ["1"], inputs.amount = 6, expect.code = "budget_spent" },
          { wait = "61s" },
          { look = "last", expect.status = "expired" },
        ]
    "#;
    let folder = shop(config, case);
    run(&folder).await.assert_passed();

    folder.replace("standard.toml", "max = 500", "max = 501");
    assert!(!run(&folder).await.passed);
}

#[tokio::test]
async fn the_shipped_approvals_apply() {
    let case = r#"
        people = { sam = {}, fay.roles = ["finance"] }
        step = [
          { run = "refund", ids = ["1"], inputs.amount = 5, expect.approval.roles = ["finance"] },
          { confirm = "last", expect.code = "passkey_required" },
          { confirm = "last", passkey = true, expect = { status = "awaiting_approval", writes = [] } },
          { as = "fay", approve = "last", passkey = true, expect.writes = ["POST /orders/1/refunds"] },
          { run = "refund", ids = ["1"], inputs.amount = 6 },
          { confirm = "last", passkey = true, expect.status = "awaiting_approval" },
          { wait = "61s" },
          { look = "last", expect.status = "expired" },
        ]
    "#;
    let rule = "approvals = [{ process = 'refund', role = 'finance', passkey = true }]";
    let folder = shop("limits.approval_seconds = 60", case).and("standard.toml", rule);

    run(&folder).await.assert_passed();
}

#[tokio::test]
async fn no_address_secret_or_state_of_the_configuration_is_used() {
    let real = Upstream::start().await;
    let keys = Folder::empty();
    let key = countersign_policy::PrivateKey::create(&keys.path().join("key")).unwrap();
    let key = key.public().unwrap();
    let config = format!(
        r#"
        public_url = "URL"
        state = "state"
        key_file = "missing.key"
        database_env = "COUNTERSIGN_TEST_UNSET"
        trust.keys = ["{key}"]
        observer = {{ name = "ledger", connector = "connector.toml", url = "URL/ledger", token_env = "COUNTERSIGN_TEST_UNSET" }}
        notify = {{ url = "URL/notices", secret_env = "COUNTERSIGN_TEST_UNSET" }}
        connect = {{ authorize_url = "URL/authorize", token_url = "URL/token", client_id = "shop", scopes = ["read"] }}
        {SIGN_IN}"#
    );
    let folder = with_fay_in_finance(&config.replace("URL", &real.url));
    let url = format!("url = '{}'", real.url);
    folder.replace("countersign.toml", r#"url_env = "COUNTERSIGN_TEST_UNSET""#, &url);

    run(&folder).await.assert_passed();

    assert!(real.take().is_empty());
    assert!(!folder.state().exists() && !folder.path().join("missing.key").exists());
}

#[tokio::test]
async fn facts_come_from_the_source_that_the_configuration_names() {
    let config = "facts.roles = 'configuration'\npeople.17.roles = ['finance']";
    let case = format!("people = {{ sam.id = '16', fay.id = '17' }}{FAY_ALONE_EXCEEDS_THE_LIMIT}");
    let folder = shop(config, &case);
    run(&folder).await.assert_passed();

    folder.replace("connector.toml", "whoami = ", "# ");
    let shared = "account = 'shared', token_env = 'COUNTERSIGN_TEST_UNSET', url_env";
    folder.replace("countersign.toml", "url_env", shared);
    run(&folder).await.assert_passed();
    let survey = scenario(&folder).survey(&sandbox()).await.unwrap();
    assert!(survey.people[1].1.facts.roles.contains("finance"));
}

#[rstest]
#[case("", "policy = []", "`policy` would override")]
#[case("", "connector = 'connector.toml'", "`connector` would override")]
#[case("", "limits.list_rows = 5", "`limits` would override")]
#[case("", "conversation.tools = []", "`conversation` would override")]
#[case("", "profiles = {}", "`profiles` would override")]
#[case("", "budgets = {}", "`budgets` would override")]
#[case("", "step = [{ unload = 'standard' }]", "`unload` would override")]
#[case("", "step = [{ swap.builtin = 'read-only' }]", "`swap` would override")]
#[case("", "processes.pay = {}", "connector declares the application")]
#[case("", "people.sam.tenant = 'acme'", "could give a person's `tenant`")]
#[case("", "people.sam.attributes.region = 'N'", "could give a person's `attributes`")]
#[case("facts.roles = 'configuration'", "people.sam.roles = ['finance']", "[people] decides")]
#[case("facts.roles = 'configuration'", "step = [{ people.someone.roles = ['a'] }]", "decides")]
fn a_scenario_cannot_override_what_ships(
    #[case] config: &str,
    #[case] case: &str,
    #[case] words: &str,
) {
    let folder = shop(config, case);
    let error = Scenario::load(folder.path().join("case.toml")).unwrap_err();
    assert!(error.to_string().contains(words) && error.line() == Some(2), "{error}");
}

#[test]
fn nor_can_a_file_that_it_extends() {
    let folder = shop("", "config = '.'").with("_base.toml", "limits.list_rows = 5");
    let error = Scenario::load(folder.path().join("case.toml")).unwrap_err().to_string();
    assert!(error.contains("_base.toml") && error.contains("would override"), "{error}");
}

#[rstest]
#[case("standard.toml", "process = \"refund\"", "process = \"void\"", "void")]
#[case("countersign.toml", "settings =", &format!("settings_digest = 'sha256:{}', settings =", "0".repeat(64)), "pinned")]
#[case("countersign.toml", "[\"order\"]", "[\"orders\"]", "no entity `orders`")]
#[case("connector.toml", "whoami = ", "# ", "has no [whoami]")]
#[tokio::test]
async fn a_set_up_that_would_not_start_fails_its_scenarios(
    #[case] file: &str,
    #[case] from: &str,
    #[case] to: &str,
    #[case] words: &str,
) {
    let folder = with_fay_in_finance("");
    folder.replace(file, from, to);
    let error = match Scenario::load(folder.path().join("case.toml")) {
        Ok(scenario) => HARNESS.run(&scenario).await.unwrap_err().to_string(),
        Err(error) => error.to_string(),
    };
    assert!(error.contains(words), "{error}");
}

#[tokio::test]
async fn a_monitored_policy_is_loaded_and_not_enforced() {
    let folder = with_fay_in_finance("");
    let both = "policy = [{ builtin = 'read-only', monitor = true }, ";
    folder.replace("countersign.toml", "policy = [", both);

    let mut stage = HARNESS.open(&scenario(&folder)).await.unwrap();

    assert!(stage.gateway().policies()[1].monitor);
    stage.play().await.unwrap().assert_passed();
    let enforced = scenario(&folder).with_policy(Policy::builtin("read-only"));
    assert!(!HARNESS.run(&enforced).await.unwrap().passed);
}

#[tokio::test]
async fn an_application_that_describes_itself_is_declared_in_memory() {
    let application = r#"
        config = "."
        entities.order.fields.status = "text"
        rows.order.1.status = "paid"
        processes.refund = { entity = "order", inputs.amount = "decimal" }
    "#;
    let folder = with_fay_in_finance("").with("_base.toml", application);
    folder.replace("countersign.toml", "application = ", "# ");
    folder.replace("case.toml", "POST /orders/1/refunds", "refund order/1");
    run(&folder).await.assert_passed();
}

#[tokio::test]
async fn a_served_scenario_has_the_shipped_set_up_and_keeps_it() {
    let folder = shop("", "").with("lax.wasm", guests::allow_everything());
    let policy = r#"builtin = "standard", settings = "standard.toml""#;
    folder.replace("countersign.toml", policy, "file = 'lax.wasm'");
    let steps = [
        json!({"run": "refund", "ids": ["1"], "inputs": {"amount": 5}}),
        json!({"confirm": "last", "expect": {"writes": ["POST /orders/1/refunds"]}}),
        json!({"unload": "lax"}),
    ];

    let child = countersign(&folder, &["policy", "test", "--serve", "case.toml"]).spawn().unwrap();
    let ended = finish(child, steps.map(|it| it.to_string()).join("\n")).await;

    let lines: Vec<Value> = ended.stdout.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(lines[2]["passed"], true, "{ended:?}");
    assert!(lines[3]["error"].as_str().unwrap().contains("would override"), "{ended:?}");
}

#[tokio::test]
async fn the_prefect_example_passes_with_its_own_configuration() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/prefect");
    let report = Suite::load(&example).unwrap().run(&HARNESS, |_| ()).await.unwrap();
    report.scenarios.iter().for_each(|it| it.assert_passed());
}
