//! The pages, REST, MCP and notices of a gateway with two applications.

use std::ops::Deref;

use countersign_gateway::{Card, Server};
use reqwest::Url;
use rstest::rstest;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::mock::Mock;
use super::{Pair, Site, close, connect};
use crate::pages::{assert_reads, has_form, link};
use crate::rig::{User, eventually};
use crate::server::list_changes::hear;
use crate::server::relay::Session;
use crate::server::{Era, Reply, client, send};
use crate::sign_in::provider::{Consent, Provider};
use crate::sign_in::{Browser, PUBLIC, jwt};
use crate::upstream::{self, Upstream};

/// A [`Pair`] on a port of its own, until this is dropped.
struct Served {
    pair: Pair,
    url: String,
    _serving: JoinSet<std::io::Result<()>>,
}

impl Served {
    async fn start() -> Self {
        Self::over(Site::new().await.start().await).await
    }

    /// Opens the gateway again, with the files as they are now.
    async fn over(mut pair: Pair) -> Self {
        let config = std::fs::read_to_string(pair.folder.path().join("countersign.toml")).unwrap();
        pair.folder.write("countersign.toml", format!("public_url = '{PUBLIC}'\n{config}"));
        pair.gateway = pair.open().await.unwrap();
        (pair.ann, pair.bob) = (pair.ann.on(&pair.gateway).await, pair.bob.on(&pair.gateway).await);
        let (server, mut serving) = (Server::bind("127.0.0.1:0").await.unwrap(), JoinSet::new());
        let url = server.url().as_str().trim_end_matches('/').to_owned();
        serving.spawn(server.serve(pair.gateway.clone(), std::future::pending()));
        Self { pair, url, _serving: serving }
    }

    /// A browser that has signed in on the form at `path`, and where it was sent then.
    async fn sign_in_at(&self, path: &str, user: &User) -> (Browser, String) {
        let mut browser = Browser::at(&self.url);
        browser.open(path).await;
        let reply = browser.submit(path, &[("token", &user.person_token)]).await;
        assert_eq!(browser.open("/passkeys").await.status, 200);
        (browser, reply.header("location").into())
    }

    async fn browser(&self, user: &User) -> Browser {
        self.sign_in_at("/sign-in", user).await.0
    }

    /// Someone who has connected nothing.
    async fn cy(&self) -> User {
        User::add(&self.gateway, "cy", "").await
    }

    async fn rest(&self, path: &str) -> Reply {
        let request = client().get(format!("{}/v1{path}", self.url));
        send(request.bearer_auth(&self.ann.person_token)).await
    }
}

impl Deref for Served {
    type Target = Pair;

    fn deref(&self) -> &Pair {
        &self.pair
    }
}

/// Gives `mock` an OAuth server, which grants Cy's credential for any code.
fn with_oauth(site: Site, mock: &Mock) -> Site {
    let grant = json!({"access_token": mock.credential_of("cy"), "token_type": "Bearer"});
    mock.upstream.on("POST /token", upstream::Reply::json(grant));
    let (name, url) = (mock.name, &mock.upstream.url);
    site.and(&format!(
        "[applications.{name}.connect]\nauthorize_url = '{url}/authorize'\n\
         token_url = '{url}/token'\nclient_id = '{name}-client'\nscopes = ['tasks']\n"
    ))
}

async fn both_with_oauth() -> Served {
    let site = Site::new().await;
    let mocks = [site.git.clone(), site.wiki.clone()];
    Served::over(mocks.iter().fold(site, with_oauth).start().await).await
}

/// The parameter `name` of the address to which `start` sends the browser.
fn asked(start: &Reply, name: &str) -> String {
    let url = Url::parse(start.header("location")).unwrap();
    url.query_pairs().find(|(key, _)| key == name).unwrap().1.into()
}

fn reject_everyone(mock: &Mock) {
    mock.state().fault = Some(upstream::Reply::empty(401));
}

