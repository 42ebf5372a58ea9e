//! Internal to glas-harness: signing keys, and signing and verifying bundles.

mod chain;
mod format;
mod keys;
mod public_key;
mod strict_json;
mod transcript;
mod verify;

pub use format::schema;
pub use keys::Keys;
pub use public_key::PublicKey;
pub use transcript::BundledTranscript;
pub use verify::{MAX_BUNDLE_BYTES, Verified, verify};

use glas_core::{Code, Error};

fn failed(cause: impl Into<String>) -> Error {
    Error::new(Code::VERIFICATION_FAILED, cause)
        .hint("do not rely on this file; ask for a fresh `glas-harness export` of the run")
}
