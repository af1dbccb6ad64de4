//! `explain`, `review`, `report`, signatures and scenarios, with several applications.

use countersign_gateway::harness::Scenario;
use countersign_gateway::tooling::Suite;
use serde_json::json;

use super::{Pair, Site};
use crate::harness::HARNESS;
use crate::upstream::Reply;

/// A site whose wiki does not allow renaming, nor the gateway's `ask_user`.
async fn with_a_stricter_wiki() -> Site {
    let site = Site::new().await.and("[conversation]\ntools = ['ask_user', 'update_plan']");
    site.folder.replace("wiki/standard.toml", ", \"rename_task\"", "");
    site.folder.append("wiki/standard.toml", "[[restricted]]\nkind = 'tool'\nnames = ['ask_user']");
    site
}

#[tokio::test]
async fn explain_asks_one_applications_policies_but_all_about_the_gateways_tools() {
    let pair = with_a_stricter_wiki().await.start().await;
    let explain = async |words: &str| {
        let (code, found) = pair.json(&format!("explain --person ann {words}")).await;
        (code, found["explanations"][0]["because"][0]["policy"].clone())
    };
    assert_eq!(explain("git__rename_task").await, (0, json!(null)));
    assert_eq!(explain("rename_task --application wiki").await, (1, json!("wiki__standard")));
    assert_eq!(explain("ask_user --application git").await, (1, json!("wiki__standard")));
    assert_eq!(pair.command("switch process git__rename_task off").await.code, 0);
    assert_eq!(explain("git__rename_task").await, (1, json!("countersign")));
    pair.command("explain rename_task").await.assert_failed(2, "with one of git, wiki");
}

#[tokio::test]
async fn review_covers_each_application_even_if_another_is_down() {
    let pair = with_a_stricter_wiki().await.start().await;
    assert_eq!(pair.command("review --application git").await.code, 0);
    pair.git.state().fault = Some(Reply::empty(503));
    let (code, found) = pair.json("review --person ann").await;
    let of_wiki = &found["applications"]["wiki"]["lists"][0];
    assert_eq!((code, &of_wiki["unreviewed"]), (3, &json!(["rename_task"])), "{found}");
    pair.command("review --person ann --save c.json").await.assert_failed(2, "--application");
}

#[tokio::test]
async fn a_saved_person_has_their_account_in_that_application() {
    let pair = Pair::start().await;
    let saved = pair.command("review --person ann --application wiki --save c.json").await;
    let text = std::fs::read_to_string(pair.folder.path().join("c.json")).expect(&saved.stderr);
    let ann = &serde_json::from_str::<serde_json::Value>(&text).unwrap()["people"]["ann"];
    assert_eq!([&ann["id"], &ann["application"], &ann["account"]], ["ann", "wiki", "2"]);
}

#[tokio::test]
async fn the_report_has_each_application_with_its_own_policies() {
    let site = with_a_stricter_wiki().await;
    let ended = site.offline("report --out docs").await;
    let read = |name| std::fs::read_to_string(site.folder.path().join(name)).expect(&ended.stderr);
    assert!(read("docs/report.md").contains("\n# Review report of `wiki`\n"));
    let all: serde_json::Value = serde_json::from_str(&read("docs/report.json")).unwrap();
    for (name, processes) in [("git", 2), ("wiki", 1)] {
        let (report, policy) = (&all["applications"][name], format!("{name}__standard"));
        assert_eq!(report["policies"][0]["name"], policy);
        assert_eq!(report["access"][0]["changes"].as_array().unwrap().len(), processes);
        assert_eq!(report["access"][0]["conversation_tools"], json!(["update_plan"]));
    }
}

#[tokio::test]
async fn one_signature_covers_every_application_and_can_be_rolled_back() {
    let site = Site::new().await;
    let succeed = async |words: &str| {
        let ended = site.offline(words).await;
        assert_eq!(ended.code, 0, "{ended:?}");
    };
    succeed("policy keygen ours").await;
    succeed("policy sign . --key ours --serial 5").await;
    let trusting =
        site.builder().unwrap().config.with_trusted_keys([site.folder.path().join("ours.pub")]);
    let builder =
        countersign_gateway::Gateway::builder(trusting.unwrap()).state(site.folder.state());
    builder.sandbox(crate::rig::sandbox()).open().await.unwrap().shutdown().await;

    site.folder.replace("wiki/connector.toml", "/api", "/admin");
    assert_eq!(site.offline("policy verify . --key ours.pub").await.code, 1);
    succeed("policy sign . --key ours --serial 4").await;
    succeed("policy verify . --key ours.pub").await;
    assert_eq!(site.command("check --trust ours.pub").await.code, 2);
    succeed("policy rollback --trust ours.pub --state state").await;
    succeed("check --trust ours.pub --state state").await;
}

fn scenario(application: &str, rule: &str) -> String {
    format!(
        "config = '..'\n{application}\n\
         [[reply]]\nto = 'GET /api/tasks/1'\njson = {{ id = 1, title = 'A', state = 'open' }}\n\
         [[step]]\nrun = 'rename_task'\nids = ['1']\ninputs.title = 'B'\nexpect = {{ {rule} }}"
    )
}

#[tokio::test]
async fn a_scenario_runs_and_mutates_the_application_that_it_names() {
    let site = Site::new().await;
    site.folder.replace("wiki/standard.toml", ", \"rename_task\"", "");
    let (harness, path) = (&*HARNESS, site.folder.path().join("scenarios"));
    for (line, words) in [("", "one of git, wiki"), ("application_name = 'mail'", "git, wiki")] {
        site.folder.write("scenarios/wiki.toml", scenario(line, "rule = 'not-reviewed'"));
        let error = Scenario::load(path.join("wiki.toml")).unwrap_err();
        assert!(format!("{error:?}").contains(words), "{error:?}");
    }
    let rule = "rule = 'wiki__standard/not-reviewed'";
    site.folder.write("scenarios/wiki.toml", scenario("application_name = 'wiki'", rule));
    let suite = Suite::load(&path).unwrap();
    let ran = harness.run(&suite.scenarios()[0]).await.unwrap();
    assert!(ran.passed, "{ran:?}");
    let mutants = suite.mutate(harness, |_, _| ()).await.unwrap();
    assert!(mutants.caught > 0 && mutants.mutants.iter().all(|it| it.policy == "wiki__standard"));
    assert!(suite.must_load_its_set_up().unwrap_err().to_string().contains("`git`"));

    let waits = "status = 'awaiting_confirmation'";
    site.folder.write("scenarios/git.toml", scenario("application_name = 'git'", waits));
    let ran = harness.run(&Scenario::load(path.join("git.toml")).unwrap()).await.unwrap();
    assert!(ran.passed, "{ran:?}");
    Suite::load(&path).unwrap().must_load_its_set_up().unwrap();
}
