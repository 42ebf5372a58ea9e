//! Where settings and data are kept.

use std::path::{Path, PathBuf};

use glas_core::folders::Folders;
use glas_core::{Code, Error, Result};

const NAME: &str = "glas-harness";

/// Two absolute paths, which need not exist: `home` for both, or else `GLAS_HOME`, or else the XDG
/// folders.
pub(crate) fn find(home: Option<&Path>) -> Result<Folders> {
    if let Some(home) = home.map(Path::to_owned).or_else(|| variable("GLAS_HOME")) {
        let home = std::path::absolute(home)?;
        return Ok(Folders { config: home.clone(), data: home });
    }
    Ok(Folders {
        config: xdg("XDG_CONFIG_HOME", ".config")?.join(NAME),
        data: xdg("XDG_DATA_HOME", ".local/share")?.join(NAME),
    })
}

pub(crate) fn user_catalog(folders: &Folders) -> PathBuf {
    folders.config.join("catalog")
}

pub(crate) fn settings_file(folders: &Folders) -> PathBuf {
    folders.config.join("config.toml")
}

pub(crate) fn user_home() -> Result<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
        Error::new(Code::BAD_REQUEST, "the home folder is not known, or is not an absolute path")
            .hint("set HOME, or set GLAS_HOME to a folder for Glas's settings and data")
    })
}

/// The XDG specification treats an empty or relative value as none.
fn xdg(name: &str, below_home: &str) -> Result<PathBuf> {
    match variable(name).filter(|folder| folder.is_absolute()) {
        Some(folder) => Ok(folder),
        None => Ok(user_home()?.join(below_home)),
    }
}

pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
