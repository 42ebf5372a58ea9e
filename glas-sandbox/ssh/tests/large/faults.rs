//! Logins that fail, connections that end, and servers with little to give.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use glas_core::Code;
use glas_core::check::Health;
use glas_core::sandbox::SandboxProvider;
use glas_core::workspace::{Command, Exit};
use glas_counterparts::sshd::Sshd;
use glas_sandbox_ssh::{Config, Ssh};
use glas_testkit::sandbox::{SandboxFixture, Sleeper, output, run};
use serde_json::json;

use crate::support::{Remote, TestContext, until};

#[test]
fn unsound_settings_are_refused_by_name() {
    for (field, value) in [
        ("destination", json!("-oProxyCommand=true")),
        ("root", json!("relative")),
        ("root", json!("/srv/$USER")),
        ("ssh_config", json!(".ssh/config")),
        ("options", json!({ "stricthostkeychecking": "no" })),
        ("options", json!({ "Port 1": "2" })),
        ("read_only", json!(["/opt"])),
        ("installed", json!({ "claude": "/usr/bin/claude" })),
        ("grace_seconds", json!(0)),
    ] {
        let mut config = json!({ "destination": "build", "root": "/srv/glas" });
        config.as_object_mut().unwrap().insert(field.into(), value);
        let fault = Ssh::new(serde_json::from_value::<Config>(config).unwrap()).err().unwrap();
        assert!(format!("{fault:?}").contains(&format!("[\"{field}\"]")), "{fault:?}");
    }
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_leaves_nothing() {
    let remote = Remote::with(|config| {
        config.bubblewrap = true;
        config.read_only = vec!["/tmp/toolchain".into()];
    });
    let refusal = async |cause: &str| {
        let error = remote.create(SandboxFixture::default().request.clone()).await.err().unwrap();
        assert_eq!((&error.code, remote.leftovers()), (&Code::SANDBOX_UNAVAILABLE, 0));
        assert!(error.message.contains(cause) && error.hint.is_some(), "{error}");
    };
    let sshd = remote.sshd();
    refusal("bubblewrap cannot make a sandbox on the remote machine").await;
    fs::create_dir(sshd.local("/tmp/toolchain")).unwrap();
    assert_eq!((remote.check().await[0].status, remote.leftovers()), (Health::Ok, 0));

    sshd.configure("SetEnv PATH=/nowhere");
    refusal("remote lacks `awk`").await;
    fs::write(sshd.local("/etc/ssh/authorized_keys"), "").unwrap();
    refusal("the login was refused").await;
    // The user's own config cannot loosen the check.
    let config = fs::read_to_string(sshd.config()).unwrap();
    fs::write(sshd.config(), format!("StrictHostKeyChecking no\n{config}")).unwrap();
    let other_key = fs::read_to_string(sshd.identity().with_extension("pub")).unwrap();
    fs::write(sshd.known_hosts(), format!("[127.0.0.1]:{} {other_key}", sshd.port())).unwrap();
    refusal("its host key has changed").await;
    fs::write(sshd.known_hosts(), "").unwrap();
    refusal("its host key is not known").await;
}

#[tokio::test]
async fn a_full_disk_is_named_and_loses_nothing() {
    let (remote, fixture) =
        (Remote::with(|config| config.root = Sshd::SMALL_DISK.into()), SandboxFixture::default());
    let large = fixture.put("files/large", &"x".repeat(8 << 20));
    let workspace = remote.create(fixture.request.clone()).await.unwrap();
    let error = workspace.push(None).await.unwrap_err();
    assert_eq!(error.message, "cannot copy files to the remote machine: the remote disk is full");
    workspace.destroy().await.unwrap();

    fs::write(large, "small").unwrap();
    let workspace = &*fixture.open(&remote).await;
    run(workspace, "echo kept >note; cat /dev/zero >~/filler").await;
    let error = workspace.write(Path::new("large"), &vec![b'y'; 100_000]).await.unwrap_err();
    assert_eq!(error.message, "cannot write `large`: the remote disk is full");
    workspace.pull().await.unwrap();
    assert_eq!(fs::read(fixture.path("files/note")).unwrap(), b"kept\n");
    assert_eq!(output(workspace, "ls -A; cat large").await, "large\nnote\nsmall");
    workspace.destroy().await.unwrap();
    assert_eq!(remote.sshd().run("ls -A /small"), "");
}

#[tokio::test]
async fn after_a_cut_the_remote_side_cleans_up_by_itself() {
    let (remote, fixture, sleeper) =
        (Remote::with(|_| {}), SandboxFixture::default(), Sleeper::default());
    let workspace = fixture.open(&remote).await;
    // Neither of these is a lost connection.
    assert_eq!(run(&*workspace, "exit 255").await.exit, Some(Exit::Code(255)));
    assert_eq!(run(&*workspace, "kill -9 0").await.exit, Some(Exit::Signal(9)));

    let line =
        format!("touch late; mkdir -m 0 ~/closed; env -i setsid {0} & {0}", sleeper.command());
    let mut process = workspace.spawn(Command::new(["bash", "-c", &line])).await.unwrap();
    sleeper.until(2).await;
    remote.sshd().cut();
    assert_eq!(process.handle.wait().await.unwrap_err().code, Code::SANDBOX_LOST);
    assert_eq!(workspace.pull().await.unwrap_err().code, Code::SANDBOX_LOST);
    sleeper.until(0).await;
    until("the root is empty", || remote.leftovers() == 0).await;
    assert!(workspace.reuse(fixture.request.clone()).await.unwrap().is_none());
    workspace.destroy().await.unwrap();
}

/// A network that goes silent ends no connection, and neither does a runtime that stands still.
#[test]
fn a_silent_gateway_is_given_up_on() {
    let (remote, fixture) =
        (Remote::with(|config| config.grace_seconds = Some(3)), SandboxFixture::default());
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (gateway, sleeper) = (runtime(), Sleeper::default());
    let _workspace = gateway.block_on(async {
        let workspace = fixture.open(&remote).await;
        output(&*workspace, &format!("{} &", sleeper.command())).await;
        sleeper.until(1).await;
        workspace
    });
    runtime().block_on(until("nothing is left", || sleeper.count() + remote.leftovers() == 0));
}

#[tokio::test]
async fn reaping_removes_one_sandbox_and_spares_another_of_the_same_session() {
    let (remote, mut fixture, gateway) =
        (Remote::with(|_| {}), SandboxFixture::default(), Arc::new(TestContext::default()));
    fixture.request.context = gateway.clone();
    let (first, second) = (fixture.open(&remote).await, fixture.open(&remote).await);
    let (doomed, spared) = (Sleeper::default(), Sleeper::default());
    output(&*first, &format!("setsid {} &", doomed.command())).await;
    output(&*second, &format!("touch mine; {} &", spared.command())).await;
    doomed.until(1).await;
    spared.until(1).await;
    let handle = gateway.handles.lock().unwrap()[0].clone();
    remote.reap(&handle, gateway.clone()).await.unwrap();
    assert_eq!((doomed.count(), spared.count(), remote.leftovers()), (0, 1, 2));
    assert_eq!(output(&*second, "ls").await, "mine\n");
}

#[tokio::test]
async fn a_server_with_few_sessions_a_talkative_login_and_no_forwarding_serves() {
    let (remote, fixture, sleeper) =
        (Remote::with(|_| {}), SandboxFixture::default(), Sleeper::default());
    let login = "echo Welcome; echo 'You have mail' >&2; eval \"$SSH_ORIGINAL_COMMAND\"";
    remote.sshd().configure(&format!("MaxSessions 4\nAllowTcpForwarding no\nForceCommand {login}"));
    let workspace = &*fixture.open(&remote).await;
    assert_eq!(output(workspace, "echo alone").await, "alone\n");
    for _ in 0..6 {
        output(workspace, &format!("{} &", sleeper.command())).await;
    }
    sleeper.until(6).await;
    let error = workspace.listen().await.err().unwrap();
    assert_eq!(error.message, "the remote machine refuses to forward a port");
    workspace.destroy().await.unwrap();
    assert_eq!((sleeper.count(), remote.leftovers()), (0, 0));
}
