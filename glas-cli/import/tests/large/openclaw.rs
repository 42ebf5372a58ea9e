//! OpenClaw.

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::json;

use super::support::Imported;
use super::{done, mcp_server};

#[test]
fn a_whole_set_up_runs_as_its_report_says() {
    let world = World::new([
        Reply::shell("cat README.md > copy")
            .and_call("skill", json!({ "name": "tidy" }))
            .and_call("memory_search", json!({ "query": "boat" }))
            .and_call("demo__echo", json!({ "message": "from the server" }))
            .and_call("demo__get-env", json!({})),
        done(),
        done(),
    ]);
    let write = |name: &str, content: &str| world.write(&format!("home/.openclaw/{name}"), content);
    let settings = r#"// Mine
    {
      env: { SPARE_API_KEY: "made-up-spare" },
      models: { $include: "parts/models.json5" },
      agents: {
        defaults: {
          model: { primary: "Quick", fallbacks: ["openai/gpt"] },
          models: { "lab/small": { alias: "quick" } },
          sandbox: { mode: "ALL", workspaceAccess: "rw", docker: { image: "mine", }, },
          skills: ["tidy"],
        },
      },
      tools: { $include: ["parts/tools.json5"], deny: ["web_*"], sandbox: { tools: { allow: ["*"] } } },
      mcp: { servers: { demo: { command: "${SERVER}", env: { DEMO: "made-up-demo", NODE_ENV: "test" } } } },
      gateway: { port: 1, auth: { token: "made-up-gateway" } },
    }"#;
    write("openclaw.json", &format!("\u{feff}{}", settings.replace('\n', "\r\n")));
    write("parts/tools.json5", "{ profile: 'coding', deny: ['*__GET-ENV'] }");
    let provider = json!({
        "baseUrl": "${LAB}", "api": "openai-completions", "apiKey": "made-up-lab",
        "headers": { "X-Title": "mine", "X-Other": "made-up-header" },
        "models": [{ "id": "small", "contextWindow": 64000, "cost": { "input": 1, "output": 2 } }],
    });
    write("parts/models.json5", &json!({ "providers": { "lab": provider } }).to_string());
    write(
        ".env",
        &format!("export LAB='{}'\nSERVER={} # mine\n", world.model.base_url(), mcp_server()),
    );
    write("workspace/README.md", "Hello\n");
    write("workspace/soul.md", "Be brief.\r\nMy key is made-up-spare.");
    write("workspace/MEMORY.md", &format!("{}The boat is blue.\n", "filler\n".repeat(6000)));
    for skill in ["tidy", "other"] {
        write(
            &format!("workspace/skills/{skill}/SKILL.md"),
            &format!("---\ndescription: To {skill}.\n---\nSweep."),
        );
        write(&format!("workspace/skills/{skill}/.env"), "made-up-hidden");
    }
    let job = json!({ "name": "Daily", "schedule": { "expr": "0 9 * * 1-5" }, "payload": { "message": "100% $(done)\nnow" } });
    write(
        "cron/jobs.json",
        &json!({ "jobs": [job, { "name": "Off", "enabled": false }] }).to_string(),
    );

    let imported = Imported::of(world, "openclaw");
    let left = imported.report["not_carried_over"].as_array().unwrap().iter();
    let left: Vec<_> =
        left.map(|left| left["key"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
    insta::assert_snapshot!(left.join("\n"));
    let variables =
        [("OPENCLAW_LAB_API_KEY", "the-real-key"), ("OPENCLAW_DEMO_DEMO", "another-secret")];
    assert!(
        imported.report["variables"]
            .as_object()
            .unwrap()
            .keys()
            .rev()
            .eq(variables.map(|(name, _)| name))
    );

    imported.follow(imported.step("memory add"), &[]).ok();
    let run = imported.step("chat").replace(" chat ", " run --json Work ");
    let evidence = imported.follow(&run, &variables).ok().evidence();
    assert!(evidence.sandbox.unwrap().isolated && evidence.usage.unwrap().cost_usd.is_some());
    let request = imported.world.model.requests().pop().unwrap();
    assert_eq!(
        [request.header("authorization"), request.header("x-title")],
        [Some("Bearer the-real-key"), Some("mine")]
    );
    let system = request.system();
    assert!(
        system.contains("Be brief.")
            && system.contains("To tidy.")
            && !system.contains("To other.")
    );
    for (result, words) in request.tool_results()[1..].iter().zip([
        "Sweep.",
        "blue",
        "from the server",
        "not-mcp-demo",
    ]) {
        assert!(result.contains(words), "{result}");
    }
    assert!(!request.tool_names().contains(&"web_fetch".into()));
    imported.world.glas(&["diff", "last"]).says("+Hello");

    let line = imported.report["schedules"][0]["line"].as_str().unwrap();
    imported.follow(line.strip_prefix("0 9 * * 1-5 ").unwrap(), &variables).ok();
    assert!(imported.world.model.requests()[2].user_messages()[0].ends_with("100% $(done)\nnow"));
    assert_eq!(imported.world.evidence("last").actor.to_string(), "atm:cron");
    assert!(imported.file("REPORT.md").contains(line));
}
