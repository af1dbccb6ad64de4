//! The conversation tools, profiles and batches.

mod asking;
mod batches;
mod confirming;
mod guidance;
mod hosting;
mod loading;
mod planning;
mod profiles;
mod serving;

use countersign_gateway::{Assistant, Code, ToolResult};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

pub use self::confirming::quoted;
use crate::rig::{Folder, Rig};

const ALL_SEVEN: &str = r#"
[conversation]
tools = [
  "ask_user", "discover_capabilities", "search_resources", "read_resource", "read_skill",
  "update_plan", "request_confirmation",
]
resources = "resources"
skills = "skills"
"#;

/// The standard set-up with all seven tools, a resource and a skill, and `more` configuration.
pub fn talkative(more: &str) -> Folder {
    Folder::standard()
        .and("countersign.toml", ALL_SEVEN)
        .and("countersign.toml", more)
        .with("resources/returns.md", "# Returns\nA damaged kettle is refunded.\n")
        .with(
            "skills/triage/1.0/SKILL.md",
            "---\ndescription: Sorting tickets.\n---\nOldest first.",
        )
}

async fn start() -> Rig {
    Rig::with(talkative("")).await
}

/// A further assistant of Ann's, labelled by its `profile`.
pub async fn with_profile(rig: &Rig, profile: &str) -> Assistant {
    let token = rig.gateway.issue_token("ann", profile, profile).await.unwrap();
    rig.gateway.assistant(token.expose_secret()).await.unwrap()
}

pub fn close(ids: &[&str]) -> Value {
    json!({"process": "close_tickets", "ids": ids})
}

fn head<'a>(result: &'a ToolResult, key: &str) -> &'a str {
    result.head()[key].as_str().unwrap_or_else(|| panic!("no {key}: {}", result.text()))
}

/// Asserts that `result` has this `code`, and a message that begins by locating its cause.
#[track_caller]
pub fn assert_refused(result: &ToolResult, code: Code, start: &str) {
    assert_eq!(result.code(), Some(code), "{}", result.text());
    assert!(head(result, "message").starts_with(start), "{}", result.text());
}
