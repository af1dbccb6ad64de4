//! Mistakes in `[sign_in]` and `[connect]`.

use rstest::rstest;

use super::{CONNECT, SIGN_IN};
use crate::postgres::Engine;
use crate::rig::Folder;

#[rstest]
#[case(
    r#"audience = "host""#,
    r#"audience = "assistants""#,
    ":6: this is also `sign_in.assistants.audience`"
)]
#[case(
    r#"audience = "assistants""#,
    r#"audience = "pages""#,
    ":5: this is also `sign_in.client_id`"
)]
#[case("desk-client", "assistants", ":12: this is also `sign_in.assistants.audience`")]
#[case(r#"audience = "host""#, r#"audience = " ""#, ":6: this cannot be empty")]
#[case(
    r#"issuer = "https"#,
    r#"issuer = "http"#,
    ":3: this must be an address that starts with https://"
)]
#[case(
    r#"token_url = "https://"#,
    r#"token_url = "https://a:b@"#,
    ":11: this address holds a credential"
)]
#[case(r#"["tickets:read", "tickets:write"]"#, "[]", ":13: name the scopes")]
#[case(r#"claims.person = "sub""#, "", ":2: name the claim that holds a person's id")]
#[case(r#", clients = ["panel"]"#, "", ":6: name the programs that may confirm cards")]
#[case(r#"scope = "tools""#, r#"clients = ["panel"]"#, ":6: one of these is also an assistant's")]
#[case(r#""tools""#, r#""two words""#, ":5: a scope is one word")]
#[case("[sign_in]", "[sign_in]\nscopes = [\"profile\"]", ":3: signing in needs the scope `openid`")]
#[case(
    "[sign_in]",
    "[sign_in]\nclaims.roles = \"groups\"",
    ":3: `roles` is read from the application"
)]
#[case("[sign_in]", "[facts]\nroles = \"token\"\n[sign_in]", ":3: no claim gives `roles`")]
#[case(
    "[sign_in]",
    "[sign_in]\nclient_secret_env = \"NOT_SET_HERE\"",
    ":3: the environment variable NOT_SET_HERE"
)]
#[tokio::test]
async fn a_sign_in_that_would_be_unsafe_or_ignored_does_not_load(
    #[case] from: &str,
    #[case] to: &str,
    #[case] expected: &str,
) {
    let config = format!("{SIGN_IN}{CONNECT}").replace("PROVIDER", "https://id.example");
    let folder = Folder::empty().on(Engine::Sqlite).with("countersign.toml", config);
    folder.replace("countersign.toml", from, to);

    let opened = async { folder.builder()?.application(crate::desk::Desk::new()).open().await };

    let error = opened.await.unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}
