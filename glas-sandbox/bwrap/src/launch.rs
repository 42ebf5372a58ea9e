//! Starting bubblewrap, and saying why it would not start.

use std::path::Path;
use std::process::Command;

use glas_core::{Code, Error, Result};
use glas_workspace::Supervisor;

use crate::limits::{self, SandboxLimits};
use crate::plan::SandboxPlan;
use crate::system;
use crate::user::HostUser;

/// What older versions of bubblewrap or Linux lack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Features {
    pub(crate) overlays: bool,
    pub(crate) no_nested_namespaces: bool,
    pub(crate) sized_folders: bool,
}

/// Starts bubblewrap. There is no separate probe for features: if bubblewrap names one as the
/// fault, it is started again without it.
pub(crate) async fn launch(
    user: &HostUser,
    plan: &SandboxPlan,
    limits: &SandboxLimits,
) -> Result<(Supervisor, Features)> {
    let program = user.programs("bwrap").next().ok_or_else(|| {
        Error::new(
            Code::SANDBOX_UNAVAILABLE,
            "bubblewrap is not installed: there is no `bwrap` on the PATH",
        )
        .hint("install the `bubblewrap` package, for instance with `sudo apt install bubblewrap`")
    })?;
    let mut features = Features { overlays: true, no_nested_namespaces: true, sized_folders: true };
    loop {
        let error = match Supervisor::start_in(command(&program, plan, limits, features)).await {
            Ok(supervisor) => return Ok((supervisor, features)),
            Err(error) => error,
        };
        let names = |word| error.message.contains(word);
        if features.no_nested_namespaces
            && (names("--disable-userns") || names("open /proc/sys/user"))
        {
            features.no_nested_namespaces = false;
        } else if features.overlays && names("overlay") {
            features.overlays = false;
        } else if features.sized_folders && names("--size") {
            if limits.needs_sized_folders() {
                return Err(limits::unenforceable(
                    "scratch_mib",
                    "bubblewrap 0.7 or later, not setuid",
                ));
            }
            features.sized_folders = false;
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
    plan: &SandboxPlan,
    limits: &SandboxLimits,
    features: Features,
) -> Command {
    let mut bwrap = Command::new(program);
    bwrap.env_clear().current_dir("/");
    bwrap.args(["--unshare-all", "--as-pid-1", "--new-session", "--cap-drop", "ALL"]);
    bwrap.args(["--hostname", system::HOST_NAME, "--proc", "/proc", "--dev", "/dev"]);
    if features.no_nested_namespaces {
        bwrap.args(["--unshare-user", "--disable-userns"]);
    }
    let size = limits.folder_bytes().filter(|_| features.sized_folders);
    plan.mounts.add_to(&mut bwrap, features.overlays, size);
    // It is a folder in memory too, and one without a size.
    bwrap.args(["--remount-ro", "/dev"]);
    if rustix::process::geteuid().is_root() {
        // Root needs no capability to write the kernel's settings.
        bwrap.args(["--remount-ro", "/proc"]);
    }
    bwrap.args(["--remount-ro", "/", "--chdir"]).arg(&plan.root);
    bwrap
}
