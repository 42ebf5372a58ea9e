//! Programs that run another program named in their arguments.

use super::builtins::{is_risky_option, is_stream};
use super::folders::PossibleFolders;
use super::planner::Planner;
use super::syntax::{Arg, Spread, UNKNOWN};
use crate::command::options::without_version;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];
const OTHER_RUNNERS: &str = "awk builtin bun command deno eval find gawk lua make node npx perl php \
                             python ruby sed source ssh trap uv uvx watch";

/// Each wrapper's options, with `:` after those that take a value, and its operands before the program.
const WRAPPERS: [(&str, &str, usize); 13] = [
    ("busybox", "", 0),
    ("doas", "-n -u:", 0),
    (
        "env",
        "- -i -0 -v -u: -C: -S: --ignore-environment --null --unset: --chdir: --split-string:",
        0,
    ),
    ("exec", "-c -l -a:", 0),
    ("ionice", "-t -c: -n: --class: --classdata:", 0),
    ("nice", "-n: --adjustment: -0 -1 -2 -3 -4 -5 -6 -7 -8 -9", 0),
    ("nohup", "", 0),
    ("setsid", "-c -f -w --ctty --fork --wait", 0),
    ("stdbuf", "-i: -o: -e: --input: --output: --error:", 0),
    (
        "sudo",
        "-E -H -n -S -b -k -u: -g: -p: -D: --user: --group: --chdir: --preserve-env --non-interactive",
        0,
    ),
    ("time", "-p -v -a -q -f: -o: --verbose --portability --format: --output:", 0),
    ("timeout", "-v -k: -s: --foreground --preserve-status --verbose --kill-after: --signal:", 1),
    (
        "xargs",
        "-0 -r -t -x -a: -d: -E: -I: -L: -n: -P: -s: --null --no-run-if-empty --verbose --arg-file: \
         --delimiter: --max-args: --max-procs:",
        0,
    ),
];

/// Whether allowing `program` with any arguments allows more than that program.
pub(crate) fn runs_other_programs(program: &str) -> bool {
    let name = without_version(program);
    let wrappers = WRAPPERS.iter().map(|wrapper| wrapper.0);
    wrappers.chain(SHELLS).chain(OTHER_RUNNERS.split_whitespace()).any(|known| known == name)
}

impl Planner {
    pub(super) fn look_through(
        &mut self,
        name: &str,
        args: &[Arg],
        input: Option<&Arg>,
        here: &PossibleFolders,
    ) {
        let told = if matches!(args, [only] if only.text == "--version" || only.text == "--help") {
            Some(())
        } else if SHELLS.contains(&name) {
            self.shell(args, input, here)
        } else if name == "find" {
            self.find(args, here)
        } else if name == "git" {
            self.git_alias(args, here);
            Some(())
        } else if let Some(wrapper) = WRAPPERS.iter().find(|wrapper| wrapper.0 == name) {
            self.wrapper(*wrapper, args, input, here)
        } else {
            Some(())
        };
        if told.is_none() {
            let mut known = args.to_vec();
            if SHELLS.contains(&name) {
                known.extend(self.piped.iter().chain(input).cloned());
            } else if name == "find" {
                // An `-exec` that is written out has its part. One that is not needs an end of its own.
                let count = |is: fn(&str) -> bool| args.iter().filter(|arg| is(&arg.text)).count();
                let starts = count(|word| word.starts_with("-exec") || word.starts_with("-ok"));
                if count(|word| matches!(word, ";" | "+")) <= starts {
                    known.clear();
                }
            }
            let why =
                format!("what `{name}` would run is not written out, or follows an unknown option");
            self.unclear_with(&known, &why);
        }
    }

    fn wrapper(
        &mut self,
        (name, known, operands): (&str, &str, usize),
        args: &[Arg],
        input: Option<&Arg>,
        here: &PossibleFolders,
    ) -> Option<()> {
        let (mut here, mut placeholder) = (here.clone(), None);
        let mut args = args.iter();
        while let Some(arg) = args.as_slice().first().filter(|arg| arg.text.starts_with('-')) {
            args.next();
            if arg.text == "--" {
                break;
            }
            match (name, option_with_value(arg, &mut args, known)?) {
                ("env", OptionValue::Yes("-S" | "--split-string", value)) => {
                    let text = value
                        .known()
                        .filter(|text| !text.contains(['\\', '\'', '"', '$', '#', '\x0b']))?;
                    let split = text.split_ascii_whitespace().map(Arg::new);
                    let words = [Arg::new(name)].into_iter().chain(split).chain(args.cloned());
                    self.run(&words.collect::<Vec<_>>(), input, &here);
                    return Some(());
                }
                ("env" | "sudo", OptionValue::Yes("-C" | "-D" | "--chdir", folder)) => {
                    here = self.change_folder(Some(&folder), &here).either();
                }
                ("xargs", OptionValue::Yes("-I", value)) => {
                    placeholder = Some(value.known()?.to_owned());
                }
                _ => {}
            }
        }
        if args.by_ref().take(operands).any(|arg| arg.spread != Spread::One) {
            return None;
        }
        let mut command = args.as_slice();
        while let ("env" | "sudo", [first, rest @ ..]) = (name, command)
            && first.text.contains('=')
        {
            (first.spread != Spread::Any).then(|| self.assign(first))?;
            command = rest;
        }
        if name != "xargs" {
            self.run(command, input, &here);
            return Some(());
        }
        let mut command =
            if command.is_empty() { vec![Arg::new("echo")] } else { command.to_vec() };
        if let Some(placeholder) = placeholder {
            command = filled(&command, &placeholder);
        }
        // Another option can turn `-I` off again, so input may be appended either way.
        command.push(Arg { spread: Spread::Any, ..Arg::new(UNKNOWN) });
        self.run(&command, None, &here);
        Some(())
    }

