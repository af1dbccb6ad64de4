//! `countersign policy keygen`, `sign` and `verify`

use super::*;

async fn signed() -> Folder {
    let folder = with_policy_and_keys(Folder::empty()).await;
    succeed(&folder, "sign mine --key ours").await;
    folder
}

#[tokio::test]
async fn a_signature_outlasts_a_new_layout_of_the_same_settings() {
    let folder = signed().await;
    folder.write(SETTINGS, "\u{FEFF}# Agreed with finance.\r\nunit = 'EUR'\r\nlimit\t= 500\r\n");
    folder.replace(SIGNATURE, "\n", "\r\n");
    let key = text(&folder, "ours.pub");

    let report = succeed(&folder, &format!("verify mine --key theirs.pub --key {key}")).await;

    assert_eq!((&report["verified"], &report["key"]), (&json!(true), &json!(key)));
    assert_eq!(report["component"], json!(Digest::of(guest().build())));
    assert_eq!(report["settings"], json!(Digest::of(r#"{"limit":500,"unit":"EUR"}"#)));
}

fn raise_the_limit(folder: &Folder) {
    folder.replace(SETTINGS, "500", "50000");
}

fn raise_the_limit_and_mend_the_digest(folder: &Folder) {
    raise_the_limit(folder);
    let [old, new] = [500, 50000].map(|it| Digest::of_json(&json!({"limit": it, "unit": "EUR"})));
    folder.replace(SIGNATURE, &old.hex(), &new.hex());
}

fn swap_the_component(folder: &Folder) {
    folder.write(COMPONENT, guest().rule("other").build());
}

fn swap_the_component_and_mend_the_digest(folder: &Folder) {
    swap_the_component(folder);
    let [old, new] = [guest(), guest().rule("other")].map(|it| Digest::of(it.build()));
    folder.replace(SIGNATURE, &old.hex(), &new.hex());
}

#[rstest]
#[case(raise_the_limit, "other_settings")]
#[case(raise_the_limit_and_mend_the_digest, "invalid")]
#[case(swap_the_component, "other_component")]
#[case(swap_the_component_and_mend_the_digest, "invalid")]
#[case(|it: &Folder| fs::remove_file(it.path().join(SETTINGS)).unwrap(), "other_settings")]
#[case(|it: &Folder| fs::remove_file(it.path().join(SIGNATURE)).unwrap(), "unsigned")]
#[case(|it: &Folder| it.write("ours.pub", text(it, "theirs.pub")), "untrusted_key")]
#[tokio::test]
async fn a_change_after_signing_is_named(#[case] change: fn(&Folder), #[case] reason: &str) {
    let folder = signed().await;
    change(&folder);
    let (code, report) = report(&folder, "verify mine --key ours.pub").await;
    assert_eq!((code, &report["verified"], &report["reason"]), (1, &json!(false), &json!(reason)));
}

#[tokio::test]
async fn another_keys_signature_stays_for_as_long_as_it_is_true() {
    let folder = signed().await;
    succeed(&folder, "sign mine --key theirs").await;
    succeed(&folder, "sign mine --key theirs").await;
    succeed(&folder, "verify mine --key ours.pub").await;
    assert_eq!(text(&folder, SIGNATURE).matches("[[signature]]").count(), 2);

    raise_the_limit(&folder);
    succeed(&folder, "sign mine --key theirs").await;
    assert_eq!(report(&folder, "verify mine --key ours.pub").await.1["reason"], "untrusted_key");
}

#[tokio::test]
async fn settings_that_would_be_refused_are_not_signed() {
    let folder = signed().await.with(SETTINGS, "limit = \"high\"");
    let before = text(&folder, SIGNATURE);
    policy(&folder, "sign mine --key ours").await.assert_failed(2, "settings.toml:1");
    assert_eq!(text(&folder, SIGNATURE), before);
}

#[tokio::test]
async fn a_private_key_is_its_owners_alone_and_is_neither_overwritten_nor_shown() {
    let folder = signed().await.with("next.pub", "notes");
    let key = text(&folder, "ours");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&folder.path().join("ours").metadata().unwrap())
            & 0o777,
        0o600
    );

    for (mistake, words) in [
        ("keygen ours", "already exists"),
        ("keygen next", "next.pub: already exists"),
        ("sign mine --key ours --signature ours", "is not a policy's signature"),
        ("sign mine --key ours.pub", "is not an Ed25519 private key"),
        ("verify mine --key ours", "a public key is `ed25519:`"),
    ] {
        let ended = policy(&folder, mistake).await;
        ended.assert_failed(2, words);
        assert!(!ended.stderr.contains(key.lines().nth(1).unwrap()), "{ended:?}");
    }
    assert_eq!((text(&folder, "ours"), text(&folder, "next.pub")), (key, "notes".into()));
    assert!(!folder.path().join("next").exists());
}

/// Signatures outlive releases, so the signed message never changes. OpenSSL made this one.
#[tokio::test]
async fn a_signature_from_another_implementation_verifies() {
    let signature = r#"
component = "sha256:24eaf3439a60c96764c4f2c92a0a81b52bd4fe5d5b91f090184a0f6486b1bf29"
settings = "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"

[[signature]]
key = "ed25519:ZgsyWfDn0ksqPiChEi6cQmB94WBnrUdPefyADkuZT1U="
value = "YtQo7I7qJu+E2mIYPMxBF87GJc0VMyFlKD5sewof+9a9B5YFJOzCsKrbsCZ3ASCfDyaifatbxTvB6uO2N+LMCA=="
"#;
    let folder = Folder::empty().with(COMPONENT, b"\0asm\x0d\0\x01\0").with(SIGNATURE, signature);
    succeed(&folder, "verify mine --key ed25519:ZgsyWfDn0ksqPiChEi6cQmB94WBnrUdPefyADkuZT1U=")
        .await;
}
