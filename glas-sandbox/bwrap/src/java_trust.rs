//! A JDK's `cacerts` with further certificates. Java reads no PEM, and `keytool` takes too long.

use std::collections::BTreeSet;

use sha1::{Digest, Sha1};

use crate::certificates::leading_certificate;

/// The magic number and the version of the JKS format, which every JDK reads.
const HEADER: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const TRUSTED_CERTIFICATE: u32 = 2;
/// In JKS it comes before a certificate's length.
const X509: &[u8] = b"\0\x05X.509";
/// In PKCS #12 this object id comes before a certificate's two wrappers.
const CERTIFICATE_BAG: &[u8] = b"\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01";
/// The password that every JDK's store has, and the format's fixed salt.
const PASSWORD: &str = "changeit";
const SALT: &str = "Mighty Aphrodite";

/// A store with the certificates of `store` and `more`. `None` when it has them all already, or is
/// encrypted, so that its own could not be kept.
pub(crate) fn extended(store: &[u8], more: &BTreeSet<Vec<u8>>) -> Option<Vec<u8>> {
    let (marker, gap) = if store.starts_with(&HEADER) { (X509, 4) } else { (CERTIFICATE_BAG, 8) };
    let (mut all, mut rest) = (BTreeSet::new(), store);
    while let Some(at) = rest.windows(marker.len()).position(|window| window == marker) {
        rest = rest.get(at + marker.len()..)?;
        let Some(certificate) = rest.get(gap..).and_then(leading_certificate) else { continue };
        rest = rest.get(gap + certificate.len()..)?;
        all.insert(certificate);
    }
    let own = all.len();
    all.extend(more.iter().map(Vec::as_slice));
    if own == 0 || all.len() == own {
        return None;
    }
    let mut jks = HEADER.to_vec();
    jks.extend(u32::try_from(all.len()).ok()?.to_be_bytes());
    for (number, certificate) in all.into_iter().enumerate() {
        let alias = number.to_string();
        jks.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        jks.extend(u16::try_from(alias.len()).ok()?.to_be_bytes());
        jks.extend(alias.as_bytes());
        let created_at = 0_u64;
        jks.extend(created_at.to_be_bytes());
        jks.extend(X509);
        jks.extend(u32::try_from(certificate.len()).ok()?.to_be_bytes());
        jks.extend(certificate);
    }
    let password: Vec<_> = PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let digest =
        Sha1::new().chain_update(password).chain_update(SALT).chain_update(&jks).finalize();
    jks.extend(digest);
    Some(jks)
}
