//! Load, from `wrk`.

use std::process::Command;

use anyhow::ensure;
use serde_json::Value;

use crate::programs::{in_repository, output};

/// One request, to be made over and over.
pub struct Request {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    /// Makes it a POST.
    pub body: Option<String>,
    /// What every reply must hold.
    pub expected: String,
}

/// What one run of load saw.
pub struct Load {
    pub replies: u64,
    pub per_second: f64,
    pub median_micros: f64,
    pub p99_micros: f64,
}

impl Request {
    /// Fails if any reply is wrong or missing.
    pub fn repeat(&self, connections: usize, seconds: u64) -> anyhow::Result<Load> {
        let mut wrk = Command::new("wrk");
        wrk.args(["--threads=1", "--timeout=10s"])
            .args([format!("--connections={connections}"), format!("--duration={seconds}s")])
            .args(self.headers.iter().map(|(name, value)| format!("--header={name}: {value}")))
            .arg("--script")
            .arg(in_repository("tests/bench/site/load.lua"))
            .args([&self.url, "--", &self.expected])
            .args(&self.body);
        let printed = output(&mut wrk)?;
        let seen: Value = serde_json::from_str(printed.lines().last().unwrap_or_default())?;
        let [replies, wrong, micros, median_micros, p99_micros] =
            ["replies", "wrong", "micros", "median", "p99"]
                .map(|key| seen[key].as_f64().unwrap_or(f64::NAN));
        ensure!(replies > 0.0 && wrong == 0.0, "{} failed under load:\n{printed}", self.url);
        let per_second = replies / micros * 1e6;
        Ok(Load { replies: replies as u64, per_second, median_micros, p99_micros })
    }

    pub fn once(&self, client: &reqwest::Client) -> reqwest::RequestBuilder {
        let request = match &self.body {
            Some(body) => client.post(&self.url).body(body.clone()),
            None => client.get(&self.url),
        };
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }
}
