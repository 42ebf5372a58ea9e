//! A place in the settings. Reading its value counts as carrying it over.

use std::path::PathBuf;

use glas_core::{Error, Result, text};
use serde_json::Value;

use crate::secret;
use crate::source::{ForeignSetup, bad};

#[derive(Clone)]
pub(crate) struct Setting<'a> {
    pub source: &'a ForeignSetup,
    path: Vec<String>,
    /// Null where there is nothing.
    pub value: &'a Value,
}

impl<'a> Setting<'a> {
    pub(crate) fn root(source: &'a ForeignSetup) -> Self {
        Self { source, path: Vec::new(), value: &source.root }
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        Self { source: self.source, path: [&self.path[..], &[key.to_owned()]].concat(), value }
    }

    /// The value under `key`. Letter case is ignored, since a restriction that went unread would
    /// make the result allow more.
    pub(crate) fn key(&self, key: &str) -> Self {
        let mut fields = self.value.as_object().into_iter().flatten();
        let exact = self.value.as_object().and_then(|fields| fields.get_key_value(key));
        match exact.or_else(|| fields.find(|(name, _)| name.eq_ignore_ascii_case(key))) {
            Some((name, value)) => self.child(name, value),
            None => self.child(key, &Value::Null),
        }
    }

    /// `path` is keys joined by dots.
    pub(crate) fn at(&self, path: &str) -> Self {
        path.split('.').fold(self.clone(), |node, key| node.key(key))
    }

    /// This, or `other` where this is not set.
    pub(crate) fn or(self, other: Self) -> Self {
        if self.exists() {
            other.accept();
            self
        } else {
            other
        }
    }

    /// A map's entries, or a list's.
    pub(crate) fn entries(&self) -> Vec<(String, Self)> {
        let fields = self.value.as_object().into_iter().flatten();
        let items = self.value.as_array().into_iter().flatten().enumerate();
        let keyed = fields.map(|(key, value)| (key.clone(), value));
        let numbered = items.map(|(place, value)| (place.to_string(), value));
        keyed.chain(numbered).map(|(key, value)| (key.clone(), self.child(&key, value))).collect()
    }

    pub(crate) fn exists(&self) -> bool {
        !self.value.is_null()
    }

    pub(crate) fn name(&self) -> String {
        self.path.join(".")
    }

    pub(crate) fn accept(&self) {
        // A map is not counted as read, since each of its keys is accounted for by itself.
        if !self.value.is_object() {
            self.source.mark(&self.path, None);
        }
    }

    /// Reports it, and all below it, as not carried over.
    pub(crate) fn leave(&self, reason: impl Into<String>) {
        self.source.mark(&self.path, Some(reason.into()));
    }

    pub(crate) fn wrong(&self, expected: &str) -> Error {
        let name = self.source.without_secrets(&self.name());
        bad(
            format!("`{}` must be {expected}", text::visible_line(&name)),
            "correct it, and import again",
        )
    }

    /// The value as it was written, which may be a secret.
    pub(crate) fn raw(&self) -> Result<Option<String>> {
        self.accept();
        match self.value {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            Value::Bool(_) | Value::Number(_) => Ok(Some(self.value.to_string())),
            _ => Err(self.wrong("a single value")),
        }
    }

    /// The value with its variables filled in. None of those may be a secret.
    pub(crate) fn text(&self) -> Result<Option<String>> {
        let Some(raw) = self.raw()? else { return Ok(None) };
        let (mut filled, mut rest) = (String::new(), raw.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            let reference = after.split_once('}').filter(|(name, _)| secret::is_variable(name));
            let Some((name, after)) = reference.filter(|_| !before.ends_with('$')) else {
                filled.extend([before.strip_suffix('$').unwrap_or(before), "${"]);
                rest = after;
                continue;
            };
            if secret::is_secret_name(name) {
                return Err(self.wrong(&format!("free of secrets, but it uses {name}")));
            }
            let value = self.source.variable(name).ok_or_else(|| {
                let cause = format!("`{}` uses the variable {name}, which is not set", self.name());
                bad(cause, "set it, and import again")
            })?;
            filled.extend([before, &value]);
            rest = after;
        }
        Ok(Some(filled + rest))
    }

    /// One of `words`, which are in lower case.
    pub(crate) fn choice(&self, words: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(word) = self.text()? else { return Ok(None) };
        // YAML reads a bare `off` as false.
        let word = if word == "false" && words.contains(&"off") { "off" } else { &word };
        let known = words.iter().find(|known| known.eq_ignore_ascii_case(word));
        known
            .map(|known| Some(*known))
            .ok_or_else(|| self.wrong(&format!("one of {}", words.join(", "))))
    }

    pub(crate) fn flag(&self) -> Result<Option<bool>> {
        Ok(self.choice(&["true", "false"])?.map(|word| word == "true"))
    }

    pub(crate) fn is_off(&self) -> Result<bool> {
        Ok(self.flag()? == Some(false))
    }

    /// `None` for zero too, which both programs take for no limit.
    pub(crate) fn count(&self) -> Result<Option<u64>> {
        let parsed =
            self.text()?.map(|text| text.parse().map_err(|_| self.wrong("a whole number")));
        Ok(parsed.transpose()?.filter(|count| *count > 0))
    }

    /// A single value counts as a list of one.
    pub(crate) fn list(&self) -> Result<Vec<String>> {
        self.accept();
        let items = match self.value {
            Value::Array(_) => self.entries().into_iter().map(|(_, item)| item).collect(),
            _ => vec![self.clone()],
        };
        items.iter().filter_map(|item| item.text().transpose()).collect()
    }

    pub(crate) fn path(&self) -> Result<Option<PathBuf>> {
        Ok(self.text()?.map(|path| self.resolve(&path)))
    }

    /// An absolute path for one that starts at the home folder, or beside the settings.
    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(below), Some(home)) => home.join(below),
            _ => self.source.folder.join(path).components().collect(),
        }
    }
}
