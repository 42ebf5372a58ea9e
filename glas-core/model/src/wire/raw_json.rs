//! JSON that is read and changed as text, so that what needs no change keeps its bytes.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use serde::Deserializer as _;
use serde::de::{Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Result, Value};

/// A field's new JSON, or `None` to remove it.
pub(crate) type FieldEdit<'a> = (&'a str, Option<String>);

/// An object's fields in order, each value as its JSON. Names match in any letter case, as they do
/// for servers written in Go. A name that occurs twice is an error, since the server might read the
/// other value than the relay did.
pub(crate) struct RawObject<'a>(Vec<(String, &'a str)>);

impl<'a> RawObject<'a> {
    pub(crate) fn parse(json: &'a str) -> Result<Self> {
        let mut source = Deserializer::from_str(json);
        let object = source.deserialize_map(ObjectVisitor)?;
        source.end()?;
        Ok(object)
    }

    /// A field's JSON, unless it is null.
    pub(crate) fn get(&self, name: &str) -> Option<&'a str> {
        let found = self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, json)| *json).filter(|json| *json != "null")
    }

    /// A string field's text, which is empty for any other field.
    pub(crate) fn text(&self, name: &str) -> Cow<'a, str> {
        self.get(name).and_then(decode).unwrap_or_default()
    }

    /// The JSON of each element of a list field.
    pub(crate) fn list(&self, name: &str) -> Result<Vec<&'a str>> {
        self.get(name).map_or(Ok(Vec::new()), elements)
    }

    /// The object's JSON after `changes`.
    pub(crate) fn with(&self, changes: &[FieldEdit<'_>]) -> String {
        let change = |key: &str| changes.iter().find(|(name, _)| key.eq_ignore_ascii_case(name));
        let kept = self.0.iter().map(|(key, json)| match change(key) {
            Some((name, json)) => (*name, json.as_deref()),
            None => (key.as_str(), Some(*json)),
        });
        let added = changes
            .iter()
            .filter(|(name, _)| !self.0.iter().any(|(key, _)| key.eq_ignore_ascii_case(name)))
            .map(|(name, json)| (*name, json.as_deref()));
        let mut object = String::from("{");
        for (key, json) in kept.chain(added).filter_map(|(key, json)| Some((key, json?))) {
            object.extend([if object.len() > 1 { "," } else { "" }, &quote(key), ":", json]);
        }
        object + "}"
    }
}

pub(crate) fn elements(list: &str) -> Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(list)?.into_iter().map(RawValue::get).collect())
}

pub(crate) fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

/// The text of a JSON string. Half a surrogate pair, which JavaScript writes when it cuts text,
/// does not spoil the rest.
pub(crate) fn decode(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(inner.into());
    }
    Deserializer::from_str(json).deserialize_bytes(LossyStringVisitor).ok().map(Cow::Owned)
}

/// `json` with some parts replaced. Each edit is a slice of `json` itself and its replacement, and
/// they come in order.
pub(crate) fn splice<'a>(
    json: &'a str,
    edits: impl IntoIterator<Item = (&'a str, String)>,
) -> Cow<'a, str> {
    let (mut spliced, mut done) = (String::new(), 0);
    for (old, new) in edits {
        let start = old.as_ptr().addr() - json.as_ptr().addr();
        spliced.extend([json.get(done..start).unwrap_or_default(), &new]);
        done = start + old.len();
    }
    if done == 0 { json.into() } else { (spliced + json.get(done..).unwrap_or_default()).into() }
}

/// Valid `json` with `mask` applied to the text of each string, however that was escaped.
pub(crate) fn mask_strings(json: &str, mask: impl Fn(&str) -> Cow<'_, str>) -> Cow<'_, str> {
    let edits = strings(json).filter_map(|span| {
        let literal = json.get(span)?;
        let text = decode(literal)?;
        let masked = mask(&text);
        (masked != text).then(|| (literal, quote(&masked)))
    });
    splice(json, edits)
}

/// `json` without half surrogate pairs, which `serde_json` refuses.
pub(crate) fn well_formed(json: &str) -> Cow<'_, str> {
    let edits = strings(json).filter_map(|span| {
        let literal = json.get(span).filter(|it| it.contains("\\ud") || it.contains("\\uD"))?;
        Some((literal, quote(&decode(literal)?)))
    });
    splice(json, edits)
}

/// How deeply valid `json` nests.
pub(crate) fn depth(json: &str) -> usize {
    let (mut depth, mut deepest, mut done) = (0_usize, 0, 0);
    for span in strings(json).chain(std::iter::once(json.len()..json.len())) {
        for byte in json.get(done..span.start).unwrap_or_default().bytes() {
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            deepest = deepest.max(depth);
        }
        done = span.end;
    }
    deepest
}

/// Where each string of valid `json` is, with its quotes.
fn strings(json: &str) -> impl Iterator<Item = Range<usize>> {
    let mut quotes = json.match_indices('"').map(|(at, _)| at).filter(|at| {
        let before = json.get(..*at).unwrap_or_default().bytes().rev();
        before.take_while(|byte| *byte == b'\\').count() % 2 == 0
    });
    std::iter::from_fn(move || Some(quotes.next()?..quotes.next()? + 1))
}

struct ObjectVisitor;

impl<'a> Visitor<'a> for ObjectVisitor {
    type Value = RawObject<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(
        self,
        mut map: A,
    ) -> std::result::Result<RawObject<'a>, A::Error> {
        let (mut fields, mut seen) = (Vec::new(), HashSet::new());
        while let Some((key, json)) = map.next_entry::<String, &RawValue>()? {
            if !key.is_ascii() || !seen.insert(key.to_ascii_lowercase()) {
                return Err(A::Error::custom("a field's name is repeated or is not ASCII"));
            }
            fields.push((key, json.get()));
        }
        Ok(RawObject(fields))
    }
}

struct LossyStringVisitor;

impl Visitor<'_> for LossyStringVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> std::result::Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
