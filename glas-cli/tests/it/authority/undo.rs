//! Taking back a call or an apply.

use super::*;

fn undo(world: &World, call: usize) -> Ran {
    world.glas(&["undo", "last", "--call", &format!("call_{call}_1")])
}

#[test]
fn a_call_is_undone_unless_a_later_one_built_on_it() {
    let world = running(&["echo 1 > a; rm -r src", "echo 2 >> a", "echo b > b", "true"]);
    world.run(&[]).ok();
    undo(&world, 1).exits(1).says("changed in the meantime: a");
    undo(&world, 4).exits(1).says("changed no file");
    undo(&world, 9).exits(2).says("has no call");
    undo(&world, 2).ok();
    undo(&world, 2).exits(1).says("already been undone");
    undo(&world, 1).ok();
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), "?? b\n");
}

#[test]
fn a_commit_is_undone_and_the_agent_is_told() {
    let look = Reply::shell("git log --format=%s; git status --porcelain");
    let commit = Reply::shell("git add a && git commit -qm Mine");
    let world = World::new([Reply::shell("touch a"), commit, done(), look, done()]);
    assert_eq!(world.run(&["--json"]).ok().evidence().changes.unwrap().commits.len(), 1);
    undo(&world, 2).ok();
    go_on(&world, &[]).ok();
    assert_eq!(heard(&world)[2].trim(), "Start\n?? a");
    assert_has(&world.model.requests()[3].user_messages().concat(), "undone your call call_2_1");
}

#[test]
fn undoing_an_apply_never_overwrites_what_the_user_did_since() {
    let world = running(&["echo agent > README.md; echo agent > made"]);
    world.run(&[]).ok();
    world.glas(&["undo", "last"]).exits(1).says("no apply to take back");
    world.glas(&["apply", "last"]).ok();
    world.write("repo/b", "user\n");
    world.git(&["add", "b"]);
    world.git(&["commit", "--quiet", "--message=Later"]);
    world.write("repo/README.md", "user\n");

    world.glas(&["undo", "last"]).exits(1).says("changed in the meantime: README.md");
    assert_eq!([world.read("repo/README.md"), world.read("repo/made")], ["user\n", "agent\n"]);
    world.write("repo/README.md", "agent\n");
    world.glas(&["undo", "last"]).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(world.git(&["log", "--format=%s"]), "Later\nStart\n");
}

#[test]
fn applies_of_one_session_are_taken_back_latest_first() {
    let world =
        World::new([Reply::shell("echo 1 > a"), done(), Reply::shell("echo 2 > a"), done()]);
    let first = world.run(&["--json"]).ok().evidence().run_id;
    go_on(&world, &[]).ok();
    for (verb, run, content) in [("apply", &*first, "1\n"), ("apply", "last", "2\n")] {
        world.glas(&[verb, run]).ok();
        assert_eq!(world.read("repo/a"), content);
    }
    world.glas(&["undo", &first]).exits(1).says("another run");
    world.glas(&["undo", "last"]).ok();
    world.glas(&["undo", &first]).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_call_that_was_applied_is_undone_in_the_source_by_the_next_apply() {
    let world = running(&["touch a", "touch b"]);
    world.run(&[]).ok();
    world.glas(&["apply", "last"]).ok();
    undo(&world, 1).ok();
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), "?? b\n");
}
