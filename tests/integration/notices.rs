//! Notices, as a receiver gets them. The end-to-end tests check a webhook's signature.

use countersign_gateway::{Config, Gateway};
use miette::{GraphicalReportHandler, GraphicalTheme};
use rstest::rstest;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::cards::leaving_out::{confirm_without, record};
use crate::conversation::talkative;
use crate::desk::Mishap;
use crate::pipeline::{close_sales, edit};
use crate::rig::{Folder, Rig, User, eventually};
use crate::state::execute;
use crate::upstream::{Reply, Request, Upstream};

const HOOK: &str = "POST /hook/SECRET-PATH";

/// A gateway whose notices go to a stand-in for Slack.
pub struct Notified {
    pub rig: Rig,
    pub receiver: Upstream,
    delivering: JoinSet<()>,
}

impl Notified {
    /// Nothing is delivered until [`Notified::deliver`]. `more` goes in `[notify]`.
    pub async fn with(folder: Folder, more: &str) -> Self {
        let receiver = Upstream::start().await;
        receiver.on(HOOK, Reply::empty(200));
        let url = format!("{}/hook/SECRET-PATH", receiver.url);
        let table = format!("[notify]\nformat = 'slack'\nurl = '{url}'\n{more}");
        let rig = Rig::with(folder.and("countersign.toml", &table)).await;
        Self { rig, receiver, delivering: JoinSet::new() }
    }

    async fn start() -> Self {
        let mut notified = Self::with(talkative(""), "").await;
        notified.deliver();
        notified
    }

    pub fn deliver(&mut self) {
        self.deliver_from(self.rig.gateway.clone());
    }

    fn deliver_from(&mut self, gateway: Gateway) {
        self.delivering.spawn(async move { match gateway.maintain().await {} });
    }

    /// All requests since the last call, once there are at least `count`.
    async fn requests(&self, count: usize) -> Vec<Request> {
        let all = std::sync::Mutex::new(Vec::new());
        eventually(async || {
            let mut all = all.lock().unwrap();
            all.extend(self.receiver.take());
            (all.len() >= count).then(|| all.clone())
        })
        .await
    }

    /// Likewise their texts, sorted and without their links.
    pub async fn texts(&self, count: usize) -> Vec<String> {
        let requests = self.requests(count).await;
        let mut texts: Vec<_> =
            requests.iter().map(|it| text(it).rsplit_once(" <").unwrap().0.to_owned()).collect();
        texts.sort();
        texts
    }

    async fn until_counted(&self, outcome: &str, count: usize) {
        let line = format!("countersign_notices_total{{outcome=\"{outcome}\"}} {count}\n");
        eventually(async || self.rig.gateway.metrics().contains(&line).then_some(())).await;
    }

    pub async fn backlog(&self) -> Value {
        json!(self.rig.operator().await.notices().await.unwrap())
    }
}

fn text(request: &Request) -> String {
    request.body.parse::<Value>().unwrap()["text"].as_str().unwrap().to_owned()
}

