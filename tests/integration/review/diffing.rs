//! `policy diff`.

use std::path::{Path, PathBuf};

use countersign_review::{Diff, DiffOptions, Shift, SideChoice, diff};
use rstest::rstest;

use super::{cache, checked_out};
use crate::cli::{countersign, finish};
use crate::guests;
use crate::policies::in_repository;
use crate::rig::Folder;

const RAISED: &str = r#"+ call refund_order {"amount":501}: allowed, for no role"#;

pub(crate) fn options(old: impl Into<PathBuf>, new: impl Into<PathBuf>) -> DiffOptions {
    let [old, new] = [old.into(), new.into()].map(|source| SideChoice { source, settings: None });
    DiffOptions {
        old,
        new,
        catalog: None,
        people: None,
        roles: Vec::new(),
        scenarios: None,
        cache: Some(cache()),
    }
}

/// As in `+ field order.margin: shown, for no role`, then `-` for narrowing, `?` for unexamined.
pub(crate) async fn in_brief(options: DiffOptions) -> Vec<String> {
    let found: Diff = diff(options, &|_, _| ()).await.unwrap();
    let line = |sign: char, it: &Shift| {
        format!(
            "{sign} {} {}: {}, for {}",
            it.kind,
            it.name,
            it.new,
            Vec::from_iter(it.people.clone()).join(" and ")
        )
    };
    let shifts = found
        .widened
        .iter()
        .map(|it| line('+', it))
        .chain(found.narrowed.iter().map(|it| line('-', it)));
    let unexamined =
        found.changes.iter().filter(|it| it.unexamined).map(|it| format!("? {} {}", it.of, it.key));
    let lines: Vec<_> = shifts.chain(unexamined).collect();
    assert_eq!(found.needs_review(), lines.iter().any(|line| !line.starts_with('-')));
    lines
}

#[rstest]
#[case::reworded("standard.toml", "max = 500", "max = 500.00 # the same", &[])]
#[case::unmasked("standard.toml", "email = \"email\"", "email = \"show\"", &["+ field order.email: shown, for no role"])]
#[case::another_mask("standard.toml", "email = \"email\"", "email = \"last:4\"", &["+ field order.email: shown as last:4, for no role"])]
#[case::masked("standard.toml", "email = \"show\"", "email = \"set\"", &["- field order.email: shown as set, for role finance"])]
#[case::unreserved("standard.toml", "\"ledger\"", "", &["+ input refund_order.ledger: settable, for no role and role finance"])]
#[case::reviewed("standard.toml", "[\"refund_order\"]", "[\"refund_order\", \"cancel_order\"]", &["+ process cancel_order: runnable, for no role and role finance"])]
#[case::limit_raised("standard.toml", "max = 500", "max = 50000", &[RAISED])]
#[case::limit_lifted("standard.toml", "max = 500", "max = 500\nunless_roles = [\"support\"]", &[r#"+ call refund_order {"amount":501}: allowed, for role support"#])]
#[case::switched_off("countersign.toml", "[\"order\"]", "[]", &["- tool read_order: hidden (countersign/switched-off), for no role and role finance"])]
#[case::larger_cards("countersign.toml", "[switches]", "[limits]\ncard_records = 9000\n[switches]", &["? configuration limits"])]
#[case::rerouted("connector.toml", "/refunds", "/payouts", &["? connector processes.refund_order.request"])]
#[case::repointed("connector.toml", "status = \"status\"", "status = \"margin\"", &["? connector entities.order.fields.status"])]
#[case::relabelled("connector.toml", "Refund an order", "Preview a refund", &["? connector processes.refund_order.label"])]
#[tokio::test]
async fn each_change_to_a_set_up_is_widening_narrowing_or_unexamined(
    #[case] file: &str,
    #[case] from: &str,
    #[case] to: &str,
    #[case] expected: &[&str],
) {
    let (old, new) = (checked_out(), checked_out());
    new.replace(file, from, to);
    assert_eq!(in_brief(options(old.path(), new.path())).await, expected);
}

