//! The server, over real loopback HTTP.

mod batches;
mod bodies;
mod connections;
mod cors;
mod credentials;
mod descriptors;
pub mod list_changes;
mod load;
mod mcp;
mod origin;
mod probes;
mod proxies;
mod raw;
pub mod relay;
mod rest;
mod stopping;
mod streams;

use std::ops::Deref;

use countersign_gateway::{Card, Server};
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder, redirect};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::rig::{CONFIG, Folder, Rig};

/// A [`Rig`] on a port of its own, until this is dropped.
pub struct Served {
    rig: Rig,
    /// With no final slash.
    pub url: String,
    /// Where a browser finds the pages, likewise.
    pub pages_url: String,
    client: Client,
    stop: oneshot::Sender<()>,
    task: JoinHandle<std::io::Result<()>>,
}

impl Served {
    pub async fn start() -> Self {
        Self::with(Folder::standard()).await
    }

    pub async fn behind(public_url: &str) -> Self {
        let config = format!("public_url = \"{public_url}\"\n{CONFIG}");
        Self::with(Folder::standard().with("countersign.toml", config)).await
    }

    /// With these `lines` in `[limits]`.
    pub async fn limited(lines: &str) -> Self {
        Self::with(Folder::standard().and("countersign.toml", &format!("[limits]\n{lines}"))).await
    }

    pub async fn with(folder: Folder) -> Self {
        Self::over(Rig::with(folder).await).await
    }

    pub async fn over(rig: Rig) -> Self {
        let server = Server::bind("127.0.0.1:0").await.unwrap();
        let url = server.url().as_str().trim_end_matches('/').to_owned();
        let (stop, stopped) = oneshot::channel();
        server.link(&rig.gateway);
        let task = tokio::spawn(server.serve(rig.gateway.clone(), async { drop(stopped.await) }));
        let public = rig.gateway.public_url();
        let own_name = public.domain().filter(|name| name.ends_with(".localhost"));
        let name = own_name.unwrap_or("127.0.0.1");
        let pages_url = url.replace("127.0.0.1", name);
        // As a browser does, whatever the system's resolver knows.
        let client = builder().resolve(name, ([127, 0, 0, 1], 0).into()).build().unwrap();
        let served = Self { rig, url, pages_url, client, stop, task };
        assert_eq!(send(served.get("/healthz")).await.status, 200);
        served
    }

    /// Stops serving.
    pub fn into_rig(self) -> Rig {
        self.rig
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    /// A page is asked for under the pages' host name, and all else at 127.0.0.1.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let for_programs = ["/v1", "/mcp", "/.well-known", "/healthz", "/readyz", "/metrics"];
        let is_page = !for_programs.iter().any(|route| path.starts_with(route));
        let base = if is_page { &self.pages_url } else { &self.url };
        self.client.request(method, format!("{base}{path}"))
    }

    /// Ann's card for closing tickets 1 to 3.
    pub async fn card(&self) -> Card {
        self.ann.propose(close_sales()).await
    }

    /// Asserts that `card` still waits, and that the application received no write.
    pub async fn assert_untouched(&self, card: &Card) {
        let status = self.ann.person.card(&card.id).await.unwrap().status;
        assert_eq!((status.as_str(), self.desk.written()), ("awaiting_confirmation", vec![]));
    }

    /// A confirmation of `card` over REST, as yet with no token.
    fn confirmation(&self, card: &Card) -> RequestBuilder {
        self.post(&format!("/v1/cards/{}/confirm", card.id)).json(&json!({"digest": card.digest}))
    }

    /// An MCP request with the headers of its era, as yet with no token.
    pub fn mcp(&self, era: Era, method: &str, params: Value) -> RequestBuilder {
        let mut request = self
            .post("/mcp")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", era.version());
        if era == Era::Stateless {
            request = request.header("mcp-method", method);
            if let Some(name) = params["name"].as_str() {
                request = request.header("mcp-name", name);
            }
        }
        request.json(&era.message(method, params))
    }
}

impl Deref for Served {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

/// The two eras of MCP.
#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

impl Era {
    fn version(self) -> &'static str {
        match self {
            Self::Handshake => "2025-06-18",
            Self::Stateless => "2026-07-28",
        }
    }

    /// The method and parameters with which a client opens.
    fn opening(self) -> (&'static str, Value) {
        let client = json!({"name": "test", "version": "1"});
        match self {
            Self::Handshake => (
                "initialize",
                json!({"protocolVersion": self.version(), "capabilities": {}, "clientInfo": client}),
            ),
            Self::Stateless => ("server/discover", json!({})),
        }
    }

    fn message(self, method: &str, mut params: Value) -> Value {
        if self == Self::Stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": self.version(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Such as `404 not_found`.
    fn failure(&self) -> String {
        let failure = self.json();
        assert!(failure["message"].is_string(), "{failure}");
        format!("{} {}", self.status, failure["code"].as_str().unwrap())
    }
}

pub fn client() -> Client {
    builder().build().unwrap()
}

fn builder() -> reqwest::ClientBuilder {
    Client::builder().no_proxy().redirect(redirect::Policy::none()).tls_certs_only([])
}

pub async fn send(request: RequestBuilder) -> Reply {
    let reply = request.send().await.unwrap();
    let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
    Reply { status, headers, text: reply.text().await.unwrap() }
}

/// The value of `series` at the gateway at `url`. It asks on a connection of its own.
pub async fn metric(url: &str, series: &str) -> usize {
    let text = send(client().get(format!("{url}/metrics"))).await.text;
    let start = format!("countersign_{series} ");
    text.lines().find_map(|line| line.strip_prefix(&start)).expect(&text).parse().unwrap()
}

/// How often `limit` has refused or closed something.
pub async fn refusals(url: &str, limit: &str) -> usize {
    metric(url, &format!(r#"limit_refusals_total{{limit="{limit}"}}"#)).await
}

/// Serves a test's own `routes` until the test ends, and gives their address.
pub async fn stand_in(routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

/// An address that refuses connections. The socket keeps any other test from taking the port.
pub fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = format!("http://{}", socket.local_addr().unwrap());
    (socket, address)
}

fn close_sales() -> Value {
    json!({"process": "close_tickets", "filter": {"queue": "sales"}})
}

/// Inputs that a float, a lossy decoder or a dropped null would change.
const DELICATE: &str = concat!(
    r#"{"title":"Zoë 日本語 🔧","cost":19.90,"#,
    r#""reference":{"number":9007199254740993},"note":null,"notify":true}"#
);

fn delicate_edit() -> Value {
    let inputs: Value = serde_json::from_str(DELICATE).unwrap();
    json!({"process": "edit_ticket", "ids": ["1"], "inputs": inputs})
}

/// Confirms the card of a [`delicate_edit`], and checks what the application received.
async fn assert_arrives_intact(served: &Served, tool_result: &Value) {
    let text = tool_result["content"][0]["text"].as_str().unwrap();
    let head: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
    let card = served.ann.person.card(head["card"].as_str().expect(text)).await.unwrap();
    assert_eq!(head["url"], format!("{}/cards/{}", served.pages_url, card.id));
    served.assert_untouched(&card).await;

    served.ann.confirm(&card).await;

    assert_eq!(served.desk.written()[0]["set"].to_string(), DELICATE);
}
