//! Walking a parsed line, and noting each command and redirection.

use std::collections::HashMap;

use glas_core::plan::{Effect, Part};

use super::folders::{FoldersAfter, PossibleFolders, is_relative};
use super::grammar::parse;
use super::syntax::{
    Arg, CommandKind, CommandList, Pipeline, Redirect, ShellCommand, ShellWord, UNKNOWN,
    is_name_char,
};

const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_PARTS: usize = 4096;
/// The most text that may be planned in all, counting what wrappers, nested shells and several
/// possible folders cause to be planned again.
const MAX_WORK_BYTES: usize = 8 * MAX_LINE_BYTES;
const LOST: &str = "a redirection follows a change of folder that cannot be followed";

#[derive(Default)]
pub(super) struct Planner {
    parts: Vec<Part>,
    pub(super) depth: usize,
    work: usize,
    /// How often the shell being walked has changed folder.
    moves: usize,
    relative_paths: usize,
    /// A function or trap has a relative path, and runs wherever the shell then is.
    deferred_path: bool,
    /// Whether the current folder can no longer be known: `cd` has been redefined, or a function or
    /// trap may call it.
    pub(super) lost: bool,
    pub(super) home: HomeUse,
    /// All the text that the line has given each variable so far.
    pub(super) values: HashMap<String, String>,
    /// The words and heredocs of the commands that write into the pipe being walked.
    pub(super) piped: Vec<Arg>,
}

#[derive(Default)]
pub(super) struct HomeUse {
    pub(super) assigned: bool,
    used: bool,
}

impl Planner {
    pub(super) fn plan(line: &str) -> Vec<Part> {
        let mut planner = Self::default();
        if line.len() > MAX_LINE_BYTES {
            planner.unreadable("the line is longer than 1 MiB");
        } else if line.contains(UNKNOWN) {
            planner.unreadable("the line holds a NUL character");
        } else {
            planner.line(&Arg::new(line), &PossibleFolders::root());
        }
        if planner.home.assigned && planner.home.used {
            planner.unclear("it sets HOME and uses a path below it");
        }
        if planner.parts.is_empty() {
            planner.execute(&[Arg::new(":")]);
        }
        if planner.parts.len() > MAX_PARTS {
            let why = "it has more than 4096 commands and redirections";
            planner.parts.push(Part::new(Effect::Execute).unclear(why));
        }
        planner.parts
    }

    /// Plans text that a shell runs.
    pub(super) fn line(&mut self, line: &Arg, here: &PossibleFolders) -> FoldersAfter {
        if !self.afford(line.text.len()) {
            return here.unchanged();
        }
        let is_known = line.known().is_some();
        if !is_known {
            let expansions = Arg { variables: line.variables.clone(), ..Arg::default() };
            self.unclear_with(&[expansions], "a shell would run text that is not written out");
            if line.text.chars().all(|c| c == UNKNOWN) {
                return here.unchanged();
            }
        }
        match parse(&line.text, self.depth) {
            Ok(script) if is_known => self.script(&script, here),
            // The commands around the unknown stretches can still be denied.
            Ok(script) => self.script(&script, here).either().or(here).unchanged(),
            Err(why) => {
                self.unreadable(why);
                here.unchanged()
            }
        }
    }

    pub(super) fn afford(&mut self, bytes: usize) -> bool {
        self.work += bytes;
        if self.work > MAX_WORK_BYTES {
            self.unreadable("it repeats too much text through wrappers or folders");
        }
        self.work <= MAX_WORK_BYTES
    }

    pub(super) fn push(&mut self, part: Part) {
        if self.parts.len() <= MAX_PARTS {
            self.parts.push(part);
        }
    }

    pub(super) fn execute(&mut self, args: &[Arg]) {
        self.push(execution(args));
    }