async fn confirm(browser: &mut Browser, card: &Card) -> Reply {
    let digest = card.digest.to_string();
    browser.submit(&format!("/cards/{}/confirm", card.id), &[("digest", &digest)]).await
}

fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|it| it[key].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_person_connects_and_disconnects_each_application_on_its_own_page() {
    let served = Served::start().await;
    let mut browser = served.browser(&served.cy().await).await;
    let list = browser.open("/connection").await;
    assert_reads(&list, &["git Not connected", "wiki Not connected"]);
    assert!(list.text.contains(r#"href="/connection/wiki""#));

    let page = browser.open("/connection/wiki").await;
    assert_reads(&page, &["Connect “wiki”", "Your API token for “wiki”"]);
    assert!(has_form(&page, "/connection/wiki"));
    let refused = browser.submit("/connection/wiki", &[("token", "wrong")]).await;
    assert_reads(&refused, &["Connect “wiki”", "Not kept"]);
    let token = served.wiki.credential_of("cy");
    let kept = browser.submit("/connection/wiki", &[("token", &token)]).await;

    assert_eq!(kept.header("location"), "/connection/wiki");
    assert!(served.git.upstream.take().is_empty());
    assert_reads(&browser.open("/connection").await, &["git Not connected", "wiki Connected"]);
    let page = browser.open("/connection/wiki").await;
    assert_reads(&page, &["“wiki” is connected"]);
    assert!(has_form(&page, "/connection/wiki/end"));

    connect(&served.gateway, "cy", &served.git).await;
    browser.submit("/connection/wiki/end", &[]).await;
    assert_reads(&browser.open("/connection").await, &["git Connected", "wiki Not connected"]);
    for path in ["/other", "/%FF", "/start", "/callback?code=c&state=s", "/other/start"] {
        let page = browser.open(&format!("/connection{path}")).await;
        assert_eq!(page.status, 404, "{path}");
        assert_reads(&page, &["No such page"]);
    }
}

#[tokio::test]
async fn an_application_that_hangs_does_not_hold_the_list() {
    let site = Site::new().await.and("[limits]\nreply_seconds = 3600\n");
    let served = Served::over(site.start().await).await;
    let mut browser = served.browser(&served.ann).await;
    served.git.state().fault = Some(upstream::Reply::Stall);
    reject_everyone(&served.wiki);

    let list = browser.open("/connection").await;

    assert_reads(&list, &["git Saved, not checked", "wiki Credential rejected"]);
    assert_eq!(send(client().get(format!("{}/readyz", served.url))).await.status, 200);
}

#[rstest]
#[tokio::test]
async fn an_application_can_have_the_name_of_a_route(
    #[values("start", "callback", "end")] name: &str,
) {
    let pair = Pair::start().await;
    pair.folder.replace("countersign.toml", "applications.wiki", &format!("applications.{name}"));
    pair.folder.replace("countersign.toml", "= 'wiki'", &format!("= '{name}'"));
    let (served, path) = (Served::over(pair).await, format!("/connection/{name}"));
    let mut browser = served.browser(&served.ann).await;

    assert_reads(&browser.open(&path).await, &[&format!("“{name}” is connected")]);
    let token = served.wiki.credential_of("ann");
    assert_eq!(browser.submit(&path, &[("token", &token)]).await.header("location"), path);
    assert_reads(&browser.open("/connection").await, &[&format!("{name} Connected")]);
    browser.csrf = "stale".into();
    assert_eq!(link(&browser.submit(&path, &[]).await, "Back to the page"), path);
}

#[tokio::test]
async fn each_application_has_its_own_oauth_client_and_redirect_uri() {
    let served = both_with_oauth().await;
    let mut browser = served.browser(&served.cy().await).await;

    for (mock, other) in [(&served.git, &served.wiki), (&served.wiki, &served.git)] {
        let path = format!("/connection/{}", mock.name);
        let start = link(&browser.open(&path).await, "Connect");
        let start = browser.open(&start).await;
        assert!(start.header("location").starts_with(&format!("{}/authorize?", mock.upstream.url)));
        assert_eq!(asked(&start, "client_id"), format!("{}-client", mock.name));
        assert_eq!(asked(&start, "redirect_uri"), format!("{PUBLIC}{path}/callback"));

        let back = format!("{path}/callback?code=c&state={}", asked(&start, "state"));
        assert_eq!(browser.open(&back).await.header("location"), path);
        assert_eq!((mock.take_writes(), other.take_writes()), (vec!["POST /token".into()], vec![]));
    }

    assert_reads(&browser.open("/connection").await, &["git Connected", "wiki Connected"]);
}

#[tokio::test]
async fn a_code_that_comes_back_to_another_applications_callback_is_sent_nowhere() {
    let served = both_with_oauth().await;
    let mut browser = served.browser(&served.cy().await).await;
    browser.open("/connection/wiki/start").await;
    let state = asked(&browser.open("/connection/git/start").await, "state");

    for (path, status) in [("/connection/wiki", 403), ("/sign-in", 403), ("/connection", 404)] {
        let reply = browser.open(&format!("{path}/callback?code=c&state={state}")).await;
        assert_eq!(reply.status, status, "{path}");
    }

    assert!(served.git.upstream.take().is_empty() && served.wiki.upstream.take().is_empty());
    let reply = browser.open(&format!("/connection/git/callback?code=c&state={state}")).await;
    assert_eq!(reply.header("location"), "/connection/git");
}

#[tokio::test]
async fn signing_in_leads_to_the_page_that_was_asked_for_or_else_to_what_is_needed() {
    let served = Served::start().await;
    let cy = served.cy().await;
    let refusal = cy.call("wiki__connect_application", json!({})).await;
    assert!(refusal.text().contains(&format!(" {PUBLIC}/connection/wiki\"")));

    let detour = Browser::at(&served.url).open("/connection/wiki").await;
    assert_eq!(served.sign_in_at(detour.header("location"), &cy).await.1, "/connection/wiki");
    assert_eq!(served.sign_in_at("/sign-in", &cy).await.1, "/connection");
    connect(&served.gateway, "cy", &served.wiki).await;
    assert_eq!(served.sign_in_at("/sign-in", &cy).await.1, "/cards");
    assert_eq!(served.sign_in_at("/sign-in?connection=..%2F%2Fx", &cy).await.1, "/cards");
}

#[rstest]
#[case(false, "", "/connection")]
#[case(true, "", "/cards")]
#[case(false, "?connection=git", "/connection/git")]
#[tokio::test]
async fn a_first_sign_in_at_the_provider_leads_to_the_list_only_if_nothing_is_usable(
    #[case] is_wiki_shared: bool,
    #[case] query: &str,
    #[case] destination: &str,
) {
    let site = if is_wiki_shared { Site::with_shared_wiki().await } else { Site::new().await };
    let (pair, provider) = (site.start().await, Provider::start().await);
    let issuer = provider.books().url.clone();
    let table =
        format!("[sign_in]\nissuer = '{issuer}'\nclient_id = 'pages'\nclaims.person = 'sub'\n");
    pair.folder.append("countersign.toml", &table);
    let served = Served::over(pair).await;
    let mut browser = Browser::at(&served.url);

    let start = browser.open(&format!("/sign-in/start{query}")).await;
    let back = provider.agree(start.header("location"), |asked| {
        let now = countersign_gateway::Clock::now(&*served.clock).as_second();
        Consent::IdToken(jwt(&json!({
            "iss": issuer, "aud": "pages", "sub": "new", "iat": now, "exp": now + 60,
            "nonce": asked["nonce"],
        })))
    });

    assert_eq!(browser.open(&back).await.header("location"), destination);
}

#[tokio::test]
async fn every_page_of_a_card_names_its_application() {
    let pair = Pair::start().await;
    pair.folder
        .append("wiki/standard.toml", "[[approvals]]\nprocess = 'close_tasks'\nrole = 'staff'");
    let served = Served::over(pair).await;
    let (mut ann, mut bob) = (served.browser(&served.ann).await, served.browser(&served.bob).await);
    let in_git = served.ann.propose(close("git", "1")).await;
    served.clock.advance(1);
    let in_wiki = served.ann.propose(close("wiki", "1")).await;
    let (wikis, gits) = (["wiki close", "Task 1 of wiki"], ["git close", "Task 1 of git"]);

    assert_reads(&ann.open("/cards").await, &[wikis, gits].concat());
    assert_eq!(each(&served.rest("/cards").await.json()["cards"], "application"), ["wiki", "git"]);
    for (card, name) in [(&in_git, "git"), (&in_wiki, "wiki")] {
        let page = ann.open(&format!("/cards/{}", card.id)).await;
        assert_reads(&page, &[&format!("Waiting for your answer In {name} close")]);
        assert!(page.text.contains(&format!(" in {name} · Countersign</title>")));
        assert_eq!(confirm(&mut ann, card).await.status, 303);
    }

    assert_reads(&bob.open("/cards").await, &["Waiting for your approval wiki close"]);
    let path = format!("/cards/{}", in_wiki.id);
    assert_reads(&bob.open(&path).await, &["Waiting for your approval In wiki close"]);
    bob.submit(&format!("{path}/approve"), &[("digest", &in_wiki.digest.to_string())]).await;

    for (card, mock) in [(&in_git, &served.git), (&in_wiki, &served.wiki)] {
        served.ann.settled(card).await;
        assert_eq!(mock.take_writes(), ["PATCH /api/tasks/1"]);
        let record = ann.open(&format!("/actions/{}", card.id)).await;
        assert_reads(&record, &[&format!("Action record In {} close", mock.name), "Finished"]);
    }
    assert_reads(&ann.open("/actions").await, &[wikis, gits].concat());
}

#[tokio::test]
async fn the_history_can_be_narrowed_to_one_application() {
    let served = Served::start().await;
    for application in ["git", "wiki"] {
        served.ann.confirm(&served.ann.propose(close(application, "1")).await).await;
        served.clock.advance(1);
    }

    for (query, found) in [
        ("application=", &["wiki", "git"][..]),
        ("application=git", &["git"]),
        ("application=wiki&record=1", &["wiki"]),
        ("application=wiki&record=2", &[]),
        ("application=gone", &[]),
    ] {
        let reply = served.rest(&format!("/actions?{query}")).await.json();
        assert_eq!(each(&reply["actions"], "application"), found, "{query}");
    }
    let refused = served.rest("/actions?application=Git!").await;
    assert_eq!((refused.status, &refused.json()["code"]), (400, &json!("invalid_value")));

    let page = served.browser(&served.ann).await.open("/actions?application=git").await;
    assert!(page.text.contains("Task 1 of git") && !page.text.contains("Task 1 of wiki"));
    assert!(page.text.contains("<option selected>git<") && page.text.contains("<option>wiki<"));
}

#[tokio::test]
async fn a_single_application_has_no_such_search_and_no_page_by_name() {
    let served = crate::server::Served::start().await;
    let mut browser = crate::pages::Browser::signed_in(&served, &served.ann).await;

    assert_eq!(browser.open("/actions?application=git").await.status, 400);
    assert_eq!(browser.open("/connection/git").await.status, 404);
    assert!(!browser.open("/actions").await.text.contains("Application"));
}

#[tokio::test]
async fn a_rejected_or_missing_credential_is_explained_for_the_cards_application() {
    let served = Served::over(Site::with_shared_wiki().await.start().await).await;
    let (ann, mut browser) = (&served.ann, served.browser(&served.ann).await);
    assert_reads(&browser.open("/connection").await, &["git Connected", "wiki Shared account"]);
    let shared = browser.open("/connection/wiki").await;
    assert_reads(&shared, &["There is nothing to connect", "“wiki” sees one account"]);
    let in_git = ann.confirm(&ann.propose(close("git", "1")).await).await;
    let in_wiki = ann.propose(close("wiki", "1")).await;
    let pending = ann.propose(close("git", "2")).await;
    reject_everyone(&served.git);
    reject_everyone(&served.wiki);
    let verify = format!("/actions/{}/verify", in_git.id);

    confirm(&mut browser, &in_wiki).await;
    let refused = browser.open(&format!("/cards/{}", in_wiki.id)).await;
    assert_reads(&refused, &["“wiki” no longer accepts the shared account"]);
    assert!(!refused.text.contains("/connection/"));

    let problem = browser.submit(&verify, &[]).await;
    assert_reads(&problem, &["“git” no longer accepts your credential."]);
    assert_eq!(link(&problem, "Connect “git”"), "/connection/git");

    confirm(&mut browser, &pending).await;
    let refused = browser.open(&format!("/cards/{}", pending.id)).await;
    assert_reads(&refused, &["“git” no longer accepts your credential."]);
    assert_eq!(link(&refused, "Connect “git”"), "/connection/git");

    browser.submit("/connection/git/end", &[]).await;
    let problem = browser.submit(&verify, &[]).await;
    assert_reads(&problem, &["You are not connected to “git”."]);
    assert_eq!(link(&problem, "Connect “git”"), "/connection/git");
}

#[tokio::test]
async fn a_client_hears_of_each_connection_and_the_relay_lists_what_follows() {
    let served = Served::start().await;
    let cy = served.cy().await;
    let mut browser = served.browser(&cy).await;
    let mut relay = Session::open(Era::Stateless, &served.url, &cy.assistant_token).await;
    let listen = client().get(format!("{}/mcp", served.url)).header("accept", "text/event-stream");
    let mut stream = listen.bearer_auth(&cy.assistant_token).send().await.unwrap();
    let stand_ins = ["git__connect_application", "wiki__connect_application"];

    let listed = relay.ask("tools/list", json!({})).await;
    assert_eq!(each(&listed["result"]["tools"], "name"), stand_ins);
    let called = relay.ask("tools/call", json!({"name": stand_ins[1]})).await;
    assert!(called.to_string().contains(&format!(" {PUBLIC}/connection/wiki")), "{called}");

    browser.submit("/connection/wiki", &[("token", &served.wiki.credential_of("cy"))]).await;
    hear(&mut stream, "list_changed").await;
    let listed = relay.ask("tools/list", json!({})).await;
    let mut names = each(&listed["result"]["tools"], "name");
    names.retain(|it| it.contains("__"));
    assert_eq!(names, [stand_ins[0], "wiki__list_tasks", "wiki__read_task"]);

    browser.submit("/connection/wiki/end", &[]).await;
    hear(&mut stream, "list_changed").await;
    let listed = relay.ask("tools/list", json!({})).await;
    assert_eq!(each(&listed["result"]["tools"], "name"), stand_ins);
}

#[tokio::test]
async fn a_notice_names_the_application_with_its_own_label() {
    let receiver = Upstream::start().await;
    receiver.on("POST /hook", upstream::Reply::empty(200));
    let table = format!("[notify]\nformat = 'slack'\nurl = '{}/hook'\n", receiver.url);
    let site = Site::new().await.and(&table);
    let process = "[processes.close_tasks]";
    site.folder.replace("wiki/connector.toml", process, &format!("{process}\nlabel = 'Archive'"));
    let (pair, mut delivering) = (site.start().await, JoinSet::<()>::new());
    let gateway = pair.gateway.clone();
    delivering.spawn(async move { match gateway.maintain().await {} });

    for (application, label) in [("git", "close tasks"), ("wiki", "Archive")] {
        let card = pair.ann.propose(close(application, "1")).await;
        let notice = eventually(async || receiver.take().pop()).await;
        let text = format!("For ann: “{label}” in {application} (1 record) waits for you.");
        let text = format!("{text} <{}|Open>", card.url);
        assert_eq!(notice.body.parse::<Value>().unwrap()["text"], text);
    }
}
