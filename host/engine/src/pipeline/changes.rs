//! `changes`: several changes for one card. If one is refused, there is no card.

use countersign_core::arguments::{as_id, refuse_unknown_keys};
use countersign_core::refusal::{Code, Refusal};
use countersign_store::Change;
use serde_json::{Map, Value};

use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::MAX_RESPELT;
use crate::pipeline::whole_card::{WholeCard, in_change};
use crate::pipeline::{admit, change};
use crate::tool::ToolCall;

const KEYS: [&str; 7] = ["process", "inputs", "ids", "filter", "where", "except", "created_by"];

/// Makes each of `changes` in turn, and then judges them together.
pub(crate) async fn make_all(
    cx: &CallContext<'_>,
    call: &ToolCall,
    changes: &Value,
) -> Result<Vec<Change>, Refusal> {
    let invalid = |problem: &str| Refusal::about(Code::InvalidValue, "changes", problem);
    let changes: Option<Vec<_>> =
        changes.as_array().and_then(|it| it.iter().map(Value::as_object).collect());
    let changes = changes.ok_or_else(|| invalid("must be a list of objects."))?;
    let most = cx.services.settings.limits.card_changes;
    if changes.len() > most.get() {
        let message = format!("A card holds at most {most} changes. Propose fewer at once.");
        return Err(Refusal::new(Code::TooManyRecords, message));
    }
    let mut draft = Draft::new(cx, call);
    for given in changes {
        draft.push(given.clone()).await?;
    }
    draft.finish().await
}

/// A card whose changes are made one by one.
pub(crate) struct Draft<'a> {
    cx: &'a CallContext<'a>,
    call: &'a ToolCall,
    pub(crate) card: WholeCard<'a>,
    made: Vec<Change>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(cx: &'a CallContext<'a>, call: &'a ToolCall) -> Self {
        Self { cx, call, card: WholeCard::default(), made: Vec::new() }
    }

    pub(crate) async fn push(&mut self, given: Map<String, Value>) -> Result<(), Refusal> {
        let change = self.make_respelt(given).await;
        self.made.push(change.map_err(|refusal| in_change(self.made.len(), refusal))?);
        Ok(())
    }

    /// The changes, once they have been judged together.
    pub(crate) async fn finish(mut self) -> Result<Vec<Change>, Refusal> {
        let runs = |it: &Change| self.cx.services.application.runs(&it.shown.process).is_some();
        if let Some(index) = self.made.iter().position(runs).filter(|_| self.made.len() > 1) {
            let message = "This process goes through the application's screens or runs as a job, so \
                           it needs a card of its own. Propose it separately.";
            return Err(in_change(index, Refusal::new(Code::InvalidValue, message)));
        }
        self.card.judge(self.cx).await?;
        for (needs, change) in
            self.card.requirements(self.cx).await?.into_iter().zip(&mut self.made)
        {
            change.needs = needs;
        }
        Ok(self.made)
    }

    /// Makes the next change, with each id in the application's spelling.
    async fn make_respelt(&mut self, mut given: Map<String, Value>) -> Result<Change, Refusal> {
        let mut change = self.make(&given).await;
        for _ in 0..MAX_RESPELT {
            if !change.as_ref().is_err_and(|refusal| refusal.respell(&mut given)) {
                break;
            }
            change = self.make(&given).await;
        }
        change
    }

    async fn make(&mut self, given: &Map<String, Value>) -> Result<Change, Refusal> {
        let cx = self.cx;
        refuse_unknown_keys(given, &KEYS, "")?;
        if !cx.services.authorisers.is_empty() {
            // An authoriser knows `run_process` by its `process`, so it is asked about each change.
            admit::authorise(cx, self.call, given, given).await?;
        }
        let (process, form) = change::process_in(cx, given)?;
        let Some(number) = given.get("created_by").filter(|it| !it.is_null()) else {
            return change::on_selected(cx, (process, &form), given, &mut self.card).await;
        };
        let number = as_id(number).and_then(|it| it.parse::<usize>().ok());
        let creator = number.and_then(|it| Some((it, self.made.get(it.checked_sub(1)?)?)));
        let creator = creator.ok_or_else(|| {
            let problem = "must be the number of an earlier change, counted from 1.";
            Refusal::about(Code::InvalidValue, "created_by", problem)
        })?;
        change::on_created(cx, (process, &form), given, creator, &mut self.card).await
    }
}
