//! The shipped binary under load, with a real limit on file descriptors.

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::routing::get;
use axum::{Json, Router};
use rstest::rstest;
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::raw::{HEALTH, Raw, head, summary};
use super::{Reply, client, metric, refusals, send, stand_in};
use crate::pages::hidden;
use crate::rest::{files, note, note_with};
use crate::rig::{Folder, User, eventually};
use crate::storage::process::{Remote, SERVE, serve};

const RECORDS: usize = 10;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_1024_descriptors_no_load_stops_the_probes_the_pages_or_a_running_card() {
    let site = Site::start("-n 1024", "reply_seconds = 600\nrequest_seconds = 600").await;
    let (url, people) = (&site.url, &site.people);
    let running = site.propose(0).await;
    let cards = [site.propose(1).await, site.propose(2).await, site.propose(3).await];
    let last_card = site.propose(4).await;
    people[0].confirm(&running).await;
    eventually(async || (site.application.written() == [1]).then_some(())).await;
    let mut held = Vec::new();

    for _ in 0..1100 {
        held.push(Raw::open(url, "").await);
    }
    site.assert_serves(&cards[0]).await;
    assert_eq!(summary(&held[0].reply().await), "503 connections");
    assert!(metric(url, "open_connections").await <= 512);

    let mut answers = BTreeMap::<_, usize>::new();
    for person in people.iter().cycle().take(1100) {
        let mut stream = Raw::open(url, &head(url, "GET /mcp", &person.assistant, 0)).await;
        let answer = summary(&stream.reply().await);
        held.extend((answer == "200").then_some(stream));
        *answers.entry(answer).or_default() += 1;
    }
    assert_eq!(json!(answers), json!({"200": 128, "503 streams": 972}));
    site.assert_serves(&cards[1]).await;

    // Each of these would make four requests at once.
    let mut calls = JoinSet::new();
    for person in people.iter().cycle().take(512) {
        let list = head(url, "POST /v1/tools/list_hooks", &person.assistant, 0);
        let mut call = Raw::open(url, &list).await;
        calls.spawn(async move { summary(&call.reply().await) });
    }
    for _ in 0..256 {
        let refusal = calls.join_next().await.unwrap().unwrap();
        let limits = ["503 open_calls", "429 person_open_calls", "503 connections"];
        assert!(limits.contains(&refusal.as_str()), "{refusal}");
    }
    let stalled = || site.application.stalled.load(Ordering::Relaxed);
    eventually(async || (stalled() >= 256 + 64).then_some(())).await;
    site.assert_serves(&cards[2]).await;

    for _ in 0..1100 {
        held.push(Raw::open(url, &head(url, "POST /sign-in", "", 99)).await);
    }
    site.assert_serves(&last_card).await;
    site.application.first_write.add_permits(1);
    site.assert_all_accepted(&running).await;

    let mut written = site.application.written();
    written.sort();
    assert_eq!(written, Vec::from_iter(1..=5 * RECORDS));
    assert_eq!((stalled(), metric(url, "open_streams").await), (256 + 64, 128));
    assert!(refusals(url, "connections").await > 1100);
    site.application.slow_reads.close();
    assert_eq!(calls.join_all().await, ["200"; 256]);
    let log = site.log();
    assert!(log.contains("fewer than 8192 files") && !log.contains("open files"), "{log}");
}

#[rstest]
#[case::that_read("list_notes")]
#[case::that_only_compute("list_processes")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_call_waits_behind_fewer_than_50_of_another_persons_250(#[case] tool: &'static str) {
    let site = Site::start("-n 2048", "calls_per_minute = 1_000_000_000").await;
    let answered = Arc::new(AtomicUsize::new(0));
    let keep_calling = |_| {
        let (ann, answered) = (site.people[0].clone(), Arc::clone(&answered));
        async move {
            while ann.call(tool, json!({})).await["status"] == "ok" {
                answered.fetch_add(1, Ordering::Relaxed);
            }
        }
    };
    let mut callers: JoinSet<_> = (0..250).map(keep_calling).collect();
    let answered = || answered.load(Ordering::Relaxed);
    eventually(async || (answered() > 500).then_some(())).await;

    let mut ahead = Vec::new();
    for _ in 0..15 {
        let before = answered();
        assert_eq!(site.people[1].call(tool, json!({})).await["status"], "ok");
        ahead.push(answered() - before);
    }

    assert!(callers.try_join_next().is_none(), "a call was refused");
    // The median, since the system may hold up any one call while others go on.
    ahead.sort();
    println!("{ahead:?}");
    assert!(ahead[ahead.len() / 2] < 50, "{ahead:?}");
}

