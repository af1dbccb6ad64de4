//! A scripted QQQ, for what the published engine lacks or cannot be made to do: channels, durable
//! jobs, lost replies and screens that change.

use serde_json::{Value, json};

use crate::upstream::{Reply, Request, Upstream};

pub const RUN: &str = "/qqq/v1/processes/restock/run-1";

pub struct StandIn {
    pub upstream: Upstream,
}

impl StandIn {
    /// Twelve parts, and `restock`: a form, a review and a result.
    pub async fn start() -> Self {
        let this = Self { upstream: Upstream::start().await };
        this.upstream.handle("POST /qqq/v1/manageSession", |request| {
            let token = serde_json::from_str::<Value>(&request.body).unwrap()["accessToken"].take();
            Reply::json(json!({"uuid": "s", "values": {"user": token.as_str().unwrap()[..3]}}))
        });
        this.get("/qqq/v1/metaData/table/part", table());
        this.get("/qqq/v1/metaData/table/vault", table());
        this.upstream.handle("POST /qqq/v1/table/part/query", |request| {
            let filter: Value = serde_json::from_str(&request.body).unwrap();
            let criterion = &filter["filter"]["criteria"][0];
            let code = criterion["values"][0].as_str().filter(|_| criterion["fieldName"] == "code");
            Reply::json(json!({"records": code.map_or(parts("part"), |it| vec![row("part", it)])}))
        });
        this.offer(json!({}));
        this.post("/qqq/v1/processes/restock/init", at("form", json!({})));
        this.step("form", at("review", json!({"recordCount": 40})));
        this.list(parts("part"));
        let line = json!({"status": "OK", "count": 2, "message": "parts were restocked."});
        this.step("review", at("result", json!({"processResults": [line]})));
        this
    }

    /// Serves `restock`, with these `changes` to its metadata.
    pub fn offer(&self, changes: Value) {
        let mut process = json!({"label": "Restock", "tableName": "part", "hasPermission": true});
        process.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let steps = process.as_object_mut().unwrap().remove("frontendSteps");
        let table = json!({"readPermission": true});
        let tables = json!({"part": table, "vault": table});
        self.get("/qqq/v1/metaData", json!({"tables": tables, "processes": {"restock": process}}));
        process["frontendSteps"] = steps.unwrap_or(json!([form(), review(), result()]));
        self.get("/qqq/v1/metaData/process/restock", process);
    }

    /// Makes `restock` a durable job, held if it comes marked and `channels` has the assistant's.
    pub fn offer_job(&self, channels: &[&str]) {
        self.offer(json!({"durableJobEligible": true}));
        self.get("/qqq/v1/version", json!({"clientChannels": channels}));
        self.get("/qqq/v1/jobs/7", json!({"status": "AWAITING_CONFIRMATION"}));
        self.upstream.handle("POST /qqq/v1/processes/restock/jobs", |request| {
            let status = if is_marked(request) { "AWAITING_CONFIRMATION" } else { "QUEUED" };
            Reply::json(json!({"jobId": 7, "status": status}))
        });
    }

    /// Answers the form with `screen`, which the metadata does not have.
    pub fn surprise(&self, screen: Value, values: Value) {
        let mut reply = at(screen["name"].as_str().unwrap(), values);
        reply["processMetaDataAdjustment"] =
            json!({"updatedFrontendStepList": [form(), screen, review(), result()]});
        self.step("form", reply);
    }

    pub fn list(&self, records: Vec<Value>) {
        self.get(
            &format!("{RUN}/records"),
            json!({"totalRecords": records.len(), "records": records}),
        );
    }

    pub fn step(&self, screen: &str, reply: Value) {
        self.post(&format!("{RUN}/step/{screen}"), reply);
    }

    pub fn get(&self, path: &str, reply: Value) {
        self.upstream.on(&format!("GET {path}"), Reply::json(reply));
    }

    pub fn post(&self, path: &str, reply: Value) {
        self.upstream.on(&format!("POST {path}"), Reply::json(reply));
    }

    /// Takes the requests since the last call, and gives each that could write as its last segment
    /// and its values. One without the assistant's mark says so.
    pub fn writes(&self) -> Vec<String> {
        let is_read = |it: &Request| {
            let reads =
                ["GET ", "/query", "/manageSession"].iter().any(|part| it.line.contains(part));
            reads && is_marked(it)
        };
        let writes = self.upstream.take().into_iter().filter(|it| !is_read(it)).map(|request| {
            let values =
                request.body.lines().find(|line| line.starts_with('{')).unwrap_or_default();
            let unmarked = if is_marked(&request) { "" } else { " unmarked" };
            format!("{} {values}{unmarked}", request.line.rsplit('/').next().unwrap())
        });
        writes.collect()
    }
}

/// A reply that leaves the run at `screen`.
pub fn at(screen: &str, values: Value) -> Value {
    json!({"type": "COMPLETE", "processUUID": "run-1", "nextStep": screen, "values": values})
}

pub fn table() -> Value {
    let columns = ["code", "name", "cost"].map(|name| (name.to_owned(), field(name)));
    let mut fields = Value::Object(columns.into_iter().collect());
    fields["drawing"] = json!({"name": "drawing", "type": "TEXT", "isHeavy": true});
    json!({"label": "Part", "primaryKeyField": "code", "fields": fields})
}

pub fn screen(name: &str, component: &str) -> Value {
    json!({"name": name, "components": [{"type": component}]})
}

pub fn form_of(name: &str, fields: &[Value]) -> Value {
    json!({"name": name, "components": [{"type": "EDIT_FORM"}], "formFields": fields})
}

pub fn form() -> Value {
    form_of("form", &[field("reason"), field("reportName")])
}

pub fn review() -> Value {
    screen("review", "VALIDATION_REVIEW_SCREEN")
}

pub fn result() -> Value {
    screen("result", "PROCESS_SUMMARY_RESULTS")
}

pub fn field(name: &str) -> Value {
    json!({"name": name, "type": "STRING", "isEditable": true})
}

pub fn required(name: &str, kind: &str) -> Value {
    json!({"name": name, "type": kind, "isEditable": true, "isRequired": true})
}

pub fn parts(table: &str) -> Vec<Value> {
    (1..=12).map(|number| row(table, &format!("p{number}"))).collect()
}

fn row(table: &str, code: &str) -> Value {
    json!({"tableName": table, "values": {"code": code, "name": "Bolt", "cost": "unlisted-cost"}})
}

fn is_marked(request: &Request) -> bool {
    request.headers.get("x-qqq-client").is_some_and(|channel| channel == "assistant")
}
