//! Name patterns.

/// Whether `name` fits `pattern`, in which `*` stands for any run of characters. Case counts.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.as_bytes(), name.as_bytes());
    // Where to try again, with the latest `*` taking one byte more.
    let mut retry = None;
    loop {
        match (pattern, name) {
            ([b'*'], _) | ([], []) => return true,
            ([b'*', rest @ ..], _) => (pattern, retry) = (rest, Some((rest, name))),
            ([wanted, rest @ ..], [found, tail @ ..]) if wanted == found => {
                (pattern, name) = (rest, tail)
            }
            _ => match retry {
                Some((rest, [_, tail @ ..])) => {
                    (pattern, name, retry) = (rest, tail, Some((rest, tail)))
                }
                _ => return false,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("role", "role", true)]
    #[case("role", "roles", false)]
    #[case("audit*", "audit", true)]
    #[case("audit*", "run_audit", false)]
    #[case("*_role", "a_role_role", true)]
    #[case("*_role", "a_role_b", false)]
    #[case("*secret*", "secsecrets", true)]
    #[case("a*b*a", "aba", true)]
    #[case("ab*ba", "aba", false)]
    #[case("**é", "café", true)]
    #[case("", "a", false)]
    fn a_star_stands_for_any_run(#[case] pattern: &str, #[case] name: &str, #[case] fits: bool) {
        assert_eq!(matches_pattern(pattern, name), fits);
    }
}
