//! The store refuses a signature that is older than one it has loaded, or is another's.

use std::path::Path;

use countersign_review::check;

use super::set_ups::{SIGN, signed_desk};
use super::trusting::{CONFIG, assert_refused, trusting};
use super::*;
use crate::audit::listed;
use crate::audit::restoring::{back_up, restore};
use crate::desk::Desk;
use crate::rig::Rig;
use crate::state::execute;

/// Some files as they are now, to be put back later.
struct Saved(Vec<(&'static str, Vec<u8>)>);

impl Saved {
    fn of(folder: &Folder, names: &[&'static str]) -> Self {
        Self(names.iter().map(|it| (*it, fs::read(folder.path().join(it)).unwrap())).collect())
    }

    fn put_back(&self, folder: &Folder) {
        self.0.iter().for_each(|(name, bytes)| folder.write(name, bytes));
    }
}

/// A gateway that has loaded serial 1 and then, with a lower limit, serial 2. Also the first files.
async fn at_serial_two(folder: Folder, sign: &str, signature: &'static str) -> (Rig, Saved) {
    let first = Saved::of(&folder, &[SETTINGS, signature]);
    let rig = Rig::with(folder).await;
    rig.folder.replace(SETTINGS, "500", "50");
    assert_eq!(succeed(&rig.folder, sign).await["serial"], 2);
    rig.gateway.reload().await.unwrap();
    (rig, first)
}

async fn set_up_at_serial_two() -> (Rig, Saved) {
    at_serial_two(signed_desk().await, SIGN, "countersign.sig").await
}

/// Each change of a serial in the log, as `event place serial`.
async fn logged(rig: &Rig) -> Vec<String> {
    let entries = listed(rig, Default::default()).await;
    let line = |entry: &Value| {
        let (event, version) = (entry["event"].as_str()?, entry.get("signature")?);
        Some(format!("{event} {} {}", version["place"].as_str()?, version["serial"]))
    };
    entries.iter().filter_map(line).collect()
}

#[tokio::test]
async fn an_older_set_up_is_refused_until_the_operator_rolls_back() {
    let (rig, first) = set_up_at_serial_two().await;
    let second = rig.gateway.policies();
    first.put_back(&rig.folder);
    assert_refused(&rig, "the set-up has serial 1, which is older than `desk` serial 2").await;

    assert_eq!(rig.operator().await.roll_back_signatures().await.unwrap().len(), 1);
    rig.gateway.reload().await.unwrap();
    assert_ne!(rig.gateway.policies(), second);
    assert_eq!(rig.replica().await.unwrap().policies(), rig.gateway.policies());
    assert_eq!(
        logged(&rig).await,
        ["accept_signature set-up 1", "accept_signature set-up 2", "roll_back_signature set-up 1"]
    );
}

#[tokio::test]
async fn an_older_policy_is_refused_even_under_another_name() {
    let (rig, first) = at_serial_two(trusting().await, "sign mine --key ours", SIGNATURE).await;
    first.put_back(&rig.folder);
    assert_refused(&rig, "the policy mine has serial 1, which is older than `mine` serial 2").await;
    rig.folder.append(CONFIG, "name = 'fresh'");
    assert_refused(&rig, "the policy fresh has serial 1").await;
}

#[rstest]
#[case::the_same_serial("--serial 2", "has the same serial as, but other content than,")]
#[case::another_name("--name other --serial 9", "is signed as `other`, in the place of `desk`")]
#[tokio::test]
async fn another_set_up_cannot_take_the_place(#[case] flags: &str, #[case] words: &str) {
    let (rig, _) = set_up_at_serial_two().await;
    rig.folder.replace(SETTINGS, "50", "50000");
    succeed(&rig.folder, &format!("sign . --key ours {flags}")).await;
    assert_refused(&rig, words).await;
}

#[tokio::test]
async fn one_signed_policy_cannot_take_anothers_place() {
    let rig = Rig::with(trusting().await).await;
    rig.folder.write("lax/policy.wasm", crate::guests::allow_everything());
    succeed(&rig.folder, "sign lax --key ours --serial 9").await;
    fs::remove_dir_all(rig.folder.path().join("mine")).unwrap();
    fs::rename(rig.folder.path().join("lax"), rig.folder.path().join("mine")).unwrap();
    assert_refused(&rig, "the policy mine is signed as `lax`, in the place of `mine`").await;
}

#[tokio::test]
async fn deleting_a_set_ups_signature_does_not_fall_back_on_its_policies_own() {
    let folder = trusting().await;
    succeed(&folder, SIGN).await;
    let rig = Rig::with(folder).await;
    fs::remove_file(rig.folder.path().join("countersign.sig")).unwrap();
    assert_refused(&rig, "the set-up has no signature with a serial").await;
}

#[tokio::test]
async fn a_serial_that_one_replica_loaded_binds_the_others() {
    let rig = Rig::with(signed_desk().await).await;
    let first = Saved::of(&rig.folder, &["countersign.sig"]);
    succeed(&rig.folder, &format!("{SIGN} --serial 7")).await;
    rig.replica().await.unwrap();
    first.put_back(&rig.folder);
    assert_refused(&rig, "older than `desk` serial 7").await;
}

#[tokio::test]
async fn commands_that_serve_nobody_refuse_an_older_serial_and_raise_none() {
    let (rig, first) = set_up_at_serial_two().await;
    let second = Saved::of(&rig.folder, &["countersign.sig"]);
    let builder = || rig.folder.builder().unwrap().application(Desk::new());
    succeed(&rig.folder, &format!("{SIGN} --serial 7")).await;
    let tryout = countersign_review::CheckOptions { person: "ann".into(), given: [].into() };
    check(builder(), Some(tryout)).await.unwrap();
    builder().without_its_host().open().await.unwrap();
    second.put_back(&rig.folder);
    rig.gateway.reload().await.unwrap();

    first.put_back(&rig.folder);
    let checked = check(builder(), None).await.map(drop);
    for outcome in [checked, builder().without_its_host().open().await.map(drop)] {
        assert!(outcome.unwrap_err().to_string().contains("older than `desk` serial 2"));
    }
}

#[tokio::test]
async fn a_monitored_candidate_does_not_outdate_the_policy_in_force() {
    let folder = trusting().await.with("next/policy.wasm", crate::guests::allow_everything());
    succeed(&folder, "sign next --key ours --name mine --serial 2").await;
    let candidate = "[[policy]]\nfolder = 'next'\nname = 'mine'\nmonitor = true";
    let rig = Rig::with(folder.and(CONFIG, candidate)).await;
    assert_eq!(rig.replica().await.unwrap().policies().len(), 3);
}

#[tokio::test]
async fn restoring_the_database_does_not_bring_an_older_serial_back() {
    let folder = signed_desk().await;
    let first = Saved::of(&folder, &["countersign.sig"]);
    let rig = Rig::with(folder).await;
    back_up(&rig.folder).await;
    succeed(&rig.folder, &format!("{SIGN} --serial 2")).await;
    rig.gateway.reload().await.unwrap();
    restore(&rig.folder).await;
    first.put_back(&rig.folder);
    assert_refused(&rig, "older than `desk` serial 2").await;
}

#[tokio::test]
async fn a_damaged_serial_refuses_every_load_until_the_operator_rolls_back() {
    let rig = Rig::with(signed_desk().await).await;
    execute(&rig.folder, "UPDATE signatures SET content = 'x'").await;
    assert_refused(&rig, "`signatures` is damaged").await;
    rig.operator().await.roll_back_signatures().await.unwrap();
    rig.gateway.reload().await.unwrap();
}

#[tokio::test]
async fn rolling_back_takes_a_trusted_signature() {
    let (rig, _) = set_up_at_serial_two().await;
    rig.folder.replace(SETTINGS, "50", "50000");
    let error = rig.operator().await.roll_back_signatures().await.unwrap_err();
    assert!(error.to_string().contains("differs from what was signed"), "{error}");
}

/// OpenSSL made this one, over a component of an earlier release.
const FORMAT_1: &str = r#"
component = "sha256:d8330a24a0f1f81f9d1afb4a105ba7e344f7a228b1d5a4ee061819a905b81660"
settings = "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"

[[signature]]
key = "ed25519:Z8l9qVu14OSLvdW1lqFN+Cj7X1iX4yKM1B74cyM+D9w="
value = "6CdMUxlGx5RE9roWDuL7wlCEdfxRI81GsssPsDVaDItWXAC0gsaco12BYDkfDq2qdibmNRdWhrazpMRbNGvoAw=="
"#;

async fn with_format_1() -> Rig {
    let released = "../../tests/releases/0007/refund-policy/policy.wasm";
    let component = fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(released)).unwrap();
    let folder = trusting().await.with("old.wasm", component).with("old.sig", FORMAT_1);
    let key = FORMAT_1.lines().find_map(|line| line.strip_prefix("key = ")).unwrap();
    folder.replace(CONFIG, "keys = [", &format!("keys = [{key}, "));
    Rig::with(folder.and(CONFIG, "[[policy]]\nfile = 'old.wasm'")).await
}

#[tokio::test]
async fn format_1_loads_as_the_lowest_serial() {
    let rig = with_format_1().await;
    rig.gateway.reload().await.unwrap();

    assert_eq!(succeed(&rig.folder, "sign old.wasm --key ours").await["serial"], 1);
    rig.gateway.reload().await.unwrap();
    rig.folder.write("old.sig", FORMAT_1);
    assert_refused(&rig, "the policy old has no signature with a serial").await;

    rig.operator().await.roll_back_signatures().await.unwrap();
    rig.gateway.reload().await.unwrap();
}

#[tokio::test]
async fn format_1_does_not_come_back_under_another_name() {
    let rig = with_format_1().await;
    succeed(&rig.folder, "sign old.wasm --key ours").await;
    rig.gateway.reload().await.unwrap();

    rig.folder.write("old.sig", FORMAT_1);
    rig.folder.append(CONFIG, "name = 'fresh'");
    assert_refused(&rig, "the policy fresh has no signature with a serial").await;

    rig.operator().await.roll_back_signatures().await.unwrap();
    rig.gateway.reload().await.unwrap();
}

#[tokio::test]
async fn an_older_policy_does_not_come_back_under_its_former_name() {
    let folder = trusting().await;
    let first = Saved::of(&folder, &[CONFIG, SETTINGS, SIGNATURE]);
    let rig = Rig::with(folder).await;
    rig.folder.append(CONFIG, "name = 'renamed'");
    rig.folder.replace(SETTINGS, "500", "50");
    succeed(&rig.folder, "sign mine --key ours").await;
    rig.gateway.reload().await.unwrap();

    first.put_back(&rig.folder);
    assert_refused(&rig, "the policy mine has serial 1, which is older than `mine` serial 2").await;

    rig.operator().await.roll_back_signatures().await.unwrap();
    rig.gateway.reload().await.unwrap();
}
