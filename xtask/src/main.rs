//! `cargo xtask`: the development commands.

use anyhow::{Context as _, Result, bail};
use xtask::cargo::{self, Build};
use xtask::provision::{self, Purpose};
use xtask::{fuzz, new, test, tidy};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  demo [--scripted]   Install a small model, and show a governed run of it
  test [STEP]...      Run format, lints and the quick tests, or only the steps named
    --all               and the real agents, browser, mail, databases and model (installs 3 GB)
  bench [ROW]...      Measure the release binary against its baselines; docs/performance.md has the rows
    --peers             the rows that compare it with other agents
    --fleet             the rows for PostgreSQL and Temporal
  dist                Build an archive and a Debian package, and try both
  fuzz SECONDS [TARGET]...   Fuzz each parser, or those named, for that long
  codegen [--check]   Write the schemas, the registry and the references, or check them
  tidy                Check the layout of the code, and the docs' links and examples
  new KIND NAME       Write a working channel, tool, rein, sandbox, memory or binary, with its tests
    --path DIR          in this new folder, and not in the workspace
    --git URL           which takes Glas from there, and not from this checkout
    --with DIR          a binary that has this extension crate; repeatable
    --features A,B      a binary that has these features too";

fn main() -> std::process::ExitCode {
    xtask::exit(dispatch())
}

fn dispatch() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["demo"] => demo(Purpose::Demo),
        ["demo", "--scripted"] => demo(Purpose::Sandbox),
        ["test", steps @ ..] => test::run(steps),
        ["bench", rows @ ..] => bench(rows),
        ["dist"] => {
            provision::install(Purpose::Packages)?;
            cargo::run_task("dist", Build::Shipped, &[])
        }
        ["fuzz", seconds, targets @ ..] => {
            let seconds =
                seconds.parse().context("give the seconds first: `cargo xtask fuzz 60`")?;
            provision::install(Purpose::Sandbox)?;
            fuzz::run_for(seconds, targets)
        }
        ["codegen"] => cargo::run_task("codegen", Build::Complete, &[]),
        ["codegen", "--check"] => cargo::run_task("codegen", Build::Complete, &["--check"]),
        ["new", rest @ ..] => new::run(rest),
        ["tidy"] => tidy::run(),
        [] | ["help" | "--help" | "-h"] => {
            #[expect(clippy::print_stdout, reason = "help is this command's output")]
            let () = println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unknown arguments: {}\n\n{USAGE}", arguments.join(" ")),
    }
}

fn bench(rows: &[&str]) -> Result<()> {
    let among = |names: &'static [&str]| move |row: &&str| names.contains(row);
    let plain = !rows.is_empty()
        && rows
            .iter()
            .all(among(&["native", "growth", "large", "tenfold", "disk", "bulk", "cargo"]));
    let others = if plain { Purpose::Sandbox } else { Purpose::Agents };
    let peers = rows.iter().any(among(&["--peers", "peers"]));
    provision::install(if peers { Purpose::Peers } else { others })?;
    let fleet = rows.iter().any(among(&["--fleet", "postgres", "workers"]));
    cargo::run_task("bench", if fleet { Build::Shipped } else { Build::Release }, rows)
}

fn demo(purpose: Purpose) -> Result<()> {
    let has_model = provision::install(purpose)?.has_model;
    cargo::run_task("demo", Build::Dev, if has_model { &[] } else { &["--scripted"] })
}
