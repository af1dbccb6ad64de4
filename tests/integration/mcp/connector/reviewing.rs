//! Diffs, reports, signatures and scenarios, none of which starts the server.

use countersign_gateway::harness::Scenario;
use countersign_review::{ReportOptions, report};
use serde_json::json;

use super::{files, files_for_child, mock};
use crate::cli::{countersign, finish};
use crate::harness::HARNESS;
use crate::review::cache;
use crate::review::diffing::{in_brief, options};

#[tokio::test]
async fn a_diff_and_a_report_cover_the_child_and_each_call_without_a_card() {
    let mock = mock(json!({}));
    let old = files_for_child(&mock, "shared");
    for (from, to, line) in [
        ("command = [", "command = ['env', ", "? connector server.command"),
        ("[server]", "[server]\nenv.DEBUG = '1'", "? connector server.env"),
        ("write = [", "write = ['/srv', ", "? connector server.write"),
        ("The log tool.", "Another tool.", "? connector pins.log"),
        ("[tools.log]", "[tools.log]\ncall = 'commit'", "+ read CALL commit"),
        ("inputs.count", "inputs.file = 'text'\ninputs.count", "+ read CALL log"),
        (
            "inputs.message",
            "inputs.branch.lookup.list = [{ call = 'forget' }]\ninputs.message",
            "+ read CALL forget",
        ),
    ] {
        let new = files_for_child(&mock, "shared");
        new.replace("connector.toml", from, to);

        let lines = in_brief(options(old.path(), new.path())).await;

        assert!(lines.iter().any(|it| it.starts_with(line)), "{lines:?}");
    }

    let (config, at) = (old.builder().unwrap().config, Default::default());
    let options =
        ReportOptions { config, catalog: None, roles: Vec::new(), at, cache: Some(cache()) };
    let attention = report(&options).unwrap().attention;
    let of =
        |kind| Vec::from_iter(attention.iter().filter(|it| it.kind == kind).map(|it| &*it.subject));
    assert_eq!(of("tool_read"), ["CALL all", "CALL log", "CALL open", "CALL read", "CALL weather"]);
    assert_eq!(of("child_writes"), [mock.folder().to_str().unwrap()]);
    assert_eq!((of("child").len(), of("unconfined").len()), (1, 1));
    assert!(mock.received().is_empty());
}

#[tokio::test]
async fn a_signature_covers_the_childs_command_environment_and_rights() {
    let mock = mock(json!({}));
    let folder = files_for_child(&mock, "shared");
    let copy = std::fs::read_to_string(folder.path().join("connector.toml")).unwrap();
    let folder = folder.with("elsewhere/connector.toml", copy);
    // No policy has to be compiled.
    folder.replace(
        "countersign.toml",
        "[[policy]]\nbuiltin = \"standard\"\nsettings = \"standard.toml\"",
        "",
    );
    let policy = async |line: &str| {
        let arguments = Vec::from_iter(["policy"].into_iter().chain(line.split(' ')));
        finish(countersign(&folder, &arguments).spawn().unwrap(), "").await
    };
    let verify = "verify --key key.pub countersign.toml";
    for line in ["keygen key", "sign --key key countersign.toml", verify] {
        let ended = policy(line).await;
        assert_eq!(ended.code, 0, "{ended:?}");
    }
    for (file, from, to) in [
        ("connector.toml", "command = [", "command = ['env', "),
        ("connector.toml", "[server]", "[server]\nenv.DEBUG = '1'"),
        ("connector.toml", "write = [", "write = ['/srv', "),
        ("countersign.toml", "allow_unconfined = true", "allow_unconfined = false"),
        ("countersign.toml", "\"connector.toml", "\"elsewhere/connector.toml"),
    ] {
        folder.replace(file, from, to);
        assert_eq!(policy(verify).await.code, 1, "{to}");
        folder.replace(file, to, from);
    }
    assert!(mock.received().is_empty());
}

#[tokio::test]
async fn a_scenario_stands_in_for_the_server() {
    let scenario = r#"
        config = "countersign.toml"
        people.ann = {}
        reply = [
            { to = "CALL weather", json = { now.degrees = 3, station = "north" } },
            { to = "CALL commit", body = { message = "Fix" }, text = "Committed" },
        ]

        [[step]]
        call = "weather"
        expect = { reply.degrees = 3, writes = [] }

        [[step]]
        run = "commit"
        inputs.message = "Fix"
        expect = { status = "awaiting_confirmation", writes = [] }

        [[step]]
        confirm = "last"
        expect.writes = [{ request = "CALL commit", body = { repo = "main", message = "Fix" } }]
    "#;
    let mock = mock(json!({}));
    let folder = files_for_child(&mock, "shared").with("case.toml", scenario);

    let report =
        HARNESS.run(&Scenario::load(folder.path().join("case.toml")).unwrap()).await.unwrap();

    assert!(report.passed, "{report}");
    assert!(mock.received().is_empty());
}

#[tokio::test]
async fn taking_out_a_results_fields_needs_review_since_it_is_then_all_shown_as_prose() {
    let mock = mock(json!({}));
    let (old, new) = (files_for_child(&mock, "shared"), files_for_child(&mock, "shared"));
    old.append("connector.toml", "[entities.log]\nfields.text = 'summary'");

    let lines = in_brief(options(old.path(), new.path())).await;

    assert!(lines.iter().any(|it| it == "? connector entities.log"), "{lines:?}");
}

const NOWHERE: &str = "http://127.0.0.1:1/mcp";
const JOIN: &str = "[processes.join]\ncall = 'forget'\n\
    description = 'Joins.'\n\
    inputs.team.lookup.list = [{ call = 'all', rows = 'teams' }]";
const TEAM: &str =
    "[entities.team]\nfields.name = 'name'\nlist = [{ call = 'all', rows = 'teams' }]";

#[tokio::test]
async fn an_mcp_entity_may_go_only_with_the_lookups_that_it_restricts() {
    for table in ["processes", "tools"] {
        let new = || files(NOWHERE).and("connector.toml", &JOIN.replace("processes", table));
        let (old, new) = (new().and("connector.toml", TEAM), new());

        let lines = in_brief(options(old.path(), new.path())).await;

        let line = format!("? connector {table}.join.inputs.team.lookup.(entities)");
        assert!(lines.contains(&line), "{lines:?}");
    }
}

#[test]
fn a_lookup_that_fits_two_entities_must_name_one() {
    let tables = [JOIN, TEAM, &TEAM.replace(".team]", ".club]")].join("\n");
    let folder = files(NOWHERE).and("connector.toml", &tables);
    let load = || folder.builder()?.connect().map(drop);
    let error = load().unwrap_err().to_string();
    assert!(error.contains("`team` and `club` list with this call"), "{error}");

    folder.replace("connector.toml", "lookup.list = [{", "lookup.list = [{ entity = 'club',");

    load().unwrap();
}
