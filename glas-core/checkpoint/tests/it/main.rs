//! Tests against real folders and the real git.
#![cfg(test)]

mod apply;
mod branch;
mod cache;
mod checkpoints;
mod delivered;
mod large;
mod oracle;
mod patches;
mod sources;
mod sync;
mod withheld;

use std::io::{Read as _, Seek as _};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use glas_checkpoint::{Change, Guarded, ScanMode, SessionFiles, Source, Synced, WantedFiles};
use glas_core::Result;
use glas_core::review::{ApplyOptions, Review};

/// Guards the paths that end in one of these.
struct Endings(&'static [&'static str]);

impl Guarded for Endings {
    fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|ending| path.ends_with(ending))
    }

    fn may_match_below(&self, _: &str) -> bool {
        !self.0.is_empty()
    }
}

/// A scratch folder with the source in `src` and the session in `session`.
struct Fixture(tempfile::TempDir);

impl Fixture {
    fn plain(script: &str) -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(fixture.path("src")).unwrap();
        fixture.user(script);
        fixture
    }

    /// A repository with `a` and `d/b` committed, after `script`.
    fn repo(script: &str) -> Self {
        Self::plain(&format!(
            "git init -qb main; mkdir d; echo a >a; echo b >d/b; printf '.env\nout/\n' >.gitignore
            git add -A; git commit -qm first; {script}"
        ))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn start(&self) -> SessionFiles {
        self.start_in("src", &[])
    }

    fn start_in(&self, source: &str, guarded: &'static [&'static str]) -> SessionFiles {
        let (dir, guarded) = (self.path("session"), Arc::new(Endings(guarded)));
        SessionFiles::create(&dir, self.source(source), None, guarded).unwrap()
    }

    fn source(&self, name: &str) -> Source {
        Source::inspect(WantedFiles { repo: Some(self.path(name)), ..WantedFiles::default() })
            .unwrap()
    }

    fn sync(&self, files: &mut SessionFiles) -> Result<Option<Synced>> {
        files.checkpoint(ScanMode::Full)?;
        files.sync(self.source("src"), None)
    }

    /// What `diff` shows of the newest checkpoint.
    fn review(&self, options: &ApplyOptions) -> Review {
        let mut files = SessionFiles::read(&self.path("session")).unwrap();
        files.review(Some(files.latest()), &[], options).unwrap()
    }

    fn user(&self, script: &str) -> String {
        let name = "export GIT_AUTHOR_NAME=u GIT_COMMITTER_NAME=u EMAIL=u@example.com";
        shell(&self.path("src"), &format!("{name}; {script}"))
    }

    fn agent(&self, script: &str) -> String {
        shell(&self.path("session/files"), script)
    }

    /// Runs `script` in the workspace, and gives the checkpoint that it must cause.
    fn call(&self, files: &mut SessionFiles, script: &str) -> u64 {
        self.agent(script);
        files.checkpoint(ScanMode::Incremental).unwrap().unwrap()
    }
}

fn options(choose: impl FnOnce(&mut ApplyOptions)) -> ApplyOptions {
    let mut options = ApplyOptions::default();
    choose(&mut options);
    options
}

fn on_branch(name: &str) -> ApplyOptions {
    options(|it| it.branch = Some(name.into()))
}

/// Applies a checkpoint, and names what that wrote.
fn apply_with(files: &mut SessionFiles, at: u64, options: &ApplyOptions) -> Result<String> {
    let plan = files.plan_apply(at, options)?;
    let written = names(&plan.files());
    files.transfer(plan).map(|()| written)
}

fn apply(files: &mut SessionFiles, at: u64) -> Result<String> {
    apply_with(files, at, &ApplyOptions::default())
}

fn unapply(files: &mut SessionFiles, at: u64) -> Result<()> {
    files.transfer(files.plan_unapply(at)?)
}

/// What changed between two checkpoints, and its patch.
fn patch(files: &SessionFiles, from: u64, to: u64) -> (String, Vec<u8>) {
    let (patch, mut bytes) = (files.patch(from, to, |_| true).unwrap(), Vec::new());
    if let Some(mut text) = patch.text {
        text.rewind().and_then(|()| text.read_to_end(&mut bytes)).unwrap();
    }
    assert_eq!(glas_core::digest::Digest::of(&bytes), patch.digest);
    (names(&patch.files), bytes)
}

/// Prints every file's name, kind, permissions and content.
const SNAPSHOT: &str = "find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort
    find . -name .git -prune -o -type f -exec cksum {} + | sort";

fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn names(changes: &[Change]) -> String {
    let name = |change: &Change| format!("{:?} {}", change.status, change.label().path);
    changes.iter().map(name).collect::<Vec<_>>().join(", ")
}
