//! `policy diff` passes only what is known to allow nothing more.

use countersign_review::{Diff, DiffVerdict, diff};
use rstest::rstest;

use super::checked_out;
use super::diffing::options;
use crate::guests::{self, Guest};
use crate::rig::Folder;

const MORE_SETTINGS: &str = r#"
[[limits]]
process = "cancel_order"
max_records = 5
roles = ["support"]
unless_roles = ["finance"]

[[restricted]]
kind = "tool"
names = ["read_order"]
roles = ["finance", "support"]
"#;

const REVIEWED: &str = "[\"refund_order\", \"cancel_order\"]";

fn shop() -> Folder {
    let settings = ["unbarred = [\"audit*\"]", super::SETTINGS, MORE_SETTINGS].concat();
    checked_out().with("standard.toml", settings.replace("[\"refund_order\"]", REVIEWED))
}

/// Judges one person alone, so that no verdict rests on what the comparison happens to see.
async fn compared(old: &Folder, new: &Folder) -> Diff {
    let mut options = options(old.path(), new.path());
    options.roles = vec!["finance".into()];
    diff(options, &|_, _| ()).await.unwrap()
}

fn unexamined(found: &Diff) -> Vec<&str> {
    found.changes.iter().filter(|it| it.unexamined).map(|it| it.key.as_str()).collect()
}

fn widened(found: &Diff) -> Vec<&str> {
    found.widened.iter().map(|it| it.name.as_str()).collect()
}

#[rstest]
#[case::unlisted("standard.toml", REVIEWED, "[]")]
#[case::read_only("standard.toml", "[\"order\"]", "[]")]
#[case::barred("standard.toml", "writable =", "barred = [\"cancel_*\"]\nwritable =")]
#[case::barred_again("standard.toml", "[\"audit*\"]", "[]")]
#[case::reserved("standard.toml", "writable =", "reserved.patterns = [\"led*\"]\nwritable =")]
#[case::masked("standard.toml", "email = \"email\"", "email = \"set\"")]
#[case::cut("standard.toml", "status = \"show\"", "status = \"cut:9\"")]
#[case::role_gone("standard.toml", "[roles.finance.fields.order]\nemail = \"show\"", "")]
#[case::lowered("standard.toml", "max = 500", "max = \"499.99\"")]
#[case::further_bound("standard.toml", "max = 500", "max = 500\nmax_field = \"/total\"")]
#[case::further_limit(
    "standard.toml",
    "[[restricted]]",
    "[[limits]]\nprocess = \"refund_order\"\nmax_records = 1\n[[restricted]]"
)]
#[case::exempts_none("standard.toml", "unless_roles = [\"finance\"]", "")]
#[case::fewer_admitted("standard.toml", "[\"finance\", \"support\"]", "[\"finance\"]")]
#[case::switched_off("countersign.toml", "[\"order\"]", "[]")]
#[case::smaller_cards("countersign.toml", "[switches]", "[limits]\ncard_records = 9\n[switches]")]
#[tokio::test]
async fn a_narrowing_passes_and_its_reverse_does_not(
    #[case] file: &str,
    #[case] from: &str,
    #[case] to: &str,
) {
    let (wide, narrow) = (shop(), shop());
    narrow.replace(file, from, to);
    let found = compared(&wide, &narrow).await;
    assert!(!found.changes.is_empty() && !found.needs_review(), "{found:?}");
    assert!(compared(&narrow, &wide).await.needs_review());
}

#[rstest]
#[case::lowered(Some(("cards", 9)), Some(("cards", 8)), true)]
#[case::raised(Some(("cards", 9)), Some(("cards", 10)), false)]
#[case::added(None, Some(("cards", 9)), true)]
#[case::removed(Some(("cards", 9)), None, false)]
#[case::another_measure(Some(("cards", 9)), Some(("turns", 8)), false)]
#[case::in_place_of_the_default(None, Some(("rows", 20_000)), false)]
#[tokio::test]
async fn a_budget_passes_if_it_is_lowered_or_only_added(
    #[case] old: Option<(&str, u32)>,
    #[case] new: Option<(&str, u32)>,
    #[case] passes: bool,
) {
    let [old, new] = [old, new].map(|budget| {
        let table = budget.map(|(counts, limit)| {
            format!("[budgets.daily]\ncounts = '{counts}'\nlimit = {limit}\nwindow = '1d'")
        });
        shop().and("countersign.toml", &table.unwrap_or_default())
    });
    assert_eq!(!compared(&old, &new).await.needs_review(), passes);
}

