//! A help desk that lives in memory and keeps a list of everything it is asked.
//!
//! It returns every field that it has, whatever is wanted, so that only the gateway hides anything.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use countersign_gateway::application::*;
use countersign_gateway::card::{NotSent, Receipt};
use countersign_gateway::{Application, Code, Refusal};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

/// Stands in every ticket's `internal` field, which no settings whitelist.
pub const SENTINEL: &str = "SENTINEL-4c1f";

pub const SETTINGS: &str = r#"
reviewed = ["close_tickets", "delete_tickets", "edit_ticket", "open_ticket", "purge_queue"]
writable = ["ticket"]

[reserved]
names = ["sourceTable"]

[fields.ticket]
title = "show"
state = "show"
queue = "show"
cost = "show"
email = "email"
"#;

pub fn credential_of(person: &str) -> String {
    format!("desk-credential-of-{person}")
}

pub struct Desk {
    state: Mutex<State>,
    /// Each write takes one permit before it answers.
    pub writes: Semaphore,
}

pub struct State {
    pub address: &'static str,
    pub catalog: Arc<Catalog>,
    /// By credential.
    pub people: HashMap<String, Identity>,
    /// Credentials that every request rejects, and not only whoami.
    pub expired: Vec<String>,
    /// Tickets 1 to 3 are open in the queue `sales`, and 4 in `billing`. Only `ann` sees 5.
    pub tickets: BTreeMap<u32, Ticket>,
    pub received: Vec<Received>,
    pub down: bool,
    /// A person, and a ticket whose every fetch by them meets a fault.
    pub unreadable: Option<(&'static str, &'static str)>,
    /// What `close_tickets` sets.
    pub closed_state: &'static str,
    /// The process whose one request acts on all its records, and does not list them.
    pub in_one_request: Option<&'static str>,
    /// What a write to a ticket does, if not simply succeed.
    pub mishaps: HashMap<u32, Mishap>,
}

#[derive(Clone)]
pub struct Ticket {
    pub identity: String,
    pub only_for: Option<&'static str>,
    pub fields: Map<String, Value>,
}

#[derive(Clone, Debug)]
pub struct Received {
    pub what: &'static str,
    pub credential: String,
    pub detail: Value,
}

#[derive(Clone)]
pub enum Mishap {
    Refuses(String),
    AcceptsWithoutEffect,
    CommitsAndHangsUp,
    NeverConnects,
}

