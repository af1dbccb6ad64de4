//! The next card of a halted run. Its proposal and its confirmation both read the screen here.

use std::sync::Arc;

use countersign_core::arguments::Arguments;
use countersign_core::card::{ShownList, ShownScreen, Step};
use countersign_core::catalog::{Catalog, Process, Screen};
use countersign_core::form::{Form, not_runnable};
use countersign_core::record::{Fetched, Record};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::run::{Page, RunState, Stage};
use countersign_core::view::View;
use countersign_store::{Continuation, Entry, Event, Proposal, StoredRun, Touched};
use serde_json::{Map, Value};

use super::confirm::changed;
use super::propose::text_argument;
use super::select::{Selection, is_empty};
use super::turn::{Turn, not_found};

/// A run that waits at a screen which a card can bear.
pub(super) struct Halt {
    pub(super) run: StoredRun,
    /// The process, from that screen on.
    pub(super) process: Process,
    pub(super) form: Form,
    screen: ShownScreen,
    /// The entities of what the screen shows.
    entities: Vec<String>,
}

impl Turn<'_> {
    /// The proposal for `run_process {run, inputs}`. Any card of a run names it.
    pub(super) async fn next_card(
        &self,
        id: &str,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<Proposal, Refusal> {
        let card = self.gateway.store.card(&self.holder.person, id).await?.ok_or_else(not_found)?;
        let name = &card.proposal.shown.process;
        entry.process = Some(name.clone());
        let selects =
            ["ids", "filter"].iter().filter_map(|it| given.get(*it)).any(|it| !is_empty(it));
        if selects || text_argument("process", given)?.is_some_and(|given| given != name) {
            let message =
                "A run keeps its process and its records. With `run`, give only `inputs`.";
            return Err(Refusal::new(Code::InvalidValue, message));
        }
        let (process, _) = self.runnable(name)?;
        let run = self.gateway.current_run(self.holder, &card, self.redactor).await?;
        let halt = self.halt(process, run.ok_or_else(|| not_halted(None))?).await?;

        let (inputs, mut shown) = self.fill(&halt.process, &halt.form, given).await?;
        let records = self.records_of(&halt).await?;
        let steps = self.plan(&halt.process, &inputs, &records, Some(&halt)).await?;
        let Halt { run, process, screen, entities, .. } = halt;
        entry.touched.extend(screen.list.iter().map(|list| Touched {
            entity: list.entity.clone(),
            ids: list.rows.iter().map(|row| row.id.clone()).collect(),
            fields: list.fields.clone(),
        }));
        shown.waiting_at(screen);
        Ok(Proposal {
            continues: Some(Continuation { run: run.id, version: run.version, entities }),
            ..self.proposal(&process, inputs, &Selection::Nothing, &records, steps, shown)?
        })
    }

    /// The halt that `proposal` was made at, if it continues a run. It must be as the card shows it.
    pub(super) async fn halt_again(
        &self,
        process: &Process,
        proposal: &Proposal,
    ) -> Result<Option<Halt>, Refusal> {
        let Some(Continuation { run, version, .. }) = &proposal.continues else { return Ok(None) };
        let run = self.gateway.store.run(&self.holder.person, run).await?;
        let run = run.filter(|run| run.version == *version).ok_or_else(moved_on)?;
        let halt = self.halt(process, run).await?;
        if Some(&halt.screen) != proposal.shown.screen.as_ref() {
            return Err(changed("The screen"));
        }
        Ok(Some(halt))
    }

    /// The step that passes `halt`'s screen. It stands for all that the run has yet to do.
    pub(super) async fn plan_screen(
        &self,
        halt: &Halt,
        inputs: &Arguments,
    ) -> Result<Step, Refusal> {
        let (process, course) = (&halt.process, &halt.run.course);
        let runs = self.runs(process)?;
        let mut step = runs.plan_screen(&self.caller, process, &course.position, inputs).await?;
        step.records = course.records.iter().map(|pin| pin.id.clone()).collect();
        if step.effects.is_empty() {
            step.effects = course.effects.clone();
        }
        Ok(step)
    }

    /// `process` from `screen` on, and that screen's form, if the policies allow a screen that they
    /// may never have seen.
    pub(super) async fn admit_screen(
        &self,
        process: &Process,
        screen: &Screen,
    ) -> Result<(Process, Form), Refusal> {
        // A catalog of its own, since a verdict is computed again from the catalog that it names.
        // That is stored in the clear, hence the outline.
        let asked = process.at(&screen.outline());
        let catalog = Arc::new(Catalog::new(Vec::new(), Vec::new(), vec![asked.clone()]));
        let Self { gateway, holder, assistant, redactor, .. } = *self;
        let aside =
            Turn::over(gateway, holder, assistant, redactor, self.caller.clone(), catalog).await?;
        let reserved = aside.admit(&asked);
        let outcome = reserved.as_ref().map_or_else(|it| it.code.to_string(), |_| "ok".into());
        let (name, outcome) = (Some(process.name.clone()), Some(outcome));
        let entry = Entry { process: name, outcome, ..holder.entry(Event::Screen) };
        gateway.store.record(aside.attest(entry)?).await?;

        let (reserved, process) = (reserved?, process.at(screen));
        if !screen.fits_a_card() {
            return Err(not_runnable(&process, "a card cannot show the screen at which it waits"));
        }
        let form = self.form(&process, reserved)??;
        Ok((process, form))
    }

    /// The entities that `page` draws on, as this person may see them.
    pub(super) fn views_of(&self, page: &Page) -> Result<Vec<View<'_>>, Refusal> {
        let fields = page.values.iter().filter_map(|value| value.field.as_ref());
        let listed = page.list.iter().map(|list| &list.entity);
        let entities = fields.map(|field| &field.entity).chain(listed);
        entities.filter(|it| self.catalog.entity(it).is_some()).map(|it| self.view(it)).collect()
    }

    /// Reads the screen at which `run` waits, and decides whether a card can bear it.
    async fn halt(&self, process: &Process, mut run: StoredRun) -> Result<Halt, Refusal> {
        halted(&run.course.position.stage)?;
        if process.durable {
            return Err(not_runnable(process, "it now runs only as a job"));
        }
        self.runs(process)?;
        run.course.position =
            self.gateway.observed(&self.caller, &run.course, self.redactor).await?;
        let page = halted(&run.course.position.stage)?;
        let (process, form) = self.admit_screen(process, &page.screen).await?;
        // They are still in the run, and its next step would act on them.
        form.refuse_closed_names(&run.course.inputs, "inputs")?;

        let views = self.views_of(page)?;
        let mut screen = ShownScreen::new(page, &views, self.redactor);
        if page.screen.has_list() || page.list.is_some() {
            let list = page.list.as_ref().and_then(|list| {
                let view = views.iter().find(|view| view.entity().name == list.entity)?;
                ShownList::new(list, view, self.redactor)
            });
            let closed = "its screen lists records that the assistant is not shown";
            screen.list = Some(list.ok_or_else(|| not_runnable(&process, closed))?);
        }
        let entities = views.iter().map(|view| view.entity().name.clone()).collect();
        Ok(Halt { run, process, form, screen, entities })
    }

    /// The run's records as they are now, since its own earlier steps may have changed them.
    async fn records_of(&self, halt: &Halt) -> Result<Vec<Record>, Refusal> {
        let (process, pins) = (&halt.process, &halt.run.course.records);
        let ids = pins.iter().map(|pin| pin.id.clone()).collect();
        let fetched = self.fetch_all(process, ids, &self.wanted_for(process)?).await?;
        let same = pins.iter().zip(fetched).map(|(pin, fetched)| match fetched {
            Fetched::Found(record) if pin.is_of(&record) => Ok(record),
            _ => Err(Refusal::new(
                Code::Changed,
                "One of the run's records is gone, so it cannot go on. Begin a new run.",
            )),
        });
        same.collect()
    }
}

/// Why a card that was made for an older version of its run is refused.
pub(super) fn moved_on() -> Refusal {
    Refusal::new(Code::Changed, "The run moved on after this card was made, so nothing was sent.")
}

fn halted(stage: &Stage) -> Result<&Page, Refusal> {
    match stage {
        Stage::Halted(page) => Ok(page),
        Stage::Stopped(reason) => Err(not_halted(Some(RunState::Stopped)).with("reason", reason)),
        _ => Err(not_halted(Some(RunState::of(stage)))),
    }
}

fn not_halted(state: Option<RunState>) -> Refusal {
    let message = match state {
        Some(RunState::Working) => "The run is still working. Ask get_run_status again later.",
        Some(RunState::Job | RunState::JobOnHold) => {
            "The run is a job, which only the person can start, in the application."
        }
        Some(RunState::Stopped) => "The run has stopped, and cannot go on.",
        _ => "No run waits at a screen under that id. Call get_run_status.",
    };
    Refusal::new(Code::NotRunnable, message)
}
