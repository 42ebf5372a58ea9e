//! The certificate authorities that the host trusts, such as a company's own, as one bundle.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::user::HostUser;

/// Each names a file of certificates to some programs. OpenSSL, Go and uv read the last.
pub(crate) const VARIABLES: [&str; 8] = [
    "CARGO_HTTP_CAINFO",
    "CONDA_SSL_VERIFY",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];
/// Debian and Arch, Fedora in two ways, SUSE and Alpine.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// Where an administrator or a company's package adds to those.
const ANCHOR_FOLDERS: [&str; 7] = [
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
    "/etc/pki/ca-trust/source/anchors",
    "/usr/share/pki/ca-trust-source/anchors",
    "/etc/ca-certificates/trust-source/anchors",
    "/usr/share/ca-certificates/trust-source/anchors",
    "/etc/pki/trust/anchors",
];
/// What the distributions themselves put there.
const PUBLIC_ANCHORS: [&str; 2] = ["mozilla", "trust-source"];
const MAX_FILE_BYTES: u64 = 16 << 20;
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// Certificates in DER. Nothing else of the files that held them is kept.
pub(crate) struct Trust(BTreeSet<Vec<u8>>);

impl Trust {
    /// `None` where the host adds nothing to the public authorities, which every program knows.
    pub(crate) fn of(user: &HostUser) -> Option<Self> {
        let folders = user.variable("SSL_CERT_DIR").into_iter().flat_map(std::env::split_paths);
        let named = VARIABLES.into_iter().filter_map(|name| user.variable(name).map(PathBuf::from));
        // A relative path would be one in the repo, which cannot configure Glas.
        let named: Vec<_> = named.chain(folders).filter(|path| path.is_absolute()).collect();
        if named.is_empty() && !ANCHOR_FOLDERS.into_iter().any(has_own_anchor) {
            return None;
        }
        let (mut certificates, mut seen) = (BTreeSet::new(), HashSet::new());
        for file in named.into_iter().chain(system_bundle()).flat_map(files_at) {
            if file.metadata().is_ok_and(|it| it.is_file() && seen.insert((it.dev(), it.ino()))) {
                certificates.extend(read(&file));
            }
        }
        (!certificates.is_empty()).then_some(Self(certificates))
    }

    pub(crate) fn certificates(&self) -> &BTreeSet<Vec<u8>> {
        &self.0
    }

    pub(crate) fn pem(&self) -> String {
        let mut pem = String::new();
        for certificate in &self.0 {
            pem += BEGIN;
            // 48 bytes make the 64 characters of a line.
            for line in certificate.chunks(48) {
                pem.push('\n');
                BASE64_STANDARD.encode_string(line, &mut pem);
            }
            pem.extend(["\n", END, "\n"]);
        }
        pem
    }
}

/// The real path of the file that holds the system's store.
pub(crate) fn system_bundle() -> Option<PathBuf> {
    SYSTEM_BUNDLES.into_iter().find_map(|file| Path::new(file).canonicalize().ok())
}

/// The certificate that `bytes` start with. One block that is none would spoil a bundle for curl.
pub(crate) fn leading_certificate(bytes: &[u8]) -> Option<&[u8]> {
    let length = match *bytes {
        [0x30, 0x82, high, low, 0x30, ..] => 4 + usize::from(u16::from_be_bytes([high, low])),
        [0x30, 0x81, length, 0x30, ..] => 3 + usize::from(length),
        _ => return None,
    };
    bytes.get(..length)
}

fn has_own_anchor(folder: &str) -> bool {
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| PUBLIC_ANCHORS.iter().all(|public| entry.file_name() != *public))
}

fn files_at(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path],
    }
}

/// A file that cannot be read gives the host's programs no trust either.
fn read(file: &Path) -> Vec<Vec<u8>> {
    let mut bytes = Vec::new();
    let _ =
        std::fs::File::open(file).and_then(|it| it.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    let decode = |block: &str| {
        let encoded: String = block.split_once(END)?.0.split_ascii_whitespace().collect();
        let der = BASE64_STANDARD.decode(encoded).ok()?;
        leading_certificate(&der).map(<[u8]>::to_vec)
    };
    String::from_utf8_lossy(&bytes).split(BEGIN).skip(1).filter_map(decode).collect()
}
