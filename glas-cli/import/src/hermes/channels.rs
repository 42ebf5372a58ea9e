//! Hermes Agent's Telegram and Slack settings, most of which are in `.env`.

use glas_core::Result;
use serde_json::json;

use crate::agent::{ImportedChannel, sender_ids};
use crate::node::Setting;
use crate::secret::ImportedCredential;

const TELEGRAM: &[(&str, &str)] = &[("token", "TELEGRAM_BOT_TOKEN")];
const SLACK: &[(&str, &str)] =
    &[("bot_token", "SLACK_BOT_TOKEN"), ("app_token", "SLACK_APP_TOKEN")];

pub(super) fn read(root: &Setting<'_>) -> Result<Vec<ImportedChannel>> {
    let (source, mut channels) = (root.source, Vec::new());
    if source.dotenv.contains_key("EMAIL_ADDRESS") {
        source.leave(
            "EMAIL_* in .env",
            "Glas must also be told which server vouches for senders; set e-mail up by hand",
        );
    }
    for (id, tokens) in [("slack", SLACK), ("telegram", TELEGRAM)] {
        let platform = root.key("platforms").key(id);
        let has_token = tokens.iter().any(|(_, variable)| source.dotenv.contains_key(*variable));
        if platform.key("enabled").is_off()? {
            platform.leave("the channel is turned off");
            continue;
        } else if !has_token && !platform.key("token").exists() {
            continue;
        }
        let mut credentials = Vec::new();
        for (place, (key, variable)) in tokens.iter().enumerate() {
            let written = if place == 0 {
                ImportedCredential::from_node(&platform.key("token"), variable)?
            } else {
                None
            };
            credentials.push((
                *key,
                written.unwrap_or_else(|| ImportedCredential::from_variable(source, variable)),
            ));
        }
        let variable = format!("{}_ALLOWED_USERS", id.to_uppercase());
        let listed = source.dotenv.get(&variable).into_iter().flat_map(|list| list.split(','));
        let listed: Vec<_> =
            listed.map(|entry| entry.trim().to_owned()).filter(|entry| !entry.is_empty()).collect();
        let allow =
            sender_ids(id, &listed, |reason| source.leave(format!("{variable} in .env"), reason));
        let strangers =
            root.key(id).key("unauthorized_dm_behavior").or(root.key("unauthorized_dm_behavior"));
        let pairs = strangers
            .choice(&["pair", "ignore"])?
            .map_or(listed.is_empty(), |choice| choice == "pair");
        source
            .leave(format!("groups in {id}"), "Glas listens only in groups that are listed by id");
        let settings = json!({
            "direct": if pairs { "pairing" } else { "allowlist" },
            // In Hermes, whoever may write may approve.
            "approvers": allow.iter().filter(|id| *id != "*").collect::<Vec<_>>(),
            "allow": allow,
        });
        channels.push(ImportedChannel { id, agent: String::new(), credentials, settings });
    }
    Ok(channels)
}
