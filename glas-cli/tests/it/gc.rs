//! `gc`.

use glas_testbed::World;
use glas_testkit::Reply;

#[test]
fn it_shows_first_and_keeps_unapplied_work_and_journals() {
    let world = World::new([Reply::shell("echo made > made.txt"), Reply::text("Done.")]);
    world.run(&[]).ok();
    let gc = |flags: &[&str]| {
        world.finish(world.command(&["gc", "--older-than", "0s"]).args(flags)).ok()
    };
    world.glas(&["gc", "--yes", "--unapplied"]).ok().says("Nothing is old enough");

    gc(&["--yes"]).says("kept: ");
    gc(&["--unapplied"]).says("would be removed").says("add --yes");
    assert!(gc(&["--json"]).json()[0]["kept_because"].is_string());
    world.glas(&["apply", "last"]).ok();
    assert_eq!(world.read("repo/made.txt"), "made\n");

    gc(&["--yes"]).says("Freed ");
    assert!(!world.journal("last").is_empty());
    gc(&["--yes", "--journals"]);
    world.glas(&["show", "last"]).exits(2);
}

#[test]
fn a_run_that_fills_the_disk_is_closed_and_can_be_removed() {
    // What the command leaves behind takes all room that is freed, for as long as the run goes on.
    let fill = "cat /dev/zero > big; while :; do cat /dev/zero >> big; done 2>&- >&- &";
    let world = World::new([Reply::shell(fill), Reply::shell("true"), Reply::text("Done.")]);
    world.set("sandboxes", "provider", "host");
    world.write("small/.keep", "");
    let script = r#"cp -r ../glas/catalog ../small; export GLAS_HOME=$PWD/../small
        fill() { cat /dev/zero >> ../small/filler 2>&-; }
        "$0" "$@" >&2; fill; "$0" show last --json || exit
        fill; "$0" gc --older-than 0s --unapplied --journals --yes >&2 || exit
        test -z "$(ls ../small/sessions)""#;
    let (run, mut command) = (world.run_command(), world.program("bwrap"));
    command.args(["--dev-bind", "/", "/", "--die-with-parent", "--size", "40000000", "--tmpfs"]);
    command.arg(world.path("small")).args(["sh", "-c", script]);
    let ran = world.finish(command.arg(run.get_program()).args(run.get_args())).ok();
    assert!(ran.says("Freed ").evidence().outcome.is_some());
}
