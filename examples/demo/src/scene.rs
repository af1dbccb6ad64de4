//! One stop of the tour: what is claimed, and the exchanges that bear it out.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use crate::shop::plain;
use crate::{Desk, Error, Reply, Staff};

/// One stop of the tour. It prints as a few lines of text, and serialises with the whole replies.
#[derive(Debug, Serialize)]
pub struct Scene {
    /// What it shows.
    pub title: &'static str,
    /// What one has to know first.
    pub setting: &'static str,
    /// What was asked and answered.
    pub exchanges: Vec<Exchange>,
}

/// A request and its reply.
#[derive(Debug, Serialize)]
pub struct Exchange {
    /// The request, in brief.
    pub request: String,
    /// The part of the reply that matters here, a line each.
    pub gist: Vec<String>,
    /// The whole reply.
    pub reply: Value,
}

impl Scene {
    pub(crate) fn new(title: &'static str, setting: &'static str) -> Self {
        Self { title, setting, exchanges: Vec::new() }
    }

    /// Has the assistant at `desk` call `tool`, and notes the `gist` of the reply.
    pub(crate) async fn call(
        &mut self,
        desk: Desk<'_>,
        tool: &str,
        arguments: Value,
        gist: impl FnOnce(&Reply) -> String,
    ) -> Result<Reply, Error> {
        let reply = desk.call(tool, &arguments).await?;
        let mut request = format!("{tool}{}", in_brief(&arguments));
        if desk.staff != Staff::Support {
            request += &format!(" (as {})", desk.staff.name());
        }
        self.note(request, &gist(&reply), json!(reply));
        Ok(reply)
    }

    pub(crate) fn note(&mut self, request: impl Into<String>, gist: &str, reply: Value) {
        let gist = gist.lines().map(Into::into).collect();
        self.exchanges.push(Exchange { request: request.into(), gist, reply });
    }

    /// Ends the tour unless `claim` holds.
    pub(crate) fn check(&self, claim: &'static str, holds: bool) -> Result<(), Error> {
        let last = self.exchanges.last().map(|exchange| &exchange.reply);
        holds.then_some(()).ok_or_else(|| Error::Untrue { claim, found: json!(last).to_string() })
    }
}

impl fmt::Display for Scene {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}\n   {}", self.title, self.setting)?;
        self.exchanges.iter().try_for_each(|Exchange { request, gist, .. }| {
            write!(out, "\n   → {request}\n   ← {}", gist.join("\n     "))
        })
    }
}

/// Arguments as ` key=value` words, so that a call fits on one line.
fn in_brief(arguments: &Value) -> String {
    let word = |(key, value): (&String, &Value)| match key.as_str() {
        "process" => format!(" {}", plain(value)),
        "inputs" => in_brief(value),
        _ => format!(" {key}={value}"),
    };
    arguments.as_object().into_iter().flatten().map(word).collect()
}
