//! `get_run_status`: it reports, and moves nothing on.

use std::collections::BTreeMap;

use countersign_core::action::GET_RUN_STATUS;
use countersign_core::card::CardStatus;
use countersign_core::refusal::Refusal;
use countersign_core::result::{Head, ToolResult};
use countersign_core::run::{Page, RunState, Stage};
use countersign_store::{Entry, StoredRun};
use serde_json::{Map, Value, json};

use super::processes::only_argument;
use super::turn::{Turn, not_found};
use super::{Planned, RunStatus};

impl Turn<'_> {
    pub(super) async fn get_run_status(
        &self,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let id = only_argument("card", given)?;
        let stored =
            self.gateway.store.card(&self.holder.person, id).await?.ok_or_else(not_found)?;
        *entry = stored.about(entry.clone());
        let run = self.gateway.follow(self.holder, &stored, self.redactor).await?;
        let (expires_at, decided_at) = (stored.expires_at, stored.decided_at);
        let refusal = stored.refusal.clone();
        let run_status = run.as_ref().map(|run| RunStatus::new(run, &[], self.redactor));
        let card = self.gateway.action_with(self.holder, stored, run_status).await?;
        // Not what was shown, which may hold a field that has since left the whitelist.
        let Planned { at, by, shown, .. } = &card.plan;
        let plan =
            json!({"at": at, "by": by, "process": shown.process, "records": shown.records.len()});

        let mut receipts = BTreeMap::<&str, usize>::new();
        for record in &card.records {
            *receipts.entry(record.outcome.receipt.as_str()).or_default() += 1;
        }
        let members = [
            ("process", json!(card.plan.shown.label)),
            ("conclusion", json!(card.conclusion)),
            ("url", json!(card.url)),
            ("proposed_at", json!(card.plan.at)),
            ("expires_at", json!(decided_at.is_none().then_some(expires_at))),
            ("decided_at", json!(decided_at)),
            ("refusal", json!(refusal)),
            ("plan", plan),
            ("decision", json!(card.decision)),
            ("receipts", json!(receipts)),
            ("records", json!(card.records)),
        ];
        let data =
            members.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key.into(), it));
        let (mut data, mut status): (Map<_, _>, _) = (data.collect(), card.status.as_str());
        if let Some(run) = run {
            // A card that is "finished" while its run is not would be reported as a change made.
            if card.status == CardStatus::Finished {
                status = RunState::of(&run.course.position.stage).as_str();
            }
            data.extend(self.report(&run).await?);
        }
        let url = self.gateway.card_url(&card.id);
        let head = Head { status, card: Some(&card.id), url: Some(&url) };
        Ok(self.answer_list(GET_RUN_STATUS, &head, (&data).into(), "records").0)
    }

    /// Where `run` stands, and if it waits at a screen, what the next card needs or why there is none.
    async fn report(&self, run: &StoredRun) -> Result<Map<String, Value>, Refusal> {
        let stage = &run.course.position.stage;
        let views = match stage {
            Stage::Halted(page) | Stage::Finished(Some(page)) => self.views_of(page)?,
            _ => Vec::new(),
        };
        let RunStatus { id, state, screen, message, job } =
            RunStatus::new(run, &views, self.redactor);
        let mut report =
            Map::from_iter([("run".into(), id.into()), ("state".into(), json!(state))]);
        report.extend(screen.map(|screen| ("screen".into(), json!(screen))));
        report.extend(message.map(|message| ("message".into(), json!(message))));
        report.extend(job.map(|job| ("job".into(), json!(job))));
        if let Stage::Halted(page) = stage {
            match self.next_form(&run.course.process, page).await {
                Ok(form) => report.extend(form),
                Err(refusal) => drop(report.insert("cannot_go_on".into(), json!(refusal))),
            }
        }
        Ok(report)
    }

    async fn next_form(&self, process: &str, page: &Page) -> Result<Map<String, Value>, Refusal> {
        let (process, form) = self.admit_screen(self.runnable(process)?.0, &page.screen).await?;
        self.describe_form(&process, &form).await
    }
}
