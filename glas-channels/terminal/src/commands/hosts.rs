//! `hosts`: lists the hosts that people have granted to sandboxes, and takes them back.

use glas_core::approval::HostGrant;
use glas_core::channel::Status;
use glas_core::{Code, Error, Result, Timestamp};

use super::CommandContext;
use crate::output;
use crate::view::table::table;
use crate::view::{PLAIN, paint, span};

pub(super) const ABOUT: &str =
    "List the hosts that people have granted to sandboxes, or take one back";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness hosts
  glas-harness hosts revoke packages.example.com:443";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take a grant back, in runs that are going on too
    #[command(after_help = "Example:\n  glas-harness hosts revoke ask_8b20c4d17e5f9a3b6c01")]
    Revoke {
        /// A grant's id, or a host, with or without its port, for all of that host's grants
        #[arg(value_name = "ID|HOST")]
        which: String,
    },
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let mut grants = context.harness.host_grants(&context.user).await?;
    if let Some(Action::Revoke { which }) = &args.action {
        grants.retain(|grant| is_named(grant, which.trim()));
        if grants.is_empty() {
            return Err(Error::new(
                Code::NOT_FOUND,
                format!("no grant has the id or host `{which}`"),
            )
            .hint("`glas-harness hosts` lists those that hold"));
        }
        for grant in &grants {
            context.harness.revoke_host_grant(&context.user, &grant.approval_id).await?;
        }
    }
    if grants.is_empty() && !args.json {
        output::progress("No host is granted.\n");
        return Ok(Status::Success);
    }
    let heading = if args.action.is_some() { "Taken back:\n" } else { "" };
    output::data(args.json, &grants, |grants| {
        heading.to_owned() + &list(grants, Timestamp::now())
    })?;
    Ok(Status::Success)
}

fn is_named(grant: &HostGrant, name: &str) -> bool {
    let without_port = grant.host.rsplit_once(':').map_or("", |(host, _)| host);
    [&*grant.approval_id, &grant.host, without_port].iter().any(|it| it.eq_ignore_ascii_case(name))
}

fn list(grants: &[HostGrant], now: Timestamp) -> String {
    let rows = grants.iter().map(|grant| {
        [
            grant.approval_id.clone(),
            grant.host.clone(),
            grant.scope.to_string(),
            grant.actor.to_string(),
            format!("{} ago by {}", span(grant.granted_at, now), grant.granted_by),
            grant.repo.clone().unwrap_or_else(|| "-".to_owned()),
        ]
        .map(|cell| paint(PLAIN, cell))
    });
    table(["ID", "HOST", "FOR", "ACTOR", "GRANTED", "REPO"], rows)
}
