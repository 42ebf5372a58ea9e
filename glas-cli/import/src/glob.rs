//! The other programs' patterns, in which `*` is any text and letter case does not matter.

/// What `pattern` can still demand of a name after `start`.
pub(crate) fn rests<'a>(pattern: &'a str, start: &str) -> Vec<&'a str> {
    let widened = |mut rests: Vec<&'a str>| {
        rests.extend(rests.clone().into_iter().map(|rest| rest.trim_start_matches('*')));
        rests.sort_unstable();
        rests.dedup();
        rests
    };
    start.chars().fold(widened(vec![pattern]), |rests, wanted| {
        let step =
            |rest: &'a str| match rest.strip_prefix(|c: char| c.eq_ignore_ascii_case(&wanted)) {
                _ if rest.starts_with('*') => Some(rest),
                after => after,
            };
        widened(rests.into_iter().filter_map(step).collect())
    })
}

pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    rests(pattern, name).contains(&"")
}

/// The pattern's pieces, with each `[…]` widened to `?`.
fn pieces(pattern: &str) -> impl Iterator<Item = char> {
    let mut rest = pattern;
    std::iter::from_fn(move || {
        let mut characters = rest.chars();
        let first = characters.next()?;
        let class = characters.as_str().split_once(']').filter(|_| first == '[');
        rest = class.map_or(characters.as_str(), |(_, after)| after);
        Some(if class.is_some() { '?' } else { first })
    })
}

fn either_case(letter: char) -> String {
    format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase())
}

/// A glob of Glas that matches at least as much, for a deny rule.
pub(crate) fn widened(pattern: &str) -> String {
    let mut pieces: Vec<_> = pieces(pattern).collect();
    pieces.dedup_by(|a, b| *a == '*' && *b == '*');
    let spelled = pieces.into_iter().map(|piece| match piece {
        'a'..='z' | 'A'..='Z' => either_case(piece),
        '[' | ']' | '{' | '}' | '\\' | '!' => format!("\\{piece}"),
        _ => piece.to_string(),
    });
    spelled.collect()
}

/// The same as a regular expression over a whole text.
pub(crate) fn expression(pattern: &str) -> String {
    let spelled = pieces(pattern).map(|piece| match piece {
        '*' => r"[\s\S]*".into(),
        '?' => r"[\s\S]".into(),
        'a'..='z' | 'A'..='Z' => either_case(piece),
        _ if r"\^$.+()[]{}|".contains(piece) => format!("\\{piece}"),
        _ => piece.to_string(),
    });
    format!(r"^\s*{}\s*$", spelled.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_followed_past_a_start() {
        assert!(matches("WEB_*", "web_fetch") && matches("*e*c", "exec") && matches("**", ""));
        assert!(!matches("web", "web_fetch") && !matches("*x", "exec") && !matches("", "exec"));
        assert_eq!(rests("*__drop*", "db__"), ["*__drop*", "__drop*", "_drop*", "drop*"]);
        assert_eq!(rests("other__*", "db__"), [""; 0]);
        assert_eq!(widened("a**[xy] {"), r"[aA]*? \{");
    }
}