#[tokio::test]
async fn a_process_that_a_connector_loses_passes_and_a_hidden_one_that_it_gains_does_not() {
    let process = "[processes.ping]\nlabel = 'Ping'\ntakes = 'none'\nrequest = 'POST /ping'";
    let (with, without) = (shop().and("connector.toml", process), shop());
    assert!(!compared(&with, &without).await.needs_review());
    assert_eq!(unexamined(&compared(&without, &with).await), ["processes.ping"]);
}

#[tokio::test]
async fn a_limit_that_moves_to_another_process_needs_review_although_a_call_narrows() {
    let scenario = r#"
        policy = [{ builtin = "standard", settings.reviewed = ["cancel_order"] }]
        processes.cancel_order.inputs.amount = "decimal"
        step = [{ run = "cancel_order", inputs.amount = 600 }]
    "#;
    let (old, new) = (checked_out().with("scenarios/cancel.toml", scenario), checked_out());
    let amount = "inputs.amount = 'decimal'\nbody.amount = '{amount}'\n[processes.purge_order]";
    for side in [&old, &new] {
        side.replace("connector.toml", "[processes.purge_order]", amount);
    }
    for side in [&old, &new] {
        side.replace("standard.toml", "[\"refund_order\"]", "['refund_order', 'cancel_order']");
    }
    new.replace("standard.toml", "process = \"refund_order\"", "process = \"cancel_order\"");
    let found = compared(&old, &new).await;
    assert_eq!(
        (found.narrowed.len(), widened(&found)),
        (1, vec![r#"refund_order {"amount":501}"#])
    );
}

#[tokio::test]
async fn a_mask_that_shows_less_to_each_role_and_more_to_the_holder_of_both_needs_review() {
    let roles =
        "[roles.a.fields.order]\nmargin = 'email'\n[roles.b.fields.order]\nmargin = 'last:4'";
    let (old, new) = (shop().and("standard.toml", roles), shop().and("standard.toml", roles));
    new.replace("standard.toml", "margin = 'email'", "margin = 'set'");
    let found = compared(&old, &new).await;
    assert_eq!(widened(&found), ["order.margin"]);
    assert_eq!(found.widened[0].people, ["roles a + b".to_owned()].into());
}

#[rstest]
#[case("show", "cut:10 cut:20 last:4 last:20 email set hide")]
#[case("cut:20", "cut:10 set hide")]
#[case("cut:10", "set hide")]
#[case("last:20", "set hide")]
#[case("last:4", "set hide")]
#[case("email", "set hide")]
#[case("set", "hide")]
#[case("hide", "")]
#[tokio::test]
async fn a_treatment_passes_only_if_it_shows_nothing_that_the_old_one_left_out(
    #[case] from: &str,
    #[case] passing: &str,
) {
    let treated = |treatment: &str| {
        let folder = shop();
        folder.replace("standard.toml", "status = \"show\"", &format!("status = '{treatment}'"));
        folder
    };
    let old = treated(from);
    let all = ["show", "cut:10", "cut:20", "last:4", "last:20", "email", "set", "hide"];
    for to in all.into_iter().filter(|it| *it != from) {
        let found = compared(&old, &treated(to)).await;
        let passes = passing.split(' ').any(|it| it == to);
        assert_eq!((found.widened.is_empty(), found.needs_review()), (passes, !passes), "{to}");
    }
}

#[rstest]
#[tokio::test]
async fn a_mask_beside_another_policys_cut_or_mask_only_narrows(
    #[values("cut:9", "last:21")] first: &str,
) {
    let cutting =
        || shop().and("standard.toml", &format!("[roles.a.fields.order]\nmargin = '{first}'"));
    let with_second = |margin: &str| {
        let fields = format!("email = 'show'\n[roles.a.fields.order]\nmargin = '{margin}'");
        let settings = super::SETTINGS.replace("email = \"show\"", &fields);
        let table = "[[policy]]\nbuiltin = 'standard'\nname = 'two'\nsettings = 'two.toml'";
        cutting().with("two.toml", settings).and("countersign.toml", table)
    };
    let masking = with_second("last:20");
    for old in [cutting(), with_second("show")] {
        assert_eq!(compared(&old, &masking).await.verdict, DiffVerdict::Narrower);
    }
}

#[tokio::test]
async fn a_shorter_last_is_wider_with_a_short_value_as_its_example() {
    let [old, new] = ["last:4", "last:2"].map(|mask| {
        shop().and("standard.toml", &format!("[roles.a.fields.order]\nmargin = '{mask}'"))
    });
    let found = compared(&old, &new).await;
    assert_eq!(found.widened[0].new, r#"shown as last:2 ("123" was "****" and is "****23")"#);
}

const CUSTOMER: &str = r#"
[entities.customer]
url = "/customers/{id}"
get = "/customers/{id}"
fields = { name = "name", vip = { type = "boolean", for_policies = true } }
"#;
const NO_VIPS: &str = "[[rows]]\nentity = 'customer'\nfield = '/vip'\nhide = [true]";
const NO_STATUS: &str = "[roles.a.fields.order]\nstatus = 'hide'";
const APPROVAL: &str = "[[approvals]]\nprocess = 'refund_order'\nrole = 'finance'";

#[rstest]
#[case::context("context = ['record.status']", "", NO_STATUS, true)]
#[case::sentence("sentence = 'Refund a {record.status} order'", "", NO_STATUS, true)]
#[case::another_field("context = ['record.total']", "", NO_STATUS, false)]
#[case::title_with_approvers("", APPROVAL, NO_STATUS, true)]
#[case::link("context = ['buyer.name']", "", "[roles.a.fields.order]\nbuyer = 'set'", true)]
#[case::related_rows("context = ['buyer.name']", "", NO_VIPS, true)]
#[case::other_rows("context = ['record.status']", "", NO_VIPS, false)]
#[tokio::test]
async fn showing_less_of_what_a_card_relies_on_needs_review(
    #[case] card: &str,
    #[case] both: &str,
    #[case] added: &str,
    #[case] needs_review: bool,
) {
    let [old, new] = ["", added].map(|added| {
        let settings = format!("[fields.customer]\nname = 'show'\n{both}\n{added}");
        let folder = shop().and("connector.toml", CUSTOMER).and("standard.toml", &settings);
        let link = "title = 'status'\nfields = { buyer = { id_of = 'customer' }, status";
        folder.replace("connector.toml", "fields = { status", link);
        folder.replace("connector.toml", "inputs = {", &format!("{card}\ninputs = {{"));
        folder.replace("standard.toml", "total = ", "buyer = 'show'\ntotal = ");
        folder
    });
    let found = compared(&old, &new).await;
    let names_the_card = found.undecided.iter().any(|it| it.contains("the card of"));
    assert_eq!((found.needs_review(), names_the_card), (needs_review, needs_review), "{found:?}");
}

#[rstest]
#[case::tool(
    "[tools.other]\ndescription = 'Reads.'\nread = 'order'",
    "[[restricted]]\nkind = 'tool'\nnames = ['other']"
)]
#[case::entity(CUSTOMER, NO_VIPS)]
#[tokio::test]
async fn what_is_removed_with_its_restriction_is_no_widening(
    #[case] declared: &str,
    #[case] restriction: &str,
) {
    let scenario = r#"
        config = "../countersign.toml"
        people.sam.roles = ["finance"]
        step = [{ as = "sam", call = "list_processes" }]
    "#;
    let tested = || shop().with("scenarios/any.toml", scenario);
    let old = tested().and("connector.toml", declared).and("standard.toml", restriction);
    assert_eq!(widened(&compared(&old, &tested()).await), [""; 0]);
}

const PEEK: &str = "[tools.peek]\ndescription = 'Reads.'\nread = 'order'\n";

fn only_for_finance(kind: &str, names: &str) -> String {
    format!("[[restricted]]\nkind = '{kind}'\nnames = {names}\nroles = ['finance']\n")
}

#[rstest]
#[case::both_go("['peek']", "", None, DiffVerdict::Narrower)]
#[case::in_capitals("['PEEK']", "", None, DiffVerdict::Narrower)]
#[case::others_stay("['peek', 'read_order']", "", Some("['read_order']"), DiffVerdict::Narrower)]
#[case::the_tool_stays("['peek']", PEEK, None, DiffVerdict::Wider)]
#[case::it_stays_in_capitals("['peek']", &PEEK.replace("peek", "Peek"), None, DiffVerdict::Wider)]
#[case::another_is_freed("['peek', 'read_order']", "", None, DiffVerdict::Wider)]
#[case::it_is_renamed("['peek']", &PEEK.replace("peek", "look"), None, DiffVerdict::Wider)]
#[case::a_pattern_may_fit_a_hosts_tool("['peek*']", "", None, DiffVerdict::NeedsReview)]
#[case::a_name_may_be_a_hosts_tool("['peek', 'wire_money']", "", None, DiffVerdict::NeedsReview)]
#[tokio::test]
async fn a_restricted_name_may_go_only_with_its_tool(
    #[case] old_names: &str,
    #[case] new_tool: &str,
    #[case] new_names: Option<&str>,
    #[case] verdict: DiffVerdict,
) {
    let with = |tool: &str, names: Option<&str>| {
        let entry = names.map(|it| only_for_finance("tool", it)).unwrap_or_default();
        checked_out().and("connector.toml", tool).and("standard.toml", &entry)
    };
    let found = compared(&with(PEEK, Some(old_names)), &with(new_tool, new_names)).await;
    assert_eq!(found.verdict, verdict, "{found:?}");
}

#[tokio::test]
async fn a_removed_tool_excuses_no_restriction_of_another_kind() {
    let entry = only_for_finance("skill", "['peek']");
    let old = checked_out().and("connector.toml", PEEK).and("standard.toml", &entry);
    assert_eq!(compared(&old, &checked_out()).await.verdict, DiffVerdict::NeedsReview);
}

/// The shop, with this component and these settings beside `standard`.
fn beside(file: &str, guest: Guest, settings: &str) -> Folder {
    let table = format!("[[policy]]\nfile = '{file}'\nsettings = 'extra.toml'\n");
    shop().with(file, guest.build()).with("extra.toml", settings).and("countersign.toml", &table)
}

fn lenient() -> Guest {
    Guest::new().runnability(guests::ALLOW_EACH)
}

#[tokio::test]
async fn any_change_to_a_policy_that_decides_alike_for_those_compared_needs_review() {
    let old = beside("extra.wasm", lenient(), "barred = []");
    let rebuilt = beside("extra.wasm", lenient().rule("other"), "barred = []");
    // In `standard` this would narrow.
    let reset = beside("extra.wasm", lenient(), "barred = ['x']");
    let fuelled = beside("extra.wasm", lenient(), "barred = []")
        .and("countersign.toml", "limits.fuel = 999_999_999");
    for (new, key) in [
        (rebuilt, "(component)"),
        (shop(), "(component)"),
        (reset, "barred"),
        (fuelled, "(sandbox).fuel"),
    ] {
        let found = compared(&old, &new).await;
        assert_eq!((found.widened.len(), unexamined(&found)), (0, vec![key]));
    }
}

#[tokio::test]
async fn a_policy_under_another_file_name_is_compared_with_the_one_that_it_replaces() {
    let old = beside("extra.wasm", lenient(), "most = 1");
    let renamed = compared(&old, &beside("v2.wasm", lenient(), "most = 1")).await;
    assert!(renamed.changes[0].key == "(name)" && !renamed.needs_review(), "{renamed:?}");
    let raised = compared(&old, &beside("v2.wasm", lenient(), "most = 2")).await;
    assert_eq!(unexamined(&raised), ["most"]);
}

#[tokio::test]
async fn the_first_policy_to_make_a_decision_grants_and_needs_review() {
    let (old, new) = (shop(), shop().with("standard.toml", ""));
    old.replace("countersign.toml", "\"standard.toml\"", "\"standard.toml\"\nmonitor = true");
    for side in [&old, &new] {
        side.replace("countersign.toml", "[\"order\"]", "[]");
    }
    let found = compared(&old, &new).await;
    assert_eq!((found.widened.len(), unexamined(&found)), (0, vec!["(component)"]));
}

#[rstest]
#[case::resource("resources/pay.md", "(resources).pay.md")]
#[case::an_earlier_skill("skills/pay/1/notes.md", "(skills).pay")]
#[case::observer("observer.toml", "(files).observer.connector")]
#[tokio::test]
async fn a_change_inside_a_file_that_the_configuration_names_needs_review(
    #[case] file: &str,
    #[case] key: &str,
) {
    let tables = r#"
        [conversation]
        tools = ["read_resource", "read_skill"]
        resources = "resources"
        skills = "skills"

        [observer]
        name = "ledger"
        connector = "observer.toml"
        url = "http://127.0.0.1:9"
        token_env = "COUNTERSIGN_TEST_UNSET"
    "#;
    let [old, new] = [(); 2].map(|()| {
        let folder = shop().and("countersign.toml", tables).with("observer.toml", super::CONNECTOR);
        [
            "resources/pay.md",
            "skills/pay/1/SKILL.md",
            "skills/pay/1/notes.md",
            "skills/pay/2/SKILL.md",
        ]
        .into_iter()
        .fold(folder, |folder, name| folder.with(name, "# Pay"))
    });
    assert!(compared(&old, &new).await.changes.is_empty());
    new.append(file, "\n# More");
    assert_eq!(unexamined(&compared(&old, &new).await), [key]);
}

#[rstest]
#[case::resource("resource", "pay.md", "resources/pay.md")]
#[case::skill("skill", "pay", "skills/pay/1/SKILL.md")]
#[tokio::test]
async fn a_document_may_go_with_its_restriction(
    #[case] kind: &str,
    #[case] name: &str,
    #[case] file: &str,
) {
    let tables = "[conversation]\ntools = ['read_resource', 'read_skill']\nresources = 'resources'\nskills = 'skills'";
    let library = || {
        let folder = shop().and("countersign.toml", tables);
        folder.with("resources/other.md", "# Other").with("skills/other/1/SKILL.md", "# Other")
    };
    let entry = format!("[[restricted]]\nkind = '{kind}'\nnames = ['{name}']\nroles = ['finance']");
    let old = library().with(file, "# Pay").and("standard.toml", &entry);
    assert_eq!(compared(&old, &library()).await.verdict, DiffVerdict::Narrower);
    assert_eq!(widened(&compared(&old, &library().with(file, "# Pay")).await), [name]);
}

const TRAINEES: [&str; 3] = [
    "[[limits]]\nprocess = 'refund_order'\ninput = '/amount'\nmax = 600\nroles = ['trainees']",
    "[roles.trainees.fields.order]\nemail = 'email'",
    "[[rows]]\nentity = 'order'\nfield = '/total'\nhide = [0]\nroles = ['trainees']",
];
const NO_FREE_ORDERS: &str = "[[rows]]\nentity = 'order'\nfield = '/total'\nhide = [0]";

#[rstest]
#[case::from_the_application("", true)]
#[case::known("[facts]\nknown_roles = ['trainees']", false)]
#[case::configured(
    "[facts]\nroles = 'configuration'\n[people.1]\nroles = ['trainees', 'support', 'finance']",
    false
)]
#[tokio::test]
async fn the_last_mention_of_a_role_that_may_be_misspelt_cannot_go_unreviewed(
    #[case] facts: &str,
    #[case] needs_review: bool,
    #[values(0, 1, 2)] entry: usize,
) {
    let [old, new] = [TRAINEES[entry], ""].map(|entry| {
        let settings = format!("{NO_FREE_ORDERS}\n{entry}");
        shop().and("countersign.toml", facts).and("standard.toml", &settings)
    });
    let found = compared(&old, &new).await;
    let names_the_role = found.undecided.iter().any(|it| it.contains("the role `trainees`"));
    assert_eq!((found.needs_review(), names_the_role), (needs_review, needs_review), "{found:?}");
}

