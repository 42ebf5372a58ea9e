//! Starting bubblewrap, and saying why it would not start.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use glas_core::{Code, Error, Result};
use glas_workspace::Supervisor;

use crate::limits::{self, SandboxLimits};
use crate::overlay::{self, Overlay};
use crate::plan::SandboxPlan;
use crate::system;
use crate::user::HostUser;

/// What older versions of bubblewrap or Linux lack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Features {
    pub(crate) overlays: Overlays,
    pub(crate) no_nested_namespaces: bool,
    pub(crate) sized_folders: bool,
}

/// Who mounts overlays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overlays {
    Beforehand,
    /// Some AppArmor profiles let nothing but bubblewrap itself mount.
    ByBubblewrap,
    Unavailable,
}

/// Starts bubblewrap. There is no separate probe for features: if one fails, bubblewrap is started
/// again without it.
pub(crate) async fn launch(
    user: &HostUser,
    mut plan: SandboxPlan,
    limits: &SandboxLimits,
) -> Result<(Supervisor, Features, SandboxPlan)> {
    let program = user.programs("bwrap").next().ok_or_else(|| {
        Error::new(
            Code::SANDBOX_UNAVAILABLE,
            "bubblewrap is not installed: there is no `bwrap` on the PATH",
        )
        .hint("install the `bubblewrap` package, for instance with `sudo apt install bubblewrap`")
    })?;
    let overlays = if plan.has_overlays { Overlays::Beforehand } else { Overlays::Unavailable };
    let mut features = Features { overlays, no_nested_namespaces: true, sized_folders: true };
    loop {
        let (overlays, mut outer) = (&plan.arranged.overlays, None);
        if features.overlays == Overlays::Beforehand && !overlays.is_empty() {
            let mount = user.programs("mount").next().unwrap_or_else(|| "/bin/mount".into());
            outer = Some(overlay::mount_first(&mount, overlays, &plan.request.scratch)?);
        }
        let bwrap = command(&program, outer.as_deref(), &plan, limits, features);
        let error = match Supervisor::start_in(bwrap).await {
            Ok(supervisor) => return Ok((supervisor, features, plan)),
            Err(error) => error,
        };
        let names = |word| error.message.contains(word);
        if features.no_nested_namespaces
            && (names("--disable-userns") || names("open /proc/sys/user"))
        {
            features.no_nested_namespaces = false;
        } else if features.sized_folders && names("--size") {
            if limits.needs_sized_folders() {
                return Err(limits::unenforceable(
                    "scratch_mib",
                    "bubblewrap 0.7 or later, not setuid",
                ));
            }
            features.sized_folders = false;
        } else if outer.is_some() && !names("did not start within") {
            features.overlays = Overlays::ByBubblewrap;
        } else if features.overlays == Overlays::ByBubblewrap && names("overlay") {
            features.overlays = Overlays::Unavailable;
            plan = crate::blocking(|| plan.without_overlays()).await?;
        } else {
            let doing = format!("bubblewrap ({}) cannot make a sandbox", program.display());
            return Err(error.context(doing).recode(Code::SANDBOX_UNAVAILABLE).hint(
                "it needs unprivileged user namespaces: `sysctl user.max_user_namespaces` must be above 0; \
                 on Ubuntu 24.04 and later, allow `userns` in an AppArmor profile for bwrap; \
                 in Docker, set `--security-opt` to `seccomp=unconfined`, `apparmor=unconfined` and `systempaths=unconfined`",
            ));
        }
    }
}

/// There is no `--die-with-parent`, which follows the thread that started bubblewrap. The executor
/// is process 1 and ends when its socket does.
fn command(
    program: &Path,
    outer: Option<&[OsString]>,
    plan: &SandboxPlan,
    limits: &SandboxLimits,
    features: Features,
) -> Command {
    let mut bwrap = Command::new(program);
    bwrap.env_clear().current_dir("/");
    if let Some(outer) = outer {
        let (uid, gid) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
        bwrap.args(outer).arg(program);
        bwrap.args(["--unshare-user", "--uid", &uid.to_string(), "--gid", &gid.to_string()]);
    }
    bwrap.args(["--unshare-all", "--as-pid-1", "--new-session", "--cap-drop", "ALL"]);
    bwrap.args(["--hostname", system::HOST_NAME, "--proc", "/proc", "--dev", "/dev"]);
    if features.no_nested_namespaces {
        bwrap.args(["--unshare-user", "--disable-userns"]);
    }
    let add = if outer.is_some() { Overlay::bind } else { Overlay::describe };
    let add = |number: usize, bwrap: &mut Command| {
        plan.arranged.overlays.get(number).inspect(|overlay| add(overlay, bwrap));
    };
    let size = limits.folder_bytes().filter(|_| features.sized_folders);
    plan.mounts.add_to(&mut bwrap, add, size);
    // It is a folder in memory too, and one without a size.
    bwrap.args(["--remount-ro", "/dev"]);
    if rustix::process::geteuid().is_root() {
        // Root needs no capability to write the kernel's settings.
        bwrap.args(["--remount-ro", "/proc"]);
    }
    bwrap.args(["--remount-ro", "/", "--chdir"]).arg(&plan.root);
    bwrap
}
