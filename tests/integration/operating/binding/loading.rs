//! Where a connector file declares the catalog, so that names are checked at load.

use countersign_core::switch::{Switch, SwitchKind};
use countersign_gateway::{Code, ConfigError, Error, Gateway};
use countersign_review::{OpenOperator, check};
use rstest::rstest;
use serde_json::json;

use super::assert_says;
use crate::cli::{countersign, finish};
use crate::rig::{Folder, User};
use crate::upstream::{Reply, Upstream};

const CONFIG: &str = r#"
application = { connector = "connector.toml", url = "URL" }
switches.tools_on = ["order"]
policy = [{ builtin = "standard", settings = "standard.toml" }]
conversation = { tools = ["ask_user"], resources = "resources", skills = "skills" }
"#;

const CONNECTOR: &str = r#"
whoami = { get = "/me", id = "id", name = "name", roles = "roles[]" }

[entities.order]
url = "/orders/{id}"
get = "/orders/{id}"
fields.status.for_policies = true
fields.total = { type = "decimal", for_policies = true }
fields.rush = { type = "boolean", for_policies = true }
fields.email = "email"
filters.status = { choices = ["paid", "disputed"], equals = "status" }
list = [{ get = "/orders", list_url = "/orders" }]

[tools.list_orders]
description = "Lists orders."
list = "order"

[processes.open_order]
entity = "order"
takes = "none"
request = "POST /orders"

[processes.ship_orders]
entity = "order"
takes = "many"
inputs.approved_by = "text"
inputs.parcel = { type = "object", members.weight = "decimal" }
request = "POST /orders/{id}/ship"
body = { approved_by = "{approved_by}", parcel = "{parcel}" }
"#;

const SETTINGS: &str = r#"reviewed = ["open_order", "ship_orders"]
writable = ["order"]
fields.order = { status = "show", total = "show", rush = "show", email = "show" }"#;

const ROLES_ARE_CONFIGURED: &str = "facts.roles = 'configuration'\npeople.7.roles = ['contractor']";

/// A shop, and the set-up in front of it.
struct Shop {
    upstream: Upstream,
    folder: Folder,
}

impl Shop {
    async fn new() -> Self {
        let upstream = Upstream::start().await;
        upstream.on("GET /me", Reply::json(json!({"id": 7, "name": "sam", "roles": []})));
        for id in [1, 2] {
            let order = json!({"id": id, "status": "paid", "total": 5, "rush": false});
            upstream.on(&format!("GET /orders/{id}"), Reply::json(order));
        }
        let folder = Folder::empty()
            .with("countersign.toml", CONFIG.replace("URL", &upstream.url))
            .with("connector.toml", CONNECTOR)
            .with("standard.toml", SETTINGS)
            .with("resources/finance/rates.md", "# Rates")
            .with("skills/payroll/SKILL.md", "# Payroll");
        Self { upstream, folder }
    }

    async fn open(&self) -> Result<Gateway, Error> {
        self.folder.builder()?.open().await
    }

    /// Why it does not start. `check` must say the same.
    async fn refusal(&self) -> ConfigError {
        let Err(Error::Config(error)) = self.open().await else { panic!("it loaded") };
        let checked = match check(self.folder.builder().unwrap(), None).await {
            Ok(checked) => checked.refusal.unwrap().to_string(),
            Err(error) => error.to_string(),
        };
        assert_eq!(checked, error.to_string());
        error
    }
}

