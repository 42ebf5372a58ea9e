//! Lets one apply at a time write to a checkout, whichever data folder it comes from.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use glas_core::{Code, Error, Result};

const TIMEOUT: Duration = Duration::from_mins(1);

/// An exclusive lock on the checkout's folder, and shared locks on the folders above it. So an
/// apply to a subfolder and one to the whole checkout exclude each other. No lock file is made.
pub(super) struct CheckoutLock {
    _folders: Vec<File>,
}

impl CheckoutLock {
    pub(super) fn take(root: &Path) -> Result<Self> {
        let began = Instant::now();
        while began.elapsed() < TIMEOUT {
            if let Some(lock) = Self::try_take(root) {
                return Ok(lock);
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(5..25)));
        }
        Err(Error::new(Code::CONFLICT, format!("another command is writing to {}", root.display()))
            .hint("try again when that has ended"))
    }

    fn try_take(root: &Path) -> Option<Self> {
        let mut folders = Vec::new();
        // A folder that we may not read, or whose file system has no such locks, is passed over.
        for (path, folder) in
            root.ancestors().filter_map(|path| Some((path, File::open(path).ok()?)))
        {
            match if path == root { folder.try_lock() } else { folder.try_lock_shared() } {
                Err(TryLockError::WouldBlock) => return None,
                _ => folders.push(folder),
            }
        }
        Some(Self { _folders: folders })
    }
}
