//! Batches of files, as `tar` carries them in both directions.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use glas_core::workspace::{Command, Exit, Streams};
use glas_core::{Result, text};
use tar::{EntryType, Header};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use super::SyncedPath;
use super::local::{Local, Stamp, kind};
use crate::files::inner_path;
use crate::run_folder::{RunFolder, ShellRole};
use crate::shell::failed;

const CHUNK_BYTES: usize = 128 << 10;
const UPLOAD_WAIT: Duration = Duration::from_hours(24);
const LINK_MODE: u32 = u32::MAX;
/// The key of the digests. It is secret, so that no program can make two contents look alike.
static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// Unpacks in the remote `folder` what `fill` packs, while it does.
pub(crate) async fn upload<T: Send + 'static>(
    run_folder: &RunFolder,
    folder: &str,
    fill: impl FnOnce(&mut Packer) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    const DOING: &str = "cannot copy files to the remote machine";
    let tar = Command::new(["tar", "-xpf", "-", "--no-same-owner", "--warning=none", "-C", folder]);
    let tar = Command { streams: Streams::Piped, cwd: Some("/".into()), ..tar };
    let mut process = crate::process::spawn(run_folder, ShellRole::Files, tar).await?;
    let (sender, mut chunks) = mpsc::channel(8);
    let pack = crate::blocking(move || {
        let mut packer =
            Packer(tar::Builder::new(BufWriter::with_capacity(CHUNK_BYTES, Chunks(sender))));
        let filled = fill(&mut packer)?;
        packer.0.into_inner()?.flush()?;
        Ok(filled)
    });
    let stdin = process.stdin.take();
    let send = async move {
        let mut stdin = stdin?;
        while let Some(chunk) = chunks.recv().await {
            stdin.write_all(&chunk).await.ok()?;
        }
        Some(())
    };
    let unpack = glas_workspace::capture(process, &[], UPLOAD_WAIT, 4000);
    let (packed, delivered, unpacked) = tokio::join!(pack, send, unpack);
    match (packed, unpacked?) {
        (Err(error), _) if delivered.is_some() => Err(error.context(DOING)),
        (Ok(packed), unpacked) if unpacked.exit.is_some_and(Exit::success) => Ok(packed),
        (_, unpacked) => Err(failed(DOING, &unpacked.stderr)),
    }
}

