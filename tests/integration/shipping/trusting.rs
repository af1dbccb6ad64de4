//! A gateway loads only what its configuration pins, or what a key that it trusts has signed.

use countersign_gateway::application::Catalog;

use super::*;
use crate::desk::Desk;
use crate::guests;
use crate::rig::{Rig, eventually};

pub const CONFIG: &str = "countersign.toml";

/// `standard` and `mine`, both signed by the one trusted key. `mine` is the file's last table.
pub async fn trusting() -> Folder {
    let folder = with_policy_and_keys(Folder::standard()).await;
    succeed(&folder, "sign standard --settings standard.toml --key ours").await;
    succeed(&folder, "sign mine --key ours").await;
    let key = text(&folder, "ours.pub");
    folder.and(CONFIG, &format!("[trust]\nkeys = [\"{key}\"]\n[[policy]]\nfolder = \"mine\""))
}

/// A reload and a start both fail with `words`, and the former set still lets a read through.
pub async fn assert_refused(rig: &Rig, words: &str) {
    let before = rig.gateway.policies();
    let (reload, start) = (rig.gateway.reload().await.err(), rig.replica().await.err());
    for error in [reload, start] {
        let error = error.expect("it was loaded").to_string();
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(rig.gateway.policies(), before);
    assert_eq!(rig.ann.call("list_tickets", json!({})).await.code(), None);
    assert!(rig.desk.was_touched());
}

#[rstest]
#[case::settings(|it: &Folder| it.replace(SETTINGS, "500", "50000"), "`mine` was signed with other settings")]
#[case::component(
    |it: &Folder| it.write(COMPONENT, guests::refusing_call_check("no")),
    "`mine` is not the component that was signed"
)]
#[case::before_it_is_compiled(|it: &Folder| it.write(COMPONENT, "junk"), "`mine` is not the component that was signed")]
#[case::no_signature(|it: &Folder| fs::remove_file(it.path().join(SIGNATURE)).unwrap(), "`mine` is not signed")]
#[case::a_damaged_signature(|it: &Folder| it.write(SIGNATURE, ""), "is not a policy's signature")]
#[case::a_monitored_policy(
    |it: &Folder| {
        it.write("next.wasm", guests::allow_everything());
        it.append(CONFIG, "[[policy]]\nfile = \"next.wasm\"\nmonitor = true");
    },
    "`next` is not signed"
)]
#[case::a_built_in_policys_settings(
    |it: &Folder| it.replace("standard.toml", "\"close_tickets\", ", ""),
    "`standard` was signed with other settings"
)]
#[tokio::test]
async fn what_no_trusted_key_signed_is_refused_at_a_start_and_at_a_reload(
    #[case] change: fn(&Folder),
    #[case] words: &str,
) {
    let rig = Rig::with(trusting().await).await;
    change(&rig.folder);
    assert_refused(&rig, words).await;
}

/// Why a gateway does not start from `folder`.
async fn refusal(folder: &Folder) -> String {
    let opened = folder.builder().unwrap().application(Desk::new()).open().await;
    opened.expect_err("it started").to_string()
}

#[rstest]
#[tokio::test]
async fn a_pin_of_another_build_of_a_built_in_policy_stops_the_start_with_the_command_that_renews_it(
    #[files("../../tests/releases/*/builtins")] listing: std::path::PathBuf,
) {
    for (digest, name) in
        fs::read_to_string(listing).unwrap().lines().flat_map(|it| it.split_once(' '))
    {
        let pin = format!("digest = 'sha256:{digest}'");
        let folder = Folder::empty()
            .with(CONFIG, format!("[[policy]]\r\nbuiltin = '{name}'\r\n{pin} # Kept."));
        let embedded = Digest::of(countersign_sandbox::builtin(name).unwrap());
        if embedded.hex() != digest {
            let error = refusal(&folder).await;
            let command = error.rsplit('`').nth(1).unwrap();
            let renewed = text(&folder, CONFIG).replace(&pin, &format!("digest = \"{embedded}\""));
            succeed(&folder, command.strip_prefix("countersign policy ").unwrap()).await;
            assert_eq!(text(&folder, CONFIG), renewed);
        }
        assert_eq!(Rig::with(folder).await.gateway.policies()[0].component, embedded);
    }
}

