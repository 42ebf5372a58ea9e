//! Policy on what really changed, and secrets in what is read and written.

use glas_testbed::SECRET;

use super::*;

fn guarding(world: World, decision: &str) -> World {
    world.write("repo/.gitignore", "*.env\nbuild/\n");
    let paths = ["src/**", "*.env", ".git/hooks/**"];
    world
        .rule(json!({ "id": "guard", "decision": decision, "effects": ["write"], "paths": paths }));
    world
}

#[test]
fn a_denied_path_is_restored_however_it_was_changed() {
    let ways = [
        "sed -i s/hello/bye/ src/main.py",
        "rm -r src",
        "mv src moved && ln -s moved src",
        "chmod +x src/main.py",
        "touch local.env",
        "mkdir -p .git/hooks && touch .git/hooks/pre-commit",
    ];
    let look = "cat src/main.py; ls local.env .git/hooks/pre-commit 2>/dev/null; mkdir build; touch build/out ok";
    let world = guarding(running(&[&ways[..], &[look]].concat()), "deny");
    world.run(&["--yes", "--fail-on-deny"]).exits(4);
    assert_eq!(column(&world, "effect.rolled_back", "rule"), ["guard"; 6].join(" "));
    let heard = heard(&world);
    for result in &heard[..6] {
        assert_has(result, "Rolled back your change");
    }
    assert_eq!(heard[6].trim(), "print('hello')");
    assert_eq!(changed(&world), "moved/main.py ok");
}

#[test]
fn an_asked_path_stays_only_if_approved() {
    let world = guarding(
        running(&["cp README.md src/yes", "cp README.md src/no", "echo a > src/a"]),
        "ask",
    );
    let run = start_waiting(&world);
    let asked = answer(&world, "approve", &[]);
    assert_eq!(asked["after_the_fact"], true);
    assert_has(text(&asked["diff"]), "+# Sample");
    let refused = answer(&world, "deny", &[]);
    assert_eq!(answer(&world, "approve", &[])["after_the_fact"], false);
    run.wait().ok();
    assert_eq!(records(&world, "approval.requested").len(), 3, "a planned write asks once");
    assert_eq!(column(&world, "effect.rolled_back", "approval_id"), text(&refused["id"]));
    assert_eq!(changed(&world), "src/a src/yes");
}

#[test]
fn a_background_process_is_checked_and_stopped() {
    let late =
        "(until test -e go; do sleep 0.01; done; touch src/late kept; sleep 600) >/dev/null 2>&1 &";
    let (release, released) = std::sync::mpsc::channel();
    let mut replies = [Reply::shell(late), done()].into_iter();
    let model = glas_testkit::ScriptedModel::answering(move |request| {
        if !request.tool_results().is_empty() {
            released.recv().unwrap_or_default();
        }
        replies.next().unwrap()
    });
    let (world, release) = (guarding(World::with_model(model), "deny"), release);
    let run = start_waiting(&world);
    wait_for("the call's end", || (world.model.requests().len() == 2).then_some(()));
    world.write(&format!("glas/sessions/{}/files/go", session_id(&world)), "");
    wait_for("the late write", || workspace_file(&world, "kept"));
    release.send(()).unwrap();
    run.wait().ok();
    assert_eq!(records(&world, "effect.rolled_back")[0]["call_id"], Value::Null);
    assert_eq!(changed(&world), "go kept");
    assert!(!anything_runs(&world));
}

#[test]
fn an_undo_does_not_pass_what_policy_never_checked() {
    let world = guarding(running(&["touch a"]), "deny");
    world.run(&[]).ok();
    world.write(&format!("glas/sessions/{}/files/src/unchecked", session_id(&world)), "");
    world.glas(&["undo", "last", "--call", "call_1_1"]).exits(1).says("src/unchecked");
    world.glas(&["apply", "last"]).ok();
    assert!(!world.path("repo/src/unchecked").exists());
}

#[test]
fn a_secret_is_masked_everywhere_and_its_marker_is_never_written_back() {
    let masked = "key=[glas:masked:credential.test]\nmode=a\n";
    let world = asking(World::new([
        Reply::call("read_file", json!({ "path": "settings" })),
        Reply::call("write_file", json!({ "path": "settings", "content": masked })),
        Reply::shell(format!("echo '{masked}' | tee settings")),
        Reply::call(
            "search_replace",
            json!({ "path": "settings", "old": "mode=a", "new": "mode=b" }),
        ),
        Reply::shell(format!("echo {SECRET}")),
        Reply::text(format!("It is {SECRET}.")),
    ]));
    world.write("repo/settings", format!("key={SECRET}\nmode=a\n"));
    let run =
        world.spawn(world.run_command().args(["--approvals", "wait"]).env("GLAS_LOG", "trace"));
    let asked = answer(&world, "approve", &["--comment", SECRET]);
    let ran = run.wait().ok();
    assert_has(&heard(&world)[0], &masked.trim().replace('\n', "\n2→"));
    let rules = "work glas.masked-secret glas.masked-secret confirm work";
    assert_eq!(column(&world, "tool.decided", "rule"), rules);
    assert_eq!(workspace_file(&world, "settings").unwrap(), format!("key={SECRET}\nmode=b\n"));
    let (journal, evidence) = (json!(world.journal("last")), json!(world.evidence("last")));
    let shown = format!("{ran}{asked}{journal}{evidence}{:?}", heard(&world));
    assert!(!shown.contains(SECRET), "{shown}");
}
