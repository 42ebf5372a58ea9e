//! `chat`: a conversation, in which each message is a run of one session.

mod completion;
mod input;
mod line;
pub(super) mod mentions;
mod messages;
mod session;
mod slash;
mod undo;

use std::io::{self, IsTerminal as _};

use glas_core::actor::Actor;
use glas_core::channel::Status;
use glas_core::chat::ChatTurn;
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{Page, RunFilter};
use glas_core::request::ExecutionRequest;
use glas_core::series::RunSeries;
use glas_core::session::{Session, SessionState};
use glas_core::{Code, Error, Result};

use self::completion::Names;
use self::input::LineInput;
use self::line::Line;
use super::apply::automatic::Automatic;
use super::run::progress::RunProgress;
use super::run::publish::PublishFlags;
use super::run::repo_flags::RepoFlags;
use super::run::session_flags::SessionFlags;
use super::run::typing::Typing;
use super::run::{self, ApprovalFlags, VerbosityFlags};
use super::{CommandContext, apply, diff, transcript};
use crate::view::{self, DIM, PLAIN, paint};
use crate::{output, screen};

pub(super) const ABOUT: &str = "Talk with an agent that works on a copy of a repo, under a profile";
pub(super) const EXAMPLES: &str = "Examples:
  glas-harness chat -p anthropic
  glas-harness chat -p openrouter --repo ../shop --apply
  glas-harness chat -p ollama --publish 3000
  glas-harness chat --session ses_5c1d0e7a92b4f6038d1e

/help lists the commands. When stdin is not a terminal, each of its lines is a message or a command.";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The profile, as ID or ID@VERSION; `profiles` lists them
    #[arg(long, short = 'p', value_name = "REF", required_unless_present = "session")]
    harness_profile: Option<String>,
    #[command(flatten)]
    repo_flags: RepoFlags,
    #[command(flatten)]
    session_flags: SessionFlags,
    #[command(flatten)]
    asking: ApprovalFlags,
    #[command(flatten)]
    verbosity: VerbosityFlags,
    #[command(flatten)]
    automatic: Automatic,
    #[command(flatten)]
    publish: PublishFlags,
}

struct TerminalChat<'a> {
    context: &'a CommandContext,
    series: Box<dyn RunSeries>,
    progress: RunProgress,
    /// The next message's request, less its text.
    next: ExecutionRequest,
    /// None before the first message.
    session: Option<Session>,
    automatic: Automatic,
    /// The newest turn of this chat.
    last_turn: Option<ExecutionEvidence>,
    /// Whether its lines come from a terminal.
    is_interactive: bool,
    /// Whether the person has been told that the agent starts with no files.
    knows_of_no_repo: bool,
    names: Names,
}

pub(super) async fn execute(args: Args, context: &CommandContext) -> Result<Status> {
    let mut next = args.session_flags.request(context, args.harness_profile).await?;
    let knows_of_no_repo = args.repo_flags.explains_no_repo();
    args.repo_flags.add_to(&mut next)?;
    let (progress, automatic) = (args.asking.progress(true, args.verbosity)?, args.automatic);
    let series = args.publish.open(context, true).await?;
    let mut chat = TerminalChat {
        context,
        series,
        progress,
        next,
        session: None,
        automatic,
        last_turn: None,
        is_interactive: io::stdin().is_terminal(),
        knows_of_no_repo,
        names: Names::default(),
    };
    chat.refresh().await?;
    if let Some(profile) = &chat.next.harness_profile_ref
        && chat.is_interactive
        && chat.session.is_none()
    {
        // Nobody should write a message only to learn that it cannot be sent.
        chat.series.switch_profile(&context.user, None, profile).await?;
    }
    automatic.check(context, &chat.next).await?;
    let mut input = LineInput::open(&context.data_folder)?;
    if input.is_interactive() {
        output::progress(&chat.greeting().await?);
        // Keys are read during a turn only where its live rows can show them.
        if output::stdout_is_terminal() && screen::layout(&io::stderr()).columns.is_some() {
            chat.progress.typing = Some(Typing::default());
        }
        let commands = chat.slash_commands().await.into_iter();
        chat.names.commands = commands.map(|command| format!("/{}", command.name)).collect();
        let profiles = context.harness.profiles(&context.user).await.unwrap_or_default();
        let usable = profiles.into_iter().filter(|profile| profile.refusal.is_none());
        chat.names.profiles = usable.map(|profile| profile.reference).collect();
    }
    let status = chat.converse(&mut input).await;
    chat.show_unsent();
    if let Err(error) = chat.stop_background().await {
        report(&error);
    }
    output::progress(&chat.farewell());
    status
}

