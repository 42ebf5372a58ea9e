//! What is refused, with nothing written.

use glas_testbed::World;

use super::support::{Imported, import};

#[test]
fn a_broken_set_up_is_named_and_nothing_is_written() {
    let bomb = (0..30)
        .map(|n| format!("a{}: &a{} [*a{n}, *a{n}]\n", n + 1, n + 1))
        .collect::<Vec<_>>()
        .concat();
    for (product, content, cause) in [
        ("openclaw", "{\n key: made-up }".into(), "line 2"),
        ("openclaw", "[]".into(), "holds no settings"),
        ("openclaw", "[".repeat(200_000), "64 levels"),
        ("openclaw", " ".repeat(5 << 20), "larger than 4 MiB"),
        ("openclaw", "{ $include: 'openclaw.json' }".into(), "includes itself"),
        ("openclaw", "{ $include: 'absent.json' }".into(), "absent.json"),
        ("openclaw", "{ agent: { model: '${UNSET}' } }".into(), "variable UNSET"),
        (
            "openclaw",
            "{ agent: { sandbox: { mode: 'made-up' } } }".into(),
            "one of off, non-main, all",
        ),
        ("openclaw", "{ tools: { deny: { exec: true } } }".into(), "`tools.deny` must be"),
        (
            "openclaw",
            "{ agents: { list: [{ id: 'a b' }, { id: 'A-B' }] } }".into(),
            "an id of its own",
        ),
        ("hermes", "model:\n  api_key: \"made-up\n".into(), "config.yaml:"),
        ("hermes", "approvals:\n  deny:\u{a0}[rm]".into(), ":2: a no-break space"),
        ("hermes", "# nothing\n".into(), "holds no settings"),
        ("hermes", format!("a0: &a0 x\n{bomb}"), "too deep or large"),
        ("hermes", "model: { default: x, base_url: 'not a URL' }".into(), "does not fit Glas"),
    ] {
        let world = World::new([]);
        world.write("home/.openclaw/openclaw.json", &content);
        world.write("home/.hermes/config.yaml", &content);
        import(&world, product, &[]).exits(2).says(cause);
        assert!(!world.path("cwd/new dir").exists(), "{cause}");
    }
    import(&World::new([]), "hermes", &[]).exits(2).says("config.yaml");
}

#[test]
fn no_file_is_overwritten() {
    let Imported { world, .. } = Imported::hermes("");
    world.write("cwd/new dir/tools/tools.hermes.main.yaml", "mine");
    std::fs::remove_dir_all(world.path("cwd/new dir/profiles")).unwrap();
    import(&world, "hermes", &[]).exits(2).says("exists, so nothing was written");
    assert_eq!(world.read("cwd/new dir/tools/tools.hermes.main.yaml"), "mine");
    assert!(!world.path("cwd/new dir/profiles").exists());
}
