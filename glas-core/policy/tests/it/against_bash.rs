//! All that the real bash runs or writes is in the plan, unless the plan is unclear.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;
use glas_core::plan::{Effect, Word};
use glas_policy::plan_shell;

const COMMANDS: &[&str] = &[
    "p a",
    "q b",
    "p 'a b' \"c\"d",
    "\\p $'\\x61\\'' a\\ b",
    "p\\\n a\\\nb",
    "p a#b # q",
    "p {a,b} [c]",
    "p > f",
    "q >> g a",
    "2> h p",
    "p &> f",
    "p >& g",
    "p 1>&2 a",
    "A=b p $A",
    "cd d",
    "cd e",
    "cd none",
    "pushd d",
    "exit",
    "env -u A B=c p a",
    "timeout 9 p",
    "nice -n 1 q",
    "command p",
    "exec p",
    "xargs p <<< a",
    "find . -maxdepth 0 -exec p {} \\;",
    "p \"${A:-'$(q)'}\"",
    "p ${A:-'$(q)'}",
];
/// `%` is a line, and `@` a line in single quotes.
const FORMS: &[&str] = &[
    "%; %",
    "% && %",
    "% || %",
    "%\n%",
    "% | %",
    "% & %",
    "! %",
    "( % )",
    "{ %; }",
    "{ %; } > g",
    "time %",
    "p $( % )",
    "p \"a$( % )\"",
    "p `%`",
    "A=$( % )",
    "p ${A:-$( % )}",
    "p $((1 + 0$( % )))",
    "p <( % )",
    "if %; then %; else %; fi",
    "for i in 1 2; do %; done",
    "case a in a) %;; esac",
    "[[ -n $( % ) ]]",
    "bash -c @",
    "eval @",
    "trap @ EXIT",
    "bash <<< @",
    "p @",
    "p <<E\n$( % )\nE\n%",
    "p <<'E' && %\n%\nE\n%",
    "bash <<'F'\n%\nF\n%",
    "p <<E\nE\\\n\n%",
    "A=(a $( % ))",
    "p \"$(q <<'G'\n%\nG)\" && %",
];

pub(crate) fn line(rng: &mut Rng, depth: usize) -> String {
    if depth == 0 || rng.u8(..5) == 0 {
        return (*rng.choice(COMMANDS).unwrap()).to_owned();
    }
    let form = rng.choice(FORMS).unwrap();
    let fill = |c| match c {
        '%' => line(rng, depth - 1),
        '@' => format!("'{}'", line(rng, depth - 1).replace('\'', r"'\''")),
        _ => c.to_string(),
    };
    form.chars().map(fill).collect()
}

fn covers(planned: &[Word], ran: &[&str]) -> bool {
    match planned {
        [] => ran.is_empty(),
        [None, rest @ ..] => (0..=ran.len()).any(|skipped| covers(rest, &ran[skipped..])),
        [Some(word), rest @ ..] => ran.first() == Some(&word.as_str()) && covers(rest, &ran[1..]),
    }
}

/// A folder with the only programs that a line can find: `p` and `q`, which record their words,
/// and the wrappers.
fn programs() -> tempfile::TempDir {
    let bin = tempfile::tempdir().unwrap();
    for (name, status) in [("p", 0), ("q", 1)] {
        let script =
            format!("#!/bin/sh\nprintf '%s\\037' {name} \"$@\" > \"$LOG/$$\"\nexit {status}\n");
        fs::write(bin.path().join(name), script).unwrap();
        fs::set_permissions(
            bin.path().join(name),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }
    let path = std::env::var_os("PATH").unwrap();
    for name in ["bash", "env", "timeout", "nice", "xargs", "find"] {
        let real =
            std::env::split_paths(&path).map(|dir| dir.join(name)).find(|file| file.exists());
        symlink(real.unwrap(), bin.path().join(name)).unwrap();
    }
    bin
}

fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn the_plan_holds_all_that_bash_does() {
    let (bin, rng) = (programs(), &mut Rng::with_seed(3));
    let (mut commands, mut writes) = (0, 0);
    for _ in 0..600 {
        let mut line = line(rng, 3);
        if rng.u8(..3) == 0 {
            let noise =
                rng.choice(["\\\n", "\n", " ", "#", "\\", "''", "$", "\r", "\t", "{"]).unwrap();
            line.insert_str(rng.usize(..=line.len()), noise);
        }
        let parts = plan_shell(&line);
        if parts.iter().any(|part| part.unclear.is_some()) {
            continue;
        }
        let scratch = tempfile::tempdir().unwrap();
        let (root, log) = (scratch.path().join("root"), scratch.path().join("log"));
        for folder in [&log, &root.join("d/d"), &root.join("d/e"), &root.join("e")] {
            fs::create_dir_all(folder).unwrap();
        }
        // Descriptor 9 keeps the pipe open until the last background process has ended.
        Command::new(bin.path().join("bash"))
            .args(["-c", "exec bash -c -- \"$0\" 9>&1", &line])
            .env_clear()
            .envs([("PATH", bin.path()), ("LOG", &log), ("HOME", scratch.path())])
            .current_dir(&root)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        for record in files(&log) {
            let record = String::from_utf8_lossy(&fs::read(record).unwrap()).into_owned();
            let ran: Vec<&str> = record.split_terminator('\x1f').collect();
            let mut planned = parts.iter().filter_map(|part| part.command.as_ref());
            assert!(planned.any(|words| covers(words, &ran)), "{line:?} ran {ran:?}");
            commands += 1;
        }
        for file in files(&root) {
            let mut planned = parts.iter().filter(|part| part.effect == Effect::Write);
            let found = planned.any(|part| root.join(part.path.as_ref().unwrap()) == file);
            assert!(found, "{line:?} wrote {}", file.display());
            writes += 1;
        }
    }
    assert!(commands > 500 && writes > 80, "only {commands} commands and {writes} writes");
}