#[tokio::test]
async fn as_connections_become_busy_assistants_are_refused_first_and_the_health_check_never() {
    let site = Site::start("-n 1024", "connections = 32\nreply_seconds = 600").await;
    let (url, ann, mut confirmations) = (&site.url, &site.people[0], Vec::new());
    for (person, id) in site.people.iter().cycle().zip(2..32) {
        confirmations.push(site.confirmation_by(person, id).await);
    }
    let batch = head(url, "GET /v1/batches/none", &ann.assistant, 0);
    let cards = head(url, "GET /v1/cards", &ann.person, 0);
    site.application.is_whoami_slow.store(true, Ordering::Relaxed);
    let (mut busy, full) = (Vec::new(), "503 connections");

    for (count, expected) in
        [(27, ["404", "200", "200"]), (28, [full, "200", "200"]), (30, [full, full, "200"])]
    {
        while busy.len() < count {
            busy.push(Raw::open(url, &confirmations[busy.len()]).await);
        }
        site.until_stalled(count).await;
        for (request, expected) in [&*batch, &*cards, HEALTH].into_iter().zip(expected) {
            assert_eq!(summary(&Raw::open(url, request).await.reply().await), expected);
        }
    }

    site.application.slow_reads.close();
    eventually(async || (site.application.written().len() == 30).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn repeats_of_a_stalled_confirmation_wait_for_it_and_take_nothing_from_others() {
    let site = Site::start("-n 1024", "reply_seconds = 600").await;
    let (running, other) = (site.propose(0).await, site.propose(1).await);
    site.people[0].confirm(&running).await;
    let (bob, ids) = (&site.people[1], Vec::from_iter((101..=140).map(|id| id.to_string())));
    let card = bob.propose(json!({"process": "finish", "ids": ids})).await.unwrap();
    *site.application.slow_notes.lock().unwrap() = 101..141;

    let mut repeats = site.repeat(&site.confirmation(bob, &card).await, 250).await;

    for _ in 64..250 {
        assert_eq!(repeats.join_next().await.unwrap().unwrap(), "429 person_checks");
    }
    site.assert_serves(&other).await;
    site.application.first_write.add_permits(1);
    site.assert_all_accepted(&running).await;
    assert_eq!(bob.get(&card).await["status"], "awaiting_confirmation");
    // One check's own request, and at most the 16 that all checks share.
    assert!(site.application.stalled.load(Ordering::Relaxed) <= 17);
    site.application.slow_reads.close();
    assert_eq!(repeats.join_all().await, ["200"; 64]);
    bob.wait_for(&card, "finished").await;
    assert_eq!(site.application.written().len(), 2 * RECORDS + 40);
}

#[tokio::test]
async fn checks_are_bounded_in_total_even_once_their_clients_have_left() {
    let site = Site::start("-n 1024", "checks = 4\nreply_seconds = 600").await;
    let (cat, mut confirmations) = (&site.people[2], Vec::new());
    for (person, id) in site.people[..2].iter().cycle().zip(11..15) {
        let ids = Vec::from_iter((0..5).map(|it| (id * 10 + it).to_string()));
        let card = person.propose(json!({"process": "finish", "ids": ids})).await.unwrap();
        confirmations.push(site.confirmation(person, &card).await);
    }
    let card = cat.propose(json!({"process": "finish", "ids": ["2"]})).await.unwrap();
    *site.application.slow_notes.lock().unwrap() = 100..200;
    let mut clients = Vec::new();
    for request in &confirmations {
        clients.push(Raw::open(&site.url, request).await);
    }
    // Each check's own request, and the one that they share.
    site.until_stalled(4 + 1).await;
    drop(clients);

    assert_eq!(site.answer(&site.confirmation(cat, &card).await).await, "503 checks");

    assert_eq!(cat.get(&card).await["status"], "awaiting_confirmation");
    assert_eq!(refusals(&site.url, "checks").await, 1);
    site.application.slow_reads.close();
    eventually(async || (site.application.written().len() == 20).then_some(())).await;
    cat.confirm(&card).await;
    cat.wait_for(&card, "finished").await;
}

#[tokio::test]
async fn verifying_and_connecting_count_among_a_persons_checks() {
    let site = Site::start("-n 1024", "person_checks = 2\nreply_seconds = 600").await;
    let (url, ann, card) = (&site.url, &site.people[0], site.propose(1).await);
    ann.confirm(&card).await;
    site.assert_all_accepted(&card).await;
    let at = |path: &str| format!("{url}/{path}");
    let cookie = |reply: &Reply| reply.header("set-cookie").split(';').next().unwrap().to_owned();
    let post = async |path: &str, cookie: &str, page: &Reply, token: &str| {
        let form = [("token", token), ("csrf", hidden(page, "csrf").unwrap())];
        send(client().post(at(path)).header("cookie", cookie).form(&form)).await
    };
    let page = send(client().get(at("sign-in"))).await;
    let session = cookie(&post("sign-in", &cookie(&page), &page, &ann.person).await);
    let page = send(client().get(at("connection")).header("cookie", &session)).await;
    let route = format!("POST /v1/{}/verify", card.replace("cards", "actions"));
    site.application.is_whoami_slow.store(true, Ordering::Relaxed);

    let mut verifications = site.repeat(&head(url, &route, &ann.person, 0), 3).await;

    assert_eq!(verifications.join_next().await.unwrap().unwrap(), "429 person_checks");
    let connecting = post("connection", &session, &page, "credential-of-ann").await;
    assert!(connecting.status == 429 && connecting.text.contains("person_checks"));
    site.until_stalled(1).await;
    site.application.slow_reads.close();
    assert_eq!(verifications.join_all().await, ["200"; 2]);
}

#[tokio::test]
async fn with_too_few_descriptors_the_gateway_says_so_and_does_not_serve() {
    let folder = files(&Application::new().serve().await);

    let output = serving(&folder, "-n 64").output().await.unwrap();

    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(log.contains("only 64 files") && log.contains("512"), "{log}");
}

#[tokio::test]
async fn a_low_soft_limit_is_raised() {
    let site = Site::start("-Sn 256", "connections = 512\nopen_calls = 256\nstreams = 128").await;

    let mut held = Vec::new();
    for _ in 0..400 {
        held.push(Raw::open(&site.url, "").await);
    }

    assert!(metric(&site.url, "open_connections").await > 400);
    assert!(!site.log().contains("lowered"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_gateway_that_is_out_of_descriptors_is_not_ready_until_it_has_some() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let site = Site::start("-n 1024", "").await;
    let process = Pid::from_raw(site.gateway.id().unwrap().try_into().unwrap());
    let limit = |soft| {
        let limit = Rlimit { current: Some(soft), maximum: Some(1024) };
        prlimit(process, Resource::Nofile, limit).unwrap()
    };
    let mut probe = Raw::open(&site.url, "").await;
    let mut readiness = async || {
        probe.send(&HEALTH.replace("healthz", "readyz")).await;
        probe.reply().await
    };
    site.until_ready().await;
    // The reply shows that the gateway has accepted this connection.
    assert!(!readiness().await.is_empty());

    limit(3);
    let reply = readiness().await;
    limit(1024);

    assert!(summary(&reply) == "503" && reply.contains("\nout_of_descriptors:"), "{reply}");
    site.until_ready().await;
}

/// The command that serves `folder` under `ulimit` with these arguments, and logs to its `log`.
fn serving(folder: &Folder, ulimit: &str) -> Command {
    let mut command = Command::new("sh");
    let script = format!(r#"ulimit {ulimit} && exec "$0" "$@" 2> log"#);
    command.args(["-c", &script, env!("CARGO_BIN_EXE_countersign")]).args(SERVE);
    command.current_dir(folder.path()).env_clear().stdout(Stdio::piped()).kill_on_drop(true);
    command
}

/// A gateway in a process of its own, with four people.
struct Site {
    gateway: Child,
    url: String,
    people: Vec<Remote>,
    application: Arc<Application>,
    folder: Folder,
}

impl Site {
    /// Starts it under `ulimit` with these arguments, and with these lines in `[limits]`.
    async fn start(ulimit: &str, limits: &str) -> Self {
        let application = Application::new();
        let more = format!("public_url = 'http://127.0.0.1'\n[limits]\n{limits}");
        let folder = files(&application.serve().await).and("countersign.toml", &more);
        let setup = folder.builder().unwrap().open().await.unwrap();
        let mut users = Vec::new();
        for name in ["ann", "bob", "cat", "dan"] {
            users.push(User::add(&setup, name, &format!("credential-of-{name}")).await);
        }
        setup.shutdown().await;

        let (gateway, url) = serve(serving(&folder, ulimit)).await;
        let people =
            users.iter().map(|it| Remote::new(&url, &it.assistant_token, &it.person_token));
        Self { gateway, people: people.collect(), url, application, folder }
    }

    /// The path of a card of Ann's, for the `number`th set of notes.
    async fn propose(&self, number: usize) -> String {
        let ids = Vec::from_iter((1..=RECORDS).map(|id| (number * RECORDS + id).to_string()));
        self.people[0].propose(json!({"process": "finish", "ids": ids})).await.unwrap()
    }

    /// Asserts that the probes answer, and that Ann can sign in, open `card` and have it run. Each
    /// request needs a new connection.
    async fn assert_serves(&self, card: &str) {
        let at = |path: &str| format!("{}/{path}", self.url);
        assert_eq!(send(client().get(at("healthz"))).await.text, "ok\n");
        self.until_ready().await;
        let cookie =
            |reply: &Reply| reply.header("set-cookie").split(';').next().unwrap().to_owned();
        let post = async |path: &str, cookie: &str, page: &Reply, field: (&str, &str)| {
            let mut form = vec![field, ("csrf", hidden(page, "csrf").unwrap())];
            form.extend(crate::pages::ticked(page).into_iter().map(|name| (name, "on")));
            let reply = send(client().post(at(path)).header("cookie", cookie).form(&form)).await;
            assert_eq!(reply.status, 303, "{reply:?}");
            reply
        };
        let page = send(client().get(at("sign-in"))).await;
        let token = ("token", self.people[0].person.as_str());
        let session = cookie(&post("sign-in", &cookie(&page), &page, token).await);
        let page = send(client().get(at(card)).header("cookie", &session)).await;
        let digest = ("digest", hidden(&page, "digest").unwrap());
        post(&format!("{card}/confirm"), &session, &page, digest).await;
        self.assert_all_accepted(card).await;
    }

    async fn until_ready(&self) {
        let probe = || send(client().get(format!("{}/readyz", self.url)));
        eventually(async || (probe().await.text == "ok\n").then_some(())).await;
    }

    /// A request in which `person` confirms a new card of theirs, for the note `id`.
    async fn confirmation_by(&self, person: &Remote, id: usize) -> String {
        let card = person.propose(json!({"process": "finish", "ids": [id.to_string()]})).await;
        self.confirmation(person, &card.unwrap()).await
    }

    async fn confirmation(&self, person: &Remote, card: &str) -> String {
        let body = json!({"digest": person.get(card).await["digest"]}).to_string();
        head(&self.url, &format!("POST /v1/{card}/confirm"), &person.person, body.len()) + &body
    }

    async fn answer(&self, request: &str) -> String {
        summary(&Raw::open(&self.url, request).await.reply().await)
    }

    /// Sends `request` so many `times`, each on a connection of its own.
    async fn repeat(&self, request: &str, times: usize) -> JoinSet<String> {
        let mut answers = JoinSet::new();
        for _ in 0..times {
            let mut client = Raw::open(&self.url, request).await;
            answers.spawn(async move { summary(&client.reply().await) });
        }
        answers
    }

    async fn until_stalled(&self, count: usize) {
        let stalled = || self.application.stalled.load(Ordering::Relaxed);
        eventually(async || (stalled() == count).then_some(())).await;
    }

    async fn assert_all_accepted(&self, card: &str) {
        let ann = &self.people[0];
        ann.wait_for(card, "finished").await;
        let card = ann.get(card).await;
        let records = card["records"].as_array().unwrap().iter();
        let outcomes = records.map(|it| json!([it["receipt"], it["verification"]]));
        assert_eq!(Vec::from_iter(outcomes), vec![json!(["accepted", "verified"]); RECORDS]);
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}

/// Holds up the write to note 1 until it gets a permit, and slow reads until they are closed.
struct Application {
    first_write: Semaphore,
    slow_reads: Semaphore,
    /// Lists of hooks always are.
    is_whoami_slow: AtomicBool,
    slow_notes: Mutex<Range<usize>>,
    /// How many slow reads have arrived.
    stalled: AtomicUsize,
    written: Mutex<Vec<usize>>,
}

impl Application {
    fn new() -> Arc<Self> {
        let [first_write, slow_reads] = [0, 0].map(Semaphore::new);
        let (is_whoami_slow, slow_notes, stalled, written) = Default::default();
        Arc::new(Self { first_write, slow_reads, is_whoami_slow, slow_notes, stalled, written })
    }

    async fn serve(self: &Arc<Self>) -> String {
        let me = async |State(this): State<Arc<Self>>, headers: HeaderMap| {
            if this.is_whoami_slow.load(Ordering::Relaxed) {
                drop(Self::stall(State(this)).await);
            }
            let name = headers["authorization"].to_str().unwrap().rsplit('-').next().unwrap();
            Json(json!({"id": name, "login": name, "company": {"id": "acme"}}))
        };
        let folders = ["a", "b", "c", "d"]
            .map(|it| json!({"slug": it, "name": it, "address": "https://notes.example/a"}));
        let notes = ([("x-total-count", "1")], Json(json!([note(1)])));
        let routes = Router::new()
            .route("/api/me", get(me))
            .route("/api/notes", get(notes))
            .route("/api/notes/{id}", get(Self::read).patch(Self::write))
            .route("/api/folders", get(Json(json!(folders))))
            .route("/api/folders/{folder}/hooks", get(Self::stall))
            .route("/api/hooks", get(Self::stall));
        stand_in(routes.with_state(Arc::clone(self))).await
    }

    async fn read(State(this): State<Arc<Self>>, Path(id): Path<usize>) -> Json<Value> {
        if this.slow_notes.lock().unwrap().contains(&id) {
            drop(Self::stall(State(Arc::clone(&this))).await);
        }
        let state = if this.written().contains(&id) { "done" } else { "open" };
        Json(note_with(id, json!({"state": state})))
    }

    async fn write(State(this): State<Arc<Self>>, Path(id): Path<usize>) -> Json<Value> {
        this.written.lock().unwrap().push(id);
        if id == 1 {
            drop(this.first_write.acquire().await);
        }
        Self::read(State(this), Path(id)).await
    }

    async fn stall(State(this): State<Arc<Self>>) -> Json<Value> {
        this.stalled.fetch_add(1, Ordering::Relaxed);
        drop(this.slow_reads.acquire().await);
        Json(json!([]))
    }

    fn written(&self) -> Vec<usize> {
        self.written.lock().unwrap().clone()
    }
}