#[tokio::test]
async fn a_raised_limit_cannot_hide_behind_a_change_that_shows() {
    let (old, new) = (checked_out(), checked_out());
    new.replace("standard.toml", "max = 500", "max = 50000");
    new.replace("standard.toml", "status = \"show\"", "");
    assert_eq!(
        in_brief(options(old.path(), new.path())).await,
        [RAISED, "- field order.status: hidden, for no role and role finance"]
    );
}

#[tokio::test]
async fn a_call_check_that_is_added_passes_and_one_that_is_changed_or_removed_does_not() {
    let with = |message| {
        let folder = checked_out().with("extra.wasm", guests::refusing_call_check(message));
        folder.and("countersign.toml", "[[policy]]\nfile = \"extra.wasm\"")
    };
    let (without, one, other) = (checked_out(), with("one"), with("other"));
    assert!(in_brief(options(without.path(), one.path())).await.is_empty());
    assert_eq!(in_brief(options(one.path(), other.path())).await, ["? extra (component)"]);
    assert_eq!(in_brief(options(one.path(), without.path())).await, ["? extra (component)"]);
}

#[tokio::test]
async fn a_single_policy_that_gives_up_an_opinion_widens() {
    let folder = checked_out()
        .with("silent.wasm", guests::Guest::new().build())
        .with("people.toml", "sam.permissions = [\"x\"]");
    let mut options = options("read-only", folder.path().join("silent.wasm"));
    let error = diff(options.clone(), &|_, _| ()).await.unwrap_err().to_string();
    assert!(error.contains("--catalog"), "{error}");

    options.catalog = Some(folder.path().join("connector.toml"));
    options.people = Some(folder.path().join("people.toml"));
    assert!(in_brief(options).await.contains(&"+ process cancel_order: runnable, for sam".into()));
}

#[rstest]
#[case("", &["+ process pay: runnable, for role clerk and someone"])]
#[case("application_name = 'shop'", &[])]
#[tokio::test]
async fn everyone_is_judged_in_the_application_that_a_scenario_names(
    #[case] own: &str,
    #[case] widened: &[&str],
) {
    let shared = "application_name = 'wiki'\nprocesses.pay = {}\n[[policy]]\nbuiltin = 'read-only'";
    let folder = Folder::empty().with("_shared.toml", shared).with(
        "pay.toml",
        format!("extends = '_shared.toml'\n{own}\n[[step]]\nrun = 'pay'\nexpect.writes = []"),
    );
    let mut options = options("read-only", in_repository("tests/fixtures/echo-policy"));
    options.scenarios = Some(folder.path().join("pay.toml"));
    options.roles = vec!["clerk".into()];
    let mut lines = in_brief(options).await;
    lines.retain(|it| it.starts_with("+ process pay: runnable"));
    assert_eq!(lines, widened);
}

