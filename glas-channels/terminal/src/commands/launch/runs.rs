//! Follows a launch's runs: it applies them if asked to, and picks out what the person must hear of.

use std::collections::HashSet;

use glas_core::approval::Approval;
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::journal::RecordBody;
use glas_core::launch::{AgentTerminal, Launch, LaunchEvent, LaunchStep, LaunchedRun};
use glas_core::review::ApplyOptions;
use glas_core::session::SessionState;
use glas_core::workspace::Exit;
use glas_core::{Code, Error};
use tokio::sync::mpsc;

use crate::commands::CommandContext;
use crate::commands::apply::automatic::Automatic;
use crate::commands::run::signals::Signals;
use crate::view::{self, PLAIN, YELLOW, count, paint};

const NAMED_FILES: usize = 3;

/// What the screen is told.
pub(super) enum Update {
    Opened(AgentTerminal),
    Ask(Box<Approval>),
    /// This approval needs no answer any more.
    Settled(Box<Approval>),
    /// None of a run's approvals does.
    RunEnded,
    /// Painted lines, to be shown for a moment.
    Notice(String),
    /// Painted lines from before the agent's start, to be printed for good.
    EarlyNotice(String),
    /// The agent draws nothing more, or nobody waits for that.
    Closed,
}

/// How a launch went.
#[derive(Default)]
pub(super) struct Report {
    /// The agent's name, if it started.
    pub(super) agent: Option<String>,
    pub(super) exit: Option<Exit>,
    /// The runs that ended, oldest first.
    pub(super) runs: Vec<ExecutionEvidence>,
    /// The painted notices that have not been printed for good.
    pub(super) notices: Vec<String>,
    pub(super) error: Option<Error>,
    pub(super) was_signalled: bool,
    /// Whether the last turn that the person typed has completed.
    pub(super) is_work_whole: bool,
}

