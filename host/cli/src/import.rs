//! `countersign import`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use countersign_import::{Draft, Fate, Part};
use serde_json::json;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Draft a connector from Swagger 2.0, OpenAPI 3.0 or 3.1, in JSON or YAML
    ///
    /// The draft offers nothing until you switch it on, and nothing is fetched.
    Openapi(Openapi),
}

#[derive(clap::Args)]
pub struct Openapi {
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

pub fn run(Verb::Openapi(args): Verb) -> anyhow::Result<Exit> {
    let Openapi { file, tags, paths, out, json } = args;
    let draft = Draft::from_openapi(&file, &Part { tags, paths })?;
    if let Some(folder) = &out {
        save(&draft, folder)?;
    }
    let printed = match (json, &out) {
        (true, _) => writeln!(io::stdout(), "{}", json!({"operations": draft.operations})),
        (false, None) => {
            let next =
                "With --out DIR, the policy's settings and countersign.toml are written too.";
            writeln!(io::stderr(), "{}\n{next}", tally(&draft))
                .and(io::stdout().write_all(draft.connector.as_bytes()))
        }
        (false, Some(folder)) => writeln!(
            io::stdout(),
            "\
{}

Next, in {}:
  1. countersign.toml: give the application's address, and list entities in `tools_on`.
  2. connector.toml:   read the guesses of [application], [whoami] and those entities.
  3. standard.toml:    whitelist their fields.
  4. Run `countersign check`.",
            tally(&draft),
            folder.display()
        ),
    };
    match printed {
        // A long draft is often piped to a pager.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Fine),
    }
}

/// Writes all three files, or leaves the folder as it was.
fn save(draft: &Draft, folder: &Path) -> anyhow::Result<()> {
    let files = [
        (folder.join("connector.toml"), &draft.connector),
        (folder.join("standard.toml"), &draft.settings),
        (folder.join("countersign.toml"), &draft.configuration),
    ];
    for (path, _) in &files {
        let is_free = path.symlink_metadata().is_err();
        ensure!(is_free, "{} is already there; nothing was written", path.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut made = Vec::new();
    let written = files.iter().try_for_each(|(path, text)| {
        let written = File::create_new(path).and_then(|mut file| {
            made.push(path);
            file.write_all(text.as_bytes())
        });
        written.with_context(|| format!("cannot write {}", path.display()))
    });
    written.inspect_err(|_| made.into_iter().for_each(|path| drop(fs::remove_file(path))))
}

fn tally(draft: &Draft) -> String {
    let count = |is: fn(&Fate) -> bool| draft.operations.iter().filter(|it| is(&it.fate)).count();
    let drafted = count(|fate| matches!(fate, Fate::Name(_)));
    let skipped = count(|fate| matches!(fate, Fate::Skipped(_)));
    let mut tally = format!("Drafted {drafted} of {} operations.", drafted + skipped);
    if skipped > 0 {
        tally += " The connector's last lines say why the rest were skipped.";
    }
    match count(|fate| matches!(fate, Fate::NotChosen)) {
        0 => tally,
        others => format!("{tally} Another {others} were not chosen."),
    }
}
