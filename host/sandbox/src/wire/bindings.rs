//! The types of `wit/policy.wit`, generated.
//!
//! Only the types are used. A policy may export any of the decisions, and each look-up is charged
//! fuel, so `contract.rs` finds the exports and `facts.rs` links the imports.

wasmtime::component::bindgen!({
    path: "../../wit",
    inline: "
        package countersign:host;
        world every-decision {
            include countersign:policy/policy@1.1.0;
            include countersign:policy/decides-runnability@1.1.0;
            include countersign:policy/decides-reserved-names@1.1.0;
            include countersign:policy/decides-whitelist@1.1.0;
            include countersign:policy/decides-call-check@1.1.0;
            include countersign:policy/decides-row-filter@1.1.0;
            include countersign:policy/decides-approval@1.1.0;
            include countersign:policy/decides-agent-hook@1.1.0;
        }
    ",
    world: "countersign:host/every-decision",
});

pub(crate) use self::countersign::policy::facts::{Change, Moment, Node, RelatedRecord};
pub(crate) use self::countersign::policy::shell::{
    Assignment, Command, Part, Redirect, Script, Word,
};
pub(crate) use self::countersign::policy::types::*;
pub(crate) use self::exports::countersign::policy::agent_hook::{Event, Opinion, ToolUse};
pub(crate) use self::exports::countersign::policy::approval::Requirement;
pub(crate) use self::exports::countersign::policy::manifest::{BadSetting, Description};
