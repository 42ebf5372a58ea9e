//! The multiplexed connection, and the sessions on it.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use glas_core::workspace::{Command, Streams};
use glas_core::{Code, Error, Result};
use glas_workspace::{Captured, Supervisor, capture};
use openssh::{Session, Stdio};
use rustix::fs::{Mode, OFlags};
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::config::{Config, FIXED_OPTIONS};
use crate::delimiter::{DelimitedStream, Delimiter};
use crate::script::ShellScript;
use crate::shell::{START_WAIT, Shell, ShellStreams, lost, quote, silence};

/// The profile's `options` come before these.
const USUAL_OPTIONS: [(&str, &str); 3] =
    [("ConnectTimeout", "30"), ("ServerAliveInterval", "15"), ("ServerAliveCountMax", "4")];
/// A server allows ten sessions on a connection unless it is told otherwise.
const MAX_EXTRA_CONNECTIONS: usize = 15;
const LOGIN_POLL: Duration = Duration::from_millis(2);
/// Any login shell understands these lines. All else goes to `sh`, and so does not show in `ps`.
const LOGIN_SHELL: &str = "exec /bin/sh";
const BARE_SHELL: &str = "exec env -i /bin/sh";

pub(crate) struct SshConnection {
    config: Arc<Config>,
    /// Ends `ssh`, and any proxy command, when this process dies.
    supervisor: Mutex<Option<Supervisor>>,
    main: Master,
    /// Opened only when the server has no session to spare.
    extra: Mutex<Vec<Master>>,
}

/// An `ssh` that others send their sessions through. It opens none of its own, since a `SendEnv` in
/// the user's config would send that one our variables, and a model's key may be among them.
struct Master {
    session: Arc<Session>,
    /// The control socket has no name any more, so it cannot be left behind or used by others.
    _socket: OwnedFd,
    /// Reads what it prints, and kills it when dropped.
    _ssh: JoinSet<Result<Captured>>,
}

impl SshConnection {
    /// Logs in. The shell has the login's environment, and lasts as long as the connection.
    pub(crate) async fn open(config: Arc<Config>) -> Result<(Self, Shell)> {
        let supervisor = Supervisor::start().await?;
        let main = Master::start(&supervisor, &config).await?;
        let refused = |said: String| refusal(&config.destination, &said);
        let mut channel =
            main.channel(LOGIN_SHELL).await.map_err(|error| refused(error.to_string()))?;
        let delimiter = Delimiter::new()?;
        let greeting = ShellScript::new(&format!("{0}; {0} >&2\n", delimiter.print("0")));
        channel.hand_over(&greeting, &delimiter).await.map_err(refused)?;
        let supervisor = Mutex::new(Some(supervisor));
        Ok((Self { config, supervisor, main, extra: Mutex::default() }, Shell::new(channel)))
    }

    pub(crate) fn session(&self) -> &Arc<Session> {
        &self.main.session
    }

    /// A new `sh` with an empty environment.
    pub(crate) async fn channel(&self) -> Result<ShellStreams> {
        if let Ok(channel) = self.main.channel(BARE_SHELL).await {
            return Ok(channel);
        }
        self.main.session.check().await.map_err(|_| lost(""))?;
        let mut extra = self.extra.lock().await;
        for master in &*extra {
            if let Ok(channel) = master.channel(BARE_SHELL).await {
                return Ok(channel);
            }
        }
        let refused = || {
            Error::new(Code::IO, "the remote machine allows no further session")
                .hint("end some background commands, or raise `MaxSessions` in its sshd_config")
        };
        if extra.len() == MAX_EXTRA_CONNECTIONS {
            return Err(refused());
        }
        let supervisor = self.supervisor.lock().await;
        let supervisor = supervisor.as_ref().ok_or_else(|| lost(""))?;
        let master = Master::start(supervisor, &self.config).await?;
        let channel = master.channel(BARE_SHELL).await.map_err(|_| refused())?;
        extra.push(master);
        Ok(channel)
    }

    pub(crate) async fn close(&self) -> Result<()> {
        match self.supervisor.lock().await.take() {
            Some(supervisor) => supervisor.shutdown().await,
            None => Ok(()),
        }
    }
}

