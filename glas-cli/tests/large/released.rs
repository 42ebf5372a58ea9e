//! A session that the first release stored in PostgreSQL.

#[path = "../it/workspace/archives.rs"]
mod archives;
#[expect(dead_code, reason = "the quick tests use the rest")]
#[path = "../it/workspace/listings.rs"]
mod listings;
#[expect(dead_code, reason = "the quick tests use the rest")]
#[path = "../it/workspace/project.rs"]
mod project;

use glas_testbed::{PROFILE, Ran, World};
use glas_testkit::Reply;
use serde_json::{Value, json};

use self::archives::{
    goes_on_with_the_users_new_commit, keeps_pending_files_off_a_branch, shows_applies_and_undoes,
    unpacked,
};
use self::listings::{assert_has, assert_lacks, column, paths};
use self::project::Project;

#[test]
fn a_session_in_postgres_is_fetched_onto_a_fresh_data_folder() {
    let database = glas_counterparts::postgres::Postgres::start();
    let restored = || {
        let project = unpacked("postgres");
        database.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
        std::fs::copy(project.world.path("dump.sql"), database.path("dump.sql")).unwrap();
        database.sql(r"\i dump.sql");
        project.world.write("glas/config.toml", format!("[store]\nurl = {:?}\n", database.url()));
        project
    };
    shows_applies_and_undoes(&restored(), ".");
    goes_on_with_the_users_new_commit(&restored(), ".");
    keeps_pending_files_off_a_branch(&restored());
}
