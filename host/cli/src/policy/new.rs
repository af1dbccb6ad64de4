//! `countersign policy new`

use std::path::PathBuf;

use countersign_toolchain::{Language, create_policy};
use serde_json::json;

use crate::exit::Exit;
use crate::output;
use crate::setup::quoted;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make. The policy takes its name
    name: PathBuf,
    /// What to write it in
    #[arg(long, value_enum, default_value = "rust")]
    lang: Lang,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Lang {
    Rust,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "py")]
    Python,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let language = match args.lang {
        Lang::Rust => Language::Rust,
        Lang::Js => Language::JavaScript,
        Lang::Python => Language::Python,
    };
    let files = create_policy(&args.name, language)?;
    if args.json {
        output::json(&json!({"files": serde_json::to_value(files)?}))?;
        return Ok(Exit::Fine);
    }
    output::line(format!("Made a policy in {language}:"))?;
    files.iter().try_for_each(|file| output::line(format!("  {}", file.display())))?;
    output::line("Next:")?;
    for verb in ["build", "test"] {
        output::line(format!("  countersign policy {verb} {}", quoted(&args.name)))?;
    }
    Ok(Exit::Fine)
}
