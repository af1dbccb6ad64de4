//! Which fields a person may see.

use countersign_sdk::{
    BadSetting, Entity, Field, Setting, Subject, Treatment, Whitelist, settings,
};

use crate::Standard;

impl Whitelist for Standard {
    fn treatment(&self, subject: &Subject, entity: &Entity, field: &Field) -> Option<Treatment> {
        let entry =
            |scope: Setting| parse(&scope.get("fields").get(&entity.name).get(&field.name).text()?);
        let roles = settings().get("roles");
        let held = self
            .held_roles
            .get_or_init(|| roles.keys().into_iter().filter(|r| subject.has_role(r)).collect());

        let by_role =
            held.iter().filter_map(|role| entry(roles.get(role))).max_by_key(|entry| shows(*entry));
        by_role.or_else(|| entry(settings()))?
    }
}

pub fn check_settings() -> Result<(), BadSetting> {
    let scopes = members(settings().get("roles")).chain([settings()]);
    for entry in scopes.flat_map(|scope| members(scope.get("fields"))).flat_map(members) {
        let text = entry.text().unwrap_or_default();
        if parse(&text).is_none() {
            return Err(entry.bad(format!(
                "`{text}` is not a treatment; write `show`, `cut:N`, `last:N`, `email`, `set` or `hide`, with N above 0"
            )));
        }
    }
    Ok(())
}

/// An entry of a whitelist. `None` is `hide`, by which a role loses a field that everyone else has.
type Entry = Option<Treatment>;

fn parse(text: &str) -> Option<Entry> {
    let count = |digits: &str| digits.parse().ok().filter(|count| *count > 0);
    Some(match (text, text.split_once(':')) {
        ("hide", _) => None,
        ("show", _) => Some(Treatment::Show),
        ("email", _) => Some(Treatment::Email),
        ("set", _) => Some(Treatment::Set),
        (_, Some(("cut", digits))) => Some(Treatment::Cut(count(digits)?)),
        (_, Some(("last", digits))) => Some(Treatment::Last(count(digits)?)),
        _ => return None,
    })
}

/// Orders entries by how much they show. Neither mask contains the other, so their order is a convention.
fn shows(entry: Entry) -> (u8, u32) {
    match entry {
        Some(Treatment::Show) => (5, 0),
        Some(Treatment::Cut(characters)) => (4, characters),
        Some(Treatment::Email) => (3, 0),
        Some(Treatment::Last(characters)) => (2, characters),
        Some(_) => (1, 0),
        None => (0, 0),
    }
}

fn members(object: Setting) -> impl Iterator<Item = Setting> {
    object.keys().into_iter().map(move |key| object.get(&key))
}

#[cfg(test)]
mod tests {
    use countersign_sdk::testing::{Facts, json};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(&[], Some(Treatment::Email))]
    #[case(&["unmentioned"], Some(Treatment::Email))]
    #[case(&["trainee"], Some(Treatment::Set))]
    #[case(&["contractor"], None)]
    #[case(&["contractor", "trainee"], Some(Treatment::Set))]
    #[case(&["finance", "trainee"], Some(Treatment::Show))]
    fn a_role_replaces_the_common_entry_and_the_widest_role_wins(
        #[case] roles: &[&str],
        #[case] expected: Entry,
    ) {
        let email = |treatment| json!({"fields": {"customer": {"email": treatment}}});
        let mut settings = email("email");
        settings["roles"] =
            json!({"finance": email("show"), "trainee": email("set"), "contractor": email("hide")});
        let subject = roles
            .iter()
            .fold(Facts::default().settings(settings), |facts, role| facts.role(role))
            .install();
        let field = Field { name: "email".into(), kind: "text".into(), secret: false };
        let entity = Entity { name: "customer".into(), fields: vec![field.clone()] };
        assert_eq!(Standard::default().treatment(&subject, &entity, &field), expected);
    }

    #[rstest]
    fn a_treatment_that_is_not_one_is_located(
        #[values("shwo", "cut", "cut:0", "cut:-1", "last:x", "set:1")] text: &str,
    ) {
        Facts::default()
            .settings(json!({"roles": {"hr": {"fields": {"staff": {"pay": text}}}}}))
            .install();
        assert_eq!(check_settings().unwrap_err().pointer, "/roles/hr/fields/staff/pay");
    }
}
