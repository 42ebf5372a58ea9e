//! Removing the marks by which an overlay hid a file, where they would now be in the way.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use glas_core::Result;
use walkdir::{DirEntry, WalkDir};

use super::{LentFolder, is_plain_folder};
use crate::pattern;

/// In a folder's state, a link whose target is its place in the workspace.
pub(super) const PLACE: &str = "place";

/// Tidies each place in `files` that an earlier run was lent and this one is not, such as a `target`
/// that the user has removed. Without an overlay, a whiteout is a device that cannot be opened.
pub(super) fn clear_ended(files: &Path, session_cache: &Path, lent: &[LentFolder]) -> Result<()> {
    for state in pattern::find(session_cache, "lent-*") {
        let Ok(place) = state.join(PLACE).read_link() else { continue };
        if lent.iter().any(|folder| folder.place == place) {
            continue;
        }
        if is_plain_folder(files, &place) {
            for whiteout in
                WalkDir::new(files.join(place)).into_iter().flatten().filter(is_whiteout)
            {
                let _ = std::fs::remove_file(whiteout.path());
            }
        }
        fs_err::remove_dir_all(state)?;
    }
    Ok(())
}

/// A folder of packages that the agent has emptied, and not filled again, is the user's once more.
pub(super) fn restore_if_emptied(top: &Path) {
    let ours: Vec<_> = WalkDir::new(top).min_depth(1).max_depth(1).into_iter().flatten().collect();
    let is_record = |entry: &DirEntry| pattern::fits_any(&[".*", "pyvenv.cfg"], entry.file_name());
    if ours.iter().all(is_whiteout) && ours.iter().any(is_record) {
        for whiteout in ours {
            let _ = std::fs::remove_file(whiteout.path());
        }
    }
}

fn is_whiteout(entry: &DirEntry) -> bool {
    entry.file_type().is_char_device()
}
