//! Hermes Agent.

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::json;

use super::support::Imported;
use super::{done, mcp_server};

#[test]
fn a_whole_set_up_runs_as_its_report_says() {
    let world = World::new([
        Reply::shell("echo made > new.txt")
            .and_call("skill", json!({ "name": "notes" }))
            .and_call("memory_get", json!({ "name": "MEMORY" }))
            .and_call("demo__echo", json!({ "message": "from the server" })),
        done(),
    ]);
    let write = |name: &str, content: &str| world.write(&format!("home/.hermes/{name}"), content);
    let settings = format!(
        "---\n# Mine\nmodel:\n  default: small\n  provider: custom:lab\n  context_length: 64000\n\
         custom_providers:\n- {{ name: Lab, base_url: '{}', api_key: '${{LAB_API_KEY}}' }}\n\
         terminal: {{ backend: docker, docker_mount_cwd_to_workspace: yes, sudo_password: made-up-sudo }}\n\
         approvals:\n  mode: off\ntoolsets: [all]\nagent: {{ max_turns: 40, reasoning_effort: high }}\n\
         platform_toolsets:\n  telegram: [file, browser]\n\
         mcp_servers:\n  demo: {{ command: '{}', tools: {{ include: [echo] }} }}\n",
        world.model.base_url(),
        mcp_server()
    );
    write("config.yaml", &format!("\u{feff}{}", settings.replace('\n', "\r\n")));
    write(
        ".env",
        "LAB_API_KEY=made-up-lab\r\nTELEGRAM_BOT_TOKEN=\"1:made-up\"\r\nTELEGRAM_ALLOWED_USERS=1, 2\r\n",
    );
    write("SOUL.md", "Be brief.");
    write("memories/USER.md", "Ann sails.");
    write("memories/MEMORY.md", "The boat is blue.");
    write(
        "skills/writing/notes/SKILL.md",
        "---\ndescription: To note.\n---\nUse made-up-lab to write.",
    );
    write(
        "cron/jobs.json",
        r#"{ "jobs": [{ "prompt": "Look", "schedule": { "minutes": 120 } }] }"#,
    );

    let imported = Imported::of(world, "hermes");
    insta::assert_snapshot!(
        imported
            .file("REPORT.md")
            .replace(&imported.world.arg(""), "[ROOT]")
            .replace(glas_testbed::binary(), "[GLAS]")
    );
    assert_eq!(
        imported.tools("main.telegram"),
        "grep list_dir read_file search_replace write_file"
    );
    assert!(
        imported
            .file("channels.toml")
            .contains("approvers = [\"1\", \"2\"]\ndirect = \"allowlist\"")
    );

    imported.follow(imported.step("memory add"), &[]).ok();
    let run = imported
        .step("chat")
        .replace(" chat ", " run --json Work ")
        .replace("--repo .", "--repo ../repo");
    let evidence = imported.follow(&run, &[("LAB_API_KEY", "the-real-key")]).ok().evidence();
    assert!(evidence.sandbox.unwrap().isolated);
    let request = imported.world.model.requests().pop().unwrap();
    assert!(request.system().contains("Be brief.") && request.system().contains("Ann sails."));
    for (result, words) in request.tool_results()[1..].iter().zip([
        "[secret removed] to write",
        "blue",
        "from the server",
    ]) {
        assert!(result.contains(words), "{result}");
    }
    imported.world.glas(&["diff", "last"]).says("+made");
}
