//! The client of one MCP server, over stdio or Streamable HTTP.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use countersign_core::digest::Digest;
use countersign_core::limits::Limits;
use countersign_http::Server;
use reqwest::header::HeaderName;
use secrecy::SecretString;
use serde_json::{Map, Value};

/// Where the server is.
#[derive(Clone, Debug)]
pub enum Target {
    Child(Program),
    Http(Endpoint),
}

/// A server that is started as a child, and all that it may use.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The program and its arguments. A bare name is looked for in the `PATH` of `environment`, or
    /// else in the gateway's.
    pub command: Vec<String>,
    /// The child's working folder, from which relative paths start. It is not readable unless a
    /// rule says so.
    pub directory: PathBuf,
    /// All that the child gets, besides `PATH` and a private `HOME` and `TMPDIR`.
    pub environment: BTreeMap<String, String>,
    /// The variable that is given the credential.
    pub credential_variable: Option<String>,
    /// What it may read and run, besides the system's folders and the program's installation.
    pub read: Vec<PathBuf>,
    /// What it may also change.
    pub write: Vec<PathBuf>,
    /// Whether it may open network connections.
    pub network: bool,
}

/// A server that is reached over Streamable HTTP.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub server: Server,
    /// The header that carries the credential.
    pub credential_header: HeaderName,
    /// What comes before the credential in that header, such as `Bearer `.
    pub credential_prefix: String,
}

/// The operator's part of the set-up.
#[derive(Clone, Debug)]
pub struct Options {
    /// What no child may reach: the state folder, the key file and other files with secrets.
    pub private: Vec<PathBuf>,
    /// Whether children may run unconfined on a system that cannot confine them.
    pub allow_unconfined: bool,
    /// The most children, or HTTP sessions, at one time.
    pub max_connections: NonZeroUsize,
    /// How long an unused one is kept.
    pub idle_time: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            private: Vec::new(),
            allow_unconfined: false,
            max_connections: NonZeroUsize::new(16).unwrap_or(NonZeroUsize::MIN),
            idle_time: Duration::from_secs(300),
        }
    }
}

/// A tool as the server defines it. All of it is outside text.
#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    /// Its entry in `tools/list`, less `_meta` and `icons`.
    pub definition: Value,
    /// `Digest::of_json(&definition)`.
    pub digest: Digest,
}

/// One call of a tool.
#[derive(Clone, Debug)]
pub struct Call<'a> {
    pub tool: &'a str,
    /// The digest of the reviewed definition. The call is not sent if the server's is another.
    pub pin: Digest,
    pub arguments: Map<String, Value>,
    /// Before a write, the definitions are always read anew.
    pub is_write: bool,
}

/// A tool's result. All of it is outside text.
#[derive(Clone, Debug)]
pub struct Reply {
    pub is_error: bool,
    pub structured: Option<Value>,
    /// The content blocks as they were sent, such as `{"type": "text", "text": "…"}`.
    pub content: Vec<Value>,
}

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The server surely did not get the call.
    #[error(transparent)]
    NotSent(Failure),
    /// The server may have acted on it.
    #[error(transparent)]
    Sent(Failure),
}

/// What went wrong. Its `Display` has no outside text and no secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("the MCP server could not be started; the gateway's log has the cause")]
    NotStarted,
    #[error("the MCP server cannot be reached")]
    Unreachable,
    #[error("the credential cannot be put in a header or a variable")]
    UnusableCredential,
    #[error("every connection to the MCP server is in use")]
    Busy,
    #[error("the MCP server did not answer in time")]
    TimedOut,
    #[error("the MCP server stopped, or closed the connection")]
    Closed,
    #[error("the MCP server sent more than `reply_bytes`")]
    TooLarge,
    #[error("the MCP server sent something that is not MCP")]
    Garbled,
    #[error("the MCP server answered with HTTP status {0}")]
    Status(u16),
    /// A JSON-RPC error. `message` is outside text.
    #[error("the MCP server answered with error {code}")]
    Rpc { code: i64, message: String },
    #[error("the MCP server asked for further input, which the gateway never gives")]
    InputRequired,
    #[error("the MCP server no longer has this tool")]
    ToolMissing,
    #[error("the tool's definition has changed since it was reviewed")]
    ToolChanged,
}

/// Why a target cannot be used, in a sentence for the operator.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);

/// The children or sessions of one server, one for each credential. `None` has one of its own.
///
/// Dropping it stops them all.
pub struct Servers;

impl Servers {
    /// Checks the target and its rules. It starts nothing, and needs no runtime.
    pub fn new(target: Target, options: &Options, limits: &Limits) -> Result<Self, SetupError>;

    /// The server's tools, read anew.
    pub async fn tools(&self, credential: Option<&SecretString>) -> Result<Arc<[Tool]>, Failure>;

    /// Sends `call` at most once.
    pub async fn call(&self, credential: Option<&SecretString>, call: Call<'_>) -> Result<Reply, CallError>;
}
