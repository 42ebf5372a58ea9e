//! Data folders that earlier versions wrote, which every later one must open.
//!
//! With `WRITE_STORE_FIXTURE=1`, today's is stored among them, under its store's version.

use std::fmt::Write as _;
use std::path::Path;
use std::process::Command;

use glas_testbed::PROFILE;

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../glas-core/store/tests/fixtures");

#[test]
fn every_stored_fixture_works() {
    let fixtures: Vec<_> = fs_err::read_dir(FIXTURES).unwrap().map(|f| f.unwrap().path()).collect();
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        check(&fixture);
    }
}

#[test]
fn a_fixture_made_today_works() {
    let edit = Reply::shell("echo new > notes");
    let world = plain_world([edit, done(), Reply::shell("touch later"), Reply::hang()]);
    world.rule(json!({ "id": "confirm", "decision": "ask", "effects": ["write"] }));
    let glas = |arguments: &[&str]| world.finish(&mut anonymous(&world, arguments)).ok().stdout;
    let start = ["run", "-p", PROFILE, "--repo", "/mnt/source", "--approvals", "wait", "Edit"];
    let run = world.spawn(&mut anonymous(&world, &start));
    glas(&["approve", text(&pending(&world, 1)[0]["id"]), "--for-session"]);
    run.wait().ok();
    glas(&["apply", "last"]);
    world.write("out/key.pem", glas(&["key"]));
    glas(&["export", "last", "--output", "/mnt/out/bundle.json"]);
    let run =
        world.spawn(&mut anonymous(&world, &["run", "--session", &session_id(&world), "More"]));
    wait_for("the last request", || (world.model.requests().len() == 4).then_some(()));
    drop(run);
    wait_for("every process to end", || (!anything_runs(&world)).then_some(()));

    let (version, sql) = dump(&database(&world));
    assert!(!sql.contains(&world.arg("")));
    world.write("out/store.sql", sql);
    copy(&world, &world.path("glas/sessions"), &world.path("out/sessions"));
    check(&world.path("out"));
    if std::env::var_os("WRITE_STORE_FIXTURE").is_some() {
        let stored = Path::new(FIXTURES).join(version.to_string());
        let _ = std::fs::remove_dir_all(&stored);
        copy(&world, &world.path("out"), &stored);
        // A session's files are private, and the second user's tests must read these too.
        world.finish(world.program("chmod").args(["-R", "a+rX"]).arg(&stored)).ok();
    }
}

fn check(fixture: &Path) {
    let world = plain_world([done()]);
    copy(&world, fixture, &world.path("glas"));
    database(&world).execute_batch(&world.read("glas/store.sql")).unwrap();
    world.write("source/notes", "new\n");
    let glas = |arguments: &[&str]| world.finish(&mut anonymous(&world, arguments)).ok();

    let runs = glas(&["runs", "--json"]).json();
    assert_eq!([&runs[0]["outcome"], &runs[1]["outcome"]], ["interrupted", "completed"]);
    let first = text(&runs[1]["run_id"]);
    world.write("cwd/patch", glas(&["diff", first, "--sealed"]).stdout);
    let verify = ["verify", "../glas/bundle.json", "--key", "../glas/key.pem", "--patch", "patch"];
    world.glas(&verify).ok().says(first);
    glas(&["export", first, "--output", "/mnt/again.json"]);
    glas(&["undo", first]);
    assert_eq!(world.read("source/notes"), "old\n");
    glas(&["undo", first, "--call", "call_1_1"]);
    glas(&["run", "--session", &session_id(&world), "Go on"]);
    assert_eq!(heard(&world).len(), 2);
    assert_eq!(glas(&["apply", "last", "--json"]).json()["files"][0]["path"], "later");
}

fn plain_world(replies: impl IntoIterator<Item = Reply>) -> World {
    let world = World::new(replies);
    world.write("source/notes", "old\n");
    world.set("sandboxes", "provider", "host");
    world
}

/// The binary as `nobody`, with the world at `/mnt`, so that it stores nothing about this machine.
fn anonymous(world: &World, arguments: &[&str]) -> Command {
    let mut command = world.program("bwrap");
    command.args(["--dev-bind", "/", "/", "--bind", &world.arg(""), "/mnt", "--die-with-parent"]);
    command.args(["--unshare-user", "--uid", "65534", glas_testbed::binary()]);
    command.args(arguments).env("GLAS_HOME", "/mnt/glas").env("HOME", "/mnt/home");
    command
}

/// Copies what is in one folder into another.
fn copy(world: &World, from: &Path, to: &Path) {
    fs_err::create_dir_all(to).unwrap();
    world.finish(world.program("cp").arg("-r").args([&from.join("."), to])).ok();
}

/// A store's version, and the SQL that makes it again.
fn dump(database: &rusqlite::Connection) -> (u32, String) {
    let texts = |query: &str| -> Vec<String> {
        let mut query = database.prepare(query).unwrap();
        query.query_map((), |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let version = database.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
    let mut sql = format!("PRAGMA journal_mode = WAL;\nPRAGMA user_version = {version};\nBEGIN;\n");
    sql += &texts("SELECT sql || ';\n' FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%'").concat();
    for table in
        texts("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
    {
        let columns =
            texts(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')"));
        for row in texts(&format!("SELECT concat_ws(', ', {}) FROM {table}", columns.join(", "))) {
            writeln!(sql, "INSERT INTO {table} VALUES ({row});").unwrap();
        }
    }
    (version, sql + "COMMIT;\n")
}
