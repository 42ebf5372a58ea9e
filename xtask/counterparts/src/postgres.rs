//! A real PostgreSQL server with a password and a certificate.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt as _;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{certify, installed, output, spare_port};

/// It refuses to run as root.
const NOBODY: u32 = 65534;

/// The server, with the empty database `postgres`. It ends when this is dropped.
pub struct Postgres {
    port: u16,
    durable: bool,
    folder: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "db-secret-0123456789";

    /// Starts a server that never waits for the disk, which is quicker.
    pub fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), false)
    }

    /// With `durable`, it syncs to disk as a server in production does.
    pub fn start_in(folder: TempDir, durable: bool) -> Self {
        let server = Self { port: spare_port(), durable, folder };
        certify(server.folder.path());
        std::fs::write(server.path("password"), Self::PASSWORD).unwrap();
        if rustix::process::geteuid().is_root() {
            for name in ["", "key.pem", "cert.pem", "password"] {
                chown(server.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        let options =
            "-D data -U glas -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
        output(server.program("initdb").args(options.split(' ')));
        server.resume();
        server
    }

    /// The URL to connect to, with the password and without TLS.
    pub fn url(&self) -> String {
        format!("postgres://glas:{}@127.0.0.1:{}/postgres", Self::PASSWORD, self.port)
    }

    /// A file of the server's: `ca.pem` signed its certificate.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What `psql` prints for `sql`, bare.
    pub fn sql(&self, sql: &str) -> String {
        let options = ["-XqAt", "-v", "ON_ERROR_STOP=1", "-d", &self.url(), "-c", sql];
        output(self.program("psql").args(options)).trim().to_owned()
    }

    /// Ends it as a crash would.
    pub fn crash(&self) {
        let _ = self.program("pg_ctl").args(["stop", "-D", "data", "-m", "immediate"]).output();
    }

    /// Starts it again, on the same port.
    pub fn resume(&self) {
        let options = format!(
            "-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync={} \
             -c ssl=on -c ssl_cert_file=../cert.pem -c ssl_key_file=../key.pem",
            self.port, self.durable
        );
        output(
            self.program("pg_ctl").args(["start", "-w", "-D", "data", "-l", "log", "-o", &options]),
        );
    }

    fn program(&self, name: &str) -> Command {
        let mut command =
            Command::new(installed("postgres/bin").canonicalize().unwrap().join(name));
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.folder.path());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
