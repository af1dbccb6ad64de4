//! `countersign demo`

use std::io::{self, Write};

use countersign_demo::{Chat, Demo, Error, INTRODUCTION, Staff, propose_a_refund, tour};
use serde_json::{Map, Value, json};

use crate::exit::{self, Exit};
use crate::serve::DEFAULT_ADDRESS;
use crate::{logs, signals};

#[derive(clap::Args)]
pub struct Args {
    /// Stay up with a card waiting, for a browser and an MCP client of your own
    #[arg(long)]
    serve: bool,
    /// The gateway's port; 0 takes any free one
    #[arg(long, value_name = "N", requires = "serve", default_value_t = DEFAULT_ADDRESS.port())]
    port: u16,
    /// Print one line of JSON: the tour with its whole replies, or the addresses and tokens
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    // The tour triggers a fault on purpose and explains it itself, so logging is off.
    logs::start(if args.serve { "warn,countersign=info" } else { "off" });
    // Handle signals, so that the demo's temporary folder is removed on exit.
    let stop = signals::stop()?;
    if args.serve {
        let demo = Demo::start(args.port).await?;
        announce(&demo, args.json).await?;
        tokio::select! {
            () = print_notices(demo.chat()) => {}
            () = stop => {}
        }
        demo.stop().await?;
        Ok(Exit::Fine)
    } else {
        tokio::select! {
            played = play(args.json) => played.map(|()| Exit::Fine).or_else(if_untrue),
            () = stop => anyhow::bail!("the tour was interrupted"),
        }
    }
}

/// Reports a failed tour assertion as a failed test rather than a usage error.
fn if_untrue(error: anyhow::Error) -> anyhow::Result<Exit> {
    let Some(Error::Untrue { .. }) = error.downcast_ref() else { return Err(error) };
    exit::report(&error);
    Ok(Exit::Denied)
}

async fn play(json: bool) -> anyhow::Result<()> {
    let say = |text: &str| if json { Ok(()) } else { writeln!(io::stdout(), "{text}") };
    say(INTRODUCTION)?;
    let mut scenes = Vec::new();
    tour(|scene| {
        say(&format!("\n{}. {scene}", scenes.len() + 1))?;
        scenes.push(scene);
        anyhow::Ok(())
    })
    .await?;
    say("\nNext: `countersign demo --serve` stays up for your own browser and assistant.")?;
    if json {
        writeln!(io::stdout(), "{}", json!({"scenes": scenes}))?;
    }
    Ok(())
}

async fn announce(demo: &Demo, json: bool) -> anyhow::Result<()> {
    let proposal = propose_a_refund(demo.desk(Staff::Support)).await?;
    let card_url = format!("{}/{}", demo.cards_url(), proposal.card()?);
    let text =
        if json { for_programs(demo, &card_url).to_string() } else { for_people(demo, &card_url) };
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// On standard error, since with `--json` standard output is one line.
async fn print_notices(chat: &Chat) {
    let mut index = 0;
    while let Some(text) = chat.message(index).await {
        // A closed terminal is no reason to stop serving.
        let _ = writeln!(io::stderr(), "Chat: {text}");
        index += 1;
    }
}

fn for_programs(demo: &Demo, card_url: &str) -> Value {
    let person = |staff: Staff| {
        let desk = demo.desk(staff);
        let facts = json!({
            "tenant": staff.tenant(),
            "role": staff.role(),
            "assistant_token": desk.assistant_token(),
            "investigation_token": desk.investigation_token(),
            "person_token": desk.person_token(),
        });
        (staff.name().to_owned(), facts)
    };
    let url = demo.url();
    json!({
        "url": url,
        "mcp_url": format!("{url}/mcp"),
        "cards_url": demo.cards_url(),
        "card_url": card_url,
        "shop_url": demo.shop().url(),
        "people": Map::from_iter(Staff::ALL.map(person)),
    })
}

fn for_people(demo: &Demo, card_url: &str) -> String {
    let row = |staff: Staff| {
        let (desk, name) = (demo.desk(staff), staff.name());
        format!(
            "  {name} ({} at {})\n    sign in:       {}\n    assistant:     {}\n    investigation: {}",
            staff.role(),
            staff.tenant(),
            desk.person_token(),
            desk.assistant_token(),
            desk.investigation_token(),
        )
    };
    let (url, shop, people) = (demo.url(), demo.shop().url(), Staff::ALL.map(row).join("\n"));
    let support = demo.desk(Staff::Support);
    let (token, cards) = (support.assistant_token(), demo.cards_url());
    format!(
        "\
The demo is up. Ctrl-C stops it, and nothing is kept.

  Cards: {cards}
  MCP:   {url}/mcp
  Shop:  {shop}

A refund is waiting for `support` to sign in and answer:
  {card_url}

Tokens. Never give an assistant one that signs in.
{people}

Connect an MCP client as support's assistant. For Claude Code:
  claude mcp add --transport http shop {url}/mcp --header \"Authorization: Bearer {token}\"
For a client that starts a command:
  COUNTERSIGN_URL={url} COUNTERSIGN_TOKEN={token} countersign serve --stdio

Then ask it to refund 249.00 of the espresso machine (`finance` must approve), to exchange the kettle
(two cards), or to send its invoice (a job that waits for you). Notices appear below."
    )
}