impl Desk {
    pub fn new() -> Arc<Self> {
        let person = |(name, id): (&str, &str)| {
            let mut facts = Facts::default();
            facts.tenant = Some("acme".into());
            facts.permissions.insert("tickets.edit".into());
            (credential_of(name), Identity::new(id, name, facts))
        };
        let mut tickets: BTreeMap<_, _> = (1..=3).map(|id| (id, ticket(id, "sales"))).collect();
        tickets.insert(4, ticket(4, "billing"));
        tickets.insert(5, Ticket { only_for: Some("ann"), ..ticket(5, "private") });
        let state = State {
            address: "memory://desk",
            catalog: Arc::new(catalog(processes())),
            people: [("ann", "1"), ("bob", "2")].map(person).into(),
            tickets,
            received: Vec::new(),
            down: false,
            unreadable: None,
            expired: Vec::new(),
            closed_state: "closed",
            in_one_request: None,
            mishaps: HashMap::new(),
        };
        Arc::new(Self { state: Mutex::new(state), writes: Semaphore::new(Semaphore::MAX_PERMITS) })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Every write received, in order, as `{"process", "ticket", "set"}`.
    pub fn written(&self) -> Vec<Value> {
        self.asked("execute").into_iter().map(|it| it.detail).collect()
    }

    /// The tickets that those writes were for.
    pub fn written_ids(&self) -> Vec<u64> {
        self.written().iter().filter_map(|write| write["ticket"].as_u64()).collect()
    }

    /// What it received of one kind: `whoami`, `read`, `find`, `fetch` or `execute`.
    pub fn asked(&self, what: &str) -> Vec<Received> {
        self.state().received.iter().filter(|it| it.what == what).cloned().collect()
    }

    /// Whether it was asked anything but who someone is.
    pub fn was_touched(&self) -> bool {
        self.state().received.iter().any(|it| it.what != "whoami")
    }

    pub fn set(&self, ticket: u32, field: &str, value: Value) {
        self.state().tickets.get_mut(&ticket).unwrap().fields.insert(field.into(), value);
    }

    pub fn change_facts(&self, person: &str, change: impl FnOnce(&mut Facts)) {
        change(Arc::make_mut(
            &mut self.state().people.get_mut(&credential_of(person)).unwrap().facts,
        ));
    }

    pub fn change_process(&self, name: &str, change: impl FnOnce(&mut Process)) {
        let mut processes: Vec<_> = self.state().catalog.processes().cloned().collect();
        change(processes.iter_mut().find(|process| process.name == name).unwrap());
        self.state().catalog = Arc::new(catalog(processes));
    }

    /// Makes each write wait, once it has been received, for a permit from `writes`.
    pub fn hold_writes(&self) {
        self.writes.forget_permits(Semaphore::MAX_PERMITS);
    }

    fn receive(
        &self,
        what: &'static str,
        credential: &SecretString,
        detail: Value,
    ) -> Result<MutexGuard<'_, State>, Refusal> {
        let mut state = self.state();
        if state.down {
            return Err(Refusal::new(Code::ApplicationUnavailable, "The desk is down."));
        }
        state.received.push(Received {
            what,
            credential: credential.expose_secret().into(),
            detail,
        });
        if state.expired.iter().any(|it| it == credential.expose_secret()) {
            return Err(Refusal::new(Code::CredentialRejected, "The credential has expired."));
        }
        Ok(state)
    }
}

impl State {
    fn visible(&self, caller: &Caller) -> impl Iterator<Item = Record> {
        let known = self.people.contains_key(caller.credential.expose_secret());
        let sees =
            move |it: &Ticket| known && it.only_for.is_none_or(|name| name == caller.identity.name);
        self.tickets.iter().filter(move |(_, it)| sees(it)).map(|(id, ticket)| {
            let mut record = Record::new(id.to_string(), url(*id), ticket.fields.clone());
            record.identity.clone_from(&ticket.identity);
            record
        })
    }

    fn matching(&self, caller: &Caller, filter: &Arguments) -> Vec<Record> {
        let matches = |it: &Record| filter.as_map().iter().all(|(key, value)| it.get(key) == value);
        self.visible(caller).filter(matches).collect()
    }

    fn apply(&mut self, request: &Value) -> Receipt {
        let fields = request["set"].as_object().cloned().unwrap_or_default();
        let Some(id) = request["ticket"].as_u64().map(|id| id as u32) else {
            let id = self.tickets.keys().max().unwrap() + 1;
            self.tickets.entry(id).or_insert(ticket(id, "new")).fields.extend(fields);
            return Receipt::Accepted { created: Some(Link { id: id.to_string(), url: url(id) }) };
        };
        let receipt = match self.mishaps.get(&id) {
            Some(Mishap::Refuses(why)) => return Receipt::Refused { message: why.as_str().into() },
            Some(Mishap::AcceptsWithoutEffect) => return Receipt::Accepted { created: None },
            Some(Mishap::NeverConnects) => return NotSent::Unreachable.into(),
            Some(Mishap::CommitsAndHangsUp) => Receipt::Unknown { message: "It hung up.".into() },
            None => Receipt::Accepted { created: None },
        };
        if request["process"] == "delete_tickets" {
            self.tickets.remove(&id);
        } else {
            self.tickets.get_mut(&id).unwrap().fields.extend(fields);
        }
        receipt
    }
}

