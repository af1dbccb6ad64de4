//! Redaction for the short-lived hook process.

use std::borrow::Cow;

use super::Event;
use crate::redact::Redactor;

/// Every match of a redactor pattern contains one of these, ignoring case.
const SIGNS: &[&str] = &[
    "csa_",
    "csp_",
    "css_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xox",
    "akia",
    "asia",
    "aiza",
    "k_live_",
    "k_test_",
    "sk-",
    "npm_",
    "eyj",
    "-----begin",
    "authorization:",
    "bearer ",
    "://",
    "token=",
    "key=",
    "secret=",
    "password=",
];

/// Redacts `text`. Compiling the patterns takes as long as the rest of a hook call, so it is done
/// only if `text` contains one of [`SIGNS`].
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    if has_sign(text) { Redactor::default().redact(text) } else { Cow::Borrowed(text) }
}

impl Event {
    /// Redacts the event for storage.
    #[must_use]
    pub fn without_secrets(mut self) -> Self {
        if serde_json::to_string(&self).is_ok_and(|json| !has_sign(&json)) {
            return self;
        }
        let redactor = Redactor::default();
        self.input = redactor.without_secrets(self.input);
        self.output = redactor.without_secrets(self.output);
        let of_tool = self.tool.iter_mut().flat_map(|tool| {
            [&mut tool.name].into_iter().chain(&mut tool.line).chain(&mut tool.paths)
        });
        for text in of_tool.chain(&mut self.folder) {
            *text = redactor.redact(text).into_owned();
        }
        self
    }
}

fn has_sign(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    SIGNS.iter().any(|sign| text.contains(sign))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::string::string_regex;
    use proptest::test_runner::TestRunner;

    use super::*;
    use crate::redact::SHAPES;

    #[test]
    fn every_shape_of_the_redactor_has_a_sign() {
        for shape in SHAPES {
            let without_anchors = shape.replace(r"(?-u:\b)", "").replace(r"|\z", "");
            let secrets = string_regex(&without_anchors).unwrap();
            let has_one = |secret: String| {
                prop_assert!(has_sign(&secret), "add a sign of {}", shape);
                Ok(())
            };
            TestRunner::default().run(&secrets, has_one).unwrap();
        }
    }
}
