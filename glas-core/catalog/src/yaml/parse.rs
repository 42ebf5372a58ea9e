//! From text to a tree, refusing duplicate keys and runaway aliases.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, Tag};

use super::{FileFault, YamlNode, YamlValue};

const MAX_DEPTH: usize = 64;
/// The largest size of the tree with its aliases expanded. It counts the bytes of its text, and
/// `NODE_WEIGHT` for each value.
const MAX_WEIGHT: usize = 4 << 20;
const NODE_WEIGHT: usize = 32;

/// The one document of a file, which is a mapping.
pub(crate) fn parse(text: &str) -> Result<YamlNode, FileFault> {
    let text = glas_core::text::without_bom(text);
    let mut reader = TreeBuilder {
        text,
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        weight: 0,
    };
    let mut document = None;
    // A closing `---` starts a document with nothing in it, which is harmless.
    while let Some(node) = reader.node(0)? {
        match node.content {
            _ if node.is_null() => {}
            _ if document.is_some() => {
                return Err(FileFault::new(
                    node.line,
                    "a second document; give each a file of its own",
                ));
            }
            YamlValue::Mapping(_) => document = Some(node),
            _ => return Err(FileFault::new(node.line, "expected fields, written `key: value`")),
        }
    }
    document.ok_or_else(|| FileFault::new(1, "the file is empty, or holds only comments"))
}

struct TreeBuilder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, YamlNode>,
    weight: usize,
}

impl TreeBuilder<'_> {
    /// The next value, or `None` at the end of the collection or of the file.
    fn node(&mut self, depth: usize) -> Result<Option<YamlNode>, FileFault> {
        while let Some(next) = self.events.next_event() {
            let (event, span) =
                next.map_err(|error| syntax(error.marker().line(), error.kind()))?;
            let line = span.start.line();
            let anchor = event.anchor_id();
            let content = match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. } => {
                    break;
                }
                Event::Alias { anchor_id, .. } => {
                    return self.alias(anchor_id, line, depth).map(Some);
                }
                _ if event.tag().is_some_and(|tag| !is_supported(tag)) => {
                    return Err(FileFault::new(
                        line,
                        "a YAML tag; quote text that starts with `!`",
                    ));
                }
                Event::Scalar { value, style, tag, .. } => {
                    spend(&mut self.weight, value.len(), line, depth)?;
                    let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    match style {
                        // The parser reports a missing value as `~`.
                        ScalarStyle::Plain { .. }
                            if value == "~" && span.slice(self.text) != Some("~") =>
                        {
                            YamlValue::Plain(String::new())
                        }
                        ScalarStyle::Plain { .. } if !is_text => {
                            YamlValue::Plain(value.into_owned())
                        }
                        _ => YamlValue::Quoted(value.into_owned()),
                    }
                }
                Event::SequenceStart { .. } => {
                    spend(&mut self.weight, 0, line, depth)?;
                    let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                    YamlValue::List(items.collect::<Result<_, _>>()?)
                }
                Event::MappingStart { .. } => {
                    spend(&mut self.weight, 0, line, depth)?;
                    YamlValue::Mapping(self.pairs(depth + 1)?)
                }
                _ => continue,
            };
            let node = YamlNode { line, content };
            if let Some(anchor) = anchor {
                spend_on_copy(&mut self.weight, &node, line, depth)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<YamlNode, FileFault> {
        let node = self.anchors.get(&anchor);
        let node = node.ok_or_else(|| FileFault::new(line, "an alias inside its own anchor"))?;
        spend_on_copy(&mut self.weight, node, line, depth)?;
        Ok(YamlNode { line, content: node.content.clone() })
    }

    fn pairs(&mut self, depth: usize) -> Result<Vec<(YamlNode, YamlNode)>, FileFault> {
        let mut pairs = Vec::new();
        let mut seen = HashSet::new();
        while let Some(key) = self.node(depth)? {
            let line = key.line;
            let mut claim = |key: &YamlNode| match key.text() {
                None => Err(FileFault::new(line, "a key must be text")),
                Some(text) if seen.insert(text.to_owned()) => Ok(()),
                Some(_) => {
                    Err(FileFault::new(line, "duplicate key, written twice or also merged in"))
                }
            };
            claim(&key)?;
            let value =
                self.node(depth)?.ok_or_else(|| FileFault::new(line, "a key without a value"))?;
            if !matches!(&key.content, YamlValue::Plain(text) if text == "<<") {
                pairs.push((key, value));
                continue;
            }
            let sources =
                if let YamlValue::List(items) = value.content { items } else { vec![value] };
            for source in sources {
                let YamlValue::Mapping(merged) = source.content else {
                    return Err(FileFault::new(line, "only mappings can be merged"));
                };
                merged.iter().try_for_each(|(key, _)| claim(key))?;
                pairs.extend(merged);
            }
        }
        Ok(pairs)
    }
}

fn is_supported(tag: &Tag) -> bool {
    let name = tag.suffix_in_namespace("tag:yaml.org,2002:");
    matches!(name.as_deref(), Some("str" | "merge" | "map" | "seq"))
}

fn spend(weight: &mut usize, bytes: usize, line: usize, depth: usize) -> Result<(), FileFault> {
    *weight += NODE_WEIGHT + bytes;
    if depth > MAX_DEPTH {
        return Err(FileFault::new(line, format!("nested more than {MAX_DEPTH} levels deep")));
    }
    if *weight > MAX_WEIGHT {
        return Err(FileFault::new(line, "too many values, counting those that aliases repeat"));
    }
    Ok(())
}

fn spend_on_copy(
    weight: &mut usize,
    node: &YamlNode,
    line: usize,
    depth: usize,
) -> Result<(), FileFault> {
    spend(weight, node.text().map_or(0, str::len), line, depth)?;
    let inner = |node| spend_on_copy(weight, node, line, depth + 1);
    match &node.content {
        YamlValue::List(items) => items.iter().try_for_each(inner),
        YamlValue::Mapping(pairs) => {
            pairs.iter().flat_map(|(key, value)| [key, value]).try_for_each(inner)
        }
        YamlValue::Plain(_) | YamlValue::Quoted(_) => Ok(()),
    }
}

fn syntax(line: usize, kind: &ErrorKind) -> FileFault {
    let cause = match kind {
        // The one message of the parser that quotes its input.
        ErrorKind::UnexpectedCharacter { .. } => "unexpected character; quote the value".into(),
        ErrorKind::UnknownAnchor => {
            "an alias without an anchor; quote text that starts with `*`".into()
        }
        _ => kind.to_string(),
    };
    FileFault::new(line, format!("not valid YAML: {cause}"))
}