#[async_trait]
impl Application for Desk {
    fn address(&self) -> &str {
        self.state().address
    }

    async fn whoami(&self, credential: &SecretString) -> Result<Identity, Refusal> {
        let state = self.receive("whoami", credential, Value::Null)?;
        let unknown =
            || Refusal::new(Code::CredentialRejected, "The desk does not know this credential.");
        state.people.get(credential.expose_secret()).cloned().ok_or_else(unknown)
    }

    async fn catalog(&self, _: &Caller) -> Result<Arc<Catalog>, Refusal> {
        Ok(Arc::clone(&self.state().catalog))
    }

    async fn read(
        &self,
        caller: &Caller,
        _: &ReadTool,
        arguments: &Arguments,
        _: &Wanted,
    ) -> Result<Reading, Refusal> {
        tokio::task::yield_now().await;
        let state = self.receive("read", &caller.credential, json!(arguments.as_map()))?;
        let Some(id) = arguments.get("id") else {
            return Ok(Reading::List(Listing::new(
                state.matching(caller, arguments),
                "http://desk.test/tickets",
            )));
        };
        let exists = state.tickets.keys().any(|it| id.as_str() == Some(&it.to_string()));
        let tell_tale =
            Refusal::new(Code::NotFound, if exists { "It is hidden." } else { "It is missing." });
        state.visible(caller).find(|it| *id == it.id).map(Reading::One).ok_or(tell_tale)
    }

    async fn find(
        &self,
        caller: &Caller,
        _: &Process,
        filter: &Arguments,
        _: &Wanted,
    ) -> Result<Vec<Record>, Refusal> {
        Ok(self
            .receive("find", &caller.credential, json!(filter.as_map()))?
            .matching(caller, filter))
    }

    async fn fetch(
        &self,
        caller: &Caller,
        _: &str,
        id: &str,
        _: &Wanted,
    ) -> Result<Fetched, Refusal> {
        let state = self.receive("fetch", &caller.credential, json!(id))?;
        if state.unreadable == Some((&caller.identity.name, id)) {
            let fault = Refusal::new(Code::ApplicationUnavailable, "The desk lost a shelf.");
            return Err(fault.with("message", "The shelf is in the cellar."));
        }
        let exists = state.tickets.keys().any(|it| it.to_string() == id);
        let absent = if exists { Fetched::OutOfReach } else { Fetched::Gone };
        Ok(state.visible(caller).find(|it| it.id == id).map_or(absent, Fetched::Found))
    }

    async fn plan(
        &self,
        _: &Caller,
        process: &Process,
        inputs: &Arguments,
        records: &[Record],
    ) -> Result<Vec<Step>, Refusal> {
        let mut set = inputs.as_map().clone();
        if process.name == "close_tickets" {
            set.insert("state".into(), self.state().closed_state.into());
        }
        let fields = set.clone().into_iter().filter(|(name, _)| FIELDS.contains(&name.as_str()));
        let effects = match process.name.as_str() {
            "delete_tickets" => vec![Effect::Delete],
            "open_ticket" => {
                vec![Effect::Create { entity: "ticket".into(), fields: fields.collect() }]
            }
            _ => fields.map(|(field, value)| Effect::Set { field, value }).collect(),
        };
        let step = |id: Option<&String>| {
            let ticket = id.map(|id| id.parse::<u32>().unwrap());
            let request = json!({"process": process.name, "ticket": ticket, "set": set});
            let mut step = Step::new(id.cloned().into_iter().collect(), request);
            step.effects.clone_from(&effects);
            step
        };
        Ok(if records.is_empty() {
            vec![step(None)]
        } else if self.state().in_one_request == Some(process.name.as_str()) {
            let mut step = step(None);
            step.records = records.iter().map(|it| it.id.clone()).collect();
            vec![step]
        } else {
            records.iter().map(|it| step(Some(&it.id))).collect()
        })
    }

