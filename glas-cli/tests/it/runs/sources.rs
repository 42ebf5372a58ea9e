//! Each kind of source, through the sandbox and back by `diff` and `apply`.

use glas_testbed::{PROFILE, World};
use serde_json::json;

use super::{files, recorded, results, shell_world};

const EDIT: &str = r"echo more >> README.md && printf '\0\1' > data.bin && rm src/main.py";
const COMMIT: &str =
    "git status --short && git add -A && git commit -qm Work && git log --format=%s";

fn sh(world: &World, script: &str) {
    world.finish(world.program("sh").args(["-ec", script]).current_dir(world.path("repo"))).ok();
}

#[test]
fn only_apply_changes_a_source_of_any_kind() {
    for (make, source, log) in [
        (":", "repo", Some("Work\nStart")),
        ("echo mine >> README.md; echo new > new", "repo", Some("?? new\nWork\nStart")),
        ("git worktree add -q ../linked", "linked", Some("Work\nStart")),
        ("rm -rf .git; git init -q", "repo", Some("?? data.bin\nWork")),
        ("rm -rf .git", "repo", None),
    ] {
        let world = shell_world(&[EDIT, COMMIT]);
        sh(&world, make);
        let look = || [files(&world.path("repo")), files(&world.path(source))];
        let before = look();
        let ran = world.glas(&["run", "-p", PROFILE, "--repo", &world.arg(source), "Go", "--json"]);
        let commits = ran.ok().json()["changes"]["commits"].as_array().unwrap().len();
        assert_eq!(commits, usize::from(log.is_some()), "{make}");
        let seen = results(&world).remove(1);
        assert!(seen.contains(log.unwrap_or("not a git repository")), "{make}: {seen}");
        world.write("patch", world.glas(&["diff", "last"]).ok().stdout);
        assert!(look() == before, "{make}");

        sh(&world, &format!("cd ../{source}; git apply --check ../patch"));
        world.glas(&["apply", "last"]).ok();
        assert_eq!(world.read(&format!("{source}/data.bin")), "\0\u{1}");
        sh(&world, &format!("cd ../{source}; git apply --check --reverse ../patch"));
    }
}

#[test]
fn a_branch_has_the_agents_commits_and_leaves_the_files_alone() {
    let world = shell_world(&[EDIT, COMMIT, "echo left > over"]);
    let commits = world.run(&["--json"]).ok().json()["changes"]["commits"].clone();
    world.glas(&["apply", "last", "--branch", "agent/work"]).ok();
    assert_eq!(commits, json!([world.git(&["rev-parse", "agent/work~"]).trim()]));
    assert_eq!(world.git(&["show", "agent/work:over"]), "left\n");
    assert_eq!(world.git(&["status", "--short"]), "");
    world.git(&["fsck", "--strict"]);
    world.glas(&["audit", "last", "--later"]).ok().says("branch agent/work: ok");
}

#[test]
fn git_settings_and_hooks_that_the_agent_writes_never_run_on_the_host() {
    let plant = "printf '#!/bin/sh\\ntouch %s/marker\\n' \"$PWD/../cwd\" > spy && chmod +x spy && \
                 git config core.fsmonitor ./spy && git config diff.external ./spy && \
                 git init -q inner && mkdir -p inner/.git/hooks && cp spy inner/.git/hooks/pre-commit && \
                 echo x > inner/file";
    let world = shell_world(&[plant]);
    world.run(&[]).ok();
    assert_eq!(recorded(&world, "tool.finished", "status"), ["ok"]);
    world.glas(&["diff", "last"]).ok();
    world.glas(&["apply", "last", "--branch", "work"]).ok();
    world.glas(&["apply", "last"]).ok();
    world.git(&["status"]);
    assert!(world.path("repo/inner/file").exists() && !world.path("repo/inner/.git").exists());
    assert!(!world.path("cwd/marker").exists());
}

#[test]
fn glas_folders_may_lie_in_the_repo_or_around_it_and_stay_hidden() {
    for (home, repo) in [("repo/.glas", "repo"), ("glas", "glas/repo")] {
        let world = shell_world(&[
            "find . -type f -not -path './.git/*' | sort; git log --format=%s; touch a",
        ]);
        sh(
            &world,
            &if repo == "repo" {
                format!("mv ../glas ../{home}")
            } else {
                format!("mv ../repo ../{repo}")
            },
        );
        let glas = |arguments: &[&str]| {
            world.finish(world.command(arguments).env("GLAS_HOME", world.path(home))).ok()
        };
        glas(&["run", "-p", PROFILE, "--repo", &world.arg(repo), "Go"]);
        assert_eq!(results(&world)[0].trim(), "./README.md\n./src/main.py\nStart", "{home}");
        glas(&["apply", "last"]);
        assert!(world.path(repo).join("a").exists());
    }
}
