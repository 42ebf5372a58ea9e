//! Runs that reach their time limit while they wait for a person.

use std::process::Command;

use glas_core::approval::Approval;
use glas_core::journal::{ApprovalRequested, bodies};

use crate::{Ran, World};

/// A time limit for a server, whose profile cannot change: it is enough to reach a first call, or
/// to end a run that goes on, on a loaded machine.
pub const SERVED_LIMIT_SECONDS: u64 = 8;

/// Runs `command`, a `run`, until its time is up while it waits, and gives the newest approval as it
/// was asked. A slow machine gets further tries with more time, so the model must answer by what it
/// is sent. Later runs have their usual time.
pub fn out_of_time(world: &World, command: &mut Command) -> (Ran, Approval) {
    command.args(["--approvals", "wait", "--json"]);
    for seconds in [2, 8, 32] {
        world.set("profiles", "limits.timeout_seconds", seconds);
        let ran = world.finish(command).exits(1);
        world.set("profiles", "limits.timeout_seconds", 100);
        let journal = world.journal(&ran.evidence().run_id);
        if let Some(ApprovalRequested { approval }) = bodies(&journal).unwrap().pop() {
            return (ran, approval);
        }
    }
    panic!("the run never asked");
}

/// The pending approvals, oldest first.
pub fn pending(world: &World) -> Vec<Approval> {
    serde_json::from_value(world.glas(&["approvals", "--json"]).ok().json()).unwrap()
}

/// Runs the command that `approve` or `deny` has printed, as a person would paste it.
pub fn paste_advice(world: &World, answered: &Ran) -> Ran {
    let line = answered.stderr.lines().find_map(|line| line.strip_prefix("  glas-harness "));
    let line =
        format!("\"$0\" {}", line.unwrap_or_else(|| panic!("no command in {}", answered.stderr)));
    world.finish(world.program("sh").args(["-c", &line, crate::binary()]))
}
