//! Signals, full disks and other applies leave a checkout whole or untouched.

use rustix::process::Signal;

use super::*;

const FILES: usize = 400;
const STAGING: &str = ".glas-harness-apply-";

/// The agent has changed every one of the files in `many/` from `old` to `new`.
fn with_many_changes() -> Project {
    let fill = |word| format!("echo {word} | tee $(seq -f many/%g {FILES})");
    let project =
        Project::new(&format!("mkdir many; {}; git add .; git commit -qm Many", fill("old")));
    project.start(&fill("new"));
    project
}

fn changed(project: &Project) -> usize {
    project.sh("grep -lx new many/* | wc -l").parse().unwrap()
}

fn is_staging(project: &Project) -> bool {
    let mut top = std::fs::read_dir(project.world.path("repo")).unwrap().flatten();
    top.any(|entry| entry.file_name().to_string_lossy().starts_with(STAGING))
}

fn is_renaming(project: &Project) -> bool {
    std::fs::read(project.world.path("repo/many/1")).is_ok_and(|content| content == b"new\n")
}

/// Signals an apply once it has come as far as `moment`. A quick apply may be further by then, so
/// the tests assert what must hold wherever the signal lands.
fn cut(project: &Project, moment: fn(&Project) -> bool, signal: Signal) -> Ran {
    let apply = project.world.spawn(&mut project.command("apply last"));
    let is_due = || moment(project) || is_renaming(project) || !apply.stderr().is_empty();
    wait_for("the apply to begin", || is_due().then_some(()));
    apply.signal(signal);
    apply.wait()
}

#[test]
fn an_apply_that_is_interrupted_is_whole_or_absent_and_says_which() {
    let project = with_many_changes();
    let before = project.state();
    for moment in [is_staging, is_renaming] {
        for signal in [Signal::INT, Signal::TERM] {
            let ran = cut(&project, moment, signal);
            if changed(&project) == FILES {
                ran.says("Applied");
                project.glas("undo last").ok();
            } else {
                assert!(ran.code.is_some_and(|code| code != 0) && !ran.stderr.is_empty(), "{ran}");
            }
            assert_eq!(project.state(), before);
        }
    }
}

#[test]
fn after_a_kill_only_the_next_apply_touches_the_checkout() {
    let project = with_many_changes();
    cut(&project, is_renaming, Signal::KILL);
    project.sh("echo user >> README.md");
    let (before, was_halfway) = (project.state(), changed(&project) < FILES);
    for line in ["runs", "sessions", "show last", "audit last", "diff last", GC] {
        project.glas(line).ok();
        assert_eq!(project.state(), before, "{line}");
    }
    let settled = project.glas("apply last --json").ok();
    let is_silent = settled.json()["notes"] == json!([]) && settled.stderr.is_empty();
    assert!(!(was_halfway && is_silent), "{settled}");
    assert_eq!((changed(&project), is_staging(&project)), (FILES, false));
    project.glas("undo last").ok();
    assert_eq!(project.sh("git status --short"), " M README.md");
}

#[test]
fn what_the_user_commits_after_a_kill_is_never_reverted() {
    let project = with_many_changes();
    project.world.write("patch", project.glas("diff last").ok().stdout);
    cut(&project, is_renaming, Signal::KILL);
    project.sh("git checkout -q .; git clean -qfdx; git apply ../patch; git commit -qam 'By hand'");
    for line in ["runs", "apply last"] {
        project.glas(line).ok();
        assert_eq!(project.sh("git status --short"), "", "{line}");
    }
}

#[test]
fn applies_from_a_repo_and_its_subfolder_take_turns_across_data_folders() {
    let project = Project::new("mkdir ../second; cp -r ../glas/catalog ../second");
    let sides = [("glas", "repo", "src/"), ("second", "repo/src", "")];
    let command = |home: &str, line: &str| {
        let mut command = project.command(line);
        command.env("GLAS_HOME", project.world.path(home));
        command
    };
    for (home, repo, folder) in sides {
        let fill = format!("for n in $(seq 100); do echo {home}-$n | tee {folder}{home}-$n; done");
        let line = format!("run Work -p {PROFILE} --repo ../{repo}");
        project.plan([Reply::shell(fill)]).world.finish(&mut command(home, &line)).ok();
    }
    let at_once = |line| {
        for running in sides.map(|(home, ..)| project.world.spawn(&mut command(home, line))) {
            running.wait().ok();
        }
    };
    for _ in 0..2 {
        at_once("apply last");
        assert_eq!(project.sh(r"cd src; grep '' *-* | grep -c '^\(.*\):\1$'"), "200");
        at_once("undo last");
        assert_eq!(project.sh("git status --short"), "");
    }
}

