//! Folders, `config.toml`, variables and `--catalog`.

use glas_testbed::{Ran, World};

/// Puts a profile, `harness.NAME`, into a catalog at `folder`.
fn add_catalog(world: &World, folder: &str, name: &str) {
    let profile = world.read("glas/catalog/profiles/test.yaml");
    let profile = profile.replace("harness.test", &format!("harness.{name}"));
    world.write(&format!("{folder}/profiles/{name}.yaml"), profile);
}

fn with_config(world: &World, toml: &str) -> Ran {
    world.write("glas/config.toml", toml);
    world.glas(&["profiles"])
}

#[test]
fn catalogs_of_every_layer_add_up() {
    let world = World::new([]);
    let layers = [
        ("glas/beside", "file"),
        ("home/team", "tilde"),
        ("variable", "variable"),
        ("cwd/one", "before"),
        ("cwd/two", "after"),
        ("cwd/three", "last"),
    ];
    for (folder, name) in layers {
        add_catalog(&world, folder, name);
    }
    world.write("glas/config.toml", "\u{feff}# Ours\r\n\r\ncatalogs = ['beside', '~/team']\r\n");
    let mut command =
        world.command(&["--catalog", "one", "profiles", "--catalog", "two", "--catalog=three"]);
    let listed = world.finish(command.env("GLAS_CATALOGS", world.arg("variable") + ":")).ok();
    for (_, name) in layers {
        assert!(listed.stdout.contains(&format!("harness.{name} ")), "{name} in {listed}");
    }
    world.finish(command.env("GLAS_CATALOGS", "one")).exits(2).says("relative path");
}

#[test]
fn nothing_is_read_from_the_current_folder() {
    let world = World::new([]);
    for folder in ["cwd", "cwd/glas-harness", "cwd/relative/glas-harness"] {
        world.write(&format!("{folder}/config.toml"), "broken");
        world.write(&format!("{folder}/catalog/profiles/broken.yaml"), "broken");
    }
    for xdg in ["", "relative"] {
        let mut command = world.command(&["profiles"]);
        world.finish(command.env("GLAS_HOME", "").env("XDG_CONFIG_HOME", xdg)).ok();
    }
}

#[test]
fn data_goes_where_the_variables_say() {
    let world = World::new([]);
    for (name, value, folder) in [
        ("XDG_DATA_HOME", "relative".to_owned(), "home/.local/share/glas-harness"),
        ("XDG_DATA_HOME", world.arg("xdg"), "xdg/glas-harness"),
        ("GLAS_HOME", "relative".to_owned(), "cwd/relative"),
    ] {
        world.finish(world.command(&["key"]).env_remove("GLAS_HOME").env(name, value)).ok();
        assert!(world.path(folder).join("keys/signing.pem").is_file(), "{folder}");
    }
}

#[test]
fn the_file_is_strict_and_its_errors_quote_no_secret() {
    let world = World::new([]);
    for (toml, cause) in [
        ("catalog = []", "unknown field"),
        ("log = 'loud'", "not a level"),
        ("\ntoken = hunter2", "line 2"),
        ("[channels.termnal]", "`termnal` is not compiled in"),
        ("[channels.terminal]\ntoken = 'hunter2'", "unknown field `token`"),
        ("channels.terminal = 'hunter2'", "`channels.terminal`"),
    ] {
        let ran = with_config(&world, toml).exits(2).says(cause).says("hint: ");
        assert!(!ran.stderr.contains("hunter2"), "{ran}");
    }
    with_config(&world, "[channels.terminal]").ok();
}

#[test]
fn variables_override_the_file_and_flags_override_both() {
    let world = World::new([]);
    with_config(&world, "log = 'loud'").exits(2);
    let with = |name, value, flags: &[&str]| {
        world.finish(
            world.command(&["profiles"]).args(flags).env("GLAS_UNRELATED", "[").env(name, value),
        )
    };
    with("GLAS_LOG", "", &[]).exits(2);
    with("GLAS_LOG", "WARN", &[]).ok();
    with("GLAS_LOG", "louder", &["--log", "warn"]).ok();
    with("GLAS_CHANNELS__TERMINAL__NOPE", "1", &["--log=off"])
        .exits(2)
        .says("unknown field `nope`");
}
