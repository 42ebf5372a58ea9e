//! Paths of this machine, on one that has none of them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use glas_core::sandbox::SandboxProvider;
use glas_core::workspace::Exit;
use glas_testkit::sandbox::{SandboxFixture, output, run};

use crate::support::{ROOT, Remote};

#[tokio::test]
async fn an_agent_runs_from_its_copy_and_resumes_on_another_machine() {
    let mut fixture = SandboxFixture::default();
    let program = fixture
        .put("agent/bin/run", "#!/bin/sh\ncat \"${0%/*}/words\" >>\"$1/log\"; cat \"$1/log\"");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    symlink(fixture.put("agent/lib/words", "ran "), fixture.path("agent/bin/words")).unwrap();
    fixture.put("agent/store/secret", "");
    fixture.put("state/log", "began ");
    fixture.request.read_only = vec![fixture.path("agent"), fixture.path("elsewhere")];
    fixture.request.hidden = vec![fixture.path("agent/store")];
    fixture.request.agent_state = Some(fixture.path("state"));
    let elsewhere = fixture.put("elsewhere", "").display().to_string();
    let [agent, state] = ["agent", "state"].map(|name| fixture.path(name).display().to_string());

    for (bubblewrap, log) in [(false, "began ran "), (true, "began ran ran ")] {
        let remote = Remote::with(|config| {
            config.bubblewrap = bubblewrap;
            config.installed = [(elsewhere.clone(), "/usr/bin/echo".into())].into();
        });
        let workspace = &*fixture.open(&remote).await;
        assert_eq!(workspace.info().root, Path::new(ROOT).join("session/files"));
        workspace.pull().await.unwrap();
        assert_eq!(output(workspace, &format!("'{agent}/bin/run' '{state}'")).await, log);
        assert_eq!(output(workspace, &format!("ls '{agent}'")).await, "bin\nlib\n");
        let others = format!("{state}ly /mnt{state}");
        assert_eq!(output(workspace, &format!("{elsewhere} -n {others}")).await, others);
        workspace.stop_processes().await.unwrap();
        workspace.pull().await.unwrap();
        assert_eq!(fs::read_to_string(fixture.path("state/log")).unwrap(), log);

        // Only bubblewrap keeps programs from the rest of the machine, and from changing the copies.
        for line in
            ["cat /etc/ssh/host_key", "touch /home/worker/planted", &format!("touch '{agent}/new'")]
        {
            assert_eq!(
                run(workspace, line).await.exit == Some(Exit::Code(0)),
                !bubblewrap,
                "{line}"
            );
        }
    }
}

#[tokio::test]
async fn borrowed_history_works_there_and_commits_come_home() {
    let (remote, fixture) = (Remote::with(|_| {}), SandboxFixture::default());
    let identity = "-c user.name=Tester -c user.email=tester@example.invalid";
    let git = |line: &str| {
        let mut git = std::process::Command::new("git");
        git.env_clear()
            .current_dir(fixture.path(""))
            .args(identity.split(' '))
            .args(line.split(' '));
        let ended = git.output().unwrap();
        assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
        String::from_utf8(ended.stdout).unwrap()
    };
    git("init -q source");
    git("-C source commit -q --allow-empty -m First");
    git("clone -q --shared source files");
    let mut request = fixture.request.clone();
    request.read_only = vec![fixture.path("source/.git/objects")];
    let workspace = remote.create(request).await.unwrap();
    workspace.push(None).await.unwrap();
    let commit = format!(
        "touch new; git add new; git {identity} commit -qm Second; git status -s; git log --format=%s"
    );
    assert_eq!(output(&*workspace, &commit).await, "Second\nFirst\n");
    workspace.pull().await.unwrap();
    assert_eq!(git("-C files log --format=%s --name-only"), "Second\n\nnew\nFirst\n");
}
