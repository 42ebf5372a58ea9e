//! The copy of the repo that sand-boxer builds a sandbox from.
//!
//! The source itself would take its ignored files along, such as `.env`. The session's files would
//! have sand-boxer run a compose file that an agent wrote.

use std::collections::HashSet;
use std::path::Path;

use glas_core::Result;
use glas_core::sandbox::SandboxRequest;

/// Makes the folder `copy`, with the source's files and links that are neither ignored nor
/// denied for reading.
pub(crate) fn export(request: &SandboxRequest, copy: &Path) -> Result<()> {
    fs_err::create_dir(copy)?;
    let Some(source) = &request.source else { return Ok(()) };
    let source = fs_err::canonicalize(source)?;
    let hidden = request.hidden.iter().filter_map(|path| path.canonicalize().ok());
    let left_out: HashSet<_> =
        request.left_behind.iter().map(|path| source.join(path)).chain(hidden).collect();
    let (unreadable, root) = (request.unreadable.clone(), source.clone());
    let is_left_out = move |path: &Path| {
        let denied = unreadable.as_ref().zip(path.strip_prefix(&root).ok());
        left_out.contains(path) || denied.is_some_and(|(filter, path)| filter.matches(path))
    };
    let walk = ignore::WalkBuilder::new(&source)
        .hidden(false)
        .ignore(false)
        .parents(false)
        .require_git(false)
        .filter_entry(move |entry| entry.file_name() != ".git" && !is_left_out(entry.path()))
        .build();
    for entry in walk.skip(1) {
        let entry = entry.map_err(std::io::Error::other)?;
        let from = entry.path();
        let to = copy.join(from.strip_prefix(&source).map_err(std::io::Error::other)?);
        match entry.file_type() {
            Some(kind) if kind.is_dir() => fs_err::create_dir(to)?,
            Some(kind) if kind.is_file() => drop(fs_err::copy(from, to)?),
            Some(kind) if kind.is_symlink() => {
                fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to)?;
            }
            _ => {}
        }
    }
    Ok(())
}
