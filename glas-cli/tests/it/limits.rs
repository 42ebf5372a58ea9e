//! A run whose commands reach a limit. Every runaway here has a bound of its own.

use glas_testbed::World;
use glas_testkit::Reply;
use serde_json::json;

const TAKE: &str = "import time\nkept = b'x' * (128 << 20)\ntime.sleep(60)\n";

#[test]
fn the_model_the_user_and_the_journal_hear_of_a_stop_and_the_run_goes_on() {
    let world = World::new([
        Reply::shell("python3 take.py"),
        Reply::call("start_command", json!({ "command": "python3 take.py" })),
        Reply::call("command_output", json!({ "id": 1, "wait": 120 })),
        Reply::shell("echo alive"),
        Reply::text("Done."),
    ]);
    world.write("repo/take.py", TAKE);
    world.set(
        "sandboxes",
        "config.limits",
        json!({ "total_memory_mib": 64, "disk_mib": "unlimited" }),
    );
    world.set("tools", "tools", json!(["run_terminal_cmd", "start_command", "command_output"]));
    let why = "the sandbox reached its limit of 64 MiB of memory (`limits.total_memory_mib`)";
    let stop = format!("stopped `python3`: {why}");
    world.run(&[]).ok().says(&stop);
    let results = world.model.requests().last().unwrap().tool_results();
    assert!(results[0].contains(why) && results[2].contains(why), "{results:#?}");
    assert_eq!(results[3], "alive\n");
    let records = world.journal("last").into_iter().map(|record| json!(record));
    let stops = records.filter(|record| record["state"] == "limit_reached");
    assert_eq!(stops.map(|record| record["detail"].clone()).collect::<Vec<_>>(), [&*stop; 2]);
}

/// The data folder is on a disk of 48 MB that only this run sees.
#[test]
fn a_writer_is_stopped_before_a_small_disk_is_full() {
    for (limits, file, percent, why) in [
        (json!({}), "big", 35, "(`limits.disk_mib`)"),
        (json!({ "disk_mib": 4096 }), "ignored", 85, "disk is nearly full"),
    ] {
        let world = World::new([
            Reply::shell(format!("bash fill.sh {file} {percent}")),
            Reply::shell(format!("rm {file}; echo alive")),
            Reply::text("Done."),
        ]);
        // It takes that share of the free space at once, and then goes on slowly.
        let fill = "head -c $(($(df -B1 --output=avail . | tail -1) * $2 / 100)) /dev/urandom >$1
            for n in {1..600}; do head -c 64K /dev/urandom || exit; sleep 0.03; done >>$1";
        world.write("repo/fill.sh", fill);
        world.write("repo/.gitignore", "ignored\n");
        world.write("small/.keep", "");
        world.set("sandboxes", "config.limits", limits);
        let (run, mut command) = (world.run_command(), world.program("bwrap"));
        command.args([
            "--dev-bind",
            "/",
            "/",
            "--die-with-parent",
            "--size",
            "48000000",
            "--tmpfs",
        ]);
        let script = r#"cp -r ../glas/catalog ../small; GLAS_HOME=$PWD/../small exec "$0" "$@""#;
        command.arg(world.path("small")).args(["sh", "-c", script]);
        world.finish(command.arg(run.get_program()).args(run.get_args())).ok().says(why);
        let results = world.model.requests().last().unwrap().tool_results();
        assert!(
            results[0].contains("Glas stopped this command") && results[0].contains(why),
            "{results:#?}"
        );
        assert!(!results[0].contains("No space") && results[1] == "alive\n", "{results:#?}");
    }
}
