//! The `glas-harness` command line as a library, for custom binaries and embedding programs.
//!
//! A custom binary names its extension crates with `use my_extension as _;` and makes one call:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     glas_cli::main()
//! }
//! ```
//!
//! An embedding program adds its tools with [`Cli::tool`] and calls [`Cli::open`]; `examples/shop`
//! is a whole one.

#![warn(missing_docs)]

mod command_line;
mod commands;
mod embed;
mod extension_command;
mod extensions;
mod folders;
mod help;
mod output;
mod settings;
mod setup;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::FromArgMatches as _;
use glas_core::channel::Status;
use glas_core::harness::Harness;
use glas_core::registry::{Extension, Registry};
use glas_core::{Code, Error, Result};
use glas_gateway::{Capacity, Gateway, Hosted};
use tokio::runtime::Builder;
use tracing::level_filters::LevelFilter;

use command_line::CommandLine;
use commands::OwnCommand;
use settings::{Flags, LogFormat};
use setup::Setup;

/// Copies and scans beyond these wait, so that hundreds of runs do not mean hundreds of threads.
const MAX_BLOCKING_THREADS: usize = 64;

/// Runs the command line with every extension that is linked in.
pub fn main() -> ExitCode {
    Cli::new().main()
}

/// Assembles a binary, or a gateway inside another program.
#[derive(Debug, Default)]
pub struct Cli {
    extensions: Vec<Extension>,
    catalog_files: Vec<(&'static str, &'static str)>,
    home: Option<PathBuf>,
}

impl Cli {
    /// The linked extensions, the built-in catalog and the user's folders.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a catalog file that ships in the binary. `path` is its place in a catalog folder, such
    /// as `profiles/team.yaml`.
    pub fn catalog_file(mut self, path: &'static str, yaml: &'static str) -> Self {
        self.catalog_files.push((path, yaml));
        self
    }

    /// Adds an extension that does not register itself.
    pub fn extension(mut self, extension: Extension) -> Self {
        self.extensions.push(extension);
        self
    }

    /// Keeps settings, catalog and data in `folder`, whatever `GLAS_HOME` says.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.home = Some(folder.into());
        self
    }

    /// Runs the process's command line. It starts a runtime, so it is not for async code.
    pub fn main(self) -> ExitCode {
        self.main_with(std::env::args_os())
    }

    /// As [`main`](Self::main), with `arguments`, of which the first is the program's name.
    pub fn main_with(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        let status = self.run(arguments.into_iter().map(Into::into).collect());
        status
            .unwrap_or_else(|error| {
                output::error(&error);
                Status::from(&error)
            })
            .into()
    }

    /// Opens a gateway on the caller's Tokio runtime, with the settings that a command would have.
    ///
    /// ```no_run
    /// # async fn count(caller: glas_core::actor::Caller) -> glas_core::Result<()> {
    /// let glas = glas_cli::Cli::new().home("/var/lib/example/glas").open().await?;
    /// let runs = glas.harness().runs(&caller, Default::default(), Default::default()).await?;
    /// glas.close().await;
    /// # Ok(()) }
    /// ```
    pub async fn open(self) -> Result<Embedded> {
        let setup = Setup::new(&self, self.registry()?, &Flags::default())?;
        let (channels, capacity) = (setup.channels(|_| false)?, setup.settings.serve);
        Ok(Embedded { gateway: setup.open().await?, channels, capacity })
    }

    /// The whole command line, for generating references and completions.
    pub fn command(&self) -> Result<clap::Command> {
        Ok(CommandLine::assemble(&self.registry()?)?.into_parser())
    }

    fn registry(&self) -> Result<Registry> {
        self.extensions.iter().cloned().try_fold(Registry::linked()?, Registry::with)
    }

    fn run(&self, arguments: Vec<OsString>) -> Result<Status> {
        let registry = self.registry()?;
        let mut line = CommandLine::assemble(&registry)?;
        let matches = match line.parse(arguments) {
            Ok(matches) => matches,
            Err(message) => {
                let _ = message.print();
                return Ok(if message.use_stderr() { Status::Usage } else { Status::Success });
            }
        };
        let flags = command_line::flags(&matches);
        let setup = |long_running: bool| {
            start_logging(Setup::new(self, registry.clone(), &flags)?, long_running)
        };
        let Some((extension, subcommand)) = line.chosen(&matches) else {
            let own = OwnCommand::from_arg_matches(&matches)
                .map_err(|error| Error::new(Code::BAD_REQUEST, error.to_string()))?;
            let long_running = matches!(own, OwnCommand::Serve(_));
            return block_on(long_running, own.run(&registry, || setup(long_running)));
        };
        let setup = Setup::new(self, registry.clone(), &flags)?;
        extension_command::run(setup, extension, subcommand, matches, flags.catalogs)
    }
}

/// Starting worker threads takes time, so only a long-running command gets them.
fn block_on(long_running: bool, command: impl Future<Output = Result<Status>>) -> Result<Status> {
    let mut runtime =
        if long_running { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = runtime.max_blocking_threads(MAX_BLOCKING_THREADS).enable_all().build()?;
    let status = runtime.block_on(command);
    // A thread may still be blocked on reading the terminal.
    runtime.shutdown_background();
    status
}

/// A gateway inside another program.
pub struct Embedded {
    gateway: Gateway,
    channels: Vec<Hosted>,
    capacity: Capacity,
}

impl Embedded {
    /// What callers use.
    pub fn harness(&self) -> Arc<dyn Harness> {
        Arc::new(self.gateway.clone())
    }

    /// Runs the channels that the settings have a table for, as `glas-harness serve` does, until one
    /// fails or `stop` ends. Runs at work then get time to end, and no other is accepted afterwards.
    pub async fn serve(&self, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = std::pin::pin!(futures_util::FutureExt::fuse(stop));
        self.gateway.serve(self.channels.clone(), self.capacity, async || stop.as_mut().await).await
    }

    /// Releases what the gateway holds. Call it before the program exits.
    pub async fn close(self) {
        self.gateway.flush(self.channels).await;
        self.gateway.close().await;
    }
}

/// A long-running command logs by default, and any other only when asked to.
fn start_logging(setup: Setup, long_running: bool) -> Result<Setup> {
    let unasked = if long_running { LevelFilter::INFO } else { LevelFilter::OFF };
    let level = setup.settings.log_level()?.unwrap_or(unasked);
    if level != LevelFilter::OFF {
        let logger = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr);
        // Temporal's crates switch colour on, even for a file.
        let logger = logger.with_ansi(false).log_internal_errors(false);
        // A custom binary's own subscriber stays.
        let _ = match setup.settings.log_format {
            LogFormat::Text => logger.try_init(),
            LogFormat::Json => logger.json().flatten_event(true).try_init(),
        };
    }
    Ok(setup)
}
