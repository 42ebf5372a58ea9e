//! Parameters and columns, between the values that the shared SQL has and PostgreSQL's types.

use bytes::BytesMut;
use glas_core::{Code, Error, Result};
use rusqlite::types::{Value, ValueRef};
use tokio_postgres::Row;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

/// A parameter that is kept until its transaction ends.
#[derive(Debug)]
pub(super) enum OwnedParam {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl OwnedParam {
    pub(super) fn new(value: ValueRef<'_>) -> Result<Self> {
        Ok(match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            // PostgreSQL's text holds no NUL. JSON escapes it, so only a name from outside has one.
            ValueRef::Text(text) => {
                Self::Text(String::from_utf8_lossy(text).replace('\0', "\u{fffd}"))
            }
            ValueRef::Blob(bytes) => Self::Bytes(bytes.to_vec()),
            ValueRef::Real(_) => return Err(unexpected(&"a fraction")),
        })
    }

    pub(super) fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Null | Self::Integer(_) => 0,
                Self::Text(text) => text.len(),
                Self::Bytes(bytes) => bytes.len(),
            }
    }
}

impl ToSql for OwnedParam {
    fn to_sql(
        &self,
        wanted: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) if *wanted == Type::BOOL => (*number != 0).to_sql(wanted, out),
            Self::Integer(number) => number.to_sql_checked(wanted, out),
            Self::Text(text) => text.to_sql_checked(wanted, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(wanted, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

pub(super) fn of(row: &Row) -> Result<Vec<Value>> {
    let column = |(at, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::BOOL => row.try_get::<_, Option<bool>>(at).map(Value::from),
        Type::INT8 => row.try_get::<_, Option<i64>>(at).map(Value::from),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(at).map(Value::from),
        _ => row.try_get::<_, Option<String>>(at).map(Value::from),
    };
    let columns = row.columns().iter().enumerate().map(column);
    columns.collect::<Result<_, _>>().map_err(|error| unexpected(&error))
}

fn unexpected(what: &dyn std::fmt::Display) -> Error {
    Error::new(Code::INTERNAL, format!("the store met a value that it has no type for: {what}"))
}
