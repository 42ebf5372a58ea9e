//! What is wrong with a file, in words that hold nothing from it: any of it may be a secret.

use std::fmt;

use glas_core::text::visible_line;
use glas_core::{Code, Error};

/// A cause, and the innermost line and field known to hold it.
#[derive(Debug)]
pub(crate) struct FileFault {
    line: Option<usize>,
    field: Option<&'static str>,
    cause: String,
}

impl FileFault {
    pub(crate) fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line: Some(line), field: None, cause: cause.into() }
    }

    pub(crate) fn in_file(&self, file: &str) -> Error {
        let line = self.line.unwrap_or(1);
        Error::new(Code::CATALOG_INVALID, visible_line(&format!("{file}:{line}: {self}")))
            .hint("correct the file, or move it out of the catalog")
    }

    /// Points out a no-break space on its line: text copied from a page has them, and they do not show.
    pub(crate) fn explained_by(mut self, text: &str) -> Self {
        let line = self.line.and_then(|line| text.lines().nth(line.saturating_sub(1)));
        if line.is_some_and(|line| line.contains('\u{a0}')) {
            self.cause += " (this line has a no-break space, which YAML does not take for a space)";
        }
        self
    }

    pub(super) fn within(self, line: usize, field: Option<&'static str>) -> Self {
        Self { line: self.line.or(Some(line)), field: self.field.or(field), ..self }
    }
}

impl serde::de::Error for FileFault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { line: None, field: None, cause: without_input(&message.to_string()) }
    }
}

impl fmt::Display for FileFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field {
            Some(field) => write!(f, "in `{field}`: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for FileFault {}

/// Keeps only the part of a serde message that comes from the type. Serde writes it last, so input
/// that imitates it is cut off too. A message of any other form is dropped whole.
pub(super) fn without_input(message: &str) -> String {
    let starts = |start| message.starts_with(start);
    let expected = message.rsplit_once(", expected ").map(|(_, expected)| expected);
    match expected {
        _ if message.ends_with(", there are no fields") => {
            "unknown field; none is allowed here".into()
        }
        _ if message.ends_with(", there are no variants") => "no value is allowed here".into(),
        Some(fields) if starts("unknown field `") => format!("unknown field; expected {fields}"),
        Some(choices) if starts("unknown variant `") => {
            format!("unknown value; expected {choices}")
        }
        Some(_) if starts("invalid type: unit value,") || starts("invalid type: null,") => {
            "the value is missing; an empty list is written `[]`".into()
        }
        Some(kind)
            if starts("invalid type: ")
                || starts("invalid value: ")
                || starts("invalid length ") =>
        {
            format!("expected {}", in_yaml_terms(kind))
        }
        None if starts("missing field `") => message.into(),
        _ if starts("duplicate field `") => "duplicate key".into(),
        _ => "this value is not valid here".into(),
    }
}

fn in_yaml_terms(kind: &str) -> &str {
    match kind {
        "u8" | "u16" | "u32" | "u64" | "usize" => {
            "a whole number in digits, not negative or too large"
        }
        "i8" | "i16" | "i32" | "i64" => "a whole number in digits",
        "f32" | "f64" => "a number, such as 1.5",
        "a boolean" => "`true` or `false`",
        "a string" | "path string" => "text; quote it if it looks like anything else",
        "a sequence" => "a list, such as `[a, b]` or `[]`",
        _ if kind == "a map" || kind == "newtype variant" || kind.starts_with("struct ") => {
            "a mapping, such as `{ key: value }`"
        }
        _ => kind,
    }
}
