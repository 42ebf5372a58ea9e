//! A chat's background commands, in a store that machines share.

use glas_counterparts::postgres::Postgres;
use glas_testbed::{World, wait_for};
use glas_testkit::Reply;

use crate::piped::{PipedChat, in_workspace, is_locked};
use crate::support::new_chat;

#[test]
fn another_machine_waits_for_the_chat_and_then_gets_what_its_commands_wrote() {
    let start = "flock lock sh -c 'until test -e go; do sleep 0.01; done; mv go late; sleep 600' &";
    let done = || Reply::text("Done.");
    let world = World::new([Reply::shell(start), done(), done(), Reply::shell("ls"), done()]);
    let database = Postgres::start();
    world.share(&database, 60);
    let chat = PipedChat::open(&world, new_chat(&world));
    chat.says("Start", "Still running").says("Thanks", "Still running");
    let session = world.evidence("last").session_id.unwrap();
    std::fs::write(in_workspace(&world, "go"), "").unwrap();
    wait_for("the late change", || in_workspace(&world, "late").exists().then_some(()));

    let elsewhere = |arguments: &[&str]| world.finish(&mut world.on("other", arguments));
    let go_on = ["run", "--session", &session, "Go on"];
    elsewhere(&go_on).exits(1).says("a chat has background commands");
    elsewhere(&["apply"]).exits(1).says("a chat has background commands");
    world.glas(&["diff"]).ok().says("b/late");
    assert!(is_locked(&world, "lock"));
    chat.leave().ok();
    elsewhere(&go_on).ok();
    assert!(world.model.requests().pop().unwrap().tool_results()[1].contains("late"));
}
