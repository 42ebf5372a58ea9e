//! What each token may see and do.

use std::os::unix::fs::symlink;

use glas_testbed::{PROFILE, World, wait_for};
use glas_testkit::{Reply, ScriptedModel};
use serde_json::{Value, json};

use super::{ask_before_writes, at_the_model, listed, wait_for_requests, write};

#[test]
fn a_token_gives_its_actor_profiles_and_roots_and_nothing_else() {
    let world = World::new([Reply::text("Done.")]);
    world.write("repo-other/secret.txt", "private\n");
    world.write("roots/own/a.txt", "a\n");
    symlink(world.path("repo-other"), world.path("roots/link")).unwrap();
    let (repo, roots) = (world.arg("repo"), world.arg("roots"));
    let flags = ["--actor", "atm:ci", "-p", "harness.test", "--repo-root", &repo, "--repo-root"];
    let token = world.token(&[&flags[..], &["../roots"]].concat());
    let server = world.serve();
    let api = server.client(&token);

    let me = api.get("/v1/me").is(200).json();
    assert_eq!((&me["repo_roots"], &me["operator"]), (&json!([repo, roots]), &json!(false)));
    assert_eq!(listed(&api, "/v1/profiles", "ref"), [PROFILE]);
    let with = |field: &str, value: Value| {
        let mut request = world.request();
        request[field] = value;
        request
    };
    let outside =
        ["repo-other", "roots/link", "repo/../repo-other", "missing", "roots/link/missing"];
    for outside in outside.into_iter().chain(["repo/../missing", "repo-other/secret.txt"]) {
        let request = with("repo", json!(format!("{}/{outside}", world.arg(""))));
        let answer = api.post("/v1/runs", &request);
        assert_eq!(answer.status, 403, "{outside}: {}", answer.body);
    }
    for request in [
        with("harness_profile_ref", json!("harness.ci-agent-local")),
        with("harness_profile_ref", json!("harness.missing")),
        with("actor", json!({ "type": "adm", "id": "ann" })),
    ] {
        api.post("/v1/runs", &request).fails(403, "forbidden");
    }
    assert_eq!(world.glas(&["runs", "--json"]).ok().json(), json!([]));

    let run = api.start(&with("repo", json!(world.arg("roots/own"))));
    let session = api.finished(&run).session_id.unwrap();
    let other = server.client(&world.token_for("adm:ann"));
    let operator = server.client(&world.token(&["--operator"]));
    assert_eq!(listed(&operator, "/v1/runs", "run_id"), [run.as_str()]);
    for list in ["/v1/runs", "/v1/runs?actor=atm:ci", "/v1/sessions"] {
        assert_eq!(other.get(list).is(200).json()["items"], json!([]), "{list}");
    }

    // Every route that the document has, so that a new one cannot be forgotten.
    let document = api.get("/v1/openapi.json").is(200).json();
    for (route, methods) in document["paths"].as_object().unwrap() {
        let path = route.replace("{id}", if route.contains("/runs/") { &run } else { &session });
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            for stranger in [server.anonymous(), server.client(&format!("{token}0"))] {
                stranger.send(&method, &path, b"").is(if path == "/health" { 200 } else { 401 });
            }
            let body = match route.rsplit('/').next().unwrap() {
                "messages" => r#"{"text": "Hello", "interrupt": true}"#,
                "answer" => r#"{"choice": "approve"}"#,
                _ => "",
            };
            if route.contains("{id}") {
                other.send(&method, &path, body.as_bytes()).fails(404, "not_found");
            }
        }
    }
    for path in ["/mcp", "/v1/nothing", "/v1/me"] {
        let answer = server.anonymous().post(path, &json!({})).fails(401, "unauthorized");
        assert!(answer.head.contains("www-authenticate: bearer"));
    }
}

#[test]
fn an_actors_narrower_token_cannot_act_on_what_a_wider_one_began() {
    let world = World::new([write("a")]);
    ask_before_writes(&world);
    let (server, repo, other) = (world.serve(), world.arg("repo"), world.arg("cwd"));
    let wide = server.client(&world.token_for("adm:ann"));
    let mut request = world.request();
    request["idempotency_key"] = json!("once");
    let accepted = wide.post("/v1/runs", &request).is(202);
    let (run, session) = (accepted.text("run_id"), accepted.text("session_id"));
    let approval = wide.pending_approval();
    let narrow = [("harness.ci-agent-local", &repo), (PROFILE, &other)].map(|(profile, root)| {
        server.client(&world.token(&["--actor", "adm:ann", "-p", profile, "--repo-root", root]))
    });
    let refuse = |path: String, body: Value| {
        for api in &narrow {
            api.post(&path, &body).fails(403, "forbidden");
        }
    };

    refuse("/v1/runs".into(), request);
    refuse(format!("/v1/approvals/{approval}/answer"), json!({ "choice": "approve" }));
    refuse(format!("/v1/runs/{run}/cancel"), json!({}));
    refuse(format!("/v1/sessions/{session}/interrupt"), json!({}));
    refuse(format!("/v1/sessions/{session}/messages"), json!({ "text": "A", "interrupt": true }));
    assert_eq!(listed(&wide, "/v1/approvals", "id"), [approval]);

    wide.post(&format!("/v1/runs/{run}/cancel"), &json!({})).is(200);
    refuse(format!("/v1/sessions/{session}/messages"), json!({ "text": "A" }));
    refuse(format!("/v1/sessions/{session}/end"), json!({}));
    refuse(format!("/v1/runs/{run}/apply"), json!({}));
    refuse(format!("/v1/runs/{run}/undo"), json!({}));
    assert_eq!(listed(&narrow[0], "/v1/runs", "run_id"), [run]);
}

