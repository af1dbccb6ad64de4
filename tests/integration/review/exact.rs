//! `standard`'s settings are compared by meaning, and each widening has its counterexample.

use countersign_analysis::{Scope, compare, may_widen};
use countersign_gateway::tooling::START;
use countersign_policy::{PolicySet, PolicySource, builtin};
use countersign_review::{DiffVerdict, diff};
use rstest::rstest;
use serde_json::{Value, json};

use super::diffing::{in_brief, options};
use super::{cache, checked_out};
use crate::cli::{countersign, finish};
use crate::guests;
use crate::rig::{Folder, sandbox};

/// One instance of `standard` for each of `settings`.
pub(super) fn standard(settings: &[Value]) -> PolicySet {
    let each = settings.iter().zip(["standard", "second"]).map(|(settings, name)| PolicySource {
        name: name.into(),
        component: builtin("standard").unwrap().into(),
        settings: settings.clone(),
        limits: Default::default(),
    });
    PolicySet::new(each.map(|it| sandbox().load(it).unwrap()).collect())
}

/// The verdict, or else the first counterexample or doubt.
fn verdict([old, new]: [Value; 2]) -> String {
    let (old, new, scope) = (standard(&[old]), standard(&[new]), Scope::any(START));
    let found = compare(&old, &new, scope).unwrap();
    match (found.widenings.first(), found.doubts.first()) {
        (Some(it), _) => format!("{} {}, for {}", it.kind, it.name, it.person),
        (None, Some(it)) => format!("? {}", it.reason),
        (None, None) if may_widen(&new, &old, scope) => "narrower".into(),
        (None, None) => "equal".into(),
    }
}

fn parsed(text: &str) -> Value {
    json!(text.parse::<toml::Table>().unwrap())
}

/// The entries of `list`, each with `common`'s keys. A `;` parts them.
fn entries(list: &str, common: &str, text: &str) -> Value {
    let each =
        text.split(';').filter(|it| !it.is_empty()).map(|it| format!("{{ {common}, {it} }}"));
    parsed(&format!("reviewed = ['pay']\n{list} = [{}]", Vec::from_iter(each).join(", ")))
}

