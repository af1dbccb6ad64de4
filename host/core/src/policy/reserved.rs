use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Names that cannot be inputs.
///
/// Case is ignored, and so is how words are joined, because some applications ignore both:
/// `approvedBy` also reserves `approved_by` and `Approved-By`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reserved {
    pub names: BTreeSet<String>,
    /// Patterns in which `*` stands for any run of characters.
    pub patterns: BTreeSet<String>,
}

impl Reserved {
    /// The union of both.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.names.extend(other.names);
        self.patterns.extend(other.patterns);
        self
    }

    pub fn holds(&self, name: &str) -> bool {
        [str::to_lowercase, snake_case].into_iter().any(|spell| {
            let name = spell(name);
            self.names.iter().any(|reserved| spell(reserved) == name)
                || self.patterns.iter().any(|pattern| matches_pattern(&spell(pattern), &name))
        })
    }
}

/// `name` in lower case, with `_` between its words. Every other character stays, `*` included.
pub fn snake_case(name: &str) -> String {
    let mut spelt = String::with_capacity(name.len() + 4);
    let mut previous = '_';
    for character in name.chars() {
        if character.is_uppercase() && (previous.is_lowercase() || previous.is_numeric()) {
            spelt.push('_');
        }
        match character {
            '-' | ' ' => spelt.push('_'),
            _ => spelt.extend(character.to_lowercase()),
        }
        previous = character;
    }
    spelt
}

/// Whether `name` fits `pattern`, in which `*` stands for any run of characters. Case counts.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(inner) = name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix)) else {
        return false;
    };
    middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("*_expectedType", "load_EXPECTEDtype", true)]
    #[case("filter*", "filter", true)]
    #[case("a*b*c", "a-b-b-c", true)]
    #[case("a*b*c", "a-c", false)]
    #[case("ab*ba", "aba", false)]
    #[case("sudo", "pseudo", false)]
    fn a_star_stands_for_any_run(#[case] pattern: &str, #[case] name: &str, #[case] held: bool) {
        let reserved = Reserved { patterns: [pattern.into()].into(), ..Reserved::default() };
        assert_eq!(reserved.holds(name), held);
    }
}
