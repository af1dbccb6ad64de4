//! Which policies, profiles and budgets apply to which application.

use countersign_gateway::{Code, Digest};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{CONFIG, Pair, Site, close, ids, proposals, reads, tables};
use crate::rig::User;

const HIDDEN: Option<Code> = Some(Code::UnknownProcess);
const READ_ONLY: &str = "[[policy]]\nbuiltin = 'read-only'";

#[tokio::test]
async fn a_policy_covers_its_own_application_or_all_and_does_so_after_a_reload() {
    let pair =
        Site::new().await.and(&format!("{READ_ONLY}\napplication = 'wiki' # one")).start().await;
    let allowed = async || proposals(&pair.ann).await.map(|it| it.is_none());
    let names = Vec::from_iter(pair.gateway.policies().into_iter().map(|it| it.name));
    assert_eq!(names, ["git__standard", "wiki__standard", "wiki__read-only"]);
    assert_eq!(allowed().await, [true, false]);

    pair.folder.replace(CONFIG, "'wiki' # one", "'git' # one");
    pair.gateway.reload().await.unwrap();
    assert_eq!(allowed().await, [false, true]);

    pair.folder.replace(CONFIG, "application = 'git' # one", "");
    pair.gateway.reload().await.unwrap();
    assert_eq!(allowed().await, [false; 2]);
}

#[tokio::test]
async fn an_application_gets_nothing_from_anothers_policy() {
    let site = Site::new().await;
    let own =
        "[[policy]]\napplication = 'wiki'\nbuiltin = 'standard'\nsettings = 'wiki/standard.toml'";
    site.folder.replace(CONFIG, own, "");
    let pair = site.start().await;

    assert_eq!(proposals(&pair.ann).await, [None, HIDDEN]);
    let read = pair.ann.call("wiki__read_task", json!({"id": "1"})).await.text();
    assert!(!read.contains("Task 1"), "{read}");
}

#[tokio::test]
async fn a_reload_that_would_take_an_applications_policies_away_is_refused() {
    let site = Site::new().await;
    site.folder.append(CONFIG, &format!("{READ_ONLY}\napplication = 'wiki'"));
    let pair = site.start().await;

    pair.folder.write(
        CONFIG,
        tables(&pair.git)
            + &tables(&pair.wiki).replace("wiki]", "docs]").replace("'wiki'", "'docs'"),
    );

    let error = pair.gateway.reload().await.unwrap_err().to_string();
    assert!(error.contains("[applications.wiki]"), "{error}");
    assert_eq!(proposals(&pair.ann).await.map(|it| it.is_none()), [true, false]);
}

#[tokio::test]
async fn trust_that_is_withdrawn_from_one_applications_policy_stops_that_application() {
    let pair = Pair::start().await;
    let (own, other) = ("settings = 'wiki/standard.toml'", Digest::of("another"));

    pair.folder.replace(CONFIG, own, &format!("{own}\nsettings_digest = '{other}'"));

    pair.gateway.reload().await.unwrap_err();
    assert_eq!(reads(&pair.ann).await, [None, Some(Code::UnknownTool)]);
}

#[tokio::test]
async fn conversation_tools_need_no_connection_and_answer_to_every_policy() {
    let site = Site::new().await.and(
        "[conversation]\ntools = ['ask_user', 'read_resource', 'discover_capabilities']\nresources = 'notes'",
    );
    for name in ["open", "pay"] {
        site.folder.write(&format!("notes/{name}.md"), "Text");
    }
    let restricted = "[[restricted]]\nkind = 'resource'\nnames = ['pay.md']\nroles = ['staff']";
    site.folder.append("git/standard.toml", restricted);
    site.folder.append("wiki/standard.toml", "[[restricted]]\nkind = 'tool'\nnames = ['ask_user']");
    let pair = site.start().await;
    let cy = User::add(&pair.gateway, "cy", "").await;

    let offered = ["git__connect_application", "read_resource", "wiki__connect_application"];
    assert_eq!(cy.tool_names().await, offered);
    cy.data("read_resource", json!({"id": "open.md"})).await;
    // Ann is staff in both applications, but these tools have no application's facts.
    assert_eq!(
        pair.ann.call("read_resource", json!({"id": "pay.md"})).await.code(),
        Some(Code::NotFound)
    );
    for tool in ["ask_user", "git__ask_user"] {
        let asked = pair.ann.call(tool, json!({"question": "Which?"})).await;
        assert_eq!(asked.code(), Some(Code::UnknownTool));
    }
    let found = pair.ann.data("wiki__discover_capabilities", json!({})).await.to_string();
    assert!(found.contains("wiki__close_tasks") && !found.contains("git__"), "{found}");
}

