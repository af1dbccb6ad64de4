//! The state stored between a run's requests.

use countersign_core::digest::Digest;
use countersign_core::run::{Position, Stage};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::Failure;
use super::wire;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Handle {
    pub(super) run: String,
    /// The job id of the step that is running in the background.
    pub(super) job: Option<String>,
    pub(super) table: Option<String>,
    /// Only in a linear process does the last screen end the run.
    pub(super) is_linear: bool,
    /// The screens, with the run's adjustments applied.
    pub(super) screens: Vec<wire::Screen>,
    /// The digest of the screens in the metadata when the run began.
    pub(super) definition: Digest,
    /// The table and total count of the records under review. QQQ serves only the first rows.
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
