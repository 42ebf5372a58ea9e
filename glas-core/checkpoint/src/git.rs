//! Starts git, and only ever in the source or in a repository of our own.

pub(crate) mod branch;
mod commits;
mod denied_blobs;
mod draft;
pub(crate) mod filters;
pub(crate) mod follow;
pub(crate) mod index;
mod merged;
pub(crate) mod object;
mod objects;
pub(crate) mod packs;
mod refs;
pub(crate) mod repo_state;
mod screening;
pub(crate) mod seed;
pub(crate) mod stand_ins;
pub(crate) mod status;
mod storing;
mod uncommitted;
pub(crate) mod withheld;

use std::ffi::OsStr;
use std::io::{Seek as _, Write as _};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::MetadataExt as _;
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use glas_core::text::{head, visible_line};
use glas_core::{Code, Error, Result};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

/// In a session's folder, the bare repository in which git may run.
pub(crate) const OWN: &str = "git";
/// No hook runs, and a folder whose files only look like a repository is not taken for one.
const SAFE: [(&str, &str); 3] = [
    ("core.fsmonitor", "false"),
    ("core.hookspath", "/dev/null"),
    ("safe.barerepository", "explicit"),
];
/// Room for git to list about a million files. A few small trees that name each other can stand for many more.
const MAX_LISTING_MEMORY: u64 = 512 << 20;
const SUBMODULE: u32 = 0o160_000;

pub(crate) struct Git(Command);

impl Git {
    /// Git in the user's checkout, with the user's settings. No hook runs.
    pub(crate) fn in_source(root: &Path) -> Self {
        let mut git = Self::new(|name| name.starts_with("GIT_CONFIG"));
        git.0.env_remove("GIT_CONFIG").arg("-C").arg(root);
        git
    }

    /// As [`in_source`](Self::in_source), to write there. Root leaves no files of its own behind.
    fn as_owner(root: &Path) -> Result<Self> {
        let (mut git, owner) = (Self::in_source(root), fs_err::metadata(root.join(".git"))?);
        if rustix::process::geteuid().is_root() && owner.uid() != 0 {
            git.0.uid(owner.uid()).gid(owner.gid());
        }
        Ok(git)
    }

    /// Git in the session's own repository, with no settings but the ones that we wrote.
    fn trusted(dir: &Path) -> Self {
        let mut git = Self::alone().env("GIT_DIR", dir.join(OWN));
        git.0.current_dir(dir);
        git
    }

    /// Git with no repository and no settings.
    pub(crate) fn alone() -> Self {
        let mut git = Self::new(|_| false).env("GIT_DIR", "/dev/null");
        git.0.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.env("GIT_ATTR_NOSYSTEM", "1").args(&["-c", "core.attributesFile=/dev/null"])
    }

    fn new(inherit: impl Fn(&str) -> bool) -> Self {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(|name| name.starts_with("GIT_") && !inherit(name)) {
                command.env_remove(name);
            }
        }
        command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1");
        command.env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_TERMINAL_PROMPT", "0");
        for (name, value) in SAFE {
            command.args(["-c", &format!("{name}={value}")]);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C must not reach git, since Glas may have to finish a write to the checkout first.
        command.process_group(0);
        Self(command)
    }

    pub(crate) fn args(mut self, args: &[&str]) -> Self {
        self.0.args(args);
        self
    }

    pub(crate) fn paths(mut self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(paths);
        self
    }

    fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Writes new objects into `own`, and reads those of `borrowed` too.
    fn objects(self, own: &Path, borrowed: &[PathBuf]) -> Self {
        let list: Vec<_> =
            borrowed.iter().map(|path| quoted(path.as_os_str().as_bytes())).collect();
        let list = OsStr::from_bytes(&list.join(&b':')).to_owned();
        self.env("GIT_OBJECT_DIRECTORY", own).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", list)
    }

    fn work_tree(mut self, folder: &Path) -> Self {
        self.0.current_dir(folder).env("GIT_WORK_TREE", folder);
        self
    }

    fn input(self, bytes: &[u8]) -> Result<Self> {
        let mut file = tempfile::tempfile()?;
        file.write_all(bytes)?;
        self.input_file(file)
    }

    /// Each item is ended by `end`.
    fn list(self, items: impl IntoIterator<Item = impl AsRef<[u8]>>, end: u8) -> Result<Self> {
        let mut bytes = Vec::new();
        for item in items {
            bytes.extend(item.as_ref());
            bytes.push(end);
        }
        self.input(&bytes)
    }

    fn input_file(mut self, mut file: std::fs::File) -> Result<Self> {
        file.rewind()?;
        self.0.stdin(file);
        Ok(self)
    }

    fn start(mut self) -> Result<Child> {
        self.0.spawn().map_err(|error| {
            Error::new(Code::IO, format!("cannot start git: {error}")).hint("install git")
        })
    }

    pub(crate) fn output(self) -> Result<Output> {
        Ok(self.start()?.wait_with_output()?)
    }

    pub(crate) fn run(self) -> Result<Vec<u8>> {
        finish(self.start()?)
    }

    /// As [`run`](Self::run), for a list of files.
    fn listing(self) -> Result<Vec<u8>> {
        let child = self.env("LC_ALL", "C").start()?;
        let most = Some(MAX_LISTING_MEMORY);
        // This fails only if git has ended already, or has a lower limit.
        let _ = prlimit(
            Some(Pid::from_child(&child)),
            Resource::Data,
            Rlimit { current: most, maximum: most },
        );
        finish(child).map_err(|error| {
            if !error.message.to_lowercase().contains("out of memory") {
                return error;
            }
            Error::new(Code::LIMIT_EXCEEDED, "a commit has more than a million files")
                .hint("apply the working files, without --branch or --from")
        })
    }

    /// Gives a temporary file with the output, which may be large.
    fn spool(mut self, folder: &Path) -> Result<std::fs::File> {
        let mut file = tempfile::tempfile_in(folder)?;
        self.0.stdout(file.try_clone()?);
        self.run()?;
        file.rewind()?;
        Ok(file)
    }

    pub(crate) fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim().to_owned())
    }

    fn lines(self) -> Result<Vec<String>> {
        Ok(self.text()?.lines().map(str::to_owned).collect())
    }

    fn succeeds(self) -> Result<bool> {
        Ok(self.output()?.status.success())
    }

    /// Those of `ids` that the repository has. A partial clone fetches none of them.
    pub(crate) fn having(
        self,
        ids: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Vec<String>> {
        let check = ["-c", "protocol.allow=never", "cat-file", "--batch-check=%(objectname)"];
        let mut found = self.args(&check).list(ids, b'\n')?.lines()?;
        found.retain(|line| !line.contains(' '));
        Ok(found)
    }
}

fn finish(child: Child) -> Result<Vec<u8>> {
    let output = child.wait_with_output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(Error::new(Code::IO, format!("git failed: {}", visible_line(head(said.trim(), 1000)))))
}

/// The items of output written with `-z`.
fn items(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|item| !item.is_empty())
}

/// A path as git reads it from a line, whatever its bytes.
fn quoted(path: &[u8]) -> Vec<u8> {
    let escaped = path.iter().flat_map(|byte| match byte {
        b'"' | b'\\' | ..b' ' => format!("\\{byte:03o}").into_bytes(),
        _ => vec![*byte],
    });
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}
