//! A question that is on the screen when its run reaches the time limit.

use glas_testbed::World;
use glas_testbed::waiting::{SERVED_LIMIT_SECONDS, pending};
use glas_testkit::Reply;
use serde_json::json;

use super::support::{Screen, new_chat};
use super::write_file;

#[test]
fn the_question_stays_and_its_answer_goes_on_in_the_chat() {
    let world = World::new([write_file("a"), Reply::text("Written after lunch.")]);
    world.rule(json!({ "id": "confirm", "decision": "ask", "effects": ["write"] }));
    world.set("profiles", "limits.timeout_seconds", SERVED_LIMIT_SECONDS);
    let mut screen = Screen::open(new_chat(&world));
    screen.prompts("> ").types("Write it\r").shows("Allow?");
    screen.shows("It goes on after your answer").shows("+in a").shows("Allow?").types("y\n");
    screen.shows("Written after lunch.").prompts("> ").types("/apply\r").prompts("> ");
    assert_eq!((world.read("repo/a").as_str(), pending(&world)), ("in a\n", vec![]));
}
