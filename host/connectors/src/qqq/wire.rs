//! The parts of QQQ's replies that the connector reads. QQQ omits empty members.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Overview {
    pub(super) tables: BTreeMap<String, Table>,
    pub(super) processes: BTreeMap<String, Process>,
    pub(super) app_tree: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) name: String,
    #[serde(deserialize_with = "or_empty")]
    pub(super) children: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Table {
    pub(super) label: Option<String>,
    pub(super) is_hidden: bool,
    pub(super) read_permission: bool,
    pub(super) primary_key_field: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) fields: IndexMap<String, Field>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Process {
    pub(super) label: Option<String>,
    pub(super) table_name: Option<String>,
    pub(super) is_hidden: bool,
    pub(super) has_permission: bool,
    pub(super) step_flow: Option<String>,
    pub(super) durable_job_eligible: Option<bool>,
    pub(super) durable_job_always: Option<bool>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) frontend_steps: Vec<Screen>,
}

impl Process {
    pub(super) fn is_durable(&self) -> bool {
        [self.durable_job_eligible, self.durable_job_always].contains(&Some(true))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Screen {
    pub(super) name: String,
    pub(super) label: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) components: Vec<Component>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) form_fields: Vec<Field>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) view_fields: Vec<Field>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) record_list_fields: Vec<Field>,
}

impl Screen {
    pub(super) fn has(&self, component: &str) -> bool {
        self.components.iter().any(|it| it.kind == component)
    }
}

/// A screen's component, or a field's adornment.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Component {
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) values: Map<String, Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) label: Option<String>,
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) is_required: bool,
    pub(super) is_editable: bool,
    pub(super) is_hidden: bool,
    pub(super) is_heavy: bool,
    pub(super) default_value: Value,
    pub(super) max_length: Option<usize>,
    pub(super) possible_value_source_name: Option<String>,
    pub(super) access_tier: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) adornments: Vec<Component>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Records {
    #[serde(deserialize_with = "or_empty")]
    pub(super) records: Vec<Row>,
    pub(super) total_records: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Row {
    pub(super) table_name: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) values: Map<String, Value>,
    /// The values as formatted for QQQ's UI.
    #[serde(deserialize_with = "or_empty")]
    pub(super) display_values: Map<String, Value>,
}

/// The `error` member of any reply. Without this check an error would parse as an empty result.
#[derive(Deserialize)]
pub(super) struct ErrorReply {
    pub(super) error: Option<IgnoredAny>,
}

/// The answer to `init`, `step` or `status`. It comes with status 200 even when it is an error.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Reply {
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(rename = "processUUID")]
    pub(super) process_uuid: Option<String>,
    #[serde(rename = "jobUUID")]
    pub(super) job_uuid: Option<String>,
    pub(super) next_step: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) values: Map<String, Value>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) process_meta_data_adjustment: Adjustment,
    pub(super) message: Option<String>,
    pub(super) error: Option<String>,
    pub(super) user_facing_error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Adjustment {
    pub(super) updated_frontend_step_list: Option<Vec<Screen>>,
    #[serde(deserialize_with = "or_empty")]
    pub(super) updated_fields: BTreeMap<String, Field>,
}

fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