    /// Runs `walk` as another process, whose changes of folder end with it.
    pub(super) fn in_subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) {
        let moves = self.moves;
        walk(self);
        self.moves = moves;
    }

    /// Runs `walk` as a function's or trap's body.
    pub(super) fn deferred<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) {
        let before = (self.moves, self.relative_paths);
        walk(self);
        self.lost |= self.moves > before.0;
        self.deferred_path |= self.relative_paths > before.1;
        if self.lost && self.deferred_path {
            self.unclear(LOST);
        }
    }

    pub(super) fn change_folder(
        &mut self,
        folder: Option<&Arg>,
        here: &PossibleFolders,
    ) -> FoldersAfter {
        self.moves += 1;
        self.home.used |= folder.is_some_and(|folder| folder.home);
        if self.deferred_path {
            self.unclear(LOST);
        }
        FoldersAfter { ok: here.enter(folder.and_then(Arg::path).as_deref()), failed: here.clone() }
    }

    fn script(&mut self, script: &CommandList, here: &PossibleFolders) -> FoldersAfter {
        self.depth += 1;
        let mut outcome = here.unchanged();
        for chain in script {
            let (start, moves) = (outcome.either(), self.moves);
            outcome = FoldersAfter { ok: start.clone(), failed: PossibleFolders::default() };
            for pipeline in &chain.pipelines {
                outcome = if pipeline.on_failure {
                    let next = self.pipeline(pipeline, &outcome.failed);
                    FoldersAfter { ok: next.ok.or(&outcome.ok), ..next }
                } else {
                    let next = self.pipeline(pipeline, &outcome.ok);
                    FoldersAfter { failed: next.failed.or(&outcome.failed), ..next }
                };
            }
            if chain.background {
                (outcome, self.moves) = (start.unchanged(), moves);
            }
        }
        self.depth -= 1;
        outcome
    }

    fn pipeline(&mut self, pipeline: &Pipeline, here: &PossibleFolders) -> FoldersAfter {
        if pipeline.timed {
            self.push(Part::execute(vec![Some("time".into()), None]));
        }
        if let [command] = pipeline.commands.as_slice() {
            let FoldersAfter { ok, failed } = self.command(command, here);
            let (ok, failed) = if pipeline.negated { (failed, ok) } else { (ok, failed) };
            return FoldersAfter { ok, failed };
        }
        let outer = self.piped.len();
        for command in &pipeline.commands {
            self.in_subshell(|planner| planner.command(command, here));
            if let CommandKind::Simple(words) = &command.kind {
                let args = words.iter().map(|word| &word.arg).chain(input(&command.redirects));
                self.piped.extend(args.cloned());
            }
        }
        self.piped.truncate(outer);
        here.unchanged()
    }

    fn command(&mut self, command: &ShellCommand, here: &PossibleFolders) -> FoldersAfter {
        if !self.afford(here.bytes() * (1 + command.redirects.len())) {
            return PossibleFolders::unknown().unchanged();
        }
        let mut outcome = here.unchanged();
        match &command.kind {
            CommandKind::Simple(words) => {
                self.expand(words, here);
                let assignments = words.iter().take_while(|word| word.assignment);
                assignments.for_each(|word| self.assign(&word.arg));
                let args = words.iter().skip_while(|word| word.assignment);
                let args: Vec<Arg> = args.map(|word| word.arg.clone()).collect();
                outcome = self.run(&args, input(&command.redirects), here);
            }
            CommandKind::Test(words) => {
                self.expand(words, here);
                let args: Vec<Arg> = words.iter().map(|word| word.arg.clone()).collect();
                self.evaluated(&args);
                self.execute(&args);
            }
            CommandKind::Group(script) => outcome = self.script(script, here),
            CommandKind::Subshell(script) => {
                self.in_subshell(|planner| planner.script(script, here));
            }
            CommandKind::Branches { words, bodies } => {
                let folders = self.any_of(bodies, here);
                self.expand(words, &folders);
                outcome = folders.unchanged();
            }
            CommandKind::Loop { variable, words, bodies } => {
                let before = (self.moves, self.relative_paths);
                self.expand(words, here);
                for word in words {
                    self.evaluated(std::slice::from_ref(&word.arg));
                }
                if let Some(name) = variable {
                    self.variable(name);
                    for word in words {
                        self.remember(name, &word.arg.text);
                    }
                }
                self.any_of(bodies, here);
                if self.moves > before.0 {
                    outcome = PossibleFolders::unknown().unchanged();
                }
                if (self.lost || self.moves > before.0) && self.relative_paths > before.1 {
                    self.unclear(LOST);
                }
            }
            CommandKind::Function { name, body } => {
                self.lost |=
                    ["cd", "pushd", "exit", "command", "builtin", "eval"].contains(&&**name);
                self.deferred(|planner| planner.command(body, here));
            }
        }
        for redirect in &command.redirects {
            self.redirect(redirect, here);
            outcome.failed = outcome.failed.or(here);
        }
        outcome
    }

    fn any_of(&mut self, bodies: &[CommandList], here: &PossibleFolders) -> PossibleFolders {
        bodies.iter().fold(here.clone(), |here, body| self.script(body, &here).either().or(&here))
    }

    fn expand(&mut self, words: &[ShellWord], here: &PossibleFolders) {
        for word in words {
            for script in &word.scripts {
                self.in_subshell(|planner| planner.script(script, here));
            }
            for name in word.assigning.iter().flat_map(|text| text.split(|c| !is_name_char(c))) {
                self.variable(name);
            }
        }
    }

    fn redirect(&mut self, redirect: &Redirect, here: &PossibleFolders) {
        let Some(target) = redirect.target.get() else { return };
        self.expand(std::slice::from_ref(target), here);
        self.variable(&redirect.descriptor);
        let is_number = |text: &str| text.chars().all(|c| c.is_ascii_digit());
        let copies = target.arg.known().is_some_and(|text| is_number(text.trim_end_matches('-')));
        let effects: &[Effect] = match redirect.operator {
            "<<" | "<<-" | "<<<" => return,
            "<&" | ">&" if copies => return,
            _ if target.arg.pipe && target.arg.text.len() == 1 => return,
            // Bash expands this operator's target twice.
            ">&" if target
                .arg
                .text
                .contains(['$', '`', '(', '\\', '\'', '"', '*', '?', '[', '{', '~']) =>
            {
                return self.unreadable("the target of `>&` is not a plain name");
            }
            "<" | "<&" => &[Effect::Read],
            "<>" => &[Effect::Read, Effect::Write],
            _ => &[Effect::Write],
        };
        self.home.used |= target.arg.home;
        let mut paths = Vec::new();
        if let Some(path) = target.arg.path() {
            match path
                .strip_prefix("/dev/")
                .map(|device| device.split('/').collect::<Vec<_>>())
                .as_deref()
            {
                Some(["null" | "stdin" | "stdout" | "stderr"]) => return,
                Some(["fd", number]) if is_number(number) => return,
                Some(["tcp" | "udp", host, service]) => {
                    let part = Part::network(format!("{host}:{service}"));
                    let named = service.parse::<u16>().is_err();
                    return self.push(if named {
                        part.unclear("a port is not a number")
                    } else {
                        part
                    });
                }
                _ => {}
            }
            self.relative_paths += usize::from(is_relative(&path));
            paths = here.resolve(&path);
            paths.extend((self.lost && is_relative(&path)).then_some(None));
        } else if ["/dev/tcp/", "/dev/udp/"].iter().any(|net| target.arg.text.starts_with(net)) {
            self.push(Part::new(Effect::Network).unclear("a host or port is not written out"));
        }
        for effect in effects {
            if paths.is_empty() {
                self.push(Part::new(*effect).unclear("a redirection's file is not written out"));
            }
            for path in &paths {
                let part = Part { path: path.clone(), ..Part::new(*effect) };
                self.push(if path.is_some() { part } else { part.unclear(LOST) });
            }
        }
    }
}

pub(super) fn execution(args: &[Arg]) -> Part {
    Part::execute(args.iter().map(|arg| arg.known().map(str::to_owned)).collect())
}

/// The heredoc or here-string that is a command's standard input.
fn input(redirects: &[Redirect]) -> Option<&Arg> {
    let last = redirects.iter().rfind(|redirect| match redirect.descriptor.as_str() {
        "" => redirect.operator.starts_with('<'),
        number => number.parse() == Ok(0_u8),
    })?;
    last.target.get().filter(|_| last.operator.starts_with("<<")).map(|word| &word.arg)
}
