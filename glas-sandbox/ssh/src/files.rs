//! Reading, writing, listing and resolving in the remote workspace and its temporary folders.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use glas_core::workspace::{Depth, Entry, EntryKind, Location};
use glas_core::{Error, Result};
use glas_workspace::{Layout, file_failure};
use rustix::io::Errno;

use crate::run_folder::{RunFolder, ShellRole};
use crate::script::ShellScript;
use crate::shell::{Shell, ShellReply};

const ABSENT: u64 = 10;
const MAX_LISTING_BYTES: u64 = 256 << 20;

pub(crate) struct RemoteFiles {
    /// The shell of `files.sh`.
    pub(crate) shell: Arc<Shell>,
    layout: Layout,
}

impl RemoteFiles {
    pub(crate) async fn open(run_folder: &RunFolder) -> Result<Self> {
        let (channel, preamble, _) = run_folder.shell(ShellRole::Files).await?;
        let shell = Arc::new(Shell::new(channel));
        let setup =
            shell.run("cannot start a shell", preamble.code(include_str!("files.sh"))).await;
        setup.map_err(|error| run_folder.unusable(error))?;
        Ok(Self { shell, layout: run_folder.layout() })
    }

    /// Resolves the links in `path`. To save round trips, each request asks about all the names
    /// that the path passes, and its answers are used up to the first link.
    pub(crate) async fn resolve(&self, path: &Path) -> Result<Location> {
        let mut known: HashMap<PathBuf, Option<PathBuf>> = HashMap::from([(PathBuf::new(), None)]);
        loop {
            let mut unknown = Vec::new();
            let location = self.layout.resolve(path, |inside| {
                let target = known.get(inside);
                unknown.extend(target.is_none().then(|| inside.to_owned()));
                target.filter(|_| unknown.is_empty())?.clone()
            });
            if unknown.is_empty() {
                return location;
            }
            let script =
                ShellScript::new("cd -P").word(&self.layout.root).code(" && links").words(&unknown);
            let reply = self.shell.ask(script, Vec::new(), MAX_LISTING_BYTES).await?;
            let targets = answer("follow", path, reply)?;
            let mut targets = targets.split(|byte| *byte == 0);
            for name in unknown {
                let target = targets.next().filter(|target| !target.is_empty());
                known.insert(name, target.map(|target| OsStr::from_bytes(target).into()));
                // The answers about names after a link were given through that link, so they are
                // not used.
                if target.is_some() {
                    break;
                }
            }
        }
    }

    pub(crate) async fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        let (script, name) = self.beside("read", path, false)?;
        let most = limit.saturating_add(1);
        let head = format!(" && is_file \"$1\" && head -c {most} \"./$1\"");
        let reply = self
            .shell
            .ask(script.code(" && set --").word(name).code(&head), Vec::new(), most)
            .await?;
        if reply.status == ABSENT {
            return Ok(None);
        }
        let content = answer("read", path, reply)?;
        if content.len() as u64 <= limit {
            return Ok(Some(content));
        }
        let size = self.list(path, Depth::Children).await?.first().map_or(most, |entry| entry.size);
        let cause = format!("it has {size} bytes, and the limit is {limit}");
        Err(file_failure("read", path, &io::Error::other(cause)))
    }

    pub(crate) async fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        let (script, name) = self.beside("write", path, true)?;
        let draft = format!(".{}", glas_core::id::new_id("glas")?);
        let script = script.code(" && put").word(name).word(draft).printable(content);
        answer("write", path, self.shell.ask(script, io::sink(), 0).await?).map(drop)
    }

    /// Here [`Depth::SourceFiles`] knows no ignore rules.
    pub(crate) async fn list(&self, path: &Path, depth: Depth) -> Result<Vec<Entry>> {
        let (script, name) = self.beside("list", path, false)?;
        let script = script.code(" && show").word(name).code(match depth {
            Depth::Children => " -mindepth 1 -maxdepth 1",
            Depth::SourceFiles => " -mindepth 1 -name .git -prune -o -type f",
        });
        let listing =
            answer("list", path, self.shell.ask(script, Vec::new(), MAX_LISTING_BYTES).await?)?;
        let mut entries: Vec<_> =
            listing.split(|byte| *byte == 0).filter_map(|record| entry(path, record)).collect();
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// A script that enters the folder of `path`, and its name there. The root is `.` in itself.
    fn beside<'a>(
        &self,
        action: &str,
        path: &'a Path,
        make: bool,
    ) -> Result<(ShellScript, &'a OsStr)> {
        let refuse = |error: io::Error| Err(file_failure(action, path, &error));
        if path.as_os_str().as_bytes().contains(&0) {
            return refuse(Errno::INVAL.into());
        }
        let temporary = self.layout.temporary_folder_of(path);
        let rest = temporary.and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path);
        if !rest.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return refuse(io::Error::other("it is outside the workspace"));
        }
        let mut above = rest.iter();
        let name = above.next_back().unwrap_or(OsStr::new("."));
        let descend = ShellScript::new(if make { "descend make" } else { "descend find" });
        Ok((descend.word(temporary.unwrap_or(&self.layout.root)).words(above), name))
    }
}

fn entry(folder: &Path, record: &[u8]) -> Option<Entry> {
    let mut fields = record.splitn(3, |byte| *byte == b' ');
    let (kind, size, name) = (fields.next()?, fields.next()?, fields.next()?);
    let (kind, size) = match kind {
        b"f" => (EntryKind::File, str::from_utf8(size).ok()?.parse().ok()?),
        b"d" => (EntryKind::Folder, 0),
        b"l" => (EntryKind::Link, 0),
        _ => (EntryKind::Special, 0),
    };
    let path = if name.is_empty() { folder.to_owned() } else { folder.join(inner_path(name)?) };
    Some(Entry { path, kind, size })
}

/// A name from the remote machine as a path, if it leads strictly down.
pub(crate) fn inner_path(name: &[u8]) -> Option<PathBuf> {
    let is_step = |step: &[u8]| !matches!(step, b"" | b"." | b"..") && !step.contains(&0);
    name.split(|byte| *byte == b'/').all(is_step).then(|| OsStr::from_bytes(name).into())
}

fn answer<W>(action: &str, path: &Path, reply: ShellReply<W>) -> Result<W, Error> {
    let cause = match reply.status {
        0 => return Ok(reply.output),
        ABSENT => Errno::NOENT.into(),
        11 => Errno::NOTDIR.into(),
        12 => Errno::ACCESS.into(),
        13 => io::Error::other("it is a symbolic link"),
        14 => io::Error::other("it is a folder"),
        15 => io::Error::other("it is not a regular file"),
        _ => match reply.errors.lines().next().and_then(|line| line.rsplit(": ").next()) {
            Some("Permission denied") => Errno::ACCESS.into(),
            Some("Read-only file system") => Errno::ROFS.into(),
            Some("File name too long") => Errno::NAMETOOLONG.into(),
            Some("No space left on device" | "Disk quota exceeded") => {
                io::Error::other("the remote disk is full")
            }
            said => io::Error::other(glas_core::text::visible_line(said.unwrap_or("it failed"))),
        },
    };
    Err(file_failure(action, path, &cause))
}
