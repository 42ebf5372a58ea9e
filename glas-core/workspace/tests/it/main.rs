//! Programs on the host. The providers' tests cover the rest of this crate.

#![cfg(test)]

use std::path::Path;
use std::time::Duration;

use glas_core::workspace::{Exit, Location};
use glas_workspace::{HostProgram, Tree};

fn shell(folder: &Path, line: &str) -> HostProgram {
    HostProgram {
        argv: vec!["bash".into(), "-c".into(), line.into()],
        env: vec![("ONLY".into(), "this".into())],
        cwd: folder.to_owned(),
        input: b"input ".to_vec(),
        timeout: Duration::from_mins(1),
        output_limit: 100,
    }
}

fn is_alive(pid: &str) -> bool {
    Path::new("/proc").join(pid.trim()).exists()
}

#[tokio::test]
async fn a_program_gets_only_what_it_is_given_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let line = "cat; echo $ONLY$CARGO_MANIFEST_DIR; setsid sleep 600 & echo $! >&2; exit 3";
    let captured = shell(folder.path(), line).run().await.unwrap();
    assert_eq!((captured.exit, &*captured.stdout), (Some(Exit::Code(3)), "input this\n"));
    assert!(!is_alive(&captured.stderr));
}

#[tokio::test]
async fn an_endless_flood_still_times_out() {
    let folder = tempfile::tempdir().unwrap();
    let program = HostProgram {
        timeout: Duration::from_millis(100),
        ..shell(folder.path(), "yes & yes >&2")
    };
    let captured = program.run().await.unwrap();
    assert!(captured.exit.is_none() && captured.stdout.len() < 200);
}

#[tokio::test]
async fn a_dropped_run_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let started = async {
        loop {
            match std::fs::read_to_string(folder.path().join("pid")) {
                Ok(pid) => return pid,
                Err(_) => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    };
    let pid = tokio::select! {
        pid = started => pid,
        ended = shell(folder.path(), "setsid sleep 600 & echo $! >new; mv new pid; wait").run() => panic!("{ended:?}"),
    };
    for _ in 0..6000 {
        if !is_alive(&pid) {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("process {pid} is still there");
}

#[test]
fn a_plain_tree_resolves_paths_and_refuses_endless_ones() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(".github", folder.path().join("ci")).unwrap();
    let tree = Tree::at(folder.path()).unwrap();
    assert_eq!(tree.resolve(Path::new("ci/a")).unwrap(), Location::Inside(".github/a".into()));
    let beside = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    assert_eq!(tree.resolve(beside.path()).unwrap(), Location::Temporary(beside.path().into()));
    // There is no sandbox, and so no `/tmp` but the host's.
    assert!(tree.read(beside.path(), 1).is_err() && tree.write(beside.path(), b"").is_err());
    let error = tree.resolve(Path::new(&"a/".repeat(100_000))).unwrap_err();
    assert!(error.message.ends_with("it has too many parts") && error.message.len() < 400);
}

#[test]
fn only_a_path_that_every_agent_reads_alike_is_plain() {
    use glas_workspace::agent::plain_path;
    for path in ["a", "/repo/a b", "./~a", "a..b/...", "größe", "a:b"] {
        assert_eq!(plain_path(path), Some(path));
    }
    for path in ["", " a", "a\u{a0}", "~/a", "x://a", "FILE:a", "a\\b", "a\nb", "\u{feff}a", "a/.."]
    {
        assert_eq!(plain_path(path), None, "{path:?}");
    }
}