impl Master {
    async fn start(supervisor: &Supervisor, config: &Config) -> Result<Self> {
        let folder = socket_folder()?;
        let path = folder.path().join("socket");
        let started = supervisor.spawn(command(config, &path)).await;
        let process = started.map_err(|error| error.hint("install the OpenSSH client"))?;
        let mut ssh = JoinSet::new();
        ssh.spawn(capture(process, &[], Duration::MAX, 2000));
        // `ssh` makes the control socket once it has logged in.
        let logged_in = async {
            loop {
                match rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
                    Ok(socket) => return socket,
                    Err(_) => sleep(LOGIN_POLL).await,
                }
            }
        };
        let refused = |said: &str| refusal(&config.destination, said);
        let socket = tokio::select! {
            socket = timeout(START_WAIT, logged_in) => {
                socket.map_err(|_| refused(&silence(START_WAIT)))?
            }
            Some(Ok(ended)) = ssh.join_next() => return Err(refused(&ended?.stdout)),
        };
        let path = PathBuf::from(format!("/proc/self/fd/{}", socket.as_raw_fd()));
        let session = Arc::new(Session::resume_mux(path.into(), None));
        Ok(Self { session, _socket: socket, _ssh: ssh })
    }

    async fn channel(&self, line: &str) -> Result<ShellStreams, openssh::Error> {
        let mut shell = Arc::clone(&self.session).arc_raw_command(line);
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = shell.spawn().await?;
        let streams = (child.stdin().take(), child.stdout().take(), child.stderr().take());
        let (Some(stdin), Some(stdout), Some(stderr)) = streams else {
            return Err(openssh::Error::Disconnected);
        };
        let (stdout, stderr) =
            (DelimitedStream::new(Box::new(stdout)), DelimitedStream::new(Box::new(stderr)));
        Ok(ShellStreams { stdin: Box::new(stdin), stdout, stderr, session: Box::new(child) })
    }
}

/// A private folder whose path is short enough for a socket, as `$TMPDIR` need not be.
pub(crate) fn socket_folder() -> Result<TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    Ok(tempfile::Builder::new().prefix("glas-ssh-").permissions(private).tempdir_in("/tmp")?)
}

fn command(config: &Config, socket: &Path) -> Command {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut argv = vec!["ssh".into(), "-N".into(), "-S".into(), text(socket)];
    if let Some(file) = &config.ssh_config {
        let in_home = file.strip_prefix("~").ok().zip(std::env::home_dir());
        argv.extend([
            "-F".into(),
            text(&in_home.map_or(file.clone(), |(rest, home)| home.join(rest))),
        ]);
    }
    let chosen = config.options.iter().map(|(name, value)| (&**name, &**value));
    let options = FIXED_OPTIONS.into_iter().chain(chosen).chain(USUAL_OPTIONS);
    argv.extend(options.map(|(name, value)| format!("-o{name}={value}")));
    argv.extend(["--", &config.destination].map(String::from));
    // Agents and proxy commands need the user's variables. A jump host does not inherit BatchMode.
    let env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| !name.contains('='))
        .chain([("SSH_ASKPASS_REQUIRE".into(), "never".into())]);
    Command { argv, env: env.collect(), cwd: Some("/".into()), streams: Streams::Merged }
}

fn refusal(destination: &str, said: &str) -> Error {
    let (cause, fix) = if said.contains("HOST IDENTIFICATION HAS CHANGED") {
        ("its host key has changed", "find out why before you replace the key in known_hosts")
    } else if said.contains("Host key verification failed") {
        (
            "its host key is not known",
            "check the key's fingerprint, then add it to known_hosts, for instance by logging in once with `ssh`",
        )
    } else if said.contains("Permission denied (") || said.contains("Too many authentication") {
        (
            "the login was refused",
            "`ssh` must log in there without a prompt: name a key in your SSH config, or load one into ssh-agent",
        )
    } else {
        (
            "ssh failed",
            "try `ssh -v` with the same destination and config; the account needs a shell",
        )
    };
    let message = format!("cannot log in to {destination}: {cause}{}", quote(said));
    Error::new(Code::SANDBOX_UNAVAILABLE, message).hint(fix)
}
