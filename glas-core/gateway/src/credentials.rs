//! Getting secrets from their sources. No error here repeats what a source gave.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use glas_catalog::{Catalog, Credential, CredentialSource};
use glas_core::{Code, Error, Result, SecretString, text};
use glas_journal::Masker;
use glas_workspace::HostProgram;

const MAX_SECRET_BYTES: usize = 64 * 1024;
const COMMAND_TIMEOUT: Duration = Duration::from_mins(1);

/// The secrets that a run or an undo may use, by credential route.
#[derive(Clone, Default)]
pub(crate) struct Secrets(BTreeMap<String, SecretString>);

impl Secrets {
    pub(crate) async fn read(&mut self, credential: &Credential) -> Result<()> {
        // A subagent keeps what its parent read: a command may give another token each time.
        if !self.0.contains_key(&credential.id) {
            self.0.insert(credential.id.clone(), read_credential(credential).await?);
        }
        Ok(())
    }

    pub(crate) fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// A secret, for a user whose catalog entry lists `allowed`.
    pub(crate) fn get(&self, route: &str, allowed: &[String]) -> Result<SecretString> {
        self.0.get(route).filter(|_| allowed.iter().any(|id| id == route)).cloned().ok_or_else(
            || {
                Error::new(
                    Code::CREDENTIAL_UNAVAILABLE,
                    format!("this tool was not given `{route}`"),
                )
                .hint("list it under `credential_routes` in the tool's backend entry")
            },
        )
    }

    /// Masks these, and every other secret of the catalog that can be had without running anything.
    pub(crate) fn masker(&self, catalog: Option<&Catalog>) -> Result<Masker> {
        let mut known = self.0.clone();
        for credential in catalog.into_iter().flat_map(Catalog::credentials) {
            let text = match &credential.source {
                _ if known.contains_key(&credential.id) => continue,
                CredentialSource::Env(name) => from_env(name),
                CredentialSource::File(path) if path.is_file() => from_file(path),
                _ => continue,
            };
            if let Ok(secret) = text.and_then(|text| clean(&text)) {
                known.insert(credential.id.clone(), secret);
            }
        }
        Masker::new(&known)
    }
}

/// Whether reading it runs a command, which may wait for a passphrase or a touch.
pub(crate) fn is_slow(credential: &Credential) -> bool {
    matches!(credential.source, CredentialSource::Command(_))
}

/// The files in which the catalog says that secrets are.
pub(crate) fn secret_files(catalog: &Catalog) -> impl Iterator<Item = PathBuf> {
    catalog.credentials().filter_map(|credential| match &credential.source {
        CredentialSource::File(path) => path.canonicalize().ok(),
        _ => None,
    })
}

/// The secret that a credential entry points to, without surrounding white space.
pub async fn read_credential(credential: &Credential) -> Result<SecretString> {
    let text = match &credential.source {
        CredentialSource::Env(name) => from_env(name),
        CredentialSource::File(path) => from_file(path),
        CredentialSource::Command(argv) => from_command(argv).await,
    };
    text.and_then(|text| clean(&text)).map_err(|mut error| {
        error.hint = credential.hint.clone().or(error.hint);
        error.context(format_args!("`{}` is unavailable", credential.id))
    })
}

fn from_env(name: &str) -> Result<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty()).ok_or_else(|| {
        unavailable(format!("the variable {name} is not set"), format!("set it: `export {name}=…`"))
    })
}

fn from_file(path: &Path) -> Result<String> {
    let mut text = String::new();
    fs_err::File::open(path)
        .and_then(|file| file.take(MAX_SECRET_BYTES as u64 + 1).read_to_string(&mut text))
        .map_err(|error| {
            unavailable(error.to_string(), "put the secret alone in that file, as UTF-8")
        })?;
    Ok(text)
}

async fn from_command(argv: &[String]) -> Result<String> {
    let fix = "run the credential's command yourself to see why; it must print the secret alone";
    let program = HostProgram {
        argv: argv.to_vec(),
        env: environment(),
        // Never the current folder, which may be the repo.
        cwd: "/".into(),
        input: Vec::new(),
        timeout: COMMAND_TIMEOUT,
        output_limit: 2 * MAX_SECRET_BYTES,
    };
    let captured = program.run().await.map_err(|error| unavailable(error.message, fix))?;
    match captured.exit {
        Some(exit) if exit.success() => Ok(captured.stdout),
        Some(exit) => Err(unavailable(format!("its command failed ({exit})"), fix)),
        None => Err(unavailable("its command did not end within a minute", fix)),
    }
}

/// This process's variables, for a program of the operator's.
pub(crate) fn environment() -> Vec<(String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

fn clean(text: &str) -> Result<SecretString> {
    let fix = "its source must hold the secret and nothing else";
    match text::without_bom(text).trim() {
        _ if text.len() > MAX_SECRET_BYTES => Err(unavailable("it is larger than 64 KiB", fix)),
        "" => Err(unavailable("it is empty", fix)),
        secret => Ok(secret.into()),
    }
}

fn unavailable(cause: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::new(Code::CREDENTIAL_UNAVAILABLE, cause).hint(fix)
}
