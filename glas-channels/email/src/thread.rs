//! Which thread a mail belongs to, and what a reply to it needs.
//!
//! The id of each mail that we send names its thread. So a reply finds its session even if it cites
//! that mail alone, and our own mail is known when it comes back, with nothing to store.

use glas_core::digest::Digest;
use glas_core::text;
use mail_parser::{HeaderValue, Message};
use serde::{Deserialize, Serialize};

const MARK: &str = "glas.";
const KEY_LENGTH: usize = 32;
const MAX_ID_BYTES: usize = 250;
const MAX_SUBJECT_BYTES: usize = 400;
/// The thread's first mail, and the latest ones.
const LATEST_REFERENCES: usize = 10;

/// A name for `text` that is safe in a header.
pub(crate) fn key(text: &str) -> String {
    text::head(Digest::of(text).hex(), KEY_LENGTH).to_owned()
}

pub(crate) fn own_id(thread: &str, outgoing: &str, domain: &str) -> String {
    format!("<{MARK}{thread}.{outgoing}@{domain}>")
}

/// The thread that an id of ours names.
pub(crate) fn of_own_id(id: &str) -> Option<&str> {
    let (key, _) = id.strip_prefix(MARK)?.split_once('.')?;
    (key.len() == KEY_LENGTH && key.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(key)
}

fn is_id(id: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"<>".contains(&byte);
    (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(is_plain)
}

fn ids<'a>(header: &'a HeaderValue<'_>) -> impl Iterator<Item = &'a str> {
    header.as_text_list().into_iter().flatten().map(|id| &**id).filter(|id| is_id(id))
}

/// A mail's place among others, which is kept as its `reply_to`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct MailAncestry {
    pub id: Option<String>,
    /// The mails before it, oldest first.
    pub ancestors: Vec<String>,
    pub subject: String,
}

impl MailAncestry {
    pub(crate) fn of(mail: &Message<'_>) -> Self {
        let mut ancestors: Vec<_> =
            ids(mail.references()).chain(ids(mail.in_reply_to())).map(str::to_owned).collect();
        ancestors.dedup();
        if ancestors.len() > LATEST_REFERENCES {
            ancestors.drain(1..ancestors.len() - LATEST_REFERENCES);
        }
        let subject = mail.subject().unwrap_or_default().replace(char::is_control, " ");
        Self {
            id: mail.message_id().filter(|id| is_id(id)).map(str::to_owned),
            ancestors,
            subject: text::head(subject.trim(), MAX_SUBJECT_BYTES).to_owned(),
        }
    }

    /// `None` for a mail with no id that answers none.
    pub(crate) fn thread(&self) -> Option<String> {
        let ours = self.ancestors.iter().rev().find_map(|id| of_own_id(id));
        ours.map(str::to_owned)
            .or_else(|| Some(key(self.ancestors.first().or(self.id.as_ref())?)))
    }

    /// Whether it answers another mail. A forward cites one too, but what it quotes is its point.
    pub(crate) fn is_reply(&self) -> bool {
        !self.ancestors.is_empty() && !self.subject_begins(&["fw:", "fwd:"])
    }

    pub(crate) fn reply_subject(&self) -> String {
        let prefix = if self.subject_begins(&["re:"]) { "" } else { "Re: " };
        format!("{prefix}{}", self.subject)
    }

    fn subject_begins(&self, prefixes: &[&str]) -> bool {
        let subject = self.subject.to_ascii_lowercase();
        prefixes.iter().any(|prefix| subject.starts_with(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ancestry(header: &str) -> MailAncestry {
        MailAncestry::of(
            &mail_parser::MessageParser::new().parse(&format!("{header}\r\n\r\n")).unwrap(),
        )
    }

    #[test]
    fn a_thread_is_found_by_whichever_header_the_reply_kept() {
        let thread = ancestry("Message-ID: <1@a>").thread().unwrap();
        let ours = own_id(&thread, "letter-0", "b");
        let long = (2..99).map(|id| format!(" <{id}@a>")).collect::<Vec<_>>().concat();
        for header in [
            "Message-ID: <2@a>\r\nIn-Reply-To: <1@a>".to_owned(),
            format!("Message-ID: <2@a>\r\nIn-Reply-To: {ours}"),
            format!("References: <other@a>\r\n {ours}\r\nIn-Reply-To: <2@a>"),
            format!("References: <1@a>{long}"),
        ] {
            assert_eq!(ancestry(&header).thread().as_ref(), Some(&thread), "{header}");
        }
        assert_ne!(ancestry("Message-ID: <2@a>\r\nSubject: Re: same").thread(), Some(thread));
    }

    #[test]
    fn a_subject_cannot_hold_a_header() {
        let subject = ancestry("Subject: =?utf-8?q?a=0D=0ABcc:_eve@b?=").reply_subject();
        assert_eq!(subject, "Re: a  Bcc: eve@b");
    }
}
