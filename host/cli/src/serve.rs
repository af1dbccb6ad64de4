//! `countersign serve`

use std::env;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::Context;
use countersign_gateway::{Relay, Server};
use serde_json::json;

use crate::exit::Exit;
use crate::setup::{Setup, TrustedKeys};
use crate::{logs, signals};

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8740);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    keys: TrustedKeys,
    /// The port; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = DEFAULT_ADDRESS.port())]
    port: u16,
    /// The address to listen on
    #[arg(long, value_name = "H", default_value_t = DEFAULT_ADDRESS.ip().to_string())]
    host: String,
    /// Print the addresses as one line of JSON
    #[arg(long)]
    json: bool,
    /// The form of the log on stderr
    #[arg(long, value_name = "FORM", env = "COUNTERSIGN_LOG_FORMAT", default_value = "text")]
    log_format: logs::Format,
    /// Relay MCP on stdin and stdout to the gateway at COUNTERSIGN_URL, with the assistant's token
    /// from COUNTERSIGN_TOKEN. Opens no configuration and no state
    #[arg(long, conflicts_with_all = ["port", "host", "json", "trust"])]
    stdio: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    logs::start_as(args.log_format, "warn,countersign=info");
    if args.stdio { relay().await } else { listen(args).await }.map(|()| Exit::Fine)
}

async fn listen(Args { setup, keys, host, port, json, .. }: Args) -> anyhow::Result<()> {
    let builder = keys.apply(setup.for_its_application()?)?;
    let server = Server::bind((host.as_str(), port)).await;
    let is_starved = matches!(&server, Err(error) if error.kind() == io::ErrorKind::QuotaExceeded);
    let server = server.with_context(|| match is_starved {
        true => "cannot serve".into(),
        false => format!("cannot listen on {host}, port {port} (choose with --host and --port)"),
    })?;
    let gateway = builder.open().await?;
    server.link(&gateway);
    // Listen for signals before printing the address, since its reader may signal at once.
    let stop = signals::stop()?;
    // A failed reload has been logged, and has changed nothing.
    let reloads = signals::on_hang_up(async || drop(gateway.reload().await))?;

    let addresses = [server.url(), gateway.api_url(), gateway.public_url()];
    let [url, api, pages] = addresses.each_ref().map(|url| url.as_str().trim_end_matches('/'));
    let (mcp, cards) = (format!("{api}/mcp"), format!("{pages}/cards"));
    if json {
        writeln!(io::stdout(), "{}", json!({"url": url, "mcp_url": mcp, "cards_url": cards}))?;
    } else {
        writeln!(io::stdout(), "Serving at {url}\n  MCP:   {mcp}\n  Cards: {cards}")?;
    }
    tokio::select! {
        served = server.serve(gateway.clone(), stop) => served.context("the server stopped"),
        never = gateway.watch() => match never {},
        never = reloads => match never {},
    }
}

async fn relay() -> anyhow::Result<()> {
    let address = variable("COUNTERSIGN_URL", "the address that `countersign serve` printed")?;
    let token = variable("COUNTERSIGN_TOKEN", "the assistant's token")?;
    let stop = signals::stop()?;
    let relayed = async { Relay::connect(&address, token.into()).await?.serve_stdio().await };
    tokio::select! {
        relayed = relayed => Ok(relayed?),
        () = stop => Ok(()),
    }
}

fn variable(name: &str, meaning: &str) -> anyhow::Result<String> {
    let value = env::var(name).ok().filter(|value| !value.trim().is_empty());
    value.with_context(|| format!("{name} is not set; `serve --stdio` needs {meaning} there"))
}
