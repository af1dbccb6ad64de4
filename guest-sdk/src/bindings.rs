//! The generated bindings. Public only because [`export!`](crate::export!) expands to them.
//!
//! Each decision has a world, and so a macro, of its own: a component then exports only the
//! decisions whose macros were expanded.
#![allow(missing_docs, unsafe_code)]

pub use approval::exports::countersign::policy::approval::Requirement;
pub use policy::countersign::policy::{facts, types};
pub use policy::exports::countersign::policy::manifest::{self, BadSetting};

pub mod policy {
    wit_bindgen::generate!({
        path: "../wit",
        world: "policy",
        pub_export_macro: true,
        generate_unused_types: true,
        additional_derives: [PartialEq, Eq],
    });
}

macro_rules! decision {
    ($module:ident, $world:tt) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../wit",
                world: $world,
                pub_export_macro: true,
                additional_derives: [PartialEq, Eq],
                with: { "countersign:policy/types@1.1.0": crate::bindings::types },
            });
            pub use exports::countersign::policy::$module::Guest;
        }
    };
}

decision!(runnability, "decides-runnability");
decision!(reserved_names, "decides-reserved-names");
decision!(whitelist, "decides-whitelist");
decision!(call_check, "decides-call-check");
decision!(row_filter, "decides-row-filter");
decision!(approval, "decides-approval");
decision!(agent_hook, "decides-agent-hook");
