//! Paths into a JSON reply, such as `labels[].name`.

use std::str::FromStr;

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Path(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Into an object's member.
    Member(String),
    /// Into each item of a list.
    Items,
}

impl Path {
    /// The path of the whole row.
    pub(super) const ROOT: Self = Self(Vec::new());

    /// The path of the top-level member called `name`.
    pub(super) fn member(name: &str) -> Self {
        Self(vec![Step::Member(name.to_owned())])
    }

    pub(super) fn steps(&self) -> &[Step] {
        &self.0
    }

    /// Whether it gives a list of values.
    pub(super) fn is_list(&self) -> bool {
        self.0.contains(&Step::Items)
    }
}

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("`{text}` is not a path, such as `user.login` or `labels[].name`");
        let mut steps = Vec::new();
        let mut rest = text.chars().peekable();
        loop {
            let mut name = String::new();
            while let Some(next) = rest.next_if(|it| !".[]{}".contains(*it)) {
                name.push(if next == '\\' { rest.next().ok_or_else(wrong)? } else { next });
            }
            let opens_with_a_list = steps.is_empty() && rest.peek() == Some(&'[');
            if !name.is_empty() && name.trim() == name {
                steps.push(Step::Member(name));
            } else if !name.is_empty() || !opens_with_a_list {
                return Err(wrong());
            }
            while rest.next_if_eq(&'[').is_some() {
                rest.next_if_eq(&']').ok_or_else(wrong)?;
                steps.push(Step::Items);
            }
            match rest.next() {
                None => return Ok(Self(steps)),
                Some('.') => {}
                Some(_) => return Err(wrong()),
            }
        }
    }
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
