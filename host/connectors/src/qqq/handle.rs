//! What is remembered of a run between its requests.

use countersign_core::digest::Digest;
use countersign_core::run::{Position, Stage};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::Failure;
use super::wire;

/// What is needed to find a run again, and to read its replies.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Handle {
    pub(super) run: String,
    /// The step that works in the background.
    pub(super) job: Option<String>,
    pub(super) table: Option<String>,
    /// Only then does the last screen mean the end.
    pub(super) is_linear: bool,
    /// As the run has adjusted them.
    pub(super) screens: Vec<wire::Screen>,
    /// Of the screens as the metadata had them when the run began.
    pub(super) definition: Digest,
    /// The table and the number of the records under review, of which QQQ serves only the first.
    pub(super) destination: Option<String>,
    pub(super) reviewed: usize,
}

impl Handle {
    pub(super) fn of(position: &Position) -> Result<Self, Failure> {
        Self::deserialize(&position.handle).map_err(|_| Failure::MISSHAPEN)
    }

    pub(super) fn at(&self, stage: Stage) -> Position {
        Position::new(json!(self), stage)
    }

    pub(super) fn adjust(&mut self, adjustment: wire::Adjustment) {
        if let Some(screens) = adjustment.updated_frontend_step_list.filter(|it| !it.is_empty()) {
            self.screens = screens;
        }
        for screen in &mut self.screens {
            for field in screen.form_fields.iter_mut().chain(&mut screen.view_fields) {
                if let Some(updated) = adjustment.updated_fields.get(&field.name) {
                    *field = updated.clone();
                }
            }
        }
    }
}
