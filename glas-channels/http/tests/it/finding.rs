//! Finding runs, through the command and the API.

use glas_testbed::subagents::{scripted_agents, tasks};
use glas_testbed::{PROFILE, World};
use glas_testkit::Reply;
use serde_json::json;

use crate::{ask_before_writes, listed, write};

fn run(world: &World, title: &str, flags: &[&str]) {
    world.finish(world.command(&["run", "-p", PROFILE, title]).args(flags)).ok();
}

/// The titles that `runs` lists with `flags`, in `folder`.
fn titles(world: &World, folder: &str, flags: &str) -> String {
    let mut command = world.command(&["runs", "--json"]);
    let runs =
        world.finish(command.args(flags.split(' ')).current_dir(world.path(folder))).ok().json();
    let titles = runs.as_array().unwrap().iter().map(|run| run["title"].as_str().unwrap());
    titles.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_repo_and_a_path_are_found_as_people_write_them() {
    let world = scripted_agents([
        ("Whole", vec![write("src/a.py")]),
        ("Part", vec![write("b.py")]),
        ("Nested", vec![write("src/a.py")]),
        ("Sibling", vec![write("src.txt")]),
        ("Fetched", vec![write("docs/c")]),
    ]);
    let url = format!("file://{}", world.arg("repo"));
    run(&world, "Whole", &["--repo", "../repo", "--actor", "atm:nightly", "--duty-ref", "D-1"]);
    run(&world, "Part", &["--repo", "../repo/src"]);
    run(&world, "Fetched", &["--repo-url", &url]);
    world.git(&["clone", "--quiet", ".", "nested"]);
    run(&world, "Nested", &["--repo", "../repo/nested"]);
    world.write("repo-2/file", "");
    run(&world, "Sibling", &["--repo", "../repo-2"]);
    std::os::unix::fs::symlink(world.path("repo"), world.path("link")).unwrap();

    for (folder, flags, expected) in [
        ("repo", "--repo .", "Part Whole"),
        ("repo/src", "--repo .", "Part Whole"),
        ("cwd", "--repo ../link/src/", "Part Whole"),
        ("repo", "--repo nested/src", "Nested"),
        ("repo", "--repo ../repo-2", "Sibling"),
        ("cwd", "--repo .", ""),
        ("cwd", &format!("--repo {url}.git/"), "Fetched"),
        ("cwd", &format!("--repo {url} --path docs"), "Fetched"),
        ("cwd", "--repo git@example.test:repo", ""),
        ("cwd", "--path src/", "Nested Whole"),
        ("cwd", "--repo ../repo --path src", "Part Whole"),
        ("cwd", "--repo ../repo --path ./src/b.py", "Part"),
        ("repo/src", "--path ./a.py", "Whole"),
        ("repo/src", "--path .", "Part Whole"),
        ("repo/src", "--path ../README.md", ""),
        ("cwd", &format!("--path {}", world.arg("link/src/b.py")), "Part"),
        ("cwd", "--actor atm:nightly --ref D-1 --search HOL --since 1h", "Whole"),
        ("cwd", "--until 1h", ""),
        ("repo", "--repo . --limit 1", "Part"),
    ] {
        assert_eq!(titles(&world, folder, flags), expected, "{flags} in {folder}");
    }
    world.glas(&["runs", "--path", "a.py"]).ok().says("No run matches");
    world.glas(&["runs", "--path", "a/../../b"]).exits(2).says("is not in the repo");

    let server = world.serve();
    let [operator, nightly] = [world.token(&["--operator"]), world.token_for("atm:nightly")]
        .map(|token| server.client(&token));
    let in_repo = format!("/v1/runs?repo={}&path=src", world.arg("repo/src"));
    assert_eq!(listed(&operator, &in_repo, "title"), ["Part", "Whole"]);
    assert_eq!(listed(&nightly, &in_repo, "title"), ["Whole"]);
    assert_eq!(listed(&operator, "/v1/runs?ref=D-1&search=whole&since=1h", "title"), ["Whole"]);
    for query in
        ["repo=/%00", "path=%00", "ref=%25", "search=_", &format!("repo={}", "/a".repeat(3000))]
    {
        assert_eq!(listed(&operator, &format!("/v1/runs?{query}"), "title"), [""; 0]);
    }

    std::fs::remove_dir_all(world.path("repo/nested")).unwrap();
    assert_eq!(titles(&world, "repo", "--repo nested"), "Nested");
}

#[test]
fn a_sessions_runs_follow_its_checkout() {
    let world = World::new([write("new"), Reply::text("Done")]);
    run(&world, "Moved", &["--repo", "../repo"]);
    std::fs::rename(world.path("repo"), world.path("moved")).unwrap();
    world.glas(&["apply", "last", "--repo", "../moved"]).ok();
    assert_eq!(titles(&world, "moved", "--repo ."), "Moved");
}

#[test]
fn a_run_needs_approval_while_its_subagent_asks() {
    let world =
        scripted_agents([("Do the task", vec![tasks(&["Help"])]), ("Help", vec![write("new")])]);
    ask_before_writes(&world);
    let server = world.serve();
    let api = server.client(&world.token(&["--operator"]));
    let (run, approval) = (api.start(&world.request()), api.pending_approval());
    let waiting = "/v1/runs?needs_approval=true&parent_run_id=none";
    assert_eq!(listed(&api, waiting, "run_id"), [&*run]);
    let summary = api.get(waiting).json()["summaries"][&run].take();
    assert_eq!(
        (&summary["needs_approval"], &summary["repo"]),
        (&json!(true), &json!(world.arg("repo")))
    );
    world.glas(&["runs", "--needs-approval"]).ok().says("needs approval");

    api.post(&format!("/v1/approvals/{approval}/answer"), &json!({ "choice": "approve" })).is(200);
    api.finished(&run);
    assert_eq!(listed(&api, waiting, "run_id"), [""; 0]);
}
