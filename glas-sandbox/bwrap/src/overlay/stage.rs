//! Mounting overlays in a namespace around the sandbox.
//!
//! Bubblewrap can do so itself only from version 0.11, and then waits for the disk at each file that
//! is changed and at its end.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use glas_core::Result;

/// One overlay, ready to be mounted.
pub(crate) struct Overlay {
    /// The topmost first.
    lower: Vec<PathBuf>,
    top: PathBuf,
    /// A folder of its own, beside those of the other overlays.
    scratch: PathBuf,
}

impl Overlay {
    pub(super) fn new(lower: Vec<PathBuf>, top: PathBuf, scratch: PathBuf) -> Result<Self> {
        fs_err::create_dir(scratch.join("merged"))?;
        fs_err::create_dir(scratch.join("work"))?;
        // The table of mounts names each layer through a link, so that it holds no path of the user's.
        symlink(&top, scratch.join("top"))?;
        for (number, layer) in lower.iter().enumerate() {
            symlink(layer, scratch.join(number.to_string()))?;
        }
        Ok(Self { lower, top, scratch })
    }

    /// Gives bubblewrap all but the place, once [`mount_first`] has mounted it.
    pub(crate) fn bind(&self, bwrap: &mut Command) {
        bwrap.arg("--bind").arg(self.scratch.join("merged"));
    }

    /// Gives bubblewrap all but the place, to mount it by itself.
    pub(crate) fn describe(&self, bwrap: &mut Command) {
        for layer in self.lower.iter().rev() {
            bwrap.arg("--overlay-src").arg(layer);
        }
        bwrap.arg("--overlay").arg(&self.top).arg(self.scratch.join("work"));
    }
}

/// The arguments of a bubblewrap that mounts the `overlays`, and then runs what is added to them, as
/// root of a namespace.
pub(crate) fn mount_first(
    mount: &Path,
    overlays: &[Overlay],
    scratch: &Path,
) -> Result<Vec<OsString>> {
    let mut table = String::new();
    for overlay in overlays {
        // A mount that does not wait for the disk leaves its work folder unfit for another.
        let work = tempfile::tempdir_in(&overlay.scratch)?.keep();
        let [name, work] =
            [&overlay.scratch, &work].map(|it| it.file_name().unwrap_or_default().display());
        let lower: Vec<_> = (0..overlay.lower.len()).map(|it| format!("{name}/{it}")).collect();
        let layers =
            format!("lowerdir={},upperdir={name}/top,workdir={name}/{work}", lower.join(":"));
        let _ = writeln!(table, "overlay {name}/merged overlay {layers},userxattr,volatile 0 0");
    }
    fs_err::write(scratch.join("overlays"), table)?;
    let namespace = "--unshare-user --uid 0 --gid 0 --cap-add ALL --dev-bind / / --chdir";
    let script = ["/bin/sh", "-c", r#""$0" --no-mtab --all --fstab overlays && exec "$@""#];
    let namespace = namespace.split(' ').map(OsString::from).chain([scratch.into()]);
    Ok(namespace.chain(script.map(OsString::from)).chain([mount.into()]).collect())
}
