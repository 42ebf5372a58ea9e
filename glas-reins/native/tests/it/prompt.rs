//! What the model is told.

use crate::context::{says, script, user};

#[tokio::test]
async fn the_system_prompt_has_its_parts_in_order_and_only_offered_tools() {
    let mut script = script([says("Done.")]);
    script.task.instructions = vec!["First rule.".into(), "Second rule.".into()];
    script.task.setup.instructions = vec!["Use tabs.\nAlways.".into()];
    let system = script.run().await.1.system;
    let parts = [
        "read_file",
        "denial is final",
        "/project",
        "No network.",
        "First",
        "Second",
        "\n\nUse tabs.\nAlways.",
    ];
    assert!(parts.map(|part| system.find(part).expect(part)).is_sorted());
    for absent in ["grep", "write_file", "search_replace", "run_terminal_cmd"] {
        assert!(!system.contains(absent), "{absent}");
    }
}

#[tokio::test]
async fn a_title_is_sent_only_when_it_adds_something() {
    for (title, description, expected) in [
        ("Fix it", "Fix it", "Fix it"),
        ("Fix the pa…", " Fix  the parser\nnow", " Fix  the parser\nnow"),
        ("Parser", "Fix it", "Parser\n\nFix it"),
    ] {
        let mut script = script([says("Done.")]);
        (script.task.title, script.task.description) = (title.into(), description.into());
        assert_eq!(script.run().await.1.messages, [user(expected)]);
    }
}
