//! Who a mail is from, and whether it may be answered at all.

use glas_conversation::Incoming;
use mail_parser::{Message, MimeHeaders as _};

use crate::authentication;
use crate::config::MailAddress;
use crate::thread::{self, MailAncestry};

/// Headers that only a list or a responder sets.
const ROBOT_HEADERS: [&str; 5] =
    ["list-id", "list-unsubscribe", "x-autoreply", "x-autorespond", "x-failed-recipients"];
const ROBOT_NAMES: [&str; 5] =
    ["mailer-daemon", "noreply", "no-reply", "donotreply", "do-not-reply"];

/// The values of a header as they were written, topmost first.
fn values<'a>(mail: &'a Message<'_>, name: &'a str) -> impl Iterator<Item = String> + 'a {
    let named = mail.headers().iter().filter(|header| header.name().eq_ignore_ascii_case(name));
    named.map(|header| {
        let place = header.offset_start as usize..header.offset_end as usize;
        String::from_utf8_lossy(mail.raw_message.get(place).unwrap_or_default()).into_owned()
    })
}

fn is_automatic(mail: &Message<'_>, sender: &lettre::Address) -> bool {
    let says = |name, test: fn(&str) -> bool| {
        values(mail, name).any(|value| {
            let first = value.trim().split([';', ' ', '(']).next().unwrap_or_default();
            test(&first.to_ascii_lowercase())
        })
    };
    says("auto-submitted", |word| word != "no")
        || says("precedence", |word| ["bulk", "junk", "list", "auto_reply"].contains(&word))
        || says("return-path", |word| word == "<>")
        || ROBOT_HEADERS.iter().any(|name| says(name, |_| true))
        || ROBOT_NAMES.contains(&sender.user())
        || mail.is_content_type("multipart", "report")
}

/// The message, without its content, and the mails that it follows; or why the mail is passed over.
///
/// `place` names it in the mailbox, for a mail that has no id.
pub(crate) fn read(
    mail: &Message<'_>,
    own: &MailAddress,
    authserv_id: &str,
    place: &str,
) -> Result<(Incoming, MailAncestry), &'static str> {
    // With two, the server may have checked another than we would read.
    let authors: Vec<_> = mail.from().into_iter().flat_map(mail_parser::Address::iter).collect();
    let ([author], 1) = (authors.as_slice(), values(mail, "from").count()) else {
        return Err("it does not have exactly one From address");
    };
    let MailAddress(sender) =
        MailAddress::try_from(author.address().unwrap_or_default().to_owned())
            .map_err(|_| "its From address is not a plain one in ASCII")?;
    let ancestry = MailAncestry::of(mail);
    if sender == own.0 || ancestry.id.as_deref().and_then(thread::of_own_id).is_some() {
        return Err("it was sent by Glas");
    }
    if is_automatic(mail, &sender) {
        return Err("it is automatic, or from a list");
    }
    let results = values(mail, "authentication-results").next();
    authentication::check(results.as_deref(), authserv_id, &sender)?;
    let message = Incoming {
        id: thread::key(ancestry.id.as_deref().unwrap_or(place)),
        thread: ancestry.thread().unwrap_or_else(|| thread::key(place)),
        sender: sender.to_string(),
        name: author.name().map(str::to_owned),
        reply_to: serde_json::to_string(&ancestry).ok(),
        ..Incoming::default()
    };
    Ok((message, ancestry))
}