#[rstest]
#[case::lowered("input='/x', max=5", "input='/x', max='4.99'", "narrower")]
#[case::raised("input='/x', max=5", "input='/x', max=50", r#"call pay {"x":6}, for no role"#)]
#[case::by_a_cent(
    "input='/x', max=5",
    "input='/x', max='5.01'",
    r#"call pay {"x":5.01}, for no role"#
)]
#[case::split("input='/x', max=5, max_records=2", "max_records=2; input='/x', max=5", "equal")]
#[case::redundant(
    "input='/x', max=5",
    "input='/x', max=9, roles=['a']; input='/x', max=5",
    "equal"
)]
#[case::split_by_role(
    "max_records=2",
    "max_records=2, roles=['a']; max_records=2, unless_roles=['a']",
    "equal"
)]
#[case::two_roles_together(
    "max_records=2",
    "max_records=2, unless_roles=['a']; max_records=2, unless_roles=['b']",
    "call pay {} on 3 records, for roles a + b"
)]
#[case::sum_for_max("input='/x', max=5", "input='/x', max_sum=5", "narrower")]
#[case::max_for_sum(
    "input='/x', max_sum=5",
    "input='/x', max=5",
    r#"call pay {"x":3} on 2 records, for no role"#
)]
#[case::product(
    "input='/x', max_sum=10",
    "input='/x', max=5, max_records=2",
    r#"call pay {"x":3.6} and pay {"x":3.5} and pay {"x":3.4} on one card, for no role"#
)]
#[case::nothing_for_a_sum("input='/x', max_sum=10", "input='/x', max=0", "narrower")]
#[case::a_sum_of_very_many(
    "input='/x', max_sum=1000",
    "input='/x', max=1, max_records=1",
    "? calls of pay: only a card with very many records could tell them apart"
)]
#[case::another_field(
    "input='/x', max_field='/f'",
    "input='/x', max_field='/g'",
    r#"call pay {"x":1} on {"f":0,"g":1}, for no role"#
)]
#[case::respelt(
    "field='/f', refuse=['on hold', 7]",
    "field='/f', refuse=['On_Hold']; field='/f', refuse=[7.0]",
    "equal"
)]
#[case::value_gone(
    "field='/f', refuse=['a', 'b']",
    "field='/f', refuse=['a']",
    r#"call pay {} on {"f":"b"}, for no role"#
)]
#[case::own_for_related(
    "related='owner', field='/f', refuse=[true]",
    "field='/f', refuse=[true]",
    r#"call pay {} on {"f":false} with owner {"f":true}, for no role"#
)]
#[case::longer_hours(
    "hours={from='09:00', to='17:00', zone='Europe/Berlin'}",
    "hours={from='09:00', to='17:01', zone='Europe/Berlin'}",
    "call pay {} at Tue 2030-01-01T16:00Z, for no role"
)]
#[case::only_in_summer(
    "hours={from='09:00', to='17:00', zone='UTC'}",
    "hours={from='09:00', to='17:00', zone='Europe/London'}",
    "call pay {} at Sun 2030-03-31T08:00Z, for no role"
)]
#[case::the_same_hours_elsewhere(
    "hours={from='09:00', to='17:00', zone='Europe/London'}",
    "hours={from='10:00', to='18:00', zone='Europe/Berlin'}",
    "equal"
)]
#[case::the_morning_after(
    "hours={from='00:00', to='24:00', days=['fri'], zone='UTC'}",
    "hours={from='22:00', to='06:00', days=['fri'], zone='UTC'}",
    "call pay {} at Sat 2030-01-05T00:00Z, for no role"
)]
#[case::the_same_window(
    "input='/x', max_sum=9, window='1d'",
    "input='/x', max_sum=9, window='24h'",
    "equal"
)]
#[case::a_longer_window(
    "input='/x', max_sum=9, window='1d'",
    "input='/x', max_sum=9, window='7d'",
    "narrower"
)]
#[case::halves(
    "input='/x', max_sum=10, window='1d'",
    "input='/x', max_sum=5, window='12h'",
    "narrower"
)]
#[case::a_shorter_window(
    "input='/x', max_sum=9, window='1d'",
    "input='/x', max_sum=9, window='1h'",
    r#"call pay {"x":9} at Tue 2030-01-01T00:00Z, then pay {"x":1} at Tue 2030-01-01T01:00Z, for no role"#
)]
#[case::a_longer_window_that_renews_midway(
    "input='/x', max_sum=9, window='2h'",
    "input='/x', max_sum=9, window='3h'",
    r#"call pay {"x":9} at Tue 2030-01-01T02:00Z, then pay {"x":1} at Tue 2030-01-01T03:00Z, for no role"#
)]
fn limits_are_compared_by_what_they_refuse(
    #[case] old: &str,
    #[case] new: &str,
    #[case] expected: &str,
) {
    assert_eq!(verdict([old, new].map(|it| entries("limits", "process='pay'", it))), expected);
}

#[rstest]
#[case::lowered("role='f', above=5", "role='f', above='4.99'", "narrower")]
#[case::raised(
    "role='f', above=5",
    "role='f', above=5.01",
    r#"approval pay {"x":5.01}, for no role"#
)]
#[case::always("role='f', above=5", "role='f'", "narrower")]
#[case::no_longer_always("role='f'", "role='f', above=0", r#"approval pay {"x":0}, for no role"#)]
#[case::below_any_sum("role='f'", "role='f', above=-1", "equal")]
#[case::another_role("role='f'", "role='g'", "approval pay {}, for no role")]
#[case::a_further_role("role='f'", "role='g'; role='f'", "narrower")]
#[case::split("role='f', passkey=true", "passkey=true; role='f', passkey=false", "equal")]
#[case::no_passkey("role='f', passkey=true", "role='f'", "approval pay {}, for no role")]
#[case::a_passkey_for_a_role("role='f'", "passkey=true", "approval pay {}, for no role")]
#[case::two_roles_together(
    "role='f'",
    "role='f', unless_roles=['a']; role='f', unless_roles=['b']",
    "approval pay {}, for roles a + b"
)]
fn approvals_are_compared_by_what_a_card_needs(
    #[case] old: &str,
    #[case] new: &str,
    #[case] expected: &str,
) {
    let common = "process='pay', input='/x'";
    assert_eq!(verdict([old, new].map(|it| entries("approvals", common, it))), expected);
}

