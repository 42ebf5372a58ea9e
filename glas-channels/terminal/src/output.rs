//! Data to stdout, and everything else to stderr.

use std::io::{self, IsTerminal, Write};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice, adapter::strip_str};
use glas_core::Result;
use glas_print::safe_json;
pub(crate) use glas_print::{bytes, json};
use rustix::fs::fstat;
use serde::Serialize;

/// Prints `value` as JSON, or as `view` shows it.
pub(crate) fn data<T: Serialize>(
    as_json: bool,
    value: &T,
    view: impl FnOnce(&T) -> String,
) -> Result<()> {
    if as_json { json(value) } else { styled(&view(value)) }
}

pub(crate) fn json_lines(values: &[impl Serialize]) -> Result<()> {
    values
        .iter()
        .try_for_each(|value| bytes(safe_json(&(serde_json::to_string(value)? + "\n")).as_bytes()))
}

/// Prints what a view made.
pub(crate) fn styled(view: &str) -> Result<()> {
    bytes(for_stream(&io::stdout(), view).as_bytes())
}

/// Shows what a view made on stderr. A run goes on when nobody can read that.
pub(crate) fn progress(view: &str) {
    if !view.is_empty() {
        let _ = io::stderr().write_all(for_stream(&io::stderr(), view).as_bytes());
    }
}

/// As [`progress`], off the thread that drives the run: a reader that stalls must not stall that.
pub(crate) async fn live(view: String) {
    if !view.is_empty() {
        let _ = tokio::task::spawn_blocking(move || progress(&view)).await;
    }
}

pub(crate) fn for_stream<S: RawStream>(stream: &S, view: &str) -> String {
    if has_styles(stream) { view.to_owned() } else { strip_str(view).to_string() }
}

pub(crate) fn has_styles<S: RawStream>(stream: &S) -> bool {
    stream.is_terminal() && AutoStream::choice(stream) != ColorChoice::Never
}

pub(crate) fn stdout_is_terminal() -> bool {
    IsTerminal::is_terminal(&io::stdout())
}

/// Whether stdout and stderr lead to one place, as on a terminal or after `2>&1`.
pub(crate) fn streams_are_one() -> bool {
    let [out, err] = [fstat(io::stdout()), fstat(io::stderr())]
        .map(|stat| stat.map(|stat| (stat.st_dev, stat.st_ino)));
    out.is_ok() && out == err
}
