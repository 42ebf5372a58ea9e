//! The `attach` command: shows the screen of a run in `tui` mode on the user's terminal.

mod filter;
mod terminal;

use std::time::Duration;

use clap::{Arg, Command};
use glas_core::actor::Caller;
use glas_core::channel::{COMMAND_LINE, Invocation, Status};
use glas_core::subcommand::Subcommand;
use glas_core::{Code, Error, Result};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};

use self::filter::Filter;
use self::terminal::Terminal;
use crate::screen::{self, SCROLL_KEYS};

/// `q`, Ctrl-C and Ctrl-D.
const DETACH_KEYS: [u8; 3] = [b'q', 3, 4];
/// Dragging a window resizes it many times.
const RESIZE_PAUSE: Duration = Duration::from_millis(300);

pub(crate) fn commands() -> Vec<Subcommand> {
    let run = Arg::new("run")
        .value_name("RUN")
        .required(true)
        .help("A run's id, the start of one, or `last`");
    let attach = Command::new("attach")
        .about("Watch OpenCode's own screen during a run of rein-opencode-tui")
        .after_help(
            "Up, Down, Page Up and Page Down scroll, and q detaches. Nothing can be typed.\n\n\
             Example:\n  glas-harness attach last",
        );
    vec![Subcommand::new(attach.arg(run), perform)]
}

enum Ending {
    Detached,
    Resized,
    Closed,
}

async fn perform(invocation: Invocation) -> Result<Status> {
    let Invocation { harness, user, arguments, .. } = invocation;
    let run = arguments.subcommand().and_then(|(_, own)| own.get_one::<String>("run"));
    let mut caller = Caller::operator(user, COMMAND_LINE);
    caller.folder = std::env::current_dir().ok();
    let run = harness.evidence(&caller, run.map_or("", String::as_str)).await?;
    let no_screen = || {
        Error::new(Code::NOT_FOUND, format!("the run {} has no screen", run.run_id))
            .hint("only a run of rein-opencode-tui has one, on its machine and while it goes on")
    };
    let sandbox = run.sandbox.as_ref().filter(|_| run.outcome.is_none());
    let address = screen::address(&sandbox.ok_or_else(no_screen)?.id);
    let connect = async || UnixStream::connect(&address).await.ok().filter(screen::is_same_user);

    let mut stream = connect().await.ok_or_else(no_screen)?;
    let mut terminal = Terminal::enter()?;
    let farewell = loop {
        match watch(stream, &mut terminal).await? {
            Ending::Detached => break "Detached; the run goes on.".to_owned(),
            Ending::Resized => tokio::time::sleep(RESIZE_PAUSE).await,
            Ending::Closed => break closed(&run.run_id),
        }
        match connect().await {
            Some(next) => stream = next,
            None => break closed(&run.run_id),
        }
    };
    terminal.leave(&farewell)?;
    Ok(Status::Success)
}

fn closed(run_id: &str) -> String {
    format!("The screen has closed. For the run's state: glas-harness show {run_id}")
}

async fn watch(mut stream: UnixStream, terminal: &mut Terminal) -> Result<Ending> {
    let mut resized = signal(SignalKind::window_change())?;
    let mut terminated = signal(SignalKind::terminate())?;
    let size = terminal.size()?.map(u16::to_be_bytes);
    if stream.write_all(size.as_flattened()).await.is_err() {
        return Ok(Ending::Closed);
    }
    terminal
        .draw(b"\x1b[m\x1b[2J\x1b[HStarting OpenCode's screen. Arrows scroll, and q detaches.")?;
    let (mut filter, mut output, mut keys) = (Filter::default(), vec![0; 16 * 1024], [0; 256]);
    loop {
        tokio::select! {
            read = stream.read(&mut output) => match read {
                Ok(length @ 1..) => terminal.draw(filter.pass(output.get(..length).unwrap_or_default()).as_bytes())?,
                _ => return Ok(Ending::Closed),
            },
            typed = terminal.read(&mut keys) => {
                let typed = typed?;
                if typed.is_empty() || typed.iter().any(|key| DETACH_KEYS.contains(key)) {
                    return Ok(Ending::Detached);
                }
                // A closed stream shows at the next read.
                let _ = stream.write_all(&scrolls(typed)).await;
            }
            _ = resized.recv() => return Ok(Ending::Resized),
            _ = terminated.recv() => return Ok(Ending::Detached),
        }
    }
}

/// The index of each scroll key in `typed`.
fn scrolls(typed: &[u8]) -> Vec<u8> {
    let key_at = |start| {
        let rest = typed.get(start..)?;
        (0..).zip(SCROLL_KEYS).find(|(_, (key, _))| rest.starts_with(key)).map(|(index, _)| index)
    };
    (0..typed.len()).filter_map(key_at).collect()
}
