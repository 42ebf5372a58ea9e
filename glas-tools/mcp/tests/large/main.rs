//! The reference server, `server-everything`.
#![cfg(test)]

#[path = "../it/support.rs"]
mod support;

use std::path::PathBuf;

use glas_sandbox_bwrap::Bwrap;
use glas_testkit::sandbox::SandboxFixture;
use serde_json::{Value, json};

use self::support::{calling, hears, node, offer};

fn installed() -> PathBuf {
    glas_testbed::installed("mcp/node_modules/.bin/mcp-server-everything")
}

fn try_everything(config: Value) {
    let world = calling(&[
        ("get-sum", json!({ "a": 2, "b": 3 })),
        ("get-tiny-image", json!({})),
        ("get-structured-content", json!({ "location": "Chicago" })),
        ("get-resource-reference", json!({})),
        ("get-resource-reference", json!({ "resourceId": -1 })),
        ("get-resource-links", json!({ "count": 1 })),
        ("get-env", json!({})),
    ]);
    offer(&world, config);
    world.set("profiles", "model.vision", true);
    let expected =
        ["is 5", "[Image 1]", "humidity", "[Resource demo:", "Invalid", "[Link to", "PATH"];
    hears(&world, &expected);
    assert!(world.model.requests()[2].body().to_string().contains("data:image/png;base64,"));
    assert_eq!(world.evidence("last").tool_calls.unwrap().failed, 1);
}

#[test]
fn the_reference_server_works_in_the_sandbox() {
    try_everything(json!({ "command": [installed()] }));
}

/// The server listens on every address, so it gets a sandbox, and a port is forwarded into that.
#[tokio::test(flavor = "multi_thread")]
async fn the_reference_server_works_over_http() {
    let (mut fixture, program) = (SandboxFixture::default(), installed());
    fixture.request.read_only = vec![program.ancestors().nth(2).unwrap().into(), node()];
    let sandbox =
        fixture.open(&Bwrap::new(serde_json::from_value(json!({})).unwrap()).unwrap()).await;
    let argv = [node(), program, "streamableHttp".into()].map(|word| word.display().to_string());
    let _server = sandbox.spawn(glas_core::workspace::Command::new(argv)).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut outside, _)) = listener.accept().await {
            let mut inside = loop {
                match sandbox.connect(3001).await {
                    Ok(inside) => break inside,
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
                }
            };
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut outside, &mut inside).await },
            );
        }
    });
    try_everything(json!({ "url": url }));
}

#[test]
fn deferred_tools_are_found_and_judged_under_their_own_names() {
    let world = calling(&[
        ("search_tool", json!({ "query": "sum of two numbers" })),
        ("use_tool", json!({ "name": "s.get-sum", "arguments": { "a": 2, "b": 3 } })),
        ("use_tool", json!({ "name": "s.get-env", "arguments": {} })),
    ]);
    offer(&world, json!({ "command": [installed()] }));
    world.set("tools", "tools", json!(["search_tool", "use_tool", "s.*"]));
    world.rule(json!({ "id": "search", "decision": "allow", "tools": ["search_tool"] }));
    world.rule(json!({ "id": "no", "decision": "deny", "tools": ["s.get-env"], "reason": "No." }));
    hears(&world, &["s.get-sum", "is 5", "No."]);
    assert_eq!(world.model.requests()[0].tool_names(), ["search_tool", "use_tool"]);
}
