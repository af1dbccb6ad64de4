//! The MCP server as the engine's `Application`.

use std::sync::Arc;

use async_trait::async_trait;
use countersign_connectors::refusals;
use countersign_connectors::routed::Routes;
use countersign_core::arguments::{Arguments, as_id};
use countersign_core::card::{Delivery, Effect, NotSent, Receipt, Step};
use countersign_core::catalog::{Catalog, FieldRef, Process, ReadTool};
use countersign_core::digest::Digest;
use countersign_core::record::{Fetched, Reading, Record};
use countersign_core::refusal::{Hint, Refusal};
use countersign_engine::connector::{Application, Caller, Drift, Identity, Wanted, own_words};
use countersign_engine::consent::Approved;
use countersign_mcp_client::Reply;
use indexmap::{IndexMap, IndexSet};
use secrecy::SecretString;
use serde_json::{Map, Value, json};

use crate::calls::{Calls, noting_left_out, refused_read};
use crate::file::Action;
use crate::receipt;
use crate::reply::{Form, TEXT};

pub(crate) struct Mcp {
    pub(crate) address: String,
    pub(crate) digest: Digest,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) routes: Routes,
    pub(crate) calls: Arc<Calls>,
    pub(crate) actions: IndexMap<String, Action>,
}

impl Mcp {
    /// Runs a `tool` that takes inputs, and answers with its result.
    async fn ask(
        &self,
        caller: &Caller,
        tool: &ReadTool,
        action: &Action,
        given: &Arguments,
    ) -> Result<Record, Refusal> {
        let restated =
            self.routes.catalog().process(&tool.name).ok_or_else(refusals::undeclared)?;
        let filled = self.routes.application().plan(caller, restated, given, &[]).await?;
        let arguments = filled.first().and_then(|it| it.request["body"].as_object().cloned());
        let arguments = arguments.ok_or_else(refusals::undeclared)?;
        let reply = self.calls.read_only(&action.tool, arguments, &caller.credential).await?;
        let reply = reply.map_err(|words| {
            let mut refusal = refused_read();
            if let Some(field) = &action.errors_as
                && !action.form.may_be_quoted_in(&words)
            {
                let field = FieldRef { entity: action.result.clone(), field: field.clone() };
                refusal.hint = Some((field, Hint::Error(words)).into());
            }
            refusal
        })?;
        let mut record = self.result(action, &reply)?;
        // The engine takes an `id` argument for the id of what is returned.
        let id = tool.id_input().and_then(|input| as_id(given.get(&input.name)?));
        record.id = id.unwrap_or_else(|| tool.name.clone());
        Ok(record)
    }

    fn result(&self, action: &Action, reply: &Reply) -> Result<Record, Refusal> {
        let mut record = self.routes.record(&action.result, &action.form.json(reply))?;
        record.left_out = action.form.left_out(reply);
        Ok(record)
    }

    fn delivery(
        &self,
        caller: &Caller,
        approved: &Approved,
        action: &Action,
        reply: &Reply,
    ) -> Delivery {
        let (process, json) = (approved.process(), Form::Json.json(reply));
        let mut receipt = action.signs.receipt(reply, &json, self.routes.accepts(process, &json));
        if let Receipt::Accepted { created } = &mut receipt {
            // A new record's key may be all in the inputs, and the reply prose.
            let is_object = serde_json::from_str::<Value>(&json).is_ok_and(|it| it.is_object());
            let json = if is_object { &json } else { "{}" };
            *created = self.routes.created(caller, process, &approved.step().request, json);
        }
        let unusable = |error: Refusal| {
            tracing::warn!(process, %error, "a process's result could not be read");
            let mut record = Record::new(process, "", Map::new());
            record.left_out = [vec![TEXT], action.form.left_out(reply)].concat();
            record
        };
        let answer = (!reply.is_error).then(|| self.result(action, reply).unwrap_or_else(unusable));
        Delivery { answer: answer.map(Box::new), ..receipt.into() }
    }
}

#[async_trait]
impl Application for Mcp {
    fn address(&self) -> &str {
        &self.address
    }

    fn digest(&self) -> Digest {
        self.digest
    }

    async fn whoami(&self, credential: &SecretString) -> Result<Identity, Refusal> {
        self.routes.application().whoami(credential).await
    }

    async fn catalog(&self, _: &Caller) -> Result<Arc<Catalog>, Refusal> {
        Ok(Arc::clone(&self.catalog))
    }

