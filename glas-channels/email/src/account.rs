//! The transport: new mail in, and replies out.

use std::sync::Arc;

use glas_conversation::{Attachment, Inbox, Outgoing, Receipt, Transport, Undelivered};
use glas_core::channel::ChannelContext;
use glas_core::check::{Finding, Health};
use glas_core::registry::ConfigFault;
use glas_core::{Code, Error, Result, Timestamp, async_trait};
use jiff::SignedDuration;
use mail_parser::MessageParser;
use serde::{Deserialize, Serialize};

use crate::config::{Config, MailAddress, MailServer};
use crate::imap::{Login, Mailbox};
use crate::smtp::{self, SmtpSender};
use crate::{content, header, thread};

const MAX_MAIL_BYTES: u32 = 25 << 20;
const CURSOR: &str = "cursor";

/// How far a mailbox has been read. Unlike a flag, it stays put when a person opens a mail there.
#[derive(Serialize, Deserialize)]
struct MailboxCursor {
    /// The account, the mailbox and its UIDVALIDITY.
    numbering: String,
    uid: u32,
}

pub(crate) struct MailAccount {
    address: MailAddress,
    authserv_id: String,
    imap: MailServer,
    mailbox: String,
    login: Login,
    smtp: SmtpSender,
    context: Arc<dyn ChannelContext>,
}

#[async_trait]
impl Transport for MailAccount {
    const ID: &'static str = "email";
    const REPLIES_PER_HOUR: u32 = 40;
    type Config = Config;

    fn validate(config: &Config) -> Result<(), ConfigFault> {
        config.checked().map(drop)
    }

    fn parse_id(id: &str) -> Result<String, &'static str> {
        MailAddress::try_from(id.to_owned()).map(|address| address.0.to_string())
    }

    fn direct_thread(sender: &str) -> String {
        thread::key(&format!("to {sender}"))
    }

    async fn open(config: &Config, context: Arc<dyn ChannelContext>) -> Result<Self> {
        let unchecked = |_| Error::new(Code::INTERNAL, "the e-mail settings were not validated");
        let (address, imap, smtp) = config.checked().map_err(unchecked)?;
        let login = Login {
            user: config.user.clone().unwrap_or_else(|| address.0.to_string()),
            password: context.credential(&config.password).await?,
        };
        Ok(Self {
            address,
            authserv_id: config.authserv_id.clone(),
            imap,
            mailbox: config.mailbox.clone().unwrap_or_else(|| "INBOX".into()),
            smtp: SmtpSender::new(&smtp, &login)?,
            login,
            context,
        })
    }

    async fn receive(&self, inbox: &Inbox) -> Result<()> {
        let mut mailbox = Mailbox::open(&self.imap, &self.login, &self.mailbox).await?;
        let mut cursor = self.resume(&mut mailbox, inbox).await?;
        loop {
            let mut uids =
                mailbox.search(&format!("UID {}:*", cursor.uid.saturating_add(1))).await?;
            // `*` is the newest mail, even one before the start of the range.
            uids.retain(|&uid| uid > cursor.uid);
            for uid in uids {
                self.take(&mut mailbox, uid, inbox).await?;
                cursor.uid = uid;
                self.keep(&cursor).await?;
            }
            mailbox = mailbox.wait().await?;
        }
    }

    async fn send(&self, message: &Outgoing) -> Result<(), Undelivered> {
        if message.progress {
            return Ok(());
        }
        self.smtp.send(smtp::compose(message, &self.address).map_err(Undelivered::Rejected)?).await
    }

    async fn check(&self) -> Vec<Finding> {
        let failed = |error| Finding::problem(Self::ID, Health::Failed, error);
        let reading = match Mailbox::open(&self.imap, &self.login, &self.mailbox).await {
            Ok(Mailbox { can_idle: true, .. }) => {
                Finding::ok(Self::ID, format!("reads {} at {}", self.mailbox, self.imap))
            }
            Ok(_) => {
                let cause = format!("{} has no IDLE, so mail is read every 30 s", self.imap);
                Finding::problem(Self::ID, Health::Warning, Error::new(Code::IO, cause))
            }
            Err(error) => failed(error),
        };
        let sends = || Finding::ok(Self::ID, format!("sends as {}", self.address.0));
        vec![reading, self.smtp.check().await.map_or_else(failed, |()| sends())]
    }
}

impl MailAccount {
    /// The stored cursor. A mailbox that is new to us, or was renumbered, has none: its recent
    /// unread mail is taken, and what is older is left alone.
    async fn resume(&self, mailbox: &mut Mailbox, inbox: &Inbox) -> Result<MailboxCursor> {
        let Self { imap, login, mailbox: name, .. } = self;
        let numbering = format!("{} {} {name} {}", imap.host, login.user, mailbox.validity);
        let stored = self.context.get(CURSOR).await?.map(MailboxCursor::deserialize).transpose()?;
        if let Some(cursor) = stored.filter(|cursor| cursor.numbering == numbering) {
            return Ok(cursor);
        }
        let cursor = MailboxCursor { numbering, uid: mailbox.last_uid };
        let yesterday = (Timestamp::now() - SignedDuration::from_hours(24)).strftime("%d-%b-%Y");
        let unread = mailbox.search(&format!("UNSEEN SINCE {yesterday}")).await?;
        for uid in unread.into_iter().filter(|&uid| uid <= cursor.uid) {
            self.take(mailbox, uid, inbox).await?;
        }
        self.keep(&cursor).await?;
        Ok(cursor)
    }

    async fn keep(&self, cursor: &MailboxCursor) -> Result<()> {
        let cursor = serde_json::to_value(cursor)?;
        self.context.update(CURSOR, |_| Ok(Some(cursor.clone()))).await.map(drop)
    }

    /// Only a known sender's mail is fetched beyond its header.
    async fn take(&self, mailbox: &mut Mailbox, uid: u32, inbox: &Inbox) -> Result<()> {
        let (raw, size) = mailbox.header(uid).await?.unwrap_or_default();
        let place = format!("{} {uid}", mailbox.validity);
        let mail = MessageParser::new().parse_headers(&raw);
        let read = mail
            .ok_or("it is gone, or its header is empty or over 256 KiB")
            .and_then(|mail| header::read(&mail, &self.address, &self.authserv_id, &place));
        let (mut message, ancestry) = match read {
            Ok(read) => read,
            Err(cause) => {
                tracing::info!(channel = Self::ID, uid, cause, "passed over a mail");
                return Ok(());
            }
        };
        if inbox.reads(&message).await? {
            let content = if size > MAX_MAIL_BYTES {
                Err("it is larger than 25 MiB; put large files in the repo".into())
            } else {
                let Some(raw) = mailbox.whole(uid).await? else { return Ok(()) };
                content::read(&raw, &ancestry, self.address.0.as_ref())
            };
            (message.text, message.attachments) =
                content.unwrap_or_else(|cause| (String::new(), vec![Attachment::Refused(cause)]));
        }
        if inbox.accept(message).await? != Receipt::Ignored {
            // A mailbox that takes no flags must not hold up the mail behind this one.
            let _ = mailbox.mark_read(uid).await;
        }
        Ok(())
    }
}
