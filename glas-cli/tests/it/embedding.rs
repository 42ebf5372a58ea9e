//! A Rust program with a gateway inside, and tools of its own.

#[path = "../../examples/shop/main.rs"]
mod shop;

use glas_cli::Cli;
use glas_core::actor::Caller;
use glas_core::harness::RunOptions;
use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error};
use glas_testbed::{PROFILE, World};
use glas_testkit::Reply;
use serde_json::json;

fn without_key(world: &World) {
    world.edit("routes", |route| drop(route.as_object_mut().unwrap().remove("credential")));
    world.set("profiles", "credential_routes", json!([]));
}

/// The example finds its folders in the environment, so this test starts itself again to be it.
#[test]
fn the_example_runs() {
    const AS_THE_EXAMPLE: &str = "RUN_THE_SHOP";
    if std::env::var_os(AS_THE_EXAMPLE).is_some() {
        return shop::main().unwrap();
    }
    let call = |tool, item| Reply::call(tool, json!({ "item": item }));
    let calls = [call("stock", "tea"), call("order", "gold"), call("order", "tea")];
    let world = World::new(calls.into_iter().chain([Reply::text("Tea is on its way.")]));
    without_key(&world);
    world.set("routes", "id", "route.shop").set("profiles", "model.route", "route.shop");

    let mut example = world.program(std::env::current_exe().unwrap().to_str().unwrap());
    example.args(["--exact", "embedding::the_example_runs"]).env(AS_THE_EXAMPLE, "1");
    world.finish(&mut example).ok().says("Tea is on its way.");

    let last = world.model.requests().pop().unwrap();
    assert_eq!(last.tool_names(), ["stock", "order"]);
    let results = last.tool_results();
    assert_eq!([&results[0], &results[2]], ["0", "It comes on Monday."]);
    let calls = world.evidence("last").tool_calls.unwrap();
    assert_eq!((calls.allowed, calls.denied, calls.approved), (1, 1, 1));
}

#[tokio::test]
async fn bad_arguments_an_error_and_an_unanswered_call_are_told_to_the_model() {
    let world = World::new([
        Reply::call("broken", json!({ "n": "one" })),
        Reply::call("broken", json!({ "n": 1 })),
        Reply::call("ignored", json!({})),
        Reply::text("Done."),
    ]);
    without_key(&world);
    world.set("tools", "tools", json!(["broken", "ignored"])).set("tools", "require_undo", false);
    world.rule(json!({ "id": "own", "decision": "allow", "tools": ["broken", "ignored"] }));
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    let cli = Cli::new().home(world.path("glas")).caller_tool("ignored", "Waits.", schema.clone());
    let cli = cli.tool("broken", "Fails.", schema, async |arguments| {
        Err(Error::new(Code::TOOL_FAILED, format!("no shelf {}", arguments["n"])))
    });

    let glas = cli.open().await.unwrap();
    let request = ExecutionRequest {
        harness_profile_ref: Some(PROFILE.into()),
        title: "Try".into(),
        description: "Try them".into(),
        ..ExecutionRequest::default()
    };
    let caller = Caller::operator("atm:shop".parse().unwrap(), "test");
    let started = glas.harness().start(&caller, request, RunOptions::default()).await.unwrap();
    let evidence = started.finished().await.unwrap();
    glas.close().await;

    assert_eq!(evidence.error, None);
    let calls = evidence.tool_calls.unwrap();
    assert_eq!((calls.denied, calls.invalid, calls.failed), (0, Some(1), 2));
    let results = world.model.requests().pop().unwrap().tool_results();
    assert!(!results[0].contains("no shelf") && results[1].contains("no shelf 1"), "{results:?}");
}
