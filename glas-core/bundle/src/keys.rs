//! The signing key, and the public halves of those before it.

use std::fs::DirBuilder;
use std::io::{ErrorKind, Write as _};
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey as _, EncodePrivateKey as _, KeypairBytes};
use ed25519_dalek::{Signer as _, SigningKey};
use glas_core::digest::Digest;
use glas_core::evidence::ExecutionEvidence;
use glas_core::journal::Record;
use glas_core::{Code, Error, Result, id, text};
use serde_json::Value;

use crate::format::{Bundle, Envelope, InTotoStatement, PAYLOAD_TYPE, Signature, as_hashed, pae};
use crate::{BundledTranscript, PublicKey, verify};

const SIGNING: &str = "signing.pem";
const RETIRED: &str = "retired.pem";

/// A folder of keys. The folder and the first key are made on first use.
#[derive(Clone, Debug)]
pub struct Keys {
    folder: PathBuf,
}

impl Keys {
    /// The keys in `folder`. It does no I/O.
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    /// A finished run's bundle. It fails rather than give out one that would not verify.
    pub fn sign(&self, evidence: &ExecutionEvidence, records: &[Record]) -> Result<Value> {
        self.sign_with(evidence, records, None)
    }

    /// As [`sign`](Self::sign), with a transcript that the signature covers too.
    pub fn sign_with(
        &self,
        evidence: &ExecutionEvidence,
        records: &[Record],
        transcript: Option<BundledTranscript>,
    ) -> Result<Value> {
        if evidence.outcome.is_none() || evidence.journal.is_none() {
            return Err(Error::new(Code::CONFLICT, "the run has not finished")
                .hint("wait for it, or stop it with `glas-harness cancel`"));
        }
        let key = self.signing_key()?;
        let public = PublicKey::new(key.verifying_key())?;
        let transcript = transcript.map(serde_json::to_value).transpose()?;
        let digest = transcript.as_ref().map(Digest::of_json).transpose()?;
        let payload =
            serde_json_canonicalizer::to_vec(&InTotoStatement::about(evidence, digest.as_ref()))?;
        let signature = key.sign(&pae(PAYLOAD_TYPE, &payload)).to_bytes();
        let envelope = Envelope {
            payload_type: PAYLOAD_TYPE.to_owned(),
            payload: BASE64_STANDARD.encode(payload),
            signatures: vec![Signature {
                keyid: public.id().clone(),
                sig: BASE64_STANDARD.encode(signature),
            }],
        };
        let records = records.iter().map(as_hashed).collect::<Result<Vec<Value>, _>>()?;
        let bundle = Bundle { envelope, records, transcript };
        verify(&serde_json::to_vec(&bundle)?, &[public])
            .map_err(|error| Error { hint: None, ..error }.context("cannot sign the run"))?;
        Ok(serde_json::to_value(bundle)?)
    }

    /// The public half of the key that signs now.
    pub fn current(&self) -> Result<PublicKey> {
        PublicKey::new(self.signing_key()?.verifying_key())
    }

    /// The current public key, then the retired ones, newest first.
    pub fn all(&self) -> Result<Vec<PublicKey>> {
        let mut keys = vec![self.current()?];
        for key in self.retired()? {
            // A rotation that was cut short leaves the current key in both files.
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        Ok(keys)
    }

    /// Replaces the signing key and returns the new public one. The old public key is kept.
    pub fn rotate(&self) -> Result<PublicKey> {
        let _lock = self.lock()?;
        if self.stored_key()?.is_some() {
            self.write(RETIRED, &self.all()?.iter().map(PublicKey::pem).collect::<String>())?;
        }
        PublicKey::new(self.generate()?.verifying_key())
    }

    fn signing_key(&self) -> Result<SigningKey> {
        if let Some(key) = self.stored_key()? {
            return Ok(key);
        }
        let _lock = self.lock()?;
        self.stored_key()?.map_or_else(|| self.generate(), Ok)
    }

    fn stored_key(&self) -> Result<Option<SigningKey>> {
        let Some(pem) = self.read(SIGNING)? else { return Ok(None) };
        let key = SigningKey::from_pkcs8_pem(text::without_bom(&pem).trim());
        key.map(Some).map_err(|_| self.damaged(SIGNING))
    }

    fn retired(&self) -> Result<Vec<PublicKey>> {
        let Some(pem) = self.read(RETIRED)? else { return Ok(Vec::new()) };
        PublicKey::from_pem(&pem).map_err(|_| self.damaged(RETIRED))
    }

    fn generate(&self) -> Result<SigningKey> {
        // Without its public half, the file is in the form that every OpenSSL reads.
        let pair = KeypairBytes { secret_key: id::random_bytes()?, public_key: None };
        let pem = pair
            .to_pkcs8_pem(LineEnding::LF)
            .map_err(|error| Error::new(Code::INTERNAL, format!("cannot encode a key: {error}")))?;
        self.write(SIGNING, &pem)?;
        Ok(SigningKey::from_bytes(&pair.secret_key))
    }

    /// Makes the folder, and keeps other writers out of it until the result is dropped.
    fn lock(&self) -> Result<fs_err::File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder).map_err(|error| {
            Error::from(error).context(format_args!("cannot make {}", self.folder.display()))
        })?;
        fs_err::File::open(self.folder.join(".."))?.sync_all()?;
        let folder = fs_err::File::open(&self.folder)?;
        folder.file().lock()?;
        Ok(folder)
    }

    fn read(&self, name: &str) -> Result<Option<String>> {
        match fs_err::read_to_string(self.folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(Some(read?)),
        }
    }

    /// Replaces a file whole, readable by its owner alone, and durably.
    fn write(&self, name: &str, content: &str) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join(name)).map_err(|failure| failure.error)?;
        Ok(fs_err::File::open(&self.folder)?.sync_all()?)
    }

    fn damaged(&self, name: &str) -> Error {
        let cause = format!("{} holds no usable Ed25519 key", self.folder.join(name).display());
        Error::new(Code::IO, cause).hint("restore it from a backup, or move it away to start anew")
    }
}