#[rstest]
#[case::process(
    "limits = [{ process = 'ship_order', max_records = 1 }]",
    "`ship_order` is not a process; did you mean `ship_orders`?"
)]
#[case::input(
    "limits = [{ process = 'ship_orders', input = '/parcel/wieght', max = 1 }]",
    "did you mean `weight`?"
)]
#[case::approved_process(
    "approvals = [{ process = 'ship_order', role = 'finance' }]",
    "did you mean `ship_orders`?"
)]
#[case::approved_input(
    "approvals = [{ process = 'ship_orders', input = '/parcel/wieght', above = 1, role = 'finance' }]",
    "did you mean `weight`?"
)]
#[case::field(
    "limits = [{ process = 'ship_orders', field = '/state', refuse = ['x'] }]",
    "did you mean `status`?"
)]
#[case::field_not_given(
    "limits = [{ process = 'ship_orders', field = '/email', refuse = ['x'] }]",
    "declared `for_policies`"
)]
#[case::beneath_a_text(
    "limits = [{ process = 'ship_orders', field = '/status/x', refuse = ['paid'] }]",
    "`status` has nothing at `/x`"
)]
#[case::beneath_a_number(
    "limits = [{ process = 'ship_orders', field = '/total/amount', refuse = [0] }]",
    "`total` has nothing at `/amount`"
)]
#[case::value(
    "limits = [{ process = 'ship_orders', field = '/status', refuse = ['disputd'] }]",
    "did you mean `disputed`?"
)]
#[case::value_type(
    "limits = [{ process = 'ship_orders', field = '/rush', refuse = ['yes'] }]",
    "its type is boolean"
)]
#[case::no_records(
    "limits = [{ process = 'open_order', field = '/status', refuse = ['paid'] }]",
    "takes no record"
)]
#[case::tool(
    "restricted = [{ kind = 'tool', names = ['list_order'] }]",
    "did you mean `list_orders`?"
)]
#[case::tool_like_none("restricted = [{ kind = 'tool', names = ['send_mail'] }]", "is not a tool")]
#[case::process_tool(
    "restricted = [{ kind = 'tool', names = ['run_process'] }]",
    "no policy is asked"
)]
#[case::resource(
    "restricted = [{ kind = 'resource', names = ['finanse/*'] }]",
    "did you mean `finance/rates.md`?"
)]
#[case::skill("restricted = [{ kind = 'skill', names = ['payrol'] }]", "did you mean `payroll`?")]
#[case::other_kind(
    "restricted = [{ kind = 'skill', names = ['finance/*'] }]",
    "does not match a skill"
)]
#[case::profile(
    "restricted = [{ kind = 'skill', names = ['pay*'], profiles = ['schedule'] }]",
    "did you mean `scheduled`?"
)]
#[case::barred("barred = ['shipp_*']", "did you mean `ship_orders`?")]
#[case::unbarred("unbarred = ['audit']", "audit")]
#[case::hidden_field("roles.temp.fields.order.emial = 'hide'", "did you mean `email`?")]
#[case::hidden_entity("roles.temp.fields.orders.email = 'set'", "did you mean `order`?")]
#[case::reserved("reserved.names = ['aproved_by']", "did you mean `approved_by`?")]
#[case::reserved_pattern("reserved.patterns = ['aproved_*']", "did you mean `approved_by`?")]
#[tokio::test]
async fn a_restriction_that_names_nothing_stops_the_start_a_reload_and_check(
    #[case] setting: &str,
    #[case] words: &str,
) {
    let shop = Shop::new().await;
    let running = shop.open().await.unwrap();
    let before = running.policies();
    shop.folder.append("standard.toml", setting);

    let error = shop.refusal().await.to_string();

    assert_says(&error, "standard.toml:4: ");
    assert_says(&error, words);
    assert_eq!(running.reload().await.unwrap_err().to_string(), error);
    assert_eq!(running.policies(), before);
    assert!(shop.upstream.take().is_empty());
}

#[tokio::test]
async fn a_limit_that_a_reload_misspells_goes_on_binding() {
    let shop = Shop::new().await;
    shop.folder.append("standard.toml", "limits = [{ process = 'ship_orders', max_records = 1 }]");
    let gateway = shop.open().await.unwrap();
    let sam = User::add(&gateway, "sam", "sam-credential").await;

    shop.folder.replace("standard.toml", "process = 'ship_orders'", "process = 'ship_order'");
    gateway.reload().await.unwrap_err();

    let result =
        sam.call("run_process", json!({"process": "ship_orders", "ids": ["1", "2"]})).await;
    assert_says(&result.text(), "too-many-records");
    assert!(shop.upstream.take().iter().all(|it| it.line.starts_with("GET ")));
    let status = shop.folder.builder().unwrap().operator().await.unwrap().status().await.unwrap();
    assert_says(&status.unwrap().problem.unwrap(), "did you mean `ship_orders`?");
}

