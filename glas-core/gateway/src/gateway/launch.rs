//! A launch from its start to its end: a run for each turn, and the time between them.

mod agent;
mod control;

use std::sync::Arc;
use std::time::Duration;

use glas_core::actor::Caller;
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{RunOptions, Started};
use glas_core::launch::{Launch, LaunchEvent, LaunchOptions, LaunchedRun, RequestRole};
use glas_core::request::ExecutionRequest;
use glas_core::series::RunSeries as _;
use glas_core::text::{self, HeadTail};
use glas_core::{Code, Error, Result};
use glas_journal::lock;
use tokio::sync::{mpsc, oneshot, watch};

use self::control::Control;
use super::series::OpenSeries;
use crate::launched::{Launched, LaunchedAgent, OPENING_TITLE, Request, Step};
use crate::run::estimate_tokens;
use crate::sandboxes::changed_since;
use crate::sandboxes::proxy::{self, Grants, ProxyParts};

const LEAVING_TITLE: &str = "Record the user's own changes";
const UNTYPED: &str = "Glas starts a turn only after a key of yours; send the message again";
const TITLE_BYTES: usize = 80;
const MAX_PROMPT_BYTES: usize = 128 << 10;
/// Another command, such as a large apply, may have the session. Each try waits a second for it.
const TRIES_FOR_THE_SESSION: usize = 120;
/// How soon a connection between turns ends after its grant is taken back.
const GRANT_POLL_INTERVAL: Duration = Duration::from_secs(2);

struct Launcher {
    series: OpenSeries,
    caller: Caller,
    /// What each run's request is made from.
    request: ExecutionRequest,
    options: RunOptions,
    launched: Arc<Launched>,
    control: Arc<Control>,
    events: mpsc::UnboundedSender<LaunchEvent>,
}

pub(super) fn start(
    series: OpenSeries,
    caller: &Caller,
    (request, options): (ExecutionRequest, RunOptions),
    terminal: LaunchOptions,
) -> Result<Launch> {
    let (admit, received) = mpsc::unbounded_channel();
    let (starts, started) = oneshot::channel();
    let launched = Arc::new(Launched::new(terminal, received, starts));
    if !series.series.keeps_background || series.series.launched.set(launched.clone()).is_err() {
        let cause = "a launch needs a series of its own that keeps background commands";
        return Err(Error::new(Code::BAD_REQUEST, cause));
    }
    let control = Arc::new(Control::new(&launched));
    let (sender, events) = mpsc::unbounded_channel();
    let launch = Launch { events, control: control.clone() };
    let mut own = Launcher {
        series,
        caller: caller.clone(),
        request,
        options,
        launched,
        control,
        events: sender,
    };
    tokio::spawn(async move {
        let (shared, control) = (own.launched.clone(), own.control.clone());
        let events = own.events.clone();
        let (is_ready, ready) = oneshot::channel();
        let agent = agent::attend(&shared, &control, &events, (started, is_ready), admit);
        let runs = async {
            let served = Box::pin(own.serve(ready)).await;
            shared.close();
            served
        };
        let (attended, served) = tokio::join!(Box::pin(agent), runs);
        let left = Box::pin(own.leave()).await.and(own.pass_over_if_unused().await);
        let _ = events.send(LaunchEvent::Ended(attended.and(served).and(left)));
    });
    Ok(launch)
}

