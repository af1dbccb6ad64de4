//! A gateway in a process of its own, reached over REST.

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::server::client;

pub const SERVE: &[&str] = &["serve", "--port", "0", "--json", "--state", "state"];

/// Starts `command`, which must [`SERVE`]. Gives the process, and its address with no final slash.
pub async fn serve(mut command: Command) -> (Child, String) {
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let Some(line) = lines.next_line().await.unwrap() else {
        panic!("{:?}", child.wait_with_output().await);
    };
    (child, line.parse::<Value>().unwrap()["url"].as_str().unwrap().trim_end_matches('/').into())
}

/// A person and their assistant. Each request gives null if the gateway is gone.
#[derive(Clone)]
pub struct Remote {
    client: Client,
    url: String,
    pub assistant: String,
    pub person: String,
}

impl Remote {
    pub fn new(url: &str, assistant: &str, person: &str) -> Self {
        let (url, assistant, person) = (url.into(), assistant.into(), person.into());
        Self { client: client(), url, assistant, person }
    }

    /// `path`, as whichever of the two it is for.
    pub async fn get(&self, path: &str) -> Value {
        self.send(self.client.get(format!("{}/v1/{path}", self.url)), path).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send(self.client.post(format!("{}/v1/{path}", self.url)).json(&body), path).await
    }

    /// The first line of a tool's result.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        let result = self.post(&format!("tools/{tool}"), arguments).await;
        let line = result["content"][0]["text"].as_str().and_then(|text| text.lines().next());
        line.map_or(Value::Null, |line| line.parse().unwrap())
    }

    /// The path of the card that `arguments` make.
    pub async fn propose(&self, arguments: Value) -> Option<String> {
        Some(format!("cards/{}", self.call("run_process", arguments).await["card"].as_str()?))
    }

    pub async fn confirm(&self, card: &str) -> Value {
        let digest = self.get(card).await["digest"].take();
        self.post(&format!("{card}/confirm"), json!({"digest": digest})).await
    }

    /// Returns once `card` has this `status`.
    pub async fn wait_for(&self, card: &str, status: &str) {
        crate::rig::eventually(async || (self.get(card).await["status"] == status).then_some(()))
            .await;
    }

    async fn send(&self, request: RequestBuilder, path: &str) -> Value {
        let is_persons = ["cards", "questions"].iter().any(|it| path.starts_with(it));
        let token = if is_persons { &self.person } else { &self.assistant };
        let Ok(reply) = request.bearer_auth(token).send().await else { return Value::Null };
        reply.json().await.unwrap_or_default()
    }
}
