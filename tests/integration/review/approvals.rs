//! What the reviewer's tools say of `[[approvals]]`.

use countersign_review::{DiffVerdict, diff};
use rstest::rstest;

use super::diffing::{in_brief, options};
use super::rules::run;
use super::{checked_out, set_up};
use crate::rig::Folder;

const RULE: &str =
    "[[approvals]]\nprocess = 'refund_order'\ninput = '/amount'\nabove = 200\nrole = 'finance'";

const SCENARIO: &str = r#"
policy = [{ builtin = "standard", settings = "../standard.toml" }]
people.sam = {}
entities.order.fields.status = "text"
rows.order.1.status = "paid"
processes.refund_order = { entity = "order", inputs.amount = "decimal" }
step = [{ run = "refund_order", ids = ["1"], inputs.amount = 300, expect.status = "awaiting_confirmation" }]
"#;

fn shop() -> Folder {
    checked_out().and("standard.toml", RULE).with("scenarios/refund.toml", SCENARIO)
}

#[rstest]
#[case(200, 0, "approval of refund_order: none")]
#[case(201, 1, "approval of refund_order: require\n  rule needs-approval: role finance")]
#[tokio::test]
async fn eval_says_what_a_card_needs(#[case] amount: u32, #[case] code: i32, #[case] words: &str) {
    let question = format!(
        "decide = 'approval'\ncall = {{ process = 'refund_order', arguments.amount = {amount} }}"
    );
    let folder = shop().with("question.toml", question);

    let ended = run(&folder, "policy eval standard --settings standard.toml question.toml").await;

    assert!(ended.code == code && ended.stdout.contains(words), "{ended:?}");
}

#[rstest]
#[case::beyond_a_case("above = 200", "above = 400", "+ approval refund_order")]
#[case::within_every_case(
    "above = 200",
    "above = 250",
    r#"+ approval refund_order {"amount":201}: not needed, for no role"#
)]
#[case::another_role("role = 'finance'", "role = 'support'", "+ approval refund_order")]
#[case::an_exemption(
    "above = 200",
    "above = 200\nunless_roles = ['lead']",
    r#"+ approval refund_order {"amount":201}: not needed, for role lead"#
)]
#[case::dropped(RULE, "", "+ approval refund_order")]
#[case::a_further_entry(RULE, &format!("{RULE}\n[[approvals]]\nprocess = 'refund_order'\npasskey = true"), "- approval refund_order")]
#[tokio::test]
async fn a_diff_passes_a_change_to_approvals_only_if_it_adds_to_them(
    #[case] from: &str,
    #[case] to: &str,
    #[case] line: &str,
) {
    let (old, new) = (shop(), shop());
    new.replace("standard.toml", from, to);

    let lines = in_brief(options(old.path(), new.path())).await;

    assert!(lines.iter().any(|it| it.starts_with(line)), "{lines:?}");
    assert_eq!(lines.iter().all(|it| it.starts_with('-')), line.starts_with('-'), "{lines:?}");
}

#[rstest]
#[case::lowered("above = 200", "above = 100")]
#[case::refused_instead(
    RULE,
    "[[limits]]\nprocess = 'refund_order'\ninput = '/amount'\nmax_sum = 200"
)]
#[case::beside_a_lowered_limit("max = 500", "max = 400")]
#[tokio::test]
async fn a_narrowing_of_a_set_up_with_approvals_passes(#[case] from: &str, #[case] to: &str) {
    let (old, new) = (shop(), shop());
    new.replace("standard.toml", from, to);

    let found = diff(options(old.path(), new.path()), &|_, _| ()).await.unwrap();

    assert_eq!(found.verdict, DiffVerdict::Narrower, "{found:?}");
}

#[tokio::test]
async fn a_process_can_be_taken_away_together_with_its_approvals() {
    let new = checked_out();
    new.replace("standard.toml", "[\"refund_order\"]", "[]");

    let found = diff(options(shop().path(), new.path()), &|_, _| ()).await.unwrap();

    assert_eq!(found.verdict, DiffVerdict::Narrower, "{found:?}");
}

#[rstest]
#[case("explain refund_order --role support", "subject to standard approvals.0")]
#[case("policy inspect standard", "approval\n")]
#[tokio::test]
async fn explain_and_inspect_name_approvals(#[case] line: &str, #[case] words: &str) {
    let ended = run(&shop(), line).await;
    assert!(ended.stdout.contains(words), "{ended:?}");
}

#[rstest]
#[case("role = 'finance'", "role = 'finanse'", "did you mean `finance`?")]
#[case("role = 'finance'", "passkey = false", "requires nothing")]
#[case("input = '/amount'\nabove", "above", "needs the `input`")]
#[case("above = 200", "above = 'much'", "must be a number")]
#[case("'/amount'", "'amount'", "not a JSON Pointer")]
#[tokio::test]
async fn an_approval_that_could_not_hold_stops_the_start(
    #[case] from: &str,
    #[case] to: &str,
    #[case] words: &str,
) {
    let roles = "[facts]\nroles = 'configuration'\nknown_roles = ['finance']";
    let folder = set_up(&crate::server::closed_port().1).and("countersign.toml", roles);
    folder.append("standard.toml", &RULE.replace(from, to));

    let opened = async { folder.builder()?.open().await }.await;

    let error = opened.err().unwrap().to_string();
    assert!(error.contains(words), "{error}");
}
