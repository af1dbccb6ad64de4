//! Runs each kind of step.

use countersign_core::card::{Confirmation, LeaveOut, outcome_word};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_engine::{Assistant, Card, Error, Tokens};
use countersign_policy::PolicySet;
use countersign_policy::decision::{require_one_place, with_candidate};
use jiff::SignedDuration;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::format::{Action, Answer, Step, replace};
use super::outcome::{StepResult, Stop};
use super::passkey::SoftwarePasskey;
use super::stage::Proposed;
use super::{Policy, Stage};

impl Stage {
    pub(super) async fn act(&mut self, step: &Step) -> Result<StepResult, Stop> {
        let person = step.person.as_deref();
        match &step.action {
            Action::Call { tool, arguments } => return self.call(person, tool, arguments).await,
            Action::ListTools => return self.list_tools(person).await,
            Action::Card { card, answer, leave_out } => {
                return self.answer(step, card, *answer, leave_out).await;
            }
            Action::Hook(event) => return Ok(self.hook(event).await?),
            Action::Wait(time) => self.wait(*time)?,
            Action::Change(rows) => self.double.memory.iter().for_each(|it| it.change(rows)),
            Action::Remove(by_entity) => {
                for (entity, ids) in by_entity {
                    ids.iter().try_for_each(|id| self.remove(entity, id))?;
                }
            }
            Action::People(people) => {
                people.iter().for_each(|(name, it)| self.double.desk.set_facts(name, it.clone()));
            }
            Action::Reply(replies) => {
                self.keys.note_replies(replies);
                self.double.canned.iter().for_each(|it| it.add(replies));
            }
            Action::Swap(policy) => {
                self.swap(policy).await?;
                self.put_in_force().await?;
            }
            Action::Unload(name) => self.unload(name).await?,
        }
        Ok(StepResult::new())
    }

