//! `policy test --mutate`

use std::path::{Path, PathBuf};

use countersign_gateway::tooling::{MutantStatus, MutationReport, Suite};
use rstest::rstest;
use serde_json::Value;

use super::HARNESS;
use super::command::{home, test};
use crate::rig::Folder;

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name)
}

async fn mutated(path: &Path) -> MutationReport {
    let suite = Suite::load(path).unwrap();
    let baseline = suite.clone().run(&HARNESS, |_| ()).await.unwrap();
    baseline.scenarios.iter().for_each(|it| it.assert_passed());
    suite.mutate(&HARNESS, |_, _| ()).await.unwrap()
}

async fn of_text(scenario: &str) -> MutationReport {
    mutated(&Folder::empty().with("it.toml", scenario).path().join("it.toml")).await
}

fn with_status(report: &MutationReport, status: MutantStatus) -> Vec<String> {
    let those = report.mutants.iter().filter(|it| it.status == status);
    those.map(|it| format!("{} {}: {}", it.policy, it.setting, it.change)).collect()
}

#[rstest]
#[case("refund-policy")]
#[case("git-policy")]
#[case("prefect")]
#[tokio::test]
async fn the_scenarios_of_an_example_catch_every_mutant(#[case] name: &str) {
    let report = mutated(&example(name)).await;
    assert_eq!(with_status(&report, MutantStatus::Survived), [""; 0]);
    assert!(report.caught >= 2, "{report:?}");
}

const SHOP: &str = r#"
people = { sam.roles = ["support"], fay = { roles = ["finance"], profile = "scheduled" } }
entities.order.fields = { status = { for_policies = true }, total = { type = "decimal", for_policies = true }, email = "text" }
entities.invoice = {}
rows.order = { 1 = { status = "paid", total = 9 }, 2 = { status = "void", total = 9 } }
tools.list_orders.list = "order"
processes.ping = {}
processes.refund = { entity = "order", inputs.amount = "decimal", inputs.ledger = "text" }
step = [{ call = "list_orders", expect.status = "ok" }, { run = "ping", expect.status = "awaiting_confirmation" }]

[[policy]]
builtin = "standard"

[policy.settings]
reviewed = ["ping", "refund", "bill", "wipe", "audit_all"]
writable = ["order"]
fields.order = { status = "show", total = "show", email = "show" }
"#;

