//! Simple commands, and the builtins and variables that change what later ones mean.

use super::folders::{FoldersAfter, PossibleFolders};
use super::planner::Planner;
use super::syntax::{Arg, UNKNOWN, is_name_char};
use super::{MAX_DEPTH, TOO_DEEP, base_name};

const REDEFINES: &str = "it changes how the shell reads or finds later commands";

impl Planner {
    /// Plans one simple command and all that it runs. `input` is its heredoc.
    pub(super) fn run(
        &mut self,
        args: &[Arg],
        input: Option<&Arg>,
        here: &PossibleFolders,
    ) -> FoldersAfter {
        let Some((program, rest)) = args.split_first() else { return here.unchanged() };
        let name = program.known().filter(|name| *name == "[" || !name.contains('['));
        let Some(name) = name else {
            self.unknown_program(args);
            return here.unchanged();
        };
        self.execute(args);
        if self.depth >= MAX_DEPTH {
            self.unreadable(TOO_DEEP);
        } else if self.afford(args.iter().map(|arg| arg.text.len() + 1).sum()) {
            self.depth += 1;
            let outcome = self.builtin(name, rest, input, here);
            self.in_subshell(|planner| planner.look_through(base_name(name), rest, input, here));
            self.depth -= 1;
            return outcome.unwrap_or_else(|| here.unchanged());
        }
        here.unchanged()
    }

    fn builtin(
        &mut self,
        name: &str,
        args: &[Arg],
        input: Option<&Arg>,
        here: &PossibleFolders,
    ) -> Option<FoldersAfter> {
        let count =
            args.iter().take_while(|arg| arg.text.starts_with('-') && arg.text.len() > 1).count();
        let count =
            args.iter().take(count).position(|arg| arg.text == "--").map_or(count, |at| at + 1);
        let (options, operands) = args.split_at_checked(count)?;
        let has = |flags: &[char]| {
            options.iter().any(|arg| arg.text.contains(flags) || arg.known().is_none())
        };
        match name {
            "cd" | "pushd" | "popd" => {
                let home = Arg { home: true, ..Arg::new(UNKNOWN) };
                let folder = match operands {
                    [] if name == "cd" => Some(&home),
                    [folder] if !folder.text.starts_with(['-', '+']) && !has(&['n']) => {
                        Some(folder)
                    }
                    _ => None,
                };
                return Some(self.change_folder(folder.filter(|_| name != "popd"), here));
            }
            "exit" if args.len() <= 1 && options.is_empty() => {
                return Some(PossibleFolders::default().unchanged());
            }
            "command" if has(&['v', 'V']) && options.iter().all(|arg| arg.known().is_some()) => {}
            "command" | "builtin" if options.iter().any(|arg| arg.known().is_none()) => {
                self.unclear_with(args, REDEFINES);
            }
            "command" | "builtin" => return Some(self.run(operands, input, here)),
            "eval" => {
                let words: Vec<&str> = args.iter().map(|arg| arg.text.as_str()).collect();
                let words = words.strip_prefix(&["--"]).unwrap_or(&words);
                let variables = args.iter().flat_map(|arg| &arg.variables).cloned().collect();
                return Some(self.line(&Arg { variables, ..Arg::new(words.join(" ")) }, here));
            }
            "trap" if !has(&['l', 'p']) || options.iter().any(|arg| arg.known().is_none()) => {
                let action = args.iter().find(|arg| arg.text != "--")?;
                if action.text != "-" && (args.len() > 1 || action.known().is_none()) {
                    self.deferred(|planner| planner.line(action, here));
                }
            }
            "source" | "." if is_stream(operands.first()?) => {
                let known: Vec<_> = self.piped.iter().chain(input).cloned().collect();
                self.unclear_with(&known, "a shell would run text that is not written out");
            }
            "alias" if operands.iter().any(|arg| arg.text.contains(['=', UNKNOWN])) => {
                let values = operands.iter().map(|arg| Arg::new(arg.text.replacen('=', " ", 1)));
                self.unclear_with(&values.collect::<Vec<_>>(), REDEFINES);
            }
            "hash" if has(&['p']) || args.iter().any(|arg| arg.known().is_none()) => {
                self.unclear_with(args, REDEFINES);
            }
            "enable" | "fc" | "compgen" => self.unclear_with(args, REDEFINES),
            "jobs" if has(&['x']) => self.unclear_with(args, REDEFINES),
            "mapfile" | "readarray"
                if args.iter().any(|arg| arg.text.starts_with('-') && arg.text.contains('C')) =>
            {
                self.unclear_with(args, REDEFINES);
            }
            "declare" | "typeset" | "local" if has(&['n']) => self.unclear_with(args, REDEFINES),
            "set" | "shopt" if has(&['k', 'H']) || args.iter().any(is_risky_option) => {
                self.unclear_with(args, REDEFINES);
            }
            "export" | "declare" | "typeset" | "local" | "readonly" | "unset" | "let" => {
                for arg in operands {
                    self.assign(arg);
                }
            }
            "read" | "mapfile" | "readarray" | "getopts" => {
                args.iter().filter(|arg| arg.known().is_some()).for_each(|arg| self.assign(arg));
            }
            "printf" if has(&['v']) => match options.first()?.text.strip_prefix("-v")? {
                "" => self.assign(operands.first()?),
                attached => self.assign(&Arg::new(attached)),
            },
            "test" | "[" if args.iter().any(|arg| arg.text == "-v") => self.evaluated(args),
            _ => {}
        }
        None
    }

