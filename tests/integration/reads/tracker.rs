//! A small task tracker for two tenants, over HTTP. It has what Gitea lacks: questions and answers,
//! parent tasks, internal comments and several types of credential.
//!
//! Like most applications, it tells a client far more than an assistant should see.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Json, Response};
use serde_json::{Value, json};

use crate::server::stand_in;

/// What every secret begins with. No redactor knows its shape.
pub const SENTINEL: &str = "sentinel";
/// What every id and text of the second tenant holds.
pub const FOREIGN: &str = "zenith";
pub const INTERNAL: &str = "staff-eyes-only";

/// Who there is, and what they were granted.
pub struct Grant {
    pub name: &'static str,
    pub tenant: &'static str,
    pub role: &'static str,
    pub projects: &'static [&'static str],
}

pub const GRANTS: [Grant; 5] = [
    Grant { name: "ada", tenant: "acme", role: "admin", projects: &["web", "ops"] },
    Grant { name: "sam", tenant: "acme", role: "staff", projects: &["web", "ops"] },
    Grant { name: "gus", tenant: "acme", role: "guest", projects: &["web"] },
    Grant { name: "nel", tenant: "acme", role: "guest", projects: &[] },
    Grant { name: "zoe", tenant: "zenith", role: "admin", projects: &["zenith-lab"] },
];

/// Each project's tenant, and how many tasks it has.
pub const PROJECTS: [(&str, &str, usize); 3] =
    [("web", "acme", 12), ("ops", "acme", 3), ("zenith-lab", "zenith", 2)];

/// Each type of credential, and its secrets.
pub const CREDENTIALS: [(&str, &[&str]); 4] = [
    ("api_key", &["key"]),
    ("login", &["password"]),
    ("ssh", &["private_key", "passphrase"]),
    ("oauth", &["client_secret", "refresh_token"]),
];

#[derive(Clone)]
pub struct Tracker {
    pub url: String,
    state: Arc<Mutex<Tables>>,
}

#[derive(Default)]
pub struct Tables {
    pub rows: BTreeMap<&'static str, Vec<Value>>,
    pub received: Vec<Received>,
    /// Query parameters that it pretends not to know.
    pub ignored: Vec<&'static str>,
    /// A path, and what it answers in place of the truth.
    pub broken: Option<(&'static str, StatusCode, &'static str)>,
}

#[derive(Debug)]
pub struct Received {
    pub method: Method,
    pub target: String,
    pub headers: HeaderMap,
}

pub fn credential_of(name: &str) -> String {
    format!("credential-of-{name}")
}

impl Tracker {
    pub async fn start() -> Self {
        let state = Arc::new(Mutex::new(Tables { rows: seed(), ..Tables::default() }));
        Self { url: stand_in(Router::new().fallback(serve).with_state(state.clone())).await, state }
    }

    pub fn tables(&self) -> MutexGuard<'_, Tables> {
        self.state.lock().unwrap()
    }

    /// Takes the requests received, whoami's aside.
    pub fn take(&self) -> Vec<Received> {
        let all = std::mem::take(&mut self.tables().received);
        all.into_iter().filter(|it| it.target != "/api/me").collect()
    }
}

type Parameters = BTreeMap<String, String>;

async fn serve(
    State(state): State<Arc<Mutex<Tables>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    Query(mut query): Query<Parameters>,
    body: Bytes,
) -> Response {
    let mut tables = state.lock().unwrap();
    let bearer =
        |it: &&Grant| headers["authorization"] == format!("Bearer {}", credential_of(it.name));
    let who = GRANTS.iter().find(bearer);
    tables.received.push(Received { method: method.clone(), target: uri.to_string(), headers });
    let Some(who) = who else { return StatusCode::UNAUTHORIZED.into_response() };
    if let Some((_, status, text)) = tables.broken.filter(|(path, ..)| *path == uri.path()) {
        return (status, text).into_response();
    }
    query.retain(|name, _| !tables.ignored.contains(&name.as_str()));
    let segments: Vec<_> = uri.path().split('/').skip(1).collect();
    let answer = match method {
        Method::GET => tables.get(who, &segments, &query),
        _ => tables.patch(who, &segments, &body),
    };
    // As many do, it tells what is hidden from what is missing.
    answer.unwrap_or_else(|status| (status, format!("{status}: {}", uri.path())).into_response())
}

impl Tables {
    fn get(&self, who: &Grant, path: &[&str], query: &Parameters) -> Result<Response, StatusCode> {
        let answer = match *path {
            ["api", "me"] => {
                json!({"id": who.name, "login": who.name, "tenant": who.tenant, "roles": [who.role]})
            }
            ["api", "nodes" | "credentials"] if who.role != "admin" => {
                return Err(StatusCode::FORBIDDEN);
            }
            ["api", table] => page(self.visible(who, table).filter(|it| fits(it, query)), query),
            ["api", table, id] => self.one(who, table, id)?.clone(),
            ["api", "tasks", id, table] => {
                self.one(who, "tasks", id)?;
                self.visible(who, table).filter(|row| row["task"] == id).cloned().collect()
            }
            ["files", id] => {
                let file = self.one(who, "files", id)?;
                let text = |key: &str| file[key].as_str().unwrap().to_owned();
                return Ok(([("content-type", text("served_as"))], text("content")).into_response());
            }
            _ => return Err(StatusCode::NOT_FOUND),
        };
        Ok(Json(answer).into_response())
    }

