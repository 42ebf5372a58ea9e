//! What would refuse a profile's run on this machine, found out without starting anything.

use glas_catalog::{Credential, CredentialSource};
use glas_core::Result;

use super::route::check_route;
use crate::credentials::read_credential;
use crate::proofs::require_proof;
use crate::storage::Storage;

/// The checks of [`Selector::select`](super::selection::Selector::select) that need no request.
pub(super) async fn check_profile(
    storage: &Storage,
    needs_proof: bool,
    reference: &str,
) -> Result<()> {
    let resolved = storage.catalog()?.resolve(reference).map_err(|refusal| refusal.error)?;
    let (installation, data) = (resolved.rein.check().await?, storage.folders().data());
    if needs_proof {
        require_proof(data, &resolved, &installation)?;
    }
    check_route(&resolved, data)?;
    for credential in resolved.credentials.values().filter(|entry| is_harmless_to_read(entry)) {
        read_credential(credential).await?;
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
