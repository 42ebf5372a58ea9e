//! OpenClaw's Telegram and Slack settings.

use glas_core::Result;
use serde_json::{Map, Value, json};

use crate::agent::{ImportedChannel, sender_ids};
use crate::node::Setting;
use crate::secret::{ImportedCredential, slug};

/// Keys of a group or a direct chat that narrow it in a way that a channel of Glas cannot.
const NARROWING: [&str; 4] = ["tools", "toolsBySender", "skills", "topics"];

/// One account of a channel, over the channel's own keys.
struct ChannelAccount<'a> {
    id: &'static str,
    name: String,
    root: Setting<'a>,
    channel: Setting<'a>,
    own: Setting<'a>,
}

/// `agents` has the default one first.
pub(super) fn read(root: &Setting<'_>, agents: &[String]) -> Result<Vec<ImportedChannel>> {
    for (id, node) in root.key("channels").entries() {
        if !["slack", "telegram", "defaults"].contains(&&*id.to_ascii_lowercase()) {
            node.leave("Glas has no such channel");
        }
    }
    let mut channels = Vec::new();
    for id in ["slack", "telegram"] {
        // Older settings have a channel at the top.
        let channel = root.key("channels").key(id).or(root.key(id));
        let mut accounts = channel.key("accounts").entries();
        accounts.sort_by_key(|(name, _)| name != "default");
        let has_own_token = channel.key("botToken").exists() || channel.key("tokenFile").exists();
        let chosen =
            accounts.first().cloned().filter(|(name, _)| name == "default" || !has_own_token);
        let (name, own) =
            chosen.unwrap_or_else(|| ("default".into(), channel.at("accounts.default")));
        for (_, other) in accounts.iter().filter(|(other, _)| *other != name) {
            other.leave("a channel of Glas has one account");
        }
        let account =
            ChannelAccount { id, name, root: root.clone(), channel: channel.clone(), own };
        if channel.exists() {
            channels.extend(account.carry(agents)?.map_err(|reason| channel.leave(reason)).ok());
        }
    }
    Ok(channels)
}

