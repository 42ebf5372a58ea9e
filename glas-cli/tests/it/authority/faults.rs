//! A store that is full, read-only, locked, damaged, newer or tampered with.

use super::*;

/// A world with a store, whose model asks for two outside acts.
fn notifying() -> World {
    let notify = || Reply::call("notify", json!({}));
    let world = World::new([notify(), notify(), done()]);
    offer_notify(&world);
    world.set("tools", "require_undo", false);
    list(&world, "runs");
    world
}

/// Runs a shell script with `mounts` of its own. `$0` is the binary, and `$@` a run's arguments.
fn with_mounts(world: &World, mounts: &[&str], script: &str) -> Ran {
    let (run, mut command) = (world.run_command(), world.program("bwrap"));
    world.set("sandboxes", "provider", "host");
    command.args(["--dev-bind", "/", "/", "--die-with-parent"]).args(mounts);
    world.finish(command.args(["sh", "-c", script]).arg(run.get_program()).args(run.get_args()))
}

#[test]
fn a_call_whose_record_cannot_be_written_does_not_run() {
    for kind in ["tool.decided", "approval.requested", "approval.settled", "approval.used"] {
        let world = notifying();
        world.rule(json!({ "id": "confirm", "decision": "ask", "tools": ["notify"] }));
        let trigger = format!(
            "CREATE TRIGGER fail BEFORE INSERT ON records WHEN new.doc LIKE '%\"type\":\"{kind}\"%'
             BEGIN SELECT RAISE(ABORT, 'no room'); END"
        );
        database(&world).execute_batch(&trigger).unwrap();
        world.run(&["--yes"]).exits(1).says("store_unavailable");
        assert_eq!(world.read("notified"), "", "{kind}");
    }
}

#[test]
fn a_disk_that_fills_stops_the_run_and_nothing_is_unrecorded() {
    let fill = Reply::shell("cat /dev/zero > big");
    let world = World::new([fill, Reply::call("notify", json!({})), done()]);
    offer_notify(&world);
    world.set("tools", "require_undo", false);
    world.write("small/.keep", "");
    let script = r#"cp -r ../glas/catalog ../small; export GLAS_HOME=$PWD/../small
        "$0" "$@"; echo "exit $?"; rm ../small/sessions/*/files/big; "$0" audit last --json"#;
    let ran = with_mounts(&world, &["--size", "4000000", "--tmpfs", &world.arg("small")], script);
    let ran = ran.ok().says("exit 1").says("cat /dev/zero").says("run.finished");
    assert_has(&ran.stderr, "free some");
    assert_eq!(world.read("notified"), "");
}

#[test]
fn an_unusable_store_is_named_with_its_cause() {
    let world = notifying();
    let (folder, file) = (world.arg("glas"), world.arg("glas/store.db"));
    for path in [&folder, &file] {
        with_mounts(&world, &["--ro-bind", path, path], r#""$0" "$@""#).exits(1).says("writable");
        let _ = ["-wal", "-shm"].map(|end| std::fs::remove_file(format!("{file}{end}")));
    }
    let holder = database(&world);
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.run(&[]).exits(1).says("is locked by another program");
    holder.execute_batch("PRAGMA user_version = 9999; COMMIT").unwrap();
    drop(holder);
    world.run(&[]).exits(1).says("written by a newer glas-harness");
    world.write("glas/store.db", "not a database ".repeat(100));
    world.run(&[]).exits(1).says("is damaged");
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_tampered_store_is_neither_shown_nor_signed() {
    for (sql, command, cause) in [
        ("UPDATE records SET doc = replace(doc, 'touch a', 'touch b')", "audit", "was changed"),
        ("DELETE FROM records WHERE seq = 3", "audit", "record 3 is missing"),
        ("DELETE FROM records WHERE seq > 3", "audit", "that the evidence seals"),
        ("UPDATE blobs SET bytes = x'00'", "diff --sealed", "not the one in its evidence"),
    ] {
        let world = running(&["touch a"]);
        world.run(&[]).ok();
        database(&world).execute_batch(sql).unwrap();
        world.glas(&command.split(' ').collect::<Vec<_>>()).exits(1).says(cause);
        if command == "audit" {
            world.glas(&["export", "last", "--output", "run.json"]).exits(1).says(cause);
            world.glas(&["apply", "last"]).exits(1).says(cause);
            assert!(!world.path("cwd/run.json").exists() && !world.path("repo/a").exists());
        }
    }
}