/// Runs a script in `small/`, a disk of 16 MB that only it sees. `glas` is the binary.
fn on_a_small_disk(project: &Project, script: &str) -> Ran {
    let (small, mut command) = (project.world.arg("small"), project.world.program("bwrap"));
    std::fs::create_dir(&small).unwrap();
    command.args(["--dev-bind", "/", "/", "--die-with-parent", "--size", "16000000"]);
    command.args(["--tmpfs", &small, "--chdir", &small, "sh", "-ec"]);
    command.arg(format!("glas() {{ \"$0\" \"$@\"; }}\n{script}"));
    project.world.finish(command.arg(glas_testbed::binary()))
}

#[test]
fn an_apply_that_fills_the_disk_leaves_the_old_state_and_can_be_tried_again() {
    // Other files take the room that the large pending edit gives up, and would need back.
    let set_up = "mkdir out; seq 32 | split -l 1 - out/; git add .; git commit -qm Out
        seq 30000 >> README.md";
    let work = "echo agent > README.md; rm -r src; yes | head -c 1M | split -b 32K - out/";
    for data_folder in ["", "cp -r ../glas .; export GLAS_HOME=$PWD/glas"] {
        let project = Project::new(set_up);
        project.plan([Reply::shell(work)]);
        let script = format!(
            "{data_folder}
            cp -a ../repo .; glas run Work -p {PROFILE} --repo repo
            cat /dev/zero > filler 2> /dev/null || truncate -s -400K filler
            glas apply last 2> ../refusal || cp -a repo ../after-refusal
            rm filler; glas apply last; cp -a repo ../after-apply"
        );
        on_a_small_disk(&project, &script).ok();
        assert_has(&project.world.read("refusal"), "space");
        project.sh("diff -r -x .git . ../after-refusal");
        let look = "cd ../after-apply; ls; cat README.md; cat out/* | wc -c";
        assert_eq!(project.sh(look), "README.md\nout\nagent\n1048576");
    }
}

#[test]
fn gc_frees_a_data_folder_that_a_run_has_filled() {
    let project = Project::new("");
    project.plan([Reply::shell("cat /dev/zero > big")]);
    // The filler takes whatever room the run's end gave back.
    let script = format!(
        "cp -r ../glas/catalog .; export GLAS_HOME=$PWD
        glas run Fill -p {PROFILE} --repo ../repo || true
        cat /dev/zero > filler 2> /dev/null || true
        glas {GC} --unapplied; glas runs --json > ../runs.json; du -sk --exclude=filler . > ../used
        glas run Again -p {PROFILE} --repo ../repo"
    );
    on_a_small_disk(&project, &script).ok();
    let runs: Value = serde_json::from_str(&project.world.read("runs.json")).unwrap();
    assert!(runs[0]["finished_at"].is_string(), "{runs}");
    assert!(project.sh("cut -f1 ../used").parse::<u32>().unwrap() < 4000);
}

#[test]
fn git_works_after_a_run_was_cancelled_inside_a_commit() {
    let project = Project::new("");
    // Git holds its lock while the editor runs, and only the editor is given this path.
    let message = project.world.arg("repo/.git/COMMIT_EDITMSG");
    project.plan([Reply::shell("echo more >> README.md; GIT_EDITOR='sleep 600; :' git commit -a")]);
    let run = project.world.spawn(&mut project.world.run_command());
    wait_for("the editor", || {
        std::fs::read_dir("/proc").unwrap().flatten().find(|process| {
            let line = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
            String::from_utf8_lossy(&line).contains(&message)
        })
    });
    project.glas("cancel last").ok();
    run.wait().exits(130);
    project.go_on("git commit -qam More; git log --format=%s");
    assert_eq!(project.seen(), "More\nStart");
}