impl Launcher {
    /// Opens the agent's interface, and serves its turns until it closes.
    async fn serve(&mut self, ready: oneshot::Receiver<()>) -> Result<()> {
        let mut last = self.run(Step::Open, OPENING_TITLE).await?;
        if last.outcome != Some(Outcome::Completed) {
            return Ok(());
        }
        self.request.session_id.clone_from(&last.session_id);
        (self.request.harness_profile_ref, self.request.plan) = (None, None);
        (self.request.workdir, self.request.idempotency_key) = (None, None);
        let launched = Arc::clone(&self.launched);
        let (Ok(()), Some(agent)) = (ready.await, launched.agent()) else { return Ok(()) };
        // The turn that Glas has stopped, and why. The agent must not take it up with new limits.
        let mut stopped = None;
        while self.series.series.kept_for().is_some() {
            let role = tokio::select! {
                biased;
                _ = launched.until_closing() => break,
                role = self.next_turn(agent, stopped.as_ref()) => role,
                error = self.serve_network(agent) => return Err(error),
            };
            let (description, turn) = match &role {
                RequestRole::Main(turn) if turn.prompt.trim().is_empty() => {
                    ("(a message with no text)".to_owned(), Some(turn.id.clone()))
                }
                RequestRole::Main(turn) => (turn.prompt.clone(), Some(turn.id.clone())),
                RequestRole::Side(title) => (title.clone(), None),
                RequestRole::Subagent | RequestRole::Unwanted | RequestRole::Refused(_) => {
                    ("Go on with a subagent".into(), None)
                }
            };
            let failure = match self.run(Step::Turn(role.clone()), &description).await {
                Ok(evidence) => {
                    last = evidence;
                    last.error.clone()
                }
                Err(error) if error.code == Code::CONFLICT => Some(error),
                Err(error) => return Err(error),
            };
            let mut inbox = launched.inbox.lock().await;
            let why = failure.as_ref().map(why_stopped);
            if let Some(unserved) = inbox.first.take_if(|first| first.role.as_ref() == Some(&role))
            {
                unserved.exchange.refuse(why.as_deref().unwrap_or(UNTYPED));
            }
            stopped = why.map(|why| (turn, why));
            if last.outcome == Some(Outcome::LimitExceeded) {
                self.control.forget_keys();
            }
        }
        Ok(())
    }

    /// Waits for a request that may start a run, and leaves it in the inbox for that run.
    async fn next_turn(
        &self,
        agent: &LaunchedAgent,
        stopped: Option<&(Option<String>, String)>,
    ) -> RequestRole {
        let mut inbox = self.launched.inbox.lock().await;
        loop {
            let Request { exchange, role } = inbox.next(&*agent.interface).await;
            let Some(role) = role else {
                // Nothing goes to the provider outside a run.
                let tokens = estimate_tokens(exchange.bytes());
                exchange.answer_count(tokens);
                continue;
            };
            let why_not = stopped.filter(|(id, _)| match &role {
                RequestRole::Main(turn) => id.as_ref() == Some(&turn.id),
                RequestRole::Subagent => true,
                RequestRole::Side(_) | RequestRole::Unwanted | RequestRole::Refused(_) => false,
            });
            if let Some((_, why)) = why_not {
                exchange.refuse(why);
            } else if self.control.may_start(&role) {
                inbox.first = Some(Request { exchange, role: Some(role.clone()) });
                return role;
            } else {
                exchange.refuse(UNTYPED);
            }
        }
    }

    /// Lets the person's own commands reach what the last run could without a question. Their
    /// connections are recorded in that run's later chain.
    async fn serve_network(&self, agent: &LaunchedAgent) -> Error {
        let access = lock(&self.series.series.standing_access).clone();
        let (Some(access), Some(session_id)) = (access, &self.request.session_id) else {
            return std::future::pending().await;
        };
        let storage = &self.series.gateway.storage;
        let (wake, wakes) = watch::channel(());
        let open = async {
            let stored = storage.session(session_id).await?;
            let run_id =
                stored.background.map_or(stored.session.last_run_id.clone(), |it| it.run_id);
            let run = storage.run(&run_id).await?;
            let recorder = storage.recorder_for(&run, &run.evidence.actor)?;
            let parts = ProxyParts {
                listed: access.listed,
                telemetry_hosts: access.telemetry_hosts,
                policies: access.policies,
                grants: access.has_grants.then(|| Grants::new(storage, &recorder, &stored.session)),
                recorder,
                asker: None,
                wakes,
            };
            proxy::open(&*agent.workspace, parts).await
        };
        let mut serving = match open.await {
            Ok(proxy) => Box::pin(proxy.serve()),
            Err(error) => {
                self.notice(format!(
                    "the sandbox has no network until the next turn: {}",
                    error.message
                ));
                return std::future::pending().await;
            }
        };
        loop {
            match tokio::time::timeout(GRANT_POLL_INTERVAL, &mut serving).await {
                Ok(error) => return error,
                Err(_) => wake.send_replace(()),
            }
        }
    }

