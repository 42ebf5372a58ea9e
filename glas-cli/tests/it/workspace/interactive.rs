//! A person picks hunks at a terminal.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::process::Child;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::*;

/// Three hunks, far apart.
const EDITS: &str = "sed -i 's/^10$/first/; s/^100$/second/; s/^190$/third/' lines.txt";
const WORDS: &str = "grep '[a-z]' lines.txt";

/// Starts `apply --interactive`, and gives the person's end of its terminal.
fn open(project: &Project) -> (Child, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let person = openpt(flags).unwrap();
    grantpt(&person).and_then(|()| unlockpt(&person)).unwrap();
    rustix::fs::fcntl_setfl(&person, OFlags::NONBLOCK).unwrap();
    let name = ptsname(&person, Vec::new()).unwrap();
    let end = || rustix::fs::open(&name, flags.into(), Mode::empty()).unwrap();
    let mut apply = project.command("apply last --interactive");
    apply.env("NO_COLOR", "1").stdin(end()).stdout(end()).stderr(end());
    (apply.spawn().unwrap(), person.into())
}

/// Answers the question that follows each of the three hunks.
fn pick(project: &Project, answers: [&str; 3]) {
    let ((mut apply, mut person), mut shown) = (open(project), Vec::new());
    for (hunk, answer) in ["+first", "+second", "+third"].into_iter().zip(answers) {
        wait_for(hunk, || {
            let ended = apply.try_wait().unwrap();
            let _ = person.read_to_end(&mut shown);
            let shown = String::from_utf8_lossy(&shown);
            assert!(ended.is_none(), "it ended before {hunk}:\n{shown}");
            shown.split_once(hunk)?.1.contains('?').then_some(())
        });
        shown.clear();
        writeln!(person, "{answer}").unwrap();
    }
    let ended = wait_for("the apply's end", || {
        let _ = person.read_to_end(&mut shown);
        apply.try_wait().unwrap()
    });
    assert!(ended.success(), "{}", String::from_utf8_lossy(&shown));
}

#[test]
fn a_hunk_is_applied_refused_or_left_for_later() {
    let project = Project::new(LINES);
    project.start(EDITS);
    pick(&project, ["y", "n", "s"]);
    assert_eq!(project.sh(WORDS), "first");
    project.go_on(WORDS);
    assert_eq!(project.seen(), "first\nthird");
    project.apply("");
    assert_eq!(project.sh(WORDS), "first\nthird");
}

#[test]
fn a_commit_that_holds_a_refused_hunk_makes_no_branch() {
    let project = Project::new(LINES);
    project.start(&format!("{EDITS}; git commit -qam Edits"));
    pick(&project, ["y", "n", "y"]);
    project.refused("apply last --branch work").says("lines.txt");
}

#[test]
fn without_a_terminal_nothing_is_picked() {
    let project = Project::new(LINES);
    project.start(EDITS);
    let ran = project.glas("apply last --interactive").says("terminal");
    assert_ne!(ran.code, Some(0));
    assert_eq!(project.sh("git status --short"), "");
}
