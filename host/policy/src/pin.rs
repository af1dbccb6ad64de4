//! Renewing the pins of a built-in policy, whose component can change with a release.

use std::path::Path;

use countersign_core::digest::Digest;
use countersign_files::{ConfigError, decode_text, did_you_mean};
use countersign_sandbox::{BUILTINS, builtin};
use serde::Deserialize;
use toml::Spanned;

/// The tables that name policies, in a gateway's configuration or in the hook's.
#[derive(Deserialize)]
struct Tables {
    #[serde(default, alias = "handler")]
    policy: Vec<Table>,
}

#[derive(Deserialize)]
struct Table {
    #[serde(alias = "policy")]
    builtin: Option<String>,
    digest: Option<Spanned<Digest>>,
}

/// Updates each `digest` pin of the built-in policy `name`, in the configuration at `path`, to this
/// build's digest, and returns it. The rest of the file is unchanged.
pub fn renew_pin(path: &Path, name: &str) -> Result<Digest, ConfigError> {
    let digest = builtin(name).map(Digest::of).ok_or_else(|| {
        ConfigError::new(Path::new(name), "is not a built-in policy")
            .with_help(did_you_mean(name, BUILTINS.iter().copied()))
    })?;
    let bytes = std::fs::read(path).map_err(|error| ConfigError::unreadable(path, &error))?;
    let mut text = decode_text(&bytes).map_err(|error| ConfigError::new(path, error))?;
    let tables: Tables = toml::from_str(&text).map_err(|error| {
        ConfigError::new(path, error.message().trim_end())
            .at(&text, error.span().unwrap_or_default())
    })?;

    let own = tables.policy.into_iter().filter(|table| table.builtin.as_deref() == Some(name));
    let pins = Vec::from_iter(own.filter_map(|table| table.digest));
    if pins.is_empty() {
        return Err(ConfigError::new(path, format_args!("has no pin of `{name}` to renew")));
    }
    // From the end, so that the earlier spans stay right.
    pins.iter().rev().for_each(|pin| text.replace_range(pin.span(), &format!("\"{digest}\"")));
    // Write in place, to preserve links and the file's owner and mode.
    std::fs::write(path, text)
        .map_err(|error| ConfigError::new(path, format_args!("cannot be written: {error}")))?;
    Ok(digest)
}
