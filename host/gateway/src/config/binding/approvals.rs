//! The names in one of the `standard` policy's `[[approvals]]`.

use countersign_files::document::Node;
use countersign_policy::Severity;

use super::checker::Checker;
use super::limits::unknown_input;

impl Checker<'_> {
    /// An unknown input or role closes nothing: the first makes every card need approval, and the
    /// second leaves a card with no approver.
    pub(super) fn approval(&mut self, entry: &Node<'_>) {
        let role = entry.get("role");
        if let Some(name) = role.text() {
            self.role(&role, name, Severity::Restriction, &[]);
        }
        for (name, place) in entry.get("unless_roles").texts() {
            self.exempt_role(&place, name);
        }
        let name = entry.get("process").text().unwrap_or_default();
        let process = self.limited_process(&entry.get("process"), name);
        self.found.extend(process.and_then(|it| unknown_input(&entry.get("input"), it)));
    }
}
