//! One signature over a whole set-up.

use super::trusting::{CONFIG, assert_refused, trusting};
use super::withdrawing::assert_stops;
use super::*;
use crate::desk::Desk;
use crate::rig::{Rig, eventually};

pub const SIGN: &str = "sign . --key ours --name desk";

const CONNECTOR: &str = r#"
[whoami]
get = "/me"
id = "id"
name = "name"

[entities.ticket]
get = "/tickets/{id}"
url = "/tickets/{id}"
fields = { title = "title", state = "state", queue = "queue", cost = "cost", email = "email" }
"#;

const APPLICATION: &str = "[application]\nconnector = 'connector.toml'\nurl_env = 'DESK_URL'\n";

/// A set-up with every kind of part, signed by `ours`. None of its variables is set.
async fn signed() -> Folder {
    let config = format!(
        "public_url = 'https://one.example'\nkey_env = 'STORE_KEY'\n{APPLICATION}\n\
         [observer]\nname = 'mirror'\nconnector = 'observer.toml'\nurl = 'https://mirror.example'\n\
         token_env = 'MIRROR_TOKEN'\n\
         [facts]\nroles = 'configuration'\n[people.7]\nroles = ['support']\n\
         [profiles.night]\nlike = 'investigation'\n\
         [budgets.calls]\ncounts = 'calls'\nlimit = 10\nwindow = '1d'\n\
         [notify]\nurl = 'https://hooks.example/a'\nsecret_env = 'NOTIFY_SECRET'\n\
         [conversation]\ntools = ['read_resource']\nresources = 'handbook'\n\
         [[policy]]\nbuiltin = 'read-only'\n[[policy]]\nfolder = 'mine'\n"
    );
    let folder = Folder::empty().with(CONFIG, config).with("handbook/a.md", "A");
    let folder = folder.with("connector.toml", CONNECTOR).with("observer.toml", CONNECTOR);
    let folder = with_policy_and_keys(folder).await;
    succeed(&folder, "sign . --key ours").await;
    folder
}

/// The desk's set-up with a connector, and no signature yet.
async fn unsigned_desk() -> Folder {
    let folder = with_policy_and_keys(Folder::standard()).await.with("connector.toml", CONNECTOR);
    folder.and(CONFIG, &format!("{APPLICATION}[[policy]]\nfolder = 'mine'"))
}

/// The same, signed as a whole by the one trusted key.
pub async fn signed_desk() -> Folder {
    let folder = unsigned_desk().await;
    succeed(&folder, SIGN).await;
    let trust = format!("[trust]\nkeys = [\"{}\"]", text(&folder, "ours.pub"));
    folder.and(CONFIG, &trust)
}

