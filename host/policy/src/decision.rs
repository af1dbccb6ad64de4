//! Re-evaluates stored questions, optionally with a candidate policy in the set.

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::evidence::{
    Answer, Named, PolicyDigests, Question, of_requirements, of_reserved, of_rows, of_verdicts,
    of_whitelist, tool_item,
};
use countersign_core::policy::{Decided, Item, Ruling, Subject, Verdict};
use countersign_core::text::Untrusted;
use countersign_sandbox::{Decision as Interface, Policy, PolicySet};

/// One line of an answer, with the objecting rule and its message. Only the line is stored.
pub struct AnswerLine {
    pub line: String,
    pub objection: Option<(Ruling, Untrusted)>,
}

impl From<&Verdict> for AnswerLine {
    fn from(verdict: &Verdict) -> Self {
        let message = match verdict {
            Verdict::Refuse(_, message) => message.clone(),
            Verdict::Allow | Verdict::Hide(_) => Untrusted::default(),
        };
        Self {
            line: of_verdicts([verdict]).concat(),
            objection: verdict.ruling().cloned().zip(Some(message)),
        }
    }
}

fn map_answer<T>(
    decided: Decided<T>,
    spell: impl FnOnce(T) -> Vec<AnswerLine>,
) -> Decided<Vec<AnswerLine>> {
    Decided { answer: decided.answer.map(spell), runs: decided.runs }
}

/// Evaluates `question`. `None` if it names something that `catalog` lacks.
pub fn ask(
    question: &Question,
    policies: &PolicySet,
    subject: &Subject,
    catalog: &Catalog,
) -> Option<Answer> {
    let answer = evaluate(question, policies, subject, catalog)?.answer;
    Some(answer.map(|said| said.into_iter().map(|it| it.line).collect()))
}

/// Like [`ask`], but also returns the policies' messages and resource usage.
pub fn evaluate(
    question: &Question,
    policies: &PolicySet,
    subject: &Subject,
    catalog: &Catalog,
) -> Option<Decided<Vec<AnswerLine>>> {
    let processes =
        |names: &[String]| names.iter().map(|it| catalog.process(it)).collect::<Option<Vec<_>>>();
    let runnability = |items: Vec<Item<'_>>| {
        map_answer(policies.runnability(subject, &items), |all| {
            all.iter().map(AnswerLine::from).collect()
        })
    };
    let bare = |lines: Vec<String>| -> Vec<AnswerLine> {
        lines.into_iter().map(|line| AnswerLine { line, objection: None }).collect()
    };
    Some(match question {
        Question::Tools(names) => runnability(
            names.iter().map(|it| catalog.tool(it).map(tool_item)).collect::<Option<_>>()?,
        ),
        Question::Named(named) => runnability(named.iter().map(Named::item).collect()),
        Question::Processes(names) => {
            runnability(processes(names)?.into_iter().map(Item::Process).collect())
        }
        Question::ReservedNames(names) => {
            map_answer(policies.reserved_names(subject, &processes(names)?), |it| {
                bare(of_reserved(&it))
            })
        }
        Question::Whitelist(name) => {
            let entity = catalog.entity(name)?;
            map_answer(policies.whitelist(subject, entity), |it| bare(of_whitelist(entity, &it)))
        }
        Question::CallCheck(call) => {
            map_answer(policies.call_check(subject, call), |it| vec![AnswerLine::from(&it)])
        }
        Question::Approval(call) => map_answer(policies.approval(subject, call), |all| {
            let objection = all.iter().next().map(|it| (it.ruling.clone(), all.to_string().into()));
            vec![AnswerLine { line: of_requirements(&all).concat(), objection }]
        }),
        Question::RowFilter(entity, rows) => {
            map_answer(policies.row_filter(subject, entity, rows), |verdicts| match verdicts {
                Some(verdicts) if !rows.is_empty() => {
                    verdicts.iter().map(AnswerLine::from).collect()
                }
                verdicts => bare(of_rows(verdicts.as_ref(), rows.len())),
            })
        }
        Question::AgentHook(event) => map_answer(policies.agent_hook(event), |opinions| {
            let objection =
                opinions.strongest().next().map(|it| (it.ruling.clone(), it.message.clone()));
            vec![AnswerLine { line: opinions.summary(), objection }]
        }),
    })
}

/// The interface that answers `question`.
pub fn interface(question: &Question) -> Interface {
    match question {
        Question::Tools(_) | Question::Named(_) | Question::Processes(_) => Interface::Runnability,
        Question::ReservedNames(_) => Interface::ReservedNames,
        Question::Whitelist(_) => Interface::Whitelist,
        Question::CallCheck(_) => Interface::CallCheck,
        Question::Approval(_) => Interface::Approval,
        Question::RowFilter(..) => Interface::RowFilter,
        Question::AgentHook(_) => Interface::AgentHook,
    }
}

/// The policies that `candidate` replaces: the one with its name, or else all with its manifest's
/// name. If it ran beside its earlier version, a looser candidate would seem to change nothing.
pub fn replaced_by<'a>(
    candidate: &Policy,
    policies: impl IntoIterator<Item = &'a Policy>,
) -> Vec<&'a Policy> {
    let (named, mut others): (Vec<_>, Vec<_>) =
        policies.into_iter().partition(|it| it.name() == candidate.name());
    others.retain(|it| it.manifest().name == candidate.manifest().name);
    if named.is_empty() { others } else { named }
}

/// Fails if `candidate` could replace more than one of `policies`.
pub fn require_one_place(candidate: &Policy, policies: &[Policy]) -> Result<(), String> {
    let names = Vec::from_iter(replaced_by(candidate, policies).into_iter().map(Policy::name));
    if names.len() < 2 {
        return Ok(());
    }
    let (name, names) = (candidate.name(), names.join("` or `"));
    Err(format!(
        "policy `{name}` could replace `{names}`; give it the name of the one that is meant"
    ))
}

/// Adds `candidate` to `policies`. If it replaces one, it takes that policy's name and position, so
/// that unchanged verdicts compare equal.
pub fn with_candidate(policies: &PolicySet, candidate: &Policy) -> PolicySet {
    let replaced = replaced_by(candidate, policies.policies());
    let each = policies.policies().iter().map(|policy| {
        let is_replaced = replaced.iter().any(|it| it.name() == policy.name());
        if is_replaced { candidate.named(policy.name()) } else { policy.clone() }
    });
    PolicySet::new(each.chain(replaced.is_empty().then(|| candidate.clone())).collect())
}

/// The digests of `policies`. Each flag says whether the policy is only monitored.
pub fn digests<'a>(policies: impl IntoIterator<Item = (&'a Policy, bool)>) -> Arc<[PolicyDigests]> {
    let each = policies.into_iter().map(|(it, monitor)| {
        PolicyDigests::new(it.name(), [it.digest(), it.settings_digest()], monitor, *it.limits())
    });
    each.collect()
}
