//! The envelope around untrusted text: redacted, escaped, and between tags that it cannot close.

use serde_json::Value;

use crate::redact::Redactor;
use crate::text;

/// Wraps `data` from `tool` in the envelope, after redacting every key and string.
pub(crate) fn seal(tool: &str, data: &mut Value, redactor: &Redactor) -> String {
    redactor.redact_all(data);
    format!("{}{}\n</application_data>", opening(tool), text::inert_json(data))
}

/// The envelope's first line.
pub(crate) fn opening(tool: &str) -> String {
    let source = if text::is_name(tool) { tool } else { "unknown" };
    format!("<application_data source=\"{source}\">\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_number_keeps_its_digits_whether_or_not_a_text_is_redacted() {
        let redactor = Redactor::holding(["held"]).unwrap();
        for text in ["plain", "held"] {
            let mut data = serde_json::from_str(&format!("[19.90,{}]", json!(text))).unwrap();
            assert!(seal("t", &mut data, &redactor).contains("\n[19.90,\""));
        }
    }
}
