//! The test double for a scenario's application. It records each request it receives.

mod canned;
mod connected;
mod memory;

use std::sync::{Arc, Mutex};

use countersign_connectors as connectors;
use countersign_core::catalog::Catalog;
use countersign_core::policy::Facts;
use countersign_core::sync::lock;
use countersign_engine::Error;
use countersign_engine::connector::{Application, Identity};
use countersign_engine::facts::ClaimSource;
use countersign_files::ConfigError;
use countersign_mcp_connector::{McpFile, is_mcp};
use indexmap::IndexMap;
use url::Url;

use self::canned::Canned;
use self::connected::Connected;
use self::memory::Memory;
use super::format::PersonTable;
use super::format::backend::Backend;
use super::request::Request;
use super::scenario::Scenario;

/// A fixed base URL for links, so that scenarios can assert on them. Nothing is sent there.
const LINKS: &str = "https://application.example/";

pub(super) struct Double {
    pub(super) application: Arc<dyn Application>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) desk: Arc<RequestRecorder>,
    pub(super) memory: Option<Arc<Memory>>,
    pub(super) canned: Option<Canned>,
}

impl Double {
    pub(super) async fn start(scenario: &Scenario) -> Result<Self, Error> {
        let people = Mutex::new(scenario.people.clone());
        let desk = Arc::new(RequestRecorder { people, received: Mutex::default() });
        match &scenario.backend {
            Backend::Memory(declared) => {
                let memory = Arc::new(Memory::new(Arc::clone(declared), Arc::clone(&desk)));
                let (application, catalog) = (memory.clone(), Arc::clone(&declared.catalog));
                Ok(Self { application, catalog, desk, memory: Some(memory), canned: None })
            }
            Backend::Connector { file, replies } => {
                let canned = Canned::start(replies.clone(), Arc::clone(&desk)).await;
                let canned = canned.map_err(|it| Error::Invalid(format!("cannot listen: {it}")))?;
                let parse =
                    |url: &str| Url::parse(url).map_err(|it| Error::Invalid(it.to_string()));
                let (url, links) = (parse(&format!("http://{}/", canned.address))?, parse(LINKS)?);
                let (connector, catalog) = if is_mcp(file)? {
                    let file = McpFile::read(file)?;
                    let server = canned.serving(file.pinned());
                    file.served_by(server, url.into(), Some(&links))?
                } else {
                    connectors::load(file, &url.into(), &links, &scenario.limits)?
                };
                let catalog = catalog.ok_or_else(|| {
                    ConfigError::new(
                        file.path(),
                        "only a `rest` or an `mcp` connector runs on canned replies",
                    )
                    .with_help(Some("declare the entities and processes in the scenario"))
                })?;
                let application = Arc::new(Connected { connector, desk: Arc::clone(&desk) });
                Ok(Self { application, catalog, desk, memory: None, canned: Some(canned) })
            }
        }
    }
}

/// Records requests, and maps credentials to the scenario's people.
#[derive(Debug)]
pub(super) struct RequestRecorder {
    people: Mutex<IndexMap<String, PersonTable>>,
    received: Mutex<Vec<Request>>,
}

impl ClaimSource for RequestRecorder {
    fn claims_of(&self, id: &str) -> Facts {
        let people = lock(&self.people);
        let theirs = people.iter().find(|&(name, it)| it.id.as_ref().unwrap_or(name) == id);
        theirs.map(|(_, person)| person.facts()).unwrap_or_default()
    }
}

impl RequestRecorder {
    /// The application credential of the `index`th person. None is a substring of another.
    pub(super) fn credential(index: usize) -> String {
        format!("scenario-person-{index}-credential")
    }

    /// The requests since the last call.
    pub(super) fn take(&self) -> Vec<Request> {
        std::mem::take(&mut lock(&self.received))
    }

    pub(super) fn set_facts(&self, name: &str, mut new: PersonTable) {
        if let Some(person) = lock(&self.people).get_mut(name) {
            new.id = person.id.take();
            *person = new;
        }
    }

    /// The person whose credential appears in `text`.
    fn holder(&self, text: &str) -> Option<(String, PersonTable)> {
        let people = lock(&self.people);
        let index = (0..people.len()).find(|&index| text.contains(&Self::credential(index)))?;
        people.get_index(index).map(|(name, person)| (name.clone(), person.clone()))
    }

    /// The identity for `credential`. `None` if it is unknown or left to the connector's whoami.
    fn identity(&self, credential: &str) -> Option<Identity> {
        let (name, person) = self.holder(credential).filter(|(_, person)| !person.whoami)?;
        Some(Identity::new(person.id.as_ref().unwrap_or(&name), &name, person.facts()))
    }

    fn receive(&self, request: Request) {
        lock(&self.received).push(request);
    }
}
