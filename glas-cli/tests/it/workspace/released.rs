//! Sessions that the first release stored in SQLite.

use super::archives::{
    goes_on_with_the_users_new_commit, keeps_pending_files_off_a_branch, shows_applies_and_undoes,
    unpacked,
};

#[test]
fn a_session_shows_applies_and_undoes() {
    shows_applies_and_undoes(&unpacked("checkout"), ".");
    shows_applies_and_undoes(&unpacked("subfolder"), "src");
}

#[test]
fn a_session_goes_on_with_the_users_new_commit() {
    goes_on_with_the_users_new_commit(&unpacked("checkout"), ".");
    goes_on_with_the_users_new_commit(&unpacked("subfolder"), "src");
}

#[test]
fn a_session_keeps_pending_files_off_a_branch() {
    keeps_pending_files_off_a_branch(&unpacked("checkout"));
}
