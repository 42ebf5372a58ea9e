//! The subcommands that an extension of any kind adds to the command line.

use std::pin::Pin;
use std::sync::Arc;

use crate::Result;
use crate::channel::{Invocation, Status};

type Performing = Pin<Box<dyn Future<Output = Result<Status>> + Send>>;

/// One subcommand: how it is typed, what performs it, and what it needs of the program around it.
///
/// Give a list of them to [`Extension::commands`](crate::registry::Extension::commands).
///
/// ```
/// use glas_core::channel::{Invocation, Status};
/// use glas_core::subcommand::Subcommand;
///
/// async fn check(invocation: Invocation) -> glas_core::Result<Status> {
///     Ok(if invocation.folders.data.is_dir() { Status::Success } else { Status::Failure })
/// }
///
/// let subcommand = Subcommand::new(clap::Command::new("check-data"), check);
/// assert_eq!(subcommand.name(), "check-data");
/// ```
///
/// `--help` lists subcommands by their [group](Self::in_group), and in that by their
/// [`display_order`](clap::Command::display_order). Without either, a subcommand comes last.
#[derive(Clone)]
pub struct Subcommand {
    definition: clap::Command,
    /// Without one, the extension is a channel and performs the subcommand itself.
    handler: Option<Arc<dyn Fn(Invocation) -> Performing + Send + Sync>>,
    needs: SubcommandNeeds,
    group: CommandGroup,
}

/// The heading under which `--help` lists a subcommand. The headings come in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommandGroup {
    /// It starts an agent.
    Start,
    /// It prepares this machine or the catalog.
    SetUp,
    /// It shows an agent's work, or brings it into the checkout.
    Review,
    /// It answers or stops a run.
    Steer,
    /// It looks into past runs.
    History,
    /// Anything else.
    #[default]
    Other,
}

/// What the command line must do for a subcommand, besides opening the gateway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SubcommandNeeds {
    /// Whether it starts one run after another, so that a sandbox is worth keeping between them.
    pub keeps_sandboxes: bool,
    /// The id of the argument that names the profile that it runs. If that profile's local model is
    /// missing, a person at a terminal is first asked whether to download it.
    pub profile_argument: Option<&'static str>,
}

impl Subcommand {
    /// A subcommand that `perform` carries out.
    pub fn new<F>(
        definition: clap::Command,
        perform: impl Fn(Invocation) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Status>> + Send + 'static,
    {
        let handler = move |invocation| Box::pin(perform(invocation)) as Performing;
        Self { handler: Some(Arc::new(handler)), ..definition.into() }
    }

    /// Declares what it needs.
    #[must_use]
    pub fn needing(self, needs: SubcommandNeeds) -> Self {
        Self { needs, ..self }
    }

    /// Says where `--help` lists it.
    #[must_use]
    pub fn in_group(self, group: CommandGroup) -> Self {
        Self { group, ..self }
    }

    /// Where `--help` lists it.
    pub fn group(&self) -> CommandGroup {
        self.group
    }

    /// The word that is typed.
    pub fn name(&self) -> &str {
        self.definition.get_name()
    }

    /// Its arguments and help.
    pub fn definition(&self) -> &clap::Command {
        &self.definition
    }

    /// What it has declared that it needs.
    pub fn needs(&self) -> SubcommandNeeds {
        self.needs
    }

    /// What performs it, or `None` if that is left to its extension's
    /// [`Channel::command`](crate::channel::Channel::command).
    pub fn handler(&self) -> Option<&(dyn Fn(Invocation) -> Performing + Send + Sync)> {
        self.handler.as_deref()
    }
}

/// A subcommand of a channel, which [`Channel::command`](crate::channel::Channel::command) performs
/// with the channel's settings at hand.
impl From<clap::Command> for Subcommand {
    fn from(definition: clap::Command) -> Self {
        let (needs, group) = Default::default();
        Self { definition, handler: None, needs, group }
    }
}
