//! What the user's own SSH config can ask for.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use glas_testkit::sandbox::{SandboxFixture, output};

use crate::support::{Remote, until};

/// A second server on the machine's own loopback, which knows no key but its authority's.
const INNER_SERVER: &str = "\
ListenAddress 127.0.0.1:2200
HostKey /tmp/inner
HostCertificate /tmp/inner-cert.pub
TrustedUserCAKeys /tmp/authority.pub
AuthorizedKeysFile none
PidFile /tmp/listening
KexAlgorithms curve25519-sha256
";

#[tokio::test]
async fn a_jump_host_and_certificates_work() {
    let remote = Remote::with(|config| config.destination = "worker@inner".into());
    let (sshd, fixture) = (remote.sshd(), SandboxFixture::default());
    fs::write(sshd.local("/tmp/inner.conf"), INNER_SERVER).unwrap();
    sshd.run(
        "cd /tmp && for key in authority inner; do ssh-keygen -q -t ed25519 -N '' -f $key; done &&
        ssh-keygen -q -s authority -h -I inner -n inner inner.pub &&
        /usr/sbin/sshd -f /tmp/inner.conf -E /tmp/inner.log",
    );
    let mut sign = Command::new("ssh-keygen");
    sign.args(["-q", "-I", "tester", "-n", "worker", "-s"]).arg(sshd.local("/tmp/authority"));
    assert!(sign.arg(sshd.identity().with_extension("pub")).status().unwrap().success());
    let authority = fs::read_to_string(sshd.local("/tmp/authority.pub")).unwrap();
    let prepend = |file: PathBuf, lines: &str| {
        fs::write(&file, lines.to_owned() + &fs::read_to_string(&file).unwrap()).unwrap();
    };
    prepend(sshd.known_hosts(), &format!("@cert-authority inner {authority}"));
    let route = "Host inner\nHostName 127.0.0.1\nPort 2200\nHostKeyAlias inner\nProxyJump remote\n";
    prepend(sshd.config(), route);
    until("the inner server listens", || sshd.local("/tmp/listening").exists()).await;

    fixture.put("files/note", "seeded");
    let workspace = &*fixture.open(&remote).await;
    assert_eq!(output(workspace, "cat note").await, "seeded");
    workspace.destroy().await.unwrap();
    let log = fs::read_to_string(sshd.local("/tmp/inner.log")).unwrap();
    assert_eq!(log.matches("Accepted publickey").count(), 1, "{log}");
    assert!(log.contains("ID tester"), "{log}");
}

#[tokio::test]
async fn no_variable_of_ours_is_sent_even_if_the_config_asks() {
    let (remote, fixture) = (Remote::with(|_| {}), SandboxFixture::default());
    let sshd = remote.sshd();
    let config = fs::read_to_string(sshd.config()).unwrap();
    fs::write(sshd.config(), format!("SendEnv CARGO_MANIFEST_DIR\n{config}")).unwrap();
    sshd.configure("AcceptEnv *");
    let search = "grep -qs CARGO_MANIFEST_DIR= /proc/[0-9]*/environ && echo sent || echo kept";
    assert_eq!(sshd.run(search), "sent\n");
    assert_eq!(output(&*fixture.open(&remote).await, search).await, "kept\n");
}
