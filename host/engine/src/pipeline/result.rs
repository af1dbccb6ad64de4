//! What a process answers with. It is whitelisted before it is stored, and again when it is shown.

use countersign_core::card::Outcome;
use countersign_core::catalog::{Entity, Process};
use countersign_core::policy::Whitelist;
use countersign_core::record::Record;
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_core::view::View;
use serde_json::Value;

use crate::pipeline::context::CallContext;

/// How the person is shown a process's result, as decided at its confirmation.
pub(crate) struct ResultView(Entity, Whitelist);

impl ResultView {
    pub(crate) fn of(cx: &CallContext<'_>, process: &Process) -> Result<Option<Self>, Refusal> {
        let Some(entity) = &process.result else { return Ok(None) };
        let view = cx.view(entity)?;
        let kept =
            view.fields().filter_map(|it| Some((it.name.clone(), view.treatment(&it.name)?)));
        Ok(Some(Self(view.entity().clone(), kept.collect())))
    }

    /// Whether no field is shown unmasked. An error's words stand in the result's place, so they
    /// are then withheld too.
    pub(crate) fn is_hidden(&self) -> bool {
        let view = View::new(&self.0, &self.1);
        !view.fields().any(|it| view.is_clear(&it.name))
    }

    /// `answer` as a row with no id, and with no cursor, since a change is never made again.
    pub(crate) fn show(&self, answer: &Record, redactor: &Redactor) -> Option<Value> {
        let row = View::new(&self.0, &self.1).row(answer, &[], redactor, &|_| String::new());
        let Value::Object(mut row) = row.into() else { return None };
        row.retain(|key, _| key == "left_out" || self.0.field(key).is_some());
        (!row.is_empty()).then(|| row.into())
    }
}

/// Narrows the stored result of `process` in `outcome` to what the person is shown now.
pub(crate) fn narrow(
    cx: &CallContext<'_>,
    process: &str,
    outcome: &mut Outcome,
) -> Result<(), Refusal> {
    let Some(Value::Object(mut row)) = outcome.result.take() else { return Ok(()) };
    let Some(entity) = cx.catalog.process(process).and_then(|it| it.result.as_ref()) else {
        return Ok(());
    };
    let view = cx.view(entity)?;
    row.retain(|key, _| key == "left_out" || view.treatment(key).is_some());
    // A mask would turn "not set" into "set".
    for (key, value) in row.iter_mut().filter(|(key, it)| *key != "left_out" && **it != "not set") {
        *value = view.show(key, value, cx.redactor).into();
    }
    outcome.result = (!row.is_empty()).then(|| row.into());
    Ok(())
}
