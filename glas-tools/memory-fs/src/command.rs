//! `memory`: a person's view of the notes in one scope.

use std::io::{self, IsTerminal as _, Read as _, Write as _};
use std::path::PathBuf;

use clap::Args as _;
use glas_core::actor::Actor;
use glas_core::channel::{Invocation, Status};
use glas_core::memory::{Hit, Scope, ScopeKind};
use glas_core::subcommand::Subcommand;
use glas_core::{Code, Error, Result, text};
use serde_json::json;

use crate::folder::{self, Folder, MAX_WRITTEN_BYTES};
use crate::search::search;

const TABLE_ROWS: usize = 20;

pub(crate) fn describe() -> Vec<Subcommand> {
    let command = Args::augment_args(clap::Command::new("memory"));
    let command = command.about("List, search and edit the notes that agents keep").after_help(
        "Examples:
  glas-harness memory
  glas-harness memory search release steps --repo .",
    );
    vec![Subcommand::new(command, perform)]
}

#[derive(clap::Args)]
struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The notes of this actor [default: you]
    #[arg(long, global = true, value_name = "TYPE:ID")]
    actor: Option<Actor>,
    /// The notes of this repo
    #[arg(long, global = true, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// The notes of this profile
    #[arg(long, short = 'p', global = true, value_name = "REF")]
    harness_profile: Option<String>,
    /// List at most N [default: 20, or all with --json]
    #[arg(long, short = 'n', global = true, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List notes, newest first
    #[command(after_help = "Example:\n  glas-harness memory list --actor atm:nightly")]
    List,
    /// List the notes that fit some words, best first
    #[command(after_help = "Example:\n  glas-harness memory search release steps")]
    Search {
        /// What to look for
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Print a note
    #[command(after_help = "Example:\n  glas-harness memory show release-steps")]
    Show {
        /// The note's name
        name: String,
    },
    /// Store a note
    #[command(after_help = "Example:\n  glas-harness memory add editor \"I use Helix.\"")]
    Add {
        /// The note's name
        name: String,
        /// Its text [default: stdin]
        text: Option<String>,
        /// Replace a note of that name
        #[arg(long)]
        replace: bool,
    },
    /// Delete a note
    #[command(after_help = "Example:\n  glas-harness memory forget editor")]
    Forget {
        /// The note's name
        name: String,
    },
}

async fn perform(invocation: Invocation) -> Result<Status> {
    let args: Args = invocation.parse()?;
    let scope = args.scope(&invocation)?;
    args.execute(&Folder::of(&scope), &format!("the {} {}", scope.kind, scope.owner))?;
    Ok(Status::Success)
}

impl Args {
    fn scope(&self, invocation: &Invocation) -> Result<Scope> {
        let (kind, owner) = match (&self.actor, &self.repo, &self.harness_profile) {
            (actor, None, None) => {
                (ScopeKind::Actor, actor.as_ref().unwrap_or(&invocation.user).to_string())
            }
            (None, Some(repo), None) => {
                let real = repo.canonicalize().map_err(|error| {
                    let cause = format!("cannot open the repo {}: {error}", text::path_label(repo));
                    Error::new(Code::BAD_REQUEST, cause)
                        .hint("give --repo the folder that runs use")
                })?;
                (ScopeKind::Repo, real.to_string_lossy().into_owned())
            }
            (None, None, Some(profile)) => {
                let profile = invocation.harness.full_profile_name(profile);
                (ScopeKind::Profile, profile.split('@').next().unwrap_or_default().to_owned())
            }
            _ => {
                return Err(Error::new(Code::BAD_REQUEST, "notes belong to one scope")
                    .hint("give only one of --actor, --repo and --harness-profile"));
            }
        };
        Ok(Scope::new(&invocation.folders, kind, owner))
    }

    fn execute(&self, folder: &Folder, owner: &str) -> Result<()> {
        let missing = |name: &str| {
            Error::new(Code::NOT_FOUND, format!("{owner} has no note `{name}`"))
                .hint("`glas-harness memory list` shows the names")
        };
        let done = |verb: &str, name: &str| {
            if self.json {
                return glas_print::json(&json!({ "name": name }));
            }
            tell(&format!("{verb} `{name}` for {owner}, in {}", text::path_label(&folder.path)));
            Ok(())
        };
        match self.action.as_ref().unwrap_or(&Action::List) {
            Action::List => self.list(folder, "", &format!("There are no notes for {owner}.")),
            Action::Search { words } => {
                self.list(folder, &words.join(" "), &format!("No note of {owner} fits."))
            }
            Action::Show { name } => {
                let note = folder.get(name)?.ok_or_else(|| missing(name))?;
                if self.json {
                    return glas_print::json(&json!({ "name": name, "text": note }));
                }
                glas_print::bytes(format!("{}\n", text::visible(note.trim_end())).as_bytes())
            }
            Action::Add { name, text, replace } => {
                if !replace && folder.get(name)?.is_some() {
                    return Err(Error::new(Code::CONFLICT, format!("{owner} has a note `{name}`"))
                        .hint("choose another name, or add --replace"));
                }
                folder.put(name, &text.clone().map_or_else(piped_text, Ok)?)?;
                done("Stored", name)
            }
            Action::Forget { name } if folder.delete(name)? => done("Deleted", name),
            Action::Forget { name } => Err(missing(name)),
        }
    }

    fn list(&self, folder: &Folder, query: &str, nothing: &str) -> Result<()> {
        let limit = self.limit.map(usize::from);
        if self.json {
            return glas_print::json(&search(folder, query, limit.unwrap_or(usize::MAX))?);
        }
        let limit = limit.unwrap_or(TABLE_ROWS);
        let hits = search(folder, query, limit.saturating_add(1))?;
        if hits.is_empty() {
            tell(nothing);
            return Ok(());
        }
        let row = |hit: &Hit| [&hit.name, &hit.excerpt].map(|c| text::visible_line(c).into_owned());
        let mut rows = vec![["NAME", "TEXT"].map(String::from)];
        rows.extend(hits.iter().take(limit).map(row));
        glas_print::bytes(glas_print::table(&rows).as_bytes())?;
        if hits.len() > limit {
            tell("There are more notes; --limit N lists them.");
        }
        Ok(())
    }
}

fn piped_text() -> Result<String> {
    if io::stdin().is_terminal() {
        tell("Type the note, then Ctrl-D.");
    }
    let mut bytes = Vec::new();
    io::stdin().take(MAX_WRITTEN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    match bytes.len() {
        0 => Err(Error::new(Code::BAD_REQUEST, "the note has no text")
            .hint("give it after the name, or on stdin")),
        length if length > MAX_WRITTEN_BYTES => Err(folder::too_long()),
        _ => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", text::visible_line(line));
}
