//! A tiny REST application. All of its kind have the same entities and the same record ids.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::upstream::{Reply, Request, Upstream};

#[derive(Clone)]
pub struct Mock {
    pub name: &'static str,
    pub upstream: Upstream,
    state: Arc<Mutex<State>>,
}

pub struct State {
    /// A person's account id is their place here, from 1. With none, it asks for no credential.
    pub accounts: Vec<&'static str>,
    /// Those with the ids 1, 2 and 3.
    pub tasks: Vec<Value>,
    /// Its answer to everything: `Reply::empty(503)` takes it down, and `Reply::Stall` hangs it.
    pub fault: Option<Reply>,
}

impl Mock {
    pub async fn start(name: &'static str, accounts: &[&'static str]) -> Self {
        let task = |id| json!({"id": id, "title": format!("Task {id} of {name}"), "state": "open", "notes": "none"});
        let state =
            State { accounts: accounts.into(), tasks: [1, 2, 3].map(task).into(), fault: None };
        let mock =
            Self { name, upstream: Upstream::start().await, state: Mutex::new(state).into() };
        mock.route("GET /api/me", |_, _, me| me);
        mock.route("GET /api/tasks", |state, _, _| state.tasks.clone().into());
        for index in 0..3 {
            let path = format!("/api/tasks/{}", index + 1);
            mock.route(&format!("GET {path}"), move |state, _, _| state.tasks[index].clone());
            mock.route(&format!("PATCH {path}"), move |state, request, _| {
                let mut change = serde_json::from_str(&request.body).unwrap();
                state.tasks[index].as_object_mut().unwrap().append(&mut change);
                state.tasks[index].clone()
            });
        }
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn credential_of(&self, person: &str) -> String {
        credential(self.name, person)
    }

    /// Takes the requests received, and gives the writes among them, as in `PATCH /api/tasks/1`.
    pub fn take_writes(&self) -> Vec<String> {
        let lines = self.upstream.take().into_iter().map(|it| it.line);
        lines.filter(|it| !it.starts_with("GET ")).collect()
    }

    /// `answer` is also given the account that asks.
    fn route(
        &self,
        route: &str,
        answer: impl Fn(&mut State, &Request, Value) -> Value + Send + Sync + 'static,
    ) {
        let (name, state) = (self.name, Arc::clone(&self.state));
        self.upstream.handle(route, move |request| {
            let mut state = state.lock().unwrap();
            if let Some(fault) = &state.fault {
                return fault.clone();
            }
            let given = request.headers.get("authorization");
            let is_theirs = |it: &&str| given == Some(&format!("Bearer {}", credential(name, it)));
            let me = match state.accounts.iter().position(is_theirs) {
                Some(at) => json!({"id": at + 1, "login": state.accounts[at], "roles": ["staff"]}),
                None if state.accounts.is_empty() => Value::Null,
                None => return Reply::empty(401),
            };
            Reply::json(answer(&mut state, request, me))
        });
    }
}

fn credential(application: &str, person: &str) -> String {
    format!("{application}-credential-of-{person}")
}
