//! A yes to a host that outlasts its run: what it is bound to, and taking it back.

use glas_testbed::company::{Company, REGISTRY_HOST};
use glas_testbed::{PROFILE, World, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::json;

use super::asking::{asking, hello, pending, records, start_waiting};
use super::{assert_results, world};

/// A world whose model fetches from the registry in each run, and repeats the result.
fn fetching() -> (World, Company) {
    asking(World::with_model(ScriptedModel::answering(|request| {
        let last = request.body()["messages"].as_array().unwrap().last().unwrap().clone();
        match last["role"].as_str() {
            Some("tool") => Reply::text(request.tool_results().pop().unwrap()),
            _ => Reply::shell(hello()),
        }
    })))
}

/// Answers the next question with a yes that has `flag`, and gives its id.
fn grant(world: &World, flag: &str) -> String {
    let id = pending(world, 1)[0]["id"].as_str().unwrap().to_owned();
    world.glas(&["approve", &id, flag]).ok();
    id
}

/// Whether an unattended run with `flags` reaches the registry. Its evidence must say the same.
#[track_caller]
fn reaches(world: &World, company: &Company, flags: &[&str]) -> bool {
    let mut run = world.command(&["run", "--json", "Fetch"]);
    let evidence = world.finish(company.inside(&mut run).args(flags)).ok().evidence();
    let reached = evidence.summary.unwrap().contains("Hello");
    assert_eq!(evidence.granted_hosts.len(), usize::from(reached));
    reached
}

#[test]
fn a_yes_for_the_session_holds_in_that_session_alone() {
    let (world, company) = fetching();
    let running = start_waiting(&world, &company);
    grant(&world, "--for-session");
    running.wait().ok();
    let session = world.evidence("last").session_id.unwrap();
    assert!(reaches(&world, &company, &["--session", &session]));
    assert!(!reaches(&world, &company, &["-p", PROFILE, "--repo", &world.arg("repo")]));
    world.glas(&["hosts"]).ok().says(REGISTRY_HOST).says("session");
    world.glas(&["sessions", "end", &session]).ok();
    world.glas(&["hosts"]).ok().says("No host is granted");
}

#[test]
fn a_yes_for_the_repo_binds_the_actor_and_the_repo_and_outlasts_its_session() {
    let (world, company) = fetching();
    let running = start_waiting(&world, &company);
    let id = grant(&world, "--for-repo");
    running.wait().ok().says("approved for the repo");
    world.glas(&["gc", "--older-than", "0s", "--journals", "--yes"]).ok();
    world.glas(&["show", "last"]).exits(2);

    world.write("other/README.md", "");
    let (repo, other) = (world.arg("repo"), world.arg("other"));
    let same = ["-p", PROFILE, "--repo", &repo];
    assert!(reaches(&world, &company, &same));
    assert!(
        world.model.requests().pop().unwrap().mentions(&format!("reaches only {REGISTRY_HOST}"))
    );
    world.glas(&["show", "last"]).ok().says("granted for the repo").says(&id);
    world.glas(&["export", "last", "--output", "bundle.json"]).ok();
    assert!(!reaches(&world, &company, &["-p", PROFILE, "--repo", &other]));
    assert!(!reaches(&world, &company, &[&same[..], &["--actor", "atm:nightly"]].concat()));

    world.set("sandboxes", "config.unlisted_hosts", "deny");
    assert!(!reaches(&world, &company, &same));
    world.set("sandboxes", "config.unlisted_hosts", "ask");
    world.rule(json!({ "id": "offline", "decision": "deny", "effects": ["network"] }));
    assert!(!reaches(&world, &company, &same));
    world.edit("tools", |tools| drop(tools["rules"].as_array_mut().unwrap().pop()));

    world.glas(&["hosts", "revoke", "corp.invalid"]).exits(2).says("no grant");
    world.glas(&["hosts", "revoke", "Registry.corp.invalid"]).ok().says(&id);
    assert!(!reaches(&world, &company, &same));
}

#[test]
fn taking_a_yes_back_cuts_its_tunnels_and_asks_anew() {
    let hold = format!(
        "exec 3<>/dev/tcp/127.0.0.1/${{https_proxy##*:}}; \
         printf 'CONNECT {REGISTRY_HOST} HTTP/1.1\\r\\n\\r\\n' >&3; cat <&3; echo Cut"
    );
    let other_port = "curl -s http://registry.corp.invalid/hello".to_owned();
    let (world, company) = asking(world(&[], &[other_port, "bash hold.sh".into(), hello()]));
    world.write("repo/hold.sh", hold);
    let running = start_waiting(&world, &company);
    grant(&world, "--for-repo");
    let id = grant(&world, "--for-repo");
    wait_for("the tunnel", || company.proxied().pop().filter(|line| line.starts_with("CONNECT")));
    world.glas(&["hosts", "revoke", &id]).ok();
    let again = pending(&world, 1).remove(0);
    world.glas(&["deny", again["id"].as_str().unwrap()]).ok();
    running.wait().ok();
    assert_results(&world, &["Hello", "Cut", "403"]);
    assert_eq!(records(&world, "network.revoked")[0]["approval_id"], id);
}

#[test]
fn only_a_host_of_a_run_with_a_repo_can_be_granted_for_the_repo() {
    let (world, company) = fetching();
    world.rule(json!({ "id": "look", "decision": "ask", "effects": ["execute"] }));
    let mut run = world.command(&["run", "-p", PROFILE, "--approvals", "wait", "Fetch"]);
    let running = world.spawn(company.inside(&mut run));
    for rule in ["look", "glas.unlisted-host"] {
        let asked = pending(&world, 1).remove(0);
        assert_eq!(asked["rule"], rule);
        let id = asked["id"].as_str().unwrap();
        world.glas(&["approve", id, "--for-repo"]).exits(2).says("only a host can be approved");
        world.glas(&["approve", id]).ok();
    }
    running.wait().ok().says("Hello");
}
