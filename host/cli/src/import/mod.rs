//! `countersign import`

mod mcp;
mod openapi;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, ensure};

use crate::exit::Exit;

const FILES: [&str; 3] = ["connector.toml", "standard.toml", "countersign.toml"];

const AMONG_SEVERAL: &str = "
To add it to a gateway of several applications, copy [application] there as [applications.NAME],
with [switches] beneath it, and [[policy]] with `application = \"NAME\"`. Correct their paths.";

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Draft a connector from Swagger 2.0, OpenAPI 3.0 or 3.1, in JSON or YAML
    ///
    /// The draft offers nothing until you switch it on, and nothing is fetched.
    Openapi(openapi::Args),
    /// Draft a connector from an MCP server's tools
    ///
    /// The server is asked for its list of tools, and none is called. The draft offers nothing
    /// until you switch it on.
    Mcp(mcp::Args),
}

pub fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::Openapi(args) => openapi::run(args),
        Verb::Mcp(args) => crate::block_on(mcp::run(args)),
    }
}

fn ensure_free(folder: &Path) -> anyhow::Result<()> {
    FILES.map(|name| folder.join(name)).iter().try_for_each(|path| {
        let is_free = path.symlink_metadata().is_err();
        ensure!(is_free, "{} is already there; nothing was written", path.display());
        Ok(())
    })
}

/// Writes all of [`FILES`], or leaves the folder as it was.
fn save(folder: &Path, texts: [&str; 3]) -> anyhow::Result<()> {
    ensure_free(folder)?;
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut made = Vec::new();
    let written = FILES.iter().zip(texts).try_for_each(|(name, text)| {
        let path = folder.join(name);
        let written = File::create_new(&path).and_then(|mut file| {
            made.push(path.clone());
            file.write_all(text.as_bytes())
        });
        written.with_context(|| format!("cannot write {}", path.display()))
    });
    written.inspect_err(|_| made.into_iter().for_each(|path| drop(fs::remove_file(path))))
}

fn finish(printed: io::Result<()>) -> anyhow::Result<Exit> {
    match printed {
        // A long draft is often piped to a pager.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Fine),
    }
}
