//! `skills`: lists the skills that a run would find, and checks them.

use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use clap::Args as _;
use glas_core::channel::{Invocation, Status};
use glas_core::setup::PersonalFolders;
use glas_core::subcommand::Subcommand;
use glas_core::{Code, Error, Result, text};
use serde::Serialize;

use crate::discovery::{FoundSkill, SkillSet, SkipKind, Skipped};
use crate::{host, mirror};

pub(crate) fn describe() -> Vec<Subcommand> {
    let command = Args::augment_args(clap::Command::new("skills"));
    let command = command.about("List and check skills; exit 1 when one is broken").after_help(
        "Examples:
  glas-harness skills --repo .
  glas-harness skills ./team-skills --json",
    );
    vec![Subcommand::new(command, perform)]
}

#[derive(clap::Args)]
struct Args {
    /// Further folders, each a skill or a folder of skills
    #[arg(value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// Include this repo's skills
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

async fn perform(invocation: Invocation) -> Result<Status> {
    let args: Args = invocation.parse()?;
    let real = |folder: &PathBuf| {
        folder.canonicalize().map_err(|error| {
            let cause = format!("cannot open {}: {error}", text::path_label(folder));
            Error::new(Code::BAD_REQUEST, cause).hint("name a folder that exists")
        })
    };
    let listed = args.folders.iter().map(real).collect::<Result<Vec<_>>>()?;
    let mut found = match &args.repo {
        Some(repo) => host::scan_repo(&real(repo)?, Path::new("")).await,
        None => SkillSet::default(),
    };
    let personal = PersonalFolders::from_environment();
    let mut on_host = host::scan(&listed, Some((&invocation.folders, personal.as_ref()))).await;
    mirror::check(&mut on_host);
    found.append(on_host);

    let rows: Vec<_> = found
        .skills
        .iter()
        .map(Row::offered)
        .chain(found.skipped.iter().map(Row::skipped))
        .collect();
    if args.json {
        glas_print::json(&rows)?;
    } else if rows.is_empty() {
        let example = text::path_label(&invocation.folders.config.join("skills/NAME/SKILL.md"));
        let _ =
            writeln!(io::stderr(), "No skills yet. Write one as {}", text::visible_line(&example));
    } else {
        glas_print::bytes(table(&rows).as_bytes())?;
    }
    let is_broken = found.skipped.iter().any(|skipped| skipped.state == SkipKind::Broken);
    Ok(if is_broken { Status::Failure } else { Status::Success })
}

#[derive(Serialize)]
struct Row<'a> {
    name: Option<&'a str>,
    state: &'static str,
    file: &'a str,
    description: Option<&'a str>,
    notes: &'a [String],
}

impl<'a> Row<'a> {
    fn offered(FoundSkill { document, file, .. }: &'a FoundSkill) -> Self {
        let (name, description) = (Some(&*document.name), Some(&*document.description));
        let state = if document.is_off { "off" } else { "ok" };
        Self { name, state, file, description, notes: &document.warnings }
    }

    fn skipped(Skipped { file, state, reason }: &'a Skipped) -> Self {
        let state = match state {
            SkipKind::Broken => "broken",
            SkipKind::Shadowed => "shadowed",
        };
        Self { name: None, state, file, description: None, notes: std::slice::from_ref(reason) }
    }
}

fn table(rows: &[Row]) -> String {
    let line = |cells: [&str; 3]| cells.map(|cell| text::visible_line(cell).into_owned());
    let mut lines = vec![line(["NAME", "STATE", "FILE"])];
    for row in rows {
        lines.push(line([row.name.unwrap_or("-"), row.state, row.file]));
        lines.extend(row.description.map(|about| line(["", "", &text::preview(about, 80)])));
        lines.extend(row.notes.iter().map(|note| line(["", "", &format!("note: {note}")])));
    }
    glas_print::table(&lines)
}
