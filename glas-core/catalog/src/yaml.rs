//! Strict YAML: one parse into a tree that knows its lines, and faults that quote no input.

mod fault;
mod parse;
mod typed;

pub(crate) use fault::FileFault;
pub(crate) use parse::parse;

use glas_core::registry::ConfigFault;

/// A value and the line on which it starts. Aliases and merge keys are already expanded.
#[derive(Clone)]
pub(crate) struct YamlNode {
    line: usize,
    content: YamlValue,
}

#[derive(Clone)]
enum YamlValue {
    /// Unquoted: text where text is expected, and otherwise maybe a number, a boolean or null.
    Plain(String),
    Quoted(String),
    List(Vec<YamlNode>),
    Mapping(Vec<(YamlNode, YamlNode)>),
}

impl YamlNode {
    /// The text under `key` in this mapping.
    pub(crate) fn text_of(&self, key: &str) -> Option<&str> {
        self.child(key)?.1.text()
    }

    /// Puts a fault on the line of its path, or of as much of the path as exists.
    pub(crate) fn locate(&self, fault: ConfigFault) -> FileFault {
        let (path, cause) = match fault {
            ConfigFault::Shape { path, detail } => (path, fault::without_input(&detail)),
            ConfigFault::Value { path, cause } => (path, cause),
        };
        let mut found = (self.line, self);
        for step in &path {
            let Some(child) = found.1.child(step) else { break };
            found = child;
        }
        FileFault::new(found.0, cause)
    }

    /// A value by key or position, with the line of its key or item.
    fn child(&self, step: &str) -> Option<(usize, &YamlNode)> {
        match &self.content {
            YamlValue::Mapping(pairs) => pairs
                .iter()
                .find(|(key, _)| key.text() == Some(step))
                .map(|(key, value)| (key.line, value)),
            YamlValue::List(items) => items.get(step.parse::<usize>().ok()?).map(|n| (n.line, n)),
            YamlValue::Plain(_) | YamlValue::Quoted(_) => None,
        }
    }

    fn text(&self) -> Option<&str> {
        match &self.content {
            YamlValue::Plain(text) | YamlValue::Quoted(text) => Some(text),
            YamlValue::List(_) | YamlValue::Mapping(_) => None,
        }
    }

    fn is_null(&self) -> bool {
        matches!(&self.content, YamlValue::Plain(text)
            if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }
}
