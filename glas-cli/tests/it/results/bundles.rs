//! A transcript in a bundle.

use glas_core::digest::Digest;
use glas_testbed::World;
use glas_testbed::subagents::{PARENT, scripted_agents, tasks};
use glas_testkit::Reply;
use serde_json::{Value, json};

type Change<'a> = &'a dyn Fn(&mut Value);

fn exported(world: &World, flags: &[&str]) -> Value {
    world.glas(&[&["export", "last", "--output", "-"], flags].concat()).ok().json()
}

fn verify(world: &World, bundle: &Value, flags: &[&str]) -> glas_testbed::Ran {
    world.write("cwd/run.json", bundle.to_string());
    world.glas(&[&["verify", "run.json", "--key", "glas.pem"], flags].concat())
}

#[test]
fn verify_gives_the_transcript_back_and_names_each_change_to_it() {
    let world = scripted_agents([
        (PARENT, vec![Reply::shell("echo $((0 + 1)) failed"), tasks(&["Help"])]),
        ("Help", vec![Reply::shell("printf '\\0\\033[2J'; seq 20000 | tee made.txt")]),
    ]);
    world.run(&[]).ok();
    world.write("cwd/glas.pem", world.glas(&["key"]).ok().stdout);
    let bundle = exported(&world, &["--with-transcript"]);
    verify(&world, &bundle, &[]).ok().says("5 texts, all as recorded");
    let verified = verify(&world, &bundle, &["--json"]).ok().json();
    assert_eq!(verified["transcript"], json!(super::transcript(&world, "full=true").runs[0]));

    let digest = Digest::of("1 failed\n").to_string();
    let remove = |from: &mut Value, key: &str| drop(from.as_object_mut().unwrap().remove(key));
    let cases: [(&str, Change<'_>); 6] = [
        ("the result of the call `call_1_1`", &|it| it["texts"][&digest] = json!("0 failed\n")),
        ("a text was dropped", &|it| remove(&mut it["texts"], &digest)),
        ("no record names", &|it| it["texts"][Digest::of("x").as_str()] = json!("x")),
        ("record 2 was changed", &|it| it["subagents"][0]["records"][1]["more"] = json!(1)),
        ("differ in `outcome`", &|it| it["subagents"][0]["evidence"]["outcome"] = json!("failed")),
        ("was dropped", &|it| it["subagents"] = json!([])),
    ];
    for (message, change) in cases {
        let mut changed = bundle.clone();
        change(&mut changed["transcript"]);
        verify(&world, &changed, &[]).exits(1).says(message);
    }
    let (mut plain, mut stripped) = (exported(&world, &[]), bundle.clone());
    assert_eq!(plain.as_object().unwrap().len(), 2);
    plain["transcript"] = bundle["transcript"].clone();
    verify(&world, &plain, &[]).exits(1).says("a transcript was added");
    remove(&mut stripped, "transcript");
    verify(&world, &stripped, &[]).exits(1).says("the transcript was dropped");
}
