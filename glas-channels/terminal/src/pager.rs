//! Shows a long text through the user's pager.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;

use glas_core::Result;
use tokio::io::AsyncWriteExt as _;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::{output, screen};

/// As [`output::styled`], through `$GLAS_PAGER`, `$PAGER` or `less` if stdout is a terminal.
pub(crate) async fn page(view: &str) -> Result<()> {
    let Some(mut pager) = pager() else { return output::styled(view) };
    // Ctrl-C is the pager's, which must not be left behind on the terminal.
    let _interrupts = signal(SignalKind::interrupt())?;
    // Quit if one screen holds it all, show colours, and leave the text on the screen.
    for (name, value) in [("LESS", "FRX"), ("LV", "-c")] {
        if std::env::var_os(name).is_none() {
            pager.env(name, value);
        }
    }
    let Ok(mut child) = pager.stdin(Stdio::piped()).spawn() else { return output::styled(view) };
    if let Some(mut input) = child.stdin.take() {
        // A pager that has left has had all that it wanted.
        let _ = input.write_all(output::for_stream(&io::stdout(), view).as_bytes()).await;
    }
    match child.wait().await?.code() {
        // The shell has said that it cannot run the pager.
        Some(126 | 127) => output::styled(view),
        _ => Ok(()),
    }
}

fn pager() -> Option<Command> {
    if !output::stdout_is_terminal() {
        return None;
    }
    let (program, arguments): (_, Vec<OsString>) =
        match ["GLAS_PAGER", "PAGER"].into_iter().find_map(std::env::var_os) {
            Some(line) if line.is_empty() => return None,
            Some(line) => ("sh", vec!["-c".into(), line]),
            None => screen::layout(&io::stdout()).columns.map(|_| ("less", vec!["-R".into()]))?,
        };
    let mut pager = Command::new(program);
    pager.args(arguments);
    Some(pager)
}
