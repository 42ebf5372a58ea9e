//! Replacing known secrets with a marker that cannot be taken for anything else.

use std::borrow::Cow;
use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use glas_core::{Code, Error, ExposeSecret, Result, SecretString};
use serde_json::Value;

use crate::uncoloured::Uncoloured;

/// A shorter value, such as the `ollama` that stands in for a key, would mask ordinary words.
const SHORTEST_SECRET: usize = 8;
/// Any stretch of a secret this long is masked, so that one which was cut or wrapped is still found.
const STRETCH: usize = 16;
/// A marker goes on with the id of the secret's credential route, and `]`.
const MARKER_START: &str = "[glas:masked:";

#[derive(Default)]
pub struct Masker {
    stretches: Option<AhoCorasick>,
    /// For each stretch, its secret's place in `markers`.
    owners: Vec<usize>,
    markers: Vec<String>,
    secrets: Vec<SecretString>,
}

impl Masker {
    pub fn new(secrets: &BTreeMap<String, SecretString>) -> Result<Self> {
        let mut masker = Self::default();
        let mut stretches = Vec::new();
        for (id, secret) in secrets {
            let secret = secret.expose_secret();
            if secret.len() >= SHORTEST_SECRET {
                stretches.extend(secret.as_bytes().windows(secret.len().min(STRETCH)));
                masker.owners.resize(stretches.len(), masker.markers.len());
                masker.markers.push(format!("{MARKER_START}{id}]"));
                masker.secrets.push(secret.into());
            }
        }
        if !stretches.is_empty() {
            let built = AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(stretches);
            masker.stretches =
                Some(built.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?);
        }
        Ok(masker)
    }

    /// It finds a secret across colour codes too, as `grep` puts them, since readers drop those.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.stretches.is_none() || !text.contains('\x1b') {
            return self.replace(text, text, |at| at);
        }
        let plain = Uncoloured::of(text);
        let masked = self.replace(text, &plain.text, |at| plain.origin(at));
        // What looks like the end of a code may be the start of a secret.
        match self.replace(&masked, &masked, |at| at) {
            Cow::Owned(again) => Cow::Owned(again),
            Cow::Borrowed(_) => masked,
        }
    }

    /// Masks in `text` what is found in `searched`. `origin` leads from a byte of that to the same in `text`.
    fn replace<'a>(
        &self,
        text: &'a str,
        searched: &str,
        origin: impl Fn(usize) -> usize,
    ) -> Cow<'a, str> {
        let Some(stretches) = &self.stretches else { return Cow::Borrowed(text) };
        let mut masked = String::new();
        let mut done = 0;
        for found in stretches.find_overlapping_iter(searched) {
            let start = text.floor_char_boundary(origin(found.start()));
            if let Some(between) = text.get(done..start) {
                let owner = self.owners.get(found.pattern().as_usize());
                masked.push_str(between);
                masked.extend(owner.and_then(|owner| self.markers.get(*owner)).map(String::as_str));
            }
            done = text.ceil_char_boundary(origin(found.end() - 1) + 1);
        }
        match text.get(done..) {
            Some(rest) if done > 0 => Cow::Owned(masked + rest),
            _ => Cow::Borrowed(text),
        }
    }

    pub fn string(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.text(text) {
            *text = masked;
        }
    }

    pub fn error(&self, mut error: Error) -> Error {
        self.string(&mut error.message);
        error.hint.iter_mut().for_each(|hint| self.string(hint));
        error
    }

    /// Masks every string and key in `value`.
    pub fn json(&self, value: &mut Value) {
        match value {
            _ if self.stretches.is_none() => {}
            Value::String(text) => self.string(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                let mask = |(mut key, mut field): (String, Value)| {
                    self.string(&mut key);
                    self.json(&mut field);
                    (key, field)
                };
                *fields = std::mem::take(fields).into_iter().map(mask).collect();
            }
            _ => {}
        }
    }

    /// A marker that `value` holds. Writing one back would destroy the secret that it stands for.
    pub fn marker_in(&self, value: &Value) -> Option<&str> {
        match value {
            Value::String(text) => {
                self.markers.iter().map(String::as_str).find(|marker| text.contains(marker))
            }
            Value::Array(items) => items.iter().find_map(|item| self.marker_in(item)),
            Value::Object(fields) => fields.values().find_map(|field| self.marker_in(field)),
            _ => None,
        }
    }

    /// Masks a stream. `held` keeps its end for as long as that could be the start of a secret.
    pub fn stream(&self, held: &mut String, more: &str) -> String {
        held.push_str(more);
        let secrets = || self.secrets.iter().map(ExposeSecret::expose_secret);
        // A whole secret is not split, even where its end looks like a start.
        let whole = secrets().filter_map(|secret| Some(held.rfind(secret)? + secret.len())).max();
        let begun = |secret: &str| {
            let from = held.len().saturating_sub(secret.len()).max(whole.unwrap_or(0));
            (from..held.len()).find(|at| held.get(*at..).is_some_and(|end| secret.starts_with(end)))
        };
        let rest = held.split_off(secrets().filter_map(begun).min().unwrap_or(held.len()));
        let mut ready = std::mem::replace(held, rest);
        self.string(&mut ready);
        ready
    }
}

