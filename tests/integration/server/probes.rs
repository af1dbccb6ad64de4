//! What a load balancer and Prometheus are told.

use serde_json::json;

use super::{Served, send};

#[tokio::test]
async fn a_gateway_is_ready_while_it_reaches_its_store_whatever_the_application_does() {
    let served = Served::start().await;
    let probe = async |path| send(served.get(path).header("host", "a-service-name")).await.status;
    served.desk.state().down = true;
    assert_eq!([probe("/healthz").await, probe("/readyz").await], [200, 200]);

    served.gateway.shutdown().await;

    assert_eq!([probe("/healthz").await, probe("/readyz").await], [200, 503]);
}

#[tokio::test]
async fn metrics_count_outcomes_and_name_nobody_and_no_tool() {
    let served = Served::start().await;
    served.ann.confirm(&served.card().await).await;
    for tool in ["list_tickets", "invented_tool"] {
        let call = served.post(&format!("/v1/tools/{tool}")).json(&json!({}));
        send(call.bearer_auth(&served.ann.assistant_token)).await;
    }
    served.gateway.reload().await.unwrap();

    let text = send(served.get("/metrics")).await.text;

    for line in [
        r#"calls_total{outcome="ok"} 2"#,
        r#"calls_total{outcome="unknown_tool"} 1"#,
        r#"confirmations_total{outcome="ok"} 1"#,
        r#"receipts_total{receipt="accepted"} 3"#,
        r#"verifications_total{observer="attested",verification="verified"} 3"#,
        r#"policy_reloads_total{outcome="ok"} 1"#,
        r#"http_requests_total{route="/v1/tools/{name}",status="200"} 2"#,
        r#"http_request_seconds_count{route="/v1/tools/{name}"} 2"#,
    ] {
        assert!(text.contains(&format!("\ncountersign_{line}\n")), "no {line} in {text}");
    }
    assert!(!["ticket", "invented", "ann\""].iter().any(|it| text.contains(it)), "{text}");
}
