//! The commands to suggest after a review or an apply, written so that they can be pasted.

use std::path::Path;

use glas_core::review::ApplyOptions;
use glas_core::text;

use super::{CYAN, command, paint, quoted};

pub(crate) struct Suggestions<'a> {
    pub run_id: &'a str,
    /// What was asked for this time.
    pub options: &'a ApplyOptions,
    /// Whether the chat's commands mean this run.
    pub in_chat: bool,
    /// The checkout's top, when a path that is typed here would start below it.
    pub top: Option<&'a Path>,
}

impl Suggestions<'_> {
    /// `diff` or `apply` for this run.
    pub(crate) fn to(&self, verb: &str, words: &[&str]) -> String {
        if !self.in_chat {
            return command(&[&[verb, self.run_id], words].concat());
        }
        // A path that came first could be taken for a run.
        let run = words.first().filter(|word| !word.starts_with("--")).map(|_| "last");
        let words: Vec<_> = run.iter().chain(words).copied().collect();
        paint(CYAN, format!("/{verb} {}", quoted(&words)).trim_end())
    }

    pub(crate) fn to_undo(&self) -> String {
        if self.in_chat { paint(CYAN, "/undo apply") } else { command(&["undo", self.run_id]) }
    }

    /// `apply` for the same source of work as this time, with `words` first.
    pub(crate) fn to_apply(&self, words: &[&str]) -> String {
        let from = self.options.from.iter().flat_map(|name| ["--from", name]);
        self.to("apply", &words.iter().copied().chain(from).collect::<Vec<_>>())
    }

    /// As [`to_apply`](Self::to_apply), for the same paths too.
    pub(crate) fn to_apply_the_same(&self, flags: &[&str]) -> String {
        let mut words: Vec<_> = self.options.paths.iter().map(|path| argument(path)).collect();
        let included = self.options.include.iter();
        words.extend(included.flat_map(|path| ["--include".into(), argument(path)]));
        let words = words.iter().map(String::as_str).chain(flags.iter().copied());
        self.to_apply(&words.collect::<Vec<_>>())
    }

    /// A path from the workspace's root, as it is typed here.
    pub(crate) fn path(&self, path: &str) -> String {
        argument(&self.top.unwrap_or(Path::new("")).join(path))
    }
}

/// A file's name must not pass for a flag.
fn argument(path: &Path) -> String {
    let label = text::path_label(path);
    if label.starts_with('-') { format!("./{label}") } else { label }
}
