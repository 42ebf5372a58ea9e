//! Paths of this machine that programs need: the history, an agent's program and state, skills.
//! The remote machine gets copies, so their names are translated in whatever starts a program.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use glas_core::sandbox::SandboxRequest;

use crate::mirror::archive::Packer;
use crate::mirror::local::Local;

/// A program from here needs this system's libraries, so the remote machine's own is used.
const SYSTEM: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

#[derive(Clone, Default)]
pub(crate) struct HostPaths {
    /// Real paths to copy, none inside another.
    copies: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Pairs of a path here and its name on the remote machine, longest first.
    names: Vec<(String, String)>,
    /// The folders of single files, which count only as a whole argument.
    folders: BTreeMap<String, String>,
}

impl HostPaths {
    pub(crate) fn new(
        request: &SandboxRequest,
        installed: &BTreeMap<String, String>,
        work: &str,
    ) -> Self {
        let text = |path: &Path| path.to_string_lossy().trim_end_matches('/').to_owned();
        let mut host_paths = Self::default();
        let mut installed_here = Vec::new();
        for (here, there) in installed {
            // An agent's program is started by its real path.
            for name in [PathBuf::from(here)].into_iter().chain(Path::new(here).canonicalize()) {
                host_paths.names.push((text(&name), there.clone()));
                installed_here.push(name);
            }
        }
        for path in &request.read_only {
            let Ok(real) = path.canonicalize() else { continue };
            let is_system = SYSTEM.iter().any(|folder| real.starts_with(folder));
            let overlaps = |name: &PathBuf| real.starts_with(name) || name.starts_with(&real);
            if is_system || installed_here.iter().any(overlaps) {
                continue;
            }
            let copy = |real: &Path| format!("{work}/host{}", text(real));
            host_paths.names.extend([path, &real].map(|name| (text(name), copy(&real))));
            let folder = real.parent().filter(|_| real.is_file());
            host_paths.folders.extend(folder.map(|folder| (text(folder), copy(folder))));
            host_paths.copies.push(real);
        }
        host_paths.copies.sort();
        host_paths.copies.dedup_by(|inner, outer| inner.starts_with(outer));
        host_paths
            .names
            .extend(request.agent_state.iter().map(|state| (text(state), format!("{work}/state"))));
        host_paths.names.retain(|(name, _)| !name.is_empty());
        host_paths.names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        host_paths.hidden =
            request.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        host_paths
    }

    pub(crate) fn any(&self) -> bool {
        !self.copies.is_empty()
    }

    /// `text` with the remote name in place of each whole path that is copied there.
    pub(crate) fn translate(&self, text: &str) -> String {
        if let Some(folder) = self.folders.get(text) {
            return folder.clone();
        }
        let in_name = |c: char| c.is_alphanumeric() || "._-+@~".contains(c);
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, from_slash)) =
            rest.find('/').and_then(|at| rest.split_at_checked(at))
        {
            done.push_str(before);
            let mut names = self.names.iter().filter(|_| !done.ends_with(in_name));
            let found = names.find_map(|(ours, theirs)| {
                let after =
                    from_slash.strip_prefix(ours).filter(|after| !after.starts_with(in_name))?;
                Some((&**theirs, after))
            });
            let (name, after) = found.unwrap_or(("/", from_slash.get(1..).unwrap_or_default()));
            done.push_str(name);
            rest = after;
        }
        done + rest
    }

    /// Packs the copies, each under its whole path.
    pub(crate) fn pack(&self, packer: &mut Packer) -> io::Result<()> {
        for copy in &self.copies {
            let (Some(above), Some(name)) = (copy.parent(), copy.file_name()) else { continue };
            let local = Local::open(above)?;
            let hidden: Vec<_> =
                self.hidden.iter().filter(|path| path.starts_with(copy) && *path != copy).collect();
            for path in local.walk(name.as_ref())?.into_keys() {
                let whole = above.join(&path);
                // The workspace names every store of history itself, by its remote path.
                if whole.ends_with("objects/info/alternates")
                    || hidden.iter().any(|path| whole.starts_with(path))
                {
                    continue;
                }
                let name = whole.strip_prefix("/").unwrap_or(&whole);
                match local.link(&path).as_deref().and_then(Path::to_str) {
                    Some(target) => packer.link(name, self.translate(target).as_ref())?,
                    None => drop(packer.copy(&local, &path, name)?),
                }
            }
        }
        Ok(())
    }
}
