//! The behaviour that every `mediated` or `gated` rein must show, through a real gateway and a
//! bubblewrap sandbox. [`rein_tests!`](crate::rein_tests) turns it into tests, and a [`ReinFixture`]
//! serves for a rein's own.
//!
//! Agents are slow to start, so one run serves several checks. Every run is also checked for legal
//! state transitions, a destroyed sandbox, leftover processes and a leaked key.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a failed check is a failed test")]

pub mod asking;
mod catalog;
pub mod endings;
mod fixture;
pub mod policy;
mod processes;
mod results;
mod run;
mod script;

use std::path::PathBuf;
use std::sync::Arc;

pub use fixture::ReinFixture;
use futures_util::future::{BoxFuture, LocalBoxFuture};
use glas_core::Result;
use glas_core::harness::Harness;
use glas_core::model::Protocol;
use glas_core::registry::{Instance, Kind};
use glas_core::rein::Rein;
pub use run::{Ended, Run};
use serde_json::{Value, json};

pub(crate) use self::catalog::PROFILE;
use crate::Reply;

/// Defines a test for each scenario, on the [`Subject`] that the expression builds. The crate needs `tokio` with its `macros` feature.
#[macro_export]
macro_rules! rein_tests {
    ($subject:expr) => {
        $crate::each_test!(rein, $subject;
            one_script_gives_the_same_files_and_decisions in policy,
            an_ask_waits_for_its_answer in asking,
            an_ask_with_nobody_there_is_denied in asking,
            only_a_commands_host_is_asked_about in asking,
            a_session_outlives_interrupts_and_a_crash in endings,
            the_time_limit_ends_the_run in endings,
            an_overflow_is_compacted_or_reported in endings
        );
    };
}

/// An [`Open`] with the extensions that are linked in. The crate needs `glas-cli`, with at least the
/// features `rein-native`, `sandbox-bwrap` and `tool-workspace`.
#[macro_export]
macro_rules! open {
    () => {
        |home| {
            Box::pin(async {
                let glas = glas_cli::Cli::new().home(home).open().await?;
                Ok($crate::rein::OpenGateway::new(glas.harness(), async |until| {
                    let served = match until {
                        Some(until) => glas.serve(until).await,
                        None => Ok(()),
                    };
                    glas.close().await;
                    served
                }))
            })
        }
    };
}

/// Opens a gateway whose settings, catalog and data are in the folder. [`open!`](crate::open) makes one.
pub type Open = fn(PathBuf) -> BoxFuture<'static, Result<OpenGateway>>;

type Until = Option<BoxFuture<'static, ()>>;
type Finish = Box<dyn FnOnce(Until) -> LocalBoxFuture<'static, Result<()>> + Send>;

/// A gateway on a fixture's folder.
pub struct OpenGateway {
    pub(crate) harness: Arc<dyn Harness>,
    /// Serves its channels until the future, if there is one, ends. Then it closes the gateway.
    pub(crate) finish: Finish,
}

impl OpenGateway {
    #[doc(hidden)]
    pub fn new(
        harness: Arc<dyn Harness>,
        finish: impl AsyncFnOnce(Until) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { harness, finish: Box::new(|until| Box::pin(finish(until))) }
    }
}

/// The rein under test. What it is held to comes from its own [`Rein::describe`].
#[derive(Clone, Debug)]
pub struct Subject {
    /// The id of a rein extension that is linked in.
    pub extension: &'static str,
    /// The `config` of its rein entry; null for none.
    pub config: Value,
    /// The `config` of the bubblewrap sandbox profile; null for none.
    pub sandbox: Value,
    /// The route's protocol.
    pub protocol: Protocol,
    /// The model's id. Some agents choose their tools by it.
    pub model: &'static str,
    /// How the model calls this agent's tools.
    pub dialect: Dialect,
    open: Open,
}

impl Subject {
    /// A subject with no config, on the model `test-model`.
    pub fn new(extension: &'static str, protocol: Protocol, dialect: Dialect, open: Open) -> Self {
        let (config, sandbox) = (Value::Null, Value::Null);
        Self { extension, config, sandbox, protocol, model: "test-model", dialect, open }
    }

    /// The same with this `config`.
    pub fn with_config(self, config: Value) -> Self {
        Self { config, ..self }
    }

    /// The native rein, on which the other suites run.
    pub(crate) fn native(open: Open) -> Self {
        Self::new("native", Protocol::OpenaiChat, Dialect::COMMON, open)
    }

    fn rein(&self) -> Arc<dyn Rein> {
        let Instance::Rein(rein) = crate::linked(Kind::Rein, self.extension, &self.config) else {
            panic!("`{}` is no rein", self.extension)
        };
        rein
    }
}

/// A tool's name and its arguments, as [`Reply::call`] takes them.
pub type Call = (&'static str, Value);

/// How the model spells a call for one agent. Paths are absolute.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// Runs a shell line, and waits for it.
    pub shell: fn(command: &str) -> Call,
    /// Reads a file. An agent without such a tool can run `cat < PATH`.
    pub read: fn(path: &str) -> Call,
    /// Creates a file. The content is one line, with its line feed.
    pub write: fn(path: &str, content: &str) -> Call,
    /// Starts a subagent. A rein with the capability `subagents` must have it.
    pub subagent: Option<fn(prompt: &str) -> Call>,
    /// Waits for a subagent, given the result of starting it, where that call does not wait.
    pub join: Option<fn(started: &str) -> Call>,
}

impl Dialect {
    /// The common tools, which the native rein offers as they are.
    pub const COMMON: Self = Self {
        shell: |command| ("run_terminal_cmd", json!({ "command": command })),
        read: |path| ("read_file", json!({ "path": path })),
        write: |path, content| ("write_file", json!({ "path": path, "content": content })),
        subagent: Some(|prompt| ("task", json!({ "prompt": prompt }))),
        join: None,
    };
}

/// One reply that makes all of `calls`.
pub fn calling(calls: impl IntoIterator<Item = Call>) -> Reply {
    calls.into_iter().fold(Reply::text(""), |reply, (name, input)| reply.and_call(name, input))
}
