//! Runs on another machine: a real sshd, reached directly and through the sand-boxer stand-in.
//! That machine's only network is its own loopback.

mod faults;

use std::path::PathBuf;

use glas_core::evidence::ExecutionEvidence;
use glas_counterparts::sand_boxer::StandIn;
use glas_counterparts::sshd::Sshd;
use glas_testbed::{SECRET, World, installed, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

/// Where the SSH provider is told to work.
const ROOT: &str = "/home/worker/work";

#[derive(Clone, Copy, PartialEq)]
enum Agent {
    Native,
    ClaudeCode,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Ssh,
    SshAndBubblewrap,
    SandBoxerApi,
    SandBoxerProgram,
}

#[test]
fn the_native_rein_works_over_ssh() {
    works_as_it_does_locally(Agent::Native, Way::Ssh);
}

#[test]
fn the_native_rein_works_through_sand_boxer() {
    works_as_it_does_locally(Agent::Native, Way::SandBoxerApi);
}

#[test]
fn claude_code_works_over_ssh() {
    works_as_it_does_locally(Agent::ClaudeCode, Way::SshAndBubblewrap);
}

#[test]
fn claude_code_works_through_sand_boxer() {
    works_as_it_does_locally(Agent::ClaudeCode, Way::SandBoxerProgram);
}

#[test]
fn a_published_port_leads_to_the_other_machine() {
    let serve = "python3 -m http.server --bind 127.0.0.1 3000";
    let world = world(Agent::Native, &[&[serve]]);
    let machine = new_machine(&world, Agent::Native, Way::Ssh);
    let run = world.spawn(world.run_command().args(["--publish", "0:3000"]));
    let address = |line: &str| Some(line.split_once("port 3000 is at ")?.1.to_owned());
    let url = wait_for("the address", || run.stderr().lines().find_map(address)) + "/README.md";
    wait_for("the page", || {
        let page = world.finish(world.program("curl").args(["--silent", &url]));
        (page.stdout == "# Sample\n").then_some(())
    });
    world.glas(&["cancel", "last"]).ok();
    run.wait().exits(130);
    assert_gone(&machine, &world.evidence("last"));
}

fn works_as_it_does_locally(agent: Agent, way: Way) {
    let first = [
        "sh who.sh && git add who && git commit -qm Mine",
        "sed -i s/hello/bye/ src/main.py",
        "cat src/main.py; echo extra > extra",
        "echo agent > README.md; sh search.sh",
    ];
    let world = world(agent, &[&first, &["git log -1 --format=%s; ls; echo later > later"]]);
    world.rule(
        json!({ "id": "guard", "decision": "deny", "effects": ["write"], "paths": ["src/**"] }),
    );
    world.write("repo/who.sh", "id -u > who");
    world.write("repo/search.sh", search_script());
    world.git(&["add", "."]);
    world.git(&["commit", "--quiet", "--message=Add scripts"]);

    let machine = new_machine(&world, agent, way);
    let evidence = world.run(&["--json"]).ok().evidence();
    assert_gone(&machine, &evidence);
    let (sandbox, run) = (evidence.sandbox.unwrap(), evidence.run_id);
    let is_wrapped = way == Way::SshAndBubblewrap;
    assert_eq!((sandbox.isolated, sandbox.open_network), (is_wrapped, true));
    let results = heard(&world);
    assert!(results[2].contains("print('hello')"), "not rolled back there: {results:?}");
    assert!(results[3].contains("key: absent, marker: found"), "{results:?}");
    assert_eq!(column(&world, &run, "effect.rolled_back", "rule"), ["guard"]);
    let diff = world.glas(&["diff", &run]).ok().says("+agent").says("+extra").says("+1000");
    assert!(!diff.stdout.contains("main.py"), "{diff}");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.glas(&["undo", &run, "--call", &column(&world, &run, "tool.decided", "call_id")[2]]).ok();

    drop(machine);
    let machine = new_machine(&world, agent, way);
    let go_on = ["run", "--json", "--session", &evidence.session_id.unwrap(), "Go on"];
    assert_gone(&machine, &world.glas(&go_on).ok().evidence());
    let results = heard(&world);
    assert_eq!(results.len(), 5, "the conversation goes on: {results:?}");
    assert!(results[4].contains("Mine\nREADME.md\nsearch.sh\nsrc\nwho\nwho.sh"), "{results:?}");

    world.glas(&["apply", "last", "--branch", "agent"]).ok();
    assert!(world.git(&["log", "--format=%s", "main..agent"]).ends_with("\nMine\n"));
    assert_eq!(world.git(&["diff", "--name-only", "main", "agent"]), "README.md\nlater\nwho\n");
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), " M README.md\n?? later\n?? who\n");
    world.glas(&["undo", "last"]).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_file_that_is_denied_for_reading_does_not_get_there() {
    let look = "cat src/main.py; git show HEAD:src/main.py; echo x > x; git add -A; git commit -qm Mine; git ls-tree -r HEAD";
    let world = world(Agent::Native, &[&[look]]);
    world.rule(json!({ "id": "private", "decision": "deny", "paths": ["src/main.py"] }));
    let _machine = new_machine(&world, Agent::Native, Way::Ssh);
    world.run(&[]).ok();
    let seen = heard(&world).concat();
    assert!(seen.contains("a rule withholds") && seen.contains("\tsrc/main.py"), "{seen}");
    assert!(!seen.contains("hello"), "{seen}");
    world.glas(&["apply", "last", "--branch", "agent"]).ok();
    assert_eq!(world.git(&["diff", "--name-only", "main", "agent"]), "x\n");
}

