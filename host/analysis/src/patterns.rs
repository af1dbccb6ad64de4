//! Whether patterns cover another. In a pattern, `*` stands for any run of characters.
//!
//! Put a character that no pattern has in the place of each `*`. A pattern that fits this name can
//! only have taken those characters with its own stars, so it fits whatever stands there instead.
//! That one name therefore decides for all names of the pattern.

use countersign_core::policy::matches_pattern;

/// The name of `pattern` that only patterns which cover it fit. `others` are all that are tried.
pub(crate) fn general_name<'a>(
    pattern: &str,
    others: impl Iterator<Item = &'a str> + Clone,
) -> String {
    // Neither digits nor ideographs have a case.
    let mut characters = "xqzj0123456789".chars().chain('\u{4E00}'..='\u{9FFF}');
    let is_unused = |it: &char| {
        let capital = it.to_ascii_uppercase();
        !others.clone().any(|other| other.contains([*it, capital]))
    };
    match characters.find(is_unused) {
        Some(unused) => pattern.replace('*', &unused.to_string()),
        // A star in a name can only be taken by a star, so it serves too.
        None => pattern.into(),
    }
}

/// Whether `name` fits one of `patterns`, which are in lower case.
pub(crate) fn any_fits<'a>(patterns: impl IntoIterator<Item = &'a str>, name: &str) -> bool {
    let name = name.to_lowercase();
    patterns.into_iter().any(|pattern| matches_pattern(pattern, &name))
}
