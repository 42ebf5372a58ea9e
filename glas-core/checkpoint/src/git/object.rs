//! Git's object ids.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::Sha256;

/// A repository's hash function.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ObjectFormat {
    #[default]
    Sha1,
    Sha256,
}

pub(crate) enum Hasher {
    Sha1(Sha1),
    Sha256(Sha256),
}

impl ObjectFormat {
    /// The bytes in an id.
    pub(crate) fn len(self) -> usize {
        if self == Self::Sha1 { 20 } else { 32 }
    }

    pub(crate) fn is_id(self, text: &str) -> bool {
        text.len() == 2 * self.len() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    pub(crate) fn hasher(self) -> Hasher {
        match self {
            Self::Sha1 => Hasher::Sha1(Sha1::default()),
            Self::Sha256 => Hasher::Sha256(Sha256::default()),
        }
    }

    /// A hasher that awaits the object's `size` bytes.
    pub(crate) fn object(self, kind: &str, size: u64) -> Hasher {
        let mut hasher = self.hasher();
        hasher.update(format!("{kind} {size}\0").as_bytes());
        hasher
    }

    pub(crate) fn id(self, kind: &str, bytes: &[u8]) -> Vec<u8> {
        let mut hasher = self.object(kind, bytes.len() as u64);
        hasher.update(bytes);
        hasher.finish()
    }
}

impl Hasher {
    pub(crate) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => sha1::Digest::update(hasher, bytes),
            Self::Sha256(hasher) => sha2::Digest::update(hasher, bytes),
        }
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        match self {
            Self::Sha1(hasher) => sha1::Digest::finalize(hasher).to_vec(),
            Self::Sha256(hasher) => sha2::Digest::finalize(hasher).to_vec(),
        }
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
