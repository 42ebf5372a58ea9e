//! Lent dependencies last for a session, and are told apart from the agent's work.

use super::*;

/// A checkout with installed packages, and an environment that ignores itself as uv's does.
fn installed() -> Project {
    let project = Project::new(
        "echo '{}' > package.json; printf 'node_modules\\n.env\\n' > .gitignore; git add .; git commit -qm Ignore
        mkdir -p node_modules/old .venv/bin; echo old > node_modules/old/index.js; echo key > .env
        echo '*' > .venv/.gitignore; echo 'home = /usr/bin' > .venv/pyvenv.cfg",
    );
    project.world.set("sandboxes", "config.toolchains", json!(["node", "python"]));
    project
}

#[test]
fn a_run_first_says_what_it_was_lent_and_leaves_nothing_of_that_behind() {
    let project = installed();
    let ran = project.start("cat node_modules/old/index.js; git status --short");
    assert_eq!(project.seen(), "old");
    let said = ran.stderr.lines().find(|line| line.contains("lent: ")).unwrap();
    assert!(said.starts_with("note: lent: .venv, node_modules"), "{ran}");
    assert!(said.contains("found and not lent: ") && said.contains(".env"), "{ran}");
    assert_eq!(project.json("diff last")["left_behind"], json!([]));
}

#[test]
fn installs_of_both_sides_are_in_the_next_run_and_in_no_patch() {
    let project = installed();
    project.start(
        "mkdir node_modules/agents; echo agents | tee node_modules/agents/index.js .venv/bin/tool",
    );
    project.sh("mkdir node_modules/users; echo users > node_modules/users/index.js");
    project.go_on("cat node_modules/*/index.js .venv/bin/tool");
    assert_eq!(project.seen(), "agents\nold\nusers\nagents");
    let applied = project.apply("");
    assert_eq!(paths(&applied), [""; 0]);
    assert_eq!(left_behind(&applied), [".venv/bin/ ignored", "node_modules/ ignored"]);
    assert_eq!(
        project.sh("ls node_modules .venv/bin | xargs"),
        ".venv/bin: node_modules: old users"
    );

    project.start("ls node_modules");
    assert_eq!(project.seen(), "old\nusers");
}

#[test]
fn a_build_that_was_copied_is_not_the_agents_work() {
    let project = Project::new(
        "echo build > .gitignore; git add .; git commit -qm Ignore; mkdir build; echo cache > build/CMakeCache.txt",
    );
    project.world.set("sandboxes", "config.toolchains", json!(["c"]));
    project.start("cat build/CMakeCache.txt; echo report > build/report.txt");
    let left = json!([{ "path": "build/", "reason": "ignored", "files": 1, "bytes": 7 }]);
    assert_eq!(
        (project.seen(), &project.json("diff last")["left_behind"]),
        ("cache".into(), &left)
    );
}

#[test]
fn doctor_says_what_a_repo_lacks_in_the_sandbox() {
    let project = installed();
    project.sh("rm -r node_modules; touch Package.swift");
    let ran = project.glas(&format!("doctor -p {PROFILE} --repo ../repo")).exits(1);
    for said in
        ["`node --version` gives v", "run `npm install`", "the sandbox has no `swift`", ".env"]
    {
        assert_has(&ran.stdout, said);
    }
    project.glas("doctor --repo ../missing").exits(1).says("cannot work on");
    assert_eq!(project.sh("git status --short"), "?? Package.swift");
}
