//! What an [`AgentHook`](crate::AgentHook) is given, and what it answers.
//!
//! ```
//! use countersign_sdk::hook::{Event, Opinion};
//! use countersign_sdk::{AgentHook, Policy, Rule, testing};
//!
//! const RELEASE: Rule = Rule::new("release", "Releases are made by CI.");
//!
//! #[derive(Default)]
//! struct NoReleases;
//!
//! impl Policy for NoReleases {
//!     const NAME: &str = "no-releases";
//!     const VERSION: &str = "1.0.0";
//!     const RULES: &[Rule] = &[RELEASE];
//! }
//!
//! impl AgentHook for NoReleases {
//!     fn opinion(&self, event: &Event) -> Opinion {
//!         if event.commands().iter().any(|command| command.starts_with(&["cargo", "publish"])) {
//!             return RELEASE.deny("Push a tag instead.");
//!         }
//!         Opinion::NoObjection
//!     }
//! }
//!
//! countersign_sdk::export!(NoReleases: AgentHook);
//!
//! let event = testing::shell_event("pre-tool", "cd sdk && cargo publish");
//! assert!(matches!(NoReleases.opinion(&event), Opinion::Deny(_)));
//! ```

#[cfg(target_arch = "wasm32")]
use crate::bindings::agent_hook::countersign::policy::shell as host;
pub use crate::bindings::agent_hook::countersign::policy::shell::{
    Assignment, Command, Part, Redirect, Script, Word,
};
pub use crate::bindings::agent_hook::exports::countersign::policy::agent_hook::{
    Event, Opinion, ToolUse,
};
use crate::call::find;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::host;
use crate::{Rule, Value};

/// Parses a word that a program would run as a line, as `sh -c` does. A look-up, which costs fuel.
pub fn parse(line: &str) -> Script {
    host::parse(line)
}

impl Event {
    /// The parsed line, if the tool is a shell. Unless it is `complete`, it could run anything.
    pub fn script(&self) -> Option<&Script> {
        self.tool.as_ref()?.script.as_ref()
    }

    /// The commands that were found in the line. There are none unless the tool is a shell.
    pub fn commands(&self) -> &[Command] {
        self.script().map_or(&[], |script| &script.commands)
    }

    /// The input at a JSON Pointer, such as `/prompt`.
    pub fn input_at(&self, pointer: &str) -> Option<&Value> {
        find(&self.input, pointer)
    }
}

impl Command {
    /// Whether its first words are known to be exactly `words`.
    pub fn starts_with(&self, words: &[&str]) -> bool {
        let mut own = self.words.iter().map(Word::text);
        words.iter().all(|word| own.next().flatten().as_deref() == Some(word))
    }
}

impl Word {
    /// Its value, if all of it is known.
    pub fn text(&self) -> Option<String> {
        self.parts.iter().map(|part| (part.kind == "text").then_some(part.text.as_str())).collect()
    }
}

impl Rule {
    /// Tells the model `message`, and stops nothing.
    pub fn advise(self, message: impl Into<String>) -> Opinion {
        Opinion::Advise(self.refuse(message))
    }

    /// Leaves it to the person. Where the agent cannot ask, this denies.
    pub fn ask(self, message: impl Into<String>) -> Opinion {
        Opinion::Ask(self.refuse(message))
    }

    /// Stops the agent from doing it. `message` says what to do instead.
    pub fn deny(self, message: impl Into<String>) -> Opinion {
        Opinion::Deny(self.refuse(message))
    }
}
