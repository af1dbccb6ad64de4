//! Which policies may be loaded at all: pinned digests, and the `[trust]` table.

use countersign_core::digest::Digest;
use countersign_sandbox::earlier_builtins;
use miette::Diagnostic;
use serde::Deserialize;
use toml::Spanned;

use super::policies::{Found, PolicyTable};
use super::{Config, ConfigError};
use crate::signing::PublicKey;

/// With it, one of its keys must vouch for each policy.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Trust {
    keys: Vec<PublicKey>,
}

impl Config {
    /// The same without its demand for signatures, for a review: that comes before the signing.
    pub(crate) fn before_signing(&self) -> Self {
        let mut config = Self { trust: None, ..self.clone() };
        config.policies.iter_mut().for_each(|table| table.get_mut().signature = None);
        config
    }

    /// The built-in component of an earlier release, if that is the one which is pinned or signed. An
    /// upgrade thus neither stops the start nor runs what nobody vouched for.
    pub(super) fn earlier_builtin(&self, table: &PolicyTable, found: &Found) -> Option<&[u8]> {
        let earlier = earlier_builtins(table.builtin.as_ref()?.get_ref());
        let signed = || {
            let file = found.signature.as_ref().filter(|_| self.trust.is_some())?;
            Some(file.read().ok()??.covered().component)
        };
        let wanted = table.digest.as_ref().map(|pin| *pin.get_ref()).or_else(signed)?;
        earlier.iter().copied().find(|component| Digest::of(component) == wanted)
    }

    /// Fails unless `found` has each digest that `table` pins, and any signature that is required.
    pub(super) fn admit(
        &self,
        table: &Spanned<PolicyTable>,
        found: &Found,
    ) -> Result<(), ConfigError> {
        let (name, actual) = (&found.name, found.digests()?);
        let PolicyTable { digest, settings_digest, signature, .. } = table.get_ref();
        for (pin, actual, what) in [
            (digest, actual.component, "component"),
            (settings_digest, actual.settings, "settings"),
        ] {
            if let Some(pin) = pin.as_ref().filter(|pin| *pin.get_ref() != actual) {
                let message =
                    format_args!("policy `{name}` does not have the pinned {what}, but {actual}");
                let help = "if the change is meant, pin the new digest";
                return Err(self.file.error(pin.span(), message).with_help(Some(help)));
            }
        }

        match (&self.trust, &found.signature, signature) {
            (Some(trust), Some(file), _) => {
                file.verify(actual, &trust.keys)?.map(drop).map_err(|why| {
                    self.file
                        .error(table.span(), format_args!("policy `{name}` {why}"))
                        .with_help(why.help())
                })
            }
            // Whoever names a signature believes that it is checked.
            (None, _, Some(named)) => Err(self
                .file
                .error(named.span(), "no key is trusted, so this signature would not be checked")
                .with_help(Some("list the keys under [trust]"))),
            // Nothing is required, or a built-in policy without settings is all this program's own.
            _ => Ok(()),
        }
    }
}
