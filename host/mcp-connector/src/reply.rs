//! Turns a tool's result into the JSON from which an entity's fields are read.

use countersign_mcp_client::Reply;
use serde::Deserialize;
use serde_json::{Value, json};

/// The path of prose.
pub(crate) const TEXT: &str = "text";

/// The kinds of content that a result may name as left out. A server's own word is never repeated.
const KINDS: [&str; 4] = ["image", "audio", "resource", "resource_link"];

#[derive(Clone)]
pub(crate) enum Form {
    /// The structured content, or else the JSON in the text.
    Json,
    /// As `Json`, where that is a list. Its only row may then stand alone in the text.
    Rows,
    Prose {
        include: Vec<Included>,
    },
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Included {
    Resource,
    ResourceLink,
}

impl Form {
    /// It is not yet known to be valid.
    pub(crate) fn json(&self, reply: &Reply) -> String {
        let texts: Vec<_> = reply.content.iter().filter_map(|block| self.text_in(block)).collect();
        match (self, &reply.structured, &texts[..]) {
            (Self::Json | Self::Rows, Some(structured), _) => structured.to_string(),
            (Self::Rows, None, [row]) if row.trim_start().starts_with('{') => format!("[{row}]"),
            (Self::Json | Self::Rows, None, [one]) => (*one).into(),
            // Some servers give each row of a list a block of its own.
            (Self::Json | Self::Rows, None, rows) => format!("[{}]", rows.join(",")),
            (Self::Prose { .. }, Some(structured), []) => {
                json!({TEXT: structured.to_string()}).to_string()
            }
            (Self::Prose { .. }, _, texts) => json!({TEXT: texts.join("\n")}).to_string(),
        }
    }

    /// The kinds of the content in `reply` that this form has no place for, each once.
    pub(crate) fn left_out(&self, reply: &Reply) -> Vec<&'static str> {
        let others = reply.content.iter().filter(|block| self.text_in(block).is_none());
        let kind =
            |block: &Value| KINDS.into_iter().find(|it| block["type"] == *it).unwrap_or("other");
        let mut kinds: Vec<_> = others.map(kind).collect();
        kinds.sort_unstable();
        kinds.dedup();
        kinds
    }

    /// Whether an error with these `words` could hold fields that the whitelist leaves out.
    pub(crate) fn may_be_quoted_in(&self, words: &str) -> bool {
        !matches!(self, Self::Prose { .. }) && words.contains('{')
    }

    fn text_in<'a>(&self, block: &'a Value) -> Option<&'a str> {
        let includes = |kind| matches!(self, Self::Prose { include } if include.contains(&kind));
        match block["type"].as_str()? {
            "text" => block["text"].as_str(),
            "resource" if includes(Included::Resource) => block["resource"]["text"].as_str(),
            "resource_link" if includes(Included::ResourceLink) => block["uri"].as_str(),
            _ => None,
        }
    }
}

/// The text blocks of `reply`.
pub(crate) fn words(reply: &Reply) -> String {
    Vec::from_iter(reply.content.iter().filter_map(|it| Form::Json.text_in(it))).join("\n")
}
