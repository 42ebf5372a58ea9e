//! Deciding what one sandbox holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glas_core::sandbox::SandboxRequest;
use glas_core::{Code, Error, Result};
use glas_workspace::{Layout, Tree};

use crate::lending::{self, Lent};
use crate::mounts::{MountSource, Mounts};
use crate::overlay::{Arrangement, Mask, Site};
use crate::user::HostUser;
use crate::{Config, home, network, report, system};

const FALLBACK_ROOT: &str = "/workspace";

pub(crate) struct SandboxPlan {
    pub(crate) root: PathBuf,
    pub(crate) mounts: Mounts,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) tree: Tree,
    pub(crate) request: SandboxRequest,
    pub(crate) lent: Lent,
    pub(crate) arranged: Arrangement,
    /// Whether overlays are thought to work here.
    pub(crate) has_overlays: bool,
    /// The mounts other than those of lent folders.
    fixed: Mounts,
    is_first: bool,
    home: PathBuf,
    hidden: Vec<PathBuf>,
    network_note: String,
}

impl SandboxPlan {
    /// It reads and copies files, so it blocks.
    pub(crate) fn new(config: &Config, user: &HostUser, request: SandboxRequest) -> Result<Self> {
        let home = user.sandbox_home();
        let source = request.source.as_ref().and_then(|source| source.canonicalize().ok());
        let hidden = real_paths(&request.hidden);
        let mut lent = lending::lend(&config.toolchains, user, &request, source.as_deref())?;
        keep_out(&mut lent, &hidden);

        let mut mounts = Mounts::default();
        system::mount(&mut mounts, user, &request.scratch, request.online)?;
        mounts.put("/tmp", MountSource::Empty);
        mounts.put("/dev/shm", MountSource::Empty);
        mounts.put(&home, MountSource::Empty);
        add_read_only(&mut mounts, &mut lent, (config, user, &request), &hidden)?;
        if let Some(state) = &request.agent_state {
            mounts.put(state, MountSource::Writable(fs_err::canonicalize(state)?));
        }
        let root = choose_root(source, &mounts)?;
        let private = vec!["/tmp".into(), "/dev/shm".into()];
        let layout = Layout { root: root.clone(), home: Some(home.clone()), private };
        let tree = Tree::open(&request.files, layout)?;
        let access = if request.writable { MountSource::Writable } else { MountSource::Frozen };
        mounts.put(&root, access(fs_err::canonicalize(&request.files)?));

        let mut env = environment(user, &lent, &root);
        env.extend(config.env.clone());
        network::prepare(user, &request, &root, &mut mounts, &mut env)?;
        let mut plan = Self {
            root,
            mounts: Mounts::default(),
            env,
            tree,
            network_note: network::note(config, &request),
            is_first: request.session_cache.as_ref().is_some_and(|it| !it.exists()),
            request,
            lent,
            arranged: Arrangement::default(),
            has_overlays: true,
            fixed: mounts,
            home,
            hidden,
        };
        match plan.arrange() {
            Err(error) if error.message.contains("overlay") => plan.without_overlays(),
            arranged => arranged.map(|()| plan),
        }
    }

    /// Lends by copies instead. It blocks.
    pub(crate) fn without_overlays(mut self) -> Result<Self> {
        self.has_overlays = false;
        self.arrange().map(|()| self)
    }

    pub(crate) fn arrange(&mut self) -> Result<()> {
        let (request, overlays) = (&self.request, self.has_overlays);
        let site =
            Site { request, root: &self.root, home: &self.home, overlays, is_first: self.is_first };
        self.arranged = site.arrange(&self.lent.folders)?;
        self.mounts = self.fixed.clone();
        for (at, mount) in &self.arranged.mounts {
            if at.starts_with(&self.root)
                || matches!(mount, MountSource::Generated(_) | MountSource::Empty)
            {
                self.mounts.put(at, mount.clone());
            } else {
                self.mounts.replace(at, mount.clone());
            }
        }
        self.mounts.make_mount_points()?;
        if let Some(kept) = &request.home {
            home::mount(&mut self.mounts, &self.home, &fs_err::canonicalize(kept)?, &self.hidden)?;
        }
        request.pinned.iter().try_for_each(|place| self.mounts.pin(place))
    }

