//! MCP elicitation: shows a question as a form in the client, and a card as a link to open.
//!
//! An elicitation response does not prove who gave it. It can therefore answer a question, which
//! authorises nothing, but can never confirm or reject a card.

use countersign_core::conversation::MAX_ANSWER;
use countersign_core::text::plain;
use rmcp::model::{ElicitationCapability, ErrorData, InputRequiredResult};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ELICITED, Tools, typed};

/// The request to show the person, for a call that waits on them.
#[derive(Clone, Debug)]
pub(super) struct Elicitation {
    /// The question's id. `None` for a card.
    pub(super) question: Option<String>,
    /// The parameters of `elicitation/create`.
    pub(super) params: Value,
}

/// The elicitation modes that a client has declared.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Modes {
    pub(super) form: bool,
    url: bool,
}

impl Modes {
    pub(super) const FORM: Self = Self { form: true, url: false };

    /// A client that declares elicitation without a mode supports forms.
    pub(super) fn of(declared: Option<&ElicitationCapability>) -> Self {
        declared.map_or(Self::default(), |it| Self {
            form: it.form.is_some() || it.url.is_none(),
            url: it.url.is_some(),
        })
    }
}

impl Elicitation {
    /// The `input_required` result that carries this elicitation in the stateless protocol.
    pub(super) fn input_required(self) -> Result<InputRequiredResult, ErrorData> {
        let requests = json!({ELICITED: {"method": "elicitation/create", "params": self.params}});
        let state = self.question.unwrap_or_else(|| "card".into());
        Ok(InputRequiredResult::new(Some(typed(requests)?), Some(state)))
    }

    /// `None` unless the result `text` is a built-in wait, in a mode that the client supports.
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

/// Stores the client's `response` to the form for `question`. Returns false if the question is
/// still pending, as when the form was closed or the answer is invalid.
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
