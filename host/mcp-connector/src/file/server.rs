//! `[server]`: the child to start, or how an endpoint takes its credential.

use std::path::{Path, PathBuf};

use countersign_core::digest::Digest;
use countersign_files::Place;
use countersign_mcp_client::Program;
use reqwest::header::{AUTHORIZATION, HeaderName};
use serde::Deserialize;
use serde_json::json;

use super::Checked;
use super::table::Table;

const OF_A_CHILD: [&str; 6] = ["command", "env", "credential_env", "read", "write", "network"];

pub(super) enum Declared {
    Child(Program),
    Http { header: HeaderName, prefix: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Credential {
    header: String,
    value: String,
}

pub(super) fn read(mut table: Table) -> Checked<Declared> {
    table.allow(&[&OF_A_CHILD, &["credential", "not_found"]])?;
    let place = table.place.clone();
    let Some(command) = table.take::<Vec<String>>("command")? else {
        if let Some(key) = OF_A_CHILD.iter().find(|key| table.has(key)) {
            return Err(place.at(key).error(format_args!("`{key}` goes with `command`")));
        }
        return endpoint(table.take("credential")?, &place.at("credential"));
    };
    place
        .at("command")
        .ensure(command.first().is_some_and(|it| !it.is_empty()), "name a program")?;
    let problem = "a child gets its credential through `credential_env`";
    place.at("credential").ensure(!table.has("credential"), problem)?;
    let folder = std::path::absolute(place.beside(Path::new("."))).map_err(|it| place.error(it))?;
    let program = Program {
        command,
        directory: folder,
        environment: table.take("env")?.unwrap_or_default(),
        credential_variable: table.take("credential_env")?,
        read: table.take("read")?.unwrap_or_default(),
        write: table.take("write")?.unwrap_or_default(),
        network: table.take("network")?.unwrap_or_default(),
    };
    let is_set = program.credential_variable.iter().any(|it| program.environment.contains_key(it));
    place.at("credential_env").ensure(!is_set, "`env` sets this variable already")?;
    Ok(Declared::Child(program))
}

fn endpoint(credential: Option<Credential>, place: &Place) -> Checked<Declared> {
    let Some(Credential { header, value }) = credential else {
        return Ok(Declared::Http { header: AUTHORIZATION, prefix: "Bearer ".into() });
    };
    let prefix = value.strip_suffix("{credential}");
    let prefix = prefix.ok_or_else(|| place.error("the value must end in `{credential}`"))?;
    Ok(Declared::Http {
        header: header.parse().map_err(|it| place.error(it))?,
        prefix: prefix.into(),
    })
}

/// What a store is bound to. If the child is given credentials, it has a digest of the command and
/// the environment, so that an edited file cannot hand them to another program or another host.
/// Either may hold a secret.
pub(super) fn address(program: &Program) -> String {
    let name = program.command.first().and_then(|it| Path::new(it).file_name()).unwrap_or_default();
    let address = format!("stdio://{}", name.to_string_lossy());
    match &program.credential_variable {
        Some(variable) => {
            let digest = Digest::of_json(&json!([program.command, program.environment, variable]));
            format!("{address}/{:.32}", digest.hex())
        }
        None => address,
    }
}

/// Refuses a child that could change one of the set-up's `files` or folders, and so its own rules.
pub(super) fn check_writes(program: &Program, files: &[PathBuf], place: &Place) -> Checked {
    for (index, path) in program.write.iter().enumerate() {
        let Ok(open) = program.directory.join(path).canonicalize() else { continue };
        // A link could be replaced, so both its folders and its target count.
        let is_inside = |file: &&PathBuf| {
            let file = std::path::absolute(file).unwrap_or_default();
            let folders = file.ancestors().filter_map(|it| it.canonicalize().ok());
            folders.into_iter().any(|it| it.starts_with(&open))
                || file.canonicalize().is_ok_and(|it| open.starts_with(it))
        };
        if let Some(file) = files.iter().find(is_inside) {
            let problem = format_args!(
                "the server could change {}, and so its own rules or another server",
                file.display()
            );
            let help = "give it a folder that holds none of the set-up's files";
            return Err(place.at("write").at(index).error(problem).with_help(Some(help)));
        }
    }
    Ok(())
}
