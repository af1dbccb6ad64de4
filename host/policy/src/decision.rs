//! Putting a stored question to policies again, and a candidate policy among them.

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::evidence::{
    Answer, Named, PolicyDigests, Question, of_reserved, of_verdicts, of_whitelist, tool_item,
};
use countersign_core::policy::{Decided, Item, Ruling, Subject, Verdict};
use countersign_core::text::Untrusted;
use countersign_sandbox::{Decision as Interface, Policy, PolicySet};

/// One line of an answer, with the rule that objected and its words. Only the line is ever stored.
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

fn said<T>(
    decided: Decided<T>,
    spell: impl FnOnce(T) -> Vec<AnswerLine>,
) -> Decided<Vec<AnswerLine>> {
    Decided { answer: decided.answer.map(spell), runs: decided.runs }
}

/// Puts `question` to `policies`. `None` if `catalog` lacks something that it names.
pub fn ask(
    question: &Question,
    policies: &PolicySet,
    subject: &Subject,
    catalog: &Catalog,
) -> Option<Answer> {
    let answer = put_to(question, policies, subject, catalog)?.answer;
    Some(answer.map(|said| said.into_iter().map(|it| it.line).collect()))
}

/// Like [`ask`], with the policies' messages and what they spent.
pub fn put_to(
    question: &Question,
    policies: &PolicySet,
    subject: &Subject,
    catalog: &Catalog,
) -> Option<Decided<Vec<AnswerLine>>> {
    let processes =
        |names: &[String]| names.iter().map(|it| catalog.process(it)).collect::<Option<Vec<_>>>();
    let runnability = |items: Vec<Item<'_>>| {
        said(policies.runnability(subject, &items), |all| {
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
            said(policies.reserved_names(subject, &processes(names)?), |it| bare(of_reserved(&it)))
        }
        Question::Whitelist(name) => {
            let entity = catalog.entity(name)?;
            said(policies.whitelist(subject, entity), |it| bare(of_whitelist(entity, &it)))
        }
        Question::CallCheck(call) => {
            said(policies.call_check(subject, call), |it| vec![AnswerLine::from(&it)])
        }
        Question::AgentHook(event) => said(policies.agent_hook(event), |opinions| {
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
        Question::AgentHook(_) => Interface::AgentHook,
    }
}

/// Those of `policies` whose place `candidate` takes: the one with its name, or else each with its
/// manifest's name. Beside an earlier version of itself, a looser one would seem to change nothing.
pub fn replaced_by<'a>(
    candidate: &Policy,
    policies: impl IntoIterator<Item = &'a Policy>,
) -> Vec<&'a Policy> {
    let (named, mut others): (Vec<_>, Vec<_>) =
        policies.into_iter().partition(|it| it.name() == candidate.name());
    others.retain(|it| it.manifest().name == candidate.manifest().name);
    if named.is_empty() { others } else { named }
}

/// Fails if `candidate` could be meant for the place of more than one of `policies`.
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

/// `policies` as they would be with `candidate`, which stands beside them unless it replaces one.
/// It then takes that one's name and position too, so that the same verdict reads the same.
pub fn with_candidate(policies: &PolicySet, candidate: &Policy) -> PolicySet {
    let replaced = replaced_by(candidate, policies.policies());
    let each = policies.policies().iter().map(|policy| {
        let is_replaced = replaced.iter().any(|it| it.name() == policy.name());
        if is_replaced { candidate.named(policy.name()) } else { policy.clone() }
    });
    PolicySet::new(each.chain(replaced.is_empty().then(|| candidate.clone())).collect())
}

/// The digests of these policies, each of which is monitored or not.
pub fn digests<'a>(policies: impl IntoIterator<Item = (&'a Policy, bool)>) -> Arc<[PolicyDigests]> {
    let each = policies.into_iter().map(|(it, monitor)| {
        PolicyDigests::new(it.name(), [it.digest(), it.settings_digest()], monitor, *it.limits())
    });
    each.collect()
}
