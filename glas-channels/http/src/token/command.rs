//! `token`: making, listing and revoking the API's tokens.

use std::path::{Path, PathBuf};

use clap::{Args as _, FromArgMatches as _};
use glas_core::actor::{Actor, Caller};
use glas_core::channel::{Invocation, Status};
use glas_core::id::new_id;
use glas_core::{Code, Error, Result, Timestamp, text};
use jiff::Span;
use jiff::tz::TimeZone;
use serde_json::json;

use super::Grant;
use crate::tell;

pub(crate) fn describe() -> Vec<clap::Command> {
    let command = Args::augment_args(clap::Command::new("token"));
    vec![command.about("Make, list and revoke tokens for the HTTP API").after_help(
        "Examples:
  glas-harness token create --operator
  glas-harness token list",
    )]
}

#[derive(clap::Args)]
struct Args {
    #[command(subcommand)]
    action: Option<TokenAction>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum TokenAction {
    /// Print a new token, once; only its hash is kept
    #[command(after_help = "Examples:
  glas-harness token create --actor atm:ci -p harness.ci-agent-local --repo-root /srv/builds
  glas-harness token create --operator --expires-in 12h")]
    Create(Create),
    /// List tokens, newest first
    #[command(after_help = "Example:\n  glas-harness token list")]
    List,
    /// Stop a token from working, at once
    #[command(after_help = "Example:\n  glas-harness token revoke tok_5f0c1d2e3a4b5c6d7e8f")]
    Revoke {
        /// The token's id, or the token itself
        id: String,
    },
}

#[derive(clap::Args)]
struct Create {
    /// Who holds it [default with --operator: you]
    #[arg(long, value_name = "TYPE:ID", required_unless_present = "operator")]
    actor: Option<Actor>,
    /// A profile that it may use; repeatable
    #[arg(long, short = 'p', value_name = "REF", required_unless_present = "operator")]
    harness_profile: Vec<String>,
    /// A folder in or below which its repos must be; repeatable
    #[arg(long, value_name = "DIR")]
    repo_root: Vec<PathBuf>,
    /// A git URL at or below which a repo that it names by URL must be; repeatable
    #[arg(long, value_name = "URL")]
    repo_url: Vec<String>,
    /// Let it reach every run, profile and folder
    #[arg(long, conflicts_with_all = ["harness_profile", "repo_root", "repo_url"])]
    operator: bool,
    /// How long it works, such as 12h or 30d [default: until revoked]
    #[arg(long, value_name = "TIME", value_parser = time_after)]
    expires_in: Option<Timestamp>,
}

pub(crate) async fn perform(invocation: Invocation) -> Result<Status> {
    let matches = invocation.arguments.subcommand_matches("token");
    let args = Args::from_arg_matches(matches.unwrap_or(&invocation.arguments))
        .map_err(|error| Error::new(Code::BAD_REQUEST, error.to_string()))?;
    let (context, user) = (&*invocation.context, &invocation.user);
    match args.action.unwrap_or(TokenAction::List) {
        TokenAction::Create(create) => {
            let mut grant = create.grant(user)?;
            // The token keeps the full name, so that no later entry changes what it may use.
            for name in &mut grant.profiles {
                let full = invocation.harness.full_profile_name(name);
                if *name != full {
                    tell(&format!("The profile {name} is {full}."));
                    *name = full;
                }
            }
            let unknown = unknown_profiles(&invocation, &grant).await?;
            let token = super::create(context, user, &grant).await?;
            if args.json {
                glas_print::json(&json!({ "token": token, "grant": grant }))?;
            } else {
                glas_print::bytes(format!("{token}\n").as_bytes())?;
                tell(&format!("Made {} for {}. It is not shown again.", grant.id, grant.actor));
            }
            for name in unknown {
                tell(&format!("warning: this catalog has no profile {name}"));
            }
        }
        TokenAction::List => {
            let grants: Vec<_> = super::list(context).await?.into_iter().map(|it| it.1).collect();
            if args.json {
                glas_print::json(&grants)?;
            } else if grants.is_empty() {
                tell("There are no tokens; `glas-harness token create` makes one.");
            } else {
                glas_print::bytes(table(&grants).as_bytes())?;
            }
        }
        TokenAction::Revoke { id } => {
            let grant = super::revoke(context, user, &id).await?;
            if args.json {
                glas_print::json(&grant)?;
            } else {
                tell(&format!("Revoked {} of {}.", grant.id, grant.actor));
            }
        }
    }
    Ok(Status::Success)
}

impl Create {
    fn grant(self, user: &Actor) -> Result<Grant> {
        self.repo_url.iter().try_for_each(|url| glas_core::remote::check_url(url))?;
        Ok(Grant {
            id: new_id("tok")?,
            actor: self.actor.unwrap_or_else(|| user.clone()),
            operator: self.operator,
            profiles: self.harness_profile,
            repo_roots: self
                .repo_root
                .iter()
                .map(|root| real_folder(root))
                .collect::<Result<_>>()?,
            repo_urls: self.repo_url,
            created_at: Timestamp::now(),
            expires_at: self.expires_in,
            revoked_at: None,
        })
    }
}

fn time_after(span: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    let span = span.trim().to_ascii_lowercase().parse::<Span>().ok().filter(Span::is_positive);
    let end = span.and_then(|span| now.checked_add(span).ok());
    end.map(|end| end.timestamp()).ok_or("give a length of time, such as 90m, 12h or 30d")
}

fn real_folder(root: &Path) -> Result<PathBuf> {
    let cause = match root.canonicalize() {
        Ok(real) if real.is_dir() && real.to_str().is_some() => return Ok(real),
        Ok(_) => "it is not a folder with a path in UTF-8".to_owned(),
        Err(error) => error.to_string(),
    };
    let cause = format!("the repo root {} cannot be used: {cause}", text::path_label(root));
    Err(Error::new(Code::BAD_REQUEST, cause).hint("name a folder that exists"))
}

/// The grant's profiles that the catalog lacks. They are no error, since `serve` may be given a
/// catalog that this command was not.
async fn unknown_profiles(invocation: &Invocation, grant: &Grant) -> Result<Vec<String>> {
    let user = Caller::operator(invocation.user.clone(), crate::ID);
    let mut unknown = grant.profiles.clone();
    for profile in invocation.harness.profiles(&user).await? {
        let id = profile.reference.split('@').next();
        unknown.retain(|name| *name != profile.reference && Some(name.as_str()) != id);
    }
    Ok(unknown)
}

fn table(grants: &[Grant]) -> String {
    let row = |grant: &Grant| {
        let roots = grant.repo_roots.iter().map(|root| text::path_label(root));
        let roots: Vec<_> = roots.chain(grant.repo_urls.clone()).collect();
        let reach = match (grant.operator, grant.profiles.join(", ")) {
            (true, _) => "everything (operator)".to_owned(),
            (false, profiles) if roots.is_empty() => format!("{profiles}, with no repo"),
            (false, profiles) => format!("{profiles}, in {}", roots.join(", ")),
        };
        let end = grant.expires_at.map(|end| end.strftime("%Y-%m-%d %H:%MZ").to_string());
        let state = grant.invalid_state().unwrap_or("valid").to_owned();
        [grant.id.clone(), grant.actor.to_string(), state, end.unwrap_or("never".into()), reach]
            .map(|cell| text::visible_line(&cell).into_owned())
    };
    let mut rows = vec![["TOKEN", "ACTOR", "STATE", "EXPIRES", "REACHES"].map(String::from)];
    rows.extend(grants.iter().map(row));
    glas_print::table(&rows)
}
