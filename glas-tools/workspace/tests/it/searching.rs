//! `grep`.

use serde_json::json;

use crate::fixture::Fixture;

#[tokio::test]
async fn it_skips_ignored_binary_and_withheld_files() {
    let ws = Fixture::new().await;
    ws.put(".gitignore", "built\n");
    ws.put("binary", "hit\0");
    for path in ["built/a", "secret", "src/a.rs"] {
        ws.put(path, "\u{feff}hit\r\n");
    }
    let found = ws.ok("grep", json!({ "pattern": "^hit$" })).await;
    assert_eq!(found, "src/a.rs:1:hit\n[Files left out because policy withholds them: 1.]");
}

#[tokio::test]
async fn options_narrow_and_widen_the_search() {
    let ws = Fixture::new().await;
    ws.put("src/a.rs", "1\n2\nHit\n4\n5\nHit\n7\n8\n9\nHit\n");
    ws.put("src/b.py", "hit\n");
    for arguments in [
        json!({ "pattern": "HIT", "ignore_case": true, "glob": "*.{py,js}" }),
        json!({ "pattern": "(?i)hit", "path": "src", "glob": "./b.*" }),
        json!({ "pattern": "hit", "path": "src/b.py", "glob": null, "context": null }),
    ] {
        assert_eq!(ws.ok("grep", arguments).await, "src/b.py:1:hit\n");
    }
    let around = ws.ok("grep", json!({ "pattern": "Hit", "context": 1 })).await;
    assert_eq!(
        around.replace("src/a.rs", ""),
        "-2-2\n:3:Hit\n-4-4\n-5-5\n:6:Hit\n-7-7\n--\n-9-9\n:10:Hit\n"
    );
    assert_eq!(ws.ok("grep", json!({ "pattern": "z" })).await, "[No matches. Files searched: 2.]");
}

#[tokio::test]
async fn it_has_the_options_that_outside_agents_search_with() {
    let ws = Fixture::new().await;
    ws.put("a.rs", "1\nhit\n3\n4\nhit\n");
    ws.put("my docs/b.py", "hit\n");
    for (mut arguments, expected) in [
        (json!({ "output": "files" }), "a.rs\nmy docs/b.py\n"),
        (json!({ "output": "count" }), "a.rs:2\nmy docs/b.py:1\n"),
        (json!({ "output": "files", "file_type": "py" }), "my docs/b.py\n"),
        (json!({ "output": "files", "glob": "!*.rs" }), "my docs/b.py\n"),
        (json!({ "output": "files", "glob": "!my*/" }), "a.rs\n"),
        (json!({ "output": "files", "glob": "my docs/*" }), "my docs/b.py\n"),
        (json!({ "path": "a.rs", "after": 1 }), "a.rs:2:hit\na.rs-3-3\n--\na.rs:5:hit\n"),
        (
            json!({ "path": "a.rs", "context": 1, "after": 0 }),
            "a.rs-1-1\na.rs:2:hit\n--\na.rs-4-4\na.rs:5:hit\n",
        ),
        (
            json!({ "offset": 1, "limit": 1 }),
            "a.rs:5:hit\n[3 lines in all. Continue with offset 2.]",
        ),
        (json!({ "offset": 3 }), "[The offset is past the end: there are 3 lines.]"),
    ] {
        arguments["pattern"] = "hit".into();
        assert_eq!(ws.ok("grep", arguments.clone()).await, expected, "{arguments}");
    }
    for (name, value, said) in [
        ("glob", "*.rs,*.py", "in braces"),
        ("glob", "!*.rs !*.py", "in braces"),
        ("file_type", "rusty", "file type"),
    ] {
        assert!(ws.fails("grep", json!({ "pattern": "hit", name: value })).await.contains(said));
    }
}

#[tokio::test]
async fn long_lines_and_floods_are_cut() {
    let ws = Fixture::new().await;
    ws.put("long", format!("{0}needle{0}", "語".repeat(5000)));
    ws.put("many", "hay\n".repeat(9000));
    let line = ws.ok("grep", json!({ "pattern": "needle" })).await;
    assert!(line.contains("語needle語") && line.len() < 500);
    let flood = ws.ok("grep", json!({ "pattern": "hay" })).await;
    assert!(flood.contains("many:9000:hay\n[9000 matches in all."));
}

#[tokio::test]
async fn a_bad_pattern_or_glob_is_explained() {
    let ws = Fixture::new().await;
    for pattern in ["f(", "(a{1000}){1000}", &"a".repeat(5000)] {
        assert!(ws.fails("grep", json!({ "pattern": pattern })).await.contains("`pattern`"));
    }
    for glob in ["[", &format!("{}a{}", "{a,".repeat(60), "}".repeat(59))] {
        assert!(ws.fails("grep", json!({ "pattern": "a", "glob": glob })).await.contains("`glob`"));
    }
}
