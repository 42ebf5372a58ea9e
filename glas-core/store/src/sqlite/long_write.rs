//! A write that may keep others out for longer than they would wait: a migration or a rebuild.

use std::path::{Path, PathBuf};

use fs_err::File;
use glas_core::Result;

/// Has other writers to the store in `file` wait, for as long as the result is kept.
pub(super) fn begin(file: &Path) -> Result<File> {
    let lock = File::create(lock_file(file))?;
    lock.file().lock()?;
    Ok(lock)
}

/// Waits for the end of any such write. False if the store never had one.
pub(super) fn wait(file: &Path) -> bool {
    File::open(lock_file(file)).and_then(|lock| lock.file().lock_shared()).is_ok()
}

/// The lock file is never removed, so that a writer whose timeout ends just after the long write still tries again.
fn lock_file(file: &Path) -> PathBuf {
    file.with_extension("db-lock")
}
