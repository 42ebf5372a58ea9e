//! A sandbox's connection to the remote machine and its folder there, which last over the runs that
//! reuse it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use glas_core::{Code, Error, Result, text};
use serde::{Deserialize, Serialize};

use crate::config::{Config, is_plain};
use crate::connection::SshConnection;
use crate::script::ShellScript;
use crate::shell::Shell;

/// What it takes to find a sandbox's folders and processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RemoteLocation {
    pub(crate) destination: String,
    /// The folder that holds the sandboxes, by a path with no link in it.
    pub(crate) root: String,
    /// The number by which the sandbox's processes are found. `control.sh` explains how.
    pub(crate) tag: u64,
}

pub(crate) struct Machine {
    pub(crate) id: String,
    pub(crate) config: Arc<Config>,
    pub(crate) address: RemoteLocation,
    /// The login's `PATH`, and where its bash and its toolchains are.
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) connection: SshConnection,
    /// The shell of `control.sh`.
    pub(crate) control: Arc<Shell>,
    gone: AtomicBool,
}

impl Machine {
    /// Logs in, and checks that the machine has what is needed. Nothing of the sandbox exists yet.
    pub(crate) async fn log_in(config: Arc<Config>, id: &str) -> Result<Self> {
        let tag = (1 << 46) + (u64::from_ne_bytes(glas_core::id::random_bytes()?) >> 20) * 4;
        let (connection, control) = log_in(&config, id, tag).await?;
        let inspect = ShellScript::new("inspect").words(config.bubblewrap.then_some("bwrap"));
        let lacking = control.run("cannot inspect the remote machine", inspect).await?;
        if let Some(lacking) = String::from_utf8_lossy(&lacking).lines().next() {
            let cause = format!("{} lacks {}", config.destination, text::visible_line(lacking));
            return Err(Error::new(Code::SANDBOX_UNAVAILABLE, cause)
                .hint("it needs Linux, git, awk, and GNU coreutils, findutils, sed and tar"));
        }
        let survey = match config.root.strip_prefix('~') {
            Some(rest) => ShellScript::new("set --").word(rest).code("; survey \"$HOME$1\""),
            None => ShellScript::new("survey").word(&config.root),
        };
        let facts = control.run("cannot make the remote root", survey).await?;
        let facts = String::from_utf8_lossy(&facts);
        let mut facts = facts.split('\0');
        let root =
            facts.next().filter(|root| root.starts_with('/') && root.len() > 1 && is_plain(root));
        let root = root.ok_or_else(|| {
            Error::new(Code::SANDBOX_UNAVAILABLE, "the remote root is `/`, or leads to an odd path")
                .hint("choose a `root` with no quote, colon, `$` or backslash in its real path")
        })?;
        let variables = facts.filter_map(|fact| fact.split_once('='));
        Ok(Self {
            id: id.to_owned(),
            address: RemoteLocation {
                destination: config.destination.clone(),
                root: root.into(),
                tag,
            },
            variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            config,
            connection,
            control: Arc::new(control),
            gone: AtomicBool::new(false),
        })
    }

    /// Makes the sandbox's folder, which the remote side removes when it no longer hears from us.
    pub(crate) async fn claim(&self) -> Result<()> {
        let grace = self.config.grace();
        let guard = with_root(&self.address).code(&format!("; guard {}", grace.as_secs()));
        self.control.run("cannot make the sandbox's folder", guard).await?;
        tokio::spawn(beat(Arc::downgrade(&self.control), grace / 4));
        Ok(())
    }

    pub(crate) async fn destroy(&self) -> Result<()> {
        if self.gone.load(Ordering::Relaxed) {
            return Ok(());
        }
        let finished = self.control.run(REMOVING, ShellScript::new("finish")).await;
        self.connection.close().await?;
        match finished {
            Err(error) if error.code == Code::SANDBOX_LOST => {
                reap(&self.config, &self.id, &self.address).await?;
            }
            finished => drop(finished?),
        }
        self.gone.store(true, Ordering::Relaxed);
        Ok(())
    }
}

const REMOVING: &str = "cannot remove the remote sandbox";

/// Removes a sandbox over a new connection.
pub(crate) async fn reap(config: &Arc<Config>, id: &str, address: &RemoteLocation) -> Result<()> {
    let (connection, control) = log_in(config, id, address.tag).await?;
    let script = with_root(address).code("; sweep $((tag + 2)); finish");
    control.run(REMOVING, script).await?;
    connection.close().await
}

async fn log_in(config: &Arc<Config>, id: &str, tag: u64) -> Result<(SshConnection, Shell)> {
    if !is_name(id) {
        let cause = format!("`{}` cannot name a remote folder", text::visible_line(id));
        return Err(Error::new(Code::SANDBOX_UNAVAILABLE, cause));
    }
    let (connection, control) = SshConnection::open(Arc::clone(config)).await?;
    let setup = ShellScript::new(include_str!("control.sh")).code(&format!("id={id} tag={tag}"));
    control.run("the remote shell is not a POSIX shell", setup).await?;
    Ok((connection, control))
}

fn with_root(address: &RemoteLocation) -> ShellScript {
    ShellScript::new("set --").word(&address.root).code("; root=$1")
}

/// Whether an id is safe as a folder's name and as a word of shell.
pub(crate) fn is_name(id: &str) -> bool {
    id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.len() <= 128
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

async fn beat(control: Weak<Shell>, interval: Duration) {
    loop {
        tokio::time::sleep(interval).await;
        let Some(control) = control.upgrade() else { return };
        if control.run("no beat", ShellScript::new("beat")).await.is_err() {
            return;
        }
    }
}
