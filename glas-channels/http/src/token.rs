//! Bearer tokens. The channel's state holds what each gives, under its hash.

pub(crate) mod command;

use std::path::PathBuf;

use glas_core::actor::{Actor, Caller, CallerLimits};
use glas_core::channel::ChannelContext;
use glas_core::digest::Digest;
use glas_core::id::random_bytes;
use glas_core::journal::Body;
use glas_core::{Code, Error, Result, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::failure::UNAUTHORIZED;

const KEYS: &str = "token/";

/// What a token gives.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Grant {
    /// The token's id, which is no secret.
    pub id: String,
    /// Who its holder is.
    pub actor: Actor,
    /// Whether it reaches every run, profile and folder.
    pub operator: bool,
    /// The profiles that it may name. One without a version admits every version.
    pub profiles: Vec<String>,
    /// The folders in or below which a repo must be.
    pub repo_roots: Vec<PathBuf>,
    /// The git URLs at or below which a `repo_url` must be.
    #[serde(default)]
    pub repo_urls: Vec<String>,
    /// When it was made.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// When it stops working.
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
    /// When it was revoked.
    #[schemars(with = "Option<String>")]
    pub revoked_at: Option<Timestamp>,
}

impl Grant {
    fn invalid_state(&self) -> Option<&'static str> {
        if self.revoked_at.is_some() {
            return Some("revoked");
        }
        self.expires_at.is_some_and(|end| end <= Timestamp::now()).then_some("expired")
    }
}

/// The record, in the channel's own chain, that a token was made.
#[derive(Serialize)]
struct TokenCreated<'a> {
    grant: &'a Grant,
}

impl Body for TokenCreated<'_> {
    const TYPE: &'static str = "token.created";
}

/// The record that a token was revoked.
#[derive(Serialize)]
struct TokenRevoked<'a> {
    grant: &'a Grant,
}

impl Body for TokenRevoked<'_> {
    const TYPE: &'static str = "token.revoked";
}

/// Someone who has shown a valid token.
#[derive(Clone, Debug)]
pub(crate) struct Bearer {
    key: String,
    pub grant: Grant,
}

impl Bearer {
    pub(crate) async fn of(context: &dyn ChannelContext, token: &str) -> Result<Self> {
        let key = key_of(token);
        Ok(Self { grant: valid_grant(context, &key).await?, key })
    }

    /// Fails once the token has expired or been revoked.
    pub(crate) async fn recheck(&self, context: &dyn ChannelContext) -> Result<()> {
        valid_grant(context, &self.key).await.map(drop)
    }

    pub(crate) fn caller(&self) -> Caller {
        let Grant { actor, operator, profiles, repo_roots, repo_urls, .. } = self.grant.clone();
        if operator {
            return Caller::operator(actor, crate::ID);
        }
        Caller::limited(
            actor,
            crate::ID,
            CallerLimits::new(profiles, repo_roots).repo_urls(repo_urls),
        )
    }
}

/// A token is 256 random bits, so a plain hash cannot be searched backwards, and the time that a
/// look-up takes tells nothing of use.
fn key_of(token: &str) -> String {
    format!("{KEYS}{}", Digest::of(token).hex())
}

async fn valid_grant(context: &dyn ChannelContext, key: &str) -> Result<Grant> {
    let refuse = |state: &str| {
        Error::new(UNAUTHORIZED, format!("the token is {state}"))
            .hint("`glas-harness token create`, on the server, makes a new one")
    };
    let stored = context.get(key).await?.ok_or_else(|| refuse("unknown"))?;
    let grant: Grant = serde_json::from_value(stored)?;
    grant.invalid_state().map_or(Ok(grant), |state| Err(refuse(state)))
}

/// Returns the token, which is kept nowhere.
async fn create(context: &dyn ChannelContext, by: &Actor, grant: &Grant) -> Result<String> {
    let token = format!("glas_{}", hex::encode(random_bytes::<32>()?));
    context.append(by, &TokenCreated { grant }).await?;
    if !context.swap(&key_of(&token), None, Some(&serde_json::to_value(grant)?)).await? {
        return Err(Error::new(Code::INTERNAL, "a new token is already in use"));
    }
    Ok(token)
}

/// Every token's key and grant, newest first.
async fn list(context: &dyn ChannelContext) -> Result<Vec<(String, Grant)>> {
    let mut all = Vec::new();
    for (key, stored) in context.list(KEYS).await? {
        all.push((key, serde_json::from_value::<Grant>(stored)?));
    }
    all.sort_by_key(|(_, grant)| std::cmp::Reverse(grant.created_at));
    Ok(all)
}

/// `name` is a token's id, or the token itself. It stops working even if the record then fails.
async fn revoke(context: &dyn ChannelContext, by: &Actor, name: &str) -> Result<Grant> {
    let (name, all) = (name.trim(), list(context).await?);
    let found = all
        .into_iter()
        .find(|(key, grant)| grant.id.eq_ignore_ascii_case(name) || *key == key_of(name));
    let (key, mut grant) = found.ok_or_else(|| {
        Error::new(Code::NOT_FOUND, "there is no such token")
            .hint("`glas-harness token list` shows the ids")
    })?;
    if grant.revoked_at.is_none() {
        let old = serde_json::to_value(&grant)?;
        grant.revoked_at = Some(Timestamp::now());
        // Only another revocation can come between.
        if context.swap(&key, Some(&old), Some(&serde_json::to_value(&grant)?)).await? {
            context.append(by, &TokenRevoked { grant: &grant }).await?;
        }
    }
    Ok(grant)
}