#[rstest]
#[case::grants("roles.lead.fields.order.emial = 'show'\nfields.ordr.status = 'show'")]
#[case::default_pattern("barred = ['*Password*']")]
#[case::reserved_in_advance("reserved = { names = ['sudo'], patterns = ['*.html'] }")]
#[case::lookalike("reserved = { names = ['approves_by'], lookalikes = ['approved_by'] }")]
#[case::value_that_no_filter_has(
    "limits = [{ process = 'ship_orders', field = '/status', refuse = ['held', 'Paid'] }]"
)]
#[case::tool_that_is_off("restricted = [{ kind = 'tool', names = ['update_plan'] }]")]
#[case::patterns("restricted = [{ kind = 'tool', names = ['ASK_*', '*_orders'] }]")]
#[tokio::test]
async fn a_name_that_takes_nothing_from_a_restriction_loads(#[case] setting: &str) {
    let shop = Shop::new().await;
    shop.folder.append("standard.toml", setting);
    shop.open().await.unwrap();
    assert!(check(shop.folder.builder().unwrap(), None).await.unwrap().refusal.is_none());
}

#[rstest]
#[case::limit(
    "standard.toml",
    "limits = [{ process = 'ship_orders', max_records = 1, roles = ['ROLE'] }]"
)]
#[case::exemption(
    "standard.toml",
    "limits = [{ process = 'ship_orders', max_records = 1, unless_roles = ['ROLE'] }]"
)]
#[case::whitelist("standard.toml", "roles.ROLE.fields.order.email = 'hide'")]
#[case::restricted(
    "standard.toml",
    "restricted = [{ kind = 'skill', names = ['payroll'], roles = ['ROLE'] }]"
)]
#[case::budget(
    "countersign.toml",
    "budgets.b = { counts = 'cards', limit = 1, window = '1d', roles = ['ROLE'] }"
)]
#[tokio::test]
async fn a_role_that_nobody_can_have_is_refused(#[case] file: &str, #[case] rule: &str) {
    let shop = Shop::new().await;
    shop.folder.append(file, &rule.replace("ROLE", "contracter"));
    shop.open().await.unwrap();

    shop.folder.replace("connector.toml", ", roles = \"roles[]\"", "");
    assert_says(&shop.refusal().await.to_string(), "nothing gives roles");

    shop.folder.append("countersign.toml", ROLES_ARE_CONFIGURED);
    assert_says(&shop.refusal().await.to_string(), "did you mean `contractor`?");

    shop.folder.append("countersign.toml", "facts.known_roles = ['contracter']");
    shop.open().await.unwrap();
}

#[tokio::test]
async fn a_limit_binds_everyone_while_nobody_has_the_role_that_it_lets_off() {
    let shop = Shop::new().await;
    shop.folder.append("countersign.toml", ROLES_ARE_CONFIGURED);
    let rules = "limits = [{ process = 'ship_orders', max_records = 1, unless_roles = ['lead'] }]
                 restricted = [{ kind = 'skill', names = ['payroll'], roles = ['finance'] }]";
    shop.folder.append("standard.toml", rules);
    let sam = User::add(&shop.open().await.unwrap(), "sam", "sam-credential").await;

    let result =
        sam.call("run_process", json!({"process": "ship_orders", "ids": ["1", "2"]})).await;

    assert_says(&result.text(), "too-many-records");
    let findings = super::findings(shop.folder.builder().unwrap(), "sam").await.unwrap();
    assert_says(&findings, "nobody in [people] has the role `lead`");
}

#[tokio::test]
async fn a_person_whose_name_is_the_id_of_another_is_not_taken_for_them() {
    let shop = Shop::new().await;
    shop.folder.append("countersign.toml", &ROLES_ARE_CONFIGURED.replace(".7", ".sam"));
    let gateway = shop.open().await.unwrap();
    shop.upstream.on("GET /me", Reply::json(json!({"id": "sam", "name": "Sam Ito", "roles": []})));
    User::add(&gateway, "ito", "ito-credential").await;
    shop.upstream.on("GET /me", Reply::json(json!({"id": "sam2", "name": "Sam", "roles": []})));
    let other = User::add(&gateway, "other", "other-credential").await;

    assert!(other.tool_names().await.contains(&"list_orders".into()));
    assert_eq!(gateway.unbound_restrictions().await, [""; 0]);
}