#[tokio::test]
async fn a_change_to_any_part_of_a_set_up_is_named() {
    let folder = signed().await;
    let (mine, list) = ("[[policy]]\nfolder = 'mine'\n", "list of policies");
    for (file, from, to, part) in [
        (CONFIG, "[[policy]]\nbuiltin = 'read-only'\n", "", "policy read-only component"),
        (CONFIG, mine, &*format!("{mine}monitor = true"), "monitored policy mine settings"),
        (CONFIG, mine, &*format!("{mine}limits.fuel = 9"), list),
        (CONFIG, mine, &*format!("{mine}name = 'other'"), list),
        (SETTINGS, "500", "501", "policy mine settings"),
        ("connector.toml", "= \"title\"", "= \"salary\"", "connector"),
        ("observer.toml", "/tickets/", "/copies/", "observer connector"),
        (CONFIG, "'support'", "'finance'", "configuration people"),
        (CONFIG, "'investigation'", "'interactive'", "configuration profiles"),
        (CONFIG, "limit = 10", "limit = 11", "configuration budgets"),
        (CONFIG, "'handbook'", "'.'", "configuration conversation"),
        (CONFIG, "url_env = 'DESK_URL'", "account = 'shared'", "configuration application"),
        (CONFIG, "[facts]", "[limits]\ncard_records = 9999\n[facts]", "configuration limits"),
        (CONFIG, "public_url", "typed_tools = true\npublic_url", "configuration typed_tools"),
        (CONFIG, "[facts]", "[limits]\napproval_seconds = 1\n[facts]", "configuration limits"),
        (CONFIG, "[notify]", "[notify]\npeople.7 = 'eve'", "configuration notify"),
        (CONFIG, "public_url", "state = 'shipped'\npublic_url", "configuration state"),
        (CONFIG, "STORE_KEY", "OTHER_KEY", "configuration key_env"),
        (CONFIG, "MIRROR_TOKEN", "STORE_KEY", "configuration observer"),
        (CONFIG, "NOTIFY_SECRET", "STORE_KEY", "configuration notify"),
        (CONFIG, "url_env = 'DESK_URL'", "url = 'https://a.example'", "configuration application"),
    ] {
        let before = fs::read(folder.path().join(file)).unwrap();
        folder.replace(file, from, to);
        let (code, found) = report(&folder, "verify . --key ours.pub").await;
        assert_eq!((code, &found["reason"]), (1, &json!("other_parts")), "{part}: {found}");
        assert!(found["differing"].as_array().unwrap().contains(&part.into()), "{part}: {found}");
        folder.write(file, before);
    }
    succeed(&folder, "verify . --key ours.pub").await;

    folder.write(COMPONENT, guest().rule("other").build());
    let said = policy(&folder, "verify . --key ours.pub").await.stdout;
    assert!(said.contains("differs from what was signed, in: policy mine component\n"), "{said}");
}

#[tokio::test]
async fn a_set_ups_signature_outlasts_new_addresses_paths_and_layout() {
    let folder = signed().await;
    fs::rename(folder.path().join("connector.toml"), folder.path().join("shop.toml")).unwrap();
    folder.replace(
        "shop.toml",
        "id = \"id\"\nname = \"name\"",
        "name = 'name'\nid\t= 'id' # Ours.",
    );
    folder.write(
        "shop.toml",
        format!("\u{FEFF}{}", text(&folder, "shop.toml").replace('\n', "\r\n")),
    );
    for (from, to) in [
        ("'connector.toml'", "'shop.toml'"),
        ("mirror.example'", "copy.example'\nca_file = 'ca.pem'"),
        ("hooks.example/a'", "hooks.example/b'\nca_file = 'ca.pem'"),
        ("url_env = 'DESK_URL'", "url_env = 'DESK_URL'\nlink_url = 'https://desk.example'"),
        ("one.example", "two.example"),
        ("counts = 'calls'\nlimit = 10", "limit = 10 # Agreed.\ncounts = \"calls\""),
        ("folder = 'mine'", "file = 'mine/policy.wasm'\nsettings = 'mine/settings.toml'"),
        ("[facts]", "[trust]\nkeys = []\n[facts]"),
    ] {
        folder.replace(CONFIG, from, to);
    }
    assert_eq!(succeed(&folder, "verify countersign.toml --key ours.pub").await["serial"], 1);
}

#[tokio::test]
async fn a_database_can_move_but_cannot_be_added() {
    let folder = signed().await.on(crate::postgres::Engine::Sqlite);
    succeed(&folder, "sign . --key ours").await;

    folder.replace(CONFIG, "public_url", "database = 'postgres://one.example/store'\npublic_url");
    let found = report(&folder, "verify . --key ours.pub").await.1;
    assert_eq!(found["differing"], json!(["configuration database"]));

    succeed(&folder, "sign . --key ours").await;
    folder.replace(CONFIG, "postgres://one", "postgres://two");
    succeed(&folder, "verify . --key ours.pub").await;
}

