//! Which cards need a second person, or a passkey. An amount that cannot be read is not a small one.

use countersign_sdk::{
    Approval, BadSetting, Call, Requirement, Rule, Setting, Subject, Value, settings,
};

use crate::Standard;
use crate::values::{binds, check_pointer, sum_over_card};

pub const NEEDS_APPROVAL: Rule =
    Rule::new("needs-approval", "A second person must approve this change.");
pub const NEEDS_PASSKEY: Rule = Rule::new("needs-passkey", "This change needs a passkey.");

/// The contract's limit on a role's name.
const MAX_ROLE_BYTES: usize = 200;

impl Approval for Standard {
    fn requirements(&self, subject: &Subject, call: &Call) -> Vec<Requirement> {
        let applies = |entry: &Setting| {
            entry.get("process").text().is_some_and(|it| call.runs(&it))
                && binds(entry, subject)
                && !is_small(entry, call)
        };
        let mut all = Vec::new();
        for entry in settings().get("approvals").items().filter(applies) {
            let role = entry.get("role").text().map(|role| NEEDS_APPROVAL.require_role(role));
            let passkey = wants_passkey(&entry).then(|| NEEDS_PASSKEY.require_passkey());
            for requirement in role.into_iter().chain(passkey) {
                if !all.contains(&requirement) {
                    all.push(requirement);
                }
            }
        }
        all
    }
}

fn is_small(entry: &Setting, call: &Call) -> bool {
    let threshold = entry.get("input").text().zip(entry.get("above").decimal());
    threshold.is_some_and(|(input, most)| sum_over_card(call, &input).is_some_and(|it| it <= most))
}

fn wants_passkey(entry: &Setting) -> bool {
    entry.get("passkey").value() == Some(Value::Boolean(true))
}

/// Refuses an entry that would require less than it seems to.
pub fn check_settings() -> Result<(), BadSetting> {
    for entry in settings().get("approvals").items() {
        let [input, above, role] = ["input", "above", "role"].map(|key| entry.get(key));
        if !role.exists() && !wants_passkey(&entry) {
            return Err(entry
                .get("process")
                .bad("this requires nothing without `role` or `passkey = true`"));
        }
        let is_misshapen = |it: String| {
            it.len() > MAX_ROLE_BYTES || it.trim() != it || it.contains(char::is_control)
        };
        if role.text().is_some_and(is_misshapen) {
            return Err(role.bad("a role is one line of up to 200 bytes, with no space around it"));
        }
        check_pointer(&input)?;
        match (input.exists(), above.exists()) {
            (false, true) => return Err(above.bad("`above` needs the `input` that it is about")),
            (true, true) if above.decimal().is_none() => {
                return Err(above.bad("`above` must be a number of at most 38 digits"));
            }
            _ => {}
        }
    }
    Ok(())
}
