//! What stands for an application behind the gateway's own tools, where it has several.

use std::sync::Arc;

use async_trait::async_trait;
use countersign_connectors::Loaded;
use countersign_core::arguments::Arguments;
use countersign_core::card::{NotSent, Receipt, Step};
use countersign_core::catalog::{Catalog, Process, ReadTool};
use countersign_core::record::{Fetched, Reading, Record};
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::connector::{Application, Caller, Wanted};
use countersign_engine::consent::Approved;

/// It has no tools, processes or records.
pub(crate) struct NoApplication(Arc<Catalog>);

impl NoApplication {
    pub(crate) fn load() -> Loaded {
        let catalog = Arc::new(Catalog::new(Vec::new(), Vec::new(), Vec::new()));
        (Arc::new(Self(Arc::clone(&catalog))), Some(catalog))
    }
}

fn nothing<T>() -> Result<T, Refusal> {
    Err(Refusal::new(Code::NotFound, "This belongs to no application."))
}

#[async_trait]
impl Application for NoApplication {
    fn address(&self) -> &str {
        "several applications"
    }

    async fn catalog(&self, _: &Caller) -> Result<Arc<Catalog>, Refusal> {
        Ok(Arc::clone(&self.0))
    }

    async fn read(
        &self,
        _: &Caller,
        _: &ReadTool,
        _: &Arguments,
        _: &Wanted,
    ) -> Result<Reading, Refusal> {
        nothing()
    }

    async fn find(
        &self,
        _: &Caller,
        _: &Process,
        _: &Arguments,
        _: &Wanted,
    ) -> Result<Vec<Record>, Refusal> {
        nothing()
    }

    async fn fetch(&self, _: &Caller, _: &str, _: &str, _: &Wanted) -> Result<Fetched, Refusal> {
        nothing()
    }

    async fn plan(
        &self,
        _: &Caller,
        _: &Process,
        _: &Arguments,
        _: &[Record],
    ) -> Result<Vec<Step>, Refusal> {
        nothing()
    }

    async fn execute(&self, _: &Caller, _: Approved) -> Receipt {
        Receipt::NotSent { reason: NotSent::NotTried }
    }
}
