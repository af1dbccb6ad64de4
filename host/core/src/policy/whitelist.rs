use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The fields of one entity that a person may be shown, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Whitelist(BTreeMap<String, Treatment>);

impl Whitelist {
    /// The fields that both keep, each with the most that both show.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let both = |(name, mine): (String, Treatment)| Some((mine.and(other.get(&name)?), name));
        self.0.into_iter().filter_map(both).map(|(treatment, name)| (name, treatment)).collect()
    }

    pub fn get(&self, field: &str) -> Option<Treatment> {
        self.0.get(field).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Treatment)> {
        self.0.iter().map(|(name, treatment)| (name.as_str(), *treatment))
    }
}

/// A field named twice takes the most that both treatments show.
impl FromIterator<(String, Treatment)> for Whitelist {
    fn from_iter<Fields: IntoIterator<Item = (String, Treatment)>>(fields: Fields) -> Self {
        let mut kept = BTreeMap::<String, Treatment>::new();
        for (name, treatment) in fields {
            kept.entry(name).and_modify(|it| *it = it.and(treatment)).or_insert(treatment);
        }
        Self(kept)
    }
}

/// How a kept field is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Treatment {
    Show,
    /// Truncated to this many characters. This limits size, and does not count as a mask.
    Cut(u32),
    /// Masked, except for this many trailing characters.
    Last(u32),
    /// A mask that leaves an address's first letter and domain.
    Email,
    /// A mask that tells only whether it has a value.
    Set,
}

impl Treatment {
    /// The treatment that the contract calls `name`, if there is one.
    pub fn named(name: &str, number: u32) -> Option<Self> {
        match name {
            "show" => Some(Self::Show),
            "cut" => Some(Self::Cut(number)),
            "last" => Some(Self::Last(number)),
            "email" => Some(Self::Email),
            "set" => Some(Self::Set),
            _ => None,
        }
    }

    /// The most that both show, for every value.
    ///
    /// A mask shows an end that a cut hides, and `last:2` shows a part of `1234`, which `last:4`
    /// masks whole. So a mask and anything else but `show` leave only [`Treatment::Set`].
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Show, kept) | (kept, Self::Show) => kept,
            (Self::Cut(a), Self::Cut(b)) => Self::Cut(a.min(b)),
            _ if self == other => self,
            _ => Self::Set,
        }
    }

    /// Whether it shows some part of a value that `other` does not.
    pub fn exceeds(self, other: Self) -> bool {
        self.and(other) != self
    }

    /// Whether it hides the value.
    pub fn is_mask(self) -> bool {
        !matches!(self, Self::Show | Self::Cut(_))
    }
}

/// As the standard policy's settings write it: `show`, `cut:600`.
impl std::fmt::Display for Treatment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Show => formatter.write_str("show"),
            Self::Cut(characters) => write!(formatter, "cut:{characters}"),
            Self::Last(characters) => write!(formatter, "last:{characters}"),
            Self::Email => formatter.write_str("email"),
            Self::Set => formatter.write_str("set"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Treatment::{Cut, Email, Last, Set, Show};
    use super::*;

    #[test]
    fn treatments_combine_alike_in_any_order() {
        let all = [Show, Cut(2), Cut(9), Last(2), Last(4), Email, Set];
        for (a, b, c) in
            all.iter().flat_map(|&a| all.iter().flat_map(move |&b| all.map(|c| (a, b, c))))
        {
            assert_eq!(a.and(b), b.and(a));
            assert_eq!(a.and(b).and(c), a.and(b.and(c)));
            assert_eq!(a.and(b).is_mask(), a.is_mask() || b.is_mask());
        }
    }

    #[test]
    fn whitelists_intersect_and_two_masks_leave_only_set() {
        let list = |fields: &[(&str, Treatment)]| -> Whitelist {
            fields.iter().map(|&(name, treatment)| (name.to_owned(), treatment)).collect()
        };
        let first = list(&[("title", Cut(9)), ("email", Email), ("salary", Show)]);
        let second = list(&[("title", Cut(2)), ("email", Last(4))]);
        assert_eq!(first.and(second), list(&[("title", Cut(2)), ("email", Set)]));
    }
}