/// The steps of `SHOP` test none of `more`, so each way to loosen it survives.
#[rstest]
#[case::processes(
    "barred = ['wi*']\n[processes]\nbill.entity = 'invoice'\nwipe = {}\naudit_all = {}\ncancel = {}",
    &[r#"reviewed: with "cancel""#, r#"writable: with "invoice""#, r#"unbarred: with "audit*""#, r#"barred: without "wi*""#]
)]
#[case::reserved(
    "reserved = { names = ['ledger'], patterns = ['sudo*'] }",
    &[r#"reserved.names: without "ledger""#, r#"reserved.patterns: without "sudo*""#]
)]
#[case::fields(
    "roles.finance.fields.order.email = 'last:4'\n[entities.note.fields]\ntext = 'text'",
    &[r#"roles.finance.fields.order.email: "last:4" → "show""#, r#"fields.note.text: "hide" → "show""#]
)]
#[case::restricted(
    "restricted = [{ kind = 'skill', names = ['a', 'b'], roles = ['support'], profiles = ['interactive'] }]",
    &[
        "restricted: without {", r#"restricted.0.names: without "a""#, r#"restricted.0.names: without "b""#,
        r#"restricted.0.roles: with "finance""#, "restricted.0: without roles",
        r#"restricted.0.profiles: with "scheduled""#, "restricted.0: without profiles",
    ]
)]
#[case::rows(
    "rows = [{ entity = 'order', field = '/status', keep = ['paid'], unless_roles = ['finance'] }]",
    &["rows: without {", r#"rows.0.unless_roles: with "support""#, r#"rows.0.keep: with "void""#]
)]
#[case::amounts(
    "limits = [{ process = 'refund', input = '/amount', max = 5.00, max_field = '/total', max_records = 2, roles = ['support', 'finance'] }]",
    &[
        "limits: without {", r#"limits.0.roles: without "support""#, r#"limits.0.roles: without "finance""#,
        "limits.0: without max", "limits.0: without max_field", "limits.0: without max_records",
        "limits.0.max: 5.00 → 6.00", "limits.0.max_records: 2 → 3",
    ]
)]
#[case::sums_and_values(
    "limits = [{ process = 'refund', input = '/amount', max_sum = 5, window = '1d', field = '/status', refuse = ['a', 'b'] }]",
    &[
        "limits: without {", "limits.0: without max_sum", "limits.0: without field", "limits.0.max_sum: 5 → 6",
        r#"limits.0.refuse: without "a""#, r#"limits.0.refuse: without "b""#,
        "limits.0: without window", r#"limits.0.window: "1d" → "720m""#,
    ]
)]
#[case::hours(
    "limits = [{ process = 'refund', hours = { from = '09:00', to = '23:30', zone = 'UTC', days = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat'] } }]",
    &[
        "limits: without {", r#"limits.0.hours.from: "09:00" → "08:00""#, r#"limits.0.hours.to: "23:30" → "24:00""#,
        r#"limits.0.hours.days: with "sun""#,
    ]
)]
#[case::approvals(
    "approvals = [{ process = 'refund', input = '/amount', above = 5, role = 'finance', passkey = true, unless_roles = ['finance'] }]",
    &[
        "approvals: without {", r#"approvals.0.unless_roles: with "support""#, "approvals.0.above: 5 → 6",
        "approvals.0: without role", "approvals.0: without passkey", r#"approvals.0.role: "finance" → "support""#,
    ]
)]
#[tokio::test]
async fn each_kind_of_setting_is_loosened_and_reported_if_no_step_notices(
    #[case] more: &str,
    #[case] expected: &[&str],
) {
    // Tables cannot be reopened, so what adds to the application goes into a file of its own.
    let (settings, application) =
        more.split_once("\n[").map_or((more, String::new()), |it| (it.0, format!("[{}", it.1)));
    let folder = Folder::empty()
        .with("_more.toml", application)
        .with("it.toml", format!("extends = '_more.toml'\n{SHOP}{settings}"));

    let report = mutated(&folder.path().join("it.toml")).await;

    let survived = with_status(&report, MutantStatus::Survived);
    let fits = |(line, start): (&String, &&str)| line.starts_with(&format!("standard {start}"));
    assert!(
        survived.len() == expected.len() && survived.iter().zip(expected).all(fits),
        "{survived:#?}"
    );
    assert_eq!(with_status(&report, MutantStatus::Caught), ["standard (policy): taken out"]);
    assert_eq!(with_status(&report, MutantStatus::Invalid), [""; 0]);
}

const PAYING: &str = r#"
processes.pay.inputs.amount = "decimal"
step = [{ run = "pay", inputs.amount = 5.01, expect.rule = "above-limit" }]

[[policy]]
builtin = "standard"
settings.reviewed = ["pay"]
settings.limits = [{ process = "pay", input = "/amount", max = 5 }]
"#;

#[tokio::test]
async fn a_mutant_that_allows_nothing_more_is_neither_caught_nor_a_survivor() {
    let redundant = r#"max = 5 }, { process = "pay", input = "/amount", max = 50 }"#;

    let report = of_text(&PAYING.replace("max = 5 }", redundant)).await;

    assert_eq!((report.caught, report.survived, report.skipped), (3, 0, 2), "{report:?}");
    assert_eq!(with_status(&report, MutantStatus::Equal)[1], "standard limits.1.max: 50 → 51");
}

