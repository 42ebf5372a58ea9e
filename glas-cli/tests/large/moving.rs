//! `store` and `store migrate`.

use glas_counterparts::postgres::Postgres;
use glas_testbed::{World, wait_for};
use glas_testkit::Reply;

#[test]
fn a_sqlite_store_moves_across_and_still_verifies() {
    let done = || Reply::text("Done.");
    let edit = || Reply::shell("echo new > notes");
    let world =
        World::new([edit(), done(), edit(), Reply::hang(), Reply::shell("cat notes"), done()]);
    let first = world.run(&["--json"]).ok().evidence();
    world.write("cwd/key.pem", world.glas(&["key"]).ok().stdout);
    world.glas(&["export", &first.run_id, "--with-transcript", "--output", "before.json"]).ok();
    let token = world.token(&["--operator"]);
    world.glas(&["store"]).ok().says("store.db");
    world.glas(&["store", "migrate"]).exits(2).says("store.url");
    let busy = world.spawn(&mut world.run_command());
    wait_for("the second run", || (world.model.requests().len() == 4).then_some(()));

    let database = Postgres::start();
    world.share(&database, 60);
    world.glas(&["store", "migrate"]).exits(1).says("is in use");
    drop(busy);
    for _ in 0..2 {
        assert_eq!(world.glas(&["store", "migrate", "--json"]).ok().json()["runs"], 2);
    }
    let shown = world.glas(&["store"]).ok().says("postgres://127.0.0.1");
    assert!(!shown.stdout.contains(Postgres::PASSWORD));
    let copies = "SELECT count(DISTINCT digest), count(*) FROM blobs JOIN blob_uses USING (digest) WHERE bytes = 'new\n'";
    assert_eq!(database.sql(copies), "1|2");

    world.glas(&["export", &first.run_id, "--with-transcript", "--output", "after.json"]).ok();
    assert_eq!(world.read("cwd/after.json"), world.read("cwd/before.json"));
    world.glas(&["verify", "after.json", "--key", "key.pem"]).ok();
    let server = world.replica("other");
    let api = server.client(&token);
    let next =
        api.finished(&api.start(&glas_testbed::fleet::go_on(first.session_id.as_ref().unwrap())));
    assert_eq!(world.model.requests()[5].tool_results()[1].trim(), "new");
    world.glas(&["apply", &next.run_id]).ok();
    assert_eq!(world.read("repo/notes"), "new\n");
}
