//! The native rein, against a context that plays a scripted model.
#![cfg(test)]

mod compaction;
mod conformance;
mod context;
mod long_runs;
mod prompt;
mod replies;
mod sessions;
mod text_calls;

use glas_rein_native as _;
