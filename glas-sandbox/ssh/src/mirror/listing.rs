//! What is in a remote folder, kept up to date from the differences that `scan` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::ops::Bound;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use glas_core::workspace::EntryKind;
use glas_core::{Code, Error, Result};

use super::local::MAX_DEPTH;
use crate::files::inner_path;
use crate::script::ShellScript;
use crate::shell::Shell;

const MAX_ENTRIES: usize = 2_000_000;
const MAX_SCAN_BYTES: u64 = 512 << 20;
/// A scan fails when a folder vanishes under it.
const TRIES: usize = 3;

/// Seconds, and their fraction in ten digits.
type Time = (u64, u64);

#[derive(Clone, Copy, PartialEq)]
pub(super) struct RemoteEntry {
    pub(super) kind: EntryKind,
    pub(super) size: u64,
    mode: u32,
    inode: u64,
    changed: Time,
}

#[derive(Default)]
pub(super) struct RemoteListing {
    pub(super) entries: BTreeMap<PathBuf, RemoteEntry>,
    /// Folders that scans do not enter.
    pub(super) pruned: BTreeSet<PathBuf>,
    /// When the last scan began.
    time: Time,
}

impl RemoteListing {
    /// Gives the paths in `folder` that came, went or changed. The shell keeps the listing by `name`.
    pub(super) async fn scan(
        &mut self,
        shell: &Shell,
        clock: &str,
        folder: &str,
        name: &str,
    ) -> Result<Vec<PathBuf>> {
        let mut script = ShellScript::new(&format!("old=$seen_{name}; scan"))
            .word(clock)
            .word(folder)
            .code(" -false");
        for folder in &self.pruned {
            script = script.code(" -o -path").word(pattern(folder));
        }
        let script = script.code(&format!(" && seen_{name}=$new"));
        let mut reply = shell.ask(script.clone(), Vec::new(), MAX_SCAN_BYTES).await?;
        for _ in 1..TRIES {
            if reply.status != 0 {
                reply = shell.ask(script.clone(), Vec::new(), MAX_SCAN_BYTES).await?;
            }
        }
        let printed = reply.success("cannot look for changes on the remote machine")?;
        let changed = self.apply(&printed).ok_or_else(|| {
            Error::new(
                Code::SANDBOX_LOST,
                "the remote machine listed a file that cannot be in the workspace",
            )
        })?;
        if self.entries.len() > MAX_ENTRIES {
            let cause = format!("the remote workspace has more than {MAX_ENTRIES} entries");
            return Err(Error::new(Code::LIMIT_EXCEEDED, cause));
        }
        Ok(changed)
    }

    /// Whether a write after the last scan could have left `path` looking the same, by falling in
    /// the same tick of the remote clock.
    pub(super) fn is_unsettled(&self, path: &Path) -> bool {
        self.entries.get(path).is_some_and(|seen| seen.changed >= self.time)
    }

    pub(super) fn is_folder(&self, path: &Path) -> bool {
        self.entries.get(path).is_some_and(|seen| seen.kind == EntryKind::Folder)
    }

    pub(super) fn is_pruned(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|folder| self.pruned.contains(folder))
    }

    /// `path` and the entries below it.
    pub(super) fn within<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let from = self.entries.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from.map(|(inner, _)| inner).take_while(move |inner| inner.starts_with(path))
    }

    fn apply(&mut self, printed: &[u8]) -> Option<Vec<PathBuf>> {
        let mut lines = printed.strip_suffix(b"\n")?.split(|byte| *byte == b'\n');
        self.time = time(lines.next()?)?;
        let mut changed = Vec::new();
        for line in lines {
            let (sign, line) = line.split_first()?;
            let (path, seen) = parse(line)?;
            if *sign == b'+' {
                self.entries.insert(path.clone(), seen);
            } else if self.entries.get(&path) == Some(&seen) {
                self.entries.remove(&path);
            }
            changed.push(path);
        }
        Some(changed)
    }
}

fn parse(line: &[u8]) -> Option<(PathBuf, RemoteEntry)> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let kind = match fields.next()? {
        b"f" => EntryKind::File,
        b"d" => EntryKind::Folder,
        b"l" => EntryKind::Link,
        _ => EntryKind::Special,
    };
    let (mode, size, inode) =
        (number(fields.next()?)?, number(fields.next()?)?, number(fields.next()?)?);
    let changed = time(fields.next()?)?;
    let (mut name, mut escaped) = (Vec::new(), fields.next()?.iter().copied());
    while let Some(byte) = escaped.next() {
        name.push(if byte == b'\\' && escaped.next()? == b'n' { b'\n' } else { byte });
    }
    let path = inner_path(&name).filter(|path| path.iter().count() <= MAX_DEPTH)?;
    Some((path, RemoteEntry { kind, size, mode, inode, changed }))
}

fn number<T: FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn time(field: &[u8]) -> Option<Time> {
    let mut parts = field.split(|byte| *byte == b'.');
    Some((number(parts.next()?)?, number(parts.next()?)?))
}

/// What `find -path` takes to mean this very folder.
fn pattern(folder: &Path) -> OsString {
    let mut pattern = b"./".to_vec();
    for byte in folder.as_os_str().as_bytes() {
        pattern.extend(br"*?[\".contains(byte).then_some(b'\\'));
        pattern.push(*byte);
    }
    OsString::from_vec(pattern)
}
