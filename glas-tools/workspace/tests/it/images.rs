//! Pictures from `read_file`.

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::json;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0";
const ENCODED: &str = "iVBORw0KGgoA";

fn reading(content: &[u8], vision: bool) -> World {
    let world =
        World::new([Reply::call("read_file", json!({ "path": "shot" })), Reply::text("Seen.")]);
    world.write("repo/shot", content);
    world.set("profiles", "model.vision", vision);
    world
}

#[test]
fn a_model_with_vision_gets_the_picture() {
    let world = reading(PNG, true);
    world.run(&[]).ok();
    assert!(world.model.requests()[1].mentions(&format!("data:image/png;base64,{ENCODED}")));
}

#[test]
fn otherwise_the_model_is_told_why_and_the_run_goes_on() {
    for (content, vision, told) in [
        (PNG.to_vec(), false, "cannot see images"),
        (PNG.repeat(500_000), true, "larger than 3.75 MiB"),
        (b"GIF89a is a format.".to_vec(), true, "GIF89a is a format."),
    ] {
        let world = reading(&content, vision);
        world.run(&[]).ok();
        let request = &world.model.requests()[1];
        assert!(request.tool_results()[0].contains(told) && !request.mentions("base64"));
    }
}