/// Whether `masked` is `text` with markers in place of some of its parts. A marker that holds a
/// secret itself, in its credential's id, may have been masked again.
pub(crate) fn is_masked_form(masked: &str, text: &str) -> bool {
    let Some((start, markers)) = masked.split_once(MARKER_START) else { return false };
    let after_marker = |piece| str::rsplit_once(piece, ']').map_or("", |(_, kept)| kept);
    let mut kept: Vec<_> = markers.split(MARKER_START).map(after_marker).collect();
    let end = kept.pop().unwrap_or_default();
    let middle = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let after = |rest, piece: &&str| Some(str::split_once(rest, piece)?.1);
    middle.and_then(|middle| kept.iter().try_fold(middle, after)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "sk-test-0123456789abcdefghij";

    fn masker() -> Masker {
        let secrets =
            [("credential.a", SECRET), ("credential.b", "pässwörp"), ("credential.c", "none")];
        Masker::new(&secrets.map(|(id, secret)| (id.to_owned(), secret.into())).into()).unwrap()
    }

    #[test]
    fn whole_cut_and_repeated_secrets_are_masked() {
        for (text, masked) in [
            (format!("k={SECRET};"), "k=[glas:masked:credential.a];"),
            (format!("{SECRET}{SECRET}"), "[glas:masked:credential.a][glas:masked:credential.a]"),
            ("sk-test-0123456789ab\n[cut]".into(), "[glas:masked:credential.a]\n[cut]"),
            ("語pässwörp語".into(), "語[glas:masked:credential.b]語"),
            (
                "k=sk-\x1b[01;31m\x1b[Ktest\x1b(B\x1b[m-0123456789abcdefghij\x1b[0m".into(),
                "k=[glas:masked:credential.a]\x1b[0m",
            ),
            (
                "\x1b[1m語päss\x1b[?25lwörp語\x1b[".into(),
                "\x1b[1m語[glas:masked:credential.b]語\x1b[",
            ),
            ("\x1b[pässwörp".into(), "\x1b[[glas:masked:credential.b]"),
            ("none of sk-test- is one".into(), "none of sk-test- is one"),
        ] {
            assert_eq!(masker().text(&text), masked);
        }
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_split() {
        let (masker, text) = (masker(), format!("the key is {SECRET}, or pässwörp"));
        for size in 1..text.len() {
            let (mut held, mut shown) = (String::new(), String::new());
            for chunk in text.chars().collect::<Vec<_>>().chunks(size) {
                shown += &masker.stream(&mut held, &String::from_iter(chunk));
            }
            assert_eq!(
                shown + &masker.text(&held),
                "the key is [glas:masked:credential.a], or [glas:masked:credential.b]"
            );
        }
    }

    #[test]
    fn a_stream_holds_back_only_the_start_of_a_secret() {
        let (masker, mut held) = (masker(), String::new());
        assert_eq!(masker.stream(&mut held, "a test 123"), "a test 123");
        assert_eq!(
            (masker.stream(&mut held, " of sk-te").as_str(), held.as_str()),
            (" of ", "sk-te")
        );
    }

    #[test]
    fn masked_text_is_known_for_what_it_was_and_for_nothing_else() {
        let masker =
            Masker::new(&[("credential.lmstudio".into(), "lmstudio".into())].into()).unwrap();
        let text = "harness.lmstudio@1 on lmstudio!";
        let once = masker.text(text);
        for form in [&once, &masker.text(&once)] {
            assert!(is_masked_form(form, text) && is_masked_form(form, &once), "{form}");
            for other in ["other.lmstudio@1 on lmstudio!", "harness.lmstudio@2 on lmstudio!", ""] {
                assert!(!is_masked_form(form, other), "{form} {other}");
            }
        }
        assert!(!is_masked_form("plain", "other"));
    }

    #[test]
    fn keys_and_nested_strings_are_masked() {
        let mut value = serde_json::json!({ SECRET: [{ "x": SECRET }] });
        masker().json(&mut value);
        let marker = "[glas:masked:credential.a]";
        assert_eq!(value, serde_json::json!({ marker: [{ "x": marker }] }));
        assert_eq!(masker().marker_in(&value), Some(marker));
    }
}