    fn shell(&mut self, args: &[Arg], input: Option<&Arg>, here: &PossibleFolders) -> Option<()> {
        let (mut flags, mut args) = (String::new(), args.iter());
        while let Some(arg) = args.as_slice().first().filter(|arg| arg.text.starts_with(['-', '+']))
        {
            args.next();
            match arg.known()? {
                "-" | "--" => break,
                "--login" | "--noprofile" | "--norc" | "--posix" => {}
                option if option.starts_with("--") || option.contains(['k', 'i']) => return None,
                option => {
                    for _ in option.matches(['o', 'O']) {
                        args.next().filter(|value| !is_risky_option(value))?.known()?;
                    }
                    flags.push_str(option);
                }
            }
        }
        let code = match args.next() {
            code if flags.contains('c') => code?,
            Some(script) if !flags.contains('s') => return (!is_stream(script)).then_some(()),
            _ => input?,
        };
        self.line(code, here);
        Some(())
    }

    fn find(&mut self, args: &[Arg], here: &PossibleFolders) -> Option<()> {
        let (mut rest, mut told, mut open_word) = (args, true, false);
        for arg in args {
            let is_path =
                arg.home || arg.text.starts_with(|c: char| c.is_alphanumeric() || "./".contains(c));
            // An unknown word may be `-exec` or the `;` that ends one.
            told &= arg.spread == Spread::One || (arg.spread == Spread::Alike && is_path);
        }
        while let [arg, after @ ..] = rest {
            rest = after;
            told &= !(open_word && matches!(arg.text.as_str(), ";" | "+"));
            open_word |= arg.known().is_none();
            if !matches!(arg.text.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir") {
                continue;
            }
            let mut previous = "";
            let end = rest.iter().position(|word| {
                let last = std::mem::replace(&mut previous, &word.text);
                word.text == ";" || (word.text == "+" && last == "{}")
            });
            let (command, after) = rest.split_at_checked(end.unwrap_or(rest.len()))?;
            told &= !command
                .iter()
                .any(|word| word.text.starts_with("-exec") || word.text.starts_with("-ok"));
            let here = if arg.text.ends_with("dir") { &PossibleFolders::unknown() } else { here };
            self.run(&filled(command, "{}"), None, here);
            rest = after.get(1..).unwrap_or_default();
        }
        told.then_some(())
    }
}

enum OptionValue<'a> {
    No,
    Yes(&'a str, Arg),
}

/// Reads the option, or cluster of options, in `arg`. It is `None` if one is not `known`.
fn option_with_value<'a>(
    arg: &Arg,
    rest: &mut std::slice::Iter<'_, Arg>,
    known: &'a str,
) -> Option<OptionValue<'a>> {
    let find = |name: &str| known.split_whitespace().find(|own| own.trim_end_matches(':') == name);
    let mut valued = |name, attached: Option<&str>| {
        let value = attached.map(|text| Arg { text: text.into(), ..arg.clone() });
        let value = value.or_else(|| rest.next().cloned())?;
        (value.spread == Spread::One).then_some(OptionValue::Yes(name, value))
    };
    if arg.text.starts_with("--") {
        let (name, attached) =
            arg.text.split_once('=').map_or((&*arg.text, None), |(n, v)| (n, Some(v)));
        return find(name)?
            .strip_suffix(':')
            .map_or(Some(OptionValue::No), |name| valued(name, attached));
    }
    let mut letters = arg.text.get(1..)?.chars();
    while let Some(letter) = letters.next() {
        if let Some(name) = find(&format!("-{letter}"))?.strip_suffix(':') {
            return valued(name, Some(letters.as_str()).filter(|text| !text.is_empty()));
        }
    }
    Some(OptionValue::No)
}

/// `command`, with each `placeholder` made unknown.
fn filled(command: &[Arg], placeholder: &str) -> Vec<Arg> {
    let fill = |arg: &Arg| Arg { text: arg.text.replace(placeholder, "\0"), ..arg.clone() };
    command.iter().map(fill).collect()
}
