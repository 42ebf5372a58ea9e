//! `run`: one run, from the request to the evidence.

mod checkout;
mod context_files;
mod follow;
pub(super) mod progress;
pub(super) mod prompt;
pub(super) mod publish;
pub(super) mod repo_flags;
pub(super) mod request;
pub(super) mod session_flags;
pub(super) mod signals;
pub(super) mod typing;
pub(super) mod waiting;

use std::io::{self, IsTerminal as _};

use glas_core::actor::Actor;
use glas_core::approval::{Approval, ApprovalMode, ApprovalStatus};
use glas_core::channel::Status;
use glas_core::chat::ChatTurn;
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::RunOptions;
use glas_core::journal::{RolledBack, SubagentFinished, bodies};
use glas_core::request::ExecutionRequest;
use glas_core::series::RunSeries;
use glas_core::{Code, Error, Result};

use self::progress::{RunProgress, Verbosity};
use self::prompt::Keyboard;
use self::publish::PublishFlags;
use self::request::RequestFlags;
use super::CommandContext;
use super::apply::automatic::Automatic;
use crate::view::{self, DIM, command, markdown, paint};
use crate::{output, screen};

pub(super) const ABOUT: &str = "Run an agent on a copy of a repo, under a profile";
pub(super) const EXAMPLES: &str = r#"Examples:
  glas-harness run -p claude --repo . "Fix the failing test"
  glas-harness run --session ses_5c1d0e7a92b4f6038d1e "Now add a test for it"
  glas-harness run -p anthropic --context build.log "Explain this failure"
  glas-harness run -p codex --workdir web --apply "Rename the button"
  glas-harness run --request request.json --fail-on-deny --json

Exit status:
  0 completed, 1 failed or --apply could not write, 2 bad usage, 3 refused, 4 see --fail-on-deny, 130 cancelled"#;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    asking: ApprovalFlags,
    #[command(flatten)]
    verbosity: VerbosityFlags,
    #[command(flatten)]
    automatic: Automatic,
    #[command(flatten)]
    publish: PublishFlags,
    /// Exit with 4 when the run completes, but a call was denied or ran unasked, or a change was rolled back
    #[arg(long)]
    fail_on_deny: bool,
    /// Print the evidence, and nothing else, on stdout
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct ApprovalFlags {
    /// What to do when policy asks [default: prompt on a terminal, otherwise deny]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    approvals: Option<Approvals>,
    /// Approve every ask in advance; it never lifts a deny
    #[arg(long, short, conflicts_with = "approvals")]
    yes: bool,
}

#[derive(Clone, Copy, clap::Args)]
pub(super) struct VerbosityFlags {
    /// Show only questions, denials, notes, the last message and how the run ended
    #[arg(long, short, conflicts_with = "verbose")]
    quiet: bool,
    /// Show each call's id and rule, and up to 200 lines of its output and of its diff
    #[arg(long, short)]
    verbose: bool,
}

impl From<VerbosityFlags> for Verbosity {
    fn from(flags: VerbosityFlags) -> Self {
        match flags {
            VerbosityFlags { quiet: true, .. } => Self::Quiet,
            VerbosityFlags { verbose: true, .. } => Self::Verbose,
            _ => Self::Normal,
        }
    }
}

impl ApprovalFlags {
    /// Each ask waits for an answer, and is put to the terminal if there is one.
    pub(super) fn waiting() -> Self {
        let can_prompt = io::stdin().is_terminal() && io::stderr().is_terminal();
        Self { approvals: (!can_prompt).then_some(Approvals::Wait), yes: false }
    }

    /// The gateway's mode, and whether to put the questions, where there is a terminal to ask on.
    pub(super) fn on_a_terminal(&self) -> Result<(ApprovalMode, bool)> {
        approval_mode(self.approvals, self.yes, true)
    }

