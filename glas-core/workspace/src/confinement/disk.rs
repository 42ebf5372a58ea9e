//! Measuring what a sandbox has added to the host's disk.
//!
//! Free space is cheap to ask for, but other programs change it too. So it only says when the
//! sandbox's own folders are worth a walk.

use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, StatxFlags};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::mpsc;

use super::Confinement;

/// How fast a runaway may write. Free space is looked at before it could reach the limit.
const BYTES_PER_MILLISECOND: u64 = 4 << 20;
/// Space that others free can hide what the sandbox takes, so some walks need no cause.
const ROUTINE_WALK: Duration = Duration::from_secs(30);
/// The most by which a file's times lag behind the clock.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// Each level holds a descriptor.
const MAX_DEPTH: usize = 128;

/// Tells the executor each measure, and hears from it how much more may be written.
pub(super) async fn watch(
    confinement: &Confinement,
    start: SystemTime,
    mut executor: OwnedWriteHalf,
    mut rooms: mpsc::Receiver<u64>,
) -> Option<()> {
    let (limit, first) = (confinement.disk?, confinement.disk_folders.first()?);
    let folders = Arc::new(confinement.disk_folders.clone());
    let start = start.duration_since(SystemTime::UNIX_EPOCH + CLOCK_TICK).unwrap_or_default();
    let (mut free, mut at_start, mut routine) = (free_space(first)?, None, ROUTINE_WALK);
    let (mut room, mut last_size) = (limit.min(free / 2), 0);
    loop {
        let (mut taken, since) = (0, Instant::now());
        while taken <= room / 2 && since.elapsed() < routine {
            let pause = ((room - taken) / BYTES_PER_MILLISECOND).clamp(20, 500);
            tokio::time::sleep(Duration::from_millis(pause)).await;
            let now = free_space(first).unwrap_or(free);
            taken += std::mem::replace(&mut free, now).saturating_sub(now);
        }
        let (wanted, began) = (Arc::downgrade(&folders), Instant::now());
        let size = tokio::task::spawn_blocking(move || Size::of(wanted, start)).await.ok()?;
        let took = began.elapsed();
        routine = ROUTINE_WALK.max(took * 200);
        // No walk delays the start, so the first one tells by their age which files were there.
        let at_start = *at_start.get_or_insert(size.older);
        let left = free_space(first).unwrap_or(free);
        executor.write_all(format!("{} {at_start} {left}\n", size.all).as_bytes()).await.ok()?;
        room = rooms.recv().await?;
        if std::mem::replace(&mut last_size, size.all) == size.all {
            // Another program is writing, which must not keep a processor busy here.
            tokio::time::sleep(took * 4).await;
        }
    }
}

fn free_space(folder: &Path) -> Option<u64> {
    let found = rustix::fs::statvfs(folder).ok()?;
    Some(found.f_bavail.saturating_mul(found.f_frsize))
}

/// The bytes that some folders take on the disk.
struct Size {
    all: u64,
    /// Of the files that were made before `start`, or whose age the file system does not keep.
    older: u64,
    start: Duration,
    linked: HashSet<u64>,
    /// Gone once the sandbox has ended, which cuts a walk short.
    folders: Weak<Vec<PathBuf>>,
}

impl Size {
    fn of(folders: Weak<Vec<PathBuf>>, start: Duration) -> Self {
        let paths = folders.upgrade().map(|paths| paths.to_vec()).unwrap_or_default();
        let mut size = Self { all: 0, older: 0, start, linked: HashSet::new(), folders };
        for path in &paths {
            if !paths.iter().any(|other| other != path && path.starts_with(other)) {
                size.add_folder(CWD, path.as_path(), 0);
            }
        }
        size
    }

    /// It follows no link, and passes over what vanishes or cannot be read.
    fn add_folder(&mut self, parent: BorrowedFd<'_>, name: impl rustix::path::Arg, depth: usize) {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(folder) = rustix::fs::openat(parent, name, flags, Mode::empty()) else { return };
        for entry in Dir::read_from(&folder).into_iter().flatten().map_while(Result::ok) {
            let name = entry.file_name();
            if self.folders.strong_count() == 0 {
                return;
            }
            if name == c"." || name == c".." {
                continue;
            }
            let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME;
            let Ok(file) = rustix::fs::statx(&folder, name, AtFlags::SYMLINK_NOFOLLOW, wanted)
            else {
                continue;
            };
            let is_folder = FileType::from_raw_mode(file.stx_mode.into()) == FileType::Directory;
            if is_folder || file.stx_nlink == 1 || self.linked.insert(file.stx_ino) {
                // An empty file uses up an inode, and those run out too.
                let bytes = file.stx_blocks.saturating_mul(512).max(4096);
                let seconds = u64::try_from(file.stx_btime.tv_sec).unwrap_or(0);
                let born = (seconds, file.stx_btime.tv_nsec);
                self.all += bytes;
                if born < (self.start.as_secs(), self.start.subsec_nanos()) {
                    self.older += bytes;
                }
            }
            if is_folder && depth < MAX_DEPTH {
                self.add_folder(folder.as_fd(), name, depth + 1);
            }
        }
    }
}
