//! `policy eval`.

use countersign_gateway::Digest;
use rstest::rstest;
use serde_json::{Value, json};

use super::{cache, checked_out};
use crate::cli::{Ended, countersign, finish};
use crate::guests;
use crate::policies::in_repository;

const STANDARD: &str = "standard --settings standard.toml";
const OVER_THE_LIMIT: &str =
    "call = { process = 'refund_order', arguments.amount = 500.000000000000001 }";

async fn eval(policy: &str, question: &str) -> Ended {
    let folder = checked_out()
        .with("question.toml", question)
        .with(
            "restricted.toml",
            "restricted = [{ kind = 'skill', names = ['pay'], profiles = ['interactive'] }]",
        )
        .with("endless.wasm", guests::endless_call_check());
    let mut command = countersign(&folder, &["policy", "eval"]);
    command.args(policy.split(' ')).args(["question.toml", "--cache"]).arg(cache());
    finish(command.spawn().unwrap(), "").await
}

#[rstest]
#[case(
    STANDARD,
    "call = { process = 'refund_order', arguments.amount = 500 }",
    0,
    "call of refund_order: allow\n"
)]
#[case(STANDARD, OVER_THE_LIMIT, 1, "call of refund_order: refuse\n  rule above-limit: ")]
#[case(
    STANDARD,
    "decide = 'runnability'\nprocesses.refund_order.hidden = true",
    1,
    "process refund_order: hide\n  rule hidden: "
)]
#[case(
    STANDARD,
    "decide = 'reserved-names'\nprocesses.any = {}",
    0,
    "reserved names of any: ledger\n"
)]
#[case(
    STANDARD,
    "decide = 'whitelist'\nsubject.roles = ['finance']\nentities.order.fields.email = 'text'",
    0,
    "field order.email: show\n"
)]
#[case(
    "standard --settings restricted.toml",
    "decide = 'runnability'\nsubject.profile = 'scheduled'\nconversation.tools = ['ask_user']\nresources = ['pay']\nskills = ['pay']",
    1,
    "tool ask_user: allow\nresource pay: allow\nskill pay: hide\n  rule restricted: "
)]
#[case("shell-guard", "hook.line = 'git reset --hard'", 1, ": deny\n  rule ")]
#[case("read-only", OVER_THE_LIMIT, 2, "does not export call-check")]
#[case("endless.wasm", OVER_THE_LIMIT, 3, "policy `endless` ran out of fuel")]
#[tokio::test]
async fn one_decision_is_made_and_reported(
    #[case] policy: &str,
    #[case] question: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let ended = eval(policy, question).await;
    assert!(ended.code == code && ended.stdout.contains(words), "{ended:?}");
}

#[rstest]
#[case("application_name = 'wiki'", 0, "skill pay: allow")]
#[case("application_name = 'shop'", 1, "shop")]
#[case("", 1, "None")]
#[case("application_name = ''", 2, "not an application's name")]
#[tokio::test]
async fn a_question_can_name_the_application(
    #[case] line: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let folder = checked_out()
        .with("question.toml", format!("decide = 'runnability'\nskills = ['pay']\n{line}"));
    let mut command = countersign(&folder, &["policy", "eval"]);
    command.arg(in_repository("tests/fixtures/echo-policy"));
    command.args(["question.toml", "--cache"]).arg(cache());
    let ended = finish(command.spawn().unwrap(), "").await;
    assert!(
        ended.code == code && (ended.stdout.contains(words) || ended.stderr.contains(words)),
        "{ended:?}"
    );
}

#[tokio::test]
async fn the_report_has_the_digest_and_the_cost_against_production_limits() {
    let report: Value =
        eval(&format!("{STANDARD} --json"), OVER_THE_LIMIT).await.stdout.parse().unwrap();
    assert_eq!(
        report["digest"],
        json!(Digest::of(countersign_sandbox::builtin("standard").unwrap()))
    );
    let number = |key: &str| report["run"][key].as_u64().unwrap();
    assert!(0 < number("fuel") && number("fuel") < number("fuel_limit") && number("memory") > 0);
    assert_eq!(number("memory_limit"), 16 << 20);
}

#[rstest]
#[case("", "nothing to decide")]
#[case("\n[cal]", "question.toml:2")]
#[case("decide = 'whitelist'", "exactly one [entities.NAME] table")]
#[case("skills = ['pay']\ncall.tool = 'read_skill'", "only `decide = \"runnability\"`")]
#[case("[call]", "exactly one of `process` and `tool`")]
#[tokio::test]
async fn a_file_that_asks_nothing_clear_is_refused(#[case] question: &str, #[case] words: &str) {
    eval("read-only", question).await.assert_failed(2, words);
}
