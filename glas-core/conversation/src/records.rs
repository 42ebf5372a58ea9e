//! The records that a chat channel writes into its own chain, which `audit channel.ID` shows.

use glas_core::Error;
use glas_core::journal::Body;
use serde::Serialize;

macro_rules! records {
    ($($(#[$doc:meta])* $kind:literal => $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Serialize)]
        pub(crate) struct $name<'a> {
            $(pub $field: $type),*
        }

        impl Body for $name<'_> {
            const TYPE: &'static str = $kind;
        }
    )*};
}

records! {
    /// A stranger was given a pairing code.
    "pairing.requested" => PairingRequested { sender: &'a str, name: Option<&'a str> }
    /// An operator let a stranger in.
    "pairing.approved" => PairingApproved { sender: &'a str }
    /// An operator took a pairing back, or turned a request down.
    "pairing.revoked" => PairingRevoked { sender: &'a str }
    /// Someone who is no approver tried to answer.
    "answer.refused" => AnswerRefused { sender: &'a str, approval_id: Option<String> }
    /// A thread reached its limit of replies for the hour.
    "thread.silenced" => ThreadSilenced { thread: &'a str, sender: &'a str, replies: u32 }
    /// A queued message was not run, because its sender is no longer let in.
    "message.dropped" => MessageDropped { thread: &'a str, sender: &'a str }
    /// A message could not be delivered, or only in part. `reply_of` is the run that it is about.
    "delivery.failed" => DeliveryFailed {
        thread: &'a str,
        recipient: &'a str,
        reply_of: Option<&'a str>,
        delivered_bytes: usize,
        bytes: usize,
        error: &'a Error,
    }
}
