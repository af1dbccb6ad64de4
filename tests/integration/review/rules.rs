//! What the reviewer's tools say of rules on rows, related records, hours and sums.

use rstest::rstest;

use super::diffing::{in_brief, options};
use super::{cache, checked_out};
use crate::cli::{Ended, countersign, finish};
use crate::rig::Folder;

const RULES: &str = r#"
[[limits]]
process = "refund_order"
related = "customer"
field = "/flagged"
refuse = [true]

[[limits]]
process = "refund_order"
hours = { from = "09:00", to = "17:00", zone = "Europe/Berlin" }

[[limits]]
process = "refund_order"
input = "/amount"
max_sum = 600
window = "1d"

[[rows]]
entity = "order"
field = "/region"
keep = ["north", "east"]
"#;

const CUSTOMER: &str = r#"
[entities.customer]
url = "/customers/{id}"
get = "/customers/{id}"
fields.flagged = { type = "boolean", for_policies = true }
"#;

fn shop() -> Folder {
    let folder = checked_out().and("standard.toml", RULES).and("connector.toml", CUSTOMER);
    let fields =
        "fields = { region = { for_policies = true }, customer = { id_of = \"customer\" },";
    folder.replace("connector.toml", "fields = {", fields);
    folder
}

pub(super) async fn run(folder: &Folder, line: &str) -> Ended {
    let mut command = countersign(folder, &Vec::from_iter(line.split(' ')));
    finish(command.env("XDG_CACHE_HOME", cache()).spawn().unwrap(), "").await
}

#[rstest]
#[case::allowed("12:00", "related.customer.7.flagged = false", 0, ": allow")]
#[case::flagged("12:00", "related.customer.7.flagged = true", 1, "rule refused-value")]
#[case::late("16:00", "related.customer.7.flagged = false", 1, "rule outside-hours")]
#[case::too_much_in_all(
    "12:00",
    "related.customer.7.flagged = false\nothers = [{ process = 'refund_order', arguments.amount = 101, ids = ['2', '3'] }]",
    1,
    "rule above-sum"
)]
#[case::nothing_to_look_up("12:00", "", 3, "looked up a related record")]
#[tokio::test]
async fn eval_answers_each_look_up_from_its_file(
    #[case] time: &str,
    #[case] more: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let call = "[call]\nprocess = 'refund_order'\narguments.amount = 400\nrecords.1.total = 900";
    let folder = shop().with("it.toml", format!("time = 2030-01-07T{time}:00Z\n{call}\n{more}"));

    let ended = run(&folder, "policy eval standard it.toml --settings standard.toml").await;

    assert!(ended.code == code && format!("{ended:?}").contains(words), "{ended:?}");
}

#[tokio::test]
async fn eval_says_which_rows_are_kept() {
    let folder = shop().with("it.toml", "rows.order = { 1.region = 'north', 2.region = 'south' }");

    let ended = run(&folder, "policy eval standard it.toml --settings standard.toml").await;

    assert_eq!(ended.code, 1);
    assert!(ended.stdout.contains("order 1: allow\nrow order 2: hide"), "{ended:?}");
}

#[rstest]
#[case::fewer_rows("\"north\", \"east\"", "\"north\"", false)]
#[case::more_rows("\"east\"", "\"east\", \"west\"", true)]
#[case::a_role_let_off("keep =", "unless_roles = [\"finance\"]\nkeep =", true)]
#[case::a_lower_sum("max_sum = 600", "max_sum = 550", false)]
#[case::a_higher_sum("max_sum = 600", "max_sum = 601", true)]
#[case::a_shorter_window("\"1d\"", "\"1h\"", true)]
#[case::no_window("window = \"1d\"", "", true)]
#[case::longer_hours("17:00", "18:00", true)]
#[case::another_zone("Europe/Berlin", "Asia/Tokyo", true)]
#[case::another_value("[true]", "[false]", true)]
#[tokio::test]
async fn a_diff_passes_a_change_to_a_rule_only_if_it_narrows(
    #[case] from: &str,
    #[case] to: &str,
    #[case] needs_review: bool,
) {
    let (old, new) = (shop(), shop());
    new.replace("standard.toml", from, to);

    let lines = in_brief(options(old.path(), new.path())).await;

    assert_eq!(lines.iter().any(|it| !it.starts_with('-')), needs_review, "{lines:?}");
}

#[tokio::test]
async fn a_diff_flags_a_new_read_by_post() {
    let (old, new) = (shop(), shop());
    new.replace("connector.toml", "get = \"/orders/{id}\"", "post = \"/orders/{id}/cancel\"");

    let lines = in_brief(options(old.path(), new.path())).await;

    let is_flagged = |it: &String| it.starts_with('+') && it.contains("POST /orders/{id}/cancel");
    assert!(lines.iter().any(is_flagged), "{lines:?}");
}

#[rstest]
#[case("refund_order", &["flagged", "Europe/Berlin", "600"])]
#[case("order", &["region", "north"])]
#[tokio::test]
async fn explain_lists_the_rules_that_bind(#[case] name: &str, #[case] words: &[&str]) {
    let ended = run(&shop(), &format!("explain {name} --role support")).await;

    assert!(words.iter().all(|it| ended.stdout.contains(it)), "{ended:?}");
}

#[rstest]
#[case("entity = \"order\"", "entity = \"ordr\"", "`ordr`")]
#[case("/region", "/regoin", "regoin")]
#[case("/region", "/status", "for_policies")]
#[case("related = \"customer\"", "related = \"custmer\"", "custmer")]
#[case("/flagged", "/flaged", "flaged")]
#[case("Europe/Berlin", "Europe/Berlim", "Europe/Berlim")]
#[case("\"17:00\"", "\"5pm\"", "standard.toml:")]
#[case("\"1d\"", "\"daily\"", "standard.toml:")]
#[case("keep = [\"north\", \"east\"]", "", "standard.toml:")]
#[tokio::test]
async fn a_rule_that_could_never_bind_is_refused(
    #[case] from: &str,
    #[case] to: &str,
    #[case] words: &str,
) {
    let folder = shop();
    folder.replace(
        "countersign.toml",
        "url_env = \"COUNTERSIGN_TEST_UNSET\"",
        "url = \"http://127.0.0.1:9\"",
    );
    folder.replace("standard.toml", from, to);

    let opened = async { folder.builder()?.open().await }.await;

    let error = opened.err().unwrap().to_string();
    assert!(error.contains(words), "{error}");
}

#[tokio::test]
async fn explain_says_that_rows_are_hidden_with_their_parent() {
    let line = "[entities.line]\nparent = 'order'\nurl = '/'\nid = '{id}/{line}'\nkey.line = 'id'";

    let ended = run(&shop().and("connector.toml", line), "explain line").await;

    assert!(ended.stdout.contains(" filtered"), "{ended:?}");
}
