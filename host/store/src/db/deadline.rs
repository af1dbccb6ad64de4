//! A timeout for every statement. A server that disappears does not close its connections, and the
//! driver would wait forever.

use std::io;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use sqlx::any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo};
use sqlx::{Any, AnyConnection, AnyPool, Either, Error, Execute, Executor, SqlStr};

/// Longer than either database's lock timeout, so that the database's own error arrives first.
const DEADLINE: Duration = Duration::from_secs(10);

/// Awaits `work` for at most [`DEADLINE`].
pub(crate) async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    within(DEADLINE, work).await
}

pub(crate) async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = || io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {time:?}"));
    tokio::time::timeout(time, work).await.unwrap_or_else(|_| Err(late().into()))
}

#[derive(Debug)]
pub(crate) struct Readers(pub(crate) AnyPool);

/// A write connection, borrowed for one statement.
#[derive(Debug)]
pub(crate) struct Sql<'c>(pub(crate) &'c mut AnyConnection);

impl Sql<'_> {
    /// Reborrows the connection for one statement.
    pub(crate) fn lend(&mut self) -> Sql<'_> {
        Sql(self.0)
    }
}

/// Implements [`Executor`] by handing each statement to an inner one, with the deadline.
macro_rules! executor_in_time {
    ($outer:ty, |$this:ident| $inner:expr) => {
        impl<'c> Executor<'c> for $outer {
            type Database = Any;

            fn fetch_many<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(
                $this,
                query: E,
            ) -> BoxStream<'e, Result<Either<AnyQueryResult, AnyRow>, Error>>
            where
                'c: 'e,
            {
                stream::try_unfold($inner.fetch_many(query), |mut rows| async move {
                    let next = in_time(rows.try_next());
                    Ok(next.await?.map(|row| (row, rows)))
                })
                .boxed()
            }

            fn fetch_optional<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(
                $this,
                query: E,
            ) -> BoxFuture<'e, Result<Option<AnyRow>, Error>>
            where
                'c: 'e,
            {
                in_time($inner.fetch_optional(query)).boxed()
            }

            fn prepare_with<'e>(
                $this,
                sql: SqlStr,
                parameters: &'e [AnyTypeInfo],
            ) -> BoxFuture<'e, Result<AnyStatement, Error>>
            where
                'c: 'e,
            {
                in_time($inner.prepare_with(sql, parameters)).boxed()
            }
        }
    };
}

executor_in_time!(&'c Readers, |self| &self.0);
executor_in_time!(Sql<'c>, |self| self.0);