#[tokio::test]
async fn people_are_added_to_a_set_up_that_restricts_a_tool_of_its_host() {
    let shop = Shop::new().await;
    shop.folder.append("standard.toml", "restricted = [{ kind = 'tool', names = ['send_mail'] }]");
    let add = ["person", "add", "sam"].as_slice();
    let token =
        ["person", "token", "sam", "--assistant", "night", "--profile", "scheduled"].as_slice();
    for (command, input) in [(add, "sam-credential"), (token, "")] {
        let ended = finish(countersign(&shop.folder, command).spawn().unwrap(), input).await;
        assert_eq!(ended.code, 0, "{ended:?}");
    }
}

#[rstest]
#[case::name("sam", "did you mean `7`?")]
#[case::leading_zero("07", "spells this person's id; did you mean `7`?")]
#[case::no_number("smm", "ids here are numbers")]
#[tokio::test]
async fn a_key_of_people_that_is_no_id_is_refused(#[case] key: &str, #[case] words: &str) {
    let shop = Shop::new().await;
    User::add(&shop.open().await.unwrap(), "sam", "sam-credential").await;
    shop.folder.append("countersign.toml", ROLES_ARE_CONFIGURED);
    shop.folder.append("countersign.toml", "people.8.roles = ['lead']");
    let running = shop.open().await.unwrap();

    shop.folder.replace("countersign.toml", "people.7", &format!("people.{key}"));

    assert_says(&shop.refusal().await.to_string(), words);
    assert_says(&running.reload().await.unwrap_err().to_string(), words);
}

#[tokio::test]
async fn check_names_a_refused_value_that_is_none_of_the_fields_choices() {
    let shop = Shop::new().await;
    let limit =
        "limits = [{ process = 'ship_orders', field = '/status', refuse = ['held', 'Paid'] }]";
    shop.folder.append("standard.toml", limit);
    let checked = check(shop.folder.builder().unwrap(), None).await.unwrap();
    let untried: String = checked.untried.iter().map(|it| it.message.as_str()).collect();
    assert_says(&untried, "`held` as a value of `status`; they give `disputed`, `paid`");
    assert!(!untried.contains("`Paid`"), "{untried}");
}

#[rstest]
#[tokio::test]
async fn a_person_who_is_configured_by_name_before_they_are_added_gets_nothing(
    #[values(".sam", ".007")] key: &str,
) {
    let shop = Shop::new().await;
    shop.folder.append("countersign.toml", &ROLES_ARE_CONFIGURED.replace(".7", key));
    shop.folder.append("standard.toml", "roles.contractor.fields.order.email = 'hide'");
    let gateway = shop.open().await.unwrap();
    let sam = User::add(&gateway, "sam", "sam-credential").await;

    assert_eq!(sam.call("list_orders", json!({})).await.code(), Some(Code::UnknownTool));

    assert_eq!(sam.tool_names().await, [""; 0]);
    assert!(shop.upstream.take().iter().all(|it| it.line == "GET /me"));
    assert_says(&gateway.unbound_restrictions().await.concat(), "did you mean `7`?");
}

#[rstest]
#[case::channel("denied_channels = ['Assistant']", "did you mean `assistant`?")]
#[case::owner("owner = 'asistant'", "did you mean `assistant`?")]
#[case::backend_input("backend_inputs = ['aproved_by']", "did you mean `approved_by`?")]
#[tokio::test]
async fn a_near_miss_in_the_connector_file_is_refused(#[case] key: &str, #[case] words: &str) {
    let shop = Shop::new().await;
    shop.folder.append("connector.toml", key);
    let error = shop.refusal().await;
    assert!(error.file().ends_with("connector.toml") && error.line() == Some(31), "{error}");
    assert_says(&error.to_string(), words);
}

