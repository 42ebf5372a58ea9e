//! The read-only system: `/usr`, and an `/etc` that holds only what programs need.

use std::path::{Path, PathBuf};

use glas_core::Result;

use crate::mounts::{MountSource, Mounts};
use crate::user::HostUser;

pub(crate) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
pub(crate) const HOST_NAME: &str = glas_workspace::SANDBOX_HOST_NAME;

const PROGRAMS: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"];
const OWN: [&str; 4] = ["/dev", "/etc", "/proc", "/sys"];
/// Small files. A copy costs less than a mount.
const ETC_COPIES: [&str; 5] = ["ld.so.cache", "localtime", "os-release", "protocols", "services"];
const ETC_FOLDERS: [&str; 6] = [
    "alternatives",
    "ca-certificates/extracted",
    "crypto-policies",
    "pki/ca-trust/extracted",
    "pki/tls/certs",
    "ssl/certs",
];
/// Where some systems keep their public certificates outside those folders.
const CERTIFICATES: [&str; 3] = ["pki/tls/cert.pem", "ssl/ca-bundle.pem", "ssl/cert.pem"];

/// Whether the sandbox fills this place itself.
pub(crate) fn is_own(path: &Path) -> bool {
    OWN.iter().any(|folder| path.starts_with(folder))
}

pub(crate) fn is_programs(path: &Path) -> bool {
    PROGRAMS.iter().any(|folder| path.starts_with(folder))
}

pub(crate) fn is_reserved(path: &Path) -> bool {
    is_own(path) || is_programs(path)
}

/// Where the host has what the sandbox sees at `place`, which is in its `/etc`.
pub(crate) fn in_scratch(scratch: &Path, place: &Path) -> PathBuf {
    scratch.iter().chain(place.iter().skip(1)).collect()
}

/// The account's shell. Agents run their commands in it, and policy reads those as bash does.
pub(crate) fn shell(user: &HostUser) -> String {
    let on_path = std::env::split_paths(PATH).map(|folder| folder.join("bash"));
    let elsewhere = user.programs("bash").filter_map(|bash| bash.canonicalize().ok());
    let is_inside = |bash: &PathBuf| bash.canonicalize().is_ok_and(|real| is_programs(&real));
    let found = on_path.chain(elsewhere).find(is_inside);
    found.map_or_else(|| "/bin/bash".into(), |bash| bash.display().to_string())
}

pub(crate) fn mount(
    mounts: &mut Mounts,
    user: &HostUser,
    scratch: &Path,
    online: bool,
) -> Result<()> {
    for folder in PROGRAMS.map(Path::new) {
        match folder.read_link() {
            Ok(target) => mounts.put(folder, MountSource::Link(target)),
            Err(_) if folder.is_dir() => {
                mounts.put(folder, MountSource::ReadOnly(folder.to_owned()));
            }
            Err(_) => {}
        }
    }
    let etc = scratch.join("etc");
    fs_err::create_dir_all(&etc)?;
    write_accounts(&etc, user)?;
    for name in ETC_COPIES.into_iter().chain(CERTIFICATES.into_iter().filter(|_| online)) {
        if let Ok(content) = std::fs::read(Path::new("/etc").join(name)) {
            if let Some((folder, _)) = name.rsplit_once('/') {
                fs_err::create_dir_all(etc.join(folder))?;
            }
            fs_err::write(etc.join(name), content)?;
        }
    }
    for folder in ETC_FOLDERS.map(|name| Path::new("/etc").join(name)) {
        if let Ok(real) = folder.canonicalize() {
            mounts.put(folder, MountSource::ReadOnly(real));
        }
    }
    mounts.put("/etc", MountSource::Generated(etc));
    Ok(())
}

fn write_accounts(etc: &Path, user: &HostUser) -> Result<()> {
    let (uid, gid) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
    let (name, home) = (user.name(), user.sandbox_home());
    fs_err::write(
        etc.join("passwd"),
        format!("{name}:x:{uid}:{gid}::{}:{}\n", home.display(), shell(user)),
    )?;
    fs_err::write(etc.join("group"), format!("{name}:x:{gid}:\n"))?;
    fs_err::write(etc.join("hosts"), format!("127.0.0.1 localhost {HOST_NAME}\n::1 localhost\n"))?;
    Ok(())
}
