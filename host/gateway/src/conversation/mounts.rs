//! The tools that a gateway has beside the application's, and who answers each.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_core::action::ActionKind;
use countersign_core::arguments::schema_with;
use countersign_core::catalog::Input;

use super::{Authoriser, ConversationTool, HostTool, Inventory, Provider, Wait};
use crate::Tool;

/// What a Rust host has brought.
#[derive(Clone, Default)]
pub(crate) struct Hosted {
    pub(crate) providers: BTreeMap<ConversationTool, Arc<dyn Provider>>,
    pub(crate) tools: Vec<(HostTool, Arc<dyn Provider>)>,
    pub(crate) authorisers: Vec<Arc<dyn Authoriser>>,
}

#[derive(Default)]
pub(crate) struct Mounts {
    pub(crate) prefix: String,
    pub(crate) by_name: BTreeMap<String, Mounted>,
}

pub(crate) struct Mounted {
    pub(crate) tool: Tool,
    pub(crate) inputs: Vec<Input>,
    /// Which of the seven it is, unless it is the host's own.
    pub(crate) role: Option<ConversationTool>,
    /// Who answers it, unless the gateway does.
    pub(crate) provider: Option<Arc<dyn Provider>>,
}

impl Mounted {
    pub(crate) fn conversation(
        role: ConversationTool,
        prefix: &str,
        provider: Option<Arc<dyn Provider>>,
    ) -> Self {
        let name = format!("{prefix}{}", role.as_str());
        let tool = HostTool::new(name, role.description(), role.kind(), role.inputs());
        Self { role: Some(role), ..Self::hosted(tool, provider) }
    }

    pub(crate) fn hosted(tool: HostTool, provider: Option<Arc<dyn Provider>>) -> Self {
        let HostTool { name, description, kind, inputs } = tool;
        let help: Vec<_> = inputs.iter().map(|it| it.help.as_ref().map(|it| it.plain())).collect();
        let input_schema = schema_with(inputs.iter().zip(help.iter().map(Option::as_deref)));
        Self { tool: Tool { name, description, input_schema, kind }, inputs, role: None, provider }
    }

    /// The one wait that it may answer with.
    pub(crate) fn wait(&self) -> Option<Wait> {
        let of_host = (self.tool.kind == ActionKind::UserInput).then_some(Wait::Input);
        self.role.map_or(of_host, ConversationTool::wait)
    }
}

impl Mounts {
    /// What is mounted as `role`.
    pub(crate) fn of(&self, role: ConversationTool) -> Option<&Mounted> {
        self.by_name.values().find(|mounted| mounted.role == Some(role))
    }

    pub(crate) fn inventory(&self) -> Inventory {
        let names = |is_ours: bool| {
            let each = self.by_name.iter().filter(|(_, it)| it.role.is_some() == is_ours);
            each.map(|(name, _)| name.clone()).collect()
        };
        let define = |role| Mounted::conversation(role, &self.prefix, None).tool;
        Inventory {
            version: env!("CARGO_PKG_VERSION"),
            definitions: ConversationTool::ALL.map(define).into(),
            mounted: names(true),
            host_tools: names(false),
        }
    }
}
