//! Internal to glas-harness: the gateway that admits, runs and closes runs. It names no extension.
//!
//! [`Gateway`] forwards to a few services, each of which holds only what it uses. The modules form
//! layers, and one uses only those on the lines below its own:
//!
//! | Modules | Job |
//! |---|---|
//! | `gateway` | Opens the services, and implements `Harness` |
//! | `prove`, `channels`, `gc`, `history`, `approvals`, `continuing`, `explain`, `repo_check` | Everything else that a caller asks for |
//! | `run` | A run, from its admission to its end |
//! | `acts` | Review, apply, undo and relocate |
//! | `sessions` | Who owns a session, what a name means, and recovery after a crash |
//! | `closing`, `sandboxes`, `proofs`, `waiting` | Sealing a run; making and ending sandboxes; stored proofs; approvals that outlast their run |
//! | `storage` | The store, the data folder and the catalog |
//! | `access`, `launched`, `queue`, `credentials`, `folders` | What needs nothing else |
//!
//! Tool calls are governed in `glas-enforce`, and records are written by `glas-journal`.

mod access;
mod acts;
mod approvals;
mod channels;
mod closing;
mod continuing;
mod credentials;
mod explain;
mod folders;
mod gateway;
mod gc;
mod history;
mod launched;
mod proofs;
mod prove;
mod queue;
mod repo_check;
mod run;
mod sandboxes;
mod sessions;
mod storage;
mod waiting;

pub use glas_store::{Database, Retention};

pub use crate::channels::Hosted;
pub use crate::credentials::read_credential;
pub use crate::explain::{ExplainedPart, Explanation, Replayed, explain};
pub use crate::folders::keys;
pub use crate::gateway::{Gateway, GatewayConfig};
#[cfg(feature = "postgres")]
pub use crate::gateway::{Migrated, migrate};
pub use crate::gc::{Garbage, GcOptions};
pub use crate::proofs::{ProofCheck, ProofState, proof_state};
pub use crate::prove::ProofReport;
pub use crate::queue::Capacity;
pub use crate::repo_check::check_repo;
pub use crate::run::{check_profile, check_route};