#[test]
fn the_agent_starts_in_the_workdir_there_too() {
    for (agent, way) in [
        (Agent::Native, Way::Ssh),
        (Agent::Native, Way::SandBoxerApi),
        (Agent::ClaudeCode, Way::SshAndBubblewrap),
    ] {
        let first = ["cat main.py ../README.md", "echo no > frozen", "mv ../src ../moved"];
        let world = world(agent, &[&first, &["touch again"]]);
        world.rule(json!({ "id": "guard", "decision": "deny", "paths": ["src/frozen"] }));
        let _machine = new_machine(&world, agent, way);
        let id = world.run_request(&json!({ "workdir": "src" })).ok().evidence().session_id;
        let results = heard(&world);
        assert!(results[0].contains("print('hello')\n# Sample"), "{results:?}");
        assert!(results[1].contains("Denied by rule `guard`"), "{results:?}");
        let again =
            world.run_request(&json!({ "session_id": id })).ok().says("was gone").evidence();
        assert_eq!(again.changes.unwrap().files[0].path, "src/again");
    }
}

#[test]
fn a_built_in_profile_needs_only_the_program() {
    let world = world(Agent::Native, &[&["cat ../../README.md; ls -A ../.. | grep -c env"]]);
    world.write("repo/.gitignore", ".env\n");
    world.write("repo/.env", "PRIVATE=1\n");
    let (from, url) = ("harness.ci-agent", world.model.base_url());
    world.glas(&["profiles", "new", "harness.mine", "--from", from, "--base-url", &url]).ok();
    let run =
        ["run", "-p", "harness.mine", "--repo", "../repo", "--actor", "atm:ci", "--json", "Go"];
    let doctor = ["doctor", "-p", "harness.mine"];
    for (arguments, code) in [(&run[..], 3), (&doctor, 1), (&doctor[..1], 0)] {
        world.glas(arguments).exits(code).says("put `sandboxer` on PATH");
    }

    // `ssh` looks for the user's config by the account, not by `HOME`, so a wrapper stands for it.
    let service = StandIn::start(Sshd::start());
    let bin = service.program().with_file_name("");
    let wrapper = format!("#!/bin/sh\nexec /usr/bin/ssh -F {:?} \"$@\"", service.sshd.config());
    world.write("ssh", wrapper);
    world.finish(world.program("install").arg(world.path("ssh")).arg(&bin)).ok();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let with_program = |arguments| {
        world.finish(world.command(arguments).env("PATH", &path).env("SANDBOXER_HOST", "chosen"))
    };
    with_program(&doctor).ok();
    let evidence = with_program(&run).ok().says("unverified").evidence();
    assert_gone(&service, &evidence);
    let ordered = &service.sandboxes()[0];
    assert_eq!(ordered["profile_id"], "profile.compose-e2e");
    assert_eq!(ordered["consumer"], json!({ "actor": "atm", "project": "glas-harness" }));
    assert_eq!(ordered["inputs"]["session_id"], evidence.session_id.unwrap());
    assert!(heard(&world)[0].starts_with("# Sample\n0"), "{:?}", heard(&world));
    let environment = service.program_environment();
    assert!(environment.contains("SANDBOXER_HOST=chosen") && !environment.contains(SECRET));
}

