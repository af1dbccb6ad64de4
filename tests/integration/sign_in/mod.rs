//! A company's sign-in: JWTs, OpenID Connect, connections to the application, and removal.

mod approving;
mod browsers;
mod claims;
mod connecting;
mod loading;
mod logs;
mod passkeys;
mod people;
pub mod provider;
mod recipes;
mod renewing;
mod tokens;
mod unconnected;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use countersign_gateway::{Assistant, Card, Clock, Server};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use self::provider::{Consent, Provider, signed};
use crate::rig::{CONFIG, Rig};
use crate::server::{Reply, Served, client, send};

pub const PUBLIC: &str = "https://gateway.example";
const ANN: &str = "1";

const SIGN_IN: &str = r#"
[sign_in]
issuer = "PROVIDER"
client_id = "pages"
assistants = { audience = "assistants", scope = "tools" }
host = { audience = "host", clients = ["panel"] }
claims.person = "sub"
"#;

const CONNECT: &str = r#"
[connect]
authorize_url = "PROVIDER/authorize"
token_url = "PROVIDER/token"
client_id = "desk-client"
scopes = ["tickets:read", "tickets:write"]
"#;

/// A served gateway, with ann and bob already added, and its provider.
struct Company {
    served: Served,
    provider: Arc<Provider>,
}

impl Company {
    async fn start() -> Self {
        Self::with("").await
    }

    async fn with(more: &str) -> Self {
        Self::configured(&format!("{SIGN_IN}{more}")).await
    }

    /// `PROVIDER` in `tables` stands for the provider's address.
    async fn configured(tables: &str) -> Self {
        let provider = Provider::start().await;
        // People are added first, as in a gateway that served them before it had a provider.
        let mut rig = Rig::start().await;
        let config = format!("public_url = \"{PUBLIC}\"\n{CONFIG}{tables}");
        rig.folder.write("countersign.toml", config.replace("PROVIDER", &provider.books().url));
        rig.gateway = rig.replica().await.unwrap();
        provider.books().desk = Some(Arc::clone(&rig.desk));
        Self { served: Served::over(rig).await, provider }
    }

    /// Serves a further gateway on the same store, and gives its address.
    async fn serve_replica(&self) -> String {
        let server = Server::bind("127.0.0.1:0").await.unwrap();
        let url = server.url().as_str().trim_end_matches('/').to_owned();
        tokio::spawn(server.serve(self.replica().await.unwrap(), std::future::pending()));
        url
    }

    fn now(&self) -> i64 {
        self.clock.now().as_second()
    }

    /// Good claims about ann for `audience`, with these `changes`. Null takes a claim out.
    fn claims(&self, audience: &str, changes: Value) -> Value {
        let client = match audience {
            "assistants" => "chat",
            "host" => "panel",
            other => other,
        };
        let mut claims = json!({
            "iss": self.provider.books().url, "aud": audience, "sub": ANN, "azp": client,
            "iat": self.now(), "exp": self.now() + 86_400, "scope": "openid tools",
        });
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        claims
    }

    fn jwt(&self, audience: &str, changes: Value) -> String {
        jwt(&self.claims(audience, changes))
    }

    async fn assistant(&self, changes: Value) -> Assistant {
        self.gateway.assistant(&self.jwt("assistants", changes)).await.unwrap()
    }

    /// The status with which the assistant's routes answer `token`.
    async fn tools_status(&self, token: &str) -> u16 {
        send(self.get("/v1/tools").bearer_auth(token)).await.status
    }

    async fn confirm_with(&self, token: &str, card: &Card) -> Reply {
        let request = self.post(&format!("/v1/cards/{}/confirm", card.id)).bearer_auth(token);
        send(request.json(&json!({"digest": card.digest}))).await
    }

    /// Answers the sign-in that began with `start`, and gives the way back.
    fn vouch(&self, start: &Reply, mut changes: Value) -> String {
        self.provider.agree(start.header("location"), |asked| {
            changes.as_object_mut().unwrap().entry("nonce").or_insert(json!(asked["nonce"]));
            Consent::IdToken(self.jwt("pages", changes))
        })
    }

    /// A browser that has been to the provider, and the gateway's answer to its return.
    async fn sign_in(&self, changes: Value) -> (Browser, Reply) {
        let mut browser = Browser::at(&self.url);
        let start = browser.open("/sign-in/start").await;
        let reply = browser.open(&self.vouch(&start, changes)).await;
        (browser, reply)
    }

    /// Has `browser` connect the desk's account of `person` by OAuth.
    async fn connect(&self, browser: &mut Browser, person: &'static str) -> Reply {
        let start = browser.open("/connection/start").await;
        browser
            .open(&self.provider.agree(start.header("location"), |_| Consent::Desk(person)))
            .await
    }
}

impl Deref for Company {
    type Target = Served;

    fn deref(&self) -> &Served {
        &self.served
    }
}

/// Keeps its cookies, and the form token of the last page that had one.
#[derive(Clone)]
pub struct Browser {
    /// The replica that its requests reach.
    url: String,
    cookies: BTreeMap<String, String>,
    pub csrf: String,
}

impl Browser {
    pub fn at(url: &str) -> Self {
        Self { url: url.into(), cookies: BTreeMap::new(), csrf: String::new() }
    }

    pub async fn open(&mut self, path: &str) -> Reply {
        self.go(client().get(format!("{}{path}", self.url))).await
    }

    pub async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let fields = [fields, &[("csrf", &self.csrf)]].concat();
        let request = client().post(format!("{}{path}", self.url)).form(&fields);
        self.go(request).await
    }

    async fn is_signed_in(&mut self) -> bool {
        self.open("/cards").await.status == 200
    }

    async fn go(&mut self, request: RequestBuilder) -> Reply {
        let cookies = self.cookies.iter().map(|(name, value)| format!("{name}={value}; "));
        let reply = send(request.header("cookie", String::from_iter(cookies))).await;
        for line in reply.headers.get_all("set-cookie") {
            let (name, rest) = line.to_str().unwrap().split_once('=').unwrap();
            assert!(name.starts_with("__Host-") && rest.contains("HttpOnly"), "{line:?}");
            self.cookies.insert(name.into(), rest.split(';').next().unwrap().into());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        if let Some((_, rest)) = reply.text.split_once(r#"name="csrf" value=""#) {
            self.csrf = rest.split('"').next().unwrap().into();
        }
        reply
    }
}

pub fn jwt(claims: &Value) -> String {
    signed(1, &json!({"alg": "EdDSA", "kid": "1"}), claims)
}

/// The code with which `assistant`'s read is refused, if it is.
async fn read(assistant: &Assistant) -> Option<countersign_gateway::Code> {
    assistant.call("list_tickets", json!({})).await.code()
}