#[rstest]
#[case("max_sum=5", "narrower")]
#[case("max_sum=5, unless_roles=['a']", r#"approval pay {"x":6}, for role a"#)]
#[case("max=5", r#"approval pay {"x":3} on 2 records, for no role"#)]
#[case(
    "max=5, max_records=1",
    r#"approval pay {"x":3} and pay {"x":2.9} on one card, for no role"#
)]
fn an_approval_may_go_only_if_limits_refuse_every_card_that_needed_it(
    #[case] limit: &str,
    #[case] expected: &str,
) {
    let common = "process='pay', input='/x'";
    let sides =
        [entries("approvals", common, "above=5, role='f'"), entries("limits", common, limit)];
    assert_eq!(verdict(sides), expected);
}

#[rstest]
#[case::split("hide=['a', 'b']", "hide=['B']; hide=['a']", "equal")]
#[case::fewer("keep=['a', 'b']", "keep=['a']", "narrower")]
#[case::more("keep=['a']", "keep=['a', 'b']", r#"row order {"f":"b"}, for no role"#)]
#[case::more_but_hidden("keep=['a']", "keep=['a', 'b']; hide=['b']", "narrower")]
#[case::an_item_for_each(
    "keep=['b']",
    "keep=['a', 'b']; keep=['b', 'c']",
    r#"row order {"f":["a","c"]}, for no role"#
)]
#[case::exempt(
    "keep=['a']",
    "keep=['a'], unless_roles=['x']",
    r#"row order {"f":"other"}, for role x"#
)]
#[case::another_fact(
    "attribute='region'",
    "equals='tenant'",
    r#"row order {"f":"their own tenant"}, for no role with tenant "their own tenant" and region "their region""#
)]
fn rows_are_compared_by_what_they_keep(
    #[case] old: &str,
    #[case] new: &str,
    #[case] expected: &str,
) {
    assert_eq!(
        verdict([old, new].map(|it| entries("rows", "entity='order', field='/f'", it))),
        expected
    );
}

#[rstest]
#[case::covered("barred=['pay*', 'payroll_*']", "barred=['PAY**']", "equal")]
#[case::a_default_again("", "unbarred=['audit*']\nbarred=['audit*']", "equal")]
#[case::uncovered("barred=['a*b']", "barred=['ab*', 'a*bb']", "process axb, for no role")]
#[case::reviewed_but_barred("", "reviewed=['reset_password']", "equal")]
#[case::writable("", "writable=['order']", "process order.bulkEdit, for no role")]
#[case::name_to_pattern("reserved.names=['sudo']", "reserved.patterns=['SUDO']", "equal")]
#[case::one_spelling_less(
    "reserved.names=['paidBy']",
    "reserved.names=['paid_by']",
    "input any_process.paidby, for no role"
)]
#[case::lookalike(
    "",
    "reserved.lookalikes=['sudos']",
    "? input sudos: a lookalike turns off the gateway's check for a misspelt reserved name"
)]
#[case::a_role_like_everyone(
    "fields.o.f='set'",
    "fields.o.f='set'\nroles.a.fields.o.f='set'",
    "equal"
)]
#[case::a_role_no_longer_excepted(
    "fields.o.f='set'\nroles.a.fields.o.f='hide'",
    "fields.o.f='set'",
    "field o.f, for role a"
)]
#[case::a_mask_that_json_may_depend_on(
    "fields.o={f='set', g='show'}",
    "fields.o={g='show'}",
    "? field o.f: hiding it would show any free-form JSON that holds it; give --catalog to rule that out"
)]
#[case::a_mask_beside_only_masks("fields.o={f='set', g='set'}", "fields.o={g='set'}", "narrower")]
#[case::both_conditions_apart(
    "restricted=[{kind='skill', names=['a*'], roles=['r'], profiles=['p']}]",
    "restricted=[{kind='skill', names=['A*'], roles=['r']}, {kind='skill', names=['a*'], profiles=['p']}]",
    "equal"
)]
#[case::a_narrower_pattern(
    "restricted=[{kind='skill', names=['a*']}]",
    "restricted=[{kind='skill', names=['a*'], roles=['r']}, {kind='skill', names=['ab*']}]",
    "skill ax, for role r"
)]
fn names_are_compared_by_what_they_match(
    #[case] old: &str,
    #[case] new: &str,
    #[case] expected: &str,
) {
    assert_eq!(verdict([old, new].map(parsed)), expected);
}

