//! Internal to glas-harness: the servers that its tests and its benchmark start, each on loopback.

#![expect(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a counterpart that does not work is a failed test"
)]

pub mod postgres;
pub mod sand_boxer;
pub mod sshd;
pub mod temporal;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A file that `cargo xtask test --all` installs, such as `agents/node_modules/.bin/claude`.
pub fn installed(file: &str) -> PathBuf {
    let default = || std::env::home_dir().unwrap().join(".cache/glas-harness-dev");
    let path = std::env::var_os("GLAS_TEST_TOOLS").map_or_else(default, PathBuf::from).join(file);
    assert!(path.exists(), "{} is missing: run cargo xtask test --all", path.display());
    path
}

/// Writes `ca.pem`, and `cert.pem` with `key.pem` for 127.0.0.1.
pub fn certify(folder: &Path) {
    let common = "req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    for own in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let words = common.split(' ').chain(own.split(' '));
        output(Command::new("openssl").args(words).current_dir(folder));
    }
}

/// A port below those that the system gives out, so that none takes it while its server restarts.
fn spare_port() -> u16 {
    let any = || 10_000 + u16::from_le_bytes(glas_core::id::random_bytes().unwrap()) % 20_000;
    std::iter::repeat_with(any)
        .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
        .unwrap()
}

/// What a program prints, which must succeed.
fn output(command: &mut Command) -> String {
    let ended = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(ended.status.success(), "{command:?}: {}", String::from_utf8_lossy(&ended.stderr));
    String::from_utf8(ended.stdout).unwrap()
}
