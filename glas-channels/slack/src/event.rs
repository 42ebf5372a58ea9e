//! Reading what Slack delivers, which is the same by a socket and by a request.

use glas_conversation::{Attachment, Incoming};
use glas_core::image::MAX_IMAGE_BYTES;
use glas_core::{Code, Error, Result};
use serde_json::Value;

use crate::api::string;
use crate::markup;

/// Slack's own assistant, whose messages are marked as no bot's.
const SLACKBOT: &str = "USLACKBOT";

/// The bot, and where it is installed.
#[derive(Clone)]
pub(crate) struct BotIdentity {
    user: String,
    team: String,
    enterprise: Option<String>,
}

impl BotIdentity {
    /// From the answer to `auth.test`.
    pub(crate) fn read(answer: &Value) -> Result<Self> {
        let field = |pointer| string(answer, pointer).map(str::to_owned);
        let Some((user, team)) = field("/user_id").zip(field("/team_id")) else {
            return Err(Error::new(Code::IO, "the answer to auth.test names no bot and workspace"));
        };
        Ok(Self { user, team, enterprise: field("/enterprise_id") })
    }

    /// `None` for all but a new message or a press, by a person of the bot's own workspace.
    pub(crate) fn incoming(&self, payload: &Value) -> Option<Incoming> {
        let (message, team) = match string(payload, "/type")? {
            "event_callback" => (self.message(payload.get("event")?)?, senders_team(payload)),
            "block_actions" => (self.press(payload)?, string(payload, "/user/team_id")),
            _ => return None,
        };
        if message.sender == self.user || message.sender == SLACKBOT {
            return None;
        }
        // Another workspace's members are not covered by a `*` of ours.
        let is_ours =
            team.is_some_and(|team| team == self.team || self.enterprise.as_deref() == Some(team));
        if !is_ours && (message.mentioned || message.group.is_none()) {
            let sender = &message.sender;
            tracing::info!(sender, team, "ignored a sender from outside the Slack workspace");
        }
        is_ours.then_some(message)
    }

    fn message(&self, event: &Value) -> Option<Incoming> {
        let field = |pointer| string(event, pointer);
        let has = |key: &&str| event.get(key).is_some_and(|value| !value.is_null());
        // An edit that adds a mention comes as an `app_mention` with no subtype.
        if !matches!(field("/type")?, "message" | "app_mention")
            || !matches!(field("/subtype"), None | Some("file_share" | "thread_broadcast"))
            || ["bot_id", "bot_profile", "edited"].iter().any(has)
        {
            return None;
        }
        let (text, mentioned) = markup::read(field("/text").unwrap_or_default(), &self.user);
        let files = event.get("files").and_then(Value::as_array).into_iter().flatten();
        Some(Incoming {
            // Not the event's id: a mention comes as two events.
            id: format!("{}:{}:{}", self.team, self.user, field("/ts")?),
            name: field("/user_profile/real_name").map(str::to_owned),
            mentioned,
            text,
            attachments: files.map(attachment).collect(),
            ..place(field("/user")?, field("/channel")?, event)?
        })
    }

    fn press(&self, payload: &Value) -> Option<Incoming> {
        let field = |pointer| string(payload, pointer);
        Some(Incoming {
            id: format!("{}:{}:press:{}", self.team, self.user, field("/actions/0/action_ts")?),
            mentioned: true,
            text: field("/actions/0/value")?.to_owned(),
            ..place(field("/user/id")?, field("/channel/id")?, payload.get("message")?)?
        })
    }
}

/// The workspace of a message's sender. A message with a file names only that of the file's owner,
/// and in a shared channel the envelope's says nothing about the sender.
fn senders_team(payload: &Value) -> Option<&str> {
    let field = |pointer| string(payload, pointer);
    let owns_file = field("/event/files/0/user") == field("/event/user");
    let is_shared = payload.get("is_ext_shared_channel") == Some(&Value::Bool(true));
    field("/event/user_team")
        .or(field("/event/team"))
        .or(field("/event/files/0/user_team").filter(|_| owns_file))
        .or(field("/team_id").filter(|_| !is_shared))
}

/// In a channel, a message is in a thread or begins one. The top level of a direct conversation goes
/// by its person's id, as it does when they are sent another's request.
fn place(sender: &str, channel: &str, message: &Value) -> Option<Incoming> {
    let own = string(message, "/ts")?;
    let (root, is_direct) =
        (string(message, "/thread_ts").unwrap_or(own), channel.starts_with('D'));
    let is_top = is_direct && root == own;
    Some(Incoming {
        thread: if is_top { sender.to_owned() } else { format!("{channel}:{root}") },
        reply_to: is_top.then(|| channel.to_owned()),
        sender: sender.to_owned(),
        group: (!is_direct).then(|| channel.to_owned()),
        ..Incoming::default()
    })
}

fn attachment(file: &Value) -> Attachment {
    let is_picture = string(file, "/mimetype").is_some_and(|kind| kind.starts_with("image/"));
    let size = file.get("size").and_then(Value::as_u64).unwrap_or_default();
    match string(file, "/url_private").filter(|_| is_picture) {
        None => Attachment::Refused("I read only text and pictures".into()),
        Some(_) if size > MAX_IMAGE_BYTES as u64 => {
            Attachment::Refused("the picture is larger than 3.75 MiB".into())
        }
        Some(url) => Attachment::Reference(url.to_owned()),
    }
}
