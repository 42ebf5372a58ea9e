//! Dovecot for the agent's mailbox, and Mailpit for what it sends. Both demand TLS and a login.

use std::cell::Cell;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt as _, chown};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;

use glas_testbed::{Running, World, installed, wait_for};
use reqwest::{Method, Url};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

pub(super) const AGENT: &str = "agent@glas.test";
pub(super) const PASSWORD: &str = "made-up\"pass\\word";
const NOBODY: u32 = 65534;

/// Neither server can be given port 0, so a port is tried until one is still free.
fn listening<const N: usize>(mut start: impl FnMut([u16; N]) -> Running) -> (Running, [u16; N]) {
    let mut log = String::new();
    for _ in 0..5 {
        let free = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = free.map(|listener| listener.local_addr().unwrap().port());
        let mut server = start(ports);
        let answers = |port: &u16| TcpStream::connect(("127.0.0.1", *port)).is_ok();
        let started = wait_for("a mail server to listen", || {
            let ended = server.has_ended();
            (ended || ports.iter().all(answers)).then_some(!ended)
        });
        if started {
            return (server, ports);
        }
        log = server.stderr();
    }
    panic!("a mail server does not start: {log}");
}

pub(super) struct Dovecot {
    server: Option<Running>,
    pub tls_port: u16,
    pub starttls_port: u16,
    pub folder: TempDir,
    delivered: Cell<u32>,
}

impl Dovecot {
    pub(super) fn start(world: &World) -> Self {
        let folder = tempfile::tempdir().unwrap();
        glas_counterparts::certify(folder.path());
        let mut dovecot =
            Self { server: None, tls_port: 0, starttls_port: 0, folder, delivered: Cell::new(0) };
        for name in ["mail", "mail/new", "mail/cur", "mail/tmp"] {
            fs::create_dir(dovecot.path(name)).unwrap();
        }
        fs::write(dovecot.path("users"), format!("{AGENT}:{{PLAIN}}{PASSWORD}\n")).unwrap();
        fs::set_permissions(dovecot.path(""), fs::Permissions::from_mode(0o755)).unwrap();
        if rustix::process::geteuid().is_root() {
            for name in ["", "key.pem", "mail", "mail/new", "mail/cur", "mail/tmp"] {
                chown(dovecot.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        let (server, ports) = listening(|ports| dovecot.spawn(world, ports));
        [dovecot.tls_port, dovecot.starttls_port] = ports;
        dovecot.server = Some(server);
        dovecot
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Dovecot reads no mail as root, so it runs as an ordinary user.
    fn as_user(world: &World, program: &str) -> Command {
        let mut command = world.program(program);
        command.current_dir("/").env("PATH", "/usr/sbin:/usr/bin:/bin");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn spawn(&self, world: &World, [tls, starttls]: [u16; 2]) -> Running {
        let id = |flag| world.finish(Self::as_user(world, "id").arg(flag)).ok().stdout;
        let (user, group, folder) = (id("-un"), id("-gn"), self.folder.path().display());
        let settings = format!(
            "base_dir = {folder}/run\nstate_dir = {folder}/state\nlog_path = {folder}/log\n\
             default_internal_user = {user}default_login_user = {user}default_internal_group = {group}\
             protocols = imap\nlisten = 127.0.0.1\nauth_failure_delay = 0\n\
             ssl = required\nssl_cert = <{folder}/cert.pem\nssl_key = <{folder}/key.pem\n\
             mail_location = maildir:{folder}/mail\nfirst_valid_uid = 1\n\
             passdb {{\ndriver = passwd-file\nargs = {folder}/users\n}}\n\
             userdb {{\ndriver = static\nargs = home={folder} uid={} gid={}\n}}\n\
             service anvil {{\nchroot =\nunix_listener anvil-auth-penalty {{\nmode = 0\n}}\n}}\n\
             service imap-login {{\nchroot =\n\
             inet_listener imap {{\nport = {starttls}\n}}\ninet_listener imaps {{\nport = {tls}\n}}\n}}\n",
            user.trim(),
            group.trim(),
        );
        fs::write(self.path("dovecot.conf"), settings).unwrap();
        world.spawn(
            Self::as_user(world, "dovecot").args(["-F", "-c"]).arg(self.path("dovecot.conf")),
        )
    }

    pub(super) fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.signal(Signal::TERM);
            server.wait();
        }
    }

    pub(super) fn start_again(&mut self, world: &World) {
        self.server = Some(self.spawn(world, [self.tls_port, self.starttls_port]));
    }

    /// Leaves a mail in the maildir, as a mail server does. Returns its file's name.
    pub(super) fn deliver(&self, mail: impl AsRef<[u8]>) -> String {
        let name =
            format!("{}.test", 1_000_000_000 + self.delivered.replace(self.delivered.get() + 1));
        let draft = self.path("mail/tmp").join(&name);
        fs::write(&draft, mail).unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o644)).unwrap();
        fs::rename(draft, self.path("mail/new").join(&name)).unwrap();
        name
    }

    pub(super) fn is_read(&self, name: &str) -> bool {
        self.path(&format!("mail/cur/{name}:2,S")).exists()
    }
}

impl Drop for Dovecot {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            eprintln!("dovecot: {}", fs::read_to_string(self.path("log")).unwrap_or_default());
        }
    }
}

pub(super) struct Mailpit {
    _server: Running,
    pub port: u16,
    api: Url,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Mailpit {
    /// `tls` is the flag that demands it, from the start or by STARTTLS.
    pub(super) fn start(world: &World, certificates: &Path, tls: &str) -> Self {
        let start = |[smtp, api]: [u16; 2]| {
            let mut command = world.program(installed("mailpit/bin/mailpit").to_str().unwrap());
            command.current_dir(certificates).env("MP_SMTP_AUTH", format!("{AGENT}:{PASSWORD}"));
            command.args([
                "--smtp",
                &format!("127.0.0.1:{smtp}"),
                "--listen",
                &format!("127.0.0.1:{api}"),
            ]);
            command.args(["--smtp-tls-cert=cert.pem", "--smtp-tls-key=key.pem", tls]);
            command.args(["--disable-version-check", "--smtp-disable-rdns", "--enable-chaos"]);
            world.spawn(command.arg("--database").arg(world.path(format!("mailpit-{api}.db"))))
        };
        let (server, [port, api]) = listening(start);
        let api = format!("http://127.0.0.1:{api}/api/v1/").parse().unwrap();
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { _server: server, port, client: glas_http::client(&api).unwrap(), api, runtime }
    }

    pub(super) fn call(&self, method: Method, path: &str, body: &Value) -> Value {
        let request = self.client.request(method, self.api.join(path).unwrap());
        let request = request.header("connection", "close").body(body.to_string());
        let reply = self.runtime.block_on(async { request.send().await?.bytes().await }).unwrap();
        serde_json::from_slice(&reply).unwrap()
    }

    pub(super) fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, &Value::Null)
    }
}