pub(super) struct Follower<'a> {
    context: &'a CommandContext,
    updates: mpsc::UnboundedSender<Update>,
    automatic: Automatic,
    prompts: bool,
    /// Whether the run is past its opening notices.
    is_working: bool,
    /// These are the same in every run, so each is shown once.
    opening_notices: HashSet<String>,
    report: Report,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        context: &'a CommandContext,
        updates: mpsc::UnboundedSender<Update>,
        automatic: Automatic,
        prompts: bool,
    ) -> Self {
        let (opening_notices, report) = Default::default();
        Self { context, updates, automatic, prompts, is_working: false, opening_notices, report }
    }

    /// Follows `launch` to its end. The first signal ends the agent, and the second ends the wait.
    pub(super) async fn follow(mut self, mut launch: Launch, mut signals: Signals) -> Report {
        let mut run: Option<LaunchedRun> = None;
        loop {
            tokio::select! {
                biased;
                () = signals.next(true) => {
                    if std::mem::replace(&mut self.report.was_signalled, true) {
                        let cause = "the agent's last changes have not been checked";
                        let fix = "the session's next command checks them";
                        self.report.error = Some(Error::new(Code::CANCELLED, cause).hint(fix));
                        break;
                    }
                    signals.ignore_hangups();
                    launch.control.leave();
                    self.send(Update::Closed);
                }
                Some((step, event)) = next_event(run.as_mut()) => match event {
                    Some(event) if !matches!(event, Event::Finished(_) | Event::Aborted(_)) => {
                        self.on_event(event);
                    }
                    last => {
                        self.end_run(step, last).await;
                        // This lets the next run begin.
                        run = None;
                    }
                },
                event = launch.events.recv() => match event {
                    Some(LaunchEvent::Run(next)) => (run, self.is_working) = (Some(next), false),
                    Some(LaunchEvent::Opened(terminal)) => {
                        self.report.agent = Some(terminal.name.clone());
                        self.send(Update::Opened(terminal));
                    }
                    Some(LaunchEvent::Notice(notice)) => self.note(&notice),
                    Some(LaunchEvent::Closed(exit)) => {
                        self.report.exit = exit;
                        self.send(Update::Closed);
                    }
                    Some(LaunchEvent::Ended(result)) => {
                        self.report.error = result.err().or(self.report.error.take());
                        break;
                    }
                    Some(_) => {}
                    None => {
                        let lost = Error::new(Code::INTERNAL, "the launch ended without a word");
                        self.report.error.get_or_insert(lost);
                        break;
                    }
                },
            }
        }
        self.report
    }

    pub(super) fn note(&mut self, notice: &str) {
        self.tell(glas_print::message(YELLOW, "note", notice.trim()));
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Notice(text) if self.is_working || self.opening_notices.insert(text.clone()) => {
                self.note(&text);
            }
            Event::State { to: SessionState::Processing, .. } => self.is_working = true,
            Event::Record(record) => {
                if let Ok(RecordBody::RolledBack(rolled_back)) = record.parse() {
                    self.tell(view::call::rolled_back(&rolled_back) + "\n");
                }
            }
            Event::ApprovalRequested(asked) if self.prompts => self.send(Update::Ask(asked)),
            Event::ApprovalRequested(asked) => {
                let command = view::command(&["approvals"]);
                let id = paint(PLAIN, &asked.id);
                self.send(Update::Notice(format!("{id} waits for an answer; see {command}\n")));
            }
            Event::ApprovalSettled(settled) => self.send(Update::Settled(settled)),
            _ => {}
        }
    }

    async fn end_run(&mut self, step: LaunchStep, last: Option<Event>) {
        self.send(Update::RunEnded);
        let run = match last {
            Some(Event::Finished(run)) => *run,
            Some(Event::Aborted(error)) => {
                self.send(Update::Notice(view::error(&error)));
                self.report.error = Some(error);
                return;
            }
            _ => return,
        };
        match (&run.error, run.outcome == Some(Outcome::Cancelled)) {
            // The person knows of their own Esc, and not of a `cancel` from elsewhere.
            (Some(error), true) if error.message.starts_with("cancelled by") => {
                self.note(&format!("the turn was {}", error.message));
            }
            (Some(error), false) if self.report.exit.is_none() => self.tell(view::error(error)),
            _ => {}
        }
        if step == LaunchStep::Turn {
            self.report.is_work_whole = run.outcome == Some(Outcome::Completed);
            if self.automatic.is_due(&run) {
                self.apply(&run).await;
            }
        }
        self.report.runs.push(run);
    }

    async fn apply(&mut self, run: &ExecutionEvidence) {
        let mut options = ApplyOptions::default();
        options.automatic = true;
        let done = match self.context.harness.apply(&self.context.user, &run.run_id, options).await
        {
            Ok(done) => done,
            // Leaving tells of it again if it still holds.
            Err(error) => {
                let error = error.context("--apply wrote nothing");
                return self.send(Update::Notice(view::error(&error)));
            }
        };
        let paths: Vec<_> = done.files.iter().map(|file| file.path.as_str()).collect();
        if !paths.is_empty() {
            let what = if paths.len() > NAMED_FILES {
                count(paths.len(), "file")
            } else {
                paths.join(", ")
            };
            let undo = view::command(&["undo", &run.run_id]);
            self.tell(format!("Applied {}. To take it back: {undo}\n", paint(PLAIN, what)));
        }
        // The last apply, on leaving, tells again of what is still left.
        let left = view::remarks::titled("Not applied:", &done.remarks.left_behind, NAMED_FILES);
        if !left.is_empty() && self.opening_notices.insert(left.clone()) {
            self.send(Update::Notice(left));
        }
    }

    /// Shows a notice that matters enough to be on the screen after the launch.
    fn tell(&mut self, painted: String) {
        if self.report.agent.is_none() {
            return self.send(Update::EarlyNotice(painted));
        }
        self.report.notices.push(painted.clone());
        self.send(Update::Notice(painted));
    }

    fn send(&self, update: Update) {
        let _ = self.updates.send(update);
    }
}

async fn next_event(run: Option<&mut LaunchedRun>) -> Option<(LaunchStep, Option<Event>)> {
    let run = run?;
    Some((run.step, run.started.events.recv().await))
}
