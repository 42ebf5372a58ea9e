//! Deciding what one sandbox holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glas_core::sandbox::SandboxRequest;
use glas_core::{Code, Error, Result, text};
use glas_workspace::{Layout, Tree};

use crate::dependencies::{self, DependencyFolder};
use crate::launch::Features;
use crate::mounts::{MountSource, Mounts};
use crate::toolchain::ToolchainAccess;
use crate::user::HostUser;
use crate::{Config, home, system};

const FALLBACK_ROOT: &str = "/workspace";

pub(crate) struct SandboxPlan {
    pub(crate) root: PathBuf,
    pub(crate) mounts: Mounts,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) tree: Tree,
    dependency_folders: Vec<DependencyFolder>,
    keeps_home: bool,
}

impl SandboxPlan {
    pub(crate) fn new(config: &Config, user: &HostUser, request: &SandboxRequest) -> Result<Self> {
        let home = user.sandbox_home();
        let source = request.source.as_ref().and_then(|source| source.canonicalize().ok());
        let mut dependency_folders =
            dependencies::find(source.as_deref(), &request.left_behind, &config.toolchains);
        let mut offer = ToolchainAccess::new(user, &request.scratch, source.as_deref());
        for toolchain in &config.toolchains {
            offer.add(*toolchain)?;
        }
        for dependency in &dependency_folders {
            dependency.add_interpreter(&mut offer);
        }
        let ToolchainAccess {
            mounts: mut wanted,
            mut path,
            env: toolchain_env,
            offline,
            secrets,
            ..
        } = offer;

        let hidden: Vec<_> = request
            .hidden
            .iter()
            .chain(&secrets)
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let is_hidden = |path: &Path| hidden.iter().any(|secret| path.starts_with(secret));
        wanted.retain(|_, mount| !mount.host_path().is_some_and(is_hidden));
        for listed in &config.read_only {
            let (at, real) = listed_path(listed, user, is_hidden)?;
            wanted.entry(at).or_insert(MountSource::ReadOnly(real));
        }
        for at in &request.read_only {
            wanted.insert(at.clone(), MountSource::ReadOnly(fs_err::canonicalize(at)?));
        }

        let mut mounts = Mounts::default();
        system::mount(&mut mounts, user, &request.scratch, !config.network.is_empty())?;
        mounts.put("/tmp", MountSource::Empty);
        mounts.put("/dev/shm", MountSource::Empty);
        mounts.put(&home, MountSource::Empty);
        for (at, mount) in wanted {
            mounts.offer(&at, mount);
            // This comes before the mounts below, so that an exempt path inside a hidden one gets a
            // mount of its own.
            mounts.hide(&hidden);
        }
        if let Some(state) = &request.agent_state {
            mounts.put(state, MountSource::Writable(fs_err::canonicalize(state)?));
        }
        let root = choose_root(source, &mounts)?;
        let private = vec!["/tmp".into(), "/dev/shm".into()];
        let layout = Layout { root: root.clone(), home: Some(home.clone()), private };
        let tree = Tree::open(&request.files, layout)?;
        let access = if request.writable { MountSource::Writable } else { MountSource::Frozen };
        mounts.put(&root, access(fs_err::canonicalize(&request.files)?));
        dependency_folders.retain(|dependency| dependency.make_mount_point(&tree));
        for dependency in &dependency_folders {
            mounts.put(
                root.join(&dependency.path),
                MountSource::Overlay(dependency.original.clone()),
            );
        }
        mounts.hide(&hidden);
        mounts.make_mount_points()?;
        if let Some(kept) = &request.home {
            home::mount(&mut mounts, &home, &fs_err::canonicalize(kept)?, &hidden)?;
        }

        let mut env = glas_workspace::base_environment("/tmp");
        if let Some(venv) = dependency_folders.iter().find(|dependency| dependency.is_main_venv()) {
            let venv = root.join(&venv.path);
            path.insert(0, venv.join("bin"));
            env.insert("VIRTUAL_ENV".into(), venv.display().to_string());
        }
        env.extend(toolchain_env);
        if config.network.is_empty() {
            env.extend(offline.into_iter().map(|(name, value)| (name.into(), value.into())));
        }
        env.insert("PATH".into(), search_path(&path));
        env.insert("HOME".into(), home.display().to_string());
        env.insert("USER".into(), user.name().into());
        env.insert("SHELL".into(), system::SHELL.into());
        env.extend(config.env.clone());
        Ok(Self { root, mounts, env, tree, dependency_folders, keeps_home: request.home.is_some() })
    }

