//! Drafts `[application]` and `[whoami]`.

use serde_json::{Value, json};

use super::document::Document;
use super::lines::{Lines, brief};
use super::names::{is_plain, snake};
use super::operation::{Listed, Operation};
use super::reply::Reply;
use super::schema::{MAX_ITEMS, Schema};
use crate::heuristics;

const MAX_FORBIDDEN: usize = 32;
/// Last path segments that suggest a whoami route, best first.
const WHOAMI: [&str; 10] = [
    "whoami",
    "me",
    "myself",
    "current_user",
    "user",
    "userinfo",
    "self",
    "current",
    "account",
    "profile",
];

pub(super) struct Application {
    /// The document's title.
    pub(super) title: String,
    /// The base path of all routes.
    pub(super) api: String,
    pub(super) forbidden: Vec<String>,
    /// The TOML of `[application]` and `[whoami]`.
    pub(super) lines: Lines,
}

impl Application {
    pub(super) fn guess(document: &Document, listed: &[Listed<'_>]) -> Self {
        let title = document.root.pointer("/info/title").and_then(Value::as_str);
        let mut it = Self {
            title: brief(title.unwrap_or("the application")),
            api: base_path(document).unwrap_or_default(),
            forbidden: Vec::new(),
            lines: Lines::default(),
        };
        let schemes = schemes(document);
        let (mut key_header, mut whoamis) = (None, Vec::new());
        for name in schemes.iter().filter_map(|scheme| api_key(scheme, "query")) {
            it.forbid(name);
        }
        for operation in listed.iter().filter_map(|it| it.read().ok()) {
            let (query, headers) =
                (operation.parameters("query"), || operation.parameters("header"));
            query.chain(headers()).filter(|it| heuristics::impersonates(it.name)).for_each(
                |parameter| {
                    it.forbid(parameter.name);
                },
            );
            let mut keys = headers().map(|it| it.name).filter(|name| is_credential(name));
            key_header = key_header.or(keys.next());
            whoamis.extend(whoami(&operation));
        }

        it.lines.table("[application]").set("api", it.api.as_str()).guess("from the document");
        let (credential, why) = credential(&schemes, key_header);
        it.lines.set("credential", credential).guess(why);
        it.lines.set("forbidden", it.forbidden.clone());
        it.lines.remark("identity: names that could make a request run as someone else");
        it.lines.table("[whoami]");
        match whoamis.into_iter().min_by_key(|(rank, _)| *rank) {
            Some((_, lines)) => it.lines.extend(&lines),
            None => it
                .lines
                .comment(
                    "review: no route was found that tells whose a credential is. Put it here.",
                )
                .set("get", "/me")
                .set("id", "id")
                .set("name", "name"),
        };
        it
    }

    pub(super) fn forbids(&self, name: &str) -> bool {
        self.forbidden.iter().any(|it| it.eq_ignore_ascii_case(name))
    }

    fn forbid(&mut self, name: &str) {
        if self.forbidden.len() < MAX_FORBIDDEN && !self.forbids(name) {
            self.forbidden.push(name.into());
        }
    }
}

/// The first server's path. Its host is ignored, since the configuration supplies the address.
fn base_path(document: &Document) -> Option<String> {
    let mut path = if document.is_swagger {
        document.root.get("basePath")?.as_str()?.to_owned()
    } else {
        let server = document.root.get("servers")?.get(0)?;
        let mut url = server.get("url")?.as_str().filter(|it| it.len() < 512)?.to_owned();
        let variables = server.get("variables").and_then(Value::as_object);
        for (name, variable) in variables.into_iter().flatten().take(8) {
            let default = variable.get("default").and_then(Value::as_str).unwrap_or_default();
            url = url.replacen(&format!("{{{name}}}"), default, 1);
        }
        match url.split_once("//") {
            Some((_, rest)) => rest[rest.find('/')?..].to_owned(),
            None => url,
        }
    };
    path.truncate(path.trim_end_matches('/').len());
    let is_segment = |it: &str| it.split('.').all(is_plain);
    (path.len() < 200 && path.strip_prefix('/')?.split('/').all(is_segment)).then_some(path)
}

fn schemes(document: &Document) -> Vec<&Value> {
    let at =
        if document.is_swagger { "/securityDefinitions" } else { "/components/securitySchemes" };
    let all = document.root.pointer(at).and_then(Value::as_object).into_iter().flatten();
    all.take(MAX_ITEMS).filter_map(|(_, scheme)| document.follow(scheme).ok()).collect()
}

/// The name of the key that `scheme` puts in `place`.
fn api_key<'a>(scheme: &'a Value, place: &str) -> Option<&'a str> {
    let name = scheme.get("name")?.as_str().filter(|name| is_plain(name))?;
    (scheme["type"] == "apiKey" && scheme["in"] == place).then_some(name)
}