#[rstest]
#[case::lowered(TRAINEES[0], &TRAINEES[0].replace("600", "60"), "", "")]
#[case::unlisted(TRAINEES[0], "", "\"refund_order\", ", "")]
#[case::barred(TRAINEES[0], "", "writable =", "barred = ['refund_*']\nwritable =")]
#[case::shown_to_nobody("[roles.trainees.fields.order]\nmargin = 'set'", "", "", "")]
#[tokio::test]
async fn a_roles_entry_may_change_if_what_a_near_miss_closed_stays_closed(
    #[case] was: &str,
    #[case] is: &str,
    #[case] from: &str,
    #[case] to: &str,
) {
    let [old, new] = [was, is].map(|entry| shop().and("standard.toml", entry));
    if !from.is_empty() {
        new.replace("standard.toml", from, to);
    }
    let found = compared(&old, &new).await;
    assert_eq!(found.verdict, DiffVerdict::Narrower, "{found:?}");
}

#[tokio::test]
async fn a_limit_for_a_known_role_may_come_to_bind_everyone() {
    let [old, new] =
        [(); 2].map(|()| shop().and("countersign.toml", "[facts]\nknown_roles = ['support']"));
    new.replace("standard.toml", "roles = [\"support\"]", "");
    assert_eq!(compared(&old, &new).await.verdict, DiffVerdict::Narrower);
    assert!(compared(&new, &old).await.needs_review());
}

