//! Passkeys over REST, and on the pages as their script uses them.

use serde_json::{Value, json};

use super::{Device, code_for, enrolled};
use crate::audit::{back_up, restore, verify};
use crate::pages::{Browser, assert_reads};
use crate::server::{Served, send};
use crate::state::database;

#[tokio::test]
async fn a_passkey_is_enrolled_used_and_removed_over_rest() {
    let served = Served::start().await;
    let (card, mut device) = (served.card().await, Device::at(&served.gateway));
    let post = async |path: &str, body: Value| {
        let request = served.post(&format!("/v1/{path}")).bearer_auth(&served.ann.person_token);
        let reply = send(request.json(&body)).await;
        (reply.status, reply.json())
    };
    let failure =
        |(status, body): (u16, Value)| format!("{status} {}", body["code"].as_str().unwrap());
    let code = code_for(&served, "ann").await;
    let as_assistant =
        served.post("/v1/passkeys/challenge").bearer_auth(&served.ann.assistant_token);
    assert_eq!(send(as_assistant.json(&json!({"code": code}))).await.status, 401);

    let new =
        device.create(&post("passkeys/challenge", json!({"code": code})).await.1["publicKey"]);
    let alone = post("passkeys", json!({"name": "Key", "registration": new})).await;
    assert_eq!(failure(alone), "403 passkey_required");
    let (_, list) =
        post("passkeys", json!({"name": "Key", "registration": new, "code": code})).await;
    assert_eq!([&list["required"], &list["passkeys"][0]["name"]], [&json!(true), &json!("Key")]);

    let (confirm, mut body) =
        (format!("cards/{}/confirm", card.id), json!({"digest": card.digest}));
    assert_eq!(failure(post(&confirm, body.clone()).await), "403 passkey_required");
    let wrong = post(&format!("{confirm}/challenge"), json!({"digest": "other"})).await;
    assert_eq!(failure(wrong), "409 wrong_digest");
    served.assert_untouched(&card).await;
    let (_, options) = post(&format!("{confirm}/challenge"), body.clone()).await;
    body["passkey"] = json!(device.sign(&options["publicKey"]));
    assert_eq!(post(&confirm, body).await.0, 200);
    served.ann.settled(&card).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);

    let remove = format!("passkeys/{}/remove", list["passkeys"][0]["id"].as_str().unwrap());
    assert_eq!(failure(post(&remove, json!({})).await), "403 passkey_required");
    let (_, options) = post(&format!("{remove}/challenge"), json!({})).await;
    let (_, list) = post(&remove, json!({"passkey": device.sign(&options["publicKey"])})).await;
    assert_eq!(list, json!({"required": false, "passkeys": []}));
}

#[tokio::test]
async fn a_cookie_alone_neither_confirms_nor_enrols_nor_removes() {
    let (served, mut device) = enrolled().await;
    let (card, ann) = (served.card().await, &served.ann.person);
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let (confirm, digest) = (format!("/cards/{}/confirm", card.id), card.digest.to_string());
    let options = send(browser.form("/passkeys/challenge", &[])).await.json();
    let new = json!(Device::at(&served.gateway).create(&options["create"])).to_string();
    let remove = format!("/passkeys/{}/remove", ann.passkeys().await.unwrap().passkeys[0].id);

    for (path, field, words) in [
        (confirm.as_str(), ("passkey", ""), "This needs your passkey"),
        (confirm.as_str(), ("passkey", "{"), "malformed"),
        ("/passkeys", ("registration", new.as_str()), "one-time code"),
        (remove.as_str(), ("code", " "), "one-time code"),
    ] {
        let page = send(browser.form(path, &[field, ("digest", &digest)])).await;
        assert_eq!(page.status, 403);
        assert_reads(&page, &["Not ", words]);
    }
    served.assert_untouched(&card).await;
    assert_eq!(ann.passkeys().await.unwrap().passkeys.len(), 1);

    let page = browser.open(&format!("/cards/{}", card.id)).await;
    let ours = format!("script-src {}/passkey.js;", served.pages_url);
    assert!(page.header("content-security-policy").contains(&ours));
    assert_eq!(page.text.matches("<script").count(), 1);
    let options = send(browser.form(&format!("{confirm}/challenge"), &[("digest", &digest)])).await;
    let signed = json!(device.sign(&options.json()["get"])).to_string();
    let reply = send(browser.form(&confirm, &[("digest", &digest), ("passkey", &signed)])).await;
    served.ann.settled(&card).await;
    assert_eq!((reply.status, served.desk.written_ids()), (303, vec![1, 2, 3]));
}

/// A browser on the sign-in page, and `device`'s answer to its challenge.
async fn about_to_sign_in<'a>(served: &'a Served, device: &mut Device) -> (Browser<'a>, String) {
    let mut browser = Browser::new(served);
    browser.open("/sign-in").await;
    let options = send(browser.form("/sign-in/passkey/challenge", &[])).await.json();
    assert_eq!(options["get"]["allowCredentials"], json!([]));
    (browser, json!(device.sign(&options["get"])).to_string())
}

#[tokio::test]
async fn a_passkey_signs_in_once_and_only_the_browser_that_asked() {
    let (served, mut device) = enrolled().await;
    let (other, unknown) = about_to_sign_in(&served, &mut Device::at(&served.gateway)).await;
    let (mut browser, signed) = about_to_sign_in(&served, &mut device).await;
    let submit = async |browser: &Browser<'_>, signed: &str| {
        send(browser.form("/sign-in/passkey?page=passkeys", &[("passkey", signed)])).await
    };
    back_up(&served.folder).await;

    assert_reads(&submit(&other, &unknown).await, &["not enrolled"]);
    assert_reads(&submit(&other, &signed).await, &["for something else"]);
    let reply = submit(&browser, &signed).await;
    assert_eq!(reply.header("location"), "/passkeys");
    assert_reads(&submit(&browser, &signed).await, &["has been used"]);
    let replay = browser.form("/sign-in/passkey", &[("passkey", &signed)]);
    browser.replace_cookie(reply.header("set-cookie").split(['=', ';']).nth(1).unwrap());
    assert_reads(&browser.open("/passkeys").await, &["ann", "Your passkeys", "Phone"]);
    assert_eq!(verify(&served, None).await.signatures, 1);

    restore(&served.folder).await;
    assert_reads(&send(replay).await, &["has expired"]);
}

#[tokio::test]
async fn asking_for_challenges_stores_nothing() {
    let (served, mut device) = enrolled().await;
    let head = verify(&served, None).await.head;
    served.clock.advance(2 * 3600);

    for _ in 0..20 {
        about_to_sign_in(&served, &mut device).await;
    }
    assert_eq!(verify(&served, None).await.head, head);
    let (browser, signed) = about_to_sign_in(&served, &mut device).await;
    send(browser.form("/sign-in/passkey", &[("passkey", &signed)])).await;

    // The enrolment's challenge has been forgotten, which leaves the one that was just answered.
    let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM used_challenges");
    assert_eq!(count.fetch_one(&mut database(&served.folder).await).await.unwrap(), 1);
}

#[tokio::test]
async fn pages_at_an_address_without_passkeys_say_so_and_have_no_script() {
    let served = Served::behind("http://intranet.example").await;
    let mut browser = Browser::new(&served);
    assert!(!browser.open("/sign-in").await.text.contains("passkey"));

    let page = Browser::signed_in(&served, &served.ann).await.open("/passkeys").await;

    assert_reads(&page, &["no passkeys over plain HTTP", "`public_url`"]);
    assert!(!page.header("content-security-policy").contains("script"));
    assert!(!page.text.contains("<script"));
}
