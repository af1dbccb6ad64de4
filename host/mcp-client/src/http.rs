//! Streamable HTTP, with everything that could send a call again switched off.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use countersign_core::limits::Limits;
use reqwest::Client;
use reqwest::header::HeaderValue;
use rmcp::transport::common::client_side_sse::SseRetryPolicy;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use secrecy::{ExposeSecret, SecretString};

use crate::{Endpoint, Failure, SetupError};

/// Opens sessions with one endpoint.
pub(crate) struct Sessions {
    endpoint: Endpoint,
    client: Client,
    max_bytes: usize,
}

impl Sessions {
    pub(crate) fn new(endpoint: Endpoint, limits: &Limits) -> Result<Self, SetupError> {
        // Longer than a request's own timeout, so that a slow answer never looks like a broken one.
        let timeout = limits.reply_time() * 2;
        let client = countersign_http::builder(&endpoint.server, limits).timeout(timeout).build();
        let client = client.map_err(|error| {
            SetupError(format!("no HTTP client can be made: {}", countersign_http::cause(error)))
        })?;
        Ok(Self { endpoint, client, max_bytes: limits.reply_bytes.get() })
    }

    pub(crate) fn open(
        &self,
        credential: Option<&SecretString>,
    ) -> Result<StreamableHttpClientTransport<Client>, Failure> {
        let Endpoint { server, credential_header, credential_prefix } = &self.endpoint;
        let mut headers = HashMap::new();
        if let Some(credential) = credential {
            let value = format!("{credential_prefix}{}", credential.expose_secret());
            let mut value =
                HeaderValue::try_from(value).map_err(|_| Failure::UnusableCredential)?;
            value.set_sensitive(true);
            headers.insert(credential_header.clone(), value);
        }
        let mut config = StreamableHttpClientTransportConfig::with_uri(server.url.as_str())
            .custom_headers(headers)
            .reinit_on_expired_session(false)
            .max_json_response_size(self.max_bytes)
            .max_sse_event_size(self.max_bytes);
        config.retry_config = Arc::new(NeverReconnect);
        Ok(StreamableHttpClientTransport::with_client(self.client.clone(), config))
    }
}

#[derive(Debug)]
struct NeverReconnect;

impl SseRetryPolicy for NeverReconnect {
    fn retry(&self, _attempts: usize) -> Option<Duration> {
        None
    }
}

/// The failure behind `error`, if that is this transport's. `Unreachable` means that nothing left.
pub(crate) fn failure(error: DynamicTransportError) -> Option<Failure> {
    use StreamableHttpError as Error;
    Some(match *error.error.downcast::<Error<reqwest::Error>>().ok()? {
        Error::Client(error) => {
            let failure = match &error {
                error if error.is_connect() => Failure::Unreachable,
                error if error.is_timeout() => Failure::TimedOut,
                _ => Failure::Closed,
            };
            let cause = countersign_http::cause(error);
            tracing::warn!(cause, "a request to the MCP server got no answer");
            failure
        }
        Error::HttpStatus(error) => Failure::Status(error.status),
        Error::AuthRequired(_) => Failure::Status(401),
        Error::InsufficientScope(_) => Failure::Status(403),
        Error::SessionExpired => Failure::Status(404),
        // rmcp gives any other status only as text, such as "HTTP 307 Temporary Redirect: …".
        Error::UnexpectedServerResponse(text) => {
            let status = text.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse().ok());
            status.map_or(Failure::Garbled, Failure::Status)
        }
        Error::ResponseBodyTooLarge { .. } => Failure::TooLarge,
        Error::UnexpectedContentType(_) | Error::Deserialize(_) | Error::Sse(_) => Failure::Garbled,
        _ => Failure::Closed,
    })
}
