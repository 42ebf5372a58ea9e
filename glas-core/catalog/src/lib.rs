//! Internal to glas-harness: the strict catalog and profile resolution.
//!
//! [`Catalog::load`] checks every file, and [`Catalog::resolve`] turns a reference into all that a
//! run needs, or into a refusal.

mod catalog;
mod collection;
mod document;
mod files;
mod fit;
mod mode;
mod names;
mod paths;
mod resolve;
mod toolset;
mod variant;
mod yaml;

pub use catalog::{Catalog, Sources};
pub use document::credential::{Credential, CredentialSource};
pub use document::extension::{BackendEntry, ReinEntry, SandboxEntry};
pub use document::instruction::Instruction;
pub use document::prices::{LongPromptPrices, Prices, Rates};
pub use document::profile::{Limits, ModelChoice, Profile, ProfileReadiness, ReinChoice};
pub use document::route::{Route, RouteProtocol, Server};
pub use document::sandbox::{
    SandboxChoice, SandboxHome, SandboxMode, SandboxScope, WorkspaceAccess,
};
pub use document::schemas;
pub use names::plain_name;
pub use resolve::{Refusal, Resolved};
pub use toolset::{OfferedTool, SEARCH_TOOL, Toolset, USE_TOOL, UsedBackend};
pub use variant::Variant;
