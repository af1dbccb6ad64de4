//! Policies and settings swap as one set, and a bad set changes nothing.

use std::sync::atomic::{AtomicBool, Ordering};

use countersign_gateway::card::CardStatus;
use countersign_gateway::{Code, Digest};
use rstest::rstest;
use serde_json::json;

use crate::cli::{countersign, finish};
use crate::desk::SETTINGS;
use crate::guests;
use crate::pipeline::{beside_standard, close_sales};
use crate::rig::{Folder, Rig, eventually};

#[tokio::test]
async fn a_reload_that_removes_a_process_holds_for_lists_calls_and_pending_cards() {
    let rig = Rig::start().await;
    let (card, before) = (rig.ann.propose(close_sales()).await, rig.gateway.policies());

    rig.folder.replace("standard.toml", "\"close_tickets\", ", "");
    rig.gateway.reload().await.unwrap();

    assert_eq!(rig.ann.data("list_processes", json!({"query": "close"})).await["rows"], json!([]));
    assert_eq!(rig.ann.call("run_process", close_sales()).await.code(), Some(Code::UnknownProcess));
    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Refused);
    assert!(rig.desk.written().is_empty());
    let status = rig.operator().await.status().await.unwrap().unwrap();
    assert_eq!((&status.policies, status.problem), (&rig.gateway.policies(), None));
    assert_ne!(status.policies[0].settings, before[0].settings);
}

#[tokio::test]
async fn one_bad_file_keeps_the_whole_last_set_in_force() {
    let rig = Rig::start().await;
    let before = rig.gateway.policies();
    rig.folder.replace("standard.toml", "writable", "writeable");
    rig.folder.replace(
        "countersign.toml",
        "[[policy]]",
        "[[policy]]\nbuiltin = \"read-only\"\n[[policy]]",
    );

    let error = rig.gateway.reload().await.unwrap_err().to_string();

    assert!(error.contains("standard.toml:3"), "{error}");
    rig.ann.propose(close_sales()).await;
    let status = rig.operator().await.status().await.unwrap().unwrap();
    assert_eq!((status.policies, status.problem), (before, Some(error)));
}

#[rstest]
#[case("countersign.toml", "[\"order\"]", "[]")]
#[case("connector.toml", "Reads an order.", "Reads one order.")]
#[tokio::test]
async fn status_fails_until_a_change_that_takes_a_restart_is_in_force(
    #[case] file: &str,
    #[case] from: &str,
    #[case] to: &str,
) {
    let folder = crate::review::set_up("http://127.0.0.1:9");
    let open = async || folder.builder().unwrap().open().await.unwrap();
    let status = async || {
        finish(countersign(&folder, &["status", "--state", "state"]).spawn().unwrap(), "").await
    };
    let running = open().await;
    running.reload().await.unwrap();
    folder.append(file, "# A comment");
    assert_eq!(status().await.code, 0);

    folder.replace(file, from, to);
    assert_eq!(status().await.code, 1);
    running.reload().await.unwrap();
    let ended = status().await;
    assert!(ended.code == 1 && ended.stdout.contains("takes a restart"), "{ended:?}");

    drop(running);
    open().await.reload().await.unwrap();
    assert_eq!(status().await.code, 0);
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn a_file_swapped_by_link_or_rename_is_loaded_and_a_cut_one_is_reported() {
    let [first, second, third] = ["first", "second", "third"].map(guests::refusing_call_check);
    let rig =
        Rig::with(beside_standard(&first).with("v2.wasm", &second).with("v3.wasm", &third)).await;
    let (watched, operator) = (rig.gateway.clone(), rig.operator().await);
    let watching = tokio::spawn(async move { watched.watch().await });
    let path = |name: &str| rig.folder.path().join(name);
    let reason =
        async || rig.ann.call("list_tickets", json!({})).await.data().unwrap()["reason"].take();

    for (target, word) in [("v2.wasm", "second"), ("v3.wasm", "third")] {
        std::os::unix::fs::symlink(path(target), path("next")).unwrap();
        std::fs::rename(path("next"), path("extra.wasm")).unwrap();
        eventually(async || (reason().await == word).then_some(())).await;
    }
    rig.folder.write("next", &first);
    std::fs::rename(path("next"), path("extra.wasm")).unwrap();
    eventually(async || (reason().await == "first").then_some(())).await;

    rig.folder.write("extra.wasm", &second[..second.len() / 2]);
    let problem = eventually(async || operator.status().await.unwrap()?.problem).await;
    assert!(problem.contains("countersign.toml") && problem.contains("`extra`"), "{problem}");
    assert_eq!(
        (reason().await, rig.gateway.policies()[1].component),
        (json!("first"), Digest::of(&first))
    );

    // A file that only the new configuration names is watched too, even before it exists.
    rig.folder.replace("countersign.toml", "extra.wasm", "later.wasm");
    eventually(async || {
        operator.status().await.unwrap()?.problem.filter(|it| it.contains("later.wasm"))
    })
    .await;
    rig.folder.write("later.wasm", &third);
    eventually(async || (reason().await == "third").then_some(())).await;
    watching.abort();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_under_load_sees_the_old_set_or_the_new_and_never_fails() {
    let second =
        "[[policy]]\nbuiltin = \"standard\"\nname = \"second\"\nsettings = \"second.toml\"";
    let rig =
        Rig::with(Folder::standard().with("second.toml", SETTINGS).and("countersign.toml", second))
            .await;
    // Whitelists intersect, so one file from each set would show neither field.
    let sets = ["title", "queue"].map(|field| format!("fields.ticket.{field} = \"show\""));
    let swap = async |settings: &String| {
        ["standard.toml", "second.toml"].iter().for_each(|name| rig.folder.write(name, settings));
        rig.gateway.reload().await.unwrap();
    };
    swap(&sets[0]).await;

    let done = AtomicBool::new(false);
    let calls = (0..4).map(async |_| {
        let mut seen = std::collections::BTreeSet::new();
        while !done.load(Ordering::Relaxed) {
            let row = rig.ann.data("read_ticket", json!({"id": "1"})).await;
            seen.insert(Vec::from_iter(row.as_object().unwrap().keys().cloned()).join(" "));
        }
        seen
    });
    let swaps = async {
        for settings in sets.iter().cycle().take(10) {
            swap(settings).await;
            let reads = rig.desk.asked("read").len();
            eventually(async || (rig.desk.asked("read").len() > reads + 8).then_some(())).await;
        }
        done.store(true, Ordering::Relaxed);
    };
    let (seen, ()) = tokio::join!(futures_util::future::join_all(calls), swaps);

    let seen = std::collections::BTreeSet::from_iter(seen.into_iter().flatten());
    assert_eq!(Vec::from_iter(seen), ["id queue url", "id title url"]);
}

#[tokio::test]
async fn a_configuration_that_was_cut_to_nothing_unloads_no_policy() {
    let folder = crate::review::set_up("http://127.0.0.1:9");
    let gateway = folder.builder().unwrap().open().await.unwrap();
    folder.write("countersign.toml", "");
    assert!(gateway.reload().await.unwrap_err().to_string().contains("no [application] table"));
    assert_eq!(gateway.policies().len(), 1);
}
