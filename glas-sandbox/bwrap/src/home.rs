//! A home that is kept between sandboxes, and so holds whatever an earlier agent left in it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use glas_core::Result;

use crate::mounts::{MountSource, Mounts};

/// Puts the host's folder `kept` at `place`, below all that is mounted there.
pub(crate) fn mount(
    mounts: &mut Mounts,
    place: &Path,
    kept: &Path,
    hidden: &[PathBuf],
) -> Result<()> {
    mounts.put(place, MountSource::Writable(kept.to_owned()));
    // Mount points in the data folder name a session, and must not stay in the home.
    for folder in hidden {
        let is_below =
            |(at, _): (&Path, _)| place.join(at).parent().is_some_and(|up| up.starts_with(folder));
        if folder.starts_with(place) && folder != place && mounts.directly_in(place).any(is_below) {
            mounts.put(folder, MountSource::Empty);
        }
    }
    mounts.directly_in(place).try_for_each(|(at, mount)| clear_way(kept, at, mount))
}

/// Removes from `home` what is in the way of `mount` at `place`. Bubblewrap makes its mount points
/// while it still sees the host, so it must meet no link. No other sandbox has the home meanwhile.
fn clear_way(home: &Path, place: &Path, mount: &MountSource) -> Result<()> {
    let mut path = home.to_owned();
    let mut names = place.iter().peekable();
    while let Some(name) = names.next() {
        fs_err::set_permissions(&path, Permissions::from_mode(0o700))?;
        path.push(name);
        let Ok(found) = path.symlink_metadata() else { break };
        let needs_folder = names.peek().is_some() || mount.is_folder();
        match (found.is_dir(), needs_folder) {
            (true, true) => {}
            (true, false) => return Ok(fs_err::remove_dir_all(path)?),
            (false, _) => return Ok(fs_err::remove_file(path)?),
        }
    }
    Ok(())
}
