//! The part of a tool's settings that builds need and that holds no secret, such as its registry.

use std::fmt::Write as _;
use std::path::Path;

use glas_core::{Result, text};
use serde_json::Value;

use super::Lender;
use super::secrets::without_logins;
use crate::ecosystem::{Format, Settings};
use crate::{pattern, system};

/// What is kept of one file.
#[derive(Default)]
struct Kept {
    text: String,
    /// Its plain values, by their keys.
    values: Vec<(String, String)>,
}

impl Lender<'_> {
    pub(super) fn settings(&mut self, settings: &Settings) -> Result<()> {
        let files: Vec<_> = settings.places.iter().flat_map(|it| self.places.find(it)).collect();
        files
            .iter()
            .try_for_each(|file| self.settings_file(file, settings, system::is_programs(file)))
    }

    /// Settings whose places are in an installation at `prefix`.
    pub(super) fn settings_in(&mut self, prefix: &Path, settings: &Settings) -> Result<()> {
        let mut files = settings.places.iter().flat_map(|it| pattern::find(prefix, it));
        files.try_for_each(|file| self.settings_file(&file, settings, true))
    }

    /// A file that `is_seen` in a lent folder is covered even if nothing of it is kept.
    fn settings_file(&mut self, file: &Path, settings: &Settings, is_seen: bool) -> Result<()> {
        // A pipe would keep the run waiting.
        let Some(Ok(content)) = file.is_file().then(|| std::fs::read(file)) else { return Ok(()) };
        let content = String::from_utf8_lossy(&content);
        let kept = keep(text::without_bom(&content), settings).unwrap_or_else(|| {
            self.refuse(&self.label(file), "it does not parse", "correct it");
            Kept::default()
        });
        for (key, value) in kept.values {
            self.note_address(&value);
            self.places.learn(key, value);
        }
        if is_seen || !kept.text.is_empty() {
            self.generate(file, &kept.text)?;
        }
        Ok(())
    }
}

fn keep(content: &str, Settings { format, keys, .. }: &Settings) -> Option<Kept> {
    let mut kept = Kept::default();
    match format {
        Format::Lines => kept.lines(content, keys),
        Format::Toml => {
            let pruned = kept.nested(toml::from_str(content).ok()?, &[], keys);
            kept.text = pruned.map_or(Some(String::new()), |it| toml::to_string(&it).ok())?;
        }
        // JSON is YAML too.
        Format::Yaml => {
            let pruned = kept.nested(serde_saphyr::from_str(content).ok()?, &[], keys);
            kept.text = pruned.map(|it| format!("{it:#}\n")).unwrap_or_default();
        }
        Format::Xml => {
            let document = roxmltree::Document::parse(content).ok()?;
            let inner = kept.elements(document.root_element(), &[], keys);
            kept.text = format!("<settings>{inner}</settings>\n");
        }
    }
    Some(kept)
}

impl Kept {
    fn lines(&mut self, content: &str, keys: &[&str]) {
        let (mut section, mut is_kept) = (None, false);
        for line in content.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
            let (key, value) =
                line.trim().split_once(['=', ' ', '\t']).unwrap_or((line.trim(), ""));
            let (key, value) = (key.trim_end_matches(':').trim_matches('"'), value.trim());
            // In pip's files, a list goes on over indented lines.
            let goes_on = line.starts_with([' ', '\t']) && key.contains("://");
            if line.starts_with('[') {
                (section, is_kept) = (Some(line), false);
            } else if !goes_on {
                // A login of npm's has a key that starts with its address.
                is_kept = !key.starts_with("//") && pattern::fits_any(keys, key);
            }
            if is_kept {
                let value = value.trim_start_matches(['=', ' ']).trim_matches('"');
                self.values.push((key.to_owned(), value.to_owned()));
                for line in section.take().into_iter().chain([line]) {
                    self.text.extend([&without_logins(line), "\n"]);
                }
            }
        }
    }

    /// `None` if nothing of `value` is kept.
    fn nested(&mut self, value: Value, at: &[&str], keys: &[&str]) -> Option<Value> {
        match value {
            Value::Object(fields) => {
                let fields = fields.into_iter().filter_map(|(name, value)| {
                    let value = self.nested(value, &[at, &[&name]].concat(), keys)?;
                    Some((name, value))
                });
                Some(fields.collect())
                    .filter(|it: &serde_json::Map<_, _>| !it.is_empty())
                    .map(Value::Object)
            }
            _ if !is_kept(at, keys) => None,
            Value::Array(items) => {
                Some(items.into_iter().filter_map(|item| self.nested(item, at, keys)).collect())
            }
            Value::String(text) => Some(self.text_at(at, &text).into()),
            plain => Some(plain),
        }
    }

    /// What is kept of the elements in `parent`, as XML.
    fn elements(&mut self, parent: roxmltree::Node<'_, '_>, at: &[&str], keys: &[&str]) -> String {
        let mut xml = String::new();
        for element in parent.children().filter(roxmltree::Node::is_element) {
            let name = element.tag_name().name();
            let at = [at, &[name]].concat();
            let inner = if element.first_element_child().is_some() {
                self.elements(element, &at, keys)
            } else if is_kept(&at, keys) {
                let text = self.text_at(&at, element.text().unwrap_or_default().trim());
                text.replace('&', "&amp;").replace('<', "&lt;")
            } else {
                String::new()
            };
            if !inner.is_empty() {
                let _ = write!(xml, "<{name}>{inner}</{name}>");
            }
        }
        xml
    }

    fn text_at(&mut self, at: &[&str], text: &str) -> String {
        self.values.push((at.join("."), text.to_owned()));
        without_logins(text)
    }
}

/// Whether the value at this path is one of `keys`, or is in one.
fn is_kept(at: &[&str], keys: &[&str]) -> bool {
    let is_secret =
        |name: &&str| pattern::fits_any(&["*token*", "*password*"], name.to_lowercase());
    let fits = |key: &&str| {
        let mut names = at.iter();
        key.split('.').all(|part| names.next().is_some_and(|name| pattern::fits(part, name)))
    };
    keys.iter().any(fits) && !at.last().is_some_and(is_secret)
}