#[tokio::test]
async fn a_request_for_confirmation_finds_its_cards_application() {
    let site = Site::new().await.and("[conversation]\ntools = ['request_confirmation']");
    let pair = site.start().await;
    let proposed = pair.ann.call("run_process", close("wiki", "1")).await;
    let (card, data) = (&proposed.head()["card"], proposed.data().unwrap());

    let request = json!({"operation": card, "summary": "Close it", "targets": data["targets"], "impacts": data["impacts"]});
    let waiting = pair.ann.call("request_confirmation", request).await;

    assert!(waiting.wait().is_some(), "{}", waiting.text());
}

#[tokio::test]
async fn a_profile_names_tools_as_an_assistant_does() {
    let profile =
        "[profiles.narrow]\nlike = 'interactive'\ntools = ['wiki__list_tasks', 'list_processes']";
    let pair = Site::new().await.and(profile).start().await;
    let token = pair.gateway.issue_token("ann", "narrow", "narrow").await.unwrap();

    let user =
        User::with_tokens(&pair.gateway, token.expose_secret(), &pair.ann.person_token).await;

    assert_eq!(user.tool_names().await, ["list_processes", "read_more", "wiki__list_tasks"]);
    assert_eq!(reads(&user).await.map(|it| it.is_none()), [false, true]);
    assert_eq!(ids(&user.data("list_processes", json!({})).await).len(), 4);
}

#[tokio::test]
async fn a_budget_counts_all_applications_together_unless_it_names_a_process() {
    let site = Site::new().await.and(
        "[budgets]\nrows = { counts = 'rows', limit = 1, window = '1d' }\n\
         closing = { counts = 'records', process = 'wiki__close_tasks', limit = 1, window = '1d' }",
    );
    let pair = site.and("[limits]\nlist_rows = 2").start().await;
    let third_row = async |tool| {
        let first = pair.ann.data(tool, json!({})).await;
        pair.ann.call("read_more", json!({"cursor": first["cursor"]})).await.code()
    };

    assert_eq!(third_row("git__list_tasks").await, None);
    assert_eq!(third_row("wiki__list_tasks").await, Some(Code::BudgetSpent));
    for (name, id) in [("git", "1"), ("git", "2"), ("wiki", "1")] {
        pair.bob.confirm(&pair.bob.propose(close(name, id)).await).await;
    }
    assert_eq!(proposals(&pair.bob).await, [None, Some(Code::BudgetSpent)]);
    let budgets = pair.bob.assistant.budgets().await.unwrap();
    let listed = Vec::from_iter(budgets.iter().map(|it| (&*it.budget, it.process.as_deref())));
    assert_eq!(listed, [("rows", None), ("closing", Some("wiki__close_tasks"))]);
}

#[tokio::test]
async fn like_sums_in_two_applications_policies_are_counted_apart() {
    let site = Site::new().await;
    for name in ["git", "wiki"] {
        let (connector, amount) = (
            format!("{name}/connector.toml"),
            "inputs.hours = { type = 'integer', required = true }",
        );
        site.folder.replace(
            &connector,
            "body = { state = \"closed\" }",
            &format!("{amount}\nbody = {{ state = 'closed', hours = '{{hours}}' }}"),
        );
        let limit =
            "[[limits]]\nprocess = 'close_tasks'\ninput = '/hours'\nmax_sum = 5\nwindow = '1d'";
        site.folder.append(&format!("{name}/standard.toml"), limit);
    }
    let pair = site.start().await;
    let four_hours = |name, id| {
        let mut call = close(name, id);
        call["inputs"] = json!({"hours": 4});
        call
    };

    for name in ["git", "wiki"] {
        pair.ann.confirm(&pair.ann.propose(four_hours(name, "1")).await).await;
        let more = pair.ann.call("run_process", four_hours(name, "2")).await;
        assert_eq!(more.code(), Some(Code::BudgetSpent));
    }
}
