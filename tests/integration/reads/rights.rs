//! Who sees what, and what a read may do.

use axum::http::Method;
use countersign_core::switch::{Switch, SwitchKind};
use countersign_gateway::Code;
use countersign_review::OpenOperator;
use serde_json::json;

use super::tracker::{CREDENTIALS, FOREIGN, GRANTS, INTERNAL, PROJECTS, SENTINEL, credential_of};
use super::{Office, TOOLS_ON, ids, transcript};

#[tokio::test]
async fn reads_change_nothing_and_are_marked_gets_with_the_persons_own_credential() {
    let office = Office::start().await;
    let before = office.tracker.tables().rows.clone();
    for (name, user) in &office.people {
        transcript(user).await;
        let received = office.tracker.take();
        assert!(received.len() >= 22, "{received:?}");
        for request in received {
            assert_eq!(request.method, Method::GET);
            assert_eq!(request.headers["x-countersign-channel"], "assistant");
            assert_eq!(request.headers["authorization"], format!("Bearer {}", credential_of(name)));
        }
    }
    assert_eq!(office.tracker.tables().rows, before);
}

#[tokio::test]
async fn a_read_calls_only_the_routes_that_it_declares() {
    let office = Office::start().await;
    office.people["sam"].data("read_task", json!({"id": "web-1"})).await;
    let mut targets: Vec<_> = office.tracker.take().into_iter().map(|it| it.target).collect();
    targets.sort();
    assert_eq!(
        targets,
        ["", "/comments", "/files", "/questions"].map(|it| format!("/api/tasks/web-1{it}"))
    );
}

#[tokio::test]
async fn each_persons_rows_are_those_that_they_were_granted() {
    let office = Office::with(|it| it.append("countersign.toml", "[limits]\nlist_rows = 50")).await;
    for grant in GRANTS {
        let projects = PROJECTS.iter().filter(|(name, ..)| grant.projects.contains(name));
        let tasks =
            projects.flat_map(|&(name, _, count)| (1..=count).map(move |n| format!("{name}-{n}")));
        let administered = |names: &[&str]| -> Vec<String> {
            let names = names.iter().filter(|_| grant.role == "admin");
            names.map(|name| format!("{}-{name}", grant.tenant)).collect()
        };
        for (tool, expected) in [
            ("list_projects", grant.projects.iter().map(|it| it.to_string()).collect()),
            ("list_tasks", tasks.collect()),
            ("list_nodes", administered(&["node"])),
            ("list_credentials", administered(&CREDENTIALS.map(|(kind, _)| kind))),
        ] {
            let list = office.people[grant.name].data(tool, json!({})).await;
            assert_eq!(ids(&list["rows"]), expected, "{tool} of {}", grant.name);
        }
    }
}

#[tokio::test]
async fn an_internal_comment_reaches_only_the_roles_that_the_application_shows_it() {
    let office = Office::start().await;
    for grant in GRANTS {
        let told = transcript(&office.people[grant.name]).await;
        assert_eq!(told.contains(INTERNAL), grant.role != "guest", "{}", grant.name);
    }
}

#[tokio::test]
async fn the_other_tenants_records_are_answered_as_missing_ones_are() {
    let office = Office::start().await;
    let (ada, zoe) = (&office.people["ada"], &office.people["zoe"]);
    assert!(transcript(zoe).await.contains(FOREIGN));
    assert!(!transcript(ada).await.contains(FOREIGN));

    let missing = ada.call("read_task", json!({"id": "web-99"})).await;
    assert_eq!(missing.code(), Some(Code::NotFound));
    for (tool, arguments) in [
        ("read_task", json!({"id": "zenith-lab-1"})),
        ("read_project", json!({"id": "zenith-lab"})),
        ("read_node", json!({"id": "zenith-node"})),
        ("list_tasks", json!({"project": "zenith-lab"})),
        ("read_task_artifact", json!({"id": "zenith-lab-1", "artifact": "zenith-lab-plan.md"})),
        ("read_task_artifact", json!({"id": "web-1", "artifact": "zenith-lab-plan.md"})),
    ] {
        assert_eq!(ada.call(tool, arguments).await.text(), missing.text(), "{tool}");
    }
}

#[tokio::test]
async fn no_secret_of_any_credential_type_is_in_a_reply_or_the_store() {
    let office = Office::start().await;
    office.tracker.tables().rows.get_mut("credentials").unwrap()[2]["config"]["passphrase"] =
        "".into();
    let list = office.people["ada"].data("list_credentials", json!({})).await;
    for ((kind, secrets), row) in CREDENTIALS.iter().zip(list["rows"].as_array().unwrap()) {
        assert_eq!([&row["type"], &row["owner"], &row["host"]], [*kind, "ada", "mirror.example"]);
        for secret in *secrets {
            assert_eq!(row[secret], if *secret == "passphrase" { "not set" } else { "set" });
        }
    }
    for user in office.people.values() {
        assert!(!transcript(user).await.contains(SENTINEL));
    }
    office.gateway.shutdown().await;
    assert!(office.folder.state_holds("list_credentials"));
    assert!(!office.folder.state_holds(SENTINEL) && !office.folder.state_holds("credential-of-"));
}

#[tokio::test]
async fn a_credential_that_the_gateway_holds_is_redacted_from_a_shown_field() {
    let office = Office::start().await;
    let leak = format!("Use {} for this", credential_of("ada"));
    office.tracker.tables().rows.get_mut("tasks").unwrap()[0]["title"] = leak.into();
    let told = transcript(&office.people["gus"]).await;
    assert!(told.contains("for this") && !told.contains(&credential_of("ada")));
}

#[tokio::test]
async fn tools_are_off_until_switched_on_for_everyone_or_for_a_tenant() {
    let office = Office::with(|it| it.replace("countersign.toml", TOOLS_ON, "")).await;
    let operator = office.folder.builder().unwrap().operator().await.unwrap();
    let set = async |tenant: Option<&str>, on| {
        let (name, tenant) = ("project".into(), tenant.map(Into::into));
        operator.set_switch(&Switch { kind: SwitchKind::Tools, name, tenant }, on).await.unwrap();
    };
    let may_list = async |name| {
        let user = &office.people[name];
        let is_listed = user.tool_names().await.contains(&"read_project".into());
        let code = user.call("list_projects", json!({})).await.code();
        assert_eq!(code, (!is_listed).then_some(Code::UnknownTool));
        assert_eq!(office.tracker.take().len(), usize::from(is_listed));
        is_listed
    };
    assert_eq!((may_list("ada").await, may_list("zoe").await), (false, false));
    set(Some(FOREIGN), Some(true)).await;
    assert_eq!((may_list("ada").await, may_list("zoe").await), (false, true));
    set(None, Some(true)).await;
    set(Some(FOREIGN), Some(false)).await;
    assert_eq!((may_list("ada").await, may_list("zoe").await), (true, false));
    assert!(!office.people["ada"].tool_names().await.contains(&"list_tasks".into()));
}
