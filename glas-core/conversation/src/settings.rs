//! The keys that every chat channel's table has, and whom they let in.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use glas_core::actor::{Actor, ActorType, Caller, CallerLimits};
use glas_core::registry::ConfigFault;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Transport;

const ANYONE: &str = "*";
const MAX_ID_BYTES: usize = 200;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// The profile of every session, such as `harness.channel-bot`.
    pub profile: String,
    /// The absolute path of the checkout that sessions work on a copy of.
    pub repo: Option<PathBuf>,
    /// Who may write directly.
    #[serde(default)]
    pub direct: Direct,
    /// The senders who may write directly without pairing. `*` is anyone.
    #[serde(default)]
    allow: Vec<ListedId>,
    /// The senders whose answers count. They may write directly too.
    #[serde(default)]
    approvers: Vec<ListedId>,
    /// The actor, as `TYPE:ID`, of a sender. Any other is `adm:CHANNEL:SENDER`.
    #[serde(default)]
    actors: BTreeMap<String, String>,
    /// The groups in which the agent listens, by id.
    #[serde(default)]
    groups: BTreeMap<String, Group>,
    /// The most messages that one sender may send in a minute, and as many commands: 20 unless set.
    pub messages_per_minute: Option<NonZeroU32>,
    /// The replies to one sender in one thread after which the rest of the hour passes in silence.
    pub replies_per_hour: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direct {
    /// Listed and paired senders. A stranger gets a pairing code.
    #[default]
    Pairing,
    /// Listed senders. A stranger gets nothing.
    Allowlist,
    /// Nobody, but for an approver's answers.
    Disabled,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Group {
    /// Who may give the agent work there. `*` is every member.
    senders: Vec<ListedId>,
    /// Whether a message must be addressed to the agent: true unless set.
    mention: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an id, as text or a whole number")]
enum ListedId {
    Text(String),
    Number(i64),
}

impl ListedId {
    fn is(&self, id: &str) -> bool {
        matches!(self, Self::Text(text) if text == id)
    }
}

/// The normal form of an id from the settings, a command line or a message.
pub(crate) fn parse_id<T: Transport>(id: &str) -> Result<String, &'static str> {
    let id = id.trim();
    if id == ANYONE {
        return Err("`*` is allowed only in `allow` and in a group's `senders`");
    }
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        return Err("an id is one line of 1 to 200 bytes");
    }
    T::parse_id(id)
}

fn fault(path: &[&str], cause: &str) -> ConfigFault {
    ConfigFault::Value { path: path.iter().map(|&key| key.into()).collect(), cause: cause.into() }
}

fn normalize_ids<T: Transport>(
    ids: &mut [ListedId],
    path: &[&str],
    open: bool,
) -> Result<(), ConfigFault> {
    for (place, id) in ids.iter_mut().enumerate().filter(|(_, id)| !(open && id.is(ANYONE))) {
        let parsed = match id {
            ListedId::Text(text) => parse_id::<T>(text),
            ListedId::Number(number) => parse_id::<T>(&number.to_string()),
        };
        *id = ListedId::Text(
            parsed.map_err(|why| fault(&[path, &[&place.to_string()]].concat(), why))?,
        );
    }
    Ok(())
}

fn normalize_keys<T: Transport, V>(
    map: &mut BTreeMap<String, V>,
    name: &str,
) -> Result<(), ConfigFault> {
    for (key, value) in std::mem::take(map) {
        let id = parse_id::<T>(&key).map_err(|why| fault(&[name, &key], why))?;
        if map.insert(id, value).is_some() {
            return Err(fault(&[name, &key], "this id is listed twice; keep one"));
        }
    }
    Ok(())
}

impl Settings {
    /// Checks the values, and spells each id as messages will.
    pub(crate) fn checked<T: Transport>(mut self) -> Result<Self, ConfigFault> {
        if self.profile.trim().is_empty() {
            return Err(fault(&["profile"], "name one that `glas-harness profiles` lists"));
        }
        if self.repo.as_ref().is_some_and(|repo| !repo.is_absolute()) {
            return Err(fault(&["repo"], "give the folder's whole path, from `/`"));
        }
        normalize_ids::<T>(&mut self.allow, &["allow"], true)?;
        normalize_ids::<T>(&mut self.approvers, &["approvers"], false)?;
        normalize_keys::<T, _>(&mut self.actors, "actors")?;
        normalize_keys::<T, _>(&mut self.groups, "groups")?;
        for (id, group) in &mut self.groups {
            normalize_ids::<T>(&mut group.senders, &["groups", id, "senders"], true)?;
        }
        for (sender, actor) in &self.actors {
            let wrong = |cause: &str| fault(&["actors", sender], cause);
            let actor = actor.parse::<Actor>().map_err(|error| wrong(&error.message))?;
            if actor.kind != ActorType::Adm && self.is_approver(sender) {
                return Err(wrong("an approver is a person, so the actor's type must be `adm`"));
            }
        }
        Ok(self)
    }

    pub(crate) fn approvers(&self) -> impl Iterator<Item = &str> {
        self.approvers.iter().filter_map(|id| match id {
            ListedId::Text(text) => Some(text.as_str()),
            ListedId::Number(_) => None,
        })
    }

    pub(crate) fn is_approver(&self, sender: &str) -> bool {
        self.approvers().any(|approver| approver == sender)
    }

    /// Whether the settings themselves let `sender` give the agent work, directly or in `group`.
    pub(crate) fn lists(&self, sender: &str, group: Option<&str>) -> bool {
        let among = |ids: &[ListedId]| ids.iter().any(|id| id.is(sender) || id.is(ANYONE));
        match group {
            Some(group) => self.groups.get(group).is_some_and(|group| among(&group.senders)),
            None if self.direct == Direct::Disabled => false,
            None => among(&self.allow) || self.is_approver(sender),
        }
    }

    /// Whether a message there must be addressed to the agent; `None` for a group that is not listed.
    pub(crate) fn needs_mention(&self, group: &str) -> Option<bool> {
        self.groups.get(group).map(|group| group.mention.unwrap_or(true))
    }

    pub(crate) fn actor(&self, channel: &str, sender: &str) -> Actor {
        let named = self.actors.get(sender).and_then(|actor| actor.parse().ok());
        named.unwrap_or_else(|| Actor { kind: ActorType::Adm, id: format!("{channel}:{sender}") })
    }

    pub(crate) fn caller(&self, channel: &str, sender: &str) -> Caller {
        let limits =
            CallerLimits::new(vec![self.profile.clone()], self.repo.iter().cloned().collect());
        Caller::limited(self.actor(channel, sender), channel, limits)
    }
}
