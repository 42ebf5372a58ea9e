//! One settings file of a coding agent. A key is read only as the agent itself would read it.

use std::path::Path;

use glas_core::{Error, Result, text};
use serde_json::Value;

use crate::source::{ForeignSetup, bad, read_text_up_to};

/// Claude Code keeps its state beside its servers, and that grows with use.
const MAX_FILE_MIB: u64 = 64;

pub(super) struct SettingsFile {
    pub label: String,
    pub root: Value,
}

impl SettingsFile {
    pub(super) fn json(path: &Path) -> Result<Option<Self>> {
        Self::read(path, "JSON", |text| serde_json::from_str(text).map_err(|error| error.line()))
    }

    pub(super) fn toml(path: &Path) -> Result<Option<Self>> {
        Self::read(path, "TOML", |content| {
            toml::from_str(content).map_err(|error| {
                let before = text::head(content, error.span().map_or(0, |span| span.start));
                before.matches('\n').count() + 1
            })
        })
    }

    /// `parse` gives only the line of a fault, since a parser's own words may quote a secret.
    fn read(
        path: &Path,
        format: &str,
        parse: impl Fn(&str) -> Result<Value, usize>,
    ) -> Result<Option<Self>> {
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Ok(None);
        }
        let (content, label) = (read_text_up_to(path, MAX_FILE_MIB)?, text::path_label(path));
        if content.trim().is_empty() {
            return Ok(Some(Self { label, root: Value::Null }));
        }
        match parse(&content).and_then(|root| if root.is_object() { Ok(root) } else { Err(1) }) {
            Ok(root) => Ok(Some(Self { label, root })),
            Err(line) => Err(bad(
                format!("{label}:{line}: not valid settings in {format}"),
                "correct it, and import again",
            )),
        }
    }

    /// The part of it below `keys`, as a file of its own.
    pub(super) fn part(&self, keys: &[&str]) -> Self {
        let root = keys.iter().try_fold(&self.root, |value, key| value.get(key));
        Self { label: self.label.clone(), root: root.cloned().unwrap_or_default() }
    }

    /// `path` is keys joined by dots.
    pub(super) fn at(&self, path: &str) -> Option<&Value> {
        path.split('.').try_fold(&self.root, |value, key| value.get(key)).filter(|it| !it.is_null())
    }

    pub(super) fn is(&self, path: &str, value: impl Into<Value>) -> bool {
        self.at(path) == Some(&value.into())
    }

    pub(super) fn name(&self, path: &str) -> String {
        format!("{}: {path}", self.label)
    }

    pub(super) fn wrong(&self, path: &str, expected: &str) -> Error {
        bad(format!("{}: `{path}` must be {expected}", self.label), "correct it, and import again")
    }

    pub(super) fn texts(&self, path: &str) -> Result<Vec<&str>> {
        let Some(list) = self.at(path) else { return Ok(Vec::new()) };
        let texts = list.as_array().and_then(|list| list.iter().map(Value::as_str).collect());
        texts.ok_or_else(|| self.wrong(path, "a list of texts"))
    }

    pub(super) fn choice(
        &self,
        path: &str,
        words: &[&'static str],
    ) -> Result<Option<&'static str>> {
        let Some(value) = self.at(path) else { return Ok(None) };
        let known = words.iter().find(|word| value == **word).map(|word| Some(*word));
        known.ok_or_else(|| self.wrong(path, &format!("one of {}", words.join(", "))))
    }

    pub(super) fn entries(&self, path: &str) -> Result<Vec<(&String, &Value)>> {
        let Some(table) = self.at(path) else { return Ok(Vec::new()) };
        Ok(table.as_object().ok_or_else(|| self.wrong(path, "a table"))?.iter().collect())
    }

    /// Reports each key of the table at `path`, or of the whole file, that is not among `known`.
    pub(super) fn leave_others(&self, source: &ForeignSetup, path: Option<&str>, known: &[&str]) {
        let table = path.map_or(Some(&self.root), |path| self.at(path)).and_then(Value::as_object);
        for key in table.into_iter().flat_map(|table| table.keys()) {
            if !known.contains(&key.as_str()) {
                let key = path.map_or(key.clone(), |path| format!("{path}.{key}"));
                source.leave(self.name(&key), "only permission rules and MCP servers are imported");
            }
        }
    }
}

/// The error for a machine on which the agent has left nothing.
pub(super) fn nothing_in(folder: &Path, product: &str) -> Error {
    bad(
        format!("{} holds no settings to import", text::path_label(folder)),
        format!("without any, the built-in profile will do: `glas-harness launch {product}`"),
    )
}
