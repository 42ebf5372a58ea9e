//! The way into the sandbox and the way out, with real git on both sides.

mod apply;
mod archives;
mod automatic;
mod branch;
mod copy;
mod faults;
mod filters;
mod gc;
mod ignored;
mod interactive;
mod lent;
mod listings;
mod project;
mod released;
mod review;
mod sync;
mod withheld;

use glas_testbed::{PROFILE, Ran, World, wait_for};
use glas_testkit::Reply;
use serde_json::{Value, json};

use self::listings::{assert_has, assert_lacks, column, left_behind, paths};
use self::project::Project;

/// Commits `lines.txt`, which is long enough for edits that do not meet.
const LINES: &str = "seq 200 > lines.txt; git add .; git commit -qm Lines";
/// Leaves the checkout in a merge of `other`, with `README.md` in conflict and `merged.txt` staged.
const MERGING: &str = "git switch -qc other; echo theirs > README.md; echo merged > merged.txt
    git add .; git commit -qm Theirs; git switch -q main
    echo ours > README.md; git commit -qam Ours; git merge -q other || test -e .git/MERGE_HEAD";
/// Removes every session that may go.
const GC: &str = "gc --older-than 0s --yes --json";

fn write_file(path: &str) -> Reply {
    Reply::call("write_file", json!({ "path": path, "content": "written\n" }))
}
