//! `diff`: what an apply would write.

use glas_core::channel::Status;
use glas_core::review::{ApplyOptions, Review, ReviewJson};
use glas_core::session::Session;
use glas_core::{Code, Error, Result};

use super::CommandContext;
use super::choices::{ApplyFlags, RunAccess};
use crate::{output, view};

pub(super) const ABOUT: &str =
    "Print all that `apply` would write, or wrote, as a patch that `git apply` accepts";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness diff
  glas-harness diff --stat
  glas-harness diff last src/parser.rs
  glas-harness diff last --branch
  glas-harness diff run_3f9a --sealed | sha256sum

The patch goes to stdout. What it does not tell, such as conflicts and files left behind, goes to stderr.";

#[derive(Debug, PartialEq, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    choices: ApplyFlags,
    /// List the files with their counts of lines, in place of the patch
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Print the run's own signed patch, which `verify --patch` checks
    #[arg(long)]
    sealed: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    perform(args, context, None).await
}

/// In a chat, `session` is the chat's, and `last` then means its newest run.
pub(super) async fn perform(
    args: Args,
    context: &CommandContext,
    session: Option<&Session>,
) -> Result<Status> {
    let chosen = args.choices.resolve(context, session, RunAccess::Reading).await?;
    let (harness, user, run_id) = (&context.harness, &context.user, &chosen.run.run_id);
    let review = if !args.sealed {
        harness.review(user, run_id, &chosen.options).await?
    } else if chosen.options == ApplyOptions::default() {
        Review::sealed(chosen.run.clone(), harness.patch(user, run_id).await?)
    } else {
        return Err(Error::new(Code::BAD_REQUEST, "a sealed patch is only ever printed whole")
            .hint("leave out --sealed, or else the paths and the choices that `apply` takes"));
    };
    if args.json {
        output::json(&ReviewJson::from(review))?;
        return Ok(Status::Success);
    }
    if args.stat {
        output::styled(&view::stat::stat(&review))?;
    } else if output::stdout_is_terminal() {
        output::styled(&view::patch::patch("", &String::from_utf8_lossy(&review.patch)))?;
    } else {
        output::bytes(&review.patch)?;
    }
    if let Some(caption) = review.caption().filter(|_| !args.sealed) {
        output::progress(&format!("{caption}\n"));
    }
    let suggestions = chosen.suggestions(context, review.repo.as_deref());
    output::progress(&view::remarks::of_review(&review, &suggestions));
    Ok(Status::Success)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::evidence;

    #[test]
    fn json_loses_no_byte() {
        let of = |patch: &[u8]| json!(ReviewJson::from(Review::sealed(evidence(), patch.into())));
        let text = of(b"+a\r\n");
        assert_eq!((&text["patch"], text.get("patch_base64")), (&json!("+a\r\n"), None));
        assert_eq!((&text["kind"], &text["conflicts"]), (&json!("sealed"), &json!([])));
        let latin = of(b"+\xe9\n");
        assert_eq!((&latin["patch"], &latin["patch_base64"]), (&json!(null), &json!("K+kK")));
    }
}