#[test]
fn history_beyond_the_roots_stays_out_of_the_sandbox() {
    let world = World::with_model(ScriptedModel::answering(|request| {
        let all = || Reply::shell("git cat-file --batch-all-objects --batch; ls");
        request.tool_results().pop().map_or_else(all, Reply::text)
    }));
    world.git(&["worktree", "add", "--quiet", "--detach", &world.arg("roots/linked")]);
    std::fs::remove_file(world.path("roots/linked/README.md")).unwrap();
    let server = world.serve();
    for (root, repo, has_history) in [
        ("repo/src", "repo/src", false),
        ("roots", "roots/linked", false),
        ("roots/linked", "roots/linked", true),
        ("repo", "repo/src", false),
        ("repo", "repo", true),
    ] {
        let flags = ["--actor", "atm:ci", "-p", PROFILE, "--repo-root", &world.arg(root)];
        let (api, mut request) = (server.client(&world.token(&flags)), world.request());
        request["repo"] = json!(world.arg(repo));
        let seen = api.finished(&api.start(&request)).summary.unwrap();
        assert_eq!(seen.contains("# Sample"), has_history, "{repo} in {root}: {seen}");
        assert!(seen.contains("main.py") || seen.contains("src"), "{seen}");
    }
}

#[test]
fn a_repo_that_becomes_a_link_while_its_run_is_queued_is_not_copied() {
    let world = World::new([Reply::hang()]);
    world.write("glas/config.toml", "[serve]\nmax_runs = 1\n");
    let server = world.serve();
    let api = server.client(&world.token_for("atm:ci"));
    let (first, mut request) = (api.start(&world.request()), world.request());
    wait_for_requests(&world, 1);
    request["repo"] = json!(world.arg("repo/src"));
    let queued = api.start(&request);
    std::fs::remove_dir_all(world.path("repo/src")).unwrap();
    symlink(world.path("home"), world.path("repo/src")).unwrap();
    api.post(&format!("/v1/runs/{first}/cancel"), &json!({})).is(200);
    let evidence = api.finished(&queued);
    assert_eq!((evidence.error.unwrap().code.as_str(), evidence.sandbox), ("forbidden", None));
}

#[test]
fn only_a_hash_is_kept_and_a_lapse_closes_open_streams() {
    let world = World::new([Reply::hang()]);
    let (token, server) = (world.token_for("atm:ci"), world.serve());
    assert!(token.starts_with("glas_") && token.len() == 69, "{token}");
    let api = server.client(&token);
    let events = at_the_model(&api, &api.start(&world.request()));
    let id = api.get("/v1/me").text("id");

    world.glas(&["token", "revoke", &id]).ok().says("Revoked");
    api.get("/v1/me").fails(401, "unauthorized");
    let last = events.last().unwrap();
    assert_eq!(
        [&last.name, last.data["message"].as_str().unwrap()],
        ["closed", "the token is revoked"]
    );

    let brief = server.client(&world.token(&["--operator", "--expires-in", "1ms"]));
    wait_for("the expiry", || brief.get("/v1/me").body.contains("is expired").then_some(()));
    let lasting = world.token(&["--operator", "--expires-in", "30D"]);
    server.client(&lasting).get("/v1/me").is(200);
    let table = world.glas(&["token", "list"]).ok().stdout;
    let states: Vec<_> = table.lines().filter_map(|row| row.split_whitespace().nth(2)).collect();
    assert_eq!(states, ["STATE", "valid", "expired", "revoked"]);
    world.glas(&["token", "revoke", &lasting]).ok();
    server.client(&lasting).get("/v1/me").is(401);

    let chain = world.journal("channel.http");
    let kinds: Vec<_> = chain.iter().filter_map(|it| it.kind.strip_prefix("token.")).collect();
    assert_eq!(kinds, ["created", "revoked", "created", "created", "revoked"]);
    assert_eq!(chain[1].body["grant"]["id"], id);
    let mut grep = world.program("grep");
    world
        .finish(grep.args([
            "-rlF",
            "-D",
            "skip",
            token.trim_start_matches("glas_"),
            &world.arg("glas"),
        ]))
        .exits(1);

    let create = |flags: &[&str]| world.glas(&[&["token", "create"], flags].concat()).exits(2);
    create(&["--actor", "atm:ci"]).says("--harness-profile");
    create(&["--operator", "--repo-root", "."]).says("cannot be used with");
    create(&["--operator", "--expires-in", "soon"]).says("such as 90m");
    create(&["--actor", "atm:ci", "-p", PROFILE, "--repo-root", "missing"]).says("repo root");
    world.glas(&["token", "revoke", "tok_0"]).exits(2).says("no such token");
}
