//! Help, errors, pipes, signals and the list of extensions.

use glas_core::evidence::Outcome;
use glas_testbed::{PROFILE, World, wait_for};
use glas_testkit::Reply;
use rustix::process::Signal;

#[test]
fn help_starts_with_what_a_newcomer_needs() {
    let help = World::new([]).glas(&["--help"]).ok().stdout;
    let groups: Vec<_> = help.split("\n\n").skip(2).collect();
    assert!(groups[0].starts_with("Start an agent:") && groups[0].contains("\n  run "), "{help}");
    assert!(groups[1].starts_with("Set up:\n  profiles "), "{help}");
    let program = glas_cli::Cli::new().command().unwrap();
    for command in program.get_subcommands().filter(|command| !command.is_hide_set()) {
        assert_eq!(help.matches(&format!("\n  {command} ")).count(), 1, "{command} in {help}");
    }
}

#[test]
fn own_commands_show_an_example_and_take_json() {
    glas_cli::Cli::new().command().unwrap().debug_assert();
    let world = World::new([]);
    let own =
        "profiles,profiles new,prove,policy explain,policy replay,doctor,key,verify,gc,extensions";
    for command in own.split(',') {
        let help = world.finish(world.command(&[]).args(command.split(' ')).arg("--help"));
        help.ok().says(&format!("  glas-harness {command}")).says("--json").says("--catalog");
    }
}

#[test]
fn bad_usage_exits_with_2() {
    let world = World::new([]);
    for arguments in [&[][..], &["nonsense"], &["policy"], &["gc", "--older-than", "soon"]] {
        assert_eq!(world.glas(arguments).exits(2).stdout, "");
    }
}

#[test]
fn the_registry_lists_the_binarys_extensions() {
    let world = World::new([]);
    let listed = world.glas(&["extensions", "--json"]).ok().json();
    let name =
        |entry: &serde_json::Value| format!("{}-{}", entry["kind"], entry["id"]).replace('"', "");
    let names: Vec<_> = listed.as_array().unwrap().iter().map(name).collect();
    let read = |file: &str| -> serde_json::Value {
        let path = format!("{}/../catalog/registry/{file}", env!("CARGO_MANIFEST_DIR"));
        serde_json::from_slice(&fs_err::read(path).unwrap()).unwrap()
    };
    let index = read("index.json");
    let files = index["extensions"].as_array().unwrap().iter().map(|entry| &entry["file"]);
    let entries: Vec<_> = files.map(|file| read(file.as_str().unwrap())).collect();
    let default = entries.iter().filter(|entry| entry["default"] == true).map(name);
    assert_eq!(
        default.collect::<Vec<_>>().join(" "),
        "channel-http channel-mcp \
         channel-state-hub channel-terminal memory-fs rein-acp rein-claude-code rein-codex \
         rein-native rein-opencode sandbox-bwrap sandbox-host sandbox-sand-boxer sandbox-ssh \
         tool-agent tool-background tool-command tool-mcp tool-memory tool-skills tool-web \
         tool-workspace"
    );
    let built =
        |entry: &&serde_json::Value| entry["default"] == true || names.contains(&name(entry));
    assert_eq!(names, entries.iter().filter(built).map(name).collect::<Vec<_>>());
    assert_eq!(world.glas(&["extensions"]).ok().stdout.lines().count(), names.len() + 1);
}

#[test]
fn an_error_cannot_steer_the_terminal() {
    let ran = World::new([]).glas(&["verify", "x", "--key", "\x1b[2J\nhint: forged"]).exits(2);
    assert!(ran.stderr.contains("\\u{1b}[2J\n  hint: forged"), "{ran}");
}

#[test]
fn a_path_that_is_not_there_is_named_with_the_fix() {
    let world = World::new([]);
    let explain = ["policy", "explain", "-p", PROFILE, "--repo", "absent", "ls"];
    for (ran, fix) in [
        (world.glas(&["verify", "x", "--key", "absent"]), "name a file that you can read"),
        (world.run(&["--image", "absent"]), "name an image file that you can read"),
        (world.glas(&explain), "give --repo a folder that exists"),
    ] {
        ran.exits(2).says("`absent`").says(fix);
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let world = World::new([]);
    for arguments in [&["profiles", "--all"][..], &["extensions", "--json"], &["key"], &["--help"]]
    {
        let (_, closed) = std::io::pipe().unwrap();
        let output = world.command(arguments).stdout(closed).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = world.command(&["key"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn the_actor_comes_from_the_uid() {
    let world = World::new([Reply::text("Done.")]);
    let ran = world.finish(world.run_command().arg("--json").env("USER", "x").env("LOGNAME", "x"));
    let name = world.finish(world.program("id").arg("-un")).ok().stdout;
    assert_eq!(ran.ok().evidence().actor.to_string(), format!("adm:{}", name.trim()));
}

#[test]
fn an_interrupt_ends_the_program_while_its_input_is_open() {
    let world = World::new([Reply::hang()]);
    let running = world.spawn(world.run_command().stdin(std::process::Stdio::piped()));
    wait_for("the model's first request", || world.model.requests().pop());
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_eq!(world.evidence("last").outcome, Some(Outcome::Cancelled));
}
