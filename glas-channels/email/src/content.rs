//! A mail's text and attachments.

use glas_conversation::Attachment;
use glas_core::image::Image;
use glas_core::text;
use mail_parser::decoders::html::html_to_text;
use mail_parser::{HeaderName, MessageParser, MessagePart, MimeHeaders as _, PartType};

use crate::quotes;
use crate::thread::MailAncestry;

/// Subtypes of the parts that a mail program adds by itself.
const UNASKED: [&str; 6] =
    ["pgp-keys", "pgp-signature", "pkcs7-signature", "x-pkcs7-signature", "vcard", "x-vcard"];

/// What the mail asks for, or why it cannot be used.
pub(crate) fn read(
    raw: &[u8],
    ancestry: &MailAncestry,
    own: &str,
) -> Result<(String, Vec<Attachment>), String> {
    if holds_another_mail(raw) {
        return Err("it has a mail attached; forward that one as text".into());
    }
    let mail = MessageParser::new().parse(raw).ok_or("it cannot be read as a mail")?;
    let bodies = mail.text_bodies().filter_map(|part| written(part, ancestry.is_reply(), own));
    let body = bodies.collect::<Vec<_>>().join("\n");
    let (body, subject) = (body.trim(), &ancestry.subject);
    let mut text = match body {
        _ if ancestry.is_reply() || subject.is_empty() || body.starts_with(['/', '!']) => {
            body.into()
        }
        "" => subject.clone(),
        _ => format!("Subject: {subject}\n\n{body}"),
    };
    let mut pictures = Vec::new();
    for part in mail.attachments() {
        let subtype = part.content_type().and_then(|kind| kind.subtype());
        if subtype.is_some_and(|subtype| UNASKED.contains(&subtype)) {
            continue;
        }
        let name = text::visible_line(text::head(part.attachment_name().unwrap_or("a file"), 100));
        let bytes = part.contents();
        if Image::media_type_of(bytes).is_some() {
            let image = Image::from_bytes(bytes).map_err(|error| format!("{name}: {error}"))?;
            pictures.push(Attachment::Image(image));
        } else if let Some(file) = str::from_utf8(bytes).ok().filter(|file| is_text(file)) {
            let file = text::without_bom(file).replace("\r\n", "\n");
            text.extend(["\n\nAttached, ", &name, ":\n", &file]);
        } else {
            return Err(format!("{name} is neither text nor a picture; put it in the repo"));
        }
    }
    Ok((text, pictures))
}

fn is_text(file: &str) -> bool {
    !file.contains('\0')
}

fn written(part: &MessagePart<'_>, is_reply: bool, own: &str) -> Option<String> {
    let says = |name, value: &str| {
        let found = part.content_type().and_then(|kind| kind.attribute(name));
        found.is_some_and(|found| found.eq_ignore_ascii_case(value))
    };
    let whole = match &part.body {
        PartType::Text(plain) if says("format", "flowed") => {
            quotes::unflowed(plain, says("delsp", "yes"))
        }
        PartType::Text(plain) => plain.to_string(),
        PartType::Html(html) if is_reply => html_to_text(&quotes::without_blockquotes(html)),
        PartType::Html(html) => html_to_text(html),
        _ => return None,
    };
    let whole = text::without_bom(&whole);
    Some(if is_reply {
        quotes::unsigned(&quotes::unquoted(whole, own))
    } else {
        quotes::unsigned(whole)
    })
}

/// The parser drops and copies attached mails by recursion, which deep nesting would overflow. Here
/// it decodes nothing, and they are taken apart one by one.
fn holds_another_mail(raw: &[u8]) -> bool {
    let parser = MessageParser::new().header_content_type(HeaderName::ContentType);
    let mail = parser.default_header_ignore().parse(raw);
    let (mut parts, mut found) = (mail.map(|mail| mail.parts).unwrap_or_default(), false);
    while let Some(part) = parts.pop() {
        found |= part.content_type().is_some_and(|kind| kind.ctype() == "message");
        if let PartType::Message(inner) = part.body {
            found = true;
            parts.extend(inner.parts);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(raw: impl AsRef<[u8]>) -> Result<(String, Vec<Attachment>), String> {
        let ancestry = MailAncestry::of(&MessageParser::new().parse_headers(raw.as_ref()).unwrap());
        read(raw.as_ref(), &ancestry, "agent@b.test")
    }

    fn attached(kind: &str, base64: &str) -> String {
        format!(
            "Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nLook\r\n--b\r\n\
             Content-Type: {kind}\r\nContent-Disposition: attachment; filename=f\r\n\
             Content-Transfer-Encoding: base64\r\n\r\n{base64}\r\n--b--\r\n"
        )
    }

    #[test]
    fn the_text_is_what_the_sender_typed() {
        let reply = "Subject: Re: x\r\nIn-Reply-To: <1@b>\r\n";
        let html =
            "Content-Type: text/html\r\n\r\n<p>a &amp; b</p>On 1 May, A wrote:<blockquote>old";
        for (raw, text) in [
            ("Subject: Fix it\r\n\r\n\r\n", "Fix it"),
            ("Subject: Fix\r\n\r\n> make\r\nfails\r\n-- \r\nAnn", "Subject: Fix\n\n> make\nfails"),
            ("Subject: Hello\r\n\r\n\u{feff}/status\r\n", "/status"),
            (&format!("{reply}\r\nGo on\r\n> old"), "Go on"),
            (&format!("{reply}{html}"), "a & b"),
            ("Subject: Fwd: x\r\nReferences: <1@b>\r\n\r\n> old", "Subject: Fwd: x\n\n> old"),
        ] {
            assert_eq!(content(raw).unwrap().0, text, "{raw}");
        }
        let japanese = b"Content-Type: text/plain; charset=Shift_JIS\r\n\r\n\x93\xfa\x96\x7b";
        assert_eq!(content(japanese).unwrap().0, "日本");
    }

    #[test]
    fn an_attachment_is_text_or_a_picture() {
        let log = content(attached("application/octet-stream", "YQ0KYg==")).unwrap();
        assert_eq!(log, ("Look\n\nAttached, f:\na\nb".into(), vec![]));
        let (_, pictures) = content(attached("image/png", "iVBORw0KGgo=")).unwrap();
        assert!(matches!(pictures.as_slice(), [Attachment::Image(_)]));
        assert_eq!(content(attached("application/pgp-signature", "AAAA")).unwrap().0, "Look");
        assert!(content(attached("application/zip", "AAAA")).unwrap_err().contains("neither"));
        assert!(content(attached("message/rfc822", "YQ==")).unwrap_err().contains("mail attached"));
    }

    #[test]
    fn deeply_nested_mail_is_refused() {
        let raw = "Content-Type: message/rfc822\r\n\r\n".repeat(50_000) + "\r\ntext";
        let refusal = read(raw.as_bytes(), &MailAncestry::default(), "agent@b.test").unwrap_err();
        assert!(refusal.contains("mail attached"), "{refusal}");
    }
}