#[tokio::test]
async fn the_name_stays_and_the_serial_rises_with_each_change() {
    let folder = signed().await;
    let sign = async |flags: &str| {
        let signed = succeed(&folder, &format!("sign . --key {flags}")).await;
        format!("{} {}", signed["name"].as_str().unwrap(), signed["serial"])
    };
    let own = folder.path().file_name().unwrap().to_str().unwrap();
    assert_eq!(sign("theirs").await, format!("{own} 1"));
    succeed(&folder, "verify . --key ours.pub").await;
    assert_eq!(sign("ours --name shop --serial 40").await, "shop 40");
    folder.replace(SETTINGS, "500", "50");
    assert_eq!(sign("ours").await, "shop 41");

    let signature = text(&folder, "countersign.sig");
    for (from, to) in [("serial = 41", "serial = 42"), ("\"shop\"", "\"bank\"")] {
        folder.write("countersign.sig", signature.replace(from, to));
        assert_eq!(report(&folder, "verify . --key ours.pub").await.1["reason"], "invalid");
    }
    succeed(&folder, "sign mine --key ours").await;
    folder.write("countersign.sig", text(&folder, SIGNATURE));
    assert_eq!(report(&folder, "verify . --key ours.pub").await.1["reason"], "other_kind");
    policy(&folder, "sign . --key ours --name a\nb").await.assert_failed(2, "visible characters");
    policy(&folder, "sign . --key ours --serial 0").await.assert_failed(2, "--serial");
}

#[tokio::test]
async fn a_set_up_that_would_not_load_is_not_signed() {
    let folder = signed().await;
    let before = text(&folder, "countersign.sig");
    folder.write(SETTINGS, "limit = 'high'");
    policy(&folder, SIGN).await.assert_failed(2, "settings.toml:1");
    folder.append("connector.toml", "feilds.body = 'body'");
    policy(&folder, SIGN).await.assert_failed(2, "feilds");
    assert_eq!(text(&folder, "countersign.sig"), before);
}

#[tokio::test]
async fn a_connector_that_no_signature_covers_is_refused_with_the_command_that_signs_it() {
    let folder = trusting().await.with("connector.toml", CONNECTOR).and(CONFIG, APPLICATION);
    let opened = folder.builder().unwrap().application(Desk::new()).open().await;
    let error = opened.unwrap_err().to_string();
    assert!(error.contains("no signature covers the connector"), "{error}");

    let command = error.rsplit('`').nth(1).unwrap().replace("PRIVATE_KEY_FILE", "ours");
    succeed(&folder, command.strip_prefix("countersign policy ").unwrap()).await;
    assert_eq!(Rig::with(folder).await.gateway.policies().len(), 2);
}

#[rstest]
#[case::the_connector("connector.toml", "= \"title\"", "= \"salary\"", "in: connector")]
#[case::a_policy_is_removed(CONFIG, "[[policy]]\nfolder = 'mine'", "", "in: list of policies")]
#[case::settings(SETTINGS, "500", "50000", "in: policy mine settings")]
#[tokio::test]
async fn a_set_up_that_differs_from_its_signature_is_refused_at_a_start_and_at_a_reload(
    #[case] file: &str,
    #[case] from: &str,
    #[case] to: &str,
    #[case] words: &str,
) {
    let rig = Rig::with(signed_desk().await).await;
    rig.folder.replace(file, from, to);
    assert_refused(&rig, words).await;
}

