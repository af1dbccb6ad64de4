//! `hook.toml`: which policies are asked about what.

use std::cell::LazyCell;
use std::env::consts::EXE_SUFFIX;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use countersign_core::hook::{Event, Moment};
use countersign_core::text::is_name;
use countersign_sandbox::{BUILTINS, Decision, Limits, Policy, Sandbox, shell};
use etcetera::BaseStrategy;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toml::Spanned;

use super::install::users_settings;
use super::matcher::Matcher;
use super::{Agent, Options};
use crate::config::{TomlFile, load_named_policy};
use crate::{ConfigError, Error};

pub(super) const USUAL_DEADLINE: Duration = Duration::from_secs(10);
/// With the time to log, still inside the timeout that `hook install` gives the agent.
const MOST_DEADLINE_MS: u64 = 25_000;

/// In force where no configuration has handlers.
const USUAL_HANDLERS: &str = r#"
[[handler]]
id = "shell-guard"
on = "pre-tool"
matcher = "^(shell|write)$"
policy = "shell-guard"
"#;

/// The configuration of `countersign hook`. Paths are relative to the file's folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hook.toml")]
struct Document {
    /// The folder for the audit log and the cache of compiled policies.
    state: Option<PathBuf>,
    /// How long the hook may take before it gives up, in milliseconds. 10,000 by default.
    #[schemars(with = "Option<u64>", range(min = 1, max = MOST_DEADLINE_MS))]
    deadline_ms: Option<Spanned<u64>>,
    /// Which policies are asked about what. Without this key, `shell-guard` is asked before each shell and write.
    handler: Option<Vec<Handler>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Handler {
    /// What replies and the audit log call it.
    #[schemars(with = "String", pattern(r"^[A-Za-z0-9_./-]{1,64}$"))]
    id: Spanned<String>,
    /// The event that it handles.
    #[schemars(schema_with = "moments")]
    on: Moment,
    /// A regular expression, tried on the tool's name and on its kind: `shell`, `read`, `write`, `mcp` or `other`.
    #[schemars(with = "Option<String>")]
    matcher: Option<Matcher>,
    /// A regular expression, tried on a shell tool's line and on each simple command in it.
    #[schemars(with = "Option<String>")]
    command_matcher: Option<Matcher>,
    /// The name of a built-in policy, or the path of a component or a policy's folder.
    #[schemars(with = "String")]
    policy: Spanned<String>,
    /// A TOML file of the policy's settings.
    #[schemars(with = "Option<String>")]
    settings: Option<Spanned<PathBuf>>,
    /// The sandbox's limits for this policy.
    #[serde(default)]
    #[schemars(schema_with = "limits")]
    limits: Limits,
}

/// A configuration, read and checked. No policy has been loaded.
pub(super) struct HookConfig {
    /// The file that has the handlers.
    file: TomlFile,
    handlers: Vec<Handler>,
    /// Where a configuration would be read from, whether or not there is one.
    path: Option<PathBuf>,
    /// `None` when none is named and the user has no home folder.
    pub(super) state: Option<PathBuf>,
    pub(super) deadline: Duration,
}

/// The JSON Schema of the hook's configuration.
pub fn schema() -> Value {
    schemars::schema_for!(Document).to_value()
}

impl HookConfig {
    /// The configuration that is named, or else the user's own, or else the usual one.
    pub(super) fn find(options: &Options) -> Result<Self, Error> {
        let usual = || TomlFile::decode(Path::new("(built in)"), USUAL_HANDLERS.as_bytes());
        let own = || Some(user()?.config_dir().join("countersign/hook.toml"));
        let path = options.config.as_deref().map(absolute).or_else(own);
        // A link that leads nowhere is a fault, and not the lack of a file.
        let mut file = match &path {
            Some(path) if options.config.is_some() || path.is_symlink() || path.exists() => {
                TomlFile::read(path)?
            }
            _ => usual()?,
        };
        let Document { state, deadline_ms, handler } = file.parse()?;
        let state = state.filter(|_| options.state.is_none()).map(|state| file.beside(&state));
        let deadline = match deadline_ms {
            None => USUAL_DEADLINE,
            Some(ms) if (1..=MOST_DEADLINE_MS).contains(ms.get_ref()) => {
                Duration::from_millis(ms.into_inner())
            }
            Some(ms) => {
                let range = format_args!("must be from 1 to {MOST_DEADLINE_MS}");
                return Err(file.error(ms.span(), range).into());
            }
        };
        let handlers = match handler {
            Some(handlers) => handlers,
            None => {
                file = usual()?;
                file.parse::<Document>()?.handler.unwrap_or_default()
            }
        };
        check(&file, &handlers)?;
        Ok(Self { file, handlers, path, state: state.or_else(|| options.usual_state()), deadline })
    }