    async fn execute(&self, caller: &Caller, approved: Approved) -> Receipt {
        let request = &approved.step().request;
        let receipt = self
            .receive("execute", &caller.credential, request.clone())
            .map(|mut it| it.apply(request));
        self.writes.acquire().await.unwrap().forget();
        receipt.unwrap_or(NotSent::Unreachable.into())
    }
}

const FIELDS: [&str; 6] = ["title", "state", "queue", "cost", "email", "internal"];

pub fn ticket(id: u32, queue: &str) -> Ticket {
    let fields = json!({
        "title": format!("Ticket {id}"),
        "state": "open",
        "queue": queue,
        "cost": 100,
        "email": "carol@example.org",
        "internal": SENTINEL,
        "undeclared": SENTINEL,
    });
    Ticket {
        identity: format!("first {id}"),
        only_for: None,
        fields: fields.as_object().unwrap().clone(),
    }
}

fn url(id: u32) -> String {
    format!("http://desk.test/tickets/{id}")
}

fn catalog(processes: Vec<Process>) -> Catalog {
    let mut ticket = Entity::new("ticket", FIELDS.map(|name| Field::new(name, "text")).into());
    ticket.title = Some("title".into());
    ticket.fields[3].for_policies = true;

    let mut list = ReadTool::new("list_tickets", "Lists tickets.", "ticket");
    list.parameters = filters();
    let mut read = ReadTool::new("read_ticket", "Reads a ticket.", "ticket");
    read.parameters = vec![Parameter::new(Input::new("id", Kind::TEXT).required())];
    Catalog::new(vec![ticket], vec![list, read], processes)
}

fn filters() -> Vec<Parameter> {
    let on = |field: &str| {
        let mut parameter = Parameter::new(Input::new(field, Kind::TEXT));
        (parameter.covers, parameter.checked) = (vec![field.into()], true);
        parameter
    };
    ["state", "queue", "email", "internal"].map(on).into()
}

fn processes() -> Vec<Process> {
    let process = |name: &str, label: &str, takes, inputs| {
        let mut process = Process::new(name, label);
        process.entity = Some("ticket".into());
        process.takes = takes;
        process.filters = filters();
        process.watched = vec!["state".into()];
        process.screens = vec![Screen::form("form", inputs)];
        process.permission = Some("tickets.edit".into());
        process.url = Some(format!("http://desk.test/{name}"));
        process
    };
    let sets = |field: &str, kind| {
        let mut input = Input::new(field, kind);
        input.sets = Some(FieldRef { entity: "ticket".into(), field: field.into() });
        input
    };
    let (mut notify, mut note) =
        (Input::new("notify", Kind::Boolean), Input::new("note", Kind::TEXT));
    notify.default = Some(true.into());
    note.nullable = true;
    let edits = vec![
        sets("title", Kind::TEXT),
        sets("cost", Kind::DECIMAL),
        sets("email", Kind::TEXT),
        Input::new("internal", Kind::TEXT),
        Input::new("sourceTable", Kind::TEXT),
        Input::new("pin", Kind::Password),
        Input::new("reference", Kind::Object(vec![Input::new("number", Kind::INTEGER)])),
        note,
        notify,
    ];

    let mut close = process("close_tickets", "Close tickets", Takes::Many, vec![]);
    close.repeatable = true;
    close.screens[0].text = vec!["Closed tickets leave the queue.".into()];
    close.side_effects = vec!["Each customer gets an e-mail.".into()];
    let mut hidden = process("purge_queue", "Purge a queue", Takes::Many, vec![]);
    hidden.hidden = true;
    vec![
        close,
        hidden,
        process("delete_tickets", "Delete tickets", Takes::Many, vec![]),
        process("edit_ticket", "Edit a ticket", Takes::One, edits),
        process(
            "open_ticket",
            "Open a ticket",
            Takes::None,
            vec![sets("title", Kind::TEXT).required()],
        ),
    ]
}
