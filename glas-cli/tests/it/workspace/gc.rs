//! What sessions take of the disk, and what `gc` may give back.

use super::*;

/// Collects, and says whether the only session was kept.
fn is_kept(project: &Project, flags: &str) -> bool {
    let sessions = project.glas(&format!("{GC} {flags}")).ok().json();
    sessions.get(0).unwrap()["kept_because"].is_string()
}

/// The kibibytes of these paths in the data folder. A file with several names counts once,
/// and the room that is set aside for a full disk does not count.
fn used(project: &Project, paths: &str) -> u32 {
    project
        .sh(&format!("cd ../glas; du -skc --exclude=reserve {paths} | tail -1 | cut -f1"))
        .parse()
        .unwrap()
}

const IGNORE: &str = "echo '*.out' > .gitignore; git add .; git commit -qm Ignore";
/// Each way to leave something only in the session, and the options of the apply that takes it.
const ONLY_COPIES: [(&str, &str); 5] = [
    ("echo b > b", "b"),
    ("git add a; git commit -qm A", "--branch work"),
    (
        "git switch -qc fix; touch c; git add c; git commit -qm Fix; git switch -q main",
        "--from fix --branch work",
    ),
    ("echo more >> README.md; git stash -q", "--from stash@{0}"),
    ("echo report > report.out", "--include report.out"),
];

#[test]
fn a_session_stays_until_its_only_copy_of_anything_is_taken() {
    for (script, take) in ONLY_COPIES {
        let project = Project::new(IGNORE);
        project.start(&format!("echo a > a; {script}"));
        project.glas("apply last a").ok();
        assert!(is_kept(&project, ""), "{script}");
        project.glas(&format!("apply last {take}")).ok();
        assert!(!is_kept(&project, ""), "{script}");
    }
}

#[test]
fn asking_for_unapplied_work_removes_it_all() {
    let project = Project::new(&format!("{IGNORE}; head -c 2M /dev/urandom > data"));
    project.start(&format!("echo a > a; {}", ONLY_COPIES.map(|(script, _)| script).join("; ")));
    assert!(!is_kept(&project, "--unapplied"));
    assert!(used(&project, ".") < 1024);
}

#[test]
fn collecting_one_session_leaves_another_of_the_same_repo_whole() {
    let project = Project::new("touch $(seq 120); git add .; git commit -qm Many; echo 1 > 1");
    project.start("echo kept > kept; git add kept; git commit -qm Kept");
    let (kept, run) = (project.newest("session_id"), project.newest("run_id"));
    project.start("true");
    project.glas(GC).ok();
    project.run(&format!("--session {kept}"), "cat 1 kept; git fsck --no-dangling --no-progress");
    assert_eq!(project.seen(), "1\nkept");
    assert_eq!(paths(&project.json(&format!("apply {run}"))), ["kept"]);
}

#[test]
fn further_sessions_of_a_repo_keep_no_further_copy_of_it() {
    let project = Project::new("head -c 2M /dev/urandom > data; git add .; git commit -qm Data");
    project.start("ls");
    let after_one = used(&project, ".");
    for _ in 0..4 {
        project.start("ls");
    }
    assert!(used(&project, ".") < after_one + 2048);
}

#[test]
fn a_growing_file_is_not_kept_again_at_each_call() {
    let project = Project::new("");
    project.plan(vec![Reply::shell("head -c 128K /dev/urandom >> grows"); 16]).start("true");
    let kept = used(&project, "--exclude='store.db*' .");
    assert!(kept < 4 * 2048, "{kept} KiB");
}

#[test]
fn removing_journals_shrinks_the_store() {
    let project = Project::new("");
    project.start("head -c 1M /dev/urandom | base64 > text");
    let before = used(&project, "store.db*");
    assert!(!is_kept(&project, "--unapplied --journals"));
    assert!(used(&project, "store.db*") < before / 2);
}
