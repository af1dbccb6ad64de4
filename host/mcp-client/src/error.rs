//! Why a server cannot be used, or a call failed.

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
    #[error("the MCP server could not be started; the log has the cause")]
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
    #[error("the MCP server sent more than the gateway's limits allow")]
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
pub struct SetupError(pub(crate) String);

impl Failure {
    /// Whether a server may fail so because it has forgotten the session, or does not know the
    /// handshake. A new connection may then work.
    pub(crate) fn may_be_a_mismatch(&self) -> bool {
        matches!(
            self,
            Self::Closed | Self::Garbled | Self::Rpc { .. } | Self::Status(400 | 404 | 500)
        )
    }
}

impl From<rmcp::ErrorData> for Failure {
    fn from(error: rmcp::ErrorData) -> Self {
        Self::Rpc { code: error.code.0.into(), message: error.message.into_owned() }
    }
}