#[tokio::test]
async fn new_policies_are_not_loaded_beside_a_connector_that_they_were_not_signed_with() {
    let mut rig = Rig::with(signed_desk().await).await;
    let before = rig.gateway.policies();
    rig.folder.replace(SETTINGS, "500", "50000");
    rig.folder.replace("connector.toml", "= \"title\"", "= \"summary\"");
    succeed(&rig.folder, SIGN).await;

    let error = rig.gateway.reload().await.unwrap_err();
    assert!(error.to_string().contains("takes a restart"), "{error}");
    assert_eq!(rig.gateway.policies(), before);
    rig.restart().await;
    assert_ne!(rig.gateway.policies(), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_set_ups_signature_that_arrives_last_sets_off_the_reload() {
    let rig = Rig::with(signed_desk().await).await;
    let (watched, operator) = (rig.gateway.clone(), rig.operator().await);
    let before = rig.gateway.policies();
    let watching = tokio::spawn(async move { watched.watch().await });
    rig.folder.replace(SETTINGS, "500", "600");
    eventually(async || operator.status().await.unwrap()?.problem).await;
    succeed(&rig.folder, SIGN).await;
    eventually(async || (rig.gateway.policies() != before).then_some(())).await;
    watching.abort();
}

#[tokio::test]
async fn a_set_up_whose_key_was_withdrawn_stops_granting() {
    let change = |folder: &Folder| {
        folder.replace(CONFIG, &text(folder, "ours.pub"), &text(folder, "theirs.pub"));
    };
    assert_stops(signed_desk().await, change, "is not signed by a trusted key").await;
}

#[tokio::test]
async fn signed_policies_do_not_keep_an_unsigned_connector_running_once_keys_are_trusted() {
    let folder = unsigned_desk().await;
    succeed(&folder, "sign standard --settings standard.toml --key ours").await;
    succeed(&folder, "sign mine --key ours").await;
    let trust = format!("[trust]\nkeys = ['{}']", text(&folder, "ours.pub"));
    assert_stops(folder, |it: &Folder| it.append(CONFIG, &trust), "by a trusted key").await;
}

#[tokio::test]
async fn a_set_up_that_the_new_key_has_signed_outlasts_the_old_key() {
    let rig = Rig::with(signed_desk().await).await;
    succeed(&rig.folder, "sign . --key theirs").await;
    rig.folder.replace(CONFIG, &text(&rig.folder, "ours.pub"), &text(&rig.folder, "theirs.pub"));
    rig.gateway.reload().await.unwrap();
    assert_eq!(rig.ann.call("list_tickets", json!({})).await.code(), None);
}

#[tokio::test]
async fn keys_from_outside_the_file_hold_at_each_reload() {
    let folder = signed_desk().await;
    let mut builder = folder.builder().unwrap().application(Desk::new());
    builder.config = builder.config.with_trusted_keys([folder.path().join("ours.pub")]).unwrap();
    let gateway = builder.open().await.unwrap();
    let before = gateway.policies();

    folder.replace(CONFIG, &text(&folder, "ours.pub"), &text(&folder, "theirs.pub"));
    folder.replace(SETTINGS, "500", "50000");
    succeed(&folder, "sign . --key theirs").await;
    let error = gateway.reload().await.unwrap_err();
    assert!(error.to_string().contains("not signed by a trusted key"), "{error}");
    assert_eq!(gateway.policies(), before);
}

#[tokio::test]
async fn whoever_edits_the_file_can_neither_remove_outside_keys_nor_add_their_own() {
    let folder = signed().await;
    let run = async |words: &str, variable: Option<&str>| {
        let mut command = countersign(&folder, &Vec::from_iter(words.split(' ')));
        command.envs(variable.map(|keys| ("COUNTERSIGN_TRUSTED_KEYS", keys)));
        finish(command.spawn().unwrap(), "").await
    };
    let both = format!("theirs.pub, {}", text(&folder, "ours.pub"));
    assert_eq!(run("check", Some(both.as_str())).await.code, 0);
    run("check", Some(" ")).await.assert_failed(2, "names no key");

    folder.replace(SETTINGS, "500", "50000");
    assert_eq!(run("check", None).await.code, 0);
    run("check", Some("ours.pub")).await.assert_failed(2, "differs from what was signed");
    folder.append(CONFIG, &format!("[trust]\nkeys = ['{}']", text(&folder, "theirs.pub")));
    succeed(&folder, "sign . --key theirs").await;
    run("check", Some("ours.pub")).await.assert_failed(2, "not signed by a trusted key");
    run("check --trust ours.pub", None).await.assert_failed(2, "not signed by a trusted key");
}
