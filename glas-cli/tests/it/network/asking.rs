//! `unlisted_hosts: ask`: who is asked, how often, and what becomes of a question.

use glas_testbed::company::{Company, REGISTRY_HOST, REGISTRY_URL};
use glas_testbed::subagents::{PARENT, answer, assert_told, run_titled, scripted_agents, tasks};
use glas_testbed::{Running, World, wait_for};
use glas_testkit::Reply;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{MIRRORED, PROXIED, Server, assert_results, recorded, world};

pub(super) fn asking(world: World) -> (World, Company) {
    world.set("sandboxes", "config.unlisted_hosts", "ask");
    let company = Company::start(&world);
    (world, company)
}

pub(super) fn hello() -> String {
    format!("curl -sS {REGISTRY_URL}/hello")
}

pub(super) fn start_waiting(world: &World, company: &Company) -> Running {
    world.spawn(company.inside(&mut world.run_command()).args(["--approvals", "wait"]))
}

/// Waits until `count` approvals are pending.
pub(super) fn pending(world: &World, count: usize) -> Vec<Value> {
    wait_for("the approvals", || {
        let listed = world.glas(&["approvals", "--json"]).ok().json();
        listed.as_array().filter(|all| all.len() == count).cloned()
    })
}

/// The last run's records of one type.
pub(super) fn records(world: &World, kind: &str) -> Vec<Value> {
    let records = world.journal("last").into_iter().filter(|record| record.kind == kind);
    records.map(|record| json!(record)).collect()
}

#[test]
fn connections_share_one_question_and_a_yes_holds_for_the_run() {
    let many = format!("for i in $(seq 12); do {} & done | grep -c Hello", hello());
    let (world, company) = asking(world(&[], &[many, hello()]));
    let running = start_waiting(&world, &company);
    let asked = pending(&world, 1).remove(0);
    assert_eq!(asked["arguments"], json!({ "host": REGISTRY_HOST, "repo": world.path("repo") }));
    world.glas(&["approvals"]).ok().says("Running now: run_terminal_cmd for i").says("--for-repo");
    assert!(company.proxied().is_empty() && recorded(&world).is_empty());
    answer(&world, "approve", "Ours");
    running.wait().ok().says(&format!("{REGISTRY_HOST}, granted for the run"));

    assert_results(&world, &["12", "Hello"]);
    assert!(world.model.requests()[0].mentions("waits until a person allows it"));
    assert_eq!(records(&world, "approval.requested").len(), 1);
    let connected = records(&world, "network.connected");
    assert_eq!(connected.len(), 13);
    assert!(connected.iter().all(|record| record["approval_id"] == asked["id"]));
    let evidence = world.evidence("last");
    assert_eq!(
        json!(evidence.granted_hosts),
        json!([records(&world, "network.granted")[0]["grant"]])
    );
    assert_eq!(evidence.tool_calls.map(|calls| (calls.allowed, calls.total)), Some((2, 2)));
    assert_eq!(world.glas(&["hosts", "--json"]).ok().json(), json!([]));
}

#[test]
fn a_no_is_not_asked_again_and_the_model_hears_why() {
    let (world, company) = asking(world(&[], &[hello(), hello()]));
    let running = start_waiting(&world, &company);
    answer(&world, "deny", "Use the vendored copy");
    running.wait().ok();
    assert_results(&world, &["a person said no (their comment: Use the vendored copy)", "403"]);
    assert_eq!(records(&world, "approval.requested").len(), 1);
    assert_eq!(recorded(&world), vec![json!(["refused", REGISTRY_HOST, null]); 2]);
    assert!(company.proxied().is_empty());
}

#[test]
fn a_run_without_a_person_asks_nothing() {
    for flags in [&[][..], &["--yes"], &["--approvals", "deny"]] {
        let (world, company) =
            asking(world(&[], &[format!("{} || echo \"<$https_proxy>\"", hello())]));
        world.finish(company.inside(&mut world.run_command()).args(flags)).ok();
        assert_results(&world, &["<>"]);
        assert!(world.model.requests()[0].mentions("There is no network"));
    }
    let (world, company) = asking(world(&["other.corp.invalid:443".into()], &[hello()]));
    world.finish(company.inside(&mut world.run_command()).arg("--yes")).ok().says("nobody to ask");
    assert!(records(&world, "approval.requested").is_empty() && company.proxied().is_empty());
}

#[test]
fn the_api_asks_only_when_it_is_told_to_wait() {
    let done = || Reply::text("Done.");
    let (world, company) =
        asking(World::new([Reply::shell(hello()), done(), Reply::shell(hello()), done()]));
    let server = world.serve_with(company.inside(&mut world.serve_command()));
    let client = server.client(&world.token(&["--operator"]));
    assert!(client.finished(&client.start(&world.request())).granted_hosts.is_empty());

    let run = client.post("/v1/runs?approvals=wait", &world.request()).text("run_id");
    let path = format!("/v1/approvals/{}/answer", client.pending_approval());
    let settled = client.post(&path, &json!({ "choice": "approve_for_repo" })).is(200).json();
    assert_eq!(settled["answer"]["for_repo"], true);
    assert_eq!(client.finished(&run).granted_hosts[0].host, REGISTRY_HOST);
    assert_results(&world, &["Hello"]);
}

