//! Which policies may be loaded at all: pinned digests, and the `[trust]` table.

use std::path::Path;

use countersign_files::{ConfigError, TomlFile};
use miette::Diagnostic;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::set_up::SetUpFiles;
use crate::signing::{Covered, PublicKey, SignatureError, SignatureFile, Signed, SignedDigests};
use crate::source::{PolicyFiles, PolicyTable};

/// With this table, one of its keys must have signed each policy and its settings.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    /// Public keys, as `countersign policy keygen` prints them.
    #[schemars(with = "Vec<String>")]
    pub(crate) keys: Vec<PublicKey>,
}

impl Trust {
    pub fn keys(&self) -> &[PublicKey] {
        &self.keys
    }

    pub fn of(keys: Vec<PublicKey>) -> Self {
        Self { keys }
    }
}

/// Verifies the set-up's own signature. Only a set-up with no connector may lack one, and then its
/// policies need theirs.
pub(super) fn admit_set_up(
    files: &SetUpFiles<'_>,
    trust: &Trust,
) -> Result<Option<Signed>, ConfigError> {
    let path = files.config.path();
    match files.signature().verify(&files.covered()?, &trust.keys)? {
        Ok(signed) => Ok(Some(signed)),
        Err(SignatureError::Unsigned { .. }) if !files.fixed.has_connector => Ok(None),
        Err(why @ SignatureError::Unsigned { .. }) => Err(ConfigError::new(
            path,
            format_args!(
                "no signature covers the connector, since the set-up {why}. Sign it with \
                 `countersign policy sign {} --key PRIVATE_KEY_FILE`",
                quoted(path)
            ),
        )),
        Err(why) => {
            Err(ConfigError::new(path, format_args!("the set-up {why}")).with_help(why.help()))
        }
    }
}

/// Fails unless `found` has each digest that `table` pins.
pub(super) fn require_pins(
    config: &TomlFile,
    table: &Spanned<PolicyTable>,
    found: &PolicyFiles,
) -> Result<(), ConfigError> {
    let (name, actual) = (&found.name, found.digests()?);
    let PolicyTable { builtin, digest, settings_digest, .. } = table.get_ref();
    let builtin = builtin.as_ref().map(Spanned::get_ref);
    for (pin, actual, what, builtin) in [
        (digest, actual.component, "component", builtin),
        (settings_digest, actual.settings, "settings", None),
    ] {
        let Some(pin) = pin.as_ref().filter(|pin| *pin.get_ref() != actual) else { continue };
        let problem = format!("policy `{name}` does not have the pinned {what}, but {actual}");
        return Err(match builtin {
            Some(builtin) => config.error(
                pin.span(),
                format_args!(
                    "{problem}. The pin names another build of this built-in policy. Renew it \
                     with `countersign policy repin {builtin}{}`",
                    option("--config", config.path())
                ),
            ),
            None => config
                .error(pin.span(), problem)
                .with_help(Some("if the change is meant, pin the new digest")),
        });
    }
    Ok(())
}

/// Verifies the policy's own signature, if `trust` requires one.
pub(super) fn admit(
    config: &TomlFile,
    trust: Option<&Trust>,
    table: &Spanned<PolicyTable>,
    found: &PolicyFiles,
) -> Result<Option<Signed>, ConfigError> {
    let (name, actual) = (&found.name, found.digests()?);
    let PolicyTable { builtin, signature, .. } = table.get_ref();
    let builtin = builtin.as_ref().map(Spanned::get_ref);
    match (trust, &found.signature, signature) {
        (Some(trust), Some(file), _) => {
            let why = match file.verify(&Covered::Policy(actual), &trust.keys)? {
                Ok(signed) => return Ok(Some(signed)),
                Err(why) => why,
            };
            let problem = format!("policy `{name}` {why}");
            Err(match (builtin, &why) {
                (Some(builtin), SignatureError::OtherComponent { .. }) => {
                    let renewal = renewal(builtin, found, file, actual)?;
                    config.error(table.span(), format_args!("{problem}. {renewal}"))
                }
                _ => config.error(table.span(), problem).with_help(why.help()),
            })
        }
        // Refuse, since the operator would otherwise assume that the signature is checked.
        (None, _, Some(named)) => Err(config
            .error(named.span(), "no key is trusted, so this signature would not be checked")
            .with_help(Some("list the keys under [trust]"))),
        // No signature is required, or this is a built-in policy without settings.
        _ => Ok(None),
    }
}

fn option(name: &str, path: &Path) -> String {
    format!(" {name} {}", quoted(path))
}

/// Formats a path for a suggested command. The path is absolute, so it works anywhere.
fn quoted(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into()
}

/// Says how to sign this build of a built-in policy, when `signature` is over another build.
fn renewal(
    builtin: &str,
    found: &PolicyFiles,
    signature: &SignatureFile,
    actual: SignedDigests,
) -> Result<String, ConfigError> {
    let settings = found.settings.iter().flatten().map(|file| option("--settings", file.path()));
    let options = String::from_iter(settings.chain([option("--signature", &signature.path)]));
    // A new signature would also vouch for a change that has nothing to do with the upgrade.
    let caution = match signature.read()? {
        Some(signed) if signed.digests().is_some_and(|it| it.settings == actual.settings) => "",
        _ => " Its settings are not the signed ones either, so review them first.",
    };
    Ok(format!(
        "The signature names another build of this built-in policy.{caution} Renew it with \
         `countersign policy sign {builtin}{options} --key PRIVATE_KEY_FILE`"
    ))
}
