//! What a policy can look up: its settings, the time, the application, facts of the subject, and
//! what a call leads to.

#[cfg(target_arch = "wasm32")]
use crate::bindings::facts as host;
use crate::bindings::facts::Node;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::host;
use crate::{BadSetting, Call, Change, Decimal, Moment, RelatedRecord, Subject, Value};

/// The root of the policy's settings.
pub fn settings() -> Setting {
    Setting { pointer: String::new() }
}

/// The call's time in a `zone` such as `UTC` or `Europe/Berlin`, to the minute.
///
/// `None` for an unknown zone, and in a hook. In `check_settings`, it is the start of 1970.
pub fn time(zone: &str) -> Option<Moment> {
    host::time(zone)
}

/// The name of the application, as in `[applications.NAME]`.
///
/// `None` for a single `[application]`, for the gateway's own tools, in a hook and in `check_settings`.
pub fn application() -> Option<String> {
    host::application()
}

/// A place in the settings, where there may or may not be something.
///
/// Walking to a place is free of look-ups. Each read is one, and costs fuel.
#[derive(Clone, Debug)]
pub struct Setting {
    pointer: String,
}

impl Setting {
    /// The place of `key` in the object here.
    pub fn get(&self, key: &str) -> Setting {
        Setting { pointer: child(&self.pointer, key) }
    }

    /// Whether anything is here, be it null or empty.
    pub fn exists(&self) -> bool {
        host::setting(&self.pointer).is_some()
    }

    /// The value here, unless it is a list or an object with something in it.
    pub fn value(&self) -> Option<Value> {
        match host::setting(&self.pointer)? {
            Node::Leaf(value) => Some(value),
            Node::Items(_) | Node::Keys(_) => None,
        }
    }

    /// The text here.
    pub fn text(&self) -> Option<String> {
        match self.value()? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The number here, as [`Value::decimal`] reads it.
    pub fn decimal(&self) -> Option<Decimal> {
        self.value()?.decimal()
    }

    /// Whether a list is here with `text` in it. One look-up, however long the list.
    pub fn contains(&self, text: &str) -> bool {
        host::setting_contains(&self.pointer, text)
    }

    /// The places of the items of the list here. There are none where there is no list.
    pub fn items(&self) -> impl ExactSizeIterator<Item = Setting> + use<> {
        let count = match host::setting(&self.pointer) {
            Some(Node::Items(count)) => count,
            _ => 0,
        };
        let list = self.clone();
        (0..count).map(move |index| list.get(&index.to_string()))
    }

    /// The texts in the list here.
    pub fn texts(&self) -> Vec<String> {
        self.items().filter_map(|item| item.text()).collect()
    }

    /// The keys of the object here, sorted. There are none where there is no object.
    pub fn keys(&self) -> Vec<String> {
        match host::setting(&self.pointer) {
            Some(Node::Keys(keys)) => keys,
            _ => Vec::new(),
        }
    }

    /// A complaint about this place, for [`Policy::check_settings`](crate::Policy::check_settings).
    /// The operator is shown its line in their file.
    pub fn bad(&self, message: impl Into<String>) -> BadSetting {
        BadSetting { pointer: self.pointer.clone(), message: message.into() }
    }
}

impl Subject {
    /// Whether the person has `role`.
    pub fn has_role(&self, role: &str) -> bool {
        host::has_role(role)
    }

    /// Whether the person has `permission`.
    pub fn has_permission(&self, permission: &str) -> bool {
        host::has_permission(permission)
    }

    /// One of the person's attributes.
    pub fn attribute(&self, name: &str) -> Option<String> {
        host::attribute(name)
    }
}

impl Call {
    /// The records that `name` leads to: an `id_of` input or field, or the entity of the records'
    /// parent. Any other name is a fault, and so is this look-up for a read tool.
    pub fn related(&self, name: &str) -> Vec<RelatedRecord> {
        host::related(name)
    }

    /// The other changes on this call's card, in order.
    ///
    /// Test the number of `records` before this look-up, or count the other changes' too: after it,
    /// a policy is not asked about all of a process's changes as one call.
    pub fn other_changes(&self) -> Vec<Change> {
        host::other_changes()
    }
}

/// The JSON Pointer to `key` beneath `parent`.
pub(crate) fn child(parent: &str, key: &str) -> String {
    let mut pointer = String::with_capacity(parent.len() + 1 + key.len());
    pointer.push_str(parent);
    pointer.push('/');
    if key.bytes().any(|byte| matches!(byte, b'~' | b'/')) {
        pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
    } else {
        pointer.push_str(key);
    }
    pointer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Facts, json};

    #[test]
    fn settings_can_be_walked_whatever_their_keys() {
        Facts::default().settings(json!({"b": {"x/y~": ["one", 2]}, "a": []})).install();
        let list = settings().get("b").get("x/y~");
        assert_eq!(settings().keys(), ["a", "b"]);
        assert_eq!(list.items().len(), 2);
        assert_eq!(list.texts(), ["one"]);
        assert!(list.contains("one") && !list.contains("2"));
        assert_eq!(list.bad("no").pointer, "/b/x~1y~0");
    }

    #[test]
    fn the_application_has_no_name_unless_it_is_given_one() {
        Facts::default().application("shop").install();
        assert_eq!(application().as_deref(), Some("shop"));
        Facts::default().install();
        assert_eq!(application(), None);
    }

    #[test]
    fn an_empty_list_is_not_an_absent_one() {
        Facts::default().settings(json!({"empty": []})).install();
        assert!(settings().get("empty").exists());
        assert!(!settings().get("absent").exists());
    }
}
