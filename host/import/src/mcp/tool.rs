//! One tool of the server, as a process or a read.

use serde_json::Value;

use super::{State, arguments, barred, result};
use crate::Reason;
use crate::document::Document;
use crate::lines::Lines;
use crate::schema::Schema;

/// Each hint of the protocol, and what it claims if it is true and if it is false.
const HINTS: [(&str, &str, &str); 4] = [
    ("readOnlyHint", "only reads", "changes something"),
    ("destructiveHint", "may destroy", "destroys nothing"),
    ("idempotentHint", "can be repeated", "cannot be repeated"),
    ("openWorldHint", "reaches outside", "does not reach outside"),
];

pub(super) struct Tool {
    /// Its name in the draft, and that of its result's entity.
    pub(super) name: String,
    pub(super) state: State,
    /// Its result's fields, each with its treatment in the whitelist.
    pub(super) fields: Vec<(String, &'static str)>,
    pub(super) lines: Lines,
    /// The patterns by which the `standard` policy bars it, if it is on with a card.
    pub(super) barred_by: Vec<&'static str>,
    /// Why the assistant cannot use it, although it is on.
    pub(super) obstacle: Option<Reason>,
}

impl Tool {
    /// `call` is the server's name for it.
    pub(super) fn new(
        name: String,
        call: &str,
        definition: &Value,
        state: State,
    ) -> Result<Self, Reason> {
        let table = if state == State::Read { "tools" } else { "processes" };
        let mut lines = Lines::default();
        lines
            .table(format_args!("[{table}.{name}]"))
            .listing("hint, unchecked", &hints(&definition["annotations"]))
            .quotation("the server says", definition["description"].as_str().unwrap_or_default())
            .set("description", format!("Calls the server's tool {name}."));
        if name != call {
            lines.set("call", call);
        }
        // A schema's references start at the schema.
        let [input, output] = ["inputSchema", "outputSchema"]
            .map(|key| Document { root: definition[key].clone(), is_swagger: false });
        let place = [name.clone()];
        let needs_secret =
            arguments::write(&mut lines, &Schema::new(&input, &input.root).whole()?, &place)?;
        let fields = result::write(&mut lines, &name, &Schema::new(&output, &output.root));
        let barred_by = if state == State::Card { barred::patterns_of(&name) } else { Vec::new() };
        let bar = barred_by.first().map(|pattern| {
            format!("the `standard` policy bars `{pattern}`; see `unbarred` in standard.toml")
        });
        let obstacle = needs_secret.filter(|_| state != State::Off).or(bar);
        Ok(Self { name, state, fields, lines, barred_by, obstacle })
    }
}

fn hints(annotations: &Value) -> Vec<&'static str> {
    let claim = |(key, yes, no)| Some(if annotations.get(key)?.as_bool()? { yes } else { no });
    HINTS.into_iter().filter_map(claim).collect()
}