    async fn read(
        &self,
        caller: &Caller,
        tool: &ReadTool,
        arguments: &Arguments,
        wanted: &Wanted,
    ) -> Result<Reading, Refusal> {
        if let Some(action) = self.actions.get(&tool.name).filter(|it| it.only_reads) {
            return self.ask(caller, tool, action, arguments).await.map(Reading::One);
        }
        let (reading, left_out) =
            noting_left_out(self.routes.application().read(caller, tool, arguments, wanted)).await;
        let mut reading = reading?;
        match &mut reading {
            Reading::One(record) => record.left_out = left_out,
            Reading::List(listing) => {
                listing.url.clear();
                listing.unavailable.extend(left_out.iter().map(|kind| format!("{kind} content")));
            }
            _ => {}
        }
        Ok(reading)
    }

    async fn find(
        &self,
        caller: &Caller,
        process: &Process,
        filter: &Arguments,
        wanted: &Wanted,
    ) -> Result<Vec<Record>, Refusal> {
        self.routes.application().find(caller, process, filter, wanted).await
    }

    async fn fetch(
        &self,
        caller: &Caller,
        entity: &str,
        id: &str,
        wanted: &Wanted,
    ) -> Result<Fetched, Refusal> {
        self.routes.application().fetch(caller, entity, id, wanted).await
    }

    async fn plan(
        &self,
        caller: &Caller,
        process: &Process,
        inputs: &Arguments,
        records: &[Record],
    ) -> Result<Vec<Step>, Refusal> {
        let action = self.actions.get(&process.name).ok_or_else(refusals::undeclared)?;
        let pin = self.calls.require_open(&action.tool, &caller.credential).await?;
        let mut steps = self.routes.application().plan(caller, process, inputs, records).await?;
        for step in &mut steps {
            // The pin is stored, so a card never runs under a definition that was reviewed after it.
            let mut call =
                json!({"call": action.tool, "pin": pin, "arguments": step.request["body"]});
            for key in ["parent", "named"].into_iter().filter(|key| step.request.get(key).is_some())
            {
                call[key] = step.request[key].clone();
            }
            step.request = call;
            for record in records.iter().filter(|record| step.records.contains(&record.id)) {
                for (field, replace) in &action.replaces {
                    step.effects.push(replace.effect(field, record, inputs, caller)?);
                }
            }
        }
        Ok(steps)
    }

    fn effects(&self, caller: &Caller, process: &Process, inputs: &Arguments) -> Vec<Effect> {
        self.routes.application().effects(caller, process, inputs)
    }

    async fn drift(&self, credential: &SecretString) -> Result<Vec<Drift>, Refusal> {
        let (pins, current) = (&self.calls.pins, self.calls.tools(credential).await?);
        let names: IndexSet<_> = pins.keys().chain(current.iter().map(|it| &it.name)).collect();
        let each = names.into_iter().filter_map(|name| {
            let (reviewed, named) = (pins.get(name), current.iter().filter(|it| it.name == *name));
            // Of several definitions under one name, the one that differs.
            let current =
                named.min_by_key(|it| reviewed.is_some_and(|pin| pin.digest == it.digest));
            (reviewed.map(|it| it.digest) != current.map(|it| it.digest)).then(|| Drift {
                tool: name.clone(),
                is_used: self.actions.values().any(|it| it.tool == *name)
                    || self.calls.reads.values().any(|it| it.tool == *name),
                reviewed: reviewed.map(|it| it.definition.clone()),
                current: current.map(|it| it.definition.clone()),
            })
        });
        Ok(each.collect())
    }

    async fn execute(&self, caller: &Caller, approved: Approved) -> Receipt {
        self.deliver(caller, approved).await.receipt
    }

    async fn deliver(&self, caller: &Caller, approved: Approved) -> Delivery {
        let Some(action) = self.actions.get(approved.process()) else {
            return NotSent::CardRefused.into();
        };
        let mut delivery = match self.calls.write(&approved, &caller.credential).await {
            Some(Ok(reply)) => self.delivery(caller, &approved, action, &reply),
            Some(Err(error)) => receipt::of_error(error),
            None => NotSent::CardRefused.into(),
        };
        if let Some(words) = delivery.receipt.words_mut()
            && action.form.may_be_quoted_in(&words.plain())
        {
            *words = own_words::AN_ERROR.into();
        }
        delivery
    }
}