#[tokio::test]
async fn a_policy_that_no_step_needs_survives_even_if_a_step_unloads_it() {
    let unloading = PAYING.replace("step = [", "step = [{ unload = 'read-only' }, ");

    let report = of_text(&format!("{unloading}\n[[policy]]\nbuiltin = 'read-only'")).await;

    assert_eq!(with_status(&report, MutantStatus::Survived), ["read-only (policy): taken out"]);
}

#[tokio::test]
async fn a_number_of_a_teams_own_policy_moves_both_ways_and_one_that_is_refused_is_not_counted() {
    let scenario = |settings: &str| {
        format!(
            "processes.refund_order.inputs.amount = 'decimal'
            step = [{{ run = 'refund_order', inputs.amount = 900, expect.rule = 'above-limit' }}]
            policy = [{{ builtin = 'standard', settings.reviewed = ['refund_order'] }}, {{ folder = {:?}{settings} }}]",
            example("refund-policy")
        )
    };

    let by_default = with_status(&of_text(&scenario("")).await, MutantStatus::Survived);
    let at_zero = of_text(&scenario(", settings.support_limit = 0")).await;

    let setting = "refund-policy support_limit";
    assert_eq!(by_default, ["501.00", "499.00"].map(|it| format!("{setting}: 500.00 → {it}")));
    assert_eq!(with_status(&at_zero, MutantStatus::Invalid), [format!("{setting}: 0 → -1")]);
    assert_eq!((at_zero.caught, at_zero.survived, at_zero.skipped), (2, 1, 1));
}

#[tokio::test]
async fn a_survivor_fails_the_command_and_is_reported_in_each_form() {
    let home =
        Folder::empty().with("loose.toml", PAYING.replace("5.01", "7")).with("tight.toml", PAYING);

    let text = test(&home, &["loose.toml", "--mutate", "--junit", "report.xml"]).await;
    let json = test(&home, &["loose.toml", "--mutate", "--json"]).await;
    let tight = test(&home, &["tight.toml", "--mutate"]).await;

    assert_eq!((text.code, json.code, tight.code), (1, 1, 0), "{text:?} {tight:?}");
    let expected = r#"
No scenario noticed
  standard limits.0.max: 5 → 6
    call pay {"amount":6}: refused (standard/above-limit) → allowed, for no role
    tried in loose

2 mutants caught, 1 survived, 0 skipped as equal or invalid
"#;
    assert!(text.stdout.ends_with(expected), "{}", text.stdout);
    let report: Value = serde_json::from_str(&json.stdout).unwrap();
    assert_eq!((&report["passed"], &report["mutation"]["survived"]), (&1.into(), &1.into()));
    assert_eq!(report["mutation"]["mutants"][2]["status"], "survived");
    let xml = std::fs::read_to_string(home.path().join("report.xml")).unwrap();
    assert!(xml.contains(r#"failures="1""#) && xml.contains("limits.0.max: 5 → 6"), "{xml}");
}

#[tokio::test]
async fn a_set_up_that_none_of_its_scenarios_loads_is_an_error() {
    let home =
        Folder::empty().with("shop/countersign.toml", "").with("shop/scenarios/it.toml", PAYING);

    for path in ["shop", "shop/scenarios"] {
        let ended = test(&home, &[path, "--mutate"]).await;
        assert!(ended.code == 2 && ended.stderr.contains("is loaded by no scenario"), "{ended:?}");
    }
}

#[tokio::test]
async fn scenarios_that_fail_with_no_mutant_are_an_error() {
    let home = home();
    home.replace("mine/scenarios/passes.toml", "awaiting_confirmation", "ok");

    let ended = test(&home, &["mine", "--mutate"]).await;

    assert!(ended.code == 2 && ended.stderr.contains("nothing was mutated"), "{ended:?}");
    assert!(ended.stdout.ends_with("0 passed, 1 failed\n"), "{ended:?}");
}
