//! Finds candidates from the kernel's notifications, at a cost that follows the changes alone.
//!
//! They miss a write through a memory map that is still open, or through a hard link that is gone
//! or in an ignored folder. So every run ends with a walk.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::folder::{self, OpenFolder};
use crate::session::view::{Discovered, WorkspaceView};
use crate::{Name, as_path, join, lock};

const CHANGES: WatchFlags = WatchFlags::ALL_EVENTS
    .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE));

pub(crate) struct Watcher {
    queue: OwnedFd,
    /// Each watched folder's path, and whether it is ignored.
    folders: Mutex<HashMap<i32, (Name, bool)>>,
    /// Whether the system's limit on watches kept a folder out.
    refused: AtomicBool,
}

impl Watcher {
    /// `None` past the system's limit.
    pub(crate) fn new() -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, folders: Mutex::default(), refused: false.into() })
    }

    pub(crate) fn add(&self, folder: &OpenFolder, path: &[u8], ignored: bool) {
        match inotify::add_watch(&self.queue, folder::held(&folder.fd), CHANGES) {
            Ok(watch) => drop(lock(&self.folders).insert(watch, (path.to_vec(), ignored))),
            Err(_) => self.refused.store(true, Ordering::Relaxed),
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        !self.refused.load(Ordering::Relaxed)
    }

    /// What has changed below `root` since the last call. After `None`, only a walk can tell, and it
    /// must add every folder again.
    pub(crate) fn candidates(&self, root: &Path, view: WorkspaceView<'_>) -> Option<Discovered> {
        let mut folders = lock(&self.folders);
        let found = self.changed_files(&folders).and_then(|changed| {
            let mut found = Discovered::default();
            for (path, ignored) in changed {
                // The write also reached its other names.
                let stat = rustix::fs::lstat(root.join(as_path(&path)));
                if stat.is_ok_and(|stat| stat.st_nlink > 1) {
                    return None;
                }
                view.classify(path, ignored, &mut found);
            }
            Some(found)
        });
        if found.is_none() {
            folders.clear();
        }
        found
    }

    /// Empties the queue. `None` if it overflowed, or a folder changed.
    fn changed_files(&self, folders: &HashMap<i32, (Name, bool)>) -> Option<HashMap<Name, bool>> {
        /// More than the kernel queues, so that a process that keeps writing cannot hold us here.
        const MAX_EVENTS: usize = 1 << 16;
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        let (mut changed, mut only_files) = (HashMap::new(), true);
        for _ in 0..MAX_EVENTS {
            let event = match events.next() {
                Err(Errno::AGAIN) => return only_files.then_some(changed),
                event => event.ok()?,
            };
            match (folders.get(&event.wd()), event.file_name()) {
                (Some((at, ignored)), Some(name)) if !event.events().contains(ReadFlags::ISDIR) => {
                    changed.insert(join(at, name.to_bytes()), *ignored);
                }
                // That folder is gone, or has moved out of view.
                (None, _) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {}
                _ => only_files = false,
            }
        }
        None
    }
}
