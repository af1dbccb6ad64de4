//! The people whom a gateway serves.

use countersign_engine::Error;
use countersign_store::{Link, Member, Rotated, Standing, is_persons_name};

use super::Operator;

impl Operator {
    /// Everyone by name, and then those who were removed. A shared account counts as connected.
    pub async fn people(&self) -> Result<Vec<Member>, Error> {
        let mut members = self.store.people().members().await?;
        for member in members.iter_mut().filter(|it| it.standing != Standing::Removed) {
            self.each_application().iter().for_each(|own| own.add_standing_to(member));
        }
        Ok(members)
    }

    /// Adds what only the configuration knows: a shared account, or an application with no link.
    fn add_standing_to(&self, member: &mut Member) {
        let is_shared = self.gateway.as_ref().is_some_and(|it| it.0.has_shared_account());
        if is_shared && member.standing == Standing::NotConnected {
            member.standing = Standing::Connected;
        }
        let (Some(name), links) = (self.application(), &mut member.applications) else { return };
        links.retain(|it| !is_shared || it.application != name);
        if links.iter().all(|it| it.application != name) {
            let standing = if is_shared { Standing::Connected } else { Standing::NotConnected };
            links.push(Link { application: name.into(), id: None, standing });
            links.sort_by(|one, other| one.application.cmp(&other.application));
        }
    }

    /// Revokes every token, JWT and sign-in of the person with this name or id, and replaces those
    /// that the gateway issued. Their application credential and their cards are kept.
    pub async fn rotate_person(&self, name: &str) -> Result<Rotated, Error> {
        Ok(self.store.people().rotate_tokens(&self.member(name).await?).await?)
    }

    /// Gives the person with this name or id a `new_name`. Earlier entries keep the former one.
    pub async fn rename_person(&self, name: &str, new_name: &str) -> Result<(), Error> {
        if !is_persons_name(new_name) {
            return Err(Error::Invalid("a name is 1 to 100 visible characters".into()));
        }
        match self.store.people().rename_person(&self.member(name).await?, new_name).await? {
            true => Ok(()),
            false => Err(Error::Invalid(format!("`{new_name}` is another person's name or id"))),
        }
    }

    /// Removes the person with this name or id. Returns their id and the number of cards closed.
    pub async fn remove_person(&self, name: &str) -> Result<(String, usize), Error> {
        let id = self.member(name).await?;
        let closed = self.store.people().remove_person(&id).await?;
        Ok((id, closed))
    }

    /// Lets the removed person `id` sign in, and connect the application, again.
    pub async fn restore_person(&self, id: &str) -> Result<(), Error> {
        match self.store.people().restore_person(id).await? {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "nobody with the id `{id}` is removed; `countersign person list` shows who is"
            ))),
        }
    }

    pub(super) async fn member(&self, name: &str) -> Result<String, Error> {
        match self.store.people().people_called(name).await?.as_slice() {
            [id] => Ok(id.clone()),
            [] => Err(Error::Invalid(format!(
                "nobody has the name or id `{name}`; `countersign person list` shows everyone"
            ))),
            _ => Err(Error::Invalid(format!(
                "`{name}` is one person's name and another's id; give the first's id or the second's name"
            ))),
        }
    }
}
