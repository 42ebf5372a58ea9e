//! Where a run's things are on the remote machine, and what its programs are started with.

use std::collections::BTreeMap;
use std::sync::Arc;

use glas_core::sandbox::SandboxRequest;
use glas_core::{Code, Error, Result};
use glas_workspace::{LOGIN_PATH_SCRIPT, Layout, keep_login_path};

use crate::delimiter::Delimiter;
use crate::host_paths::HostPaths;
use crate::machine::{Machine, is_name};
use crate::script::ShellScript;
use crate::shell::{ShellStreams, lost};

/// What bubblewrap shows of the remote machine.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives \
    /etc/ca-certificates /etc/crypto-policies /etc/group /etc/hosts /etc/ld.so.cache /etc/localtime \
    /etc/nsswitch.conf /etc/os-release /etc/passwd /etc/pki/ca-trust /etc/pki/tls/certs \
    /etc/protocols /etc/resolv.conf /etc/services /etc/ssl/certs";

/// Whom a remote shell works for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ShellRole {
    Program,
    /// Our own work on files.
    Files,
}

pub(crate) struct RunFolder {
    pub(crate) machine: Arc<Machine>,
    /// The run's folder.
    work: String,
    home: String,
    writable: bool,
    pub(crate) host_paths: HostPaths,
    pub(crate) env: BTreeMap<String, String>,
}

impl RunFolder {
    /// Makes a run's folder on the remote machine. It is named after the session, since agents find
    /// their history, and models their files, by the paths of earlier runs.
    pub(crate) async fn create(machine: Arc<Machine>, request: &SandboxRequest) -> Result<Self> {
        let (root, spare) = (&machine.address.root, format!("{}-work", machine.id));
        let wanted = if is_name(&request.session_id) { &request.session_id } else { &spare };
        let script = ShellScript::new("make_run_folder").word(wanted).word(LOGIN_PATH_SCRIPT);
        let made = machine.control.run("cannot make the sandbox's folder", script).await?;
        let work = format!("{root}/{}", if made == wanted.as_bytes() { wanted } else { &spare });
        let (home, temporary) = (format!("{root}/{}/home", machine.id), format!("{work}/tmp"));

        let mut env = glas_workspace::base_environment(&temporary);
        let shown =
            |name: &str| !machine.config.bubblewrap || matches!(name, "PATH" | "SHELL" | "USER");
        env.extend(machine.variables.clone().into_iter().filter(|(name, _)| shown(name)));
        env.insert("HOME".into(), home.clone());
        env.insert("TMPDIR".into(), temporary);
        env.insert("GIT_CEILING_DIRECTORIES".into(), root.clone());
        env.extend(machine.config.env.clone());
        // Bubblewrap shows no `/etc/profile`.
        if !machine.config.bubblewrap {
            keep_login_path(&mut env, &format!("{work}/login-path.sh"));
        }
        let host_paths = HostPaths::new(request, &machine.config.installed, &work);
        Ok(Self { machine, work, home, writable: request.writable, host_paths, env })
    }

    /// One of the folders that `make_run_folder` in `control.sh` makes.
    pub(crate) fn folder(&self, name: &str) -> String {
        format!("{}/{name}", self.work)
    }

    pub(crate) fn layout(&self) -> Layout {
        let mut private = vec![self.folder("tmp").into()];
        private.extend(self.has_own_tmp().then(|| "/tmp".into()));
        Layout { root: self.folder("files").into(), home: Some(self.home.clone().into()), private }
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let reach = if self.machine.config.bubblewrap {
            "Commands run on a remote machine, in a sandbox with a read-only system and an open network; one command cannot see the processes of another."
        } else {
            "Commands run directly on a remote machine; keep to the workspace."
        };
        let kept = "The home folder and $TMPDIR are private. Ignored files, such as build output, last only for this run.";
        let lent = format!(
            "A path that a tool names but that is missing there, such as a skill's, has {} before it.",
            self.folder("host")
        );
        [reach.into(), kept.into()]
            .into_iter()
            .chain(self.host_paths.any().then_some(lent))
            .collect()
    }

    /// Opens a shell, inside bubblewrap if the profile says so. Returns it with the text that its
    /// first request must start with, and with the id of its process group if it cannot know that
    /// itself.
    pub(crate) async fn shell(
        &self,
        role: ShellRole,
    ) -> Result<(ShellStreams, ShellScript, Option<u64>)> {
        let mut channel = self.machine.connection.channel().await?;
        let tag = self.machine.address.tag + u64::from(role == ShellRole::Files);
        let path = self.machine.variables.get("PATH").map_or("", String::as_str);
        let path = ShellScript::new("export").word(format!("PATH={path}")).code("; ");
        let tagged = ShellScript::new(&format!("ulimit -m {tag} || exit; ")).then(&path);
        if !self.machine.config.bubblewrap {
            return Ok((channel, tagged, None));
        }
        let delimiter = Delimiter::new()?;
        let delimiters = format!("{0}; {0} >&2; exec bwrap", delimiter.print("$$"));
        let enter = tagged.code(&delimiters).words(self.bubblewrap(role)).code(" /bin/sh\n");
        let (group, _) = channel.hand_over(&enter, &delimiter).await.map_err(|said| lost(&said))?;
        Ok((channel, path, Some(group)))
    }

    /// Says what a failure of the first shell means.
    pub(crate) fn unusable(&self, error: Error) -> Error {
        match error.message.split_once("bwrap: ") {
            Some((_, cause)) if self.machine.config.bubblewrap => {
                let cause =
                    format!("bubblewrap cannot make a sandbox on the remote machine: {cause}");
                Error::new(Code::SANDBOX_UNAVAILABLE, cause)
                    .hint("it needs unprivileged user namespaces there, and every `read_only` path")
            }
            _ => error,
        }
    }

    /// Mount points in a `/tmp` that programs keep could be swapped for links.
    fn has_own_tmp(&self) -> bool {
        let config = &self.machine.config;
        let mut mounts =
            config.read_only.iter().chain(config.installed.values()).chain([&self.work]);
        config.bubblewrap && !mounts.any(|path| path.starts_with("/tmp/"))
    }

    /// The network is shared, since the relay's port and the servers of earlier commands are in it.
    fn bubblewrap(&self, role: ShellRole) -> Vec<String> {
        let config = &self.machine.config;
        let fixed = "--unshare-all --share-net --cap-drop ALL --proc /proc --dev /dev";
        let mut words: Vec<_> = fixed.split(' ').map(String::from).collect();
        if self.has_own_tmp() {
            words.extend(["--bind".into(), self.folder("shared-tmp"), "/tmp".into()]);
        } else {
            words.extend(["--tmpfs".into(), "/tmp".into()]);
        }
        let mut bind = |how: &str, path: &str| words.extend([how, path, path].map(String::from));
        SYSTEM.split_whitespace().for_each(|path| bind("--ro-bind-try", path));
        config
            .read_only
            .iter()
            .chain(config.installed.values())
            .for_each(|path| bind("--ro-bind", path));
        bind("--bind", &self.home);
        for (name, writable) in [
            ("files", self.writable),
            ("state", true),
            ("tmp", true),
            ("host", false),
            ("clock", false),
        ] {
            let how = if writable || role == ShellRole::Files { "--bind" } else { "--ro-bind" };
            bind(how, &self.folder(name));
        }
        // Root needs no capability to write the kernel's settings.
        words.extend(
            ["--remount-ro", "/proc", "--remount-ro", "/", "--chdir", "/"].map(String::from),
        );
        words
    }
}
