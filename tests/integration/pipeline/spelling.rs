//! A rule about an id binds however the id is spelt.

use std::sync::Arc;

use async_trait::async_trait;
use countersign_gateway::application::*;
use countersign_gateway::card::Receipt;
use countersign_gateway::conversation::{Authoriser, Denial, Invocation};
use countersign_gateway::{Application, Code, GatewayBuilder, Refusal};
use rstest::rstest;
use secrecy::SecretString;
use serde_json::{Value, json};

use super::beside_standard;
use super::judging::refusing;
use crate::desk::Desk;
use crate::rig::{Folder, Rig, User};
use crate::upstream::{Reply, Upstream};

type Answer<T> = Result<T, Refusal>;

/// The desk, which reads an id as a number, takes `old` for ticket 1, and has a tool whose id is
/// called `number`. It refuses to read or change ticket 4, and quotes it.
struct Lenient(Arc<Desk>);

#[async_trait]
impl Application for Lenient {
    async fn catalog(&self, by: &Caller) -> Answer<Arc<Catalog>> {
        let catalog = self.0.catalog(by).await?;
        let mut tool = ReadTool::new("show_ticket", "Shows a ticket.", "ticket");
        tool.parameters = vec![Parameter::new(Input::new("number", Kind::TEXT).required())];
        let mut pinned = ReadTool::new("pinned_ticket", "Shows a pinned ticket.", "ticket");
        pinned.parameters =
            vec![Parameter::new(Input::new("id", Kind::Choice(vec!["old".into()])))];
        let tools = catalog.tools().cloned().chain([tool, pinned]).collect();
        let (entities, processes) = (catalog.entities().cloned(), catalog.processes().cloned());
        Ok(Arc::new(Catalog::new(entities.collect(), tools, processes.collect())))
    }

    async fn read(
        &self,
        by: &Caller,
        _: &ReadTool,
        it: &Arguments,
        of: &Wanted,
    ) -> Answer<Reading> {
        let id = it.as_map().values().find_map(Value::as_str).unwrap();
        match self.fetch(by, "ticket", id, of).await? {
            Fetched::Found(record) if record.id == "4" => Err(locked(&record)),
            Fetched::Found(record) => Ok(Reading::One(record)),
            _ => Err(Refusal::new(Code::NotFound, "There is none.")),
        }
    }

    async fn fetch(&self, by: &Caller, entity: &str, id: &str, of: &Wanted) -> Answer<Fetched> {
        let number = if id == "old" { 1 } else { id.parse().unwrap_or(0) };
        self.0.fetch(by, entity, &number.to_string(), of).await
    }

    fn address(&self) -> &str {
        self.0.address()
    }

    async fn whoami(&self, credential: &SecretString) -> Answer<Identity> {
        self.0.whoami(credential).await
    }

    async fn find(
        &self,
        _: &Caller,
        _: &Process,
        _: &Arguments,
        _: &Wanted,
    ) -> Answer<Vec<Record>> {
        unreachable!()
    }

    async fn plan(
        &self,
        by: &Caller,
        process: &Process,
        inputs: &Arguments,
        records: &[Record],
    ) -> Answer<Vec<Step>> {
        if let Some(record) = records.iter().find(|record| record.id == "4") {
            return Err(locked(record));
        }
        self.0.plan(by, process, inputs, records).await
    }

    async fn execute(&self, by: &Caller, approved: Approved) -> Receipt {
        self.0.execute(by, approved).await
    }
}

fn locked(record: &Record) -> Refusal {
    let [title, email] = ["title", "email"].map(|field| record.get(field).as_str().unwrap());
    let refusal = Refusal::new(Code::ApplicationRefused, "The desk refused.");
    refusal.with("reason", format!("{title} is locked by {email}"))
}

pub(crate) async fn lenient(
    rig: &Rig,
    host: impl FnOnce(GatewayBuilder) -> GatewayBuilder,
) -> User {
    let builder = rig.folder.builder().unwrap().application(Arc::new(Lenient(rig.desk.clone())));
    rig.ann.on(&host(builder).open().await.unwrap()).await
}

#[tokio::test]
async fn the_record_that_a_rust_application_answers_with_is_the_one_that_is_judged() {
    let rig = Rig::with(beside_standard(refusing("1"))).await;
    let ann = lenient(&rig, |builder| builder).await;
    for (tool, arguments) in [
        ("read_ticket", json!({"id": "1"})),
        ("read_ticket", json!({"id": "001"})),
        ("read_ticket", json!({"id": "old"})),
        ("show_ticket", json!({"number": "+1"})),
        ("run_process", json!({"process": "close_tickets", "ids": ["2", "01"]})),
    ] {
        let result = ann.call(tool, arguments.clone()).await;
        assert_eq!(result.code(), Some(Code::PolicyRefused), "{arguments}");
    }
    assert_eq!(ann.data("read_ticket", json!({"id": "002"})).await["id"], "2");
    assert!(rig.desk.written().is_empty());
}

