//! The conformance suite for tool backends, on the workspace tools.

use glas_testkit::tool::Subject;
use serde_json::json;

glas_testkit::tool_tests!(Subject::new(
    "workspace",
    [
        ("read_file", json!({ "path": "README.md" })),
        ("write_file", json!({ "path": "a/new.txt", "content": "one\n" })),
        ("search_replace", json!({ "path": "a/new.txt", "old": "one", "new": "two" })),
        ("grep", json!({ "pattern": "safe|two", "path": "a" })),
        ("list_dir", json!({ "path": "a" })),
        ("run_terminal_cmd", json!({ "command": "cp README.md copy" })),
    ],
    glas_testkit::open!()
));
