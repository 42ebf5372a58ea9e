//! The run's side of `attach`: a socket on the host, and a terminal interface for each who connects.
//!
//! A viewer sends its rows and columns as two big-endian `u16`, and then one index into
//! [`SCROLL_KEYS`] a byte. It receives the terminal's output. So nothing can be typed.

use std::convert::Infallible;
use std::sync::Arc;

use glas_core::Result;
use glas_core::workspace::{Command, Streams};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::api::ServerApi;
use crate::launch::Launcher;

/// What a person's terminal sends for a key, and what makes OpenCode scroll in that way.
pub(crate) const SCROLL_KEYS: [(&[u8], &[u8]); 4] = [
    (b"\x1b[5~", b"\x1b[5~"),
    (b"\x1b[6~", b"\x1b[6~"),
    (b"\x1b[A", b"\x1b\x19"),
    (b"\x1b[B", b"\x1b\x05"),
];
/// Each takes some hundreds of megabytes.
const MAX_VIEWERS: usize = 4;

/// An abstract address: it vanishes with the process, and a sandbox's network does not have it.
pub(crate) fn address(sandbox_id: &str) -> String {
    format!("\0glas-harness/screen/{sandbox_id}")
}

/// Such an address has no file mode, so both sides check who is at the other end.
pub(crate) fn is_same_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

pub(crate) struct Screen(UnixListener);

impl Screen {
    /// Whoever connects before the session exists waits for it.
    pub(crate) fn open(sandbox_id: &str) -> Result<Self> {
        Ok(Self(UnixListener::bind(address(sandbox_id))?))
    }

    /// Serves viewers until `work` is done.
    pub(crate) async fn shown_during<T>(
        self,
        work: impl Future<Output = T>,
        launcher: &Arc<Launcher>,
        api: &ServerApi,
        session: &str,
    ) -> T {
        launcher.context.notice("`glas-harness attach RUN` shows OpenCode's own screen");
        tokio::select! {
            done = work => done,
            never = self.accept(launcher, api, session) => match never {},
        }
    }

    async fn accept(self, launcher: &Arc<Launcher>, api: &ServerApi, session: &str) -> Infallible {
        let mut viewers = JoinSet::new();
        for number in 0_u64.. {
            let Ok((stream, _)) = self.0.accept().await else { break };
            while viewers.try_join_next().is_some() {}
            if viewers.len() < MAX_VIEWERS && is_same_user(&stream) {
                let (launcher, api, session) =
                    (Arc::clone(launcher), api.clone(), session.to_owned());
                viewers.spawn(async move {
                    if let Err(error) = show(stream, number, &launcher, &api, &session).await {
                        launcher.context.notice(&format!("OpenCode's screen was closed: {error}"));
                    }
                });
            }
        }
        drop(self);
        std::future::pending().await
    }
}

/// An interface of the viewer's own fits its terminal and draws the whole session.
async fn show(
    mut stream: UnixStream,
    number: u64,
    launcher: &Launcher,
    api: &ServerApi,
    session: &str,
) -> Result<()> {
    let (mut from_viewer, mut to_viewer) = stream.split();
    let (rows, columns) = (from_viewer.read_u16().await?, from_viewer.read_u16().await?);
    let listener = launcher.context.workspace().listen().await?;
    let arguments =
        ["attach", &format!("http://127.0.0.1:{}", listener.port()), "--session", session];
    let mut command = launcher.command(&format!("viewer-{number}"), &arguments).await?;
    command.env.extend([
        ("TERM".into(), "xterm-256color".into()),
        ("COLORTERM".into(), "truecolor".into()),
    ]);
    let command = Command { streams: Streams::Terminal { rows, columns }, ..command };
    let mut interface = launcher.context.workspace().spawn(command).await?;
    let scroll = async {
        while let Ok(index) = from_viewer.read_u8().await {
            if let Some(((_, key), input)) =
                SCROLL_KEYS.get(usize::from(index)).zip(interface.stdin.as_mut())
            {
                input.write_all(key).await?;
                input.flush().await?;
            }
        }
        Ok(())
    };
    tokio::select! {
        detached = scroll => detached,
        failed = api.lend_for_reading(&*listener) => failed,
        _ = tokio::io::copy(&mut interface.stdout, &mut to_viewer) => Ok(()),
    }
}