#[tokio::test]
async fn an_argument_that_cannot_hold_the_records_id_is_not_taken_for_it() {
    let rig = Rig::start().await;
    let ann = lenient(&rig, |builder| builder).await;
    assert_eq!(ann.data("pinned_ticket", json!({"id": "old"})).await["id"], "1");
}

struct NotTicketOne;

#[async_trait]
impl Authoriser for NotTicketOne {
    async fn authorise(&self, invocation: &Invocation) -> Result<(), Denial> {
        let names_it = json!(invocation.arguments).to_string().contains(r#""1""#);
        if names_it { Err("it names ticket 1".into()) } else { Ok(()) }
    }
}

#[tokio::test]
async fn a_hosts_authoriser_judges_the_true_spelling_too() {
    let rig = Rig::start().await;
    let ann = lenient(&rig, |builder| builder.authoriser(Arc::new(NotTicketOne))).await;
    let close = |ids: [&str; 2]| json!({"process": "close_tickets", "ids": ids});

    let read = ann.call("read_ticket", json!({"id": "01"})).await;
    let proposal = ann.call("run_process", close(["02", "01"])).await;

    assert_eq!([read.code(), proposal.code()], [Some(Code::NotAuthorised); 2]);
    ann.confirm(&ann.propose(close(["02", "03"])).await).await;
    assert_eq!(rig.desk.written_ids(), [2, 3]);
}

const CONNECTOR: &str = r#"
whoami = { get = "/api/me", id = "id", name = "login" }

[entities.team]
id = "{team}"
key.team = "slug"
url = "/{team}"
get = "/teams/{team}"
fields.name = "name"

[entities.board]
parent = "team"
id = "{team}/{board}"
key.board = "id"
url = "/{team}/{board}"
get = "/teams/{team}/boards/{board}"
fields.name = "name"

[entities.order]
id = "{store}/{id}"
key = { store = { given = true }, id = "id" }
url = "/{store}/{id}"
get = "/stores/{store}/orders/{id}"
fields.name = "name"
list = [{ get = "/stores/{store}/orders" }]

[tools]
read_team = { description = "Reads a team.", read = "team" }
read_board = { description = "Reads a board.", read = "board" }
read_order = { description = "Reads an order.", read = "order" }
list_orders = { description = "Lists orders.", list = "order" }

[processes.refund]
entity = "order"
takes = "many"
watched = ["name"]
request = "POST /stores/{store}/orders/{id}/refunds"

[processes.invite]
takes = "none"
inputs.team = { id_of = "team", required = true }
request = "POST /teams/{team.team}/invitations"
"#;

/// A REST application that ignores case and leading zeros, behind a policy that refuses `text`.
async fn shop(connector: &str, text: &str) -> (Upstream, User, Folder) {
    let upstream = crate::rest::application().await;
    let row = json!({"id": 7, "slug": "acme", "name": "Seven"});
    for name in ["acme", "ACME", "former", "5", "005", "5.0"] {
        for path in ["teams/*", "teams/*/boards/7", "stores/*/orders/7", "stores/*/orders/007"] {
            upstream.on(&format!("GET /{}", path.replace('*', name)), Reply::json(row.clone()));
        }
        upstream.on(&format!("GET /stores/{name}/orders"), Reply::json(json!([row])));
    }
    let config = format!(
        "application = {{ connector = 'connector.toml', url = '{}' }}\n\
         switches.tools_on = ['team', 'board', 'order']\n\
         policy = [{{ file = 'all.wasm' }}, {{ file = 'rule.wasm' }}]",
        upstream.url
    );
    let folder = Folder::empty().with("countersign.toml", config).with("connector.toml", connector);
    let folder = folder.with("all.wasm", crate::guests::allow_everything());
    let folder = folder.with("rule.wasm", refusing(text));
    let gateway = folder.builder().unwrap().open().await.unwrap();
    let ann = User::add(&gateway, "ann", "credential-of-ann").await;
    (upstream, ann, folder)
}

#[rstest]
#[case::case("acme", "read_team", json!({"id": "ACME"}))]
#[case::renamed("acme", "read_team", json!({"id": "former"}))]
#[case::in_an_input("acme", "run_process", json!({"process": "invite", "inputs": {"team": "ACME"}}))]
#[case::parents_part("acme/7", "read_board", json!({"id": "former/7"}))]
#[case::own_part("acme/7", "read_order", json!({"id": "acme/007"}))]
#[case::given_part("acme/7", "read_order", json!({"id": "ACME/7"}))]
#[case::given_filter("acme", "list_orders", json!({"store": "ACME"}))]
#[case::given_in_ids("acme/7", "run_process", json!({"process": "refund", "ids": ["ACME/7"]}))]
#[tokio::test]
async fn a_rule_on_an_id_binds_every_kind_of_key_part(
    #[case] id: &str,
    #[case] tool: &str,
    #[case] arguments: Value,
) {
    let (upstream, ann, _folder) = shop(CONNECTOR, id).await;
    assert_eq!(ann.call(tool, arguments.clone()).await.code(), Some(Code::PolicyRefused));
    assert!(upstream.take().iter().all(|request| request.line.starts_with("GET ")));

    let (_upstream, ann, _folder) = shop(CONNECTOR, "another").await;
    ann.data(tool, arguments).await;
}

#[rstest]
#[case("5", &["005", "+5", "5.0", " 5", "%35"])]
#[case("0b6f-0011", &["{0B6F-0011}", "urn:uuid:0b6f-0011"])]
#[case("group/shop", &["group/SHOP"])]
#[tokio::test]
async fn a_part_that_no_reply_spells_is_judged_in_its_plain_spelling_too(
    #[case] plain: &str,
    #[case] others: &[&str],
) {
    let (upstream, ann, _folder) = shop(CONNECTOR, plain).await;
    let connector = CONNECTOR.replace(r#"}, id = "id" }"#, "}, id = { type = 'integer' } }");
    let (by_id, reader, _folder) = shop(&connector, &format!("{plain}/7")).await;
    for store in others {
        let list = ann.call("list_orders", json!({"store": store})).await;
        let read = reader.call("read_order", json!({"id": format!("{store}/7")})).await;
        assert_eq!([read.code(), list.code()], [Some(Code::PolicyRefused); 2], "{store}");
        assert!(read.text().contains("plain spelling"), "{}", read.text());
    }
    assert!(upstream.take().iter().chain(&by_id.take()).all(|it| it.line == "GET /api/me"));
}

#[rstest]
#[tokio::test]
async fn a_text_id_that_looks_like_a_number_is_sent_as_it_is(#[values("005", "5.0")] store: &str) {
    let (upstream, ann, _folder) = shop(CONNECTOR, "another").await;
    let (id, line) = (format!("{store}/7"), format!("POST /stores/{store}/orders/7/refunds"));
    upstream.on(&line, Reply::empty(204));
    assert_eq!(ann.data("list_orders", json!({"store": store})).await["rows"][0]["id"], id);
    assert_eq!(ann.data("read_order", json!({"id": id})).await["id"], id);
    ann.confirm(&ann.propose(json!({"process": "refund", "ids": [id]})).await).await;
    assert_eq!(upstream.take().iter().filter(|request| request.line == line).count(), 1);
}

#[tokio::test]
async fn a_part_that_a_reply_or_a_pattern_spells_is_judged_only_as_it_is() {
    let padded = CONNECTOR.replace("given = true", "given = true, pattern = '[0-9]{3}'");
    let (_upstream, ann, _folder) = shop(&padded, "5/7").await;
    assert_eq!(ann.data("read_order", json!({"id": "005/7"})).await["id"], "005/7");

    let (_upstream, ann, _folder) = shop(CONNECTOR, "acme/AB-1").await;
    let read = ann.call("read_order", json!({"id": "ACME/AB-1"})).await;
    assert_eq!(read.code(), Some(Code::PolicyRefused));
}

#[tokio::test]
async fn a_rule_on_a_search_binds_a_filter_that_has_another_key_too() {
    let connector = CONNECTOR
        .replace("list = [", "filters.name = { equals = 'name' }\nlist = [")
        .replace(r#"list = "order""#, "list = 'order', filters = ['store']")
        .replace(r#"takes = "many""#, "takes = 'many'\nfilters = ['store', 'name']");
    let (upstream, ann, _folder) = shop(&connector, "acme").await;
    let refund = |store| json!({"process": "refund", "filter": {"store": store, "name": "Seven"}});
    assert_eq!(ann.call("run_process", refund("acme")).await.code(), Some(Code::PolicyRefused));
    assert!(upstream.take().iter().all(|request| request.line == "GET /api/me"));
    ann.propose(refund("5")).await;
}

#[tokio::test]
async fn two_ids_that_may_be_one_record_get_no_card() {
    let (_upstream, ann, _folder) = shop(CONNECTOR, "another").await;
    let twice = json!({"process": "refund", "ids": ["acme/7", "ACME/7"]});
    assert_eq!(ann.call("run_process", twice).await.code(), Some(Code::InvalidValue));
    assert!(ann.person.cards().await.unwrap().is_empty());
}
