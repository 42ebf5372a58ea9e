//! The subcommands that belong to no extension.

mod completions;
mod doctor;
mod extensions;
mod gc;
#[cfg(feature = "import")]
mod import;
mod key;
pub(crate) mod models;
mod policy;
mod profiles;
mod prove;
pub(crate) mod serve;
mod store;
mod verify;

use glas_core::Result;
use glas_core::actor::Caller;
use glas_core::channel::{COMMAND_LINE, Status};
use glas_core::registry::Registry;
use glas_core::subcommand::CommandGroup;

use crate::setup::{self, Setup};

#[derive(clap::Subcommand)]
pub(crate) enum OwnCommand {
    Profiles(profiles::Args),
    Serve(serve::Args),
    Doctor(doctor::Args),
    #[cfg(feature = "import")]
    #[command(subcommand)]
    Import(import::ImportCommand),
    Models(models::Args),
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    Prove(prove::Args),
    Key(key::Args),
    Verify(verify::Args),
    Gc(gc::Args),
    Store(store::Args),
    Extensions(extensions::Args),
    Completions(completions::Args),
}

impl OwnCommand {
    /// Where `--help` lists the one with this name.
    pub(crate) fn group(name: &str) -> CommandGroup {
        match name {
            "profiles" | "doctor" | "import" | "models" | "policy" | "prove" | "completions" => {
                CommandGroup::SetUp
            }
            "key" | "verify" => CommandGroup::History,
            _ => CommandGroup::Other,
        }
    }

    /// `setup` is left uncalled by commands that must work without a home folder or settings.
    pub(crate) async fn run(
        self,
        registry: &Registry,
        setup: impl FnOnce() -> Result<Setup>,
    ) -> Result<Status> {
        match self {
            Self::Doctor(args) => return args.run(&setup()?).await,
            Self::Prove(args) => return args.run(&setup()?).await,
            Self::Profiles(args) => args.run(&setup()?).await,
            Self::Serve(_) => serve::run(&setup()?).await,
            Self::Models(args) => args.run(&setup()?).await,
            Self::Policy(command) => command.run(&setup()?).await,
            Self::Key(args) => args.run(&setup()?),
            Self::Verify(args) => args.run(),
            Self::Gc(args) => args.run(&setup()?).await,
            #[cfg(feature = "import")]
            Self::Import(command) => command.run(&setup()?),
            Self::Store(args) => args.run(&setup()?).await,
            Self::Completions(args) => args.run(registry),
            Self::Extensions(args) => args.run(registry),
        }?;
        Ok(Status::Success)
    }
}

fn operator() -> Caller {
    let mut caller = Caller::operator(setup::user(), COMMAND_LINE);
    caller.folder = std::env::current_dir().ok();
    caller
}
