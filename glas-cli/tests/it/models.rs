//! `models`, and how a run finds what it pulled.

mod hub;

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::os::unix::fs::PermissionsExt as _;

use glas_core::digest::Digest;
use glas_testbed::{PROFILE, Ran, World, wait_for};
use hub::{Hub, content};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::{Value, json};

const NAME: &str = "qwen3.5-4b";
const REPO: &str = "unsloth/Qwen3.5-4B-GGUF";
const MODEL: &str = "Qwen3.5-4B-Q4_K_M.gguf";
const FILES: [&str; 8] = [
    "BF16/Qwen3.5-4B-BF16-00001-of-00002.gguf",
    "BF16/Qwen3.5-4B-BF16-00002-of-00002.gguf",
    MODEL,
    "Qwen3.5-4B-Q8_0.gguf",
    "Qwen3.5-4B-UD-Q4_K_M.gguf",
    "README.md",
    "mmproj-BF16.gguf",
    "mmproj-F16.gguf",
];

fn pull(world: &World, hub: &Hub, arguments: &[&str]) -> Ran {
    let mut command = world.command(&["models", "pull"]);
    command.args(arguments).env("HF_ENDPOINT", &hub.endpoint).env("HF_TOKEN", "hf_dummy");
    world.finish(&mut command)
}

fn listed(world: &World, name: &str) -> Value {
    let models = world.glas(&["models", "--json"]).ok().json();
    models.as_array().unwrap().iter().find(|model| model["name"] == name).unwrap().clone()
}

fn holds(file: &Value, path: &str) -> bool {
    std::fs::read(file.as_str().unwrap()).unwrap() == content(path)
}

/// Its `llama-server` writes its arguments to `started`, and fails.
fn offline_world() -> World {
    let world = World::new([]);
    world.write("server", format!("#!/bin/sh\necho \"$@\" > '{}'\nexit 1\n", world.arg("started")));
    std::fs::set_permissions(world.path("server"), std::fs::Permissions::from_mode(0o755)).unwrap();
    world.edit("routes", |route| {
        *route = json!({
            "contract_version": "1.0", "id": "route.test", "protocol": "llama-server",
            "server": { "program": world.path("server"), "device": "auto" },
        });
    });
    world.set("profiles", "model.id", NAME);
    world
}

#[test]
fn a_known_model_is_pulled_used_and_removed() {
    let (world, hub) = (offline_world(), Hub::start(REPO, &FILES));
    world.glas(&["models"]).ok().says("gpt-oss-20b").says("~2.7 GB").says("not tried");
    world.run(&[]).exits(3).says("`glas-harness models pull qwen3.5-4b`");

    let pulled = pull(&world, &hub, &["Qwen3.5-4B", "--json"]).ok().says("100.0%").json();
    assert!(holds(&pulled["file"], MODEL) && holds(&pulled["projector"], "mmproj-F16.gguf"));
    assert_eq!(pulled["sha256"], Digest::of(content(MODEL)).hex());
    let entry = listed(&world, NAME);
    assert_eq!([&entry["pulled"], &entry["vision"]], [true, true]);
    assert_eq!(entry["bytes"], content(MODEL).len());
    pull(&world, &hub, &[NAME]).ok().says("model.id: qwen3.5-4b");
    assert_eq!(hub.state().fetched.len(), 2, "nothing is downloaded twice");
    assert!(hub.state().asked.iter().all(|head| head.contains("authorization: bearer hf_dummy")));
    assert!(hub.state().fetched.iter().all(|head| !head.contains("hf_dummy")));

    world.run(&[]).says("llama-server ended at start");
    let [model, projector] = ["file", "projector"].map(|key| pulled[key].as_str().unwrap());
    let started = world.read("started");
    assert!(started.contains(&format!("--model {model} --mmproj {projector} ")), "{started}");
    assert!(!started.contains("--device"), "{started}");

    world.glas(&["models", "remove", NAME]).ok();
    assert_eq!(
        std::fs::read_dir(std::path::Path::new(model).parent().unwrap()).unwrap().count(),
        0
    );
    assert_eq!(listed(&world, NAME)["pulled"], false);
    world.glas(&["models", "remove", NAME]).exits(2).says("has been pulled");
}

#[test]
fn a_cut_download_goes_on_and_a_corrupt_one_is_thrown_away() {
    for ignores_ranges in [false, true] {
        let (world, hub) = (World::new([]), Hub::start(REPO, &[MODEL]));
        hub.state().ignores_ranges = ignores_ranges;
        hub.state().corrupts = true;
        pull(&world, &hub, &[NAME]).exits(1).says("another SHA-256");
        hub.state().corrupts = false;
        hub.state().cut_after = Some(40_000);
        pull(&world, &hub, &[NAME]).exits(1).says("was cut").says("pull again");
        assert_eq!(listed(&world, NAME)["pulled"], false);
        assert!(holds(&pull(&world, &hub, &[NAME, "--json"]).ok().json()["file"], MODEL));
        let fetched = hub.state().fetched.clone();
        assert!(!fetched[1].contains("range:"), "{fetched:?}");
        assert!(fetched[2].contains("range: bytes=40000-"), "{fetched:?}");
    }
}