fn is_credential(header: &str) -> bool {
    let name = snake(header);
    is_plain(header)
        && !name.contains("csrf")
        && ["key", "token"].iter().any(|it| name.ends_with(it))
        && !name.contains("idempotency")
}

/// Guesses the credential header, and returns the reason for the guess.
fn credential(schemes: &[&Value], key_header: Option<&str>) -> (Value, &'static str) {
    let headers = || schemes.iter().filter_map(|it| Some((api_key(it, "header")?, *it)));
    let has = |words: &[&str]| {
        let said = schemes.iter().flat_map(|it| [&it["type"], &it["scheme"]]);
        said.filter_map(Value::as_str)
            .any(|it| words.iter().any(|word| word.eq_ignore_ascii_case(it)))
    };
    let authorization = |prefix: &str| json!({"header": "Authorization", "value": format!("{prefix} {{credential}}")});
    let declared = "from the security schemes";
    if let Some((_, scheme)) =
        headers().find(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    {
        // The prefix, such as `Token`, appears only in the description, usually in quotes.
        let quoted = scheme["description"].as_str().and_then(|it| it.split(['"', '`']).nth(1));
        let prefix = quoted.and_then(|it| it.split_whitespace().next()).filter(|it| is_plain(it));
        return (authorization(prefix.unwrap_or("Bearer")), declared);
    }
    if has(&["bearer", "oauth2", "openIdConnect"]) {
        return (authorization("Bearer"), declared);
    }
    match headers().map(|(name, _)| name).find(|name| is_credential(name)).or(key_header) {
        Some(header) => (json!({"header": header, "value": "{credential}"}), "from its name"),
        None if has(&["basic"]) => (authorization("Basic"), "the credential is then in base64"),
        None => (authorization("Bearer"), "the document does not say"),
    }
}

/// If `operation` looks like a whoami route, its rank (lowest is best) and its TOML.
fn whoami(operation: &Operation<'_>) -> Option<((usize, usize), Lines)> {
    let route = &operation.route;
    let rank = WHOAMI.iter().position(|word| route.words.last().is_some_and(|it| it == word))?;
    let path = operation.listed.path;
    let is_fixed =
        path.strip_prefix('/')?.split(['/', '.']).all(|it| it.is_empty() || is_plain(it));
    if operation.listed.method != "GET" || !is_fixed || path.contains("//") || path.contains("/.") {
        return None;
    }
    let reply = Reply::of(operation).ok().filter(|reply| !reply.is_list)?;
    let first = |row: &Schema<'_>, names: &[&str]| {
        let name =
            names.iter().find(|it| row.property(it).is_some_and(|it| it.kind().is_scalar()))?;
        Some(reply.at.iter().map(|at| format!("{at}.")).collect::<String>() + name)
    };
    let id = first(&reply.row, &["id", "pk", "sub", "uuid", "user_id"])?;
    let name = first(&reply.row, &["login", "username", "name", "email"]).unwrap_or(id.clone());
    let mut lines = Lines::default();
    lines.set("get", path).guess("it tells whose the credential is");
    lines.set("id", id).guess("it never changes").set("name", name);
    Some(((rank, route.words.len()), lines))
}
