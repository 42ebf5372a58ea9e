//! Reads the lists of files that commands print.

use serde_json::Value;

/// One field of each item of a JSON list, which may be absent.
pub(crate) fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().into_iter().flatten().map(|item| item[field].as_str().unwrap()).collect()
}

/// The files of a review, an apply, a commit or a run's changes.
pub(crate) fn paths(listing: &Value) -> Vec<&str> {
    column(&listing["files"], "path")
}

/// What a review, an apply or evidence leaves behind, each as `PATH REASON`, sorted.
pub(crate) fn left_behind(listing: &Value) -> Vec<String> {
    let [paths, reasons] = ["path", "reason"].map(|field| column(&listing["left_behind"], field));
    let mut left: Vec<_> =
        paths.iter().zip(reasons).map(|(path, why)| format!("{path} {why}")).collect();
    left.sort();
    left
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

#[track_caller]
pub(crate) fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in {text:?}");
}
