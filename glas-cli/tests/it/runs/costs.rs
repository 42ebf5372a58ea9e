//! A provider's own figure, in the records, the evidence and the limit.

use glas_testbed::World;
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

use super::{done, write_file};

fn wasted(cost: f64) -> Reply {
    let error = json!({ "type": "overloaded_error", "message": "Overloaded" });
    let failed = json!({ "error": error, "usage": { "prompt_tokens": 10, "cost": cost } });
    Reply::raw(format!("data: {failed}\n\n"))
}

fn priced(cost: f64) -> Reply {
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "cost": cost });
    let choices = json!([{ "message": { "content": "Done." }, "finish_reason": "stop" }]);
    Reply::status(200, json!({ "choices": choices, "usage": usage }).to_string())
}

#[test]
fn each_record_says_whose_figure_it_has() {
    let world = World::new([wasted(0.5), write_file("a", "").usage(125_000, 0), priced(0.25)]);
    world.set("profiles", "model.prices", json!({ "input": 1, "output": 2 }));
    assert_eq!(world.run(&["--json"]).ok().json()["usage"]["cost_usd"], 0.875);
    let bundle = world.arg("bundle.json");
    world.glas(&["export", "last", "--output", &bundle]).ok();
    let bundle: Value = serde_json::from_str(&world.read("bundle.json")).unwrap();
    let records = bundle["records"].as_array().unwrap().iter();
    let costs: Vec<_> = records
        .filter_map(|it| Some((it["cost_usd"].as_f64()?, it["cost_from_provider"] == true)))
        .collect();
    assert_eq!(costs, [(0.5, true), (0.125, false), (0.25, true)]);
}

#[test]
fn it_needs_no_prices_and_without_either_the_cost_is_unknown() {
    let world = World::new([priced(0.25), done()]);
    assert_eq!(world.run(&["--json"]).ok().json()["usage"]["cost_usd"], 0.25);
    assert_eq!(world.run(&["--json"]).ok().json()["usage"]["cost_usd"], Value::Null);
}

#[test]
fn it_counts_against_the_limit() {
    let world = World::with_model(ScriptedModel::answering(|_| wasted(2.0)));
    world.set("profiles", "model.prices", json!({ "input": 1, "output": 2 }));
    world.set("profiles", "limits.max_cost_usd", 1).run(&[]).exits(1).says("max_cost_usd");
    assert_eq!(world.model.requests().len(), 1);
}
