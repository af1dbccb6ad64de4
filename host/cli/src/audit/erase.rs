//! `countersign audit erase`

use countersign_review::Erasure;

use crate::exit::Exit;
use crate::output::{self, Progress, count};
use crate::setup::Log;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("whose").required(true))]
pub struct Args {
    /// The record with this id
    #[arg(long, value_name = "ID", group = "whose")]
    record: Option<String>,
    /// That record's entity [default: the only one under which the log has that id]
    #[arg(long, value_name = "NAME", conflicts_with = "person")]
    entity: Option<String>,
    /// That record's application, among several [default: the only one that has it in the log]
    #[arg(long, value_name = "NAME", conflicts_with = "person")]
    application: Option<String>,
    /// The person with this name or id
    #[arg(long, value_name = "NAME", group = "whose")]
    person: Option<String>,
    /// Count what would be erased, and erase nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    setup: Log,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(
    Args { record, entity, application, person, dry_run, setup, json }: Args,
) -> anyhow::Result<Exit> {
    let whose = match record {
        Some(id) => Erasure::Record { id, entity, application },
        None => Erasure::Person(person.unwrap_or_default()),
    };
    let operator = setup.existing().await?;
    let erased = operator.erase(whose, dry_run, &Progress::of("entries").report()).await?;
    operator.close().await;
    if json {
        output::json(&erased)?;
    } else {
        let (entries, cards) =
            (count(erased.entries, "entry", "entries"), count(erased.cards, "card", "cards"));
        let did = if dry_run { "Would erase" } else { "Erased" };
        output::line(format!("{did} the evidence of {entries}, and {cards}."))?;
        if erased.conversation_items > 0 {
            let items = count(erased.conversation_items, "item", "items");
            output::line(format!("{did} {items} of conversations: questions, plans or results."))?;
        }
        for place in &erased.not_searched {
            output::line(format!("Not searched: {place}."))?;
        }
        for card in &erased.open_cards {
            output::line(format!(
                "Card {card} is still open, and stays. Erase again once it has closed."
            ))?;
        }
    }
    Ok(if erased.open_cards.is_empty() { Exit::Fine } else { Exit::Denied })
}
