//! Keeps Ctrl-C, SIGTERM and SIGHUP from cutting a write to the checkout.

use std::pin::pin;

use glas_core::Result;

use super::run::signals::Signals;
use crate::output;

/// Runs `work`, which writes everything or nothing, to its end, and tells whether a signal came
/// meanwhile. After one it says how `act` ended.
pub(super) async fn uninterrupted<T>(
    act: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<(Result<T>, bool)> {
    // The handlers stay, so no later signal ends the process either.
    let (mut signals, mut work) = (Signals::listen()?, pin!(work));
    tokio::select! {
        biased;
        () = signals.next(true) => {}
        result = &mut work => return Ok((result, false)),
    }
    let waiting = output::live(format!("\nWaiting for the {act} to end, so as not to cut it.\n"));
    let (result, ()) = tokio::join!(work, waiting);
    output::progress(&match result {
        Ok(_) => format!("The {act} was not cut short: it was done whole.\n"),
        Err(_) => format!("The {act} was not done: nothing was changed in the checkout.\n"),
    });
    Ok((result, true))
}