    /// Plans `NAME` or `NAME=VALUE`.
    pub(super) fn assign(&mut self, arg: &Arg) {
        self.evaluated(std::slice::from_ref(arg));
        let target = arg.text.split(['=', '[']).next().unwrap_or_default();
        if target.contains([UNKNOWN, '{']) {
            self.unclear("a variable's name is not written out");
        }
        let name = target.split(|c| !is_name_char(c)).next().unwrap_or_default();
        self.variable(name);
        if let Some((_, value)) = arg.text.split_once('=') {
            self.remember(name, value);
        }
    }

    /// Plans a change to a variable.
    pub(super) fn variable(&mut self, name: &str) {
        match name {
            "HOME" => self.home.assigned = true,
            "CDPATH" | "PWD" => self.lost = true,
            // Setting one of these is a part of its own, so that a list of allowed programs does
            // not cover it.
            "PATH" | "EXECIGNORE" | "LD_PRELOAD" | "LD_AUDIT" | "LD_LIBRARY_PATH" => {
                self.execute(&[Arg::new(format!("{name}="))]);
            }
            "PS4" | "PROMPT_COMMAND" | "SHELLOPTS" | "BASHOPTS" | "ZDOTDIR" => {
                self.unclear(REDEFINES);
            }
            _ if name.starts_with("BASH_") => self.unclear(REDEFINES),
            _ => {}
        }
    }

    /// Bash runs a substitution in an array index even if it was quoted, once the text is evaluated.
    pub(super) fn evaluated(&mut self, args: &[Arg]) {
        let indexes = args.iter().filter_map(|arg| Some(arg.text.split_once('[')?.1));
        if indexes.into_iter().any(|index| index.contains("$(") || index.contains('`')) {
            self.unclear_with(args, "a quoted array index holds a command");
        }
    }
}

/// Whether a script's name may stand for a pipe or descriptor rather than a file.
pub(super) fn is_stream(script: &Arg) -> bool {
    script.path().is_none_or(|path| {
        let mut names = path.split('/').filter(|name| !matches!(*name, "" | "." | ".."));
        path.starts_with(['/', '.'])
            && !path.starts_with("./")
            && matches!(names.next(), Some("dev" | "proc"))
    })
}

pub(super) fn is_risky_option(arg: &Arg) -> bool {
    ["lastpipe", "cdable_vars", "autocd", "keyword", "histexpand"].contains(&arg.text.as_str())
}