#[rstest]
#[case::entity("ordr", "status", "did you mean `order`?")]
#[case::field("order", "staus", "did you mean `status`?")]
#[tokio::test]
async fn an_observer_that_would_never_be_asked_is_refused(
    #[case] entity: &str,
    #[case] field: &str,
    #[case] words: &str,
) {
    let shop = Shop::new().await;
    let ledger = format!(
        "whoami = {{ get = '/me', id = 'id', name = 'name' }}\n\
         entities.{entity} = {{ url = '/{{id}}', get = '/{{id}}', fields.{field} = 'status' }}"
    );
    let observer = "observer = { name = 'ledger', connector = 'ledger.toml', \
                    url = 'http://127.0.0.1:9', token_env = 'PATH' }";
    shop.folder.write("ledger.toml", ledger);
    shop.folder.append("countersign.toml", observer);
    assert_says(&shop.refusal().await.to_string(), words);
}

#[rstest]
#[case::check("check")]
#[case::explain("explain")]
#[case::review("review")]
#[tokio::test]
async fn a_command_that_judges_a_set_up_refuses_one_that_would_not_start(#[case] command: &str) {
    let shop = Shop::new().await;
    shop.folder.append("standard.toml", "limits = [{ process = 'ship_order', max_records = 1 }]");
    let child = countersign(&shop.folder, &[command]).spawn().unwrap();
    let ended = finish(child, "").await;
    assert_eq!(ended.code, 2, "{ended:?}");
    assert_says(&ended.stderr, "standard.toml:4: `ship_order` is not a process; did you mean");
}

#[tokio::test]
async fn a_diff_refuses_a_new_set_up_that_would_not_start_and_compares_one_that_mends_it() {
    let (wrong, right) = (Shop::new().await, Shop::new().await);
    wrong.folder.append("standard.toml", "limits = [{ process = 'ship_order', max_records = 1 }]");
    let diff = async |old: &Shop, new: &Shop| {
        let [old_path, new_path] = [old, new].map(|it| it.folder.path().to_str().unwrap());
        let mut command = countersign(&right.folder, &["policy", "diff", old_path, new_path]);
        finish(command.spawn().unwrap(), "").await
    };
    diff(&right, &wrong).await.assert_failed(2, "did you mean `ship_orders`?");
    assert_ne!(diff(&wrong, &right).await.code, 2);
}

#[tokio::test]
async fn a_scenario_whose_limit_names_nothing_does_not_run() {
    let scenario = r#"
        processes.pay_invoice.inputs.amount = "decimal"
        step = [{ run = "pay_invoice", inputs.amount = 9, expect.status = "awaiting_confirmation" }]

        [[policy]]
        builtin = "standard"
        settings.reviewed = ["pay_invoice"]
        settings.limits = [{ process = "pay_invoices", input = "/amount", max = 5 }]
    "#;
    let folder = Folder::empty().with("paying.toml", scenario);
    let child = countersign(&folder, &["policy", "test", "paying.toml"]).spawn().unwrap();
    finish(child, "").await.assert_failed(2, "did you mean `pay_invoice`?");
}

#[tokio::test]
async fn a_switch_for_a_tenant_is_refused_where_nobody_has_one() {
    let shop = Shop::new().await;
    let operator = shop.folder.builder().unwrap().operator().await.unwrap();
    let (name, tenant) = ("ship_orders".into(), Some("acme".into()));
    let switch = Switch { kind: SwitchKind::Process, name, tenant };
    let error = operator.set_switch(&switch, Some(false)).await.unwrap_err();
    assert_says(&error.to_string(), "nothing gives people a tenant");
}

#[rstest]
#[case::added("not_found = [302]", Code::NotFound)]
#[case::taken_away("not_found_except = [403]", Code::ApplicationRefused)]
#[tokio::test]
async fn a_hidden_record_reads_as_a_missing_one_until_that_default_is_taken_away(
    #[case] key: &str,
    #[case] code: Code,
) {
    let shop = Shop::new().await;
    shop.folder.append("connector.toml", &format!("[application]\n{key}"));
    shop.upstream.on("GET /orders/3", Reply::empty(403));
    let sam = User::add(&shop.open().await.unwrap(), "sam", "sam-credential").await;

    let result = sam.call("run_process", json!({"process": "ship_orders", "ids": ["3"]})).await;

    assert_eq!(result.code(), Some(code), "{}", result.text());
    assert!(shop.upstream.take().iter().any(|it| it.line == "GET /orders/3"));
}