#[rstest]
#[case::as_signed("")]
#[case::with_changed_settings("\"close_tickets\", ")]
#[tokio::test]
async fn a_signature_of_another_build_stops_the_start_with_the_command_that_renews_it(
    #[case] removed: &str,
) {
    let folder = trusting().await;
    let settings: toml::Table = text(&folder, "standard.toml").parse().unwrap();
    let keys = Value::from_iter(settings.keys().map(|key| (key.clone(), json!({}))));
    let other = Guest::new().schema(&json!({"properties": keys}).to_string()).call_check(ALLOW);
    folder.write("other.wasm", other.build());
    let sign = "sign other.wasm --settings standard.toml --signature standard.sig --key ours";
    succeed(&folder, sign).await;
    folder.replace("standard.toml", removed, "");

    let error = refusal(&folder).await;
    assert_eq!(error.contains("review them first"), !removed.is_empty(), "{error}");
    let command = error.rsplit('`').nth(1).unwrap().replace("PRIVATE_KEY_FILE", "ours");
    let words = shlex::split(command.strip_prefix("countersign ").unwrap()).unwrap();
    let words = Vec::from_iter(words.iter().map(String::as_str));
    assert_eq!(finish(countersign(&folder, &words).spawn().unwrap(), "").await.code, 0);

    let embedded = Digest::of(countersign_sandbox::builtin("standard").unwrap());
    assert_eq!(Rig::with(folder).await.gateway.policies()[0].component, embedded);
}

#[tokio::test]
async fn a_built_in_policy_without_settings_needs_no_signature() {
    let rig = Rig::with(trusting().await.and(CONFIG, "[[policy]]\nbuiltin = \"read-only\"")).await;
    assert_eq!(rig.gateway.policies().len(), 3);
}

#[rstest]
#[case::beside_the_component("", "")]
#[case::where_the_table_says("signature = \"live.sig\"", " --signature live.sig")]
#[tokio::test(flavor = "multi_thread")]
async fn a_signature_that_arrives_last_sets_off_the_reload(#[case] key: &str, #[case] flag: &str) {
    let (folder, sign) = (trusting().await.and(CONFIG, key), format!("sign mine --key ours{flag}"));
    succeed(&folder, &sign).await;
    let rig = Rig::with(folder).await;
    let (watched, operator) = (rig.gateway.clone(), rig.operator().await);
    let watching = tokio::spawn(async move { watched.watch().await });

    rig.folder.replace(SETTINGS, "500", "600");
    eventually(async || operator.status().await.unwrap()?.problem).await;
    let signed = succeed(&rig.folder, &sign).await;

    let in_force =
        || rig.gateway.policies().into_iter().find(|it| json!(it.settings) == signed["settings"]);
    eventually(async || in_force()).await;
    watching.abort();
}

#[rstest]
#[case::component(COMPONENT, guest().rule("other").build().to_vec(), "does not have the pinned component")]
#[case::settings(SETTINGS, b"limit = 50000".to_vec(), "does not have the pinned settings")]
#[tokio::test]
async fn only_the_pinned_digests_are_loaded(
    #[case] file: &str,
    #[case] content: Vec<u8>,
    #[case] words: &str,
    #[values(false, true)] monitor: bool,
) {
    let folder = with_policy_and_keys(Folder::standard()).await;
    let found = succeed(&folder, "inspect mine").await;
    let pins = format!("digest = {}\nsettings_digest = {}", found["digest"], found["settings"]);
    let table = format!("[[policy]]\nfolder = \"mine\"\nmonitor = {monitor}\n{pins}");
    let rig = Rig::with(folder.and(CONFIG, &table)).await;

    rig.folder.write(file, content);
    assert_refused(&rig, words).await;
}

#[rstest]
#[case::a_signature_that_nothing_checks("signature = \"a.sig\"", "would not be checked")]
#[case::a_short_digest("digest = \"sha256:ab\"", "64 hexadecimal digits")]
#[case::a_key_of_another_kind("[trust]\nkeys = [\"ssh-rsa AAAA\"]", "a public key is `ed25519:`")]
#[case::a_misspelt_key("[trust]\nkey = []", "unknown field `key`")]
#[tokio::test]
async fn a_mistake_in_what_is_trusted_is_refused(#[case] lines: &str, #[case] words: &str) {
    let rig = Rig::start().await;
    rig.folder.append(CONFIG, &format!("[[policy]]\nbuiltin = \"read-only\"\n{lines}"));
    assert_refused(&rig, words).await;
}

#[tokio::test]
async fn a_change_can_be_reviewed_before_it_is_signed() {
    let (old, new) = (trusting().await, trusting().await);
    new.replace(SETTINGS, "500", "50000");
    new.write(
        "catalog.json",
        json!({"countersign_catalog": 1, "people": {}, "catalog": Catalog::default()}).to_string(),
    );
    let old = old.path().join(CONFIG);
    let ended =
        policy(&new, &format!("diff {} {CONFIG} --catalog catalog.json", old.display())).await;
    assert!(ended.code == 1 && ended.stdout.contains("50000"), "{ended:?}");
}