    /// What the model should know.
    pub(crate) fn notes(&self) -> Vec<String> {
        let fate = if self.request.home.is_some() {
            "only the home is kept for later runs"
        } else {
            "they are thrown away"
        };
        let mut notes = vec![
            self.network_note.clone(),
            format!(
                "Besides the workspace only /tmp and the home folder are writable, and {fate}."
            ),
        ];
        notes.extend(report::notes(&self.lent, &self.arranged.outcomes, self.has_overlays));
        notes
    }
}

fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}

/// Takes what no sandbox may see out of what is lent.
fn keep_out(lent: &mut Lent, hidden: &[PathBuf]) {
    let is_hidden = |path: &Path| hidden.iter().any(|secret| path.starts_with(secret));
    lent.mounts.retain(|_, mount| !mount.host_path().is_some_and(is_hidden));
    lent.folders.retain(|folder| !folder.original.as_deref().is_some_and(is_hidden));
    for folder in &mut lent.folders {
        let inside = hidden.iter().filter_map(|it| it.strip_prefix(folder.original.as_ref()?).ok());
        folder.masks.extend(inside.map(|path| (path.to_owned(), Mask::Hidden)));
    }
}

/// Adds the tools that are lent, and what the profile and the gateway list.
fn add_read_only(
    mounts: &mut Mounts,
    lent: &mut Lent,
    (config, user, request): (&Config, &HostUser, &SandboxRequest),
    hidden: &[PathBuf],
) -> Result<()> {
    let is_hidden = |path: &Path| hidden.iter().any(|secret| path.starts_with(secret));
    let (mut wanted, mut secrets) = (std::mem::take(&mut lent.mounts), real_paths(&lent.secrets));
    for listed in &config.read_only {
        let (at, real) = listed_path(listed, user, is_hidden)?;
        // What the profile lists is shown as it is.
        wanted.retain(|inner, mount| !inner.starts_with(&at) || mount.host_path().is_some());
        secrets.retain(|secret| !secret.starts_with(&real));
        wanted.insert(at, MountSource::ReadOnly(real));
    }
    for at in &request.read_only {
        let real = fs_err::canonicalize(at)?;
        secrets.retain(|secret| *secret != real);
        wanted.insert(at.clone(), MountSource::ReadOnly(real));
    }
    // A tool fails on settings that it cannot open, so an empty file covers those.
    let empty = request.scratch.join("empty");
    if !secrets.is_empty() {
        fs_err::write(&empty, "")?;
    }
    let empty = MountSource::Generated(empty);
    let hide = |mounts: &mut Mounts| {
        mounts.hide(hidden, &MountSource::Blank);
        mounts.hide(&secrets, &empty);
    };
    hide(mounts);
    for (at, mount) in wanted {
        mounts.offer(&at, mount);
        // This comes before the next mount, so that an exempt path inside a hidden one gets its own.
        hide(mounts);
    }
    Ok(())
}

fn environment(user: &HostUser, lent: &Lent, root: &Path) -> BTreeMap<String, String> {
    let (mut env, home) = (glas_workspace::base_environment("/tmp"), user.sandbox_home());
    let active = lent.environment.as_ref().map(|place| root.join(place));
    env.extend(lent.env.clone());
    env.extend(
        active.iter().map(|it| (lent.environment_variable.into(), it.display().to_string())),
    );
    let first = active.iter().map(|it| it.join("bin")).chain(lent.path.iter().cloned());
    // What the agent installs comes last, so that it hides no program of the system.
    let folders = first.chain(std::env::split_paths(system::PATH)).chain([home.join(".local/bin")]);
    let folders = folders.filter_map(|it| it.into_os_string().into_string().ok());
    let path: Vec<_> = folders.filter(|folder| !folder.contains(':')).collect();
    env.insert("PATH".into(), path.join(":"));
    env.insert("HOME".into(), home.display().to_string());
    env.insert("USER".into(), user.name().into());
    env.insert("SHELL".into(), system::shell(user));
    env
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
