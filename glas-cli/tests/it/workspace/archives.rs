//! Sessions that the first release stored, when a workspace began with a commit of the user's files.
//!
//! Each archive in `tests/fixtures/released` was made by that binary, as `nobody` with the
//! world at `/mnt`, on the test catalog. Its checkout has a pending edit of `README.md` and the
//! untracked `untracked.txt`. The first run committed `first.txt` and was applied. The second left
//! `second.txt`, and was not. The archives are never edited.
//!
//! | Archive | `--repo` | Beside the checkout it holds |
//! |---|---|---|
//! | `checkout` | its top | `store.db` and the session's folder |
//! | `subfolder` | `src` | the same |
//! | `postgres` | its top | only what `pg_dump --no-owner --inserts` printed |

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/released");
const PENDING: &str = " M README.md\n?? untracked.txt";

/// Unpacks an archive, and has the binary see it where the session was made.
pub(super) fn unpacked(archive: &str) -> Project {
    let mut project = Project::new(&format!(
        "cd ..; rm -rf repo; tar --no-same-owner -xzf '{FIXTURES}/{archive}.tar.gz'"
    ));
    let place = "/mnt --chdir /mnt/cwd --setenv GLAS_HOME /mnt/glas --setenv HOME /mnt/home";
    let rest = place.split(' ').chain(["--unshare-user", "--uid", "65534"]);
    project.namespace = vec!["--bind".into(), project.world.arg("")];
    project.namespace.extend(rest.map(str::to_owned));
    project
}

/// `folder` is where the session's files are in the checkout.
pub(super) fn shows_applies_and_undoes(project: &Project, folder: &str) {
    let runs = project.json("runs");
    assert_eq!(column(&runs, "outcome"), ["completed", "completed"]);
    let first = column(&runs, "run_id")[1];
    project.glas(&format!("show {first}")).ok().says("first.txt");
    project.glas(&format!("diff {first}")).ok().says("+first");
    let transcript = project.glas(&format!("transcript {first}")).ok().says("> First task");
    transcript
        .says("first.txt")
        .says("its result was not kept")
        .says("The first release kept none");
    let review = project.glas("diff last").ok().says("+second");
    assert_lacks(&review.stdout, "+first");

    assert_eq!(paths(&project.json("apply last")), ["second.txt"]);
    assert_eq!(project.sh(&format!("cd {folder}; cat first.txt second.txt")), "first\nsecond");
    project.glas("undo last").ok();
    project.glas(&format!("undo {first}")).ok();
    assert_eq!(project.sh("git status --short"), PENDING);
    assert_eq!(paths(&project.json("apply last")), ["first.txt", "second.txt"]);
}

pub(super) fn goes_on_with_the_users_new_commit(project: &Project, folder: &str) {
    project.sh(&format!(
        "cd {folder}; echo later > later.txt; git add later.txt; git commit -qm Later"
    ));
    project.go_on("cat first.txt second.txt later.txt; echo third > third.txt");
    assert_eq!(project.seen(), "first\nsecond\nlater");
    assert_has(&project.told(), "First task");
    assert_eq!(paths(&project.json("show last")["changes"]), ["third.txt"]);
    assert_eq!(paths(&project.json("diff last")), ["second.txt", "third.txt"]);
    assert_eq!(paths(&project.json("apply last")), ["second.txt", "third.txt"]);
}

/// The agent's commit stands on the commit of the user's files, so a refusal is right too.
pub(super) fn keeps_pending_files_off_a_branch(project: &Project) {
    let ran = project.glas("apply last --branch work");
    if ran.code == Some(0) {
        assert_eq!(project.sh("git diff --name-only main work"), "first.txt\nsecond.txt");
        assert_lacks(&project.sh("git log --format=%s work"), "uncommitted");
    } else {
        ran.exits(1).says("untracked.txt").says("--with-uncommitted");
        assert_eq!(project.sh("git branch --list work"), "");
    }
    assert_lacks(&project.sh("git log --all --patch"), "private");
}
