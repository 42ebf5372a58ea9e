//! A profile's sandbox settings: mode, scope, access and home.

mod support;

use glas_core::evidence::ExecutionEvidence;
use glas_testbed::{PROFILE, World};
use glas_testkit::Reply;
use serde_json::{Value, json};

use self::support::{a_read_only_workspace_stays_as_it_was, allow_subagents, obedient, said};

/// Runs `line` in a new session, unless `flags` name one.
fn shell(world: &World, flags: &[&str], line: &str) -> ExecutionEvidence {
    let arguments = ["run", "--json", "-p", PROFILE, "--repo", &world.arg("repo")];
    world.finish(world.command(&arguments).args(flags).arg(format!("<<{line}>>"))).ok().evidence()
}

#[test]
fn only_a_person_at_the_terminal_is_main_and_the_host_must_be_named() {
    let world = obedient();
    world.set("profiles", "sandbox.mode", "non-main");
    world.run(&[]).exits(3).says("host_profile: profile.host-local");
    world.set("profiles", "sandbox.host_profile", "profile.test");
    world.run(&[]).exits(3).says("which isolates");

    world.set("profiles", "sandbox.host_profile", "profile.host-local");
    let look = format!("cat {} || echo hidden", world.arg("home/.gitconfig"));
    let is_isolated = |evidence: ExecutionEvidence| {
        let sandbox = evidence.sandbox.clone().unwrap();
        assert_eq!(said(&evidence).ends_with("hidden"), sandbox.isolated);
        assert_eq!(sandbox.profile == "profile.test", sandbox.isolated);
        sandbox.isolated
    };
    assert!(!is_isolated(shell(&world, &[], &look)));
    assert!(is_isolated(shell(&world, &["--actor", "atm:ci"], &look)));
    let (server, mut request) = (world.serve(), world.request());
    request["description"] = format!("<<{look}>>").into();
    let operator = server.client(&world.token(&["--operator"]));
    assert!(is_isolated(operator.finished(&operator.start(&request))));

    world.set("profiles", "sandbox.mode", "off");
    assert!(!is_isolated(shell(&world, &["--actor", "atm:ci"], &look)));
}

#[test]
fn without_access_nothing_of_the_repo_is_seen_even_in_an_older_session() {
    let world = obedient();
    let older = shell(&world, &[], "true").session_id.unwrap();
    world.set("profiles", "sandbox.workspace_access", "none");
    let look = format!("ls -A . {} 2>/dev/null; echo end", world.arg("repo"));
    assert_eq!(said(&shell(&world, &["--session", &older], &look)), ".:\nend");

    let first = shell(&world, &[], &format!("{look}; touch own"));
    assert_eq!(said(&first), ".:\nend");
    assert_eq!(said(&shell(&world, &["--session", &first.session_id.unwrap()], "ls -A")), "own");
    world.glas(&["diff", &first.run_id]).ok().says("b/own");
    world.glas(&["apply", &first.run_id]).exits(2).says("began empty");
    assert!(!world.path("repo/own").exists());
}

#[test]
fn a_kept_home_reaches_exactly_its_scope() {
    let world = obedient();
    let visit = |actor: &str, flags: &[&str]| {
        let line = "printf x | tee -a ~/visits >/dev/null; cat ~/visits";
        shell(&world, &[&["--actor", actor], flags].concat(), line)
    };
    world.set("profiles", "sandbox.scope", "shared");
    assert_eq!([(); 2].map(|()| said(&visit("atm:a", &[])).len()), [1, 1]);

    world.set("profiles", "sandbox.home", "kept");
    assert_eq!(["atm:a", "atm:b"].map(|actor| said(&visit(actor, &[])).len()), [1, 2]);
    world.set("profiles", "sandbox.scope", "agent").set("sandboxes", "provider", "host");
    assert_eq!(["atm:a", "atm:b", "atm:a"].map(|actor| said(&visit(actor, &[])).len()), [1, 1, 2]);

    world.set("profiles", "sandbox.scope", "session").set("sandboxes", "provider", "bwrap");
    let session = visit("atm:a", &[]).session_id.unwrap();
    assert_eq!(said(&visit("atm:a", &[])), "x");
    let again = visit("atm:a", &["--session", &session]);
    assert_eq!((said(&again), again.sandbox.as_ref().unwrap().destroyed), ("xx", true));
    let homes = world.path(format!("glas/sessions/{session}/homes"));
    assert!(homes.exists());
    world.glas(&["sessions", "end", &session]).ok();
    assert!(!homes.exists());
}

#[test]
fn a_subagent_with_less_access_binds_only_itself() {
    let task = |profile: &str| Reply::call("task", json!({ "prompt": "Look", "profile": profile }));
    let world = World::new([
        task("harness.ro"),
        Reply::shell("touch refused; ls"),
        Reply::text("Seen."),
        task("harness.none"),
        Reply::shell("touch thrown-away; ls -A"),
        Reply::text("Seen."),
        Reply::shell("touch made"),
        Reply::text("Done."),
    ]);
    allow_subagents(&world);
    for access in ["ro", "none"] {
        let mut profile: Value =
            serde_json::from_str(&world.read("glas/catalog/profiles/test.yaml")).unwrap();
        profile["id"] = format!("harness.{access}").into();
        profile["sandbox"]["workspace_access"] = access.into();
        world.write(&format!("glas/catalog/profiles/{access}.yaml"), profile.to_string());
    }
    world.set("profiles", "subagents.profiles", json!(["harness.ro", "harness.none"]));
    let files = world.run(&["--json"]).ok().evidence().changes.unwrap().files;
    assert_eq!(files.iter().map(|file| &*file.path).collect::<Vec<_>>(), ["made"]);
    let result = |request: usize| world.model.requests()[request].tool_results().pop().unwrap();
    assert!(result(2).contains("Read-only") && result(2).contains("README.md"), "{}", result(2));
    assert_eq!(result(5).trim(), "thrown-away");
}

#[test]
fn a_read_only_workspace_stays_as_it_was_on_every_local_provider() {
    for provider in ["bwrap", "host"] {
        a_read_only_workspace_stays_as_it_was(provider, |_| {});
    }
}