    pub(super) fn progress(
        &self,
        stdin_is_free: bool,
        verbosity: VerbosityFlags,
    ) -> Result<RunProgress> {
        let can_prompt = stdin_is_free && io::stdin().is_terminal() && io::stderr().is_terminal();
        let (mode, prompts) = approval_mode(self.approvals, self.yes, can_prompt)?;
        let mut progress = RunProgress::new(mode, prompts, verbosity.into());
        progress.lay_out(screen::layout(&io::stderr()));
        Ok(progress)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Approvals {
    Prompt,
    Wait,
    Deny,
}

pub(super) const NO_REPO: &str = "no --repo is given, so the agent starts with no files";

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let mut progress = args.asking.progress(!args.request.reads_stdin(), args.verbosity)?;
    let leaves_input = !args.request.reads_stdin() && context_files::stdin_may_hold_input();
    let explains_no_repo = args.request.explains_no_repo();
    let request = args.request.build()?;
    if leaves_input {
        progress.on_event(Event::Notice(context_files::INPUT_NOT_READ.into()));
    }
    args.automatic.check(context, &request).await?;
    let may_have_repo =
        request.repo.is_some() || request.repo_url.is_some() || request.session_id.is_some();
    if !may_have_repo && !explains_no_repo {
        progress.on_event(Event::Notice(NO_REPO.into()));
    }
    let series = args.publish.open(context, false).await?;
    let evidence = perform(context, &*series, request, ChatTurn::default(), &mut progress).await?;
    drop(series);

    let printed =
        if args.json { output::json(&evidence) } else { print_summary(&evidence, &progress) };
    let left = print_ending(context, &evidence, &progress).await;
    let applied = args.automatic.after(context, &evidence, false).await;
    if let Err(error) = &applied {
        output::progress(&view::error(error));
    }
    let may_apply = may_have_repo && !args.automatic.is_due(&evidence);
    if !progress.is_quiet() {
        let (user, catalogs) = (&context.user.actor, &context.catalogs);
        output::progress(&next_steps(&evidence, &left, may_apply, user, catalogs));
    }
    printed?;

    Ok(match status(&evidence) {
        _ if applied.is_err() => Status::Failure,
        Status::Success if args.fail_on_deny && had_a_denial(context, &evidence).await? => {
            Status::Denied
        }
        status => status,
    })
}

/// Starts a run and shows it to its end.
pub(super) async fn perform(
    context: &CommandContext,
    series: &dyn RunSeries,
    mut request: ExecutionRequest,
    turn: ChatTurn,
    progress: &mut RunProgress,
) -> Result<ExecutionEvidence> {
    let actor = request.actor.get_or_insert_with(|| context.user.actor.clone()).clone();
    let caller = context.caller(Some(actor));
    let keyboard = progress.prompts().then(|| Keyboard::new(io::stdin())).transpose()?;
    let (stop, _listener) = signals::first_stop_request()?;
    let options = RunOptions::from(progress.mode());
    let started = series.start_turn(&caller, request, options, turn).await?;
    progress.follow(&started.run_id);
    follow::follow(context, started, progress, keyboard, stop).await
}

/// Says how the run ended, and gives the approvals that it left waiting.
pub(super) async fn print_ending(
    context: &CommandContext,
    run: &ExecutionEvidence,
    progress: &RunProgress,
) -> Vec<Approval> {
    let mut run = run.clone();
    let left = super::waiting::to_show(context, &mut run).await;
    output::progress(&view::evidence::ending(&run, progress.context()));
    output::progress(&view::waiting::standing(&left, screen::layout(&io::stderr())));
    left
}

/// Gives stdout the agent's last message, unless its reader has seen that arrive.
pub(super) fn print_summary(run: &ExecutionEvidence, progress: &RunProgress) -> Result<()> {
    let on_screen = progress.streamed_text() && output::streams_are_one();
    let Some(summary) = run.summary.as_ref().filter(|_| !on_screen) else { return Ok(()) };
    let layout = screen::layout(&io::stdout());
    output::styled(&match layout.columns {
        Some(_) => markdown::whole(&paint(DIM, "│ "), summary, layout) + "\n",
        None => view::block("", summary.trim_end()),
    })
}

pub(super) fn status(run: &ExecutionEvidence) -> Status {
    match run.outcome {
        Some(Outcome::Completed) => Status::Success,
        Some(Outcome::Refused) => Status::Refused,
        Some(Outcome::Cancelled) => Status::Cancelled,
        Some(Outcome::Failed | Outcome::LimitExceeded | Outcome::Interrupted) | None => {
            Status::Failure
        }
    }
}

/// The gateway's mode, and whether this terminal puts the questions.
fn approval_mode(
    chosen: Option<Approvals>,
    yes: bool,
    can_prompt: bool,
) -> Result<(ApprovalMode, bool)> {
    match chosen {
        _ if yes => Ok((ApprovalMode::Yes, false)),
        None | Some(Approvals::Prompt) if can_prompt => Ok((ApprovalMode::Wait, true)),
        None | Some(Approvals::Deny) => Ok((ApprovalMode::Deny, false)),
        Some(Approvals::Wait) => Ok((ApprovalMode::Wait, false)),
        Some(Approvals::Prompt) => Err(Error::new(
            Code::BAD_REQUEST,
            "`--approvals prompt` needs a terminal on stdin and stderr, and no `-` for --request or --context",
        )
        .hint("use `--approvals wait`, and answer with `glas-harness approve` from elsewhere")),
    }
}

/// Asks the journal, because a run that an idempotency key gives again sends no records.
async fn had_a_denial(context: &CommandContext, run: &ExecutionEvidence) -> Result<bool> {
    if run.tool_calls.is_some_and(|calls| calls.denied > 0 || calls.unasked.unwrap_or(0) > 0) {
        return Ok(true);
    }
    let journal = context.harness.journal(&context.user, &run.run_id).await?;
    for SubagentFinished { child_run_id, .. } in bodies(&journal.records)? {
        let child = context.harness.evidence(&context.user, &child_run_id).await?;
        if Box::pin(had_a_denial(context, &child)).await? {
            return Ok(true);
        }
    }
    Ok(!bodies::<RolledBack>(&journal.records)?.is_empty())
}

/// How to see each kind of work that the run left, and how to take it.
fn delivery_steps(run: &ExecutionEvidence, may_apply: bool) -> Vec<(&'static str, String)> {
    let changes = run.changes.as_ref();
    let has_files = changes.is_some_and(|changes| !changes.files.is_empty());
    let has_commits = changes.is_some_and(|changes| !changes.commits.is_empty());
    let line = |verb, flags: &[&str]| command(&[&[verb, &*run.run_id], flags].concat());
    let mut steps = Vec::new();
    if has_files || !run.not_in_patch.is_empty() {
        steps.push(("apply", line("apply", &[])));
    }
    if has_commits {
        steps.push(("branch", line("apply", &["--branch"])));
    }
    if let Some(other) = run.other_refs.first() {
        steps.push(("take", line("apply", &["--from", &other.name])));
    }
    if run.left_behind.iter().any(|left| left.reason.can_be_included()) {
        steps.push(("include", line("apply", &["--include", "PATH"])));
    }
    let review = (!steps.is_empty()).then(|| ("review", line("diff", &[])));
    review.into_iter().chain(steps.into_iter().filter(|_| may_apply)).collect()
}

pub(super) fn next_steps(
    run: &ExecutionEvidence,
    left: &[Approval],
    may_apply: bool,
    user: &Actor,
    catalogs: &[String],
) -> String {
    let mut steps = delivery_steps(run, may_apply && run.remote.is_none());
    if run.tool_calls.is_some_and(|calls| calls.total > 0) {
        steps.insert(0, ("read", command(&["transcript", &run.run_id])));
    }
    let session = run.session_id.as_ref().filter(|_| run.outcome != Some(Outcome::Refused));
    if left.iter().any(|asked| asked.status == ApprovalStatus::Pending) {
        steps.splice(..0, view::waiting::steps(left));
    } else if let Some(session) = session.filter(|_| left.iter().any(|it| it.answer.is_some())) {
        let mut words = vec!["resume", session];
        words.extend(catalogs.iter().flat_map(|folder| ["--catalog", folder]));
        steps.push(("continue", command(&words)));
    } else if let Some(session) = session {
        let actor = run.actor.to_string();
        let mut words = vec!["run", "--session", session];
        words.extend(catalogs.iter().flat_map(|folder| ["--catalog", folder]));
        if run.actor != *user {
            words.extend(["--actor", &actor]);
        }
        words.push("Go on");
        steps.push(("continue", command(&words)));
    }
    view::waiting::next(steps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{evidence, plain, refused, with_other_work_only};

    #[test]
    fn only_a_terminal_prompts() {
        assert_eq!(approval_mode(None, false, true), Ok((ApprovalMode::Wait, true)));
        assert_eq!(approval_mode(None, false, false), Ok((ApprovalMode::Deny, false)));
        assert_eq!(approval_mode(None, true, true), Ok((ApprovalMode::Yes, false)));
        let wait = approval_mode(Some(Approvals::Wait), false, true);
        assert_eq!(wait, Ok((ApprovalMode::Wait, false)));
        let error = approval_mode(Some(Approvals::Prompt), false, false).unwrap_err();
        assert_eq!(Status::from(&error), Status::Usage);
    }

    #[test]
    fn next_steps_can_be_pasted() {
        let user = "adm:root".parse().unwrap();
        let steps = next_steps(&evidence(), &[], true, &user, &["my $catalog".to_owned()]);
        insta::assert_snapshot!(plain(&steps));
        assert_eq!(next_steps(&refused(), &[], true, &user, &[]), "");
    }

    #[test]
    fn work_outside_the_patch_has_next_steps_too() {
        let purposes = |may_apply| {
            let steps = delivery_steps(&with_other_work_only(), may_apply);
            steps.into_iter().map(|(purpose, _)| purpose).collect::<Vec<_>>()
        };
        assert_eq!(purposes(true), ["review", "branch", "take", "include"]);
        assert_eq!(purposes(false), ["review"]);
    }
}