/// A world whose model has `agent` run the commands of each of `runs` in turn.
fn world(agent: Agent, runs: &[&[&str]]) -> World {
    let tool = if agent == Agent::Native { "run_terminal_cmd" } else { "Bash" };
    let call = |command: &&str| Reply::call(tool, json!({ "command": command }));
    let replies = runs.iter().flat_map(|run| run.iter().map(call).chain([Reply::text("Done.")]));
    let mut replies = replies.collect::<Vec<_>>().into_iter();
    let world = World::with_model(ScriptedModel::answering(move |request| {
        let is_aside = request.tool_names().is_empty();
        if is_aside { Reply::text("A title") } else { replies.next().unwrap() }
    }));
    if agent == Agent::ClaudeCode {
        let rein = json!({
            "contract_version": "1.0",
            "id": "rein-test",
            "extension": "claude-code",
            "capabilities": ["shell_execution", "multi_turn"],
            "config": { "program": installed("agents/node_modules/.bin/claude") },
        });
        world.write("glas/catalog/reins/test.yaml", rein.to_string());
        world.set("profiles", "rein.id", "rein-test").set("profiles", "rein.enforcement", "gated");
        world.set("routes", "protocol", "anthropic-messages");
    }
    world
}

/// Starts a machine, on which `agent` is installed, and points the world's sandbox profile at it.
fn new_machine(world: &World, agent: Agent, way: Way) -> StandIn {
    let programs =
        (agent == Agent::ClaudeCode).then(|| installed("agents").canonicalize().unwrap());
    let service = StandIn::start(Sshd::showing(programs.as_slice()));
    let direct =
        json!({ "destination": Sshd::HOST, "root": ROOT, "ssh_config": service.sshd.config() });
    let (provider, config) = match way {
        Way::Ssh | Way::SshAndBubblewrap => ("ssh", direct),
        Way::SandBoxerApi => ("sand-boxer", service.http_config()),
        Way::SandBoxerProgram => ("sand-boxer", service.program_config()),
    };
    world.set("sandboxes", "provider", provider).set("sandboxes", "config", config);
    world.set("sandboxes", "config.bubblewrap", way == Way::SshAndBubblewrap);
    if let Some(path) = programs.as_ref().and_then(|path| path.to_str()) {
        world.set("sandboxes", "config.installed", json!({ path: path }));
    }
    world.set("sandboxes", "config.env", json!({ "MARKER": "planted-marker" }));
    service
}

/// Looks for the key in all that can be written there and in every process. The marker, which is in
/// the environment, shows that the search works. The patterns do not match the script itself.
fn search_script() -> String {
    let places = "/home /tmp /dev/shm \"$HOME\" . /proc/[0-9]*/environ /proc/[0-9]*/cmdline";
    let key = SECRET.replace('-', "[-]");
    format!(
        "search() {{ grep -rqs -D skip \"$1\" {places} && echo found || echo absent; }}\n\
         echo \"key: $(search '{key}'), marker: $(search 'planted[-]marker')\"\n"
    )
}

#[track_caller]
fn assert_gone(machine: &StandIn, evidence: &ExecutionEvidence) {
    assert!(evidence.sandbox.as_ref().unwrap().destroyed);
    assert_eq!(leftovers(machine), Vec::<PathBuf>::new());
    assert!(machine.states().iter().all(|state| state == "destroyed"), "{:?}", machine.states());
}

/// What is under the roots of both providers.
fn leftovers(machine: &StandIn) -> Vec<PathBuf> {
    let roots = [ROOT, StandIn::ROOT].map(|root| machine.sshd.local(root).read_dir());
    roots.into_iter().flatten().flatten().map(|entry| entry.unwrap().path()).collect()
}

/// The tool results in the model's last request that offered tools.
fn heard(world: &World) -> Vec<String> {
    let requests = world.model.requests();
    requests.iter().rfind(|request| !request.tool_names().is_empty()).unwrap().tool_results()
}

/// One field of each of a run's records of `kind`.
fn column(world: &World, run: &str, kind: &str, field: &str) -> Vec<String> {
    let records = world.journal(run).into_iter().filter(|record| record.kind == kind);
    records
        .filter_map(|record| record.body.get(field).and_then(Value::as_str).map(Into::into))
        .collect()
}
