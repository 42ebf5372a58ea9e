//! `launch`: an outside agent's own interface on this terminal, with each turn a run of one session.

mod agent;
mod attached;
mod clipboard;
mod display;
mod environment;
mod filter;
mod keys;
mod leaving;
mod menu;
mod modes;
mod notices;
mod question;
mod runs;
mod tty;

use std::io::{self, IsTerminal as _};

use glas_core::channel::Status;
use glas_core::harness::RunOptions;
use glas_core::launch::LaunchOptions;
use glas_core::{Code, Error, Result};
use tokio::sync::mpsc;

use self::attached::Attached;
use self::runs::Follower;
use self::tty::Tty;
use super::CommandContext;
use super::apply::automatic::Automatic;
use super::run::publish::PublishFlags;
use super::run::repo_flags::RepoFlags;
use super::run::session_flags::SessionFlags;
use super::run::signals::Signals;
use super::run::{self, ApprovalFlags};
use crate::screen;

pub(super) const ABOUT: &str =
    "Open Claude Code, Codex or OpenCode with its own screen, on a copy of a repo, under a profile";
pub(super) const EXAMPLES: &str = r#"Examples:
  glas-harness launch claude
  glas-harness launch codex "Fix the failing test"
  glas-harness launch opencode --apply --publish 3000
  glas-harness launch --session last

Ctrl-\ opens Glas's menu, which can end an agent that hangs.

Exit status:
  0 the agent left as usual, 1 it failed or --apply could not write, 2 bad usage, 3 refused, 130 cancelled"#;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The profile, such as `claude`, `codex` or `opencode`; `profiles` lists them
    #[arg(value_name = "PROFILE", required_unless_present = "session")]
    harness_profile: Option<String>,
    /// A first message. With --session it may stand alone, if it has several words
    prompt: Option<String>,
    #[command(flatten)]
    repo_flags: RepoFlags,
    #[command(flatten)]
    session_flags: SessionFlags,
    #[command(flatten)]
    asking: ApprovalFlags,
    #[command(flatten)]
    automatic: Automatic,
    #[command(flatten)]
    publish: PublishFlags,
}

pub(super) async fn execute(mut args: Args, context: &CommandContext) -> Result<Status> {
    if !io::stdin().is_terminal() || screen::layout(&io::stdout()).columns.is_none() {
        let cause = "`launch` needs a terminal on stdin and stdout, with TERM set and not `dumb`";
        return Err(Error::new(Code::BAD_REQUEST, cause)
            .hint("without one, use `glas-harness run -p PROFILE --repo DIR \"TEXT\"`"));
    }
    if args.session_flags.session.is_some() && args.prompt.is_none() {
        args.prompt =
            args.harness_profile.take_if(|word| word.trim().contains(char::is_whitespace));
    }
    let mut request = args.session_flags.request(context, args.harness_profile).await?;
    let caller = context.caller(request.actor.take());
    request.actor = Some(caller.actor.clone());
    let is_explained = args.repo_flags.explains_no_repo();
    args.repo_flags.add_to(&mut request)?;
    args.automatic.check(context, &request).await?;
    let (mode, prompts) = args.asking.on_a_terminal()?;
    let has_no_repo = request.repo.is_none() && request.session_id.is_none();
    let series = args.publish.open(context, true).await?;

    let signals = Signals::listen()?;
    let mut terminal = LaunchOptions::default();
    terminal.size = tty::size();
    terminal.env = environment::of_terminal(|name| std::env::var(name).ok());
    terminal.env.push(environment::editor(|name| std::env::var(name).ok()));
    terminal.prompt = args.prompt.filter(|prompt| !prompt.trim().is_empty());
    let size = terminal.size;
    let launch = series.launch(&caller, request, RunOptions::from(mode), terminal).await?;

    let (updates, received) = mpsc::unbounded_channel();
    let attached = Attached::new(context, Tty::open()?, launch.control.clone(), size);
    let mut follower = Follower::new(context, updates, args.automatic, prompts);
    if has_no_repo && !is_explained {
        follower.note(run::NO_REPO);
    }
    let (report, was_stopped) =
        tokio::join!(Box::pin(follower.follow(launch, signals)), Box::pin(attached.run(received)));
    drop(series);
    Box::pin(leaving::leave(context, report, was_stopped?, args.automatic)).await
}
