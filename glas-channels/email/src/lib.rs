//! The e-mail channel of glas-harness.

mod account;
mod authentication;
mod config;
mod content;
mod header;
mod imap;
mod quotes;
mod smtp;
mod thread;

glas_core::register_extension!(glas_conversation::extension::<account::MailAccount>(
    "Sessions and approvals by e-mail"
));
