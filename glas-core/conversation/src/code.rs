//! Codes that a person reads and types, for pairing and for answers.

use glas_core::Result;
use glas_core::id::random_bytes;

/// Without 0, O, 1 and I, which are taken for each other.
const ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const LENGTH: usize = 8;

pub(crate) fn new() -> Result<String> {
    let entry = |byte: u8| ALPHABET.get(usize::from(byte) % ALPHABET.len()).copied();
    Ok(random_bytes::<LENGTH>()?.into_iter().filter_map(entry).map(char::from).collect())
}

/// The code that `word` spells, in any letter case and with any punctuation around it.
pub(crate) fn parse(word: &str) -> Option<String> {
    let code = word.trim_matches(|c: char| !c.is_alphanumeric()).to_ascii_uppercase();
    (code.len() == LENGTH && code.bytes().all(|byte| ALPHABET.contains(&byte))).then_some(code)
}
