//! Passkeys beside a company's provider.

use countersign_gateway::Code;
use serde_json::json;

use super::connecting::connected;
use super::renewing::expire_all;
use crate::conversation::close;
use crate::passkeys::{assert_refused, enrol, signed};

#[tokio::test]
async fn a_jwt_needs_the_passkey_too_and_one_signature_outlasts_a_renewed_credential() {
    let (company, _, _) = connected().await;
    let ann = company.ann.on(&company.gateway).await;
    let (mut device, card) = (enrol(&company, &ann).await, ann.propose(close(&["1"])).await);
    let by_host = company.gateway.person(&company.jwt("host", json!({}))).await.unwrap();
    let refused = by_host.confirm(&card.id, &card.digest.to_string()).await;
    assert_refused(refused, Code::PasskeyRequired, "passkey");
    company.clock.advance(61);
    expire_all(&company);

    ann.person.confirm_with(&card.id, &signed(&ann, &card, &mut device).await).await.unwrap();

    ann.settled(&card).await;
    assert_eq!(
        (company.provider.books().refreshes_asked, company.desk.written_ids()),
        (1, vec![1])
    );
    assert_eq!(crate::audit::verify(&company, None).await.broken, None);
}

#[tokio::test]
async fn a_passkey_does_not_sign_in_past_the_provider() {
    let (_company, mut browser, _) = connected().await;
    let reply = browser.submit("/sign-in/passkey/challenge", &[]).await;
    assert_eq!((reply.status, &reply.json()["code"]), (403, &json!("passkey_unavailable")));
}

#[rstest::rstest]
#[tokio::test]
async fn a_passkey_stays_with_its_id_under_another_provider_only_if_the_ids_are_the_same(
    #[values(false, true)] keep_credentials: bool,
) {
    let (company, _, _) = connected().await;
    enrol(&company, &company.ann.on(&company.gateway).await).await;
    company.folder.replace("countersign.toml", r#"= "sub""#, r#"= "employee""#);

    let operator = company.operator().await;
    operator.rebind_sign_in(keep_credentials).await.unwrap();

    let list = operator.passkeys("ann").await.unwrap();
    assert_eq!((list.required, list.passkeys.len()), (true, usize::from(keep_credentials)));
}