#[test]
fn any_repository_is_pulled_by_quantization_or_file() {
    let (world, hub) = (World::new([]), Hub::start("a/b", &FILES));
    for (source, file) in
        [("a/b", MODEL), ("a/b:q8_0", FILES[3]), ("a/b/Qwen3.5-4B-UD-Q4_K_M.gguf", FILES[4])]
    {
        let pulled = pull(&world, &hub, &[source, "--json"]).ok().json();
        assert!(holds(&pulled["file"], file), "{source}");
        assert_eq!(listed(&world, &file.to_lowercase().replace(".gguf", ""))["pulled"], true);
    }
    pull(&world, &hub, &["a/b", "--name", "mine"]).ok();
    pull(&world, &hub, &["a/b:Q8_0", "--name", "mine"]).exits(1).says("models remove mine");

    let hub = Hub::start("a/b", &["only.gguf"]);
    hub.state().hides_checksums = true;
    pull(&world, &hub, &["a/b"]).exits(2).says("no SHA-256");
    pull(&world, &hub, &["a/b", "--sha256", &"0".repeat(64)]).exits(1).says("another SHA-256");
    pull(&world, &hub, &["a/b", "--sha256", Digest::of(content("only.gguf")).as_str()]).ok();
}

#[test]
fn what_cannot_be_pulled_is_refused_before_any_download() {
    let (world, hub) = (World::new([]), Hub::start("a/b", &FILES));
    for (arguments, cause) in [
        (&["qwen9"][..], "names no model"),
        (&["../b"], "names no model"),
        (&["a/b/README.md"], "names no model"),
        (&["a/other"], "HF_TOKEN"),
        (&["a/b:Q2_K"], "Qwen3.5-4B-Q8_0.gguf"),
        (&["a/b:BF16"], "split model"),
        (&["a/b", "--name", "../out"], "cannot be a model's name"),
        (&["a/b", "--sha256", &"0".repeat(64)], "the hub lists"),
        (&["a/b", "--sha256", "abc"], "64 hex digits"),
    ] {
        pull(&world, &hub, arguments).exits(2).says(cause);
    }
    assert_eq!(hub.state().fetched, [""; 0]);
    world.glas(&["models", "remove", "../store"]).exits(2).says("cannot be a model's name");
}

#[test]
fn a_run_on_a_terminal_offers_to_pull_its_model() {
    let (world, hub) = (offline_world(), Hub::start(REPO, &[MODEL]));
    for (typed, is_pulled) in [("\n", false), ("Y\n", true)] {
        let person =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&person).and_then(|()| unlockpt(&person)).unwrap();
        rustix::fs::fcntl_setfl(&person, OFlags::NONBLOCK).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let name = ptsname(&person, Vec::new()).unwrap();
        let end = || rustix::fs::open(&name, flags, Mode::empty()).unwrap();
        let mut command = world.run_command();
        command.env("HF_ENDPOINT", &hub.endpoint).stdin(end()).stdout(end()).stderr(end());
        let mut run = command.spawn().unwrap();

        let (mut person, mut screen) = (File::from(person), Vec::new());
        wait_for("the offer", || {
            let _ = person.read_to_end(&mut screen);
            screen.ends_with(b"[y/N] ").then_some(())
        });
        person.write_all(typed.as_bytes()).unwrap();
        wait_for("the run's end", || {
            let _ = person.read_to_end(&mut screen);
            run.try_wait().unwrap()
        });
        assert_eq!(listed(&world, NAME)["pulled"], is_pulled);
        assert_eq!(world.path("started").exists(), is_pulled);
    }
}

#[test]
fn the_documented_routes_load() {
    let world = World::new([]);
    let blocks = include_str!("../../../docs/local-models.md").split("```yaml\n").skip(1);
    let mut routes = Vec::new();
    for block in blocks.map(|block| block.split("```").next().unwrap()) {
        let file = block.lines().next().unwrap().strip_prefix("# ").unwrap();
        world.write(&format!("glas/catalog/{file}"), block);
        routes.extend(block.lines().filter_map(|line| line.strip_prefix("id: route.")));
    }
    assert_eq!(routes.len(), 5);
    world.set("profiles", "credential_routes", json!(["credential.gateway"]));
    for route in routes {
        world.set("profiles", "model.route", format!("route.{route}"));
        let profiles = world.glas(&["profiles", "--json"]).ok().json();
        let ours = profiles.as_array().unwrap().iter().find(|found| found["ref"] == PROFILE);
        assert_eq!(ours.unwrap()["refusal"], Value::Null, "{route}");
    }
}
