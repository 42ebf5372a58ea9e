//! A key reaches the model's server, and nothing else.

use glas_testbed::{SECRET, World};
use glas_testkit::Reply;
use serde_json::json;

use super::{done, files, results};

#[test]
fn a_key_from_any_source_is_in_no_sandbox_store_or_output() {
    for source in [
        json!({ "env": "TEST_MODEL_KEY" }),
        json!({ "file": "~/key" }),
        json!({ "command": ["cat", "~/key"] }),
    ] {
        // Reversed, so that masking cannot hide a leak from this test.
        let look = Reply::shell("(env; cat ~/key; echo) 2>&1 | rev");
        let echo = Reply::status(401, format!(r#"{{"error":{{"message":"bad key {SECRET}"}}}}"#));
        let world = World::new([look, echo]);
        world.write("home/key", format!("\u{feff}{SECRET}\r\n"));
        world.set("credentials", "source", source);
        let ran = world.run(&["--json", "--log", "trace"]).exits(1).says("bad key");

        let bearer = format!("Bearer {SECRET}");
        assert_eq!(world.model.requests()[0].header("authorization"), Some(&*bearer));
        let seen: String = results(&world)[0].chars().rev().collect();
        assert!(seen.contains("PATH=") && !seen.contains(SECRET), "{seen}");
        assert!(!ran.to_string().contains(SECRET), "{ran}");
        for (path, content) in files(&world.path("glas")) {
            assert!(!String::from_utf8_lossy(&content).contains(SECRET), "{}", path.display());
        }
    }
}

#[test]
fn a_key_that_lies_in_the_repo_is_masked_for_the_model() {
    let world = World::new([Reply::call("read_file", json!({ "path": "notes" })), done()]);
    world.write("repo/notes", format!("key: {SECRET}"));
    world.run(&[]).ok();
    assert_eq!(results(&world), ["1→key: [glas:masked:credential.test]\n"]);
}
