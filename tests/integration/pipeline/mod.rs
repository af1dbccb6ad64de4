//! The pipeline, through the library, in front of an application that records what it receives.

mod running;

use serde_json::{Value, json};

/// Closes tickets 1 to 3.
fn close_sales() -> Value {
    json!({"process": "close_tickets", "filter": {"queue": "sales", "state": "open"}})
}
