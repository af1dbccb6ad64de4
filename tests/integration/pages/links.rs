//! An application chooses each record's address, and only a web page's becomes a link.

use std::sync::Arc;

use async_trait::async_trait;
use countersign_gateway::application::*;
use countersign_gateway::card::Receipt;
use countersign_gateway::{Application, Refusal};
use rstest::rstest;
use secrecy::SecretString;

use super::{Browser, assert_reads};
use crate::desk::Desk;
use crate::rig::Rig;
use crate::server::Served;

#[rstest]
#[case("https://desk.test/a\"b", Some("https://desk.test/a%22b"))]
#[case("javascript:alert('desk.test')", None)]
#[case(" JavaScript://desk.test/%0Aalert(1)", None)]
#[case("data:text/html,desk.test", None)]
#[case("//desk.test", None)]
#[tokio::test]
async fn only_a_web_address_becomes_a_link(#[case] url: &'static str, #[case] href: Option<&str>) {
    let mut rig = Rig::start().await;
    let application = Arc::new(Readdressed(rig.desk.clone(), url));
    rig.gateway = rig.folder.builder().unwrap().application(application).open().await.unwrap();
    rig.ann = rig.ann.on(&rig.gateway).await;
    let served = Served::over(rig).await;
    let path = format!("/cards/{}", served.card().await.id);

    let page = Browser::signed_in(&served, &served.ann).await.open(&path).await;

    assert_reads(&page, &["Ticket 1 1"]);
    match href {
        Some(href) => assert!(page.text.contains(&format!(r#"href="{href}""#))),
        None => assert!(!page.text.contains("desk.test")),
    }
}

/// The desk, with one address for every record that it finds.
struct Readdressed(Arc<Desk>, &'static str);

type Answer<T> = Result<T, Refusal>;

#[async_trait]
impl Application for Readdressed {
    async fn find(
        &self,
        by: &Caller,
        process: &Process,
        filter: &Arguments,
        wanted: &Wanted,
    ) -> Answer<Vec<Record>> {
        let mut records = self.0.find(by, process, filter, wanted).await?;
        records.iter_mut().for_each(|record| record.url = self.1.into());
        Ok(records)
    }

    fn address(&self) -> &str {
        self.0.address()
    }

    async fn whoami(&self, credential: &SecretString) -> Answer<Identity> {
        self.0.whoami(credential).await
    }

    async fn catalog(&self, by: &Caller) -> Answer<Arc<Catalog>> {
        self.0.catalog(by).await
    }

    async fn plan(
        &self,
        by: &Caller,
        process: &Process,
        inputs: &Arguments,
        records: &[Record],
    ) -> Answer<Vec<Step>> {
        self.0.plan(by, process, inputs, records).await
    }

    async fn read(&self, _: &Caller, _: &ReadTool, _: &Arguments, _: &Wanted) -> Answer<Reading> {
        unreachable!("showing a card reads nothing")
    }

    async fn fetch(&self, by: &Caller, of: &str, id: &str, wanted: &Wanted) -> Answer<Fetched> {
        self.0.fetch(by, of, id, wanted).await
    }

    async fn execute(&self, _: &Caller, _: Approved) -> Receipt {
        unreachable!("showing a card writes nothing")
    }
}