#[test]
fn no_answer_opens_a_private_address_or_lifts_a_deny() {
    let (written, named) = (Server::start(PROXIED), Server::start(MIRRORED));
    let commands = [
        format!("curl -s http://{}/hello", written.address),
        "curl -s http://closed.corp.invalid/hello".to_owned(),
        format!("curl -s --noproxy '' http://localhost:{}/hello", named.address.port()),
    ];
    let (world, company) = asking(world(&[], &commands));
    world.rule(json!({ "id": "keep-out", "decision": "deny", "hosts": ["closed.corp.invalid"] }));
    let running = start_waiting(&world, &company);
    let asked = answer(&world, "approve", "");
    assert_eq!(asked["arguments"]["host"], format!("localhost:{}", named.address.port()));
    running.wait().ok();
    assert_results(&world, &["it is not listed", "rule `keep-out`", "private or special address"]);
    assert!(written.requests().is_empty() && named.requests().is_empty());
    assert!(company.proxied().is_empty());
}

#[test]
fn a_command_that_gave_up_waits_for_the_answer_and_is_told_to_try_again() {
    let timed_out = Reply::call("run_terminal_cmd", json!({ "command": hello(), "timeout": 3 }));
    let (world, company) =
        asking(World::new([timed_out, Reply::shell(hello()), Reply::text("Done.")]));
    let running = start_waiting(&world, &company);
    pending(&world, 1);
    wait_for("the time-out", || (!has_curl_in(&world)).then_some(()));
    assert_eq!(world.model.requests().len(), 1);
    answer(&world, "approve", "");
    running.wait().ok();
    assert_results(
        &world,
        &["If a command gave up while it waited for that, run it again", "Hello"],
    );
    assert!(world.model.requests()[1].mentions("Timed out after 3 s"));
    world.glas(&["transcript"]).ok().says("timed out ·");
}

fn has_curl_in(world: &World) -> bool {
    std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).any(|process| {
        std::fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == world.path("repo"))
            && std::fs::read(process.join("comm")).is_ok_and(|name| name == b"curl\n")
    })
}

#[test]
fn questions_are_bounded_and_end_with_their_run() {
    let flood = "for i in $(seq 21); do curl -s http://h$i.corp.invalid/ >>/tmp/out & done; \
         until grep 'may ask about 20 hosts' /tmp/out; do sleep 0.02; done; \
         until [ -e $GATE/open ]; do sleep 0.02; done";
    let (world, company) = asking(world(&[], &[flood.to_owned()]));
    world.write("gate/.keep", "");
    world.set("sandboxes", "config.read_only", json!([world.path("gate")]));
    world.set("sandboxes", "config.env.GATE", world.arg("gate"));
    let running = start_waiting(&world, &company);
    pending(&world, 20);
    world.write("gate/open", "");
    running.wait().ok();
    assert_results(&world, &["A person has yet to answer about h"]);
    let settled = records(&world, "approval.settled");
    assert!(settled.len() == 20 && settled.iter().all(|record| record["status"] == "withdrawn"));
}

#[test]
fn an_open_question_does_not_outlive_a_cancel_or_a_crash() {
    let (world, company) =
        asking(World::new([Reply::shell(hello()), Reply::shell(hello()), Reply::text("Done.")]));
    for crashes in [false, true] {
        let running = start_waiting(&world, &company);
        let asked = pending(&world, 1).remove(0);
        running.signal(if crashes { Signal::KILL } else { Signal::INT });
        running.wait();
        let late = world.glas(&["approve", asked["id"].as_str().unwrap(), "--for-repo"]);
        assert_ne!(late.says("it is withdrawn").code, Some(0));
    }
    world.glas(&["run", "--session", "last", "Go on"]).ok();
    assert_results(&world, &["Outcome unknown"]);
    assert!(company.proxied().is_empty());
}

#[test]
fn a_question_that_expires_is_a_no() {
    let (world, company) = asking(world(&[], &[hello(), hello()]));
    world.set("tools", "approval_timeout_seconds", 1);
    start_waiting(&world, &company).wait().ok();
    assert_results(&world, &["nobody answered before the request expired", "403"]);
    assert_eq!(records(&world, "approval.requested").len(), 1);
}

#[test]
fn a_subagent_with_its_own_sandbox_shares_its_parents_answers() {
    let (yes, no) = (Reply::shell(hello()), Reply::shell("curl -s http://no.corp.invalid/hello"));
    let (world, company) = asking(scripted_agents([
        (PARENT, vec![yes.clone(), no.clone(), tasks(&["Help"])]),
        ("Help", vec![yes, no]),
    ]));
    world.set("profiles", "subagents.own_sandbox", true);
    let running = start_waiting(&world, &company);
    let granted = answer(&world, "approve", "");
    answer(&world, "deny", "");
    running.wait().ok();
    assert_told(&world, "Help", &["Hello", "a person said no"]);
    assert_eq!(run_titled(&world, "Help").granted_hosts[0].approval_id, granted["id"]);
}

#[test]
fn clients_that_give_up_leave_room_and_the_question_open() {
    let give_up = "for i in $(seq 400); do \
        printf 'CONNECT slow.corp.invalid:443 HTTP/1.1\\r\\n\\r\\n' >/dev/tcp/127.0.0.1/${https_proxy##*:}; done";
    let (world, company) = asking(world(&[REGISTRY_HOST.into()], &["bash give-up.sh".into()]));
    let first = "curl -s https://slow.corp.invalid/hello";
    let listed = format!("until {} ; do sleep 0.1; done", hello());
    world.write(
        "repo/give-up.sh",
        format!("{first} & {give_up}; {listed}; curl -s https://next.corp.invalid; wait"),
    );
    let running = start_waiting(&world, &company);
    for asked in pending(&world, 2) {
        world.glas(&["approve", asked["id"].as_str().unwrap()]).ok();
    }
    running.wait().ok();
    assert_results(&world, &["Hello"]);
    assert_eq!(records(&world, "network.connected").len(), 3);
}
