//! `completions`.

use clap_complete::Shell;
use glas_core::Result;
use glas_core::registry::Registry;

use crate::command_line::CommandLine;

/// Print a script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  glas-harness completions bash > ~/.local/share/bash-completion/completions/glas-harness
  glas-harness completions fish > ~/.config/fish/completions/glas-harness.fish")]
pub(crate) struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub(super) fn run(self, registry: &Registry) -> Result<()> {
        let (mut command, mut script) =
            (CommandLine::assemble(registry)?.into_parser(), Vec::new());
        let name = command.get_name().to_owned();
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        glas_print::bytes(&script)
    }
}