    fn patch(&mut self, who: &Grant, path: &[&str], body: &[u8]) -> Result<Response, StatusCode> {
        let ["api", "tasks", id] = *path else { return Err(StatusCode::METHOD_NOT_ALLOWED) };
        self.one(who, "tasks", id)?;
        let task =
            self.rows.get_mut("tasks").unwrap().iter_mut().find(|it| it["id"] == id).unwrap();
        task.as_object_mut()
            .unwrap()
            .extend(serde_json::from_slice::<BTreeMap<_, _>>(body).unwrap());
        Ok(Json(task.clone()).into_response())
    }

    fn one(&self, who: &Grant, table: &str, id: &str) -> Result<&Value, StatusCode> {
        let row = self.rows.get(table).into_iter().flatten().find(|row| row["id"] == id);
        let row = row.ok_or(StatusCode::NOT_FOUND)?;
        if may_see(who, row) { Ok(row) } else { Err(StatusCode::FORBIDDEN) }
    }

    fn visible(&self, who: &Grant, table: &str) -> impl Iterator<Item = &Value> {
        self.rows.get(table).into_iter().flatten().filter(|row| may_see(who, row))
    }
}

fn may_see(who: &Grant, row: &Value) -> bool {
    let is_granted = match row["project"].as_str() {
        Some(project) => who.projects.contains(&project),
        None => who.role == "admin",
    };
    row["tenant"] == who.tenant && is_granted && (row["internal"] != true || who.role != "guest")
}

fn fits(row: &Value, query: &Parameters) -> bool {
    query.iter().all(|(name, value)| match name.as_str() {
        "q" => {
            ["title", "name"].iter().any(|it| row[it].as_str().is_some_and(|it| it.contains(value)))
        }
        "label" => row["labels"].as_array().unwrap().contains(&json!(value)),
        "creator" => row["creator"]["login"] == *value,
        "state" | "project" | "type" | "priority" => row[name] == *value,
        _ => true,
    })
}

/// At most five rows at once.
fn page<'a>(rows: impl Iterator<Item = &'a Value>, query: &Parameters) -> Value {
    let number = |name: &str| query.get(name).map(|it| it.parse::<usize>().unwrap());
    let mut rows: Vec<_> = rows.collect();
    if let Some(field) = query.get("sort") {
        rows.sort_by_key(|row| row[field].to_string());
    }
    let items = rows.iter().skip(number("offset").unwrap_or(0));
    let items: Vec<_> = items.take(number("limit").unwrap_or(5).min(5)).collect();
    json!({"items": items, "total": rows.len()})
}

fn seed() -> BTreeMap<&'static str, Vec<Value>> {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    let user = |login: &str| json!({"login": login, "session": format!("{SENTINEL}-session")});
    for (project, tenant, tasks) in PROJECTS {
        let mut add = |table, mut row: Value| {
            (row["project"], row["tenant"]) = (project.into(), tenant.into());
            rows.entry(table).or_default().push(row);
        };
        let (first, deploy_key) = (format!("{project}-1"), format!("{SENTINEL}-deploy"));
        add(
            "projects",
            json!({"id": project, "name": project, "description": "é".repeat(400), "deploy_key": deploy_key}),
        );
        for number in 1..=tasks {
            let is_even = number % 2 == 0;
            add(
                "tasks",
                json!({
                    "id": format!("{project}-{number}"),
                    "title": format!("Task {number} of {project}"),
                    "state": if number == 3 { "closed" } else { "open" },
                    "priority": if is_even { "urgent" } else { "routine" },
                    "labels": if is_even { vec!["bug"] } else { vec![] },
                    "creator": user(if tenant == FOREIGN { "zoe" } else if is_even { "gus" } else { "sam" }),
                    "assignee": is_even.then(|| user("ada")),
                    "parent": is_even.then(|| json!({"id": first, "margin": format!("{SENTINEL}-margin")})),
                    "pull_request": is_even.then(|| json!({"url": format!("https://code.example/{number}")})),
                    "created_at": "2030-01-01T09:00:00Z",
                    "body": "大".repeat(if number == 1 { 5000 } else { 5 }),
                }),
            );
        }
        for number in 1..=12 {
            let (id, long) =
                (format!("{project}-{number}"), format!("{number}{}", "x".repeat(700)));
            let body = if number == 11 { INTERNAL } else { &long };
            add(
                "comments",
                json!({"id": id, "task": first, "author": user("sam"), "created_at": "2030-01-02T09:00:00Z", "body": body, "internal": number == 11}),
            );
            add(
                "questions",
                json!({"id": id, "task": first, "question": long, "answer": (number > 1).then_some(&long)}),
            );
        }
        let files = [
            ("plan.md", "Text/Markdown; charset=utf-8", "ü".repeat(13_000)),
            ("page.md", "text/html", "<p>".into()),
            ("log.txt", "text/plain", "x".repeat(65_537)),
        ];
        for (name, served_as, content) in files {
            add(
                "files",
                json!({"id": format!("{project}-{name}"), "task": first, "name": name, "size": content.len(), "served_as": served_as, "content": content}),
            );
        }
    }
    for tenant in ["acme", FOREIGN] {
        let node = json!({"id": format!("{tenant}-node"), "tenant": tenant, "name": "builder", "status": "idle", "join_token": format!("{SENTINEL}-join")});
        rows.entry("nodes").or_default().push(node);
        for (kind, secrets) in CREDENTIALS {
            let mut config = json!({"host": "mirror.example"});
            for secret in secrets {
                config[secret] = format!("{SENTINEL}-{secret}").into();
            }
            let name = format!("{kind} for builds");
            let row = json!({"id": format!("{tenant}-{kind}"), "tenant": tenant, "name": name, "type": kind, "description": "Used at night.", "owner": user("ada"), "config": config});
            rows.entry("credentials").or_default().push(row);
        }
    }
    rows
}
