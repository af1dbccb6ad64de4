//! Reads that the operator makes as a person, to test a configuration. They cannot run a process.

use std::sync::Arc;

use countersign_core::catalog::{Parameter, ReadTool};
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_store::{Entry, Event, Holder, Touched};
use serde_json::{Map, Value};

use crate::Error;
use crate::api::engine::Engine;
use crate::connector::Drift;
use crate::pipeline::context::CallContext;
use crate::pipeline::offered_tools::Offered;
pub use crate::pipeline::read::sample::Sample;
use crate::pipeline::services::Services;
use crate::pipeline::{admit, audited, read, rows};
use crate::tool::ToolCall;

/// The token id that the audit log records for these reads.
const CREDENTIAL: &str = "check";

pub struct Trial<'a> {
    services: &'a Services,
    holder: Holder,
    redactor: Arc<Redactor>,
}

pub struct TrialTool {
    pub tool: ReadTool,
    pub parameters: Vec<Parameter>,
    /// Whether a policy may hide rows, so that the gateway filters and counts them itself.
    pub may_hide_rows: bool,
}

impl Engine {
    /// Starts a trial as the person called `name`.
    pub async fn trial(&self, application: Option<&str>, name: &str) -> Result<Trial<'_>, Error> {
        let services = self.services_of(application)?;
        let holder = services.holder_named(name, CREDENTIAL).await?;
        Ok(Trial { services, redactor: services.redactor(&holder).await?, holder })
    }
}

impl Trial<'_> {
    pub async fn drift(&self) -> Result<Vec<Drift>, Refusal> {
        self.services.application.drift(self.services.credential(&self.holder)?).await
    }

    pub async fn offers(&self) -> Result<Vec<TrialTool>, Refusal> {
        let offers = async |cx: &CallContext<'_>, _: &mut Entry| {
            let offer = |offered: Offered<'_>| {
                Ok(TrialTool {
                    may_hide_rows: rows::is_filtered(cx, &offered.tool.entity)?,
                    tool: offered.tool.clone(),
                    parameters: offered.parameters.into_iter().cloned().collect(),
                })
            };
            cx.tools().read_tools()?.into_iter().map(offer).collect()
        };
        audited::run(self.services, &self.holder, &self.redactor, Event::ListTools, offers).await
    }

    /// Calls a read tool. Returns the envelope's data, and the records that the audit entry lists.
    pub async fn read(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
    ) -> Result<(Value, Vec<Touched>), Refusal> {
        let read = async |cx: &CallContext<'_>, entry: &mut Entry| {
            entry.tool = Some(tool.into());
            let call = ToolCall::new(tool, Value::Null);
            let result =
                read::answer(cx, admit::check_read(cx, tool, arguments)?, &call, None, entry)
                    .await?;
            Ok((result.data().unwrap_or_default(), entry.touched.clone()))
        };
        audited::run(self.services, &self.holder, &self.redactor, Event::Call, read).await
    }

    /// Reads about `rows` rows of a list tool, as the application gives them.
    pub async fn sample(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        rows: usize,
    ) -> Result<Sample, Refusal> {
        let sample = async |cx: &CallContext<'_>, entry: &mut Entry| {
            entry.tool = Some(tool.into());
            let call = ToolCall::new(tool, Value::Null);
            read::sample::take(cx, admit::check_read(cx, tool, arguments)?, &call, rows).await
        };
        audited::run(self.services, &self.holder, &self.redactor, Event::Call, sample).await
    }
}
