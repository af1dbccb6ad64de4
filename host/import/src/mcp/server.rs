//! Drafts `[server]` and `[application]`, from the operator's own words.

use serde_json::{Map, Value};

use crate::lines::Lines;

/// How the server is reached.
#[derive(Clone, Debug)]
pub struct Server {
    pub transport: Transport,
    /// The operator's variable that holds the server's key. A child gets it under the same name.
    pub token_env: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Transport {
    /// Streamable HTTP, at this address.
    Http(String),
    Stdio(Child),
}

/// A server that the gateway starts. The fields are the connector file's keys of these names.
#[derive(Clone, Debug, Default)]
pub struct Child {
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub network: bool,
    pub allow_unconfined: bool,
}

impl Server {
    /// The connector file's `[server]`.
    pub(super) fn table(&self) -> Lines {
        let mut lines = Lines::default();
        lines.table("[server]");
        let Transport::Stdio(child) = &self.transport else {
            lines.comment("Its address is in countersign.toml. A key is sent as a bearer token.");
            return lines;
        };
        let env = child.env.iter().map(|(name, it)| (name.clone(), Value::from(it.as_str())));
        lines.set("command", child.command.clone()).set_table("env", &Map::from_iter(env));
        if let Some(variable) = &self.token_env {
            lines.set("credential_env", variable.as_str());
        }
        lines
            .set("read", child.read.clone())
            .set("write", child.write.clone())
            .set("network", child.network);
        lines
    }

    /// `[application]` of `countersign.toml`.
    pub(super) fn application(&self) -> Lines {
        let mut lines = Lines::default();
        lines.raw("[application]").set("connector", "connector.toml");
        if let Transport::Http(url) = &self.transport {
            lines.set("url", url.as_str());
        }
        lines
            .comment(
                "review: the server sees one account for everyone. If each person has a key of",
            )
            .comment(r#"their own, write "unverified" here, and take any `token_env` out."#)
            .set("account", "shared");
        if let Some(variable) = &self.token_env {
            lines.set("token_env", variable.as_str());
        }
        if matches!(&self.transport, Transport::Stdio(child) if child.allow_unconfined) {
            lines.set("mcp.allow_unconfined", true);
        }
        lines
    }
}