    async fn call(
        &mut self,
        person: Option<&str>,
        tool: &str,
        given: &Value,
    ) -> Result<StepResult, Stop> {
        let mut arguments = given.clone();
        if let Some(last) = self.cards.last() {
            replace(&mut arguments, "{card}", &last.id.as_str().into());
        }
        for value in arguments.as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
            self.fill_in(value)?;
        }
        let result = self.assistant(person).await?.call(tool, arguments).await;
        self.note_cursors(&result.data().unwrap_or_default());
        let head = result.head();
        let card = match head["card"].as_str() {
            Some(id) => {
                let token = self.tokens(person)?.person.expose_secret();
                Some(self.gateway.person(token).await?.card(id).await?)
            }
            None => None,
        };
        Ok(gave(json!({
            "outcome": head["outcome"],
            "status": head["status"],
            "code": head["code"],
            "message": head["message"],
            "reply": result.data(),
            "approval": card.as_ref().and_then(|card| card.approval.as_ref()),
        "card": card,
        })))
    }

    /// Replaces `{card NAME}` with that card's id, and `{cursor NAME}` with the latest such cursor.
    fn fill_in(&self, value: &mut Value) -> Result<(), Stop> {
        let inner = value.as_str().and_then(|it| it.strip_prefix('{')?.strip_suffix('}'));
        *value = match inner.and_then(|it| it.split_once(' ')) {
            Some(("card", name)) => self.proposed(name)?.id.as_str().into(),
            Some(("cursor", name)) => self.cursors.get(name).cloned().ok_or_else(|| {
                Stop::Cannot(format!("no reply so far has a cursor for `{name}`"))
            })?,
            _ => return Ok(()),
        };
        Ok(())
    }

    /// Keeps the reply's own cursor as `reply`, and each of a record's under its field's name.
    fn note_cursors(&mut self, reply: &Value) {
        self.cursors.extend(reply.get("cursor").map(|it| ("reply".into(), it.clone())));
        let rows = reply["rows"].as_array().map_or(std::slice::from_ref(reply), Vec::as_slice);
        let cursors = rows.iter().rev().filter_map(|row| row["cursors"].as_object()).flatten();
        self.cursors.extend(cursors.map(|(name, cursor)| (name.clone(), cursor.clone())));
    }

    async fn list_tools(&self, person: Option<&str>) -> Result<StepResult, Stop> {
        Ok(match self.assistant(person).await?.tools().await {
            Ok(tools) => {
                let names = Vec::from_iter(tools.iter().map(|tool| &tool.name));
                gave(json!({"status": "ok", "tools": names}))
            }
            Err(refusal) => refused(&refusal),
        })
    }

    async fn answer(
        &self,
        step: &Step,
        card: &str,
        answer: Answer,
        leave_out: &[LeaveOut],
    ) -> Result<StepResult, Stop> {
        let Proposed { id, person: owner, .. } = self.proposed(card)?;
        let owner = self.people.iter().find(|(_, tokens)| tokens.id == *owner);
        let tokens =
            self.tokens(step.person.as_deref().or(owner.map(|(name, _)| name.as_str())))?;
        let person = self.gateway.person(tokens.person.expose_secret()).await?;
        let answered = async {
            let card = person.card(id).await?;
            let passkey = match step.passkey {
                true => Some(SoftwarePasskey::of(&self.gateway.engine, &person, &tokens.id).await?),
                false => None,
            };
            match answer {
                Answer::Look => Ok(card),
                Answer::Approve => {
                    let (digest, mut signed) = (card.digest.to_string(), None);
                    if let Some(passkey) = passkey {
                        signed = Some(passkey.sign(&person.approval_challenge(id, &digest).await?));
                    }
                    person.approve_with(id, &digest, signed.as_ref()).await?;
                    self.settle().await;
                    person.card(id).await
                }
                Answer::Reject => person.reject(id).await,
                Answer::Confirm => {
                    let mut confirmation = Confirmation::new(card.digest.to_string());
                    confirmation.leave_out = leave_out.to_vec();
                    if let Some(passkey) = passkey {
                        let options = person.confirmation_challenge(id, &confirmation).await?;
                        confirmation.passkey = Some(passkey.sign(&options));
                    }
                    person.confirm_with(id, &confirmation).await?;
                    self.settle().await;
                    person.card(id).await
                }
            }
        };
        match answered.await {
            Ok(card) => Ok(of_card(&card)),
            Err(Error::Refused(refusal)) => Ok(refused(&refusal)),
            Err(error @ Error::NotFound) => {
                Ok(refused(&Refusal::new(Code::NotFound, error.to_string())))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn wait(&self, time: SignedDuration) -> Result<(), Stop> {
        let mut now = lock(&self.clock.0);
        *now = now
            .checked_add(time)
            .map_err(|_| Stop::Cannot("that is past the end of time".into()))?;
        Ok(())
    }

    fn remove(&self, entity: &str, id: &str) -> Result<(), Stop> {
        let removed = self.double.memory.as_ref().is_some_and(|it| it.remove(entity, id));
        removed.then_some(()).ok_or_else(|| Stop::Cannot(format!("there is no row {entity}/{id}")))
    }

    pub(super) async fn swap(&mut self, policy: &Policy) -> Result<(), Error> {
        for loaded in self.load(std::slice::from_ref(policy)).await? {
            require_one_place(&loaded, &self.policies).map_err(|it| policy.error(it))?;
            let in_force = PolicySet::new(std::mem::take(&mut self.policies));
            self.policies = with_candidate(&in_force, &loaded).policies().to_vec();
        }
        Ok(())
    }

    async fn unload(&mut self, name: &str) -> Result<(), Stop> {
        let index = self.policies.iter().position(|policy| policy.name() == name);
        if index.is_none() && self.scenario.mutation.as_ref().is_some_and(|it| it.takes_out(name)) {
            return Ok(());
        }
        let index = index.ok_or_else(|| Stop::Cannot(format!("no policy `{name}` is in force")))?;
        self.policies.remove(index);
        Ok(self.put_in_force().await?)
    }

    fn proposed(&self, card: &str) -> Result<&Proposed, Stop> {
        let is_it =
            |it: &&Proposed| card == "last" || it.id == card || it.step.as_deref() == Some(card);
        self.cards.iter().rfind(is_it).ok_or_else(|| {
            Stop::Cannot(match card {
                "last" => "no card has been proposed".into(),
                _ => format!("no step called `{card}` proposed a card, and no card has that id"),
            })
        })
    }

    async fn assistant(&self, person: Option<&str>) -> Result<Assistant, Error> {
        self.gateway.assistant(self.tokens(person)?.assistant.expose_secret()).await
    }

    /// The tokens of `person`, or of the first one.
    fn tokens(&self, person: Option<&str>) -> Result<&Tokens, Error> {
        let tokens = person.map_or(self.people.values().next(), |name| self.people.get(name));
        tokens.ok_or(Error::Unauthenticated)
    }
}

fn of_card(card: &Card) -> StepResult {
    let mut all = card.refusal.as_ref().map(refused).unwrap_or_default();
    let outcome = outcome_word(card.status, card.conclusion, &Vec::from_iter(&card.records));
    all.extend(gave(
        json!({"outcome": outcome, "status": card.status, "approval": card.approval, "card": card}),
    ));
    all
}

fn refused(Refusal { code, message, data, .. }: &Refusal) -> StepResult {
    let reply = Some(data).filter(|data| !data.is_empty());
    gave(json!({"status": "refused", "code": code, "message": message, "reply": reply}))
}

/// The non-null members of `object`.
fn gave(object: Value) -> StepResult {
    let Value::Object(mut members) = object else { return StepResult::new() };
    members.retain(|_, value| !value.is_null());
    members
}
