//! The person's pages, as a browser without scripts sees them.

mod answering;
mod deciding;
mod history;
mod host_name;
mod leading_on;
mod leaving_out;
mod links;
mod showing;
mod signing_in;
mod typing;
mod under_way;
mod undoing;

use reqwest::RequestBuilder;

use crate::rig::User;
use crate::server::{Reply, Served, send};

/// Keeps one cookie, and the form token and ticked boxes of the last page that had a token.
pub struct Browser<'a> {
    served: &'a Served,
    cookie: (String, String),
    csrf: String,
    pub ticked: Vec<String>,
}

impl<'a> Browser<'a> {
    pub fn new(served: &'a Served) -> Self {
        Self { served, cookie: Default::default(), csrf: String::new(), ticked: Vec::new() }
    }

    pub async fn signed_in(served: &'a Served, user: &User) -> Self {
        let mut browser = Self::new(served);
        assert_eq!(browser.sign_in("/sign-in", &user.person_token).await.status, 303);
        assert_eq!(browser.open("/cards").await.status, 200);
        browser
    }

    pub async fn sign_in(&mut self, path: &str, token: &str) -> Reply {
        self.open(path).await;
        self.go(self.form(path, &[("token", token)])).await
    }

    pub async fn open(&mut self, path: &str) -> Reply {
        self.go(self.with_cookie(self.served.get(path))).await
    }

    /// A form of the last page, ready to send.
    pub fn form(&self, action: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let mut fields = [fields, &[("csrf", &self.csrf)]].concat();
        fields.extend(self.ticked.iter().map(|name| (name.as_str(), "on")));
        self.with_cookie(self.served.post(action)).form(&fields)
    }

    pub fn with_cookie(&self, request: RequestBuilder) -> RequestBuilder {
        let (name, value) = &self.cookie;
        request.header("cookie", format!("another=größer; {name}={value}").into_bytes())
    }

    pub fn session(&self) -> &str {
        &self.cookie.1
    }

    pub fn replace_cookie(&mut self, value: &str) {
        self.cookie.1 = value.into();
    }

    async fn go(&mut self, request: RequestBuilder) -> Reply {
        let reply = send(request).await;
        let set = reply.header("set-cookie").split(';').next().and_then(|it| it.split_once('='));
        if let Some((name, value)) = set {
            self.cookie = (name.into(), value.into());
        }
        if let Some(csrf) = hidden(&reply, "csrf") {
            self.csrf = csrf.into();
            self.ticked = ticked(&reply).into_iter().map(Into::into).collect();
        }
        reply
    }
}

pub fn hidden<'a>(page: &'a Reply, name: &str) -> Option<&'a str> {
    page.text.split_once(&format!(r#"name="{name}" value=""#))?.1.split('"').next()
}

/// The names of the checkboxes that are ticked.
pub fn ticked(page: &Reply) -> Vec<&str> {
    let tags = page.text.split("<input ").filter_map(|it| Some(it.split_once('>')?.0));
    let ticked = tags.filter(|tag| tag.contains("checkbox") && tag.ends_with(" checked"));
    ticked.filter_map(|tag| tag.split_once(r#"name=""#)?.1.split('"').next()).collect()
}

/// Asserts that a reader of `page` finds each of `phrases`, in this order.
#[track_caller]
pub fn assert_reads(page: &Reply, phrases: &[&str]) {
    let (_, body) = page.text.split_once("<body>").unwrap();
    let text: String = body.split('<').map(|it| it.split_once('>').map_or(it, |it| it.1)).collect();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    phrases.iter().fold(text.as_str(), |rest, phrase| {
        rest.split_once(phrase).unwrap_or_else(|| panic!("no {phrase:?} in order in: {text}")).1
    });
}

/// Whether `page` has a form that posts to `action`.
pub fn has_form(page: &Reply, action: &str) -> bool {
    page.text.contains(&format!(r#"action="{action}""#))
}

/// Where the link with this `label` leads.
#[track_caller]
pub fn link(page: &Reply, label: &str) -> String {
    let before = page.text.split_once(&format!(">{label}</a>"));
    let (before, _) = before.unwrap_or_else(|| panic!("no link {label:?} in: {}", page.text));
    let href = before.rsplit_once(r#"href=""#).unwrap().1.split('"').next().unwrap();
    href.replace("&#38;", "&").replace("&amp;", "&")
}
