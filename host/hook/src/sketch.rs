//! A hand-written hook event, for testing a policy.

use countersign_core::hook::{Event, Moment};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Agent;
use crate::input;

const HOME: &str = "/home/user";

/// Every field is optional. The defaults do not depend on the machine.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EventSpec {
    on: Moment,
    agent: Option<String>,
    tool: Option<String>,
    line: Option<String>,
    input: Map<String, Value>,
    output: Option<Value>,
    folder: Option<String>,
    home: Option<String>,
    own_paths: Vec<String>,
}

impl EventSpec {
    /// Builds the event as the hook would from an agent's input.
    pub fn event(self) -> Result<Event, String> {
        let Self { on, agent, tool, line, mut input, output, folder, home, own_paths } = self;
        let mut agents = Agent::ALL.into_iter();
        let agent = agents.find(|it| agent.as_ref().is_none_or(|name| it.name() == name));
        let agent = agent
            .ok_or_else(|| format!("the agents are {}", Agent::ALL.map(Agent::name).join(", ")))?;
        let home = home.unwrap_or_else(|| HOME.into());
        let folder = folder.unwrap_or_else(|| format!("{home}/project"));

        let tool = tool.or_else(|| line.as_ref().map(|_| "Bash".into()));
        input.extend(line.map(|line| ("command".into(), line.into())));
        let event = match (on.has_tool(), tool) {
            (true, Some(tool)) => {
                let mut fields = Map::from_iter(output.map(|it| ("tool_response".into(), it)));
                fields.extend([
                    ("tool_name".into(), json!(tool)),
                    ("tool_input".into(), json!(input)),
                ]);
                fields.insert("cwd".into(), folder.into());
                input::event(agent, on, fields)
                    .map_err(|problem| format!("this event {problem}"))?
            }
            (false, None) => {
                let (agent, folder) = (agent.name().into(), Some(folder));
                Event { on, agent, folder, input, ..Event::default() }
            }
            (true, None) => return Err("give a shell `line`, or a `tool` and its `input`".into()),
            (false, Some(_)) => return Err(format!("`{}` has no tool or line", on.name())),
        };
        Ok(Event { home: Some(home), own_paths, ..event })
    }
}