impl TerminalChat<'_> {
    /// Reads and performs lines until the input ends. The status is that of the first failure only
    /// for a script, since a person at a terminal has seen each one.
    async fn converse(&mut self, input: &mut LineInput) -> Result<Status> {
        let mut first_failure = None;
        while let Some(typed) = input.read(self.prompt()).await? {
            let line = self.parse(&typed).await;
            // A turn ends with an empty line of its own.
            let is_turn = matches!(
                line,
                Ok(Line::Message(_) | Line::PlanFor(_) | Line::Compact(_) | Line::Shell(_))
            );
            let status = match line {
                Ok(Line::Exit) => break,
                Ok(Line::Empty) => continue,
                Ok(line) => self.obey(line).await,
                Err(error) => Err(error),
            };
            let status = match status {
                Ok(Status::Success) if is_turn => self.send_unheard().await,
                other => other,
            };
            let spaced = is_turn && status.is_ok();
            let status = status.unwrap_or_else(|error| report(&error));
            if input.is_interactive() && !spaced {
                output::progress("\n");
            }
            match status {
                Status::Refused if is_turn && self.session.is_none() => return Ok(Status::Refused),
                Status::Success => {}
                failure => first_failure = first_failure.or(Some(failure)),
            }
        }
        Ok(match first_failure {
            _ if input.was_signalled() => Status::Cancelled,
            Some(failure) if !input.is_interactive() => failure,
            _ => Status::Success,
        })
    }

    async fn obey(&mut self, line: Line) -> Result<Status> {
        match line {
            Line::Message(message) => return self.send(message).await,
            Line::Shell(line) => return self.shell(line).await,
            Line::Clear => self.clear().await?,
            Line::Model(Some(profile)) => self.switch_profile(&profile).await?,
            Line::Model(None) => self.list_profiles().await?,
            Line::Compact(keep) => return self.compact(keep).await,
            Line::PlanFor(message) => {
                self.next.plan = Some(true);
                return self.send(message).await;
            }
            Line::Plan(on) => self.plan(on.unwrap_or(!self.is_planning())),
            Line::Image(files) => self.attach(&files)?,
            Line::Diff(args) => {
                return diff::perform(args, self.context, Some(self.begun()?)).await;
            }
            Line::Apply(args) => {
                return apply::perform(args, self.context, Some(self.begun()?)).await;
            }
            Line::Transcript(args) => {
                return transcript::perform(args, self.context, Some(self.begun()?)).await;
            }
            Line::Undo(what) => {
                undo::undo(self.context, &self.runs().await?, &what, self.automatic.apply).await?;
            }
            Line::Stop => {
                if !self.stop_background().await? {
                    note("Nothing runs in the background.");
                }
            }
            Line::Usage => output::styled(&view::chat::usage(&self.runs().await?))?,
            Line::Help => output::styled(&(line::help() + &self.slash_help().await))?,
            Line::Empty | Line::Exit => {}
        }
        Ok(Status::Success)
    }

    async fn compact(&mut self, keep: Option<String>) -> Result<Status> {
        self.begun()?;
        let request = ExecutionRequest {
            title: "Compact the conversation".into(),
            description: keep.unwrap_or_else(|| "Keep what the work still needs.".into()),
            compact: true,
            images: Vec::new(),
            ..self.next.clone()
        };
        let run = self.turn(request, ChatTurn::default()).await?;
        if run.outcome == Some(Outcome::Completed) && self.progress.was_silent() {
            output::progress("There is nothing to compact.\n\n");
        }
        self.close_turn(&run);
        Ok(run::status(&run))
    }

    fn close_turn(&mut self, run: &ExecutionEvidence) {
        let before = self.last_turn.replace(run.clone());
        let mut ending = view::chat::ending(run, before.as_ref());
        if !self.progress.is_quiet() {
            ending += &view::chat::foot(run, self.progress.context());
        }
        if !ending.is_empty() {
            output::progress(&(ending + "\n"));
        }
    }

    async fn turn(
        &mut self,
        request: ExecutionRequest,
        turn: ChatTurn,
    ) -> Result<ExecutionEvidence> {
        self.progress.next_turn();
        if request.repo.is_none() && request.session_id.is_none() && !self.knows_of_no_repo {
            self.progress.on_event(Event::Notice(run::NO_REPO.into()));
        }
        let run =
            run::perform(self.context, &*self.series, request, turn, &mut self.progress).await?;
        if run.outcome != Some(Outcome::Refused) {
            self.next.session_id.clone_from(&run.session_id);
            (self.next.plan, self.next.workdir) = (None, None);
            if let Err(error) = self.refresh().await {
                report(&error);
            }
        }
        Ok(run)
    }

    /// Says whether there was anything to tell.
    async fn stop_background(&self) -> Result<bool> {
        let told = self.series.stop_background().await?;
        for sentence in &told {
            output::progress(&(paint(PLAIN, sentence) + "\n"));
        }
        Ok(!told.is_empty())
    }

    fn plan(&mut self, on: bool) {
        self.next.plan = Some(on);
        note(if on {
            "Plan mode is on from your next message: nothing changes until you accept a plan."
        } else {
            "Plan mode is off from your next message."
        });
    }

    fn is_planning(&self) -> bool {
        self.next.plan.unwrap_or(self.session.as_ref().is_some_and(|session| session.planning))
    }

    fn begun(&self) -> Result<&Session> {
        self.session.as_ref().ok_or_else(|| {
            Error::new(Code::BAD_REQUEST, "the session has not begun").hint("send a message first")
        })
    }

    /// Learns how the session stands, once there is one.
    async fn refresh(&mut self) -> Result<()> {
        let Some(id) = &self.next.session_id else { return Ok(()) };
        let session = self.context.harness.session(&self.context.user, id).await?;
        let id = &session.id;
        if session.state == SessionState::Dead {
            return Err(Error::new(Code::CONFLICT, format!("the session {id} has ended"))
                .hint("start another with `glas-harness chat -p REF --repo DIR`"));
        }
        self.next.session_id = Some(id.clone());
        self.session = Some(session);
        Ok(())
    }

    /// The session's runs, oldest first.
    async fn runs(&self) -> Result<Vec<ExecutionEvidence>> {
        let filter =
            RunFilter { session_id: Some(self.begun()?.id.clone()), ..RunFilter::default() };
        let mut runs =
            self.context.harness.runs(&self.context.user, filter, Page::default()).await?;
        runs.reverse();
        Ok(runs)
    }

    async fn greeting(&self) -> Result<String> {
        let Some(session) = &self.session else {
            let profile = self.next.harness_profile_ref.as_deref().unwrap_or_default();
            return Ok(view::chat::greeting(profile, self.next.repo.as_deref(), None));
        };
        let last = self.context.harness.evidence(&self.context.user, &session.last_run_id).await?;
        Ok(view::chat::greeting(&session.profile_ref, session.repo.as_deref(), Some(&last)))
    }

    fn farewell(&self) -> String {
        let Some(session) = &self.session else { return String::new() };
        let actor = self.next.actor.as_ref().map(Actor::to_string);
        let mut words = vec!["chat", "--session", &session.id];
        words.extend(self.context.catalogs.iter().flat_map(|folder| ["--catalog", folder]));
        words.extend(actor.iter().flat_map(|actor| ["--actor", actor]));
        format!("To resume: {}\n", view::command(&words))
    }
}

fn report(error: &Error) -> Status {
    output::progress(&view::error(error));
    error.into()
}

fn note(news: impl std::fmt::Display) {
    output::progress(&(paint(DIM, news) + "\n"));
}
