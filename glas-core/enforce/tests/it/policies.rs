//! Stacked policies: a subagent can do and see no more than any run above it.

use glas_core::approval::ApprovalMode;
use glas_core::journal::{CallStatus, ToolDecided, ToolFinished};
use glas_core::outside::MappedCall;
use glas_core::plan::{Decision, Part};
use glas_enforce::PolicyStack;
use glas_policy::PlannedCall;
use serde_json::{Value, json};

use crate::support::{TestSession, actor, allowing, call, stack, write};

fn on_guarded(id: &str, decision: &str) -> Value {
    allowing(&json!([{ "id": id, "decision": decision, "paths": ["guarded"] }]))
}

#[tokio::test]
async fn the_strictest_policy_decides_and_the_own_one_is_named_among_equals() {
    for (above, own, rule, runs) in [
        ("allow", "allow", "own", true),
        ("ask", "allow", "above", false),
        ("deny", "allow", "above", false),
        ("allow", "ask", "own", false),
        ("deny", "ask", "above", false),
        ("ask", "deny", "own", false),
        ("deny", "deny", "own", false),
    ] {
        let session = TestSession::new().await;
        let parent = session.run(&on_guarded("above", above), ApprovalMode::Deny).await;
        let child =
            session.start(stack(&on_guarded("own", own)), ApprovalMode::Deny, Some(&parent)).await;
        child.call(&write("guarded")).await;
        assert_eq!(child.bodies::<ToolDecided>().await[0].rule, rule, "{above} above {own}");
        assert_eq!(session.read("guarded").unwrap() == "new", runs, "{above} above {own}");
    }
}

#[tokio::test]
async fn a_file_that_any_policy_withholds_is_kept_out_of_the_instructions() {
    let no_file_tools = json!({ "tools": ["run_terminal_cmd"], "default": "deny", "rules": [] });
    let by_default = json!({ "tools": ["read_file"], "default": "deny", "rules": [] });
    let open = allowing(&json!([]));
    for (above, own, shown) in [
        (&open, &no_file_tools, true),
        (&no_file_tools, &by_default, true),
        (&on_guarded("above", "deny"), &open, false),
        (&on_guarded("above", "deny"), &no_file_tools, false),
        (&on_guarded("above", "deny"), &by_default, false),
        (&on_guarded("above", "ask"), &by_default, false),
        (&no_file_tools, &on_guarded("own", "ask"), false),
    ] {
        let session = TestSession::new().await;
        std::os::unix::fs::symlink("guarded", session.path("AGENTS.md")).unwrap();
        let parent = session.run(above, ApprovalMode::Deny).await;
        let child = session.start(stack(own), ApprovalMode::Deny, Some(&parent)).await;
        for path in ["guarded", "AGENTS.md"] {
            assert_eq!(child.project_file(path).await.is_some(), shown, "{above} above {own}");
        }
        assert_eq!(child.notices().await.is_empty(), shown);
        assert_eq!(child.project_file("open").await.unwrap(), "old");
    }
}

#[tokio::test]
async fn approving_a_search_lifts_only_the_rules_that_asked_about_it() {
    let asks = |id: &str| allowing(&json!([{ "id": id, "decision": "ask", "tools": ["grep"] }]));
    for (above, own, shown) in [
        (asks("above"), asks("own"), "guarded open"),
        (on_guarded("above", "ask"), asks("own"), "open"),
        (on_guarded("same", "ask"), asks("same"), "open"),
        (asks("above"), on_guarded("own", "deny"), "open"),
        (on_guarded("above", "ask"), allowing(&json!([])), "open"),
    ] {
        let session = TestSession::new().await;
        let parent = session.run(&above, ApprovalMode::Yes).await;
        let child = session.start(stack(&own), ApprovalMode::Yes, Some(&parent)).await;
        let result = child.call(&call("grep", json!({ "path": "." }))).await;
        assert_eq!(result.text, shown, "{above} above {own}");
    }
}

#[tokio::test]
async fn a_search_that_glas_cannot_do_for_an_agent_fails_and_is_no_denial() {
    let session = TestSession::new().await;
    let run = session.run(&on_guarded("own", "deny"), ApprovalMode::Deny).await;
    for (arguments, told, status) in [
        (json!({ "path": "." }), "open", CallStatus::Ok),
        (
            json!({ "path": ".", "multiline": true }),
            "'multiline' was unexpected",
            CallStatus::Error,
        ),
    ] {
        let mapped = MappedCall::new("grep", arguments, vec![Part::read(".")]);
        let result =
            run.pipeline.call_for_agent(&call("Grep", json!({})), mapped, "agent").await.unwrap();
        assert!(result.text.contains(told) && !result.text.contains("guarded"), "{result:?}");
        assert_eq!(run.bodies::<ToolFinished>().await.pop().unwrap().status, status);
    }
}

fn random_policy(random: &mut fastrand::Rng) -> PolicyStack {
    let mut pick = |choices: &[&'static str]| *random.choice(choices).unwrap();
    let rules: Vec<_> = (0..3)
        .map(|number| {
            json!({
                "id": format!("rule-{number}"),
                "decision": pick(&["allow", "allow", "ask", "deny"]),
                "effects": [pick(&["read", "write"])],
                "paths": [pick(&["a", "b", "**"])],
            })
        })
        .collect();
    let tools = [pick(&["read_file", "write_file"])];
    let profile = json!({ "tools": tools, "default": pick(&["ask", "deny"]), "rules": rules });
    stack(&profile).read_only(random.u8(..8) == 0)
}

#[test]
fn a_stack_is_exactly_as_strict_as_its_strictest_policy() {
    let (mut random, actor) = (fastrand::Rng::with_seed(15), &actor());
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..300 {
        let policies: Vec<_> =
            (0..random.usize(1..4)).map(|_| random_policy(&mut random)).collect();
        let all = policies.iter().fold(policies[0].clone(), PolicyStack::within);
        for (tool, part) in [("read_file", Part::read("a")), ("write_file", Part::write("a"))] {
            let call =
                PlannedCall { tool, arguments: &json!({}), actor, parts: &[part], undoable: true };
            let decide = |policies: &PolicyStack| policies.decide(&call).ruling.decision;
            assert_eq!(Some(decide(&all)), policies.iter().map(decide).max());
            seen.insert(decide(&all));
        }
        let on_change =
            |policies: &PolicyStack| Some(policies.decide_change("a", actor, None)?.decision);
        assert_eq!(on_change(&all), policies.iter().filter_map(on_change).max());
        assert_eq!(all.withholds("a", actor), policies.iter().any(|one| one.withholds("a", actor)));
    }
    assert_eq!(seen, [Decision::Allow, Decision::Ask, Decision::Deny].into());
}

#[test]
fn each_policy_judges_an_unclear_part_by_its_own_setting() {
    let policy = |unclear: &str| {
        let rules = [json!({ "id": "work", "decision": "allow", "effects": ["execute"] })];
        stack(&json!({ "tools": ["sh"], "default": "deny", "unclear": unclear, "rules": rules }))
    };
    let (arguments, actor, parts) = (&json!({}), &actor(), &glas_policy::plan_shell("$PY -V"));
    let call = PlannedCall { tool: "sh", arguments, actor, parts, undoable: true };
    for (own, above, expected) in [
        ("effects", "effects", Decision::Allow),
        ("effects", "default", Decision::Deny),
        ("default", "effects", Decision::Deny),
    ] {
        let decision = policy(own).within(&policy(above)).decide(&call).ruling.decision;
        assert_eq!(decision, expected, "{above} above {own}");
    }
}
