//! `explain` and `review`.

use countersign_core::switch::{Switch, SwitchKind};
use countersign_gateway::Config;
use countersign_review::{ReviewContext, Who, drift, explain};
use rstest::rstest;
use serde_json::json;

use super::{checked_out, set_up};
use crate::rig::{Folder, Rig};

pub(crate) async fn for_anyone(folder: &Folder) -> ReviewContext {
    let builder = countersign_gateway::Gateway::builder(
        Config::load(folder.path().join("countersign.toml")).unwrap(),
    );
    ReviewContext::gather(
        builder.sandbox(crate::rig::sandbox()),
        Who::Anyone(Default::default()),
        None,
    )
    .await
    .unwrap()
}

async fn for_ann(rig: &Rig) -> ReviewContext {
    let builder = rig.folder.builder().unwrap().application(rig.desk.clone());
    ReviewContext::gather(builder, Who::Person("ann".into()), None).await.unwrap()
}

pub(crate) fn in_brief(ground: &ReviewContext, name: Option<&str>) -> Vec<String> {
    let each = explain(ground, name).unwrap().into_iter().map(|it| {
        let because = it.because.iter().map(|ruling| format!(" {}/{}", ruling.policy, ruling.rule));
        format!("{} {} {}:{}", it.kind, it.name, it.standing, because.collect::<String>())
    });
    each.collect()
}

#[tokio::test]
async fn all_that_is_not_open_is_explained_by_policy_and_rule() {
    assert_eq!(
        in_brief(&for_anyone(&checked_out()).await, None),
        [
            "field order.email shown as email: standard/whitelist",
            "field order.margin hidden: standard/whitelist",
            "input refund_order.ledger not settable: standard/inputs",
            "process cancel_order hidden: standard/not-reviewed",
            "process purge_order hidden: standard/hidden",
        ]
    );
}

#[tokio::test]
async fn every_objection_is_given_since_lifting_one_leaves_the_others() {
    let rig = Rig::with(
        Folder::standard().and("countersign.toml", "[[policy]]\nbuiltin = \"read-only\""),
    )
    .await;
    let off = Switch {
        kind: SwitchKind::Process,
        name: "purge_queue".into(),
        tenant: Some("acme".into()),
    };
    rig.operator().await.set_switch(&off, Some(false)).await.unwrap();

    let explained = in_brief(&for_ann(&rig).await, Some("purge_queue")).concat();

    assert!(
        explained.starts_with("process purge_queue hidden: standard/hidden read-only/"),
        "{explained}"
    );
    assert!(explained.ends_with(" countersign/switched-off"), "{explained}");
    assert!(!rig.desk.was_touched());
}

#[tokio::test]
async fn what_explain_calls_open_is_what_the_gateway_offers() {
    let rig = Rig::start().await;
    rig.folder.replace("standard.toml", "\"sourceTable\"", "\"sourceTable\", \"title\"");
    rig.gateway.reload().await.unwrap();
    let ground = for_ann(&rig).await;
    let is_open = |name: &str| explain(&ground, Some(name)).unwrap()[0].open;

    let catalog = rig.desk.state().catalog.clone();
    for process in catalog.processes() {
        let described = rig.ann.call("describe_process", json!({"process": process.name})).await;
        assert_eq!(is_open(&process.name), described.code().is_none(), "{}", process.name);
        for input in process.inputs().iter().filter(|_| described.code().is_none()) {
            let offered =
                described.data().unwrap()["inputs"]["properties"].get(&input.name).is_some();
            assert_eq!(is_open(&format!("{}.{}", process.name, input.name)), offered);
        }
    }
    let error = explain(&ground, Some("close_ticket")).unwrap_err().to_string();
    assert!(error.contains("did you mean `close_tickets`?"), "{error}");
}

#[rstest]
#[case::fits(r#"reviewed = ["refund_order", "cancel_order"]"#, &[], &[])]
#[case::one_missing(r#"reviewed = ["refund_order", "purge_order"]"#, &["cancel_order"], &[])]
#[case::no_list("", &["cancel_order", "refund_order"], &[])]
#[case::both(r#"reviewed = ["gone", "also_gone", "cancel_order"]"#, &["refund_order"], &["also_gone", "gone"])]
#[tokio::test]
async fn drift_names_every_eligible_process_and_every_stale_entry(
    #[case] list: &str,
    #[case] unreviewed: &[&str],
    #[case] stale: &[&str],
) {
    // Another policy that hides everything must not hide the drift.
    let folder = checked_out().and("countersign.toml", "[[policy]]\nbuiltin = \"read-only\"");
    folder.replace("standard.toml", r#"reviewed = ["refund_order"]"#, list);

    let found = drift(&for_anyone(&folder).await, None).await.unwrap().remove(0);

    assert_eq!(json!([found.unreviewed, found.stale]), json!([unreviewed, stale]));
    assert_eq!(found.is_none(), unreviewed.is_empty());
}

#[tokio::test]
async fn a_file_that_differs_from_the_list_in_force_is_drift() {
    let folder = set_up("http://127.0.0.1:9").with("copy.toml", r#"reviewed = ["cancel_order"]"#);
    let ground = async || {
        ReviewContext::gather(folder.builder().unwrap(), Who::Anyone(Default::default()), None)
            .await
            .unwrap()
    };
    let found =
        drift(&ground().await, Some(&folder.path().join("copy.toml"))).await.unwrap().remove(0);
    assert_eq!(
        json!([found.only_in_file, found.only_in_force, found.served]),
        json!([["cancel_order"], ["refund_order"], false])
    );

    folder.builder().unwrap().open().await.unwrap().reload().await.unwrap();
    folder.replace("standard.toml", "[\"refund_order\"]", "[\"refund_order\", \"cancel_order\"]");
    let found = drift(&ground().await, None).await.unwrap().remove(0);
    assert_eq!(
        json!([found.only_in_file, found.only_in_force, found.served]),
        json!([["cancel_order"], [], true])
    );
}