#[tokio::test]
async fn a_limit_on_a_process_that_the_applications_catalog_lacks_cannot_go_unreviewed() {
    let catalog = checked_out();
    let [old, new] = ["[[limits]]\nprocess = 'refund_ordr'\nmax_records = 1", ""].map(|entry| {
        checked_out()
            .with("connector.toml", "connector = 'qqq'\nwhoami.id = '/user'")
            .and("standard.toml", entry)
    });
    let mut options = options(old.path(), new.path());
    options.catalog = Some(catalog.path().join("connector.toml"));
    let found = diff(options, &|_, _| ()).await.unwrap();
    let reason = "a name that the catalog lacks no longer closes the process `refund_order`";
    assert!(found.undecided.iter().any(|it| it == reason), "{found:?}");
}

const CARRIER: &str = "[entities.carrier]\nurl = '/c/{id}'\nlist = [{ get = '/carriers' }]";
const SHIP: &str = r#"
[processes.ship]
takes = "none"
inputs.carrier = { required = true, lookup.list = [{ get = "/carriers" }] }
request = "POST /shipments"
body.carrier = "{carrier.id}"
"#;
const PARCEL: &str = r#"
[entities.parcel]
url = "/parcels/{id}"
fields.carrier = "carrier"
filters.carrier = { equals = "carrier", lookup.list = [{ get = "/carriers" }] }
list = [{ get = "/parcels", query.carrier = "{carrier.id}" }]
"#;

