//! Unknown arguments that may be a rule's own words, since the call spells those out elsewhere, as
//! `X=push; git $X` does.

use std::collections::HashSet;

use glas_core::plan::{Part, Word};
use serde_json::Value;

/// The words anywhere in a call's arguments.
#[derive(Default)]
pub(crate) struct SpelledWords<'a>(HashSet<&'a str>);

impl<'a> SpelledWords<'a> {
    /// It is empty if every command among `parts` is written out.
    pub(crate) fn of(arguments: &'a Value, parts: &[Part]) -> Self {
        let mut spelled = Self::default();
        if parts.iter().filter_map(|part| part.command.as_ref()).any(|it| it.contains(&None)) {
            spelled.add(arguments);
        }
        spelled
    }

    fn add(&mut self, value: &'a Value) {
        match value {
            Value::String(text) => self.0.extend(words_in(text)),
            Value::Array(values) => values.iter().for_each(|value| self.add(value)),
            Value::Object(fields) => fields.values().for_each(|value| self.add(value)),
            _ => {}
        }
    }

    /// `command` with its unknown arguments filled in, once for each stretch of a rule's
    /// `arguments` that is spelled out.
    pub(super) fn fillings(&self, command: &[Word], arguments: &[String]) -> Vec<Vec<Word>> {
        let Some((program, rest)) = command.split_first().filter(|it| it.1.contains(&None)) else {
            return Vec::new();
        };
        let is_spelled = |word: &String| {
            words_in(word).next().is_some() && words_in(word).all(|word| self.0.contains(word))
        };
        let fill = |stretch: &[String]| {
            let mut filled = vec![program.clone()];
            for word in rest {
                match word {
                    Some(_) => filled.push(word.clone()),
                    None => filled.extend(stretch.iter().cloned().map(Some)),
                }
            }
            filled
        };
        let stretches = (1..=arguments.len()).flat_map(|length| arguments.windows(length));
        stretches.filter(|stretch| stretch.iter().all(is_spelled)).map(fill).collect()
    }
}

/// The `:-` of `${X:-push}` is no part of the word after it.
fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let ends_word = |c: char| !c.is_alphanumeric() && !"-_.".contains(c);
    text.split(":-").flat_map(move |text| text.split(ends_word)).filter(|word| !word.is_empty())
}
