//! The staff's chat channel, which takes notices as Slack's incoming webhooks do.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Staff};

/// Only a broken demo waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// The channel, served on loopback until it is dropped.
#[derive(Debug)]
pub struct Chat {
    url: String,
    messages: watch::Receiver<Vec<String>>,
    _server: AbortOnDropHandle<io::Result<()>>,
}

#[derive(Deserialize)]
struct Message {
    text: String,
}

impl Chat {
    pub(crate) async fn open() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/", listener.local_addr()?);
        let (sender, messages) = watch::channel(Vec::new());
        let take = move |Json(Message { text })| async move {
            sender.send_modify(|all| all.push(text));
        };
        let serving = axum::serve(listener, Router::new().route("/", post(take))).into_future();
        Ok(Self { url, messages, _server: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// Waits for the message at `index`, counted from 0.
    pub async fn message(&self, index: usize) -> Option<String> {
        self.first(|all| all.get(index).cloned()).await
    }

    /// Waits for a notice that is for `staff`, links to `card` and has `words`.
    pub async fn notice(&self, staff: Staff, card: &str, words: &str) -> Result<String, Error> {
        let opening = format!("For {}:", staff.name());
        let fits = |text: &&String| [&opening, card, words].iter().all(|it| text.contains(it));
        let found = self.first(|all| all.iter().find(fits).cloned());
        tokio::time::timeout(PATIENCE, found).await.ok().flatten().ok_or_else(|| Error::Untrue {
            claim: "a notice",
            found: format!("{:?}", *self.messages.borrow()),
        })
    }

    async fn first(&self, pick: impl Fn(&[String]) -> Option<String>) -> Option<String> {
        let mut messages = self.messages.clone();
        let all = messages.wait_for(|all| pick(all).is_some()).await.ok()?;
        pick(&all)
    }
}
