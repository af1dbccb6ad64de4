//! A reviewer's questions: why something is hidden, what has drifted, and what a change does.

mod approvals;
mod conversing;
mod differential;
pub mod diffing;
mod evaluating;
mod exact;
mod explaining;
mod gating;
mod passing;
mod reporting;
mod rules;

use std::path::{Path, PathBuf};

use crate::rig::Folder;

pub const SETTINGS: &str = r#"
reviewed = ["refund_order"]
writable = ["order"]
reserved.names = ["ledger"]

[fields.order]
status = "show"
total = "show"
email = "email"

[roles.finance.fields.order]
email = "show"

[[limits]]
process = "refund_order"
input = "/amount"
max = 500
"#;

const CONNECTOR: &str = r#"
whoami = { get = "/me", id = "id", name = "name", roles = "roles[]" }

[entities.order]
url = "/orders/{id}"
get = "/orders/{id}"
fields = { status = "status", total = { type = "decimal", for_policies = true }, email = "email", margin = "margin" }

[tools.read_order]
description = "Reads an order."
read = "order"

[processes.refund_order]
label = "Refund an order"
entity = "order"
takes = "one"
inputs = { amount = { type = "decimal", required = true }, ledger = "text" }
request = "POST /orders/{id}/refunds"
body = { amount = "{amount}", ledger = "{ledger}" }

[processes.cancel_order]
label = "Cancel an order"
entity = "order"
takes = "one"
request = "POST /orders/{id}/cancel"

[processes.purge_order]
label = "Purge an order"
entity = "order"
takes = "one"
hidden = true
permission = "admin"
request = "DELETE /orders/{id}"
"#;

/// A small shop at `url`.
pub fn set_up(url: &str) -> Folder {
    let config = format!(
        "application = {{ connector = \"connector.toml\", url = \"{url}\" }}\n{}",
        crate::rig::CONFIG
    );
    let folder = Folder::empty().with("countersign.toml", config.replace("ticket", "order"));
    folder.with("connector.toml", CONNECTOR).with("standard.toml", SETTINGS)
}

/// The same, as a reviewer has it: with no address.
fn checked_out() -> Folder {
    let folder = set_up("URL");
    folder.replace("countersign.toml", "url = \"URL\"", "url_env = \"COUNTERSIGN_TEST_UNSET\"");
    folder
}

/// Lets tests that make a sandbox of their own compile each policy once.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled")
}
