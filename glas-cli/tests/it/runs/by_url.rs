//! A repo that a request names by its git URL.

use glas_testbed::{PROFILE, Ran, World};
use glas_testkit::Reply;
use serde_json::json;

fn run(world: &World, url: &str, flags: &[&str]) -> Ran {
    world.finish(
        world.command(&["run", "-p", PROFILE, "--repo-url", url, "--json", "Work"]).args(flags),
    )
}

#[test]
fn a_revision_is_fetched_and_the_evidence_has_its_commit() {
    let work = "cat README.md; git status --short; echo more >> README.md; git commit -qam More";
    let done = || Reply::text("Done.");
    let world = World::new([Reply::shell(work), done(), done(), done(), done()]);
    let (url, first) = (format!("file://{}", world.arg("repo")), world.git(&["rev-parse", "HEAD"]));
    world.git(&["tag", "--annotate", "--message=One", "v1"]);
    world.write("repo/README.md", "# Later\n");
    world.git(&["commit", "--quiet", "--all", "--message=Later"]);
    let commit = |ran: Ran| ran.ok().evidence().remote.unwrap().commit.unwrap();

    let tagged = run(&world, &url, &["--revision", "v1"]).ok().evidence();
    assert_eq!(world.model.requests()[1].tool_results()[0].trim(), "# Sample");
    assert_eq!(tagged.remote.unwrap().commit.unwrap(), first.trim());
    assert_eq!(tagged.changes.unwrap().commits.len(), 1);
    world.glas(&["diff", "last"]).ok().says("+more");
    world.glas(&["apply", "last"]).exits(1).says("no source checkout");
    let session = tagged.session_id.unwrap();
    assert_eq!(commit(run(&world, &url, &["--session", &session])), first.trim());
    run(&world, &url, &["--session", &session, "--revision", "main"]).exits(2).says("at v1");

    assert_eq!(commit(run(&world, &url, &["--revision", first.trim()])), first.trim());
    assert_eq!(commit(run(&world, &url, &[])), world.git(&["rev-parse", "HEAD"]).trim());
    let missing =
        run(&world, &url, &["--revision", "nowhere"]).exits(1).says("cannot fetch nowhere");
    assert_eq!(missing.json()["error"]["code"], "repo_unavailable");
    run(&world, "ext::sh -c true", &[]).exits(2).says("not a plain git URL");
}

#[test]
fn a_caller_reaches_only_the_urls_below_its_own() {
    let world = World::new([Reply::text("Done.")]);
    let url = format!("file://{}", world.arg("repo"));
    let server = world.serve();
    let api =
        server.client(&world.token(&["--actor", "atm:ci", "-p", PROFILE, "--repo-url", &url]));
    let request = |url: &str| {
        json!({
            "contract_version": "1.0", "harness_profile_ref": PROFILE, "repo_url": url,
            "title": "Work", "description": "Work",
        })
    };
    api.post("/v1/runs", &request(&format!("{url}2"))).fails(403, "forbidden");
    api.post("/v1/runs", &request(&format!("{url}/../home"))).fails(400, "bad_request");
    server
        .client(&world.token_for("atm:ci"))
        .post("/v1/runs", &request(&url))
        .fails(403, "forbidden");
    assert_eq!(api.finished(&api.start(&request(&url))).error, None);
}
