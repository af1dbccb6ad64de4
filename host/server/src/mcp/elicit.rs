//! Elicitation: a question as a client's own form, and a card as a link for it to open.
//!
//! Nothing that comes back this way proves who gave it. So it can answer a question, which permits
//! nothing, and it never decides a card.

use countersign_core::conversation::MAX_ANSWER;
use countersign_core::text::plain;
use rmcp::model::{ElicitationCapability, ErrorData, InputRequiredResult};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ELICITED, Tools, typed};

/// What to put to the person, for a call that waits on them.
#[derive(Clone, Debug)]
pub(super) struct Elicitation {
    /// The question's id. A card has no answer to keep.
    pub(super) question: Option<String>,
    /// Those of `elicitation/create`.
    pub(super) params: Value,
}

/// The modes that a client has declared.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Modes {
    pub(super) form: bool,
    url: bool,
}

impl Modes {
    pub(super) const FORM: Self = Self { form: true, url: false };

    /// A client that names no mode has forms.
    pub(super) fn of(declared: Option<&ElicitationCapability>) -> Self {
        declared.map_or(Self::default(), |it| Self {
            form: it.form.is_some() || it.url.is_none(),
            url: it.url.is_some(),
        })
    }
}

impl Elicitation {
    /// The result that asks a client of the stateless era for it.
    pub(super) fn input_required(self) -> Result<InputRequiredResult, ErrorData> {
        let requests = json!({ELICITED: {"method": "elicitation/create", "params": self.params}});
        let state = self.question.unwrap_or_else(|| "card".into());
        Ok(InputRequiredResult::new(Some(typed(requests)?), Some(state)))
    }

    /// `None` unless a result's `text` is one of the gateway's own waits, and the client has a mode for it.
    pub(super) fn of(text: &str, modes: Modes) -> Option<Self> {
        let head: Value = serde_json::from_str(text.lines().next()?).ok()?;
        match head["wait"].as_str()? {
            "input" if modes.form => {
                let asked = serde_json::from_str(text.lines().nth(2)?).ok()?;
                Some(Self {
                    question: Some(head["question"].as_str()?.into()),
                    params: form(asked),
                })
            }
            "confirmation" if modes.url => Some(Self {
                question: None,
                params: json!({
                    "mode": "url",
                    "message": "Open the card to confirm or reject the change.",
                    "url": head["url"].as_str()?,
                    "elicitationId": head["card"].as_str()?,
                }),
            }),
            _ => None,
        }
    }
}

/// Keeps the client's `response` to the form for `question`. False if the question still waits, as
/// when the form was closed or the answer does not fit.
pub(super) async fn keep(tools: &impl Tools, question: &str, response: &Value) -> bool {
    let answer = match (response["action"].as_str(), response["content"]["answer"].as_str()) {
        (Some("accept"), Some(answer)) => Some(answer),
        (Some("decline"), _) => None,
        _ => return false,
    };
    tools.pass_on(question, answer).await
}

#[derive(Deserialize)]
struct Asked {
    question: String,
    choices: Vec<String>,
    is_open: bool,
}

fn form(Asked { question, choices, is_open }: Asked) -> Value {
    let mut answer = json!({"type": "string", "title": "Answer"});
    if !is_open {
        answer["enum"] = json!(choices);
    } else if choices.is_empty() {
        answer["maxLength"] = json!(MAX_ANSWER);
    } else {
        answer["description"] = json!(format!("For example: {}", plain(&choices.join("; "))));
    }
    json!({
        "mode": "form",
        "message": plain(&question),
        "requestedSchema": {"type": "object", "properties": {"answer": answer}, "required": ["answer"]},
    })
}
