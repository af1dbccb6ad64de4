//! The highest serial that was loaded, of the set-up and of each policy that is signed by itself.

use countersign_core::serial::{SignedVersion, Superseded};
use sqlx::{Any, Executor};

use crate::damage::InRow;
use crate::db::Db;
use crate::db::raw::RawRow;
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::{Cause, StoreError};

#[derive(Clone, Copy)]
pub struct Serials<'a> {
    pub(crate) db: &'a Db,
}

impl Serials<'_> {
    /// Why one of `offered` may not be loaded, if any may not. Nothing is remembered.
    pub async fn check(self, offered: &[SignedVersion]) -> Result<Option<Superseded>, StoreError> {
        Ok(first_superseded(offered, &self.known(&self.db.readers).await?))
    }

    /// Like [`Serials::check`], but remembers and logs each that is new, unless any is refused.
    pub async fn advance(
        self,
        offered: &[SignedVersion],
    ) -> Result<Option<Superseded>, StoreError> {
        // The transaction keeps two replicas from accepting different contents under one serial.
        let mut write = self.db.write().await?;
        let known = self.known(write.sql()).await?;
        let superseded = first_superseded(offered, &known);
        if superseded.is_none() {
            for version in offered.iter().filter(|it| it.serial > 0 && !known.contains(it)) {
                write.set_serial(Event::AcceptSignature, version).await?;
            }
        }
        write.commit().await.map(|()| superseded)
    }

    /// Makes each of `offered` the highest in its place, and returns those that had been refused.
    /// It forgets damaged rows, and the later versions that these displace.
    pub async fn roll_back(
        self,
        offered: &[SignedVersion],
    ) -> Result<Vec<SignedVersion>, StoreError> {
        let mut write = self.db.write().await?;
        let rows = self.rows(write.sql()).await?;
        let known = Vec::from_iter(rows.iter().filter_map(|row| version_in(row).ok()));
        let is_damaged = known.len() < rows.len();
        let is_refused =
            |it: &&SignedVersion| is_damaged || it.superseded_by(&known, offered).is_some();
        let refused = Vec::from_iter(offered.iter().filter(is_refused).cloned());
        sqlx::query("DELETE FROM signatures").execute(write.sql()).await?;
        for version in &known {
            if !refused.iter().any(|it| it.displaces(version, offered)) {
                write.put_serial(version).await?;
            }
        }
        for version in &refused {
            write.set_serial(Event::RollBackSignature, version).await?;
        }
        write.commit().await.map(|()| refused)
    }

    /// A damaged row fails the load, since it may have held a higher serial.
    async fn known<'e>(
        self,
        executor: impl Executor<'e, Database = Any>,
    ) -> Result<Vec<SignedVersion>, StoreError> {
        self.rows(executor).await?.iter().map(version_in).collect()
    }

    async fn rows<'e>(
        self,
        executor: impl Executor<'e, Database = Any>,
    ) -> Result<Vec<RawRow>, StoreError> {
        let select = self.db.select(&["place", "name", "serial", "content"], "FROM signatures");
        Ok(select.fetch_all(executor).await?)
    }
}

impl Write<'_> {
    /// Reapplies the change of serial that `entry` records.
    pub(crate) async fn repeat_serial(&mut self, entry: Entry) -> Result<(), StoreError> {
        self.set_serial(entry.event, entry.signature.as_deref().ok_or(Cause::Damaged)?).await
    }

    async fn set_serial(
        &mut self,
        event: Event,
        version: &SignedVersion,
    ) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM signatures WHERE place = $1");
        delete.bind(&version.place).execute(self.sql()).await?;
        if version.serial > 0 {
            self.put_serial(version).await?;
        }
        let signature = Some(Box::new(version.clone()));
        self.audit(Entry { signature, ..Entry::new(event) }).await.map(drop)
    }

    async fn put_serial(&mut self, version: &SignedVersion) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO signatures VALUES ($1, $2, $3, $4)")
            .bind(&version.place)
            .bind(&version.name)
            .bind(i64::try_from(version.serial).unwrap_or(i64::MAX))
            .bind(version.content.to_string())
            .execute(self.sql())
            .await?;
        Ok(())
    }
}

fn first_superseded(offered: &[SignedVersion], known: &[SignedVersion]) -> Option<Superseded> {
    offered.iter().find_map(|it| it.superseded_by(known, offered))
}

fn version_in(row: &RawRow) -> Result<SignedVersion, StoreError> {
    let read = || {
        Ok::<_, StoreError>(SignedVersion {
            place: row.text(0)?,
            name: row.text(1)?,
            serial: row.number(2)?.try_into().map_err(|_| Cause::Damaged)?,
            content: row.text(3)?.parse().map_err(|_| Cause::Damaged)?,
        })
    };
    read().in_row("signatures", row.lossy(0), None)
}
