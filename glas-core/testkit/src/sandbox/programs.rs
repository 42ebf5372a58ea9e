//! Starting programs and talking to them.

use glas_core::sandbox::SandboxProvider;
use glas_core::workspace::{Command, Exit, Signal, Streams};
use glas_workspace::capture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{SandboxFixture, TIMEOUT, output, run};

/// Streams, variables, the folder, signals and the exit status all arrive.
pub async fn programs_report_output_and_exit(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    fixture.put("files/sub/name", "sub");
    let workspace = &*fixture.open(provider).await;
    for _ in 0..50 {
        let merged = run(workspace, "cat; echo a; echo b >&2; echo c; exit 255").await;
        assert_eq!((merged.exit, &*merged.stdout), (Some(Exit::Code(255)), "a\nb\nc\n"));
    }
    let command = Command {
        env: vec![("TERM".into(), "mine".into())],
        cwd: Some("sub".into()),
        streams: Streams::Piped,
        ..Command::new(["bash", "-c", "cat; cat name >&2; echo \" $TERM [$0]\" >&2", ""])
    };
    let input = "x".repeat(300_000);
    let process = workspace.spawn(command).await.unwrap();
    let piped = capture(process, input.as_bytes(), TIMEOUT, 300_000).await.unwrap();
    assert_eq!((piped.stdout == input, &*piped.stderr, piped.cut), (true, "sub mine []\n", false));

    let mut process = workspace.spawn(Command::new(["sleep", "600"])).await.unwrap();
    process.handle.signal(Signal::Interrupt).await.unwrap();
    assert_eq!(process.handle.wait().await.unwrap(), Exit::Signal(2));
    process.handle.signal(Signal::Kill).await.unwrap();
    assert_eq!(process.handle.wait().await.unwrap(), Exit::Signal(2));
}

/// A command that cannot start says why, and the sandbox carries on.
pub async fn bad_commands_are_explained(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    for (command, cause) in [
        (Command::new(["no-such-program"]), "no such program"),
        (Command::default(), "names no program"),
        (Command::new(["echo", "a\0b"]), "NUL"),
        (Command::new(["echo", &"x".repeat(3_000_000)]), "too long"),
        (Command { cwd: Some("gone".into()), ..Command::new(["true"]) }, "working folder"),
    ] {
        let error = workspace.spawn(command).await.err().unwrap();
        assert!(error.message.contains(cause), "{error}");
    }
    assert_eq!(output(workspace, "echo fine").await, "fine\n");
}

/// A program gets no variable, descriptor or ignored signal of the gateway, and an empty home.
pub async fn programs_inherit_nothing(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    let _other = workspace.spawn(Command::new(["sleep", "600"])).await.unwrap();
    // Cargo sets this for every test.
    assert_eq!(output(workspace, "echo \"[$CARGO_MANIFEST_DIR]\"; ls -A ~").await, "[]\n");
    assert_eq!(output(workspace, "ls /proc/$$/fd; true").await, "0\n1\n2\n");
    assert_eq!(
        output(workspace, "trap -p; yes | head -1; touch ~/a; mktemp >/dev/null").await,
        "y\n"
    );
}

/// When a program prints more than the limit, only the start and the end are kept.
pub async fn a_flood_is_cut(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    let flood = run(workspace, "echo first; head -c 20000000 /dev/zero; echo last").await;
    assert!(flood.cut && flood.stdout.len() < 101_000);
    assert!(flood.stdout.starts_with("first") && flood.stdout.ends_with("last\n"));
}

/// A program on a terminal controls it, knows its size and reads what is typed.
pub async fn a_terminal_works(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    let command = Command {
        streams: Streams::Terminal { rows: 30, columns: 99 },
        ..Command::new([
            "bash",
            "-c",
            "read word </dev/tty; tty >/dev/null && echo \"$word $(stty size)\"",
        ])
    };
    let shown = capture(workspace.spawn(command).await.unwrap(), b"size\n", TIMEOUT, 1000).await;
    assert_eq!(shown.unwrap().stdout, "size\r\nsize 30 99\r\n");
}

/// Programs reach a port of the gateway, and the gateway reaches a port inside.
pub async fn ports_work_both_ways(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    let listener = workspace.listen().await.unwrap();
    let received = async || {
        let mut text = String::new();
        listener.accept().await.unwrap().read_to_string(&mut text).await.unwrap();
        text
    };
    output(workspace, &format!("echo out >/dev/tcp/127.0.0.1/{}", listener.port())).await;
    assert_eq!(received().await, "out\n");
    workspace.connect(listener.port()).await.unwrap().write_all(b"in").await.unwrap();
    assert_eq!(received().await, "in");
}

/// `SHELL` is bash, on a terminal too, and a login shell looks for programs where any other does.
/// [`sandbox_tests!`](crate::sandbox_tests) leaves this out, as a machine's profile may decide it.
pub async fn the_shell_is_bash_and_a_login_keeps_the_path(provider: &dyn SandboxProvider) {
    let fixture = SandboxFixture::default();
    let workspace = &*fixture.open(provider).await;
    // Dash reads `&>` as `&` and `>`, and prints 0.
    let line = r#""$SHELL" -c 'false &>log; echo "status $?"'"#;
    assert_eq!(output(workspace, line).await, "status 1\n");
    let streams = Streams::Terminal { rows: 24, columns: 80 };
    let process = workspace.spawn(Command { streams, ..Command::new(["sh", "-c", line]) }).await;
    let mut process = process.unwrap();
    let mut printed = [0; 8];
    process.stdout.read_exact(&mut printed).await.unwrap();
    assert_eq!(&printed, b"status 1");

    let own = output(workspace, "printf %s \"$PATH\"").await;
    let login = output(workspace, "bash -lc 'echo; echo \"$PATH:\"'").await;
    assert!(login.contains(&format!("\n{own}:")), "{login} for {own}");
}