impl<'a> ChannelAccount<'a> {
    fn get(&self, path: &str) -> Setting<'a> {
        self.own.at(path).or(self.channel.at(path))
    }

    fn carry(&self, agents: &[String]) -> Result<Result<ImportedChannel, &'static str>> {
        if self.channel.key("enabled").is_off()? || self.own.key("enabled").is_off()? {
            return Ok(Err("the channel is turned off"));
        }
        let direct_chats = [self.get("direct").entries(), self.get("dms").entries()].concat();
        if direct_chats
            .iter()
            .any(|(_, chat)| is_narrowed(chat) || chat.key("enabled").value == false)
        {
            return Ok(Err(
                "some senders have settings of their own, and a channel of Glas has one profile",
            ));
        }
        let Some(agent) = self.agent(agents)? else {
            return Ok(Err(
                "its chats are bound to several agents, and a channel of Glas has one profile",
            ));
        };
        let policy = self.get("dmPolicy").or(self.get("dm.policy"));
        let policy = policy.choice(&["pairing", "allowlist", "open", "disabled"])?;
        let direct = match policy {
            _ if self.get("dm.enabled").is_off()? => "disabled",
            Some("open") => "allowlist",
            policy => policy.unwrap_or("pairing"),
        };
        let allow = self.senders(&self.get("allowFrom").or(self.get("dm.allowFrom")))?;
        let mut approvers = self.senders(&self.get("execApprovals.approvers"))?;
        approvers.retain(|id| id != "*");
        if approvers.is_empty() {
            let what = format!("who may approve in {}", self.id);
            self.root
                .source
                .leave(what, "the settings name nobody; add `approvers` to the channel");
        }
        let is_socket = self.get("mode").choice(&["socket", "http"])? != Some("http");
        let settings = json!({
            "direct": direct,
            "groups": self.groups(&allow)?,
            "allow": allow,
            "approvers": approvers,
            "listen": (!is_socket).then_some("127.0.0.1:4528"),
        });
        Ok(Ok(ImportedChannel {
            id: self.id,
            agent,
            credentials: self.credentials(is_socket)?,
            settings,
        }))
    }

    fn credentials(&self, is_socket: bool) -> Result<Vec<(&'static str, ImportedCredential)>> {
        let (source, bot) = (self.root.source, ("bot_token", "botToken", "SLACK_BOT_TOKEN"));
        let wanted = match self.id {
            "slack" if is_socket => vec![bot, ("app_token", "appToken", "SLACK_APP_TOKEN")],
            "slack" => vec![bot, ("signing_secret", "signingSecret", "SLACK_SIGNING_SECRET")],
            _ => vec![("token", "botToken", "TELEGRAM_BOT_TOKEN")],
        };
        if let Some(file) = self.get("tokenFile").path()?.filter(|_| self.id == "telegram") {
            return Ok(vec![(
                "token",
                ImportedCredential::new(source, "telegram token file", json!({ "file": file })),
            )]);
        }
        let route = |(ours, theirs, variable)| {
            let written = ImportedCredential::from_node(&self.get(theirs), variable)?;
            Ok((
                ours,
                written.unwrap_or_else(|| ImportedCredential::from_variable(source, variable)),
            ))
        };
        wanted.into_iter().map(route).collect()
    }

    /// The one agent that all of the account's chats go to, if there is one.
    fn agent(&self, agents: &[String]) -> Result<Option<String>> {
        let (mut whole, mut partial) = (Vec::new(), Vec::new());
        for (_, binding) in self.root.key("bindings").or(self.root.at("routing.bindings")).entries()
        {
            let matching = binding.key("match");
            if !matching
                .key("channel")
                .value
                .as_str()
                .is_some_and(|id| id.eq_ignore_ascii_case(self.id))
            {
                continue;
            }
            matching.key("channel").accept();
            let account = matching.key("accountId").text()?.unwrap_or_else(|| "default".into());
            if account == self.name || account == "*" {
                let agent = slug(&binding.key("agentId").text()?.unwrap_or_default());
                let is_partial =
                    ["peer", "guildId", "teamId"].iter().any(|key| matching.key(key).exists());
                if is_partial { &mut partial } else { &mut whole }.push((account == "*", agent));
            }
        }
        whole.sort_by_key(|(is_for_any, _)| *is_for_any);
        let chosen = whole.first().map(|(_, agent)| agent).or(agents.first());
        let is_alone = |chosen: &&String| {
            agents.contains(chosen) && partial.iter().all(|(_, other)| other == *chosen)
        };
        Ok(chosen.filter(is_alone).cloned())
    }

    fn senders(&self, node: &Setting<'_>) -> Result<Vec<String>> {
        let mut entries = Vec::new();
        for entry in node.list()? {
            let Some(group) = entry.strip_prefix("accessGroup:") else {
                entries.push(entry);
                continue;
            };
            let members = self.root.key("accessGroups").key(group).key("members");
            entries.extend([members.key(self.id).list()?, members.key("*").list()?].concat());
        }
        Ok(sender_ids(self.id, &entries, |reason| node.leave(reason)))
    }

    fn groups(&self, direct_senders: &[String]) -> Result<Map<String, Value>> {
        let listed = self.get(if self.id == "slack" { "channels" } else { "groups" });
        let policy = self.get("groupPolicy").or(self.root.at("channels.defaults.groupPolicy"));
        let (chosen, mut groups) = (policy.choice(&["allowlist", "open", "disabled"])?, Map::new());
        let (any, only_ids) =
            (listed.key("*"), "Glas listens only in groups that are listed by id");
        if chosen == Some("open") {
            policy.leave(only_ids);
        }
        for (key, group) in listed.entries() {
            let get = |key: &str| group.key(key).or(any.key(key));
            let named = get("allowFrom").or(get("users")).or(self.get("groupAllowFrom"));
            let senders = match self.senders(&named)? {
                senders if named.exists() => senders,
                _ if chosen == Some("open") || self.id == "slack" => vec!["*".into()],
                _ => direct_senders.to_vec(),
            };
            let is_off = chosen == Some("disabled")
                || get("groupPolicy").value == "disabled"
                || get("enabled").is_off()?
                || get("allow").is_off()?;
            match sender_ids(self.id, &[key], |_| ()).pop().filter(|id| id != "*") {
                None => group.leave(only_ids),
                Some(_) if is_off || senders.is_empty() => group.leave("nobody may write there"),
                Some(_) if is_narrowed(&group) || is_narrowed(&any) => {
                    group
                        .leave("it has settings of its own, and a channel of Glas has one profile");
                }
                Some(id) => {
                    let mention = get("requireMention").or(self.get("requireMention")).flag()?;
                    groups.insert(id, json!({ "senders": senders, "mention": mention }));
                }
            }
        }
        Ok(groups)
    }
}

fn is_narrowed(chat: &Setting<'_>) -> bool {
    NARROWING.iter().any(|key| chat.key(key).exists())
}
