//! Reading what Telegram delivers.

use glas_conversation::{Attachment, Incoming};
use glas_core::image::MAX_IMAGE_BYTES;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub(crate) struct Update {
    message: Option<TelegramMessage>,
    pub callback_query: Option<ButtonPress>,
}

#[derive(Deserialize)]
pub(crate) struct ButtonPress {
    pub id: String,
    from: TelegramUser,
    pub message: Option<TelegramMessage>,
    data: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct TelegramUser {
    pub id: i64,
    is_bot: bool,
    first_name: String,
    pub username: Option<String>,
    pub can_read_all_group_messages: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct TelegramMessage {
    #[serde(rename = "message_id")]
    pub id: i64,
    #[serde(rename = "message_thread_id")]
    topic: Option<i64>,
    #[serde(rename = "is_topic_message")]
    in_topic: bool,
    from: Option<TelegramUser>,
    /// Set when it was sent in a group's or a channel's name, so that its real sender is unknown.
    sender_chat: Option<IgnoredAny>,
    pub chat: TelegramChat,
    #[serde(rename = "reply_to_message")]
    parent: Option<Box<TelegramMessage>>,
    forward_origin: Option<IgnoredAny>,
    text: Option<String>,
    caption: Option<String>,
    /// One picture in several sizes.
    photo: Vec<TelegramFile>,
    document: Option<TelegramFile>,
    audio: Option<IgnoredAny>,
    video: Option<IgnoredAny>,
    voice: Option<IgnoredAny>,
    video_note: Option<IgnoredAny>,
    sticker: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct TelegramChat {
    pub id: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TelegramFile {
    #[serde(rename = "file_id")]
    id: String,
    #[serde(rename = "file_size")]
    size: usize,
    width: u32,
    mime_type: String,
}

impl Update {
    /// `None` for what no person said to `bot`, such as another bot's message or a member's joining.
    pub(crate) fn incoming(&self, bot: &TelegramUser) -> Option<Incoming> {
        if let Some(press) = &self.callback_query {
            let place = press.message.as_ref()?.place(&press.from)?;
            let (id, text) = (format!("{}:press:{}", bot.id, press.id), press.data.clone()?);
            return Some(Incoming { id, text, mentioned: true, ..place });
        }
        let message = self.message.as_ref().filter(|message| message.sender_chat.is_none())?;
        let place = message.place(message.from.as_ref()?)?;
        let (written, attachment) =
            (message.text.as_ref().or(message.caption.as_ref()), message.attachment());
        if written.is_none() && attachment.is_none() {
            return None;
        }
        let (mut text, named) = unaddressed(written.map_or("", String::as_str), bot)?;
        // Someone else's words are material for the agent, and never the sender's command.
        if message.forward_origin.is_some() {
            text.insert_str(0, "Forwarded:\n");
        }
        let parent = message.parent.as_ref().and_then(|parent| parent.from.as_ref());
        Some(Incoming {
            id: format!("{}:{}", bot.id, message.id),
            mentioned: named || parent.is_some_and(|author| author.id == bot.id),
            text,
            attachments: attachment.into_iter().collect(),
            reply_to: place.group.as_ref().map(|_| message.id.to_string()),
            ..place
        })
    }
}

impl TelegramMessage {
    /// A private chat has the id of its user.
    fn place(&self, from: &TelegramUser) -> Option<Incoming> {
        let chat = self.chat.id;
        let topic = self.topic.filter(|_| self.in_topic);
        (!from.is_bot).then(|| Incoming {
            thread: topic.map_or_else(|| chat.to_string(), |topic| format!("{chat}:{topic}")),
            sender: from.id.to_string(),
            name: Some(match &from.username {
                Some(handle) => format!("{} (@{handle})", from.first_name),
                None => from.first_name.clone(),
            }),
            group: (chat != from.id).then(|| chat.to_string()),
            ..Incoming::default()
        })
    }

    fn attachment(&self) -> Option<Attachment> {
        let refused = |cause: &str| Some(Attachment::Refused(cause.into()));
        let image = self.document.iter().filter(|file| file.mime_type.starts_with("image/"));
        let sizes: Vec<_> = self.photo.iter().chain(image).collect();
        let fitting = sizes.iter().filter(|file| file.size <= MAX_IMAGE_BYTES);
        let others = [self.audio, self.video, self.voice, self.video_note, self.sticker];
        match fitting.max_by_key(|file| file.width) {
            Some(file) => Some(Attachment::Reference(file.id.clone())),
            None if !sizes.is_empty() => refused("the picture is larger than 3.75 MiB"),
            None if self.document.is_some() || others.iter().any(Option::is_some) => {
                refused("I read only text and pictures")
            }
            None => None,
        }
    }
}

/// `text` without a leading `@bot`, or the `@bot` after a command, and whether it named the bot
/// anywhere. `None` for a command to another bot.
fn unaddressed(text: &str, bot: &TelegramUser) -> Option<(String, bool)> {
    let is_ours =
        |name: &str| bot.username.as_ref().is_some_and(|us| us.eq_ignore_ascii_case(name));
    let text = text.trim();
    let (first, rest) =
        text.split_at_checked(text.find(char::is_whitespace).unwrap_or(text.len()))?;
    match first.split_once('@') {
        Some(("", name)) if is_ours(name.trim_end_matches([',', ':'])) => {
            return Some((rest.trim_start().to_owned(), true));
        }
        Some((command, name))
            if command.strip_prefix('/').is_some_and(is_name) && is_name(name) =>
        {
            return is_ours(name).then(|| (format!("{command}{rest}"), true));
        }
        _ => {}
    }
    let mut words = text.split(|c| !is_name_character(c) && c != '@');
    Some((text.to_owned(), words.any(|word| word.strip_prefix('@').is_some_and(is_ours))))
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && word.chars().all(is_name_character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bots_own_name_addresses_it() {
        let bot = TelegramUser { username: Some("GlasBot".into()), ..TelegramUser::default() };
        for (written, read) in [
            ("@glasbot, fix it", Some(("fix it", true))),
            ("/deny@GlasBot ABCD2345", Some(("/deny ABCD2345", true))),
            ("what now, @GlasBot?", Some(("what now, @GlasBot?", true))),
            ("@GlasBot2 or me@glasbot", Some(("@GlasBot2 or me@glasbot", false))),
            ("/node_modules/@types is big", Some(("/node_modules/@types is big", false))),
            ("/stop@OtherBot", None),
        ] {
            let expected = read.map(|(text, named)| (text.to_owned(), named));
            assert_eq!(unaddressed(written, &bot), expected, "{written}");
        }
    }
}
