//! `countersign import openapi`

use std::io::{self, Write};
use std::path::PathBuf;

use countersign_import::{Draft, Fate, Part, vouch_marker};
use serde_json::json;

use super::{AMONG_SEVERAL, finish, save};
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// The document
    file: PathBuf,
    /// Only the operations with this tag; can be repeated
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Only the operations at or beneath this path, as the document spells it; can be repeated
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// Write the connector, the policy's settings and countersign.toml into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print what became of each operation as one line of JSON, in place of the connector
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let Args { file, tags, paths, out, json } = args;
    let draft = Draft::from_openapi(&file, &Part { tags, paths })?;
    if let Some(folder) = &out {
        save(folder, [&draft.connector, &draft.settings, &draft.configuration])?;
    }
    let printed = match (json, &out) {
        (true, _) => writeln!(io::stdout(), "{}", json!({"operations": draft.operations})),
        (false, None) => {
            let place =
                "write the policy's settings and countersign.toml too, with --out DIR. Then";
            writeln!(io::stderr(), "{}\n\nNext, {place}:\n{}", tally(&draft), next_steps(&draft))
                .and(io::stdout().write_all(draft.connector.as_bytes()))
        }
        (false, Some(folder)) => {
            let (tally, steps) = (tally(&draft), next_steps(&draft));
            writeln!(
                io::stdout(),
                "{tally}\n\nNext, in {}:\n{steps}\n{AMONG_SEVERAL}",
                folder.display()
            )
        }
    };
    finish(printed)
}

fn next_steps(draft: &Draft) -> String {
    let mut steps = vec![
        "countersign.toml: give the application's `url`, and list entities in `tools_on`.".into(),
    ];
    if !draft.has_whoami {
        steps.push(
            "The document has no route that says whose a credential is. If the application has one,
     add [whoami] to connector.toml. If not, choose the `account` in countersign.toml."
                .into(),
        );
    }
    steps.push(
        "connector.toml: check `credential`, and each `guess` and `review` in what you use.".into(),
    );
    let first_off = draft.operations.iter().find_map(|it| match &it.fate {
        Fate::Name(tool) if it.off => Some(vouch_marker(tool)),
        _ => None,
    });
    steps.extend(first_off.map(|marker| {
        format!(
            "Lists that are read by POST are off. If one only reads, delete its marker, as in:
       sed -i.bak 's/^{marker}//' connector.toml"
        )
    }));
    steps.extend(
        [
            "standard.toml: whitelist fields. For a change, uncomment its process and its entity.",
            "Run `countersign check`, `countersign person add NAME` and
     `countersign check --person NAME`, which tries the reads. Then `countersign serve`.",
        ]
        .map(String::from),
    );
    let numbered = steps.iter().zip(1..).map(|(step, number)| format!("  {number}. {step}"));
    numbered.collect::<Vec<_>>().join("\n")
}

fn tally(draft: &Draft) -> String {
    let count = |is: fn(&Fate) -> bool| draft.operations.iter().filter(|it| is(&it.fate)).count();
    let drafted = count(|fate| matches!(fate, Fate::Name(_)));
    let skipped = count(|fate| matches!(fate, Fate::Skipped(_)));
    let mut tally = format!("Drafted {drafted} of {} operations.", drafted + skipped);
    match draft.operations.iter().filter(|it| it.off).count() {
        0 => {}
        off => tally += &format!(" Reads by POST, switched off: {off}."),
    }
    if skipped > 0 {
        tally += " The connector's last lines say why the rest were skipped.";
    }
    match count(|fate| matches!(fate, Fate::NotChosen)) {
        0 => tally,
        others => format!("{tally} Another {others} were not chosen."),
    }
}