async fn ask(user: &User, question: &str) -> String {
    let result = user.call("ask_user", json!({"question": question})).await;
    result.head()["question"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_person_is_told_that_a_card_waits_and_how_it_ended() {
    let notified = Notified::start().await;
    let Rig { ann, desk, clock, .. } = &notified.rig;

    let card = ann.propose(close_sales()).await;
    ann.propose(close_sales()).await;
    let waits = format!("For ann: A card (3 records) waits for you. <{}|Open>", card.url);
    assert_eq!(Vec::from_iter(notified.requests(1).await.iter().map(text)), [waits]);
    confirm_without(ann, &card, record("1")).await;
    assert_eq!(notified.texts(1).await, ["For ann: A card (2 records) is partly done."]);

    desk.state().mishaps.insert(1, Mishap::Refuses("No.".into()));
    for ending in ["ran, and changed nothing", "was rejected", "was withdrawn", "has expired"] {
        let card = ann.propose(edit(r#"{"title": "A model's text"}"#)).await;
        assert_eq!(notified.texts(1).await, ["For ann: A card (1 record) waits for you."]);
        match ending {
            "was rejected" => drop(ann.person.reject(&card.id).await),
            "was withdrawn" => drop(ann.data("withdraw_card", json!({"card": card.id})).await),
            "has expired" => clock.advance(901),
            _ => drop(ann.confirm(&card).await),
        }
        assert_eq!(notified.texts(1).await, [format!("For ann: A card (1 record) {ending}.")]);
    }
}

#[tokio::test]
async fn a_question_is_announced_without_its_text_and_expires_unwatched() {
    let notified = Notified::start().await;
    let Rig { ann, bob, clock, .. } = &notified.rig;
    let (id, _) = (ask(ann, "Which one?").await, ask(bob, "Which two?").await);
    let waits = ["ann", "bob"].map(|name| format!("For {name}: A question waits for your answer."));
    assert_eq!(notified.texts(2).await, waits);

    ann.person.answer(&id, Some("This one")).await.unwrap();
    clock.advance(24 * 3600);

    assert_eq!(
        notified.texts(2).await,
        ["For ann: A question was answered.", "For bob: A question has expired."]
    );
}

#[rstest]
#[case::error(Reply::empty(500), "the receiver answered 500")]
#[case::redirect(Reply::redirect(307, "/elsewhere"), "the receiver answered 307")]
#[case::hang_up(Reply::HangUp, "connection")]
#[tokio::test]
async fn a_notice_outlasts_a_restart_and_is_sent_again_with_its_id(
    #[case] reply: Reply,
    #[case] error: &str,
) {
    let mut notified = Notified::with(Folder::standard(), "").await;
    notified.receiver.on(HOOK, reply);
    notified.rig.ann.propose(close_sales()).await;
    notified.deliver();
    notified.until_counted("failed", 1).await;
    let backlog = notified.backlog().await;
    assert_eq!(backlog["undelivered"], 1);
    assert!(backlog["error"].as_str().unwrap().contains(error), "{backlog}");
    assert!(!notified.rig.folder.state_holds("SECRET-PATH"));
    assert!(notified.rig.gateway.metrics().contains("countersign_undelivered_notices 1\n"));

    notified.delivering.shutdown().await;
    notified.rig.restart().await;
    notified.receiver.on(HOOK, Reply::empty(204));
    notified.rig.clock.advance(5);
    notified.deliver();

    notified.until_counted("delivered", 1).await;
    let [first, second] = &notified.receiver.take()[..] else { panic!("not two attempts") };
    let essence = |it: &Request| [&it.line, &it.headers["webhook-id"], &it.body].map(String::clone);
    assert_eq!(essence(first), essence(second));
    assert_eq!(notified.backlog().await, json!({"undelivered": 0, "dropped": 0, "error": null}));
}

#[tokio::test]
async fn a_notice_is_given_up_after_a_day_and_the_next_one_goes_out() {
    let notified = Notified::start().await;
    notified.receiver.on(HOOK, Reply::empty(410));
    notified.rig.ann.propose(close_sales()).await;
    notified.until_counted("failed", 1).await;

    notified.rig.clock.advance(24 * 3600);

    notified.until_counted("dropped", 1).await;
    notified.until_counted("failed", 2).await;
    assert!(text(&notified.receiver.take()[2]).contains("has expired"));
    assert_eq!(notified.backlog().await["dropped"], 1);
}

#[tokio::test]
async fn a_receiver_that_stalls_delays_no_card_and_nobody_elses_notice() {
    let notified = Notified::start().await;
    let Rig { ann, bob, desk, .. } = &notified.rig;
    notified.receiver.handle(HOOK, |request| match text(request).starts_with("For ann") {
        true => Reply::Stall,
        false => Reply::empty(200),
    });
    let card = ann.propose(close_sales()).await;
    notified.requests(1).await;

    ann.confirm(&card).await;
    bob.propose(edit(r#"{"title": "New"}"#)).await;

    assert_eq!(desk.written_ids(), [1, 2, 3]);
    assert_eq!(notified.texts(1).await, ["For bob: A card (1 record) waits for you."]);
}

#[tokio::test]
async fn replicas_deliver_each_notice_once() {
    let mut notified = Notified::with(Folder::standard(), "").await;
    for title in 0..8 {
        notified.rig.ann.propose(edit(&format!(r#"{{"title": "{title}"}}"#))).await;
    }

    for _ in 0..3 {
        let replica = notified.rig.replica().await.unwrap();
        notified.deliver_from(replica);
    }

    let operator = notified.rig.operator().await;
    eventually(async || (operator.notices().await.unwrap().undelivered == 0).then_some(())).await;
    let mut texts = Vec::from_iter(notified.receiver.take().iter().map(text));
    assert_eq!(texts.len(), 8);
    texts.sort();
    texts.dedup();
    assert_eq!(texts.len(), 8);
}

#[tokio::test]
async fn an_assistant_cannot_flood_its_person_and_what_waits_is_still_told() {
    let mut notified = Notified::with(talkative(""), "per_hour = 1").await;
    notified.deliver();
    let Rig { ann, bob, clock, .. } = &notified.rig;
    let propose = async |title: u32| ann.propose(edit(&format!(r#"{{"title": "{title}"}}"#))).await;
    propose(0).await;
    notified.until_counted("delivered", 1).await;
    notified.receiver.take();
    clock.advance(3000);
    assert_eq!(ann.person.cards().await.unwrap().len(), 0);

    for title in 1..=20 {
        let card = propose(title).await;
        if title > 3 {
            ann.data("withdraw_card", json!({"card": card.id})).await;
        }
    }
    ask(ann, "Now?").await;
    bob.propose(close_sales()).await;

    assert_eq!(
        notified.texts(2).await,
        [
            "For ann: A question waits for your answer.",
            "For bob: A card (3 records) waits for you."
        ]
    );
    notified.until_counted("delivered", 3).await;
    assert_eq!(notified.backlog().await["undelivered"], 4);
    clock.advance(600);
    assert_eq!(
        notified.texts(1).await,
        ["For ann: 3 cards wait for you. Since the last notice: 1 expired."]
    );
}

#[tokio::test]
async fn the_outbox_is_bounded_while_nothing_is_delivered() {
    let notified = Notified::with(Folder::standard(), "").await;
    let endings = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
        INSERT INTO outbox SELECT 'c' || i, 'card', '1', 'ended', '[]', 1, 'expired', i, NULL FROM n";
    execute(&notified.rig.folder, endings).await;

    notified.rig.ann.propose(close_sales()).await;

    assert_eq!(notified.backlog().await["undelivered"], 201);
}

#[tokio::test]
async fn a_damaged_row_is_told_in_a_summary_and_nothing_is_kept_without_notify() {
    let mut notified = Notified::with(Folder::standard(), "").await;
    notified.rig.ann.propose(close_sales()).await;
    execute(&notified.rig.folder, "UPDATE outbox SET processes = '['").await;
    notified.deliver();
    assert_eq!(notified.texts(1).await, ["For ann: 1 card waits for you."]);

    let silent = Rig::start().await;
    silent.ann.confirm(&silent.ann.propose(close_sales()).await).await;
    assert_eq!(silent.operator().await.notices().await.unwrap().undelivered, 0);
}

const CONNECTOR: &str = r#"
whoami = { get = "/me", id = "id", name = "name" }
entities.ticket = { url = "/t/{id}", get = "/t/{id}", fields.title = "title" }
[processes.close_tickets]
label = "Close <!channel> & tidy “ß”\nX-Evil: 1"
entity = "ticket"
takes = "many"
request = "POST /t/{id}/close"
"#;

fn labelled() -> Folder {
    let application = "[application]\nconnector = 'connector.toml'\nurl = 'http://127.0.0.1:9'";
    Folder::standard().and("countersign.toml", application).with("connector.toml", CONNECTOR)
}

#[tokio::test]
async fn slack_gets_the_connector_files_label_as_text_and_mentions_the_person() {
    let mut notified = Notified::with(labelled(), "people.1 = 'U024BE7LH'").await;
    notified.deliver();

    notified.rig.ann.propose(close_sales()).await;

    let label = "Close &lt;!channel&gt; &amp; tidy “ß”⟨U+000A⟩X-Evil: 1";
    assert_eq!(
        notified.texts(1).await,
        [format!("For <@U024BE7LH>: “{label}” (3 records) waits for you.")]
    );
}

#[tokio::test]
async fn ntfy_gets_a_token_and_each_persons_own_topic() {
    // Cargo sets this variable, and a test cannot set one.
    let mut notified = Notified::with(labelled(), "").await;
    notified.rig.folder.replace("countersign.toml", "'slack'", "'ntfy'\npeople.2 = 'robert'");
    notified.rig.folder.append("countersign.toml", "secret_env = 'CARGO_MANIFEST_DIR'");
    notified.rig.folder.replace("countersign.toml", "hook/SECRET-PATH", "cards-{person}");
    notified.rig.restart().await;
    notified.deliver();

    for (user, line) in
        [(&notified.rig.ann, "POST /cards-1"), (&notified.rig.bob, "POST /cards-robert")]
    {
        let card = user.propose(close_sales()).await;

        let request = notified.requests(1).await.remove(0);
        let token = format!("Bearer {}", std::env::var("CARGO_MANIFEST_DIR").unwrap());
        assert_eq!([&request.line, &request.headers["click"]], [line, &card.url]);
        assert_eq!(
            (&request.headers["authorization"], request.headers.get("x-evil")),
            (&token, None)
        );
        assert!(request.body.contains("“Close <!channel> & tidy “ß”"), "{request:?}");
    }
}

#[rstest]
#[case("format = 'slack'", 1, "exactly one of `url` and `url_env`")]
#[case("url = 'https://h.example/SECRET-PATH'", 1, "give `secret_env`")]
#[case("url = 'https://h.example/SECRET-PATH'\nformat = 'ntfy'", 1, "an access token")]
#[case("url = 'https://h.example/SECRET-PATH'\nformat = 'teams'", 3, "unknown variant")]
#[case("url = 'h.example/SECRET-PATH'\nformat = 'slack'", 2, "starts with http")]
#[case("url = 'https://h.example/SECRET-PATH\nformat = 'slack'", 2, "string")]
#[case("url = 'https://h.example/SECRET-PATH/{name}'\nformat = 'slack'", 2, "placeholder")]
#[case("url_env = 'https://h.example/SECRET-PATH'\nformat = 'slack'", 2, "not its value")]
#[case("url_env = 'NO_SUCH_VARIABLE'\nformat = 'slack'", 2, "NO_SUCH_VARIABLE is not set")]
#[case("url = 'https://h.example/SECRET-PATH'\nsecret_env = 'NO_SUCH_VARIABLE'", 3, "is not set")]
#[case("url = 'https://h.example/SECRET-PATH'\nsecret_env = 'CARGO_MANIFEST_DIR'", 3, "base64")]
#[case("url = 'https://h.example/SECRET-PATH'\nper_hour = 0", 3, "at least 1")]
#[case("url = 'https://h.example/'\nformat = 'slack'\npeople.1 = '<!here>'", 4, "letters")]
#[tokio::test]
async fn bad_settings_stop_the_start_with_their_line_and_without_the_address(
    #[case] table: &str,
    #[case] line: usize,
    #[case] words: &str,
) {
    let folder = Folder::empty();
    let path = folder.path().join("countersign.toml");
    std::fs::write(&path, format!("[notify]\n{table}\n")).unwrap();
    let open = async {
        let builder = Gateway::builder(Config::load(&path)?).state(folder.state());
        builder.sandbox(crate::rig::sandbox()).application(crate::desk::Desk::new()).open().await
    };

    let error = open.await.unwrap_err();

    let (message, mut shown) = (error.to_string(), String::new());
    let handler = GraphicalReportHandler::new_themed(GraphicalTheme::none());
    handler.render_report(&mut shown, &error).unwrap();
    assert!(message.contains(&format!("toml:{line}: ")) && message.contains(words), "{message}");
    assert!(shown.contains(" | ") && !shown.contains("SECRET-PATH"), "{shown}");
}
