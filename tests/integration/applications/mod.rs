//! One gateway in front of two REST applications, `git` and `wiki`, which differ only in their data.

mod audit_commands;
mod commands;
mod diffing;
mod loading;
pub mod mock;
mod outages;
mod pages;
mod people;
mod policies;
mod reviewing;
mod routing;
mod upgrading;

use std::sync::Arc;

use countersign_core::switch::{Switch, SwitchKind};
use countersign_gateway::{Code, Error, Gateway, GatewayBuilder};
use countersign_review::{OpenOperator, Operator};
use serde_json::{Value, json};

use self::mock::Mock;
use crate::postgres::texts;
use crate::rig::{Folder, TestClock, User};

const CONFIG: &str = "countersign.toml";

const WHOAMI: &str = "[whoami]\nget = '/me'\nid = 'id'\nname = 'login'\nroles = 'roles[]'";

const STANDARD: &str = r#"reviewed = ["close_tasks", "rename_task"]
writable = ["task"]
fields.task = { title = "show", state = "show", notes = "show" }
"#;

/// The two applications, and the files of a gateway that has not been opened.
pub struct Site {
    /// Ann is 1 here, Bob 2 and Cy 3.
    pub git: Mock,
    /// Bob is 1 here, Ann 2 and Cy 3, so a matching id is another person.
    pub wiki: Mock,
    /// `countersign.toml`, and `connector.toml` and `standard.toml` under `git/` and `wiki/`.
    pub folder: Folder,
    pub clock: Arc<TestClock>,
}

impl Site {
    pub async fn new() -> Self {
        Self::with_wiki_accounts(&["bob", "ann", "cy"]).await
    }

    /// With `account = "shared"` for the wiki, which takes no credential.
    pub async fn with_shared_wiki() -> Self {
        Self::with_wiki_accounts(&[]).await
    }

    async fn with_wiki_accounts(accounts: &[&'static str]) -> Self {
        let git = Mock::start("git", &["ann", "bob", "cy"]).await;
        let (wiki, folder) = (Mock::start("wiki", accounts).await, Folder::empty());
        folder.write("countersign.toml", tables(&git) + &tables(&wiki));
        for mock in [&git, &wiki] {
            let whoami = if mock.state().accounts.is_empty() { "" } else { WHOAMI };
            let connector = [include_str!("connector.toml"), whoami].join("\n");
            folder.write(&format!("{}/connector.toml", mock.name), connector);
            folder.write(&format!("{}/standard.toml", mock.name), STANDARD);
        }
        Self { git, wiki, folder, clock: Arc::default() }
    }

    /// With `text` added to the end of `countersign.toml`.
    pub fn and(self, text: &str) -> Self {
        self.folder.append("countersign.toml", text);
        self
    }

    pub fn builder(&self) -> Result<GatewayBuilder, Error> {
        Ok(self.folder.builder()?.clock(self.clock.clone()))
    }

    /// A gateway with the files as they are now.
    pub async fn open(&self) -> Result<Gateway, Error> {
        self.builder()?.open().await
    }

    /// The operator of the application called `name`, as in another process.
    pub async fn operator_of(&self, name: &str) -> Operator {
        self.builder().unwrap().of_application(name).unwrap().operator().await.unwrap()
    }

    /// Every entry of the audit log.
    pub fn entries(&self) -> Vec<Value> {
        let all = texts(&self.folder.database_url(), "SELECT entry FROM audit ORDER BY seq");
        all.iter().map(|entry| entry.parse().unwrap()).collect()
    }

    /// Opens a gateway, adds Ann and Bob, and connects both to both applications.
    pub async fn start(self) -> Pair {
        let gateway = self.open().await.unwrap_or_else(|error| panic!("{error}"));
        let (ann, bob) =
            (User::add(&gateway, "ann", "").await, User::add(&gateway, "bob", "").await);
        for mock in [&self.git, &self.wiki] {
            if !mock.state().accounts.is_empty() {
                connect(&gateway, "ann", mock).await;
                connect(&gateway, "bob", mock).await;
            }
            mock.upstream.take();
        }
        Pair { site: self, gateway, ann, bob }
    }
}

/// A [`Site`] with its gateway and two people.
pub struct Pair {
    pub site: Site,
    pub gateway: Gateway,
    pub ann: User,
    pub bob: User,
}

impl std::ops::Deref for Pair {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Pair {
    pub async fn start() -> Self {
        Site::new().await.start().await
    }

    /// Stops the gateway, and starts it again with the files as they are now.
    pub async fn restart(&mut self) {
        self.gateway.shutdown().await;
        self.gateway = self.open().await.unwrap_or_else(|error| panic!("{error}"));
        self.ann = self.ann.on(&self.gateway).await;
        self.bob = self.bob.on(&self.gateway).await;
    }
}

/// Links `person` to their own account in `mock`.
pub async fn connect(gateway: &Gateway, person: &str, mock: &Mock) {
    gateway.connect_person(person, mock.name, mock.credential_of(person).into()).await.unwrap();
}

/// The arguments of a `run_process` that closes the task `id` in `application`.
pub fn close(application: &str, id: &str) -> Value {
    json!({"process": format!("{application}__close_tasks"), "ids": [id]})
}

/// How `user`'s read of git's tasks fails, and then of the wiki's.
async fn reads(user: &User) -> [Option<Code>; 2] {
    let read = async |tool| user.call(tool, json!({})).await.code();
    [read("git__list_tasks").await, read("wiki__list_tasks").await]
}

/// How `user`'s proposal to close task 3 fails in git, and then in the wiki.
async fn proposals(user: &User) -> [Option<Code>; 2] {
    let propose = async |name| user.call("run_process", close(name, "3")).await.code();
    [propose("git").await, propose("wiki").await]
}

fn ids(list: &Value) -> Vec<&str> {
    list["rows"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()).collect()
}

/// The start of a `countersign.toml` whose provider claims roles. Nobody signs in at `issuer`.
fn sign_in(issuer: &Mock) -> String {
    format!(
        "public_url = 'https://gateway.example'\n[sign_in]\nissuer = '{}'\nclient_id = 'pages'\n\
         claims = {{ person = 'sub', roles = 'groups' }}\n",
        issuer.upstream.url
    )
}

fn task_tools() -> Switch {
    Switch { kind: SwitchKind::Tools, name: "task".into(), tenant: None }
}

/// What `countersign.toml` says of `mock`.
fn tables(mock: &Mock) -> String {
    let (name, url) = (mock.name, &mock.upstream.url);
    let account = if mock.state().accounts.is_empty() { "account = 'shared'\n" } else { "" };
    format!(
        "[applications.{name}]\nconnector = '{name}/connector.toml'\nurl = '{url}'\n{account}\
         switches.tools_on = ['task']\n\n\
         [[policy]]\napplication = '{name}'\nbuiltin = 'standard'\nsettings = '{name}/standard.toml'\n\n"
    )
}
