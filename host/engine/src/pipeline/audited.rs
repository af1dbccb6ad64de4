//! Runs a call under admission control, and puts it in the audit log.

use std::pin::pin;

use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_core::sync::lock;
use countersign_store::{Charge, Entry, Event, Holder};

use crate::pipeline::context::CallContext;
use crate::pipeline::services::Services;

/// Runs `work` in a new [`CallContext`]. Withholds the answer if it cannot be logged or charged.
pub(crate) async fn run<Answer>(
    services: &Services,
    holder: &Holder,
    redactor: &Redactor,
    event: Event,
    work: impl AsyncFnOnce(&CallContext<'_>, &mut Entry) -> Result<Answer, Refusal>,
) -> Result<Answer, Refusal> {
    let mut admission = services.admission.admit(&holder.person)?;
    let mut entry = holder.entry(event);
    let answered = async {
        let cx = CallContext::for_call(services, holder, redactor).await?;
        let answer = work(&cx, &mut entry).await;
        Ok((cx, answer))
    };
    let mut owed = Vec::new();
    let answered = admission.run(pin!(answered)).await;
    let answer = match answered {
        Ok((cx, answer)) => {
            if let Err(refusal) = &answer {
                entry.attempted = cx.attempt.for_the_log(&services.store, redactor);
                services.auth.expire_if_rejected(holder, refusal).await;
                if refusal.data.get("limit").is_some_and(|it| it == "total_reply_bytes") {
                    services.metrics.load.count("total_reply_bytes");
                }
            }
            entry = cx.attest(entry)?;
            owed.append(&mut lock(&cx.owed));
            answer
        }
        Err(refusal) => Err(refusal),
    };
    admission.finish(pin!(log(services, entry, owed, answer))).await
}

/// Runs `look`, which may wait for the application or for another call, as one of the open calls.
pub(crate) async fn unlogged<Answer>(
    services: &Services,
    holder: &Holder,
    look: impl Future<Output = Result<Answer, Refusal>>,
) -> Result<Answer, Refusal> {
    services.admission.admit_uncounted(&holder.person)?.run(pin!(look)).await
}

async fn log<Answer>(
    services: &Services,
    entry: Entry,
    owed: Vec<Charge>,
    mut answer: Result<Answer, Refusal>,
) -> Result<Answer, Refusal> {
    if answer.is_ok() && !owed.is_empty() {
        match services.store.audit().record_charged(concluded(entry.clone(), None), owed).await? {
            Ok(()) => return answer,
            Err(spent) => answer = Err(spent),
        }
    }
    services.store.audit().record(concluded(entry, answer.as_ref().err())).await?;
    answer
}

/// Sets the outcome of `entry`. A refused call showed the model no records, so it lists none.
fn concluded(mut entry: Entry, refusal: Option<&Refusal>) -> Entry {
    if let Some(refusal) = refusal {
        entry.touched.clear();
        entry.outcome = Some(refusal.code.to_string());
    }
    if entry.outcome.is_some() {
        entry.abridge_evidence();
    }
    let outcome = entry.outcome.get_or_insert_with(|| "ok".into());
    tracing::debug!(
        person = entry.person,
        tool = entry.tool,
        rule = entry.rule,
        outcome,
        "answered"
    );
    entry
}
