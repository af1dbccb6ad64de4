//! Finding entries, and deciding them again.

use countersign_gateway::Clock;
use countersign_policy::PolicyChoice;
use countersign_review::Selection;
use serde_json::json;

use super::{listed, replayed};
use crate::desk::SETTINGS;
use crate::guests;
use crate::pipeline::{beside_standard, close_sales, edit};
use crate::rig::Rig;
use crate::state::database;

#[tokio::test]
async fn each_part_of_a_selection_narrows_the_list() {
    let rig = Rig::start().await;
    rig.desk.change_facts("bob", |facts| facts.tenant = Some("globex".into()));
    rig.bob.data("read_ticket", json!({"id": "2"})).await;
    rig.clock.advance(100);
    let noon = Some(rig.clock.now() - std::time::Duration::from_secs(1));
    rig.ann.confirm(&rig.ann.propose(close_sales()).await).await;
    rig.ann.data("read_ticket", json!({"id": "4"})).await;

    let events = async |selection| {
        let entries = listed(&rig, selection).await;
        Vec::from_iter(
            entries
                .iter()
                .map(|it| format!("{} {}", it["person_name"], it["event"]).replace('"', "")),
        )
    };
    let two = || Selection { record: Some("2".into()), ..Selection::default() };
    let changed = ["ann propose", "ann intent", "ann receipt", "ann verification"];
    assert_eq!(events(two()).await, [&["bob call"], &changed[..]].concat());
    assert_eq!(events(Selection { since: noon, ..two() }).await, changed);
    assert_eq!(events(Selection { process: Some("close_tickets".into()), ..two() }).await, changed);
    assert_eq!(events(Selection { until: noon, ..two() }).await, ["bob call"]);
    assert_eq!(events(Selection { person: Some("bob".into()), ..two() }).await, ["bob call"]);
    assert_eq!(events(Selection { tenant: Some("globex".into()), ..two() }).await, ["bob call"]);
    assert!(events(Selection { process: Some("edit_ticket".into()), ..two() }).await.is_empty());
}

#[tokio::test]
async fn every_decision_replays_from_the_store_alone_across_reloads() {
    let folder = beside_standard(guests::endless_call_check())
        .and("countersign.toml", "limits.fuel = 100000");
    let rig = Rig::with(folder).await;
    rig.ann.call("list_tickets", json!({})).await;
    rig.folder.write("countersign.toml", crate::rig::CONFIG);
    rig.folder.append("standard.toml", "[roles.lead.fields.ticket]\ninternal = \"show\"");
    rig.gateway.reload().await.unwrap();
    rig.desk.change_facts("bob", |facts| facts.roles.extend(["lead".into()]));
    rig.bob.tool_names().await;
    rig.ann.confirm(&rig.ann.propose(edit(r#"{"cost": 19.90}"#)).await).await;

    rig.folder.write("standard.toml", "");
    rig.desk.state().down = true;
    let (counts, findings) = replayed(&rig).await;

    assert_eq!((counts.same, findings), (4, vec![]));
}

#[tokio::test]
async fn a_replay_under_a_candidate_lists_what_it_would_have_refused() {
    let rig = Rig::start().await;
    rig.ann.propose(edit(r#"{"cost": 500.00}"#)).await;
    let over = rig.ann.propose(edit(r#"{"cost": 500.01}"#)).await;
    rig.folder.write(
        "next.toml",
        format!("{SETTINGS}[[limits]]\nprocess = \"edit_ticket\"\ninput = \"/cost\"\nmax = 500"),
    );
    let candidate = PolicyChoice {
        source: "standard".into(),
        settings: Some(rig.folder.path().join("next.toml")),
        name: None,
    };

    let mut findings = Vec::new();
    let found = |seq, finding| findings.push(json!([seq, finding]));
    let counts = rig
        .operator()
        .await
        .replay(Selection::default(), Some(&candidate), &|_, _| (), found)
        .await
        .unwrap();

    let seq =
        &listed(&rig, Selection { card: Some(over.id), ..Selection::default() }).await[0]["seq"];
    let difference = json!({"about": "call of edit_ticket", "was": "allow", "would_be": "refuse standard/above-limit"});
    assert_eq!(
        (counts.same, findings),
        (1, vec![json!([seq, {"result": "differs", "differences": [difference]}])])
    );
}

#[tokio::test]
async fn a_replay_never_trusts_an_altered_artifact() {
    let rig = Rig::start().await;
    rig.ann.tool_names().await;
    let alter = sqlx::query("UPDATE artifacts SET content = $1 WHERE substr(content, 1, 9) = $2");
    let alter = alter.bind(&b"{}"[..]).bind(&br#"{"fields""#[..]);
    alter.execute(&mut database(&rig.folder).await).await.unwrap();

    let (counts, findings) = replayed(&rig).await;

    assert_eq!((counts.same, counts.unreplayable), (0, 1));
    assert!(findings[0][1]["cause"].as_str().unwrap().starts_with("the settings sha256:"));
}
