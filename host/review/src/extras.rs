//! What a set-up offers besides the application's catalog, and how profiles restrict access.

use std::collections::BTreeMap;

use countersign_core::action::{ActionKind, DESCRIBE_PROCESS, LIST_PROCESSES, RUN_PROCESS};
use countersign_core::catalog::Catalog;
use countersign_core::evidence::Named;
use countersign_core::policy::Ruling;
use countersign_core::profile::{Base, Profile};
use countersign_engine::conversation::ConversationTool;
use countersign_files::ConfigError;
use countersign_gateway::Config;

use crate::access::{Access, PROFILE, Reach, Thing, hidden, thing};

/// How much of a gateway is under review.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// A single `[application]`, with the gateway's own tools.
    Whole,
    /// One of several applications.
    Application,
    /// The tools and documents that belong to none of several applications.
    Gateway,
}

impl Part {
    pub(super) fn of(config: &Config) -> Self {
        match config.name_among_several() {
            Some(_) => Self::Application,
            None if config.is_of_gateway() => Self::Gateway,
            None => Self::Whole,
        }
    }

    fn has(self, tool: ConversationTool) -> bool {
        use ConversationTool::{DiscoverCapabilities, RequestConfirmation};
        match self {
            Self::Whole => true,
            Self::Application => matches!(tool, DiscoverCapabilities | RequestConfirmation),
            Self::Gateway => tool != DiscoverCapabilities,
        }
    }
}

#[derive(Clone)]
pub(super) struct Extras {
    /// The conversation tools that are on, by name.
    pub(super) tools: BTreeMap<String, ConversationTool>,
    /// Resources and skills.
    pub(super) documents: Vec<Named>,
    pub(super) profiles: BTreeMap<String, Profile>,
}

impl Extras {
    /// Everything that `config` offers, including the current contents of its document folders.
    pub(super) fn of(config: &Config) -> Result<Self, ConfigError> {
        let library = config.library()?;
        let unlisted = |folder: &str, why| {
            ConfigError::new(config.path(), format_args!("its {folder} cannot be listed: {why}"))
        };
        let resources = library.resources().map_err(|why| unlisted("resources", why))?;
        let skills = library.skills().map_err(|why| unlisted("skills", why))?;
        let resources = resources.iter().map(|it| Named::Resource(it.id.clone()));
        let documents = resources.chain(skills.iter().map(|it| Named::Skill(it.id.clone())));
        let all = Self { documents: documents.collect(), ..Self::without_documents(config)? };
        Ok(all.within(Part::of(config)))
    }

    pub(super) fn without_documents(config: &Config) -> Result<Self, ConfigError> {
        let (tools, profiles) = (config.conversation_tools()?, config.profiles.clone());
        Ok(Self { tools, documents: Vec::new(), profiles }.within(Part::of(config)))
    }

    pub(super) fn within(mut self, part: Part) -> Self {
        self.tools.retain(|_, tool| part.has(*tool));
        self.documents.retain(|_| part != Part::Application);
        self
    }

    /// The default for a single policy: all conversation tools, and the built-in profiles.
    pub(super) fn of_any_set_up() -> Self {
        Self {
            tools: ConversationTool::ALL.map(|it| (it.as_str().into(), it)).into(),
            documents: Vec::new(),
            profiles: Base::ALL.map(|(name, it)| (name.into(), Profile::new(it))).into(),
        }
    }

    /// Each tool and each document, as policies are asked about it.
    pub(super) fn named(&self) -> Vec<Named> {
        let tools = self.tools.iter().map(|(name, it)| Named::Tool(name.clone(), it.kind()));
        tools.chain(self.documents.iter().cloned()).collect()
    }
}

/// Applies one profile's restrictions to what policies allow.
#[derive(Clone, Copy)]
pub(super) struct ProfileFilter<'a> {
    pub(super) name: &'a str,
    pub(super) profile: &'a Profile,
    pub(super) extras: &'a Extras,
    pub(super) catalog: &'a Catalog,
}

impl ProfileFilter<'_> {
    /// The profile's cap on access to `thing`, if any. `reach` must already contain the tools.
    pub(super) fn against(&self, thing: &Thing, reach: &Reach) -> Option<Access> {
        use ConversationTool::{ReadResource, ReadSkill, SearchResources};
        match thing.kind {
            "tool" if !self.has(&thing.name) => Some(Access::Hidden(self.lacks("this tool"))),
            "process" if !self.has(RUN_PROCESS) => {
                let ruling = self.lacks("`run_process`, so it cannot propose anything");
                let looks = self.has(LIST_PROCESSES) || self.has(DESCRIBE_PROCESS);
                Some(if looks { Access::Refused(ruling) } else { Access::Hidden(ruling) })
            }
            "resource" => self.unless_read_by(&[ReadResource, SearchResources], reach),
            "skill" => self.unless_read_by(&[ReadSkill], reach),
            _ => None,
        }
    }

    fn unless_read_by(&self, readers: &[ConversationTool], reach: &Reach) -> Option<Access> {
        let on = self.extras.tools.iter().filter(|(_, role)| readers.contains(role));
        let on: Vec<_> = on.map(|(name, _)| name).collect();
        if on.iter().any(|&name| reach.get(&thing("tool", name.clone())) == Some(&Access::Open)) {
            None
        } else if on.is_empty() || on.iter().any(|name| self.has(name)) {
            Some(hidden("no-reader", "No tool that reads it is offered."))
        } else {
            Some(Access::Hidden(self.lacks("every tool that reads it")))
        }
    }

    fn has(&self, tool: &str) -> bool {
        let role = self.extras.tools.get(tool).copied();
        let kind = role.map_or_else(|| ActionKind::of(tool, self.catalog), |it| it.kind());
        self.profile.admits(tool, kind, role == Some(ConversationTool::UpdatePlan))
    }

    fn lacks(&self, what: &str) -> Ruling {
        Ruling::native(PROFILE, &format!("The profile `{}` lacks {what}.", self.name))
    }
}
