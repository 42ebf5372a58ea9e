//! The way into the sandbox and the way out, with real git on both sides.

mod apply;
mod automatic;
mod branch;
mod copy;
mod faults;
mod filters;
mod gc;
mod ignored;
mod interactive;
mod project;
mod released;
mod review;
mod sync;

use glas_testkit::Reply;
use serde_json::{Value, json};

use crate::support::{PROFILE, Ran, World, wait_for};
use project::Project;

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

/// One field of each item of a JSON list, which may be absent.
fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().into_iter().flatten().map(|item| item[field].as_str().unwrap()).collect()
}

/// The files of a review, an apply, a commit or a run's changes.
fn paths(listing: &Value) -> Vec<&str> {
    column(&listing["files"], "path")
}

/// What a review, an apply or evidence leaves behind, each as `PATH REASON`, sorted.
fn left_behind(listing: &Value) -> Vec<String> {
    let [paths, reasons] = ["path", "reason"].map(|field| column(&listing["left_behind"], field));
    let mut left: Vec<_> =
        paths.iter().zip(reasons).map(|(path, why)| format!("{path} {why}")).collect();
    left.sort();
    left
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in {text:?}");
}
