//! The layers between an original and the sandbox's writes. No program can write to them.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use glas_core::Result;
use rustix::fs::{CWD, FileType, Mode, XattrFlags};

use super::{Mask, copy};
use crate::pattern;

/// Marks a folder of an overlay's layer as hiding those below it.
pub(super) const OPAQUE: &str = "user.overlay.opaque";

/// Makes a layer of `masks` at `layer`, unless there are none.
pub(super) fn masks(
    original: &Path,
    masks: &[(PathBuf, Mask)],
    layer: &Path,
) -> Result<Option<PathBuf>> {
    let mut sorted: Vec<_> = masks.iter().collect();
    sorted.sort_by_key(|(path, mask)| (path, *mask != Mask::Hidden));
    sorted.dedup_by(|inner, outer| inner.0.starts_with(&outer.0));
    for (path, mask) in sorted {
        // A folder in this layer would hide a link of the same name, such as `lib64`, in the original.
        let Ok(folder) = original.join(path.parent().unwrap_or(path)).canonicalize() else {
            continue;
        };
        let Ok(folder) = folder.strip_prefix(original).map(|it| layer.join(it)) else { continue };
        fs_err::create_dir_all(&folder)?;
        let file = folder.join(path.file_name().unwrap_or_default());
        match mask {
            _ if file.symlink_metadata().is_ok() => {}
            Mask::Hidden => whiteout(&file).map_err(unsupported)?,
            Mask::Replaced(text) => copy::replaced(&original.join(path), &file, text)?,
        }
    }
    Ok(layer.exists().then(|| layer.to_owned()))
}

/// Keeps the stamps of a build at `layer` as they were when the session began. One that the user
/// has made again `since` is dropped, since what it stood for is gone.
pub(super) fn stamps(
    original: &Path,
    folders: &str,
    layer: &Path,
    since: Option<SystemTime>,
) -> Result<PathBuf> {
    fs_err::create_dir_all(layer)?;
    // A build for another machine is one folder deeper.
    for folder in
        [folders, &format!("*/{folders}")].iter().flat_map(|it| pattern::find(original, it))
    {
        let Ok(kept) = folder.strip_prefix(original).map(|it| layer.join(it)) else { continue };
        fs_err::create_dir_all(&kept)?;
        rustix::fs::setxattr(&kept, OPAQUE, b"y", XattrFlags::empty())
            .map_err(|it| unsupported(it.into()))?;
        let Some(since) = since else {
            copy::changed(&folder, &kept, None, &[], &[])?;
            continue;
        };
        for unit in fs_err::read_dir(&kept)?.flatten() {
            let mut files =
                folder.join(unit.file_name()).read_dir().into_iter().flatten().flatten();
            if files
                .any(|it| it.metadata().and_then(|it| it.modified()).is_ok_and(|it| it >= since))
            {
                fs_err::remove_dir_all(unit.path())?;
            }
        }
    }
    Ok(layer.to_owned())
}

/// Makes the entry by which a layer says that a path is not there.
pub(super) fn whiteout(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// The launcher goes on without overlays after an error that names them.
fn unsupported(error: io::Error) -> glas_core::Error {
    glas_core::Error::from(error).context("the data folder cannot hold an overlay")
}
