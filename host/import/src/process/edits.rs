//! Infers which of an entity's fields a request body writes.

use serde_json::Value;

use crate::entity::Entity;
use crate::fields::{Field, Fields, step};
use crate::names::snake;
use crate::schema::{Kind, Schema};

#[derive(Default)]
pub(super) struct Edits {
    /// Whether some input `sets` a field.
    pub(super) sets_any: bool,
    /// Fields that an input changes indirectly, as an owner's id changes the owner's name.
    pub(super) watched: Vec<String>,
}

impl Edits {
    /// Records which field of `entity` is set by `input`, which is sent as the property `key`.
    pub(super) fn note(
        &mut self,
        entity: &Entity,
        key: &str,
        schema: &Schema<'_>,
        input: &mut Value,
    ) {
        let fields = &entity.fields;
        if let Some(field) = property(fields, key) {
            return self.set(input, field);
        }
        if let Some(Value::Object(members)) = input.get_mut("members") {
            // Some applications take a record's fields inside an object that is named after it.
            let wraps = format!("_{}", entity.name).ends_with(&format!("_{}", snake(key)));
            for (name, member) in members {
                let nested = at(fields, &format!("{}.{}", step(key), step(name)));
                if let Some(field) = nested.or_else(|| property(fields, name).filter(|_| wraps)) {
                    self.set(member, field);
                }
            }
            return;
        }
        // The reply has an object here, and the request has only a reference to it.
        let starts = [".", "[]."].map(|next| step(key) + next);
        let is_beneath = |it: &&Field| starts.iter().any(|start| it.path.starts_with(start));
        let beneath: Vec<_> = fields.kept.iter().filter(is_beneath).collect();
        let is_alike = |field: &Field| {
            field.kind == Kind::Text
                && schema.each().kind() == Kind::Text
                && field.is_list == (schema.kind() == Kind::List)
        };
        match beneath[..] {
            [field] if is_alike(field) => self.set(input, field),
            _ => self
                .watched
                .extend(beneath.iter().filter(|it| !it.secret).map(|it| it.name.clone())),
        }
    }

    /// Like `note`, for a path under the record's, whose body may describe something else. A
    /// property sets a field only if the path ends in its name, as in `/posts/{id}/locked`.
    pub(super) fn note_beneath(
        &mut self,
        entity: &Entity,
        key: &str,
        words: &[String],
        input: &mut Value,
    ) {
        let Some(field) = property(&entity.fields, key) else { return };
        if words.last().is_some_and(|last| last.trim_end_matches("_json") == snake(key)) {
            self.set(input, field);
        } else if !field.secret {
            self.watched.push(field.name.clone());
        }
    }

    fn set(&mut self, input: &mut Value, field: &Field) {
        input["sets"] = field.name.as_str().into();
        self.sets_any = true;
    }
}

/// The field that a reply has under the property `name`, or under another spelling of it.
fn property<'a>(fields: &'a Fields, name: &str) -> Option<&'a Field> {
    at(fields, &step(name)).or_else(|| fields.called(name))
}

fn at<'a>(fields: &'a Fields, path: &str) -> Option<&'a Field> {
    fields.at(path).or_else(|| fields.at(&format!("{path}[]")))
}
