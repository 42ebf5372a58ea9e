//! What git ignores is delivered if the agent meant to keep it, and is named otherwise.

use super::*;

fn ignoring(patterns: &str) -> Project {
    Project::new(&format!(
        r"printf '%s\n' {patterns} > .gitignore; git add .; git commit -qm Ignore"
    ))
}

/// The agent has written one file into an ignored folder, moved one there, and added one to git.
fn with_files_to_keep() -> Project {
    let project = ignoring("lib/");
    project.plan([write_file("web/lib/api.js")]).start(
        "mkdir lib; mv src/main.py lib/moved.py; echo added > lib/added.js; git add -f lib/added.js",
    );
    project
}

#[test]
fn a_file_that_was_written_moved_or_added_reaches_the_checkout() {
    let project = with_files_to_keep();
    let all = ["lib/added.js", "lib/moved.py", "src/main.py", "web/lib/api.js"];
    assert_eq!(paths(&project.json("show last")["changes"]), all);
    let applied = project.apply("");
    assert_eq!((paths(&applied), left_behind(&applied)), (all.into(), vec![]));
}

#[test]
fn only_a_file_that_was_added_to_git_reaches_a_branch() {
    let made = with_files_to_keep().branch("");
    assert_eq!(paths(&made), ["lib/added.js", "src/main.py"]);
    assert_eq!(left_behind(&made), ["lib/moved.py not_in_git", "web/lib/api.js not_in_git"]);
}

#[test]
fn a_file_that_the_agent_stops_ignoring_is_delivered() {
    let project = ignoring("app.lock");
    project.start("echo pinned > app.lock; : > .gitignore; git add -A; git commit -qm Pin");
    assert_eq!(paths(&project.branch("")), [".gitignore", "app.lock"]);
    assert_eq!(paths(&project.apply("")), [".gitignore", "app.lock"]);
}

#[test]
fn a_commands_output_is_named_as_left_behind_and_can_be_included() {
    let project = ignoring("dist/");
    let ran = project.start("mkdir dist; echo report > dist/report.html; echo map > dist/app.map");
    let summed_up = json!([{ "path": "dist/", "reason": "ignored", "files": 2, "bytes": 11 }]);
    for listing in ["show last", "diff last", "apply last"] {
        assert_eq!(project.json(listing)["left_behind"], summed_up, "{listing}");
    }
    ran.says("dist/").says("--include");
    assert_eq!(paths(&project.apply("--include dist/report.html")), ["dist/report.html"]);
    assert_eq!(project.sh("cat dist/*"), "report");
}

#[test]
fn what_the_agent_makes_and_ignores_is_left_behind() {
    let project = Project::new("");
    // The files are there before the rule is, so one checkpoint has them as ordinary files.
    project.plan([Reply::shell("mkdir site; (cd site; touch $(seq 30))")]).start(
        r"printf '.env\nsite/\n' > .gitignore; echo planted-key > .env; git add -A; git commit -qm Site",
    );
    let evidence = project.json("show last");
    assert_eq!(paths(&evidence["changes"]), [".gitignore"]);
    assert_eq!(left_behind(&evidence), [".env ignored", "site/ ignored"]);
    assert_eq!(column(&project.branch("")["commits"], "title"), ["Site"]);
    assert_eq!(paths(&project.apply("")), [".gitignore"]);
}

#[test]
fn a_file_that_was_never_copied_is_never_overwritten() {
    let project = ignoring(".env");
    project.sh("echo users > .env");
    project.plan([write_file(".env")]).start("echo new > new");
    let applied = project.apply("");
    assert_eq!(paths(&applied), ["new"]);
    assert_eq!(left_behind(&applied), [".env not_copied"]);
    project.glas("apply last --include .env").says(".env");
    assert_eq!(project.sh("cat .env"), "users");
}

#[test]
fn nothing_is_written_among_installed_dependencies() {
    let project = ignoring("node_modules/");
    project.sh("mkdir -p node_modules/pad; echo installed > node_modules/pad/index.js");
    project.world.set("sandboxes", "config.toolchains", json!(["node"]));
    project.plan([write_file("node_modules/pad/index.js"), write_file("node_modules/pad/new.js")]);
    project.start("echo new > new");
    assert_eq!(paths(&project.apply("")), ["new"]);
    assert_eq!(project.sh("cat node_modules/pad/*"), "installed");
}

#[test]
fn ignoring_a_guarded_path_does_not_hide_it_from_the_rules() {
    let project = Project::new("");
    project.world.rule(json!({ "id": "guard", "decision": "deny", "paths": ["vault/**"] }));
    // With no redirection, only a look at the files can tell what the command wrote.
    project.plan([
        Reply::shell("echo 'va*/' > .gitignore"),
        Reply::shell("mkdir vault; touch vault/key"),
    ]);
    project.start("find . -name key");
    assert_eq!(project.seen(), "");
    assert_has(&project.glas("audit last").ok().stdout, "vault/key");
}

#[test]
fn the_model_is_told_what_is_delivered() {
    let project = Project::new("");
    project.start("true");
    assert_has(&project.world.model.requests()[0].system(), "ignore");
}
