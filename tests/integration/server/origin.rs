//! Other sites' pages and host names are kept out.

use rstest::rstest;
use serde_json::json;

use super::{Era, Served, send};

#[rstest]
#[case::direct("localhost:9", None, None)]
#[case::its_own_page("127.0.0.1:9", Some("http://127.0.0.1:9"), None)]
#[case::through_a_proxy("cards.example", Some("https://cards.example"), None)]
#[case::a_proxy_that_rewrites_host("[::1]:9", Some("https://cards.example"), None)]
#[case::a_rebound_name("other.example:9", Some("http://other.example:9"), Some("wrong_host"))]
#[case::a_longer_name("localhost.other.example", None, Some("wrong_host"))]
#[case::another_site("127.0.0.1:9", Some("https://other.example"), Some("wrong_origin"))]
#[case::another_port("127.0.0.1:9", Some("http://127.0.0.1:3000"), Some("wrong_origin"))]
#[case::without_tls("cards.example", Some("http://cards.example"), Some("wrong_origin"))]
#[case::a_sandboxed_frame("127.0.0.1:9", Some("null"), Some("wrong_origin"))]
#[tokio::test]
async fn host_and_origin_must_be_the_gateways_own(
    #[case] host: &str,
    #[case] origin: Option<&str>,
    #[case] refused: Option<&str>,
) {
    let served = Served::behind("https://cards.example").await;

    for request in [
        served.mcp(Era::Stateless, "tools/call", json!({"name": "list_tickets"})),
        served.post("/v1/tools/list_tickets"),
        served.get("/sign-in"),
    ] {
        let request = origin.iter().fold(request, |request, &it| request.header("origin", it));
        let request = request.header("host", host).bearer_auth(&served.ann.assistant_token);
        let reply = send(request).await;
        match refused {
            Some(code) => assert_eq!(reply.failure(), format!("403 {code}")),
            None => assert_eq!(reply.status, 200, "{}", reply.text),
        }
    }
    assert_eq!(served.desk.was_touched(), refused.is_none());
}

#[tokio::test]
async fn the_health_check_answers_under_any_name() {
    let served = Served::start().await;
    assert_eq!(send(served.get("/healthz").header("host", "gateway.internal")).await.status, 200);
}
