//! Sandboxes that exist outside any process of ours, until they are known to be gone.

use glas_core::sandbox::SandboxHandle;
use glas_core::{Result, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Transaction;

/// All that another process needs to destroy a sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredSandbox {
    /// The sandbox's name, which its holder's claim and its scratch folder have too.
    pub name: String,
    /// The newest run that used it.
    pub run_id: String,
    pub session_id: String,
    pub provider: String,
    /// The provider's config, which the catalog may no longer have.
    pub config: Option<Value>,
    pub handles: Vec<SandboxHandle>,
    /// How often destroying it has failed.
    pub failures: u32,
    /// Why destroying it last failed.
    pub cause: Option<String>,
    /// Until when commands leave it alone.
    pub paused_until: Option<Timestamp>,
}

impl Transaction<'_> {
    pub fn put_sandbox(&self, stored: &StoredSandbox) -> Result<()> {
        self.execute(
            "INSERT INTO sandboxes (name, doc) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET doc = ?2",
            &[&stored.name, &serde_json::to_string(stored)?],
        )
    }

    pub fn sandbox(&self, name: &str) -> Result<Option<StoredSandbox>> {
        self.doc("SELECT doc FROM sandboxes WHERE name = ?1", &[&name])
    }

    pub fn sandboxes(&self) -> Result<Vec<StoredSandbox>> {
        self.docs("SELECT doc FROM sandboxes ORDER BY name", &[])
    }

    pub fn delete_sandbox(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM sandboxes WHERE name = ?1", &[&name])
    }
}
