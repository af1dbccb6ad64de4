//! Sends one message to the receiver, in its format.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use countersign_core::digest::Digest;
use countersign_core::limits::Limits;
use countersign_core::text::is_tool_name;
use countersign_files::{ConfigError, TomlFile};
use countersign_http::Server;
use jiff::Timestamp;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use url::Url;

use crate::message::Message;
use crate::table::{Format, NotifyTable, PERSON};

/// Well within the lease on a notice.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The shortest key that Standard Webhooks allows.
const MIN_KEY_BYTES: usize = 24;

/// Leaves room for a prefix in an ntfy topic, which has at most 64 characters.
const MAX_PLAIN_ID: usize = 40;

pub struct Receiver {
    client: Client,
    url: Url,
    format: Format,
    secret: Option<SecretString>,
    /// Signs each notice, unless the secret is a token.
    key: Option<hmac::Key>,
    people: BTreeMap<String, String>,
    pub(crate) per_hour: NonZeroU16,
}

/// Why a message was not delivered. It never has the address, or anything of the reply's body.
pub(crate) struct Failure {
    pub(crate) cause: String,
    pub(crate) retry_after: Duration,
}

impl Receiver {
    /// The receiver at `server`, which has the address in `table`.
    pub fn new(
        file: &TomlFile,
        table: &NotifyTable,
        server: Server,
        limits: &Limits,
    ) -> Result<Self, ConfigError> {
        let secret = table.secret_env.as_ref().map(|name| file.secret(name)).transpose()?;
        let key = secret.as_ref().filter(|_| table.format != Format::Ntfy).map(|secret| {
            signing_key(secret).ok_or_else(|| {
                let problem = format_args!(
                    "this variable must hold whsec_ and then at least {MIN_KEY_BYTES} bytes in base64"
                );
                file.error_at("/notify/secret_env", problem)
                    .with_help(Some("make one with: echo \"whsec_$(openssl rand -base64 32)\""))
            })
        });
        if table.format == Format::Ntfy && server.url.path() == "/" {
            return Err(file
                .error_at("/notify/format", "the address must end in a topic")
                .with_help(Some("such as https://ntfy.example/countersign-{person}")));
        }
        countersign_http::check_proxy().map_err(|problem| file.error_at("/notify", problem))?;
        let client = countersign_http::builder(&server, limits).timeout(TIMEOUT).build();
        Ok(Self {
            client: client.map_err(|it| file.error_at("/notify", countersign_http::cause(it)))?,
            url: server.url,
            format: table.format,
            key: key.transpose()?,
            secret,
            people: table
                .people
                .iter()
                .map(|(id, it)| (id.clone(), it.get_ref().clone()))
                .collect(),
            per_hour: table.per_hour(),
        })
    }

    /// What the redactor must know.
    pub fn secrets(&self) -> impl Iterator<Item = SecretString> {
        let url = (self.format == Format::Slack).then(|| SecretString::from(self.url.as_str()));
        self.secret.clone().into_iter().chain(url)
    }

    /// Sends `message` once, as the notice `id`.
    pub(crate) async fn send(
        &self,
        id: &str,
        message: &Message,
        now: Timestamp,
    ) -> Result<(), Failure> {
        let response = self.request(id, message, now).send().await.map_err(|error| Failure {
            cause: match error.is_timeout() {
                true => "the receiver did not answer in time".into(),
                false => countersign_http::cause(error),
            },
            retry_after: Duration::ZERO,
        })?;
        if response.status().is_success() {
            return Ok(());
        }
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Err(Failure {
            cause: format!("the receiver answered {}", response.status().as_u16()),
            retry_after: Duration::from_secs(seconds.unwrap_or_default()),
        })
    }

    fn request(&self, id: &str, message: &Message, now: Timestamp) -> RequestBuilder {
        let address = self.people.get(&message.person);
        let mut url = self.url.clone();
        let in_path = address.cloned().unwrap_or_else(|| in_path(&message.person));
        url.set_path(&self.url.path().replace(PERSON, &in_path));
        let (id, now) = (format!("msg_{id}"), now.as_second());
        let mut request =
            self.client.post(url).header("webhook-id", &id).header("webhook-timestamp", now);
        let (media_type, body) = match self.format {
            Format::Webhook => ("application/json", webhook(message, address)),
            Format::Slack => ("application/json", slack(message, address)),
            Format::Ntfy => {
                // Only the gateway's own text and its link go in a header.
                request = request.header("title", "Countersign").header("click", &message.url);
                if let Some(token) = &self.secret {
                    request = request.bearer_auth(token.expose_secret());
                }
                ("text/plain; charset=utf-8", message.text())
            }
        };
        if let Some(key) = &self.key {
            let tag = hmac::sign(key, format!("{id}.{now}.{body}").as_bytes());
            request = request.header("webhook-signature", format!("v1,{}", STANDARD.encode(tag)));
        }
        request.header(CONTENT_TYPE, media_type).body(body)
    }
}

fn signing_key(secret: &SecretString) -> Option<hmac::Key> {
    let secret = secret.expose_secret();
    let encoded = secret.strip_prefix("whsec_").unwrap_or(secret).trim_end_matches('=');
    let key = STANDARD_NO_PAD.decode(encoded).ok().filter(|key| key.len() >= MIN_KEY_BYTES)?;
    Some(hmac::Key::new(hmac::HMAC_SHA256, &key))
}

/// A person's id, or its digest if it could not stand in a topic's name.
fn in_path(id: &str) -> String {
    match is_tool_name(id) && id.len() <= MAX_PLAIN_ID {
        true => id.into(),
        false => format!("{:.32}", Digest::of(id).hex()),
    }
}

fn webhook(message: &Message, address: Option<&String>) -> String {
    let mut person = json!({"id": message.person, "name": message.name});
    if let Some(address) = address {
        person["address"] = json!(address);
    }
    let mut data = message.facts.clone();
    data.insert("person".into(), person);
    data.insert("text".into(), message.text().into());
    data.insert("url".into(), message.url.as_str().into());
    json!({"type": message.event, "timestamp": message.at, "data": data}).to_string()
}

fn slack(message: &Message, member: Option<&String>) -> String {
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let whom = member.map_or_else(|| escaped(&message.name), |member| format!("<@{member}>"));
    let (sentence, url) = (escaped(&message.sentence), escaped(&message.url));
    let text = format!("For {whom}: {sentence} <{url}|Open>");
    // Without `parse`, Slack would make a link of a name that looks like one.
    json!({"text": text, "parse": "none", "unfurl_links": false, "unfurl_media": false}).to_string()
}