    /// What the model should know.
    pub(crate) fn notes(&self, config: &Config, features: Features) -> Vec<String> {
        let fate = if self.keeps_home {
            "only the home is kept for later runs"
        } else {
            "they are thrown away"
        };
        let mut notes = vec![
            network_note(config),
            format!(
                "Besides the workspace only /tmp and the home folder are writable, and {fate}."
            ),
        ];
        if let Some(first) = self.dependency_folders.first() {
            let name = text::path_label(&first.path);
            let terms = if features.overlays {
                "changes to them are thrown away"
            } else {
                "they are read-only"
            };
            notes.push(format!(
                "The project's installed dependencies, such as `{}`, are in place; {terms}.",
                text::visible_line(&name)
            ));
        }
        notes
    }
}

fn network_note(config: &Config) -> String {
    if config.network.is_empty() {
        return "There is no network, so nothing can be downloaded or installed.".to_owned();
    }
    let hosts: Vec<_> = config.endpoints().map(|endpoint| endpoint.to_string()).collect();
    format!(
        "The network reaches only {}, through the HTTP proxy that the environment names; \
         there is no DNS, and git needs HTTP or HTTPS addresses, not SSH.",
        hosts.join(", ")
    )
}

/// Chooses where the workspace appears. The source's own path is preferred, so that absolute paths
/// in virtual environments and build files still work.
fn choose_root(source: Option<PathBuf>, mounts: &Mounts) -> Result<PathBuf> {
    let spare = [FALLBACK_ROOT, "/glas-workspace"].map(PathBuf::from);
    let is_free = |root: &PathBuf| !system::is_own(root) && !mounts.any_within(root);
    source.into_iter().chain(spare).find(is_free).ok_or_else(|| {
        Error::new(
            Code::SANDBOX_UNAVAILABLE,
            "the read-only paths leave no place for the workspace",
        )
        .hint(format!("remove those under {FALLBACK_ROOT} from the sandbox profile"))
    })
}

/// Where one of the profile's `read_only` paths is seen, and what it really is.
fn listed_path(
    listed: &Path,
    user: &HostUser,
    is_hidden: impl Fn(&Path) -> bool,
) -> Result<(PathBuf, PathBuf)> {
    let home = user.sandbox_home();
    let at = listed.strip_prefix("~").map_or_else(|_| listed.to_owned(), |rest| home.join(rest));
    let cause = match at.canonicalize() {
        Err(error) => format!("cannot be opened: {error}"),
        Ok(real) if is_hidden(&real) => {
            "holds records or secrets that no sandbox may see".to_owned()
        }
        Ok(_)
            if at == home
                || ["/tmp", "/etc", "/dev", "/proc"].map(Path::new).contains(&at.as_path()) =>
        {
            "would cover the sandbox's own; name what is needed inside it".to_owned()
        }
        Ok(real) => return Ok((at, real)),
    };
    Err(Error::new(
        Code::SANDBOX_UNAVAILABLE,
        format!("the read-only path {} {cause}", at.display()),
    )
    .hint("correct `read_only` in the sandbox profile"))
}

fn search_path(first: &[PathBuf]) -> String {
    let first =
        first.iter().filter_map(|folder| folder.to_str()).filter(|folder| !folder.contains(':'));
    first.chain([system::PATH]).collect::<Vec<_>>().join(":")
}
