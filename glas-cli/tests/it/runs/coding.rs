//! The built-in coding tool profile, with nobody there to ask.

use super::*;

#[test]
fn unclear_lines_run_while_changed_paths_and_pushes_are_still_caught() {
    let world = shell_world(&[
        r#"out=$(mktemp); ls > "$out"; cat "$out""#,
        r#"for f in *.csv; do sort "$f" > "$f.sorted"; done"#,
        "PY=python3; $PY -V",
        r#"cd "$(git rev-parse --show-toplevel)" && ls > f"#,
        "head -c 3 < /dev/zero | wc -c",
        r#"ci=.github/workflows; mkdir -p $ci; echo a > "$ci/a.yml""#,
        "git -C . push",
        "G=git; $G push",
    ]);
    world.write("repo/a.csv", "b\na\n");
    world.set("profiles", "tool_profile", "tools.agent-dev@1.0.0");
    let evidence = world.run(&["--json"]).ok().evidence();
    let rules = [&["work"; 6][..], &["no-push", "default"]].concat();
    assert_eq!(recorded(&world, "tool.decided", "rule"), rules);
    let changed: Vec<_> =
        evidence.changes.unwrap().files.into_iter().map(|file| file.path).collect();
    assert_eq!(changed, ["a.csv.sorted", "f"]);
    let results = results(&world);
    assert!(results[0].contains("README.md") && results[2].starts_with("Python 3"), "{results:?}");
    assert!(
        results[5].contains("Rolled back your change to .github/workflows/a.yml"),
        "{results:?}"
    );
    assert!(results[7].starts_with("Denied"), "{results:?}");
}
