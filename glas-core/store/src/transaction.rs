//! One transaction. Each table's module adds its own methods.

use glas_core::harness::Page;
use glas_core::{Code, Error, Result};
use rusqlite::types::{FromSql, Value};
use serde::de::DeserializeOwned;

use crate::engine::{Access, Engine, WriteSubject};
use crate::param::Params;

/// What a job reads and writes through.
pub struct Transaction<'a> {
    pub(crate) engine: &'a dyn Engine,
    /// The tokens of the leases that held when it began.
    pub(crate) leases: Vec<String>,
}

/// The columns of one row, to be taken from the left.
pub(crate) struct Row<'a> {
    transaction: &'a Transaction<'a>,
    columns: std::vec::IntoIter<Value>,
}

pub(crate) fn transact<T>(
    engine: &dyn Engine,
    access: Access,
    subjects: &[WriteSubject],
    job: impl FnOnce(&Transaction<'_>) -> Result<T>,
) -> Result<T> {
    let result = engine.begin(access, subjects).and_then(|leases| {
        let value = job(&Transaction { engine, leases })?;
        engine.commit().map(|()| value)
    });
    engine.abandon();
    result
}

impl Transaction<'_> {
    pub(crate) fn execute(&self, sql: &str, params: Params<'_>) -> Result<()> {
        self.engine.send(sql, params)
    }

    /// Visits each row, one at a time.
    pub(crate) fn each(
        &self,
        sql: &str,
        params: Params<'_>,
        mut visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.engine.query(sql, params, &mut |columns| {
            visit(Row { transaction: self, columns: columns.into_iter() })
        })
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        mut read: impl FnMut(&mut Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |mut row| read(&mut row).map(|one| all.push(one)))?;
        Ok(all)
    }

    /// The first column of each row.
    pub(crate) fn values<T: FromSql>(&self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |mut row| row.value().map(|one| all.push(one)))?;
        Ok(all)
    }

    pub(crate) fn value<T: FromSql>(&self, sql: &str, params: Params<'_>) -> Result<Option<T>> {
        Ok(self.values(sql, params)?.pop())
    }

    pub(crate) fn docs<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<T>> {
        self.values::<String>(sql, params)?.iter().map(|json| self.parse(json)).collect()
    }

    pub(crate) fn doc<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Option<T>> {
        Ok(self.docs(sql, params)?.pop())
    }

    /// The `seq` that the rows of a page of `table` are below, and how many they are at most.
    pub(crate) fn page_bounds(&self, table: &str, page: &Page) -> Result<(i64, i64)> {
        let before = match &page.after {
            None => i64::MAX,
            Some(id) => {
                self.value(&format!("SELECT seq FROM {table} WHERE id = ?1"), &[id])?.ok_or_else(
                    || Error::new(Code::NOT_FOUND, "the page's starting point does not exist"),
                )?
            }
        };
        Ok((before, page.limit.map_or(i64::MAX, i64::from)))
    }

    /// A table with the column `value`, of the strings in the JSON array that `param` names.
    pub(crate) fn elements(&self, param: &str) -> String {
        if self.engine.is_shared() {
            format!("json_array_elements_text({param}::text::json)")
        } else {
            format!("json_each({param})")
        }
    }

    /// The test that `seq` is in the JSON array that `param` names.
    pub(crate) fn seq_among(&self, param: &str) -> String {
        if self.engine.is_shared() {
            format!("seq = ANY (translate({param}, '[]', '{{}}')::bigint[])")
        } else {
            format!("seq IN (SELECT value FROM json_each({param}))")
        }
    }

    /// Has SQLite use this index. PostgreSQL chooses by its statistics.
    pub(crate) fn indexed_by(&self, index: &str) -> String {
        if self.engine.is_shared() { String::new() } else { format!("INDEXED BY {index}") }
    }

    /// Has SQLite read a table in the order of its `seq`.
    pub(crate) fn not_indexed(&self) -> String {
        if self.engine.is_shared() { String::new() } else { "NOT INDEXED".into() }
    }

    /// Keeps all of `job`'s writes or none, beside those of the transaction's other jobs.
    pub(crate) fn atomically<T>(&self, job: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.execute("SAVEPOINT job", &[])?;
        let result =
            job(self).and_then(|value| self.each("RELEASE job", &[], |_| Ok(())).map(|()| value));
        if result.is_err() && !self.engine.abandon_job() {
            // Half a job must not be committed, so the whole transaction goes.
            self.engine.abandon();
        }
        result
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, json: &str) -> Result<T> {
        serde_json::from_str(json).map_err(|error| self.damaged(&error))
    }

    pub(crate) fn damaged(&self, error: &dyn std::fmt::Display) -> Error {
        let cause = format!("the store {} holds a damaged entry ({error})", self.engine.name());
        Error::new(Code::STORE_UNAVAILABLE, cause).hint("restore the store from a backup")
    }
}

impl Row<'_> {
    pub(crate) fn value<T: FromSql>(&mut self) -> Result<T> {
        let column = self.columns.next().unwrap_or(Value::Null);
        T::column_result((&column).into()).map_err(|error| self.transaction.damaged(&error))
    }

    pub(crate) fn doc<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.transaction.parse(&self.value::<String>()?)
    }

    /// A text column that holds what serde writes as a JSON string.
    pub(crate) fn word<T: DeserializeOwned>(&mut self) -> Result<T> {
        let word = self.value::<String>()?;
        serde_json::from_value(word.into()).map_err(|error| self.transaction.damaged(&error))
    }
}
