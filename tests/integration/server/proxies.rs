//! A proxy is used only where one is configured.

use serde_json::json;

use super::Served;
use crate::cli::{Ended, countersign, finish};
use crate::qqq::stand_in::StandIn;
use crate::rest::{application, files};
use crate::rig::Folder;
use crate::upstream::{Reply, Upstream};

/// An address of the same server that is not a loopback address, so that a proxy would apply.
fn unspecified(url: &str) -> String {
    url.replace("127.0.0.1", "0.0.0.0")
}

/// Runs a command with every usual proxy variable set to `proxy`, and with `more` variables.
async fn run(folder: &Folder, words: &str, proxy: &Upstream, more: &[(&str, &str)]) -> Ended {
    let mut command = countersign(folder, &words.split(' ').collect::<Vec<_>>());
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "all_proxy"] {
        command.env(name, &proxy.url);
    }
    let stdin = if words.starts_with("person") { "credential-of-ann" } else { "" };
    finish(command.envs(more.iter().copied()).spawn().unwrap(), stdin).await
}

const ADD: &str = "person add ann --state state";

#[tokio::test]
async fn the_environments_proxy_never_sees_a_token() {
    let (proxy, rest, qqq) = (Upstream::start().await, application().await, StandIn::start().await);
    let served = Served::start().await;
    let url = unspecified(&served.url);
    let relay = [("COUNTERSIGN_URL", &*url), ("COUNTERSIGN_TOKEN", &served.ann.assistant_token)];

    for (folder, words, variables) in [
        (files(&unspecified(&rest.url)), ADD, &[][..]),
        (crate::qqq::folder(&unspecified(&qqq.upstream.url), crate::qqq::CONNECTOR), ADD, &[]),
        (Folder::empty(), "serve --stdio", &relay),
    ] {
        let ended = run(&folder, words, &proxy, variables).await;
        assert_eq!((ended.code, proxy.take().len()), (0, 0), "{ended:?}");
    }
    assert_eq!(rest.take()[0].headers["authorization"], "Bearer credential-of-ann");
    assert!(!qqq.upstream.take().is_empty());
}

#[tokio::test]
async fn the_named_proxy_is_used_except_for_loopback_and_the_listed_hosts() {
    let (proxy, application) = (Upstream::start().await, application().await);
    let remote = unspecified(&application.url);
    let me = json!({"id": 7, "login": "ann", "company": {"id": "acme"}});
    proxy.on(&format!("GET {remote}/api/me"), Reply::json(me));
    let named = ("COUNTERSIGN_PROXY", proxy.url.as_str());

    for (url, except, is_used) in [
        (&remote, "", true),
        (&remote, ".example, 10.0.0.0/8", true),
        (&remote, "shop.example,0.0.0.0", false),
        (&application.url, "", false),
    ] {
        let ended = run(&files(url), ADD, &proxy, &[named, ("COUNTERSIGN_NO_PROXY", except)]).await;
        assert_eq!(ended.code, 0, "{ended:?}");
        assert_eq!((proxy.take().is_empty(), application.take().is_empty()), (!is_used, is_used));
    }

    proxy.on(&format!("GET {remote}/v1/tools"), Reply::json(json!({"tools": []})));
    let relay = [("COUNTERSIGN_URL", &*remote), ("COUNTERSIGN_TOKEN", "token"), named];
    assert_eq!(run(&Folder::empty(), "serve --stdio", &proxy, &relay).await.code, 0);
    assert!(!proxy.take().is_empty() && application.take().is_empty());
}

#[tokio::test]
async fn a_mistake_in_the_proxys_variables_is_named_and_no_password_is_quoted() {
    let (proxy, application) = (Upstream::start().await, application().await);
    for (address, except, words) in [
        ("socks5://u:SENTINEL@127.0.0.1:1", "", "COUNTERSIGN_PROXY"),
        (&proxy.url, "*.example", "COUNTERSIGN_NO_PROXY"),
        (&proxy.url, "shop.example:80", "COUNTERSIGN_NO_PROXY"),
    ] {
        let variables = [
            ("COUNTERSIGN_PROXY", address),
            ("COUNTERSIGN_NO_PROXY", except),
            ("COUNTERSIGN_URL", &application.url),
            ("COUNTERSIGN_TOKEN", "token"),
        ];
        for command in [ADD, "serve --stdio"] {
            let ended = run(&files(&application.url), command, &proxy, &variables).await;
            ended.assert_failed(2, words);
            assert!(!ended.stderr.contains("SENTINEL"), "{ended:?}");
        }
    }
    assert!(proxy.take().is_empty() && application.take().is_empty());
}