struct Chunks(mpsc::Sender<Vec<u8>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(bytes.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Packer(tar::Builder<BufWriter<Chunks>>);

impl Packer {
    /// Packs what is at `path` as `name`. `None` if that is nothing, or a special file.
    pub(crate) fn copy(
        &mut self,
        local: &Local,
        path: &Path,
        name: &Path,
    ) -> io::Result<Option<SyncedPath>> {
        let named =
            |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", label(path)));
        let Some((file, stat)) = local.file(path).map_err(named)? else {
            let Some((target, stat)) = local.link(path).zip(local.stat(path)?) else {
                return Ok(None);
            };
            self.link(name, &target)?;
            let digest = digest(LINK_MODE, target.as_os_str().as_bytes())?;
            return Ok(Some(SyncedPath { stamp: Stamp::of(&stat), digest }));
        };
        if kind(&stat).is_dir() {
            let mut header = header(EntryType::Directory, stat.st_mode | 0o700, 0, stat.st_mtime);
            return self
                .0
                .append_data(&mut header, name, io::empty())
                .map(|()| Some(SyncedPath::FOLDER));
        }
        let size = stat.st_size.cast_unsigned();
        let mut header = header(EntryType::Regular, stat.st_mode, size, stat.st_mtime);
        // Exactly that many bytes must follow, whatever happens to the file.
        let mut content = Hashed::new(stat.st_mode & 0o777, file.chain(io::repeat(0)).take(size));
        self.0.append_data(&mut header, name, &mut content).map_err(named)?;
        Ok(Some(SyncedPath { stamp: Stamp::of(&stat), digest: content.hasher.finish() }))
    }

    pub(crate) fn text(&mut self, name: &Path, text: &str) -> io::Result<()> {
        let mut header = header(EntryType::Regular, 0o644, text.len() as u64, 0);
        self.0.append_data(&mut header, name, text.as_bytes())
    }

    pub(crate) fn link(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        let (mut link, target) =
            (header(EntryType::Symlink, 0o777, 0, 0), target.as_os_str().as_bytes());
        // The `tar` crate's usual method would normalise the target, and so change the link.
        if link.set_link_name_literal(target).is_err() {
            let mut long = header(EntryType::GNULongLink, 0o644, target.len() as u64 + 1, 0);
            self.0.append_data(&mut long, "@LongLink", target.chain(&[0][..]))?;
        }
        self.0.append_data(&mut link, name, io::empty())
    }
}

fn header(kind: EntryType, mode: u32, size: u64, modified: i64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode & 0o777);
    header.set_size(size);
    header.set_mtime(modified.try_into().unwrap_or_default());
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// A file or link in an archive from the remote machine.
pub(super) struct ArchivedFile {
    pub(super) path: PathBuf,
    pub(super) digest: u64,
    content: ArchivedContent,
}

enum ArchivedContent {
    Link(Vec<u8>),
    File { start: u64, size: u64, mode: u32, modified: u64 },
}

/// Reads a whole archive for the regular files and links that are `wanted`, and takes them off
/// that list. All else in it is passed over.
pub(super) fn inspect(
    archive: &mut (impl Read + Seek),
    wanted: &mut BTreeSet<PathBuf>,
) -> io::Result<Vec<ArchivedFile>> {
    let (length, mut found) = (archive.seek(SeekFrom::End(0))?, Vec::new());
    archive.rewind()?;
    for entry in tar::Archive::new(archive).entries_with_seek()? {
        let mut entry = entry?;
        let path = entry.path_bytes().strip_prefix(b"./").and_then(inner_path);
        let Some(path) = path.filter(|path| wanted.contains(path)) else { continue };
        let (header, start, size) = (entry.header(), entry.raw_file_position(), entry.size());
        if start.saturating_add(size) > length {
            return Err(io::Error::other("the archive breaks off"));
        }
        let (mode, modified) = (header.mode()? & 0o777, header.mtime().unwrap_or_default());
        let (digest, content) =
            match (header.entry_type(), entry.link_name_bytes().map(Cow::into_owned)) {
                (EntryType::Symlink, Some(target)) => {
                    (digest(LINK_MODE, &*target)?, ArchivedContent::Link(target))
                }
                (EntryType::Regular, _) => (
                    digest(mode, &mut entry)?,
                    ArchivedContent::File { start, size, mode, modified },
                ),
                _ => continue,
            };
        wanted.remove(&path);
        found.push(ArchivedFile { path, digest, content });
    }
    Ok(found)
}

impl ArchivedFile {
    pub(super) fn put(
        &self,
        archive: &mut (impl Read + Seek),
        local: &Local,
    ) -> io::Result<SyncedPath> {
        let stamp = match self.content {
            ArchivedContent::Link(ref target) => {
                local.put_link(&self.path, OsStr::from_bytes(target))?
            }
            ArchivedContent::File { start, size, mode, modified } => {
                archive.seek(SeekFrom::Start(start))?;
                let modified = UNIX_EPOCH + Duration::from_secs(modified.min(u32::MAX.into()));
                local.put_file(&self.path, mode, modified, &mut archive.take(size))?
            }
        };
        Ok(SyncedPath { stamp, digest: self.digest })
    }
}

pub(super) fn label(path: &Path) -> String {
    format!("`{}`", text::preview(&text::visible_line(&text::path_label(path)), 300))
}

fn digest(mode: u32, content: impl Read) -> io::Result<u64> {
    let mut content = Hashed::new(mode, content);
    io::copy(&mut content, &mut io::sink())?;
    Ok(content.hasher.finish())
}

struct Hashed<R> {
    content: R,
    hasher: DefaultHasher,
}

impl<R> Hashed<R> {
    fn new(mode: u32, content: R) -> Self {
        let mut hasher = KEY.build_hasher();
        hasher.write_u32(mode);
        Self { content, hasher }
    }
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.hasher.write(buffer.get(..count).unwrap_or_default());
        Ok(count)
    }
}
