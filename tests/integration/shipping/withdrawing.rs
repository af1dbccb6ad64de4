//! A running policy stops once its key or pin is withdrawn, though the new files do not load.

use std::time::Duration;

use countersign_gateway::card::CardStatus;

use super::trusting::{CONFIG, trusting};
use super::*;
use crate::pipeline::close_sales;
use crate::rig::{Rig, eventually};

fn remove_the_key(folder: &Folder) {
    folder.replace(CONFIG, &format!("\"{}\"", text(folder, "ours.pub")), "");
}

fn replace_the_key(folder: &Folder) {
    folder.replace(CONFIG, &text(folder, "ours.pub"), &text(folder, "theirs.pub"));
}

/// `standard`, and `mine` under a pin. The pin is given too.
async fn pinning() -> (Folder, String) {
    let folder = with_policy_and_keys(Folder::standard()).await;
    let pin = format!("digest = {}", succeed(&folder, "inspect mine").await["digest"]);
    (folder.and(CONFIG, &format!("[[policy]]\nfolder = \"mine\"\n{pin}")), pin)
}

/// After `change` and a refused reload, nothing is read, a pending card sends nothing, and `status`
/// gives the `reason`. The files as they were then load again.
pub async fn assert_stops(folder: Folder, change: impl FnOnce(&Folder), reason: &str) {
    let rig = Rig::with(folder).await;
    let (card, operator) = (rig.ann.propose(close_sales()).await, rig.operator().await);
    let config = text(&rig.folder, CONFIG);
    change(&rig.folder);
    rig.gateway.reload().await.unwrap_err();
    rig.desk.state().received.clear();

    assert_eq!(rig.ann.tool_names().await, [""; 0]);
    assert!(rig.ann.call("list_tickets", json!({})).await.code().is_some());
    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Refused);
    assert!(!rig.desk.was_touched() && rig.desk.written().is_empty());
    let status = operator.status().await.unwrap().unwrap();
    let problem = status.problem.unwrap();
    assert!(status.policies.is_empty() && problem.contains("Nothing is offered"), "{problem}");
    assert!(problem.ends_with(reason), "{problem}");

    rig.folder.write(CONFIG, "");
    rig.folder.append(CONFIG, "cut off");
    rig.gateway.reload().await.unwrap_err();
    assert_eq!(rig.gateway.policies(), []);

    rig.folder.write(CONFIG, config);
    rig.gateway.reload().await.unwrap();
    assert_eq!(rig.ann.call("list_tickets", json!({})).await.code(), None);
    assert_eq!(operator.status().await.unwrap().unwrap().problem, None);
}

async fn assert_goes_on(rig: &Rig) {
    let before = rig.gateway.policies();
    rig.gateway.reload().await.unwrap_err();
    assert_eq!(rig.gateway.policies(), before);
    let card = rig.ann.propose(close_sales()).await;
    rig.ann.confirm(&card).await;
    assert!(!rig.desk.written().is_empty());
}

const MISTAKES: [&str; 4] = ["", "[limts]", "what is this", "[[policy]]\nfile = 'absent.wasm'"];

#[rstest]
#[tokio::test]
async fn policies_whose_key_was_withdrawn_stop_granting(
    #[values(remove_the_key, replace_the_key)] withdraw: fn(&Folder),
    #[values(0, 1, 2, 3)] mistake: usize,
) {
    let change = |folder: &Folder| {
        withdraw(folder);
        folder.append(CONFIG, MISTAKES[mistake]);
    };
    assert_stops(trusting().await, change, "`standard` is not signed by a trusted key").await;
}

#[rstest]
#[case::the_list_is_left_open("keys = [", "keys = [ # ")]
#[case::the_key_is_cut("ed25519:", "ed25519:AAAA")]
#[case::the_list_is_misspelt("keys =", "key =")]
#[case::the_table_is_lost("[trust]", "trust]")]
#[tokio::test]
async fn policies_whose_key_cannot_be_read_stop_granting(#[case] from: &str, #[case] to: &str) {
    assert_stops(trusting().await, |folder| folder.replace(CONFIG, from, to), "").await;
}

#[tokio::test]
async fn one_withdrawn_policy_stops_the_others_that_it_narrowed() {
    let folder = trusting().await;
    succeed(&folder, "sign standard --settings standard.toml --key theirs").await;
    assert_stops(folder, replace_the_key, "`mine` is not signed by a trusted key").await;
}

#[tokio::test]
async fn unsigned_policies_stop_granting_when_signatures_are_demanded() {
    let folder = with_policy_and_keys(Folder::standard()).await;
    let trust = format!("[trust]\nkeys = ['{}']", text(&folder, "ours.pub"));
    let change = |folder: &Folder| folder.append(CONFIG, &trust);
    assert_stops(folder, change, "`standard` is not signed by a trusted key").await;
}

#[rstest]
#[case::the_component("digest", "mine")]
#[case::the_settings("settings_digest", "mine")]
#[case::a_folder_in_its_place("digest", "mine-2")]
#[tokio::test]
async fn a_policy_stops_granting_when_another_is_pinned(#[case] key: &str, #[case] name: &str) {
    let (folder, pin) = pinning().await;
    let table = format!("\"{name}\"\n{key} = '{}'", Digest::of("another"));
    let change = |folder: &Folder| folder.replace(CONFIG, &format!("\"mine\"\n{pin}"), &table);
    assert_stops(folder, change, "`mine` does not have the pinned digests").await;
}

#[rstest]
#[tokio::test]
async fn a_mistake_that_withdraws_nothing_stops_nothing(#[values(1, 2, 3)] mistake: usize) {
    for folder in [trusting().await, pinning().await.0] {
        let rig = Rig::with(folder).await;
        rig.folder.append(CONFIG, MISTAKES[mistake]);
        assert_goes_on(&rig).await;
    }
}

#[tokio::test]
async fn policies_that_the_new_key_has_signed_outlast_the_old_key() {
    let rig = Rig::with(trusting().await).await;
    succeed(&rig.folder, "sign standard --settings standard.toml --key theirs").await;
    succeed(&rig.folder, "sign mine --key theirs").await;
    replace_the_key(&rig.folder);
    rig.folder.append(CONFIG, "[limts]");
    assert_goes_on(&rig).await;
}

#[tokio::test]
async fn a_withdrawn_policy_that_is_only_monitored_stops_alone() {
    let folder = trusting().await.and(CONFIG, "monitor = true");
    succeed(&folder, "sign standard --settings standard.toml --key theirs").await;
    let rig = Rig::with(folder).await;
    replace_the_key(&rig.folder);
    rig.gateway.reload().await.unwrap_err();
    assert_eq!(Vec::from_iter(rig.gateway.policies().into_iter().map(|it| it.name)), ["standard"]);
    assert_goes_on(&rig).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn files_that_keep_changing_do_not_put_off_a_withdrawal() {
    let rig = Rig::with(trusting().await).await;
    let (watched, settings) = (rig.gateway.clone(), rig.folder.path().join(SETTINGS));
    let churning = tokio::spawn(async move {
        for limit in 0.. {
            fs::write(&settings, format!("limit = {limit}")).unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    let watching = tokio::spawn(async move { watched.watch().await });
    remove_the_key(&rig.folder);
    eventually(async || rig.gateway.policies().is_empty().then_some(())).await;
    churning.abort();
    watching.abort();
}