#[test]
fn past_its_bound_on_the_work_the_comparison_is_undecided() {
    // Only someone with one of each pair of roles gets past the first twenty, and then meets one more.
    let limit = |key: &str, roles: Value| json!({"process": "pay", "max_records": 1, key: roles});
    let pair = |it: u8| json!([format!("a{it}"), format!("b{it}")]);
    let mut limits = Vec::from_iter((0..20).map(|it| limit("unless_roles", pair(it))));
    limits.extend((0..20).map(|it| json!({"process": "pay", "max_records": 1, "roles": pair(it), "unless_roles": [format!("c{it}"), format!("d{it}")]})));
    let old = entries("limits", "process='pay'", "max_records=1");
    let new = json!({"reviewed": ["pay"], "limits": limits});
    assert_eq!(verdict([old, new]), "? calls of pay: there are too many cases to compare");
}

#[tokio::test]
async fn a_candidate_that_the_sandbox_does_not_confirm_needs_review() {
    let [old, new] = [(); 2].map(|()| {
        let folder = checked_out().with("extra.wasm", guests::refusing_call_check("no"));
        folder.and("countersign.toml", "[[policy]]\nfile = \"extra.wasm\"")
    });
    new.replace("standard.toml", "max = 500", "max = 501");

    let found = diff(options(old.path(), new.path()), &|_, _| ()).await.unwrap();

    assert_eq!((found.verdict, found.widened.len()), (DiffVerdict::NeedsReview, 0));
    assert!(found.undecided[0].contains("→ refused (extra/"), "{found:?}");
}

#[tokio::test]
async fn a_process_can_be_taken_away_together_with_its_limits() {
    let scenario = r#"
        policy = [{ builtin = "standard", settings.reviewed = ["refund_order"] }]
        processes.refund_order.inputs.amount = "decimal"
        step = [{ run = "refund_order", inputs.amount = 600 }]
    "#;
    let (old, new) = (checked_out().with("scenarios/refund.toml", scenario), checked_out());
    let settings = super::SETTINGS.split("[[limits]]").next().unwrap();
    new.write("standard.toml", settings.replace("[\"refund_order\"]", "[]"));

    let found = diff(options(old.path(), new.path()), &|_, _| ()).await.unwrap();

    assert_eq!(found.verdict, DiffVerdict::Narrower, "{found:?}");
}

#[tokio::test]
async fn hiding_a_masked_field_widens_where_that_shows_the_json_which_holds_it() {
    let [old, new] = ["email", "hide"].map(|treatment| {
        let roles = format!(
            "[roles.a.fields.order]\nraw = 'show'\n[roles.b.fields.order]\nphone = '{treatment}'"
        );
        let folder = checked_out().and("standard.toml", &roles);
        let fields = "fields = { raw = { type = 'json' }, phone = 'raw.phone',";
        folder.replace("connector.toml", "fields = {", fields);
        folder
    });
    let found = diff(options(old.path(), new.path()), &|_, _| ()).await.unwrap();
    assert!(found.needs_review(), "{found:?}");
}