#[rstest]
#[case::an_input(SHIP, "processes.ship.inputs.carrier.lookup.(entities)")]
#[case::a_filter(PARCEL, "entities.parcel.filters.carrier.lookup.(entities)")]
#[tokio::test]
async fn an_entity_may_go_only_with_the_lookups_that_it_restricts(
    #[case] user: &str,
    #[case] key: &str,
) {
    let old = shop().and("connector.toml", &format!("{user}\n{CARRIER}"));
    assert_eq!(unexamined(&compared(&old, &shop().and("connector.toml", user)).await), [key]);
    assert_eq!(compared(&old, &shop()).await.verdict, DiffVerdict::Narrower);
}

#[tokio::test]
async fn the_order_of_entities_never_decides_which_one_restricts_a_lookup() {
    let both = format!("{SHIP}\n{CARRIER}\n{}", CARRIER.replace(".carrier]", ".courier]"));
    let new = shop().and("connector.toml", &both);
    let error = diff(options(shop().path(), new.path()), &|_, _| ()).await.unwrap_err().to_string();
    assert!(error.contains("`carrier` and `courier` list this path"), "{error}");
    new.replace("connector.toml", "get = \"/carriers\"", "get = '/carriers', entity = 'courier'");
    assert_eq!(compared(&new, &new).await.verdict, DiffVerdict::Equal);
}

#[rstest]
#[case::its_own("[profiles.kiosk]\nlike = 'interactive'\nkinds = ['read']", true)]
#[case::built_in("[profiles.interactive]\nkinds = ['read']", false)]
#[tokio::test]
async fn a_profile_may_go_unless_it_is_built_in(#[case] table: &str, #[case] passes: bool) {
    let found = compared(&shop().and("countersign.toml", table), &shop()).await;
    assert_eq!(
        (unexamined(&found).is_empty(), !found.needs_review()),
        (passes, passes),
        "{found:?}"
    );
}

#[tokio::test]
async fn every_limit_may_be_lowered_and_none_raised() {
    let defaults = serde_json::json!(countersign_core::limits::Limits::default());
    let keys = Vec::from_iter(defaults.as_object().unwrap().keys());
    let table = String::from_iter(keys.iter().map(|key| format!("{key} = 9\n")));
    let low = shop().and("countersign.toml", &format!("[limits]\n{table}"));
    assert_eq!(compared(&shop(), &low).await.verdict, DiffVerdict::Narrower);
    let high = shop().and("countersign.toml", &format!("[limits]\n{}", table.replace('9', "10")));
    assert_eq!(unexamined(&compared(&low, &high).await).len(), keys.len());
}
