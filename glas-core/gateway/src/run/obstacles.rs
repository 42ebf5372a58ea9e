//! What would refuse a profile's run on this machine, found out without starting anything.

use std::path::Path;

use glas_catalog::{Catalog, Credential, CredentialSource};
use glas_core::Result;

use super::route::check_route;
use crate::credentials::read_credential;
use crate::proofs::require_proof;

/// The checks before a run that need no request. It runs no credential's command, and tries no
/// sandbox or model.
pub async fn check_profile(
    catalog: &Catalog,
    data: &Path,
    needs_proof: bool,
    reference: &str,
) -> Result<()> {
    let resolved = catalog.resolve(reference).map_err(|refusal| refusal.error)?;
    let installation = resolved.rein.check().await?;
    if needs_proof {
        require_proof(data, &resolved, &installation)?;
    }
    check_route(&resolved, data)?;
    for credential in resolved.credentials.values().filter(|entry| is_harmless_to_read(entry)) {
        let read = read_credential(credential).await;
        read.map_err(|error| catalog.suggest_subscription(&resolved, credential, error))?;
    }
    Ok(())
}

/// A command may ask for a passphrase or a touch, and a pipe gives its secret only once.
fn is_harmless_to_read(credential: &Credential) -> bool {
    match &credential.source {
        CredentialSource::Env(_) => true,
        CredentialSource::File(path) => path.is_file() || path.is_dir() || !path.exists(),
        CredentialSource::Command(_) => false,
    }
}
