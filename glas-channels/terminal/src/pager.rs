//! Shows a long text through the user's pager.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;

use glas_core::{Code, Error, Result};
use tokio::io::AsyncWriteExt as _;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::{output, screen};

/// As [`output::styled`], through `$GLAS_PAGER`, `$PAGER` or `less` if stdout is a terminal.
pub(crate) async fn page(view: &str) -> Result<()> {
    let Some((mut pager, named)) = pager() else { return output::styled(view) };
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
    let fault = match child.wait().await?.code() {
        Some(126 | 127) => "cannot be started".to_owned(),
        // A higher status is a shell's word for a signal, such as that of Ctrl-C.
        Some(status @ 1..126) => format!("ended with status {status}"),
        _ => return Ok(()),
    };
    Err(Error::new(Code::BAD_REQUEST, format!("the pager {named} {fault}"))
        .hint("set GLAS_PAGER to a pager that works, or add `--no-pager`"))
}

/// The pager, and how an error names it.
fn pager() -> Option<(Command, String)> {
    if !output::stdout_is_terminal() {
        return None;
    }
    let set = |name| Some((name, std::env::var_os(name)?));
    let (program, arguments, named): (_, Vec<OsString>, _) =
        match ["GLAS_PAGER", "PAGER"].into_iter().find_map(set) {
            Some((_, line)) if line.is_empty() => return None,
            Some((name, line)) => {
                let named = format!("`{}`, from {name},", line.display());
                ("sh", vec!["-c".into(), line], named)
            }
            None if screen::layout(&io::stdout()).columns.is_none() => return None,
            None => ("less", vec!["-R".into()], "`less`".into()),
        };
    let mut pager = Command::new(program);
    pager.args(arguments);
    Some((pager, named))
}
