//! A call that writes a file, and the rule that makes it wait for an approval.

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::json;

pub(crate) fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({ "path": path, "content": "new\n" }))
}

pub(crate) fn ask_before_writes(world: &World) {
    world.rule(json!({ "id": "writes", "decision": "ask", "effects": ["write"] }));
}
