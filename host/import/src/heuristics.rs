//! Guesses from names. Documents rarely mark secrets, so these rules prefer false positives.

use super::names::{singular, snake};
use super::prose::{Prose, is_among};
use super::schema::{Kind, Schema};

/// Whether the value called `name`, at a route with the words `place`, is likely to be a secret.
pub(super) fn is_secret(name: &str, schema: &Schema<'_>, place: &[String]) -> bool {
    let is_described = || {
        let sentence = schema.description().split(['.', ',', '\n']).next().unwrap_or_default();
        let said = Prose::new(sentence);
        opens_with_a_secret(&said)
            || (said
                .has("password|passphrase|secret key|shared secret|shared key|private key|api key")
                && !said.has("id|name|whether|if|when|of the|for the|public|type"))
    };
    is_marked_secret(schema)
        || match schema.kind() {
            _ if schema.is_free_form() => is_secret_text(name, place),
            Kind::Text => is_secret_text(name, place) || is_described(),
            Kind::Integer | Kind::Decimal => is_secret_number(name),
            Kind::List => schema.item().kind() == Kind::Text && is_described(),
            _ => false,
        }
}

/// Whether the document itself says that the value is a secret.
pub(super) fn is_marked_secret(schema: &Schema<'_>) -> bool {
    schema.has_format("password")
        || ["x-secret", "x-sensitive", "x-ms-secret"].iter().any(|it| schema.is(it))
}

/// Like `is_secret`, but also looks at a list's items, and at two levels of an object's members.
pub(super) fn holds_a_secret(name: &str, schema: &Schema<'_>, place: &[String]) -> bool {
    const MAX_MEMBERS: usize = 24;
    let is_one = |name: &str, it: &Schema<'_>| {
        is_secret(name, it, place)
            || (it.kind() == Kind::List && is_secret(name, &it.item(), place))
    };
    is_one(name, schema)
        || schema.each().properties(MAX_MEMBERS).iter().any(|(name, it)| {
            is_one(name, it)
                || it.each().properties(MAX_MEMBERS).iter().any(|(name, it)| is_one(name, it))
        })
}

/// Whether a description's subject is a secret, as in "The API key of the user".
fn opens_with_a_secret(said: &Prose) -> bool {
    const SECRETS: &str = "access token|api key|api keys|api token|passphrase|password|passwords|\
        private key|secret|secret key|secrets|signing key";
    let words = said.words().skip_while(|it| is_among(it, "a an the their your"));
    let subject = words.take_while(|it| !is_among(it, "for of that to used which with"));
    let subject = subject.collect::<Vec<_>>().join(" ");
    SECRETS.split('|').any(|it| it == subject)
}

fn is_secret_text(name: &str, place: &[String]) -> bool {
    const ANYWHERE: [&str; 18] = [
        "accesskey",
        "apikey",
        "authorization",
        "backupcode",
        "connectionstring",
        "cookie",
        "credential",
        "encryptionkey",
        "passphrase",
        "passwd",
        "password",
        "privatekey",
        "privatepem",
        "recoverycode",
        "secret",
        "signingkey",
        "token",
        "webhookurl",
    ];
    const WORDS: &str =
        "authkey bearer cvc cvv dsn jwt mnemonic otp passcode pin psk pwd salt totp";
    /// The words that make a `key` a credential, and not a lookup key.
    const KEYS: &str = "account activation admin app application auth authentication client \
        consumer crypto decryption deploy hmac integration licence license master preshared \
        recovery routing security service session shared signature ssh ssl stream subscription \
        tls wep wpa";
    const VAULTS: [&str; 9] = [
        "config",
        "credential",
        "env",
        "hook",
        "secret",
        "setting",
        "token",
        "variable",
        "webhook",
    ];
    const CONTENTS: &str = "config config_url data hash headers sha1 value";

    let name = snake(name);
    let says_so = |name: &str| ANYWHERE.iter().any(|it| name.replace('_', "").contains(it));
    let is_code = ["code", "codes", "key"].iter().any(|it| name.ends_with(it));
    let words = place.iter().rev().take(2).flat_map(|it| it.split('_'));
    let is_vault = words.map(singular).any(|it| VAULTS.contains(&it.as_str()));
    says_so(&name)
        || (is_code && place.last().is_some_and(|it| says_so(it)))
        || name.split('_').any(|word| is_among(word, WORDS))
        || matches!(name.rsplit('_').next(), Some("pass" | "auth"))
        || singular(&name)
            .strip_suffix("_key")
            .is_some_and(|it| it.split('_').any(|it| is_among(it, KEYS)))
        || (is_among(&name, "key value")
            && place.last().is_some_and(|it| singular(it).rsplit('_').next() == Some("key")))
        || (is_vault && is_among(&name, CONTENTS))
}

/// Stricter than for text: a number such as `token_count` is seldom a secret.
fn is_secret_number(name: &str) -> bool {
    const LAST_WORDS: [&str; 6] = ["otp", "password", "pin", "pwd", "secret", "totp"];
    let name = singular(&snake(name));
    let what = ["_code", "_number"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(&name);
    what.rsplit('_').next().is_some_and(|word| LAST_WORDS.contains(&word))
}

/// Whether a parameter called `name` is likely to make a request run as someone else.
pub(super) fn impersonates(name: &str) -> bool {
    let name = snake(name);
    let name = name.strip_prefix("x_").unwrap_or(&name);
    name.contains("impersonat")
        || ["on_behalf_of", "run_as", "act_as"].iter().any(|it| name.starts_with(it))
        || ["access_token", "api_key", "api_username", "apikey", "as_user", "sudo"].contains(&name)
}

/// Whether an argument called `name` is likely to choose a file, an address or a program.
pub(super) fn reaches_out(name: &str) -> bool {
    const WORDS: &str = "cmd code command destination dir directory endpoint file filename folder \
        host path script sql uri url";
    snake(name).rsplit('_').next().is_some_and(|word| is_among(&singular(word), WORDS))
}

/// Whether `name` is likely to identify an owner or tenant, or to grant a privilege.
pub(super) fn is_identity(name: &str) -> bool {
    const HOLDERS: [&str; 16] = [
        "account",
        "author",
        "created_by",
        "creator",
        "org",
        "organisation",
        "organization",
        "owner",
        "realm",
        "role",
        "tenant",
        "uid",
        "user",
        "userid",
        "username",
        "workspace",
    ];
    const RIGHTS: [&str; 5] = ["admin", "is_admin", "is_staff", "is_superuser", "permission"];
    let name = singular(&snake(name));
    let holder = ["_id", "_uuid", "_name"].iter().find_map(|it| name.strip_suffix(it));
    HOLDERS.contains(&holder.unwrap_or(&name)) || RIGHTS.contains(&name.as_str())
}
