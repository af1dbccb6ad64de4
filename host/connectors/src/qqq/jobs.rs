//! Durable jobs. QQQ holds those created on the assistant channel, and starts others at once.

use countersign_core::card::Receipt;
use countersign_core::refusal::Refusal;
use countersign_core::run::{Job, Position, Stage};
use countersign_engine::consent::Approved;
use serde_json::{Map, Value, json};

use super::Session;
use super::client::{Body, CHANNEL, Failure, Route};
use super::fields::text;

const ON_HOLD: &str = "AWAITING_CONFIRMATION";

/// The table that lists jobs in the UI.
const TABLE: &str = "jobs_job";

impl Session<'_> {
    /// Whether QQQ knows the assistant channel. If not, it ignores the header and starts the job.
    pub(super) async fn holds_jobs(self) -> Result<bool, Refusal> {
        let version: Value = match self.get(Route::v1(&["version"])).await {
            Err(failure) if failure.is_absence() => return Ok(false),
            version => version?,
        };
        let mut channels = version["clientChannels"].as_array().into_iter().flatten();
        Ok(channels.any(|it| it == CHANNEL || it["name"] == CHANNEL))
    }

    /// Creates the job, with no estimate of its rows.
    pub(super) async fn create_job(
        self,
        approved: &Approved,
        ids: Vec<String>,
        values: Map<String, Value>,
    ) -> Result<Position, Receipt> {
        let (process, starts) = (approved.process(), approved.starts_job());
        let mut request = json!({"values": values});
        if !ids.is_empty() {
            request["recordIds"] = ids.into();
        }
        let body = if starts { Body::Unmarked(&request) } else { Body::Json(&request) };
        let created: Value =
            self.write(approved, Route::v1(&["processes", process, "jobs"]), body).await?;
        let id = text(&created["jobId"]).ok_or(Failure::MISSHAPEN)?;
        let job = self.described(&id, &created).await;
        if starts || job.on_hold {
            return Ok(Position::new(Value::Null, Stage::Job(job)));
        }
        let cancel = ["jobs", &id, "cancel"];
        let outcome =
            match self.write::<Value>(approved, Route::v1(&cancel), Body::Json(&json!({}))).await {
                Ok(_) => "It was told to cancel it, but part may have run",
                Err(_) => "It could not be cancelled, and may be running",
            };
        Ok(Position::stopped(format!(
            "The application did not hold the job. {outcome}: {}",
            job.url
        )))
    }

    pub(super) async fn job(self, id: &str) -> Result<Job, Failure> {
        let served: Value = self.outcome(Route::v1(&["jobs", id])).await?;
        Ok(self.described(id, served.get("job").unwrap_or(&served)).await)
    }

    async fn described(self, id: &str, served: &Value) -> Job {
        let state = served["status"].as_str().unwrap_or("UNKNOWN");
        let url = match self.table(TABLE, None).await {
            Ok(table) => self.page_of(&table, Some(id)),
            Err(_) => self.link(&[TABLE, id]),
        };
        Job::new(id.into(), url, state, state == ON_HOLD)
    }
}
