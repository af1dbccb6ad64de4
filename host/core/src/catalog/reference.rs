//! What the names in a process's sentence and context refer to.

use super::{Catalog, Entity, Process, Sentence, Takes};

/// What a placeholder, or an item of a process's context, refers to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reference<'a> {
    Records,
    Count,
    Id,
    /// An input's name, with those of its members after dots.
    Input(&'a str),
    Field(&'a str),
    /// A relation's name, and a field of the related record.
    Related(&'a str, &'a str),
}

impl Process {
    /// What `name` refers to. An input wins over anything else of its name.
    #[doc(hidden)]
    pub fn reference<'a>(&self, name: &'a str) -> Reference<'a> {
        let input = |name: &str| self.inputs().iter().find(|it| it.name == name);
        match name.split_once('.') {
            _ if input(name).is_some() => Reference::Input(name),
            None if name == "records" => Reference::Records,
            None if name == "count" => Reference::Count,
            None => Reference::Input(name),
            Some((root, field)) => match input(root) {
                Some(input) if input.id_of.is_none() => Reference::Input(name),
                None if name == "record.id" => Reference::Id,
                None if root == "record" => Reference::Field(field),
                _ => Reference::Related(root, field),
            },
        }
    }

    /// All that its sentence and its context refer to.
    #[doc(hidden)]
    pub fn references(&self) -> impl Iterator<Item = Reference<'_>> {
        let names = self.sentence.iter().flat_map(Sentence::placeholders);
        names.chain(self.context.iter().map(String::as_str)).map(|name| self.reference(name))
    }
}

impl Catalog {
    /// The entity of the records that `process` takes.
    #[doc(hidden)]
    pub fn taken_by(&self, process: &Process) -> Option<&Entity> {
        self.entity(process.entity.as_ref().filter(|_| process.takes != Takes::None)?)
    }

    /// The name and entity of each record that `process` leads to: by an input, by a field of its
    /// record, or as that record's parent.
    #[doc(hidden)]
    pub fn relations<'a>(&'a self, process: &'a Process) -> Vec<(&'a str, &'a Entity)> {
        let own = self.taken_by(process);
        let inputs = process.inputs().iter().map(|it| (&it.name, &it.id_of));
        let fields =
            own.into_iter().flat_map(Entity::policy_fields).map(|it| (&it.name, &it.id_of));
        let parent = own.and_then(|it| Some((it.parent.as_ref()?, &it.parent)));
        let each = inputs.chain(fields).chain(parent);
        each.filter_map(|(name, entity)| Some((name.as_str(), self.entity(entity.as_ref()?)?)))
            .collect()
    }

    /// The fields of `entity` that some process's card shows of a related record.
    #[doc(hidden)]
    pub fn quoted_fields(&self, entity: &str) -> Vec<&str> {
        let mut fields = Vec::new();
        for process in self.processes() {
            for reference in process.references() {
                let Reference::Related(name, field) = reference else { continue };
                let is_it = |it: &(&str, &Entity)| it.0 == name && it.1.name == entity;
                fields.extend(self.relations(process).iter().any(is_it).then_some(field));
            }
        }
        fields
    }
}