    /// The numbers of the handlers that select `event`. Its line is parsed only if one needs that.
    pub(super) fn select(&self, event: &Event) -> Vec<usize> {
        let script = LazyCell::new(|| shell::parse(event.line().unwrap_or_default()));
        let fits_tool = |matcher: &Matcher| {
            let mut names = event.tool.iter().flat_map(|tool| [&*tool.name, tool.kind.name()]);
            names.any(|name| matcher.is_match(name))
        };
        // A line that cannot be read might hold any command.
        let fits_line = |matcher: &Matcher| {
            event.line().is_some_and(|line| {
                let mut commands = LazyCell::force(&script).commands.iter();
                matcher.is_match(line)
                    || !script.complete
                    || commands.any(|it| !it.words.is_empty() && matcher.is_match(&it.to_string()))
            })
        };
        let selects = |handler: &Handler| {
            handler.on == event.on
                && handler.matcher.as_ref().is_none_or(fits_tool)
                && handler.command_matcher.as_ref().is_none_or(fits_line)
        };
        (0..).zip(&self.handlers).filter(|(_, it)| selects(it)).map(|(index, _)| index).collect()
    }

    /// Loads the policy of each handler whose number is `wanted`.
    pub(super) fn load(
        &self,
        wanted: impl Fn(usize) -> bool,
        sandbox: &Sandbox,
    ) -> Result<Vec<Policy>, Error> {
        let load = |Handler { id, policy: source, settings, limits, .. }: &Handler| {
            let (id, settings) = (id.get_ref(), settings.clone());
            let policy = load_named_policy(&self.file, id, source, settings, *limits, sandbox)?;
            if policy.decisions().all(|decision| decision != Decision::AgentHook) {
                let unasked = "this policy does not export `agent-hook`, so it would judge nothing";
                return Err(self.file.error(source.span(), unasked).into());
            }
            Ok(policy)
        };
        (0..)
            .zip(&self.handlers)
            .filter(|(index, _)| wanted(*index))
            .map(|(_, it)| load(it))
            .collect()
    }

    /// All that the hook would stop working without, or work otherwise with.
    pub(super) fn own_paths(&self) -> Vec<String> {
        let of_handlers = self.handlers.iter().flat_map(|handler| {
            let source =
                Some(handler.policy.get_ref()).filter(|it| !BUILTINS.contains(&it.as_str()));
            let files = match source.map(|source| self.file.beside(source.as_ref())) {
                // The folder may hold the policy's source too, which is anyone's to edit.
                Some(folder) if folder.is_dir() => {
                    vec![folder.join("policy.wasm"), folder.join("settings.toml")]
                }
                component => Vec::from_iter(component),
            };
            files
                .into_iter()
                .chain(handler.settings.iter().map(|it| self.file.beside(it.get_ref())))
        });
        // Another agent may call the other program.
        let program = std::env::current_exe().ok();
        let beside = |name| Some(program.as_ref()?.with_file_name(format!("{name}{EXE_SUFFIX}")));
        let both = ["countersign", "countersign-hook"].map(beside);
        let own = [self.path.clone(), self.state.clone(), program].into_iter().chain(both);
        // Codex can switch its hooks off in the file beside them.
        let of_codex = users_settings(Agent::Codex).map(|it| it.with_file_name("config.toml"));
        let own = own.chain(Agent::ALL.map(users_settings)).chain([of_codex]);
        own.flatten().chain(of_handlers).map(|it| it.to_string_lossy().into()).collect()
    }
}

impl Options {
    /// The state folder, unless a configuration names another.
    pub(super) fn usual_state(&self) -> Option<PathBuf> {
        self.state.as_deref().map(absolute).or_else(|| {
            let user = user()?;
            Some(user.state_dir().unwrap_or_else(|| user.data_dir()).join("countersign/hook"))
        })
    }
}

/// The user's folders. A relative home would lie in the agent's project, so it counts as none.
pub(super) fn user() -> Option<impl BaseStrategy> {
    etcetera::choose_base_strategy().ok().filter(|user| user.home_dir().is_absolute())
}

pub(super) fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.into())
}

fn check(file: &TomlFile, handlers: &[Handler]) -> Result<(), ConfigError> {
    for (index, Handler { id, on, matcher, command_matcher, .. }) in handlers.iter().enumerate() {
        let problem = if !is_name(id.get_ref()) {
            "an id is up to 64 letters, digits, `_`, `-`, `.` and `/`"
        } else if handlers.iter().take(index).any(|earlier| earlier.id == *id) {
            "another handler has this id"
        } else if !on.has_tool() && (matcher.is_some() || command_matcher.is_some()) {
            "this handler's event has no tool, so its matcher would never select it"
        } else {
            continue;
        };
        return Err(file.error(id.span(), problem));
    }
    Ok(())
}

fn moments(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"enum": Moment::ALL.map(Moment::name)})
}

fn limits(_: &mut SchemaGenerator) -> Schema {
    let usual = json!(Limits::default());
    let each = usual.as_object().into_iter().flatten();
    let properties: Map<_, _> =
        each.map(|(key, _)| (key.clone(), json!({"type": "integer", "minimum": 0}))).collect();
    json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
}
