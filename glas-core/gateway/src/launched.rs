//! What the runs of one launch share: its agent, and the requests that the agent has sent.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use glas_core::launch::{Interface, LaunchOptions, LaunchStep, ModelCall, RequestRole};
use glas_core::outside::Relay;
use glas_core::workspace::{Listener, Process, Workspace};
use glas_core::{Code, Error};
use glas_journal::lock;
use glas_model::relay::Exchange;
use tokio::sync::{Notify, mpsc, oneshot, watch};

/// The title of a launch's first run, and of its session until the person has typed a turn.
pub(crate) const OPENING_TITLE: &str = "Start the agent's own interface";
/// After a key that Glas presses. An agent takes an Esc for the start of a sequence if more follows sooner.
pub(crate) const KEY_PAUSE: Duration = Duration::from_millis(300);
const UNWANTED: &str = "Glas does not pass this kind of request on";

pub(crate) struct Launched {
    pub(crate) options: LaunchOptions,
    /// What the run that is going on, or about to start, is for.
    step: Mutex<Step>,
    /// Set by the first run.
    agent: OnceLock<LaunchedAgent>,
    started: Mutex<Option<oneshot::Sender<StartedAgent>>>,
    /// Whoever serves the agent holds this: the launch between turns, and else the turn's run.
    pub(crate) inbox: tokio::sync::Mutex<Inbox>,
    /// Once the agent has ended, or is being ended, what a turn that is under way ends with.
    closing: watch::Sender<Option<Error>>,
    /// Whether the agent would go on with calls of a turn that Glas has stopped.
    must_interrupt: AtomicBool,
    /// Has the keys pressed that stop the agent's turn.
    pub(crate) interrupts: Notify,
    /// Whether the person has been told that a new sandbox would have more than this one.
    told_outdated: AtomicBool,
}

#[derive(Clone)]
pub(crate) enum Step {
    Open,
    /// With the role of its first request.
    Turn(RequestRole),
    Leave,
}

/// What stays the same in each turn.
pub(crate) struct LaunchedAgent {
    pub(crate) interface: Arc<dyn Interface>,
    pub(crate) relay: Relay,
    pub(crate) workspace: Arc<dyn Workspace>,
}

/// What the first run hands to the launch.
pub(crate) struct StartedAgent {
    pub(crate) process: Process,
    pub(crate) listener: Box<dyn Listener>,
}

pub(crate) struct Inbox {
    received: mpsc::UnboundedReceiver<Exchange>,
    /// The request that starts the next turn.
    pub(crate) first: Option<Request>,
}

pub(crate) struct Request {
    pub(crate) exchange: Exchange,
    /// `None` if it only counts tokens.
    pub(crate) role: Option<RequestRole>,
}

impl Launched {
    pub(crate) fn new(
        options: LaunchOptions,
        received: mpsc::UnboundedReceiver<Exchange>,
        started: oneshot::Sender<StartedAgent>,
    ) -> Self {
        Self {
            options,
            step: Step::Open.into(),
            agent: OnceLock::new(),
            started: Some(started).into(),
            inbox: Inbox { received, first: None }.into(),
            closing: watch::Sender::new(None),
            must_interrupt: false.into(),
            interrupts: Notify::new(),
            told_outdated: false.into(),
        }
    }

    pub(crate) fn step(&self) -> Step {
        lock(&self.step).clone()
    }

    pub(crate) fn set_step(&self, step: Step) {
        *lock(&self.step) = step;
    }

    pub(crate) fn agent(&self) -> Option<&LaunchedAgent> {
        self.agent.get()
    }

    pub(crate) fn set_agent(&self, agent: LaunchedAgent, started: StartedAgent) {
        self.agent.get_or_init(|| agent);
        if let Some(launch) = lock(&self.started).take() {
            let _ = launch.send(started);
        }
    }

    /// Whether the sandbox must outlast the run, for the agent's sake.
    pub(crate) fn is_open(&self) -> bool {
        self.agent().is_some() && !self.is_closing()
    }

    pub(crate) fn close(&self) {
        self.close_with(Error::new(Code::CANCELLED, "the agent's interface was closed"));
    }

    /// The first reason stands.
    pub(crate) fn close_with(&self, why: Error) {
        self.closing.send_modify(|closing| _ = closing.get_or_insert(why));
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.closing.borrow().is_some()
    }

    /// Gives why a run that is going on must end.
    pub(crate) async fn until_closing(&self) -> Error {
        let mut closing = self.closing.subscribe();
        loop {
            if let Some(why) = closing.borrow_and_update().clone() {
                return why;
            }
            let _ = closing.changed().await;
        }
    }

    pub(crate) fn set_must_interrupt(&self, must: bool) {
        self.must_interrupt.store(must, Ordering::Relaxed);
    }

    /// Stops an agent that would otherwise wait for a killed command, or start its next one.
    pub(crate) async fn interrupt_if_busy(&self) {
        let is_busy = self.must_interrupt.swap(false, Ordering::Relaxed) && self.is_open();
        if let Some(agent) = self.agent().filter(|_| is_busy) {
            self.interrupts.notify_one();
            for _ in agent.interface.interrupt_keys() {
                tokio::time::sleep(KEY_PAUSE).await;
            }
        }
    }

    /// True only the first time.
    pub(crate) fn must_tell_outdated(&self) -> bool {
        !self.told_outdated.swap(true, Ordering::Relaxed)
    }
}

impl Step {
    pub(crate) fn kind(&self) -> LaunchStep {
        match self {
            Self::Open => LaunchStep::Open,
            Self::Turn(RequestRole::Main(_)) => LaunchStep::Turn,
            Self::Turn(_) => LaunchStep::Aside,
            Self::Leave => LaunchStep::Leave,
        }
    }
}

impl Inbox {
    /// The next request that deserves an answer. It loses none if it is dropped.
    pub(crate) async fn next(&mut self, interface: &dyn Interface) -> Request {
        if let Some(first) = self.first.take() {
            return first;
        }
        while let Some(exchange) = self.received.recv().await {
            if exchange.counts_tokens() {
                return Request { exchange, role: None };
            }
            let Some(body) = exchange.json() else {
                exchange.refuse("the request is not JSON");
                continue;
            };
            match interface.read_request(&ModelCall { headers: &exchange.headers(), body: &body }) {
                RequestRole::Unwanted => exchange.refuse(UNWANTED),
                RequestRole::Refused(why) => exchange.refuse(&why),
                role => return Request { exchange, role: Some(role) },
            }
        }
        std::future::pending().await
    }
}
