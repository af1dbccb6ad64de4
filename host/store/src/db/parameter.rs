//! A statement's parameters.

use std::borrow::Cow;

use rusqlite::ToSql;
use rusqlite::types::ToSqlOutput;
use sqlx::Any;
use sqlx::any::AnyArguments;
use sqlx::query::Query;

/// A parameter that can be bound through either sqlx or rusqlite.
pub(crate) enum Parameter<'a> {
    Text(Cow<'a, str>),
    Integer(i64),
}

/// Binds `parameters` to `statement` for sqlx.
pub(crate) fn bound<'q>(
    statement: &'static str,
    parameters: &[Parameter<'_>],
) -> Query<'q, Any, AnyArguments> {
    parameters.iter().fold(sqlx::query(statement), |query, parameter| match parameter {
        Parameter::Text(text) => query.bind(text.to_string()),
        Parameter::Integer(number) => query.bind(*number),
    })
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(match self {
            Self::Text(text) => text.as_ref().into(),
            Self::Integer(number) => (*number).into(),
        })
    }
}