#[tokio::test]
async fn hiding_a_shown_field_needs_review_where_another_policys_mask_may_withhold_the_json() {
    let [old, new] = ["show", "hide"].map(|treatment| {
        let roles = format!("[roles.a.fields.order]\nraw = 'show'\nphone = '{treatment}'");
        let folder = checked_out().and("standard.toml", &roles);
        let fields = "fields = { raw = { type = 'json' }, phone = 'raw.phone',";
        folder.replace("connector.toml", "fields = {", fields);
        // With a custom section more, it is another component.
        let other = [builtin("standard").unwrap(), b"\0\x02\x01x"].concat();
        let masks = "[fields.order]\nraw = 'show'\nphone = 'last:2'";
        let table = "[[policy]]\nfile = 'masks.wasm'\nsettings = 'masks.toml'";
        folder.with("masks.wasm", other).with("masks.toml", masks).and("countersign.toml", table)
    });
    // The sample does not have the role.
    let mut options = options(old.path(), new.path());
    options.roles = vec!["finance".into()];

    let found = diff(options, &|_, _| ()).await.unwrap();

    assert_eq!(Vec::from_iter(found.widened.iter().map(|it| &it.name)), ["order.raw"], "{found:?}");
}

#[tokio::test]
async fn a_limit_may_move_to_a_second_standard_policy_but_not_go_with_it() {
    let (settings, limit) = super::SETTINGS.split_once("[[limits]]").unwrap();
    let table = "[[policy]]\nbuiltin = 'standard'\nname = 'two'\nsettings = 'two.toml'";
    let unlimited = || checked_out().with("standard.toml", settings);
    let two = unlimited()
        .with("two.toml", format!("{settings}[[limits]]{limit}"))
        .and("countersign.toml", table);

    let found = diff(options(checked_out().path(), two.path()), &|_, _| ()).await.unwrap();

    assert_eq!(found.verdict, DiffVerdict::Equal, "{found:?}");
    assert_eq!(
        in_brief(options(two.path(), unlimited().path())).await,
        [r#"+ call refund_order {"amount":501}: allowed, for no role"#]
    );
}

#[rstest]
#[case("max = 500.0", "equal", 0)]
#[case("max = 499", "narrower", 0)]
#[case("max = 600", "wider", 1)]
#[case("max = 500\n[reserved]\nlookalikes = ['x']", "needs review", 1)]
#[tokio::test]
async fn each_form_of_the_report_has_the_verdict_with_no_catalog_or_scenario(
    #[case] limit: &str,
    #[case] verdict: &str,
    #[case] code: i32,
) {
    let settings = "reviewed = ['pay']\n[[limits]]\nprocess = 'pay'\ninput = '/x'\n";
    let home = Folder::empty()
        .with("old.toml", format!("{settings}max = 500"))
        .with("new.toml", format!("{settings}{limit}"));
    let run = async |flags: &[&str]| {
        let line =
            "policy diff standard standard --old-settings old.toml --new-settings new.toml --cache";
        let mut command = countersign(&home, &Vec::from_iter(line.split(' ')));
        let ended = finish(command.arg(cache()).args(flags).spawn().unwrap(), "").await;
        assert_eq!(ended.code, code, "{ended:?}");
        ended.stdout
    };

    assert!(run(&[]).await.contains(&format!("\nVerdict: {verdict}\n")));
    assert!(run(&["--markdown"]).await.contains(&format!("\n**Verdict: {verdict}**\n")));
    let report: Value = serde_json::from_str(&run(&["--json"]).await).unwrap();
    assert_eq!(report["verdict"], verdict);
    let arguments = &report["widened"][0]["example"]["calls"][0]["call"]["arguments"];
    assert_eq!(*arguments, if verdict == "wider" { json!({"x": 501}) } else { Value::Null });
}
