//! The pages' own host name, which keeps their cookie from other servers on the machine.

use countersign_gateway::Server;

use super::Browser;
use crate::rig::{CONFIG, Rig};
use crate::server::{Served, client, send};

async fn bound() -> Server {
    Server::bind("127.0.0.1:0").await.unwrap()
}

#[tokio::test]
async fn each_gateway_has_a_lasting_name_of_its_own_unless_one_is_configured() {
    let (mut one, other) = (Rig::start().await, Rig::start().await);
    let (server, beside) = (bound().await, bound().await);
    let pages = |server: &Server, rig: &Rig| {
        server.link(&rig.gateway);
        assert_eq!(rig.gateway.api_url(), server.url());
        rig.gateway.public_url()
    };
    let before = pages(&server, &one);
    one.restart().await;

    assert!(before.domain().unwrap().ends_with(".localhost"), "{before}");
    assert_eq!(pages(&server, &one), before);
    assert_ne!(pages(&server, &other).host(), before.host());
    assert_ne!(pages(&beside, &one).host(), before.host());

    let configured = Served::behind("http://localhost:9").await;
    assert!(configured.card().await.url.starts_with("http://localhost:9/cards/"));
    Browser::signed_in(&configured, &configured.ann).await;
}

#[tokio::test]
async fn a_shared_host_name_gets_no_cookie_and_leads_on_to_the_same_page() {
    let served = Served::start().await;
    let (card, browser) = (served.card().await, Browser::signed_in(&served, &served.ann).await);
    let (name, port) = served.pages_url.rsplit_once(':').unwrap();
    let (page, digest) = (format!("/cards/{}", card.id), card.digest.to_string());

    for host in ["127.0.0.1", "localhost", "[::1]"].map(|host| format!("{host}:{port}")) {
        for path in ["/", "/sign-in?card=1", "/sign-in/start", "/connection", &page] {
            let reply = send(served.get(path).header("host", &host)).await;
            assert_eq!(reply.header("location"), format!("{}{path}", served.pages_url));
            assert_eq!(reply.header("set-cookie"), "");
        }
        for form in [
            browser.form("/sign-in", &[("token", &served.ann.person_token)]),
            browser.form(&format!("{page}/confirm"), &[("digest", &digest)]),
        ] {
            let reply = send(form.header("host", &host)).await;
            assert_eq!(reply.header("location"), format!("{}/cards", served.pages_url));
            assert_eq!(reply.header("set-cookie"), "");
        }
    }
    let forwarded = send(served.get("/cards").header("host", "localhost:9")).await;
    assert_eq!(forwarded.header("location"), format!("{name}:9/cards"));
    for host in ["192.0.2.1:9", "another.localhost:9"] {
        let reply = send(served.get("/sign-in").header("host", host)).await;
        assert_eq!((reply.status, reply.header("set-cookie")), (403, ""));
    }
    let unknown = send(client().get(format!("{}/.well-known/unknown", served.url))).await;
    assert_eq!((unknown.status, unknown.header("set-cookie")), (404, ""));
    served.assert_untouched(&card).await;
}

#[tokio::test]
async fn a_session_that_was_made_under_a_shared_host_name_opens_nothing() {
    let mut rig = Rig::start().await;
    rig.folder.write("countersign.toml", format!("public_url = 'http://127.0.0.1:9'\n{CONFIG}"));
    rig.restart().await;
    let shared = Served::over(rig).await;
    let caught = Browser::signed_in(&shared, &shared.ann).await.session().to_owned();
    let mut rig = shared.into_rig();
    rig.folder.write("countersign.toml", CONFIG);
    rig.restart().await;
    let served = Served::over(rig).await;
    let card = served.card().await;

    let tag = Browser::signed_in(&served, &served.ann).await.session().to_owned();
    let retagged = format!("{caught}~{}", tag.split_once('~').unwrap().1);
    assert!(!caught.contains('~'), "a configured address keeps its sessions as they are");
    for cookie in [&caught, &retagged] {
        let mut browser = Browser::new(&served);
        browser.open("/sign-in").await;
        browser.replace_cookie(cookie);
        assert_eq!(browser.open("/cards").await.header("location"), "/sign-in");
        browser.open("/sign-in").await;
        let confirm = format!("/cards/{}/confirm", card.id);
        send(browser.form(&confirm, &[("digest", &card.digest.to_string())])).await;
    }
    served.assert_untouched(&card).await;
}
