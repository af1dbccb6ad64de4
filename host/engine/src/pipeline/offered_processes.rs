//! Decides which processes the assistant can list, describe and propose. Confirmation asks too.

use countersign_core::catalog::{Parameter, Process, Takes};
use countersign_core::form::{Form, not_runnable};
use countersign_core::offer::{Candidate, Offer, open_parameters};
use countersign_core::policy::{Reserved, Verdict};
use countersign_core::refusal::{Code, Refusal};

use crate::connector::{Application, Runs};
use crate::pipeline::judge::Judge;
use crate::pipeline::process_search::search;

/// The maximum number of processes in one list. A query finds the rest.
pub(crate) const MAX_LISTED: usize = 100;

/// A process that is not hidden, and why the assistant cannot run it, if it cannot.
pub(crate) type Standing<'a> = (&'a Process, Option<Refusal>);

#[derive(Clone, Copy)]
pub(crate) struct OfferedProcesses<'a> {
    pub(crate) judge: &'a Judge,
    pub(crate) application: &'a dyn Application,
}

impl<'a> OfferedProcesses<'a> {
    /// The processes that match `query`, and that the assistant can run.
    pub(crate) fn runnable_matching(self, query: &str) -> Result<Vec<&'a Process>, Refusal> {
        let visible = self.visible(self.judge.catalog().processes().collect())?;
        let (mut found, _) = search(visible, query, |(process, _)| process);
        self.block_by_inputs(&mut found)?;
        Ok(found.into_iter().filter(|(_, blocked)| blocked.is_none()).map(|(it, _)| it).collect())
    }

    /// Every process that the assistant can run, with its form.
    pub(crate) fn runnable_forms(self) -> Result<Vec<(&'a Process, Form)>, Refusal> {
        let visible = self.visible(self.judge.catalog().processes().collect())?;
        let allowed: Vec<_> = visible.iter().filter(|it| it.1.is_none()).map(|it| it.0).collect();
        let mut forms = Vec::new();
        for (process, reserved) in allowed.iter().zip(self.judge.reserved(&allowed)?) {
            forms.extend(self.form(process, reserved)?.ok().map(|form| (*process, form)));
        }
        Ok(forms)
    }

    /// The process called `name` and its form, if the assistant can run it for this person.
    pub(crate) fn runnable(self, name: &str) -> Result<(&'a Process, Form), Refusal> {
        let process = self.judge.catalog().process(name).ok_or_else(unknown_process)?;
        Ok((process, self.form(process, self.admit(process)?)??))
    }

    /// Like [`Self::runnable`], for a process on a card. A refusal is worded for the person.
    pub(crate) fn still_runnable(self, name: &str) -> Result<(&'a Process, Form), Refusal> {
        self.runnable(name).map_err(|refusal| match refusal.code {
            Code::UnknownProcess => {
                Refusal::new(refusal.code, "This process is no longer offered.")
            }
            _ => refusal,
        })
    }

    /// The names that policies reserve for `process`, if they let the assistant run it.
    pub(crate) fn admit(self, process: &Process) -> Result<Reserved, Refusal> {
        let verdict = self.judge.processes(&[process])?.pop().ok_or_else(unknown_process)?;
        verdict.ruling().map(|ruling| self.judge.cite(ruling));
        if let (_, Some(refusal)) = standing(process, verdict).ok_or_else(unknown_process)? {
            return Err(refusal);
        }
        self.judge.reserved(&[process])?.pop().ok_or_else(unknown_process)
    }

    /// The connector's driver for the screens or job of `process`.
    pub(crate) fn runs(self, process: &Process) -> Result<&'a dyn Runs, Refusal> {
        self.application.runs(&process.name).ok_or_else(|| {
            not_runnable(process, "its connector cannot follow several screens or a job")
        })
    }

    /// Whether the process tools are offered.
    pub(crate) fn anything_is_runnable(self) -> Result<bool, Refusal> {
        self.any_can_run(self.visible(self.judge.catalog().processes().collect())?)
    }

    pub(crate) fn any_can_run(self, mut allowed: Vec<Standing<'a>>) -> Result<bool, Refusal> {
        allowed.retain(|(_, blocked)| blocked.is_none());
        // The first is nearly always runnable, so check it alone before the rest.
        let (first, rest) = allowed.split_at_mut_checked(1).unwrap_or_default();
        for some in [first].into_iter().chain(rest.chunks_mut(MAX_LISTED)) {
            self.block_by_inputs(some)?;
            if some.iter().any(|(_, blocked)| blocked.is_none()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The filter keys of `process` that reveal no field outside the whitelist.
    pub(crate) fn filters(self, process: &'a Process) -> Result<Vec<&'a Parameter>, Refusal> {
        let Some(entity) = process.entity.as_ref().filter(|_| process.takes != Takes::None) else {
            return Ok(Vec::new());
        };
        // Evaluate the whitelist even if no key needs it, so that the audit log records it.
        self.judge.view_of(entity)?;
        let is_clear = |entity: &str, field: &str| self.judge.is_clear(entity, field);
        Ok(open_parameters(entity, &process.filters, &is_clear)?.unwrap_or_default())
    }

    pub(crate) fn visible(self, processes: Vec<&'a Process>) -> Result<Vec<Standing<'a>>, Refusal> {
        let verdicts = self.judge.processes(&processes)?;
        Ok(processes
            .into_iter()
            .zip(verdicts)
            .filter_map(|(it, verdict)| standing(it, verdict))
            .collect())
    }

    /// Marks each process that needs an input which the assistant cannot set.
    pub(crate) fn block_by_inputs(self, standings: &mut [Standing<'a>]) -> Result<(), Refusal> {
        let in_doubt = |(process, blocked): &&mut Standing<'a>| {
            let mut inputs = process.screens.iter().flat_map(|screen| &screen.inputs);
            let lacks_driver = needs_runs(process) && self.runs(process).is_err();
            blocked.is_none() && (lacks_driver || inputs.any(|it| it.required))
        };
        let in_doubt: Vec<_> = standings.iter_mut().filter(in_doubt).collect();
        let reserved = self
            .judge
            .reserved(&in_doubt.iter().map(|(process, _)| *process).collect::<Vec<_>>())?;
        for ((process, blocked), reserved) in in_doubt.into_iter().zip(reserved) {
            *blocked = self.form(process, reserved)?.err();
        }
        Ok(())
    }

    /// The outer error is a failure to decide. The inner one is a decision that it cannot run.
    pub(crate) fn form(
        self,
        process: &Process,
        reserved: Reserved,
    ) -> Result<Result<Form, Refusal>, Refusal> {
        if needs_runs(process)
            && let Err(refusal) = self.runs(process)
        {
            return Ok(Err(refusal));
        }
        Ok(match self.judge.offer(Candidate::Process(process, reserved), Verdict::Allow)? {
            Offer::Process(form) => Ok(form),
            Offer::Unusable(refusal) => Err(refusal),
            Offer::Tool(_) | Offer::Withheld(_) => Err(unknown_process()),
        })
    }
}

pub(crate) fn unknown_process() -> Refusal {
    Refusal::new(Code::UnknownProcess, "No such process is offered. Call list_processes.")
}

fn needs_runs(process: &Process) -> bool {
    process.screens.len() > 1 || process.durable
}

fn standing(process: &Process, verdict: Verdict) -> Option<Standing<'_>> {
    match verdict {
        Verdict::Allow => Some((process, None)),
        Verdict::Hide(_) => None,
        Verdict::Refuse(ruling, message) => {
            let mut refusal = not_runnable(process, "a policy does not allow it");
            refusal.data.extend(Refusal::by_policy(&ruling, Some(&message)).data);
            Some((process, Some(refusal)))
        }
    }
}
