//! Signing and verifying, through the crate's public API and with the real `openssl`.
#![cfg(test)]

mod consistency;
mod keys;
mod openssl;
mod support;
mod tampering;