#[tokio::test]
async fn the_report_puts_widening_first_exits_one_and_says_what_it_covers() {
    let (old, new) = (checked_out(), checked_out());
    new.replace("standard.toml", "status = \"show\"", "margin = \"show\"");
    new.replace("standard.toml", "\"ledger\"", "\"ledger\", \"`[x](y)\"");
    let (cache, home) = (cache(), Folder::empty());
    let paths =
        [old.path(), new.path(), Path::new("--cache"), &cache].map(|it| it.to_str().unwrap());

    let ended = finish(
        countersign(&home, &["policy", "diff", "--markdown"]).args(paths).spawn().unwrap(),
        "",
    )
    .await;

    assert_eq!(ended.code, 1, "{ended:?}");
    assert!(
        ended
            .stdout
            .starts_with("### Widened\n- field `order.margin`: `hidden` → `shown`, for everyone\n"),
        "{ended:?}"
    );
    assert!(ended.stdout.contains(r#"→ `` ["ledger","`[x](y)"] ``"#), "{ended:?}");
    assert!(
        ended.stdout.ends_with("for 2 people. It is no proof about any others.\n"),
        "{ended:?}"
    );
}

#[tokio::test]
async fn a_scenarios_call_between_two_limits_shows_which_way_the_limit_moved() {
    let scenario = r#"
        policy = [{ builtin = "standard", settings = { reviewed = ["refund_order"] } }]
        processes.refund_order.inputs.amount = "decimal"
        step = [{ run = "refund_order", inputs.amount = 600, expect.status = "awaiting_confirmation" }]
    "#;
    let (low, high) = (checked_out().with("scenarios/refund.toml", scenario), checked_out());
    high.replace("standard.toml", "max = 500", "max = 50000");

    let call = r#"call refund_order {"amount":600}"#;
    assert_eq!(
        in_brief(options(low.path(), high.path())).await,
        [format!("+ {call}: allowed, for someone"), RAISED.into()]
    );
    assert_eq!(
        in_brief(options(high.path(), low.path())).await,
        [format!("- {call}: refused (standard/above-limit), for someone")]
    );
}

#[tokio::test]
async fn a_hook_policy_that_stops_denying_a_scenarios_line_widens() {
    let scenario = r#"
        policy = [{ builtin = "shell-guard" }]
        step = [{ hook.line = "git reset --hard", expect.status = "deny" }]
    "#;
    let folder = Folder::empty()
        .with("reset.toml", scenario)
        .with("silent.wasm", guests::Guest::new().build());
    let mut options = options("shell-guard", folder.path().join("silent.wasm"));
    options.scenarios = Some(folder.path().join("reset.toml"));
    let lines = in_brief(options).await;
    assert!(
        lines[1..] == ["? silent (component)"]
            && lines[0].starts_with("+ call ")
            && lines[0].contains("git reset --hard"),
        "{lines:?}"
    );
}

#[rstest]
#[case::raised_for_all("max = 50000", "no role")]
#[case::lifted_for_another("max = 500\nunless_roles = [\"intern\"]", "role intern")]
#[tokio::test]
async fn a_call_that_narrows_does_not_vouch_for_a_widening_beside_it(
    #[case] limit: &str,
    #[case] person: &str,
) {
    let scenario = r#"
        policy = [{ builtin = "standard", settings = { reviewed = ["refund_order"] } }]
        people.fay.roles = ["finance"]
        processes.refund_order.inputs.amount = "decimal"
        step = [{ run = "refund_order", inputs.amount = 900 }, { run = "refund_order", inputs.amount = 60000 }]
    "#;
    let (old, new) = (checked_out().with("scenarios/refund.toml", scenario), checked_out());
    old.replace("standard.toml", "max = 500", "max = 500\nunless_roles = [\"finance\"]");
    new.replace("standard.toml", "max = 500", limit);
    let lines = in_brief(options(old.path(), new.path())).await;
    assert!(
        lines[0] == RAISED.replace("no role", person) && lines[1].starts_with("- call"),
        "{lines:?}"
    );
}

#[tokio::test]
async fn what_a_connector_gains_is_unexamined_when_another_catalog_is_judged() {
    let tool = "[tools.read_again]\ndescription = \"Reads.\"\nread = \"order\"";
    let (old, new) = (checked_out(), checked_out().and("connector.toml", tool));
    let mut options = options(old.path(), new.path());
    options.catalog = Some(old.path().join("connector.toml"));
    assert_eq!(in_brief(options).await, ["? connector tools.read_again"]);
}

#[tokio::test]
async fn reordered_limits_pass_and_a_removed_pin_is_unexamined() {
    let other = "[[limits]]\nprocess = \"cancel_order\"\nmax_records = 1\n";
    let digest = countersign_gateway::Digest::of(countersign_sandbox::builtin("standard").unwrap());
    let old = checked_out()
        .and("standard.toml", other)
        .and("countersign.toml", &format!("digest = \"{digest}\""));
    let new = checked_out();
    new.replace("standard.toml", "[[limits]]", &format!("{other}[[limits]]"));
    assert_eq!(
        in_brief(options(old.path(), new.path())).await,
        ["? configuration (pinned).standard digest"]
    );
}
