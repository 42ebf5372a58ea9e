//! `@path` in a message.

/// The words of `message` that start with `@`, without it, and each once. A name with spaces is in
/// double quotes. An `@` within a word, as in an address, names nothing.
pub(crate) fn in_message(message: &str) -> Vec<String> {
    let (mut names, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for (at, _) in message.match_indices('@').filter(|(at, _)| starts_word(message, *at)) {
        let rest = message.get(at + 1..).unwrap_or_default();
        let rest = glas_core::text::head(rest, MAX_NAME_BYTES);
        let name = match rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
            Some((name, _)) if !name.contains('\n') => name,
            _ => {
                rest.split(char::is_whitespace).next().unwrap_or_default().trim_end_matches(CLOSING)
            }
        };
        if name.contains(char::is_alphanumeric) && seen.insert(name) {
            names.push(name.to_owned());
        }
    }
    names
}

/// The longest path that Linux takes.
const MAX_NAME_BYTES: usize = 4096;
/// What may follow a name in a sentence.
const CLOSING: [char; 8] = ['.', ',', ';', ':', '!', '?', ')', '\''];

fn starts_word(message: &str, at: usize) -> bool {
    let before = message.get(..at).and_then(|before| before.chars().next_back());
    before.is_none_or(|c| c.is_whitespace() || c == '(')
}

/// Where the name starts that is being typed at the end of `line`, after its `@`, and that name so far.
pub(super) fn being_typed(line: &str) -> Option<(usize, &str)> {
    let (at, _) = line.rmatch_indices('@').find(|(at, _)| starts_word(line, *at))?;
    let rest = line.get(at + 1..)?;
    match rest.strip_prefix('"') {
        Some(quoted) => (!quoted.contains('"')).then_some((at + 1, quoted)),
        None => (!rest.contains(char::is_whitespace)).then_some((at + 1, rest)),
    }
}

/// `name` as it must be written after `@`. A folder's quote stays open, for what follows.
pub(super) fn written(name: &str) -> String {
    let is_plain = !name.contains(char::is_whitespace) && !name.ends_with(CLOSING);
    match (is_plain, name.ends_with('/')) {
        (true, true) => name.to_owned(),
        (true, false) => format!("{name} "),
        (false, true) => format!("\"{name}"),
        (false, false) => format!("\"{name}\" "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_word_that_starts_with_the_sign_names_a_file() {
        let message = "@a.rs, mail a@b.c (@src/) @@ -1 @\"my notes.md\" and @a.rs. @ x";
        assert_eq!(in_message(message), ["a.rs", "src/", "my notes.md"]);
        for name in ["a.rs", "my notes.md", "why?"] {
            assert_eq!(in_message(&format!("@{}then", written(name))), [name]);
        }
        assert_eq!(being_typed("see @\"my n"), Some((5, "my n")));
        assert_eq!((being_typed("a@b"), being_typed("@a b")), (None, None));
    }
}