    /// Starts a run, passes its events on, and waits until the terminal has done with it.
    async fn run(&self, step: Step, description: &str) -> Result<ExecutionEvidence> {
        let (kind, is_turn) = (step.kind(), matches!(step, Step::Turn(_)));
        let request = ExecutionRequest {
            title: text::preview(description, TITLE_BYTES),
            description: HeadTail::cut(description, MAX_PROMPT_BYTES),
            sync: if matches!(step, Step::Leave) { Some(false) } else { self.request.sync },
            ..self.request.clone()
        };
        let mut may_cancel = matches!(step, Step::Open);
        self.launched.set_step(step);
        let mut tries = if is_turn { TRIES_FOR_THE_SESSION } else { 1 };
        let Started { run_id, events: mut own } = loop {
            tries -= 1;
            match self.series.start(&self.caller, request.clone(), self.options).await {
                Err(error)
                    if error.code == Code::CONFLICT && tries > 0 && !self.launched.is_closing() => {
                }
                started => break started?,
            }
        };
        let (sender, events) = mpsc::unbounded_channel();
        let (hold, released) = oneshot::channel();
        let started = Started { run_id: run_id.clone(), events };
        let _ = self.events.send(LaunchEvent::Run(LaunchedRun { step: kind, started, hold }));
        loop {
            let event = tokio::select! {
                event = own.recv() => event,
                // A turn ends by itself when the agent does, but a long copy would go on.
                _ = self.launched.until_closing(), if may_cancel => {
                    may_cancel = false;
                    if self.launched.agent().is_none() {
                        self.series.gateway.runs.cancel(&self.caller, &run_id).await?;
                    }
                    continue;
                }
            };
            let ended = match &event {
                Some(Event::Finished(evidence)) => Some(Ok((**evidence).clone())),
                Some(Event::Aborted(error)) => Some(Err(error.clone())),
                None => Some(Err(Error::new(Code::INTERNAL, "a run ended without a word"))),
                Some(_) => None,
            };
            let _ = event.map(|event| sender.send(event));
            if let Some(ended) = ended {
                drop(sender);
                let _ = released.await;
                return ended;
            }
        }
    }

    /// Ends the sandbox. What the person has changed since the last turn gets a run, to have evidence.
    async fn leave(&self) -> Result<()> {
        let Some(session_id) = self.series.series.kept_for() else { return Ok(()) };
        let recorded = async {
            let gateway = &self.series.gateway;
            let mut owned = gateway.sessions.own(&session_id).await?;
            for sentence in gateway.sessions.check_background(&mut owned).await? {
                self.notice(sentence);
            }
            let Some(kept) = owned.stored.background.clone() else { return Ok(()) };
            drop(owned);
            if !changed_since(&gateway.storage, &kept.run_id).await?.is_empty() {
                self.run(Step::Leave, LEAVING_TITLE).await?;
            }
            Ok(())
        };
        let recorded: Result<()> = recorded.await;
        for sentence in self.series.stop_background().await? {
            self.notice(sentence);
        }
        recorded
    }

    /// A session in which nothing has happened must not take `last` from the work before it.
    async fn pass_over_if_unused(&self) -> Result<()> {
        let Some(id) = self.request.session_id.clone() else { return Ok(()) };
        let storage = &self.series.gateway.storage;
        let [only] = &*storage.runs_of(&id).await? else { return Ok(()) };
        if only.evidence.changes.as_ref().is_some_and(|changes| !changes.files.is_empty()) {
            return Ok(());
        }
        storage.store().write(&only.session_id, move |store| store.unmark_terminal_run(&id)).await
    }

    fn notice(&self, text: String) {
        let _ = self.events.send(LaunchEvent::Notice(text));
    }
}

fn why_stopped(error: &Error) -> String {
    let hint = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    format!("this turn has ended: {}{hint}", error.message)
}
