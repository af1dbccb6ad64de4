//! Opening a gateway's store for its operator.

use std::collections::BTreeMap;

use async_trait::async_trait;
use countersign_engine::Error;
use countersign_gateway::GatewayBuilder;
use countersign_gateway::tooling::OpenStore;
use serde::Serialize;

use super::Operator;

/// Opens a store for the operator's commands, even while a policy is broken.
#[async_trait]
pub trait OpenOperator {
    /// Makes a store if there is none.
    async fn operator(self) -> Result<Operator, Error>;

    /// Fails if there is no store.
    async fn existing_operator(self) -> Result<Operator, Error>;

    /// `None` if there is no store, or no address to find it by.
    async fn operator_if_stored(self) -> Result<Option<Operator>, Error>;

    /// Copies the state folder's SQLite store into the configured database, which must be empty.
    async fn copy_store(self) -> Result<Copied, Error>;
}

/// The result of a verified copy.
#[derive(Debug, Serialize)]
pub struct Copied {
    /// The target URL, without user or password.
    pub database: String,
    /// How many rows each table has.
    pub tables: BTreeMap<String, u64>,
}

#[async_trait]
impl OpenOperator for GatewayBuilder {
    async fn operator(self) -> Result<Operator, Error> {
        Ok(self.open_store().await?.into())
    }

    async fn existing_operator(self) -> Result<Operator, Error> {
        Ok(self.open_existing_store().await?.into())
    }

    async fn operator_if_stored(self) -> Result<Option<Operator>, Error> {
        Ok(self.open_store_if_any().await?.map(Operator::from))
    }

    async fn copy_store(mut self) -> Result<Copied, Error> {
        let url = self.config.postgres()?.ok_or_else(|| {
            Error::Invalid("set `database` or `database_env` to the database to copy into".into())
        })?;
        self.config.use_sqlite();
        let (database, source) = (url.to_string(), self.existing_operator().await?);
        let tables = source.store.copy_to(url).await;
        source.close().await;
        Ok(Copied { database, tables: tables?.into_iter().collect() })
    }
}

impl From<OpenStore> for Operator {
    fn from(open: OpenStore) -> Self {
        let OpenStore { config, application, declared, store, sandbox, applications } = open;
        let applications = applications.into_iter().map(Self::from).collect();
        Self { gateway: Some((config, application)), declared, store, sandbox, applications }
    }
}
