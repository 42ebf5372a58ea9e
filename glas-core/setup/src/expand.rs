//! Turning `/NAME arguments` into a prompt.

use glas_core::setup::SlashCommand;

/// A prompt that repeats long arguments stops growing here. The arguments then follow it, once.
const MAX_PROMPT_BYTES: usize = 1 << 20;
const SNIPPETS: &str = "The commands written as !`command` above have not been run. Where you need \
    the output of one, run it as an ordinary tool call.";

/// A task that has the form of a slash command.
pub struct Invocation<'a> {
    /// Without the slash.
    pub name: &'a str,
    arguments: &'a str,
}

impl<'a> Invocation<'a> {
    pub fn parse(task: &'a str) -> Option<Self> {
        let rest = task.strip_prefix('/')?;
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        SlashCommand::is_name(name).then_some(Self { name, arguments: arguments.trim() })
    }

    pub fn find<'c>(&self, commands: &'c [SlashCommand]) -> Option<&'c SlashCommand> {
        commands.iter().find(|command| command.name.eq_ignore_ascii_case(self.name))
    }

    /// The prompt. Arguments that the command has no place for follow it, so that none is lost.
    pub fn expand(&self, command: &SlashCommand) -> String {
        let words = words(self.arguments);
        // Agents differ on whether `$1` is the first word. A command that has `$0` counts from there.
        let first = usize::from(!command.body.contains("$0"));
        let mut used = vec![false; words.len()];
        let mut prompt = format!("The user ran the command /{}, which says:\n\n", command.name);
        let mut pieces = command.body.split('$');
        prompt += pieces.next().unwrap_or_default();
        for piece in pieces {
            let filled = placeholder(piece, first).filter(|_| prompt.len() < MAX_PROMPT_BYTES);
            let filled = filled.and_then(|(index, rest)| {
                let Some(index) = index else {
                    used.fill(true);
                    return Some((self.arguments, rest));
                };
                *used.get_mut(index)? = true;
                Some((words.get(index)?.as_str(), rest))
            });
            let (value, rest) = filled.unwrap_or(("$", piece));
            prompt.extend([value, rest]);
        }
        if command.body.contains("!`") {
            prompt.extend(["\n\n", SNIPPETS]);
        }
        if used.contains(&false) {
            prompt.extend(["\n\nThe user's arguments: ", self.arguments]);
        }
        prompt
    }
}

/// What the text after a `$` stands for, which is one word or else all of them, and what follows that.
fn placeholder(text: &str, first: usize) -> Option<(Option<usize>, &str)> {
    if let Some(rest) = text.strip_prefix("ARGUMENTS") {
        let indexed = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let indexed = indexed.and_then(|(index, rest)| Some((Some(index.parse().ok()?), rest)));
        return Some(indexed.unwrap_or((None, rest)));
    }
    let (digit, rest) = text.split_at_checked(1)?;
    let index = digit.parse::<usize>().ok()?.checked_sub(first)?;
    (!rest.starts_with(|c: char| c.is_ascii_digit())).then_some((Some(index), rest))
}

/// Quotes group words, unless one is left open, as an apostrophe is.
fn words(arguments: &str) -> Vec<String> {
    // A shell would take `#12` for a comment, so each `#` is hidden from it as a NUL.
    let quoted = shlex::split(&arguments.replace('#', "\0")).filter(|_| !arguments.contains('\\'));
    match quoted {
        Some(words) => words.iter().map(|word| word.replace('\0', "#")).collect(),
        None => arguments.split_whitespace().map(str::to_owned).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_fill_their_places_and_none_is_lost() {
        for (body, arguments, expected) in [
            ("Fix $ARGUMENTS.", "'a b' $1", "Fix 'a b' $1."),
            ("$2, $1, $3, $10, $HOME, $", "#12 \"a b\"", "a b, #12, $3, $10, $HOME, $"),
            ("$1 $0", "a b", "b a"),
            ("$ARGUMENTS[1] $ARGUMENTS[0]", "it's é", "é it's"),
            ("Go.", "now", "Go.\n\nThe user's arguments: now"),
            ("Go $1.", "a b", "Go a.\n\nThe user's arguments: a b"),
            ("Go $ARGUMENTS.", "", "Go ."),
        ] {
            let command = SlashCommand { body: body.into(), ..SlashCommand::default() };
            let prompt = Invocation::parse(&format!("/go {arguments}")).unwrap().expand(&command);
            assert_eq!(prompt.split_once("\n\n").unwrap().1, expected);
        }
        for text in ["/etc/hosts is wrong", " /go", "/", "// why", "/a.rs"] {
            assert!(Invocation::parse(text).is_none(), "{text}");
        }
    }
}
