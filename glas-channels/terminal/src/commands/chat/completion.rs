//! What Tab completes: a command, a profile after `/model`, and a file after `@` or a command.

use std::collections::BTreeSet;
use std::path::PathBuf;

use glas_core::text;
use rustyline::completion::{Completer, FilenameCompleter, Pair};

use super::line::COMMANDS;
use super::mentions;

/// The names that depend on the chat.
#[derive(Clone, Default)]
pub(super) struct Names {
    /// The commands beside the built-in ones, each with its slash.
    pub(super) commands: Vec<String>,
    pub(super) profiles: Vec<String>,
    /// The checkout's folder in which `@` starts.
    pub(super) folder: Option<PathBuf>,
    /// Files that only the agent's copy has, from that folder.
    pub(super) new_files: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Completion {
    pub(super) names: Names,
    files: FilenameCompleter,
}

impl Names {
    /// The files and folders that `typed` is the start of, up to their next slash.
    fn paths(&self, typed: &str) -> BTreeSet<String> {
        let name_at = typed.rfind('/').map_or(0, |slash| slash + 1);
        let (above, start) = typed.split_at_checked(name_at).unwrap_or_default();
        let folder = self.folder.clone().unwrap_or_default().join(super::line::path(above));
        let on_disk = folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
            let slash = if entry.path().is_dir() { "/" } else { "" };
            Some(entry.file_name().into_string().ok()? + slash)
        });
        let new = self.new_files.iter().filter_map(|path| {
            Some(path.strip_prefix(above)?.split_inclusive('/').next()?.to_owned())
        });
        let fits = |name: &String| {
            name.starts_with(start)
                && (!name.starts_with('.') || !start.is_empty())
                // The editor prints a name as it is.
                && text::visible_line(name) == *name
        };
        on_disk.chain(new).filter(fits).map(|name| format!("{above}{name}")).collect()
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        if ["/image ", "/diff ", "/apply "].iter().any(|command| line.starts_with(command)) {
            return self.files.complete_path(line, position);
        }
        let typed = line.get(..position).unwrap_or_default();
        if let Some((start, name)) = mentions::being_typed(typed) {
            let pair = |path: String| Pair { replacement: mentions::written(&path), display: path };
            return Ok((start, self.names.paths(name).into_iter().map(pair).collect()));
        }
        let (start, names): (_, Vec<&str>) = if typed.starts_with("/model ") {
            ("/model ".len(), self.names.profiles.iter().map(String::as_str).collect())
        } else if typed.starts_with('/') {
            let further = self.names.commands.iter().map(String::as_str);
            (0, COMMANDS.iter().map(|(name, ..)| *name).chain(further).collect())
        } else {
            (0, Vec::new())
        };
        let typed = typed.get(start..).unwrap_or_default();
        let pair = |name: &str| Pair { display: name.into(), replacement: format!("{name} ") };
        Ok((start, names.into_iter().filter(|name| name.starts_with(typed)).map(pair).collect()))
    }
}

impl rustyline::Helper for Completion {}
impl rustyline::highlight::Highlighter for Completion {}
impl rustyline::validate::Validator for Completion {}
impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}
