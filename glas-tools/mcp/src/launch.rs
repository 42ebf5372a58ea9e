//! Starting a stdio server, in the sandbox or beside the gateway.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use glas_core::folders::Folders;
use glas_core::tool::{OpenContext, Place};
use glas_core::workspace::Command;
use glas_core::{ExposeSecret, Result};
use glas_workspace::agent::Program;
use glas_workspace::{LocalWorkspace, Supervisor, Tree};

use crate::config::Config;
use crate::failure;
use crate::stdio::StdioTransport;

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The host paths that the server needs in the sandbox.
pub(crate) fn mounts(config: &Config, folders: &Folders) -> Result<Vec<PathBuf>> {
    let (_, mut mounts) = locate(config)?;
    mounts.extend(config.read_only.iter().map(|path| PathBuf::from(from_home(path))));
    let own = [&folders.config, &folders.data].map(|folder| folder.canonicalize().ok());
    for mount in &mounts {
        let real = mount.canonicalize().map_err(|error| {
            failure(format!("cannot mount {}: {error}", mount.display()))
                .hint("correct `read_only`")
        })?;
        // A sandbox hides these folders when they are inside a mount, but not a mount inside them.
        if own.iter().flatten().any(|folder| real.starts_with(folder)) {
            let cause = format!("{} is in a folder that no sandbox may see", mount.display());
            return Err(failure(cause).hint("keep the server outside the folders of glas-harness"));
        }
    }
    Ok(mounts)
}

pub(crate) async fn in_sandbox(
    config: &Config,
    context: &dyn OpenContext,
) -> Result<StdioTransport> {
    let (argv, _) = locate(config)?;
    let env = config.env.clone().into_iter().collect();
    // Its entry was written for the top of the repo, wherever the agent starts.
    let cwd = Some(PathBuf::new());
    StdioTransport::start(&**context.workspace(), Command { env, cwd, ..Command::new(argv) }).await
}

/// Starts the server in an empty workspace of its own. Dropping that kills all of its processes.
pub(crate) async fn beside_gateway(
    config: &Config,
    place: &Place,
    context: &dyn OpenContext,
) -> Result<(StdioTransport, LocalWorkspace)> {
    let mut env = BTreeMap::from([("PATH".to_owned(), PATH.to_owned())]);
    env.extend(config.env.clone());
    for (name, route) in &config.credentials {
        env.insert(name.clone(), context.credential(route)?.expose_secret().to_owned());
    }
    fs_err::create_dir_all(&place.scratch)?;
    let (folder, supervisor) = (Tree::at(&place.scratch)?, Supervisor::start().await?);
    let host = LocalWorkspace::new(folder, supervisor, env, Vec::new())?;
    let command = Command::new(config.command.iter().map(|word| from_home(word)));
    Ok((StdioTransport::start(&host, command).await?, host))
}

/// The command line in the sandbox, and the mounts that its program needs.
fn locate(config: &Config) -> Result<(Vec<String>, Vec<PathBuf>)> {
    let words: Vec<_> = config.command.iter().map(|word| from_home(word)).collect();
    let (name, arguments) = words.split_first().ok_or_else(|| failure("it has no `command`"))?;
    let program = Program::find(name, None, "").map_err(|_| {
        failure(format!("its program `{name}` was not found, or is not executable"))
            .hint("install it, or correct `command`")
    })?;
    // A virtual environment's `python` is a link, which means something else once it is followed.
    let is_mounted =
        config.read_only.iter().any(|path| Path::new(name).starts_with(from_home(path)));
    let start = if is_mounted { vec![name.clone()] } else { program.argv() };
    Ok(([&start, arguments].concat(), program.read_only()))
}

fn from_home(word: &str) -> String {
    let in_home = word.strip_prefix("~/").zip(std::env::home_dir());
    in_home.map_or_else(|| word.into(), |(rest, home)| home.join(rest).to_string_lossy().into())
}
