//! An outside agent's own terminal interface, in a sandbox and behind the relay.
//!
//! A launch is a series of runs in one sandbox. The first starts the [`Interface`], and each turn
//! that the person types there is a further one. A rein supplies the interface, and the command line
//! holds the [`Launch`] and puts it on the person's terminal.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::harness::Started;
use crate::journal::PersonCommand;
use crate::rein::ReinContext;
use crate::workspace::{Command, Exit, Reader, TerminalSize, Writer};
use crate::{Result, async_trait, text};

/// What a person's terminal asks of a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchOptions {
    /// The terminal's size at the start.
    pub size: TerminalSize,
    /// The variables that describe the terminal, such as `TERM`. The agent gets them.
    pub env: Vec<(String, String)>,
    /// A first message, which the agent sends at once.
    pub prompt: Option<String>,
}

/// A launch that has begun. Dropping it ends the agent, and leaves the last check of its changes to
/// the session's next command.
pub struct Launch {
    /// What happens, in order.
    pub events: mpsc::UnboundedReceiver<LaunchEvent>,
    /// What the terminal tells it.
    pub control: Arc<dyn LaunchControl>,
}

/// Something that happened in a launch.
#[non_exhaustive]
pub enum LaunchEvent {
    /// A run has begun. The one before it has ended.
    Run(LaunchedRun),
    /// The agent has started. This comes once, during the first run.
    Opened(AgentTerminal),
    /// Something that Glas has to say while there is no run.
    Notice(String),
    /// The agent has ended, or is being ended. Its terminal shows nothing after what it has written.
    Closed(Option<Exit>),
    /// No process is left, and the last changes have been checked. No event follows. An error is
    /// why the launch could not go on, where no run's evidence says so.
    Ended(Result<()>),
}

/// One run of a launch.
pub struct LaunchedRun {
    /// What it is for.
    pub step: LaunchStep,
    /// Its id and events.
    pub started: Started,
    /// The next run waits until this is dropped, so that its holder can apply this one first.
    pub hold: oneshot::Sender<()>,
}

/// What a run of a launch is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchStep {
    /// It starts the agent, and asks no model.
    Open,
    /// It is a turn that the person typed.
    Turn,
    /// It serves a request of the agent's own between turns, as for a compaction.
    Aside,
    /// It records what the person changed after the last turn, and asks no model.
    Leave,
}

/// The terminal that the agent runs on. What comes from it is untrusted.
pub struct AgentTerminal {
    /// The agent's name for people, such as `Claude Code`.
    pub name: String,
    /// Takes what the person types.
    pub input: Writer,
    /// Gives what the agent draws.
    pub output: Reader,
}

/// The terminal's side of a launch. No method waits.
pub trait LaunchControl: Send + Sync {
    /// Gives the agent's terminal a new size.
    fn resize(&self, size: TerminalSize);

    /// Says that the person has pressed a key or a button that may send a message. Each turn has its
    /// own limits, so none starts without this: a program in the sandbox could otherwise start them
    /// for ever. Call it before the key goes to the agent.
    fn allow_turn(&self);

    /// Ends the agent, and cancels a turn that is under way. The events go on to their end.
    fn leave(&self);
}

/// What a rein gets to start its agent's interface, beside its [`ReinContext`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InterfaceOptions {
    /// An empty folder on this machine, which the sandbox shows read-only at the same path. Settings
    /// that the agent reads again while it runs belong here, out of its commands' reach.
    pub settings_folder: PathBuf,
    /// As [`LaunchOptions::prompt`].
    pub prompt: Option<String>,
}

/// An agent's own terminal interface. It lasts for a whole launch, so it must keep no run's context.
#[async_trait]
pub trait Interface: Send + Sync {
    /// The agent's name for people, such as `Claude Code`.
    fn name(&self) -> &str;

    /// What starts it. The gateway puts it on a terminal, and adds the terminal's variables.
    fn command(&self) -> Command;

    /// Waits until the agent is fit to be typed at, and gives the keys, if any, that take it past a
    /// dialog of its own. The person's keys are held back until then. An error ends the launch.
    async fn ready(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// The keys with which a person stops a turn, pressed one after another. The gateway presses
    /// them when it stops a turn while the agent has calls to run.
    fn interrupt_keys(&self) -> &'static [&'static str] {
        &["\x1b"]
    }

    /// Sees what the agent draws, as it arrives.
    fn drew(&self, _output: &[u8]) {}

    /// What a request for a reply is for. It does no I/O.
    fn read_request(&self, request: &ModelCall<'_>) -> RequestRole;

    /// Runs beside one turn, whose first request was `first`. It keeps the conversation's id in the
    /// session's log, and reports what only the agent knows of its calls.
    ///
    /// The gateway ends a turn by itself at a reply with no calls, at a hang-up, and at the next
    /// turn, and then drops this future. It returns where the agent goes back to its prompt with
    /// no such sign, as when the person stops a command.
    async fn follow(&self, context: Arc<dyn ReinContext>, first: &RequestRole) -> Result<TurnEnd>;
}

/// A request that an agent has sent to the relay.
#[derive(Clone, Copy, Debug)]
pub struct ModelCall<'a> {
    /// Its headers, with names in lower case.
    pub headers: &'a [(String, String)],
    /// Its body, in the route's protocol.
    pub body: &'a Value,
}

impl ModelCall<'_> {
    /// The first header with this name, which must be in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The agent's version, from a `user-agent` of the form `NAME/VERSION`.
    pub fn agent_version(&self) -> Option<String> {
        let version = self.header("user-agent")?.split(['/', ' ']).nth(1)?;
        Some(text::preview(version, 64))
    }
}

/// What a request is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestRole {
    /// It belongs to the conversation that the person sees.
    Main(TypedTurn),
    /// A subagent's. It joins the turn that is under way.
    Subagent,
    /// The agent's own, such as a compaction. It joins the turn that is under way, and otherwise is
    /// a run with this title.
    Side(String),
    /// One that the agent does well without, such as for a title. It is refused, and costs nothing.
    Unwanted,
    /// One that must not be served, as when the agent has left its folder. The agent shows this reason.
    Refused(String),
}

/// The turn that a request of the main conversation belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypedTurn {
    /// The same in all of a turn's requests, and in no other turn's.
    pub id: String,
    /// The agent's id for the conversation, by which it can be resumed.
    pub conversation: Option<String>,
    /// What the person typed, without what the agent adds. Only a turn's first request needs it.
    pub prompt: String,
    /// The commands that the person ran through the agent since the turn before, likewise.
    pub commands: Vec<PersonCommand>,
}

/// Why an agent is back at its prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TurnEnd {
    /// It has done its work.
    Done,
    /// The person stopped it.
    Interrupted,
    /// It gave up, for this reason.
    Failed(String),
}
