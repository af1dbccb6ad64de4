//! `countersign audit`: the log.

mod accept_rollback;
mod erase;
mod export;
mod list;
mod monitor;
mod prune;
mod replay;
mod show;
mod verify;

use countersign_review::Selection;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List entries: who saw or changed what, and under which policies
    List(list::Args),
    /// Tell one card's whole story, with its values. The look is logged
    Show(show::Args),
    /// Check the chain, and print its head
    Verify(verify::Args),
    /// Accept that the store was restored from a backup or lost entries, so that `verify` passes
    AcceptRollback(accept_rollback::Args),
    /// Compute recorded decisions again, or under a candidate policy, and list those that differ
    Replay(replay::Args),
    /// Report where monitored policies would have decided otherwise
    Monitor(monitor::Args),
    /// Erase the values kept about a record or a person, and leave the chain whole
    Erase(erase::Args),
    /// Print the chain as JSON lines, which `audit verify --file` checks
    Export(export::Args),
    /// Delete the oldest entries and their closed cards, and leave a chain that can be checked
    Prune(prune::Args),
}

pub async fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::List(args) => list::run(args).await,
        Verb::Show(args) => show::run(args).await,
        Verb::Verify(args) => verify::run(args).await,
        Verb::AcceptRollback(args) => accept_rollback::run(args).await,
        Verb::Replay(args) => replay::run(args).await,
        Verb::Monitor(args) => monitor::run(args).await,
        Verb::Erase(args) => erase::run(args).await,
        Verb::Export(args) => export::run(args).await,
        Verb::Prune(args) => prune::run(args).await,
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Which entries")]
struct Filter {
    /// Those of this application, among several
    #[arg(long, value_name = "NAME")]
    application: Option<String>,
    /// Those that returned, showed, wrote or created the record with this id, or refused a change to it
    #[arg(long, value_name = "ID")]
    record: Option<String>,
    /// Those that did so for a record of this entity
    #[arg(long, value_name = "NAME")]
    entity: Option<String>,
    /// Those of the person with this name or id
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
    /// Those of this tenant
    #[arg(long)]
    tenant: Option<String>,
    /// Those about this process
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// Those about this card
    #[arg(long, value_name = "ID")]
    card: Option<String>,
    /// From this time on: 2030-01-31 (UTC), 2030-01-31T09:00:00+01:00, or an age such as 30d
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

impl From<Filter> for Selection {
    fn from(
        Filter { application, record, entity, person, tenant, process, card, since, until }: Filter,
    ) -> Self {
        Self { application, record, entity, person, tenant, process, card, since, until }
    }
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    // A time of day without an offset is refused rather than guessed.
    let day = || {
        text.parse::<civil::Date>()
            .ok()
            .filter(|day| day.to_string() == text)?
            .to_zoned_datetime(TimeZone::UTC)
            .ok()
    };
    let age = || {
        Timestamp::now()
            .to_zoned_datetime(TimeZone::UTC)
            .checked_sub(text.parse::<Span>().ok()?.abs())
            .ok()
    };
    let time = text.parse().ok().or_else(|| Some(day().or_else(age)?.timestamp()));
    time.ok_or(
        "give a day (2030-01-31), a time with its offset (2030-01-31T09:00:00Z) or an age (30d)",
    )
}
