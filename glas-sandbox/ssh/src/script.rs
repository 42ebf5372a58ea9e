//! Shell text in which data stays data.

use std::ffi::OsStr;

/// Text for a POSIX shell. It is bytes, since file names are.
#[derive(Clone, Debug, Default)]
pub(crate) struct ShellScript(Vec<u8>);

impl ShellScript {
    pub(crate) fn new(code: &str) -> Self {
        Self(code.into())
    }

    /// Adds our own code, never outside text.
    pub(crate) fn code(mut self, code: &str) -> Self {
        self.0.extend(code.as_bytes());
        self
    }

    pub(crate) fn then(mut self, other: &Self) -> Self {
        self.0.extend(&other.0);
        self
    }

    /// Adds one argument. It must hold no NUL.
    pub(crate) fn word(self, word: impl AsRef<OsStr>) -> Self {
        self.quoted(word.as_ref().as_encoded_bytes().iter().copied())
    }

    pub(crate) fn words(self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        words.into_iter().fold(self, Self::word)
    }

    /// Adds an argument that `printf %b` turns into `content`.
    pub(crate) fn printable(self, content: &[u8]) -> Self {
        let escaped = content.iter().flat_map(|byte| match byte {
            b'\\' => &br"\\"[..],
            0 => br"\0000",
            _ => std::slice::from_ref(byte),
        });
        self.quoted(escaped.copied())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn quoted(mut self, bytes: impl Iterator<Item = u8>) -> Self {
        self.0.extend(b" '");
        for byte in bytes {
            match byte {
                b'\'' => self.0.extend(br"'\''"),
                _ => self.0.push(byte),
            }
        }
        self.code("'")
    }
}
