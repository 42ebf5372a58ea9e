//! Splits Rust source into words and signs, which is enough to find paths and `impl` blocks.

/// The words, each `::` and each other sign of `source`, without its comments and literals.
pub(super) fn tokens(mut source: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = source.chars().next() {
        if let Some(rest) = after_comment(source).or_else(|| after_literal(source)) {
            source = rest;
            continue;
        }
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let length = if is_word(first) {
            source.find(|letter| !is_word(letter)).unwrap_or(source.len())
        } else if source.starts_with("::") {
            2
        } else {
            first.len_utf8()
        };
        let Some((token, rest)) = source.split_at_checked(length) else { break };
        tokens.extend((!first.is_whitespace()).then_some(token));
        source = rest;
    }
    tokens
}

fn after_comment(source: &str) -> Option<&str> {
    let line = source.strip_prefix("//").map(|comment| after(comment, "\n"));
    line.or_else(|| Some(after(source.strip_prefix("/*")?, "*/")))
}

fn after_literal(source: &str) -> Option<&str> {
    let source = source.strip_prefix(['b', 'c']).unwrap_or(source);
    if let Some(raw) = source.strip_prefix('r') {
        let text = raw.trim_start_matches('#');
        let end = format!("\"{}", "#".repeat(raw.len() - text.len()));
        return Some(after(text.strip_prefix('"')?, &end));
    }
    let mut letters = source.chars();
    let quote = letters.next().filter(|first| ['"', '\''].contains(first))?;
    // A single quote also begins a lifetime, which has no quote after its first letter.
    let mut ahead = letters.clone();
    if quote == '\'' && ahead.next() != Some('\\') && ahead.next() != Some('\'') {
        return None;
    }
    while let Some(letter) = letters.next().filter(|letter| *letter != quote) {
        if letter == '\\' {
            letters.next();
        }
    }
    Some(letters.as_str())
}

fn after<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or("", |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_literals_are_left_out() {
        let source = r##"a::b // c
            /* d */ "e \" f" r#"g " h"# b"i" '"' '\'' '{' &'j bar"##;
        assert_eq!(tokens(source), ["a", "::", "b", "&", "'", "j", "bar"]);
    }
}
