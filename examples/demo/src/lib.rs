//! A small shop's back office, a gateway in front of it, and a tour of the two.
//!
//! The gateway reaches the [`Shop`] as it would any application: over HTTP, through the `rest`
//! connector, set up by the TOML files beside this crate's manifest. `runs` adds a process with
//! several screens and a durable job, in Rust.

mod chat;
mod desk;
mod files;
mod runs;
mod scene;
mod shop;
mod tour;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use countersign_gateway::{Config, Gateway, Server, Tokens, tooling};
use reqwest::redirect;
use secrecy::SecretString;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::chat::Chat;
pub use self::desk::{Desk, Reply};
use self::files::Files;
use self::runs::WithRuns;
pub use self::scene::{Exchange, Scene};
pub use self::shop::{Received, Shop, Staff};
pub use self::tour::{INTRODUCTION, propose_a_refund, tour};

/// The shop and its gateway, both on loopback. Their files are removed when this is dropped.
#[derive(Debug)]
pub struct Demo {
    shop: Shop,
    chat: Chat,
    gateway: Serving,
    /// In the order of [`Staff::ALL`]: their tokens, and one for an investigation.
    tokens: Vec<(Tokens, SecretString)>,
    http: reqwest::Client,
    files: Files,
}

/// Why the demo could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A reply was not what the tour says of it.
    #[error("expected {claim}, but got {found}")]
    Untrue {
        /// What the tour was about to say.
        claim: &'static str,
        /// What happened.
        found: String,
    },
    /// The gateway's port is taken, or not ours to take.
    #[error("cannot listen on port {0}")]
    Listen(u16, #[source] io::Error),
    /// The temporary folder or a socket failed.
    #[error("the demo cannot set itself up")]
    Io(#[from] io::Error),
    /// The gateway did not open, or did not take a person.
    #[error(transparent)]
    Gateway(#[from] countersign_gateway::Error),
    /// A request to the gateway failed.
    #[error(transparent)]
    Http(#[from] reqwest::Error),
}

impl Demo {
    /// Opens the shop, serves a gateway on `port` (0 takes any free one), and adds all the staff.
    pub async fn start(port: u16) -> Result<Self, Error> {
        let (shop, chat) = (Shop::open().await?, Chat::open().await?);
        let files = Files::write(shop.url(), chat.url())?;
        let (serving, gateway) = Serving::start(&files, port).await?;
        let mut tokens = Vec::new();
        for staff in Staff::ALL {
            let own = gateway.add_person(staff.name(), staff.token().into()).await?;
            tokens
                .push((own, gateway.issue_token(staff.name(), "research", "investigation").await?));
        }
        let http = reqwest::Client::builder().no_proxy().build()?;
        Ok(Self { shop, chat, gateway: serving, tokens, http, files })
    }

    /// The application behind the gateway.
    pub fn shop(&self) -> &Shop {
        &self.shop
    }

    /// Where the gateway sends its notices.
    pub fn chat(&self) -> &Chat {
        &self.chat
    }

    /// The gateway's address, without a trailing slash.
    pub fn url(&self) -> &str {
        &self.gateway.url
    }

    /// The page that lists a person's cards.
    pub fn cards_url(&self) -> &str {
        &self.gateway.cards_url
    }

    /// Where `staff` and their assistant reach the gateway.
    pub fn desk(&self, staff: Staff) -> Desk<'_> {
        let (tokens, investigation) = &self.tokens[staff as usize];
        Desk { demo: self, staff, tokens, investigation }
    }

    /// Lets running cards finish, then stops both servers and removes their files.
    pub async fn stop(self) -> Result<(), Error> {
        Ok(self.gateway.stop().await?)
    }

    /// Starts the gateway again, with one more policy: an endless loop.
    async fn with_runaway_policy(self) -> Result<Self, Error> {
        self.gateway.stop().await?;
        self.files.add_runaway_policy()?;
        let (gateway, _) = Serving::start(&self.files, 0).await?;
        Ok(Self { gateway, ..self })
    }
}

/// A gateway's server, which stops when this is dropped.
#[derive(Debug)]
struct Serving {
    url: String,
    cards_url: String,
    stop: DropGuard,
    task: JoinHandle<io::Result<()>>,
}

impl Serving {
    async fn start(files: &Files, port: u16) -> Result<(Self, Gateway), Error> {
        let address = (Ipv4Addr::LOCALHOST, port);
        let server = Server::bind(address).await.map_err(|cause| Error::Listen(port, cause))?;
        let config = Config::load(files.config()).map_err(countersign_gateway::Error::from)?;
        // Nobody has signed the demo, whatever keys the environment trusts.
        let config = config.before_signing();
        let rest = tooling::connector(&config)?;
        let http = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        let http = http.timeout(Duration::from_secs(15)).pool_max_idle_per_host(0).build()?;
        let builder = Gateway::builder(config).application(Arc::new(WithRuns { rest, http }));
        let gateway = builder.state(files.state()).open().await?;
        server.link(&gateway);

        let url = server.url().as_str().trim_end_matches('/').to_owned();
        let cards_url = format!("{}cards", gateway.public_url());
        let stop = CancellationToken::new();
        let task = tokio::spawn(server.serve(gateway.clone(), stop.clone().cancelled_owned()));
        Ok((Self { url, cards_url, stop: stop.drop_guard(), task }, gateway))
    }

    async fn stop(self) -> io::Result<()> {
        drop(self.stop);
        self.task.await?
    }
}
