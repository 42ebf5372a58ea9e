//! A launched agent's process: its terminal, its port on the relay, and its end.

use std::sync::Arc;
use std::time::Duration;

use glas_core::launch::{AgentTerminal, Interface, LaunchEvent};
use glas_core::workspace::{Exit, Process, ProcessHandle, Reader, Signal, Writer};
use glas_core::{Code, Error, Result};
use glas_model::relay::{self, Exchange};
use glas_workspace::agent::failure;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _, DuplexStream};
use tokio::sync::{mpsc, oneshot};

use super::control::Control;
use crate::launched::{KEY_PAUSE, Launched, StartedAgent};

const BUFFER_BYTES: usize = 64 << 10;
/// A command that the agent has left may hold its terminal open.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);
const KILL_WAIT: Duration = Duration::from_secs(5);

/// Waits for the agent to start, and stays with it until it has ended. `is_ready` hears when its
/// requests may be served.
pub(super) async fn attend(
    launched: &Launched,
    control: &Control,
    events: &mpsc::UnboundedSender<LaunchEvent>,
    (started, is_ready): (oneshot::Receiver<StartedAgent>, oneshot::Sender<()>),
    admit: mpsc::UnboundedSender<Exchange>,
) -> Result<()> {
    let started = tokio::select! {
        biased;
        started = started => started.ok(),
        _ = launched.until_closing() => None,
        () = events.closed() => None,
    };
    let (Some(StartedAgent { process, listener }), Some(agent)) = (started, launched.agent())
    else {
        launched.close();
        return Ok(());
    };
    let Process { stdin, stdout, mut handle, .. } = process;
    let ((input, typed), (drawn, output)) =
        (tokio::io::duplex(BUFFER_BYTES), tokio::io::duplex(BUFFER_BYTES));
    let name = agent.interface.name().to_owned();
    let terminal = AgentTerminal { name, input: Box::new(input), output: Box::new(output) };
    let _ = events.send(LaunchEvent::Opened(terminal));
    let mut drawing = tokio::spawn(pass_output(Arc::clone(&agent.interface), stdout, drawn));

    let ended = tokio::select! {
        // A sandbox that a run has ended takes its agent along, and that run's evidence says why.
        exit = until_exit(&mut *handle, control) => Ok(exit),
        _ = launched.until_closing() => Ok(None),
        () = events.closed() => Ok(None),
        error = pass_input(launched, &*agent.interface, typed, stdin, is_ready) => Err(error),
        error = relay::accept(listener, agent.relay.protocol, &agent.relay.key, admit) => Err(error),
    };
    match &ended {
        Ok(Some(exit)) if !exit.success() => {
            launched.close_with(failure(agent.interface.name(), format_args!("ended: {exit}")));
        }
        Ok(_) => launched.close(),
        Err(error) => launched.close_with(error.clone()),
    }
    if !matches!(ended, Ok(Some(_))) && handle.signal(Signal::Kill).await.is_ok() {
        let _ = tokio::time::timeout(KILL_WAIT, handle.wait()).await;
    }
    if tokio::time::timeout(LAST_OUTPUT_WAIT, &mut drawing).await.is_err() {
        drawing.abort();
    }
    let _ = events.send(LaunchEvent::Closed(ended.clone().ok().flatten()));
    ended.map(drop)
}

/// Keeps the agent's terminal at the size of the person's.
async fn until_exit(handle: &mut dyn ProcessHandle, control: &Control) -> Option<Exit> {
    let mut size = control.size.subscribe();
    loop {
        // This fails only where the terminal has gone with its program.
        let _ = handle.resize(*size.borrow_and_update());
        tokio::select! {
            exit = handle.wait() => return exit.ok(),
            _ = size.changed() => {}
        }
    }
}

async fn pass_output(interface: Arc<dyn Interface>, mut from: Reader, mut to: DuplexStream) {
    let mut bytes = Vec::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
        interface.drew(&bytes);
        if to.write_all(&bytes).await.is_err() {
            return;
        }
        bytes.clear();
    }
}

/// Holds the person's keys back until the agent is ready. It returns only if the agent never is.
async fn pass_input(
    launched: &Launched,
    interface: &dyn Interface,
    mut typed: DuplexStream,
    stdin: Option<Writer>,
    is_ready: oneshot::Sender<()>,
) -> Error {
    let Some(mut stdin) = stdin else {
        return Error::new(Code::INTERNAL, "the agent's terminal takes no input");
    };
    let (mut ready, mut held) = (interface.ready(), Vec::new());
    let keys = loop {
        let mut more = Vec::with_capacity(BUFFER_BYTES);
        tokio::select! {
            biased;
            keys = &mut ready => break keys,
            Ok(1..) = typed.read_buf(&mut more), if held.len() < BUFFER_BYTES => {
                // An agent waits for these before it draws anything.
                if is_report(&more) {
                    let _ = stdin.write_all(&more).await;
                } else {
                    held.append(&mut more);
                }
            }
        }
    };
    let mut bytes = match keys {
        Ok(keys) => [keys, held].concat(),
        Err(error) => return error,
    };
    let _ = is_ready.send(());
    loop {
        let _ = stdin.write_all(&bytes).await;
        bytes.clear();
        bytes.reserve(BUFFER_BYTES);
        tokio::select! {
            Ok(1..) = typed.read_buf(&mut bytes) => {}
            () = launched.interrupts.notified() => for key in interface.interrupt_keys() {
                let _ = stdin.write_all(key.as_bytes()).await;
                tokio::time::sleep(KEY_PAUSE).await;
            },
        }
    }
}

/// Whether input starts as a terminal's answer to a query does, and no key.
fn is_report(input: &[u8]) -> bool {
    match input {
        [0x1b, b']' | b'P' | b'_', _, ..] | [0x1b, b'[', b'?' | b'>', ..] => true,
        [0x1b, b'[', rest @ ..] => {
            matches!(rest.iter().find(|byte| **byte >= b'@'), Some(b'R' | b'n' | b't' | b'y'))
        }
        _ => false,
    }
}
