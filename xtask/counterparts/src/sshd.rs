//! A real OpenSSH server that stands for another machine.
//!
//! It has namespaces of its own: of this machine's files it sees only the system's programs, of its
//! processes none, and its network is its own loopback. It needs `sshd`, `bwrap`, `unshare` and
//! `python3`, and no privilege.

use std::fs;
use std::io::{Read as _, Write as _};
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const SYSTEM: [&str; 8] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
];
const SERVER_CONFIG: &str = "\
HostKey /etc/ssh/host_key
AuthorizedKeysFile /etc/ssh/authorized_keys
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
# The default exchange takes ten times the CPU.
KexAlgorithms curve25519-sha256
";

/// The server. It ends, with all that it started, when this is dropped or this process dies.
pub struct Sshd {
    port: u16,
    machine: Child,
    control: UnixStream,
    folder: TempDir,
}

impl Sshd {
    /// The name that [`config`](Self::config) gives the machine.
    pub const HOST: &str = "remote";
    /// The one account, whose shell is `/bin/sh`.
    pub const USER: &str = "worker";
    /// That account's home.
    pub const HOME: &str = "/home/worker";
    /// A writable disk of one mebibyte.
    pub const SMALL_DISK: &str = "/small";

    /// Starts a machine, which takes logins from now on.
    pub fn start() -> Self {
        Self::showing(&[])
    }

    /// As [`start`](Self::start), with these paths of ours there too, read-only under their names.
    pub fn showing(paths: &[PathBuf]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        furnish(folder.path(), port);
        let (control, theirs) = UnixStream::pair().unwrap();
        let machine = machine(&folder.path().join("disk"), paths)
            .stdin(OwnedFd::from(listener))
            .stdout(OwnedFd::from(theirs))
            .stderr(fs::File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let sshd = Self { port, machine, control, folder };
        sshd.await_listener();
        sshd
    }

    /// The port on `127.0.0.1`.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A file for `ssh -F`. It names [`HOST`](Self::HOST), and gives every destination the
    /// [`identity`](Self::identity) and [`known_hosts`](Self::known_hosts).
    pub fn config(&self) -> PathBuf {
        self.folder.path().join("config")
    }

    /// The private key that may log in.
    pub fn identity(&self) -> PathBuf {
        self.folder.path().join("identity")
    }

    /// The file with the host's key. Empty it, and the host is unknown.
    pub fn known_hosts(&self) -> PathBuf {
        self.folder.path().join("known_hosts")
    }

    /// Where the machine's `path` is on our disk, such as `/etc/ssh/authorized_keys`. `/` holds all
    /// that can be written there, but for the small disk and `/dev/shm`.
    pub fn local(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join("disk").join(path.as_ref().strip_prefix("/").unwrap())
    }

    /// The output of a line of shell there, which must succeed.
    pub fn run(&self, line: &str) -> String {
        let mut ssh = Command::new("ssh");
        let output = ssh.arg("-F").arg(self.config()).args([Self::HOST, line]).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{line}\n{errors}\n{}", self.log());
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Serves later connections with these lines of `sshd_config`, such as `MaxSessions 2`.
    pub fn configure(&self, lines: &str) {
        fs::write(self.local("/etc/ssh/sshd_config"), format!("{lines}\n{SERVER_CONFIG}")).unwrap();
    }

    /// Cuts every open connection. New ones are taken as before.
    pub fn cut(&self) {
        (&self.control).write_all(b".").unwrap();
        self.await_listener();
    }

    /// What the server has logged, with an `Accepted publickey` line for each login.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn await_listener(&self) {
        assert!((&self.control).read_exact(&mut [0]).is_ok(), "sshd has ended: {}", self.log());
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.machine.wait();
    }
}

/// Writes the keys and settings of both sides.
fn furnish(folder: &Path, port: u16) {
    let (host, user, home) = (Sshd::HOST, Sshd::USER, Sshd::HOME);
    for made in ["/etc/ssh", "/tmp", home] {
        fs::create_dir_all(folder.join(format!("disk{made}"))).unwrap();
    }
    let [host_key, identity] = ["disk/etc/ssh/host_key", "identity"].map(|name| {
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "test", "-f"]).arg(folder.join(name));
        assert!(keygen.stdin(Stdio::null()).status().unwrap().success());
        fs::read_to_string(folder.join(format!("{name}.pub"))).unwrap()
    });
    let here = folder.display();
    let config = format!(
        "Host {host}\n  HostName 127.0.0.1\n  Port {port}\n  User {user}\n\
         Host *\n  IdentityFile {here}/identity\n  IdentitiesOnly yes\n  IdentityAgent none\n  \
         UserKnownHostsFile {here}/known_hosts\n  GlobalKnownHostsFile /dev/null\n  BatchMode yes\n"
    );
    for (name, content) in [
        ("config", config),
        ("known_hosts", format!("[127.0.0.1]:{port} {host_key}")),
        ("disk/etc/ssh/authorized_keys", identity),
        ("disk/etc/ssh/sshd_config", SERVER_CONFIG.into()),
        ("disk/etc/passwd", format!("{user}:*:1000:1000::{home}:/bin/sh\n")),
        ("disk/etc/group", format!("{user}:*:1000:\n")),
        ("disk/etc/hosts", "127.0.0.1 localhost\n".into()),
    ] {
        fs::write(folder.join(name), content).unwrap();
    }
}

/// The command that is the machine, with `disk` as its root.
fn machine(disk: &Path, shown: &[PathBuf]) -> Command {
    // bubblewrap would cover parts of a `/proc` that it mounts, and could then not be run inside.
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    command.args(["bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000", "--unshare-net"]);
    command.args(["--unshare-ipc", "--cap-drop", "ALL", "--bind"]).arg(disk).arg("/");
    for path in SYSTEM.iter().map(Path::new).chain(shown.iter().map(PathBuf::as_path)) {
        command.arg("--ro-bind-try").args([path, path]);
    }
    command.args(["--bind", "/proc", "/proc", "--dev", "/dev", "--chdir", "/"]);
    command.args(["--size", "1048576", "--tmpfs", Sshd::SMALL_DISK]);
    command.args(["python3", "-I", "-S", "-c", include_str!("sshd/listener.py")]);
    command.args(["/usr/sbin/sshd", "-i", "-e"]);
    command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").process_group(0);
    command
}
