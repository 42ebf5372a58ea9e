//! What a caller asks for.

use std::fmt::Display;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actor::Actor;
use crate::evidence::Refs;
use crate::image::Image;
use crate::{Code, Error, Result, remote, text};

/// The largest request, in bytes of JSON.
pub const MAX_REQUEST_BYTES: usize = MAX_TEXT_BYTES + MAX_IMAGES * (5 << 20);
/// The largest request without its images.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// The most pictures that go with one message.
pub const MAX_IMAGES: usize = 8;

/// The version of the contract that a document follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ContractVersion {
    /// Contract 1.0.
    #[default]
    #[serde(rename = "1.0")]
    V1,
}

/// One piece of work for one profile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExecutionRequest {
    /// Always `"1.0"`.
    pub contract_version: ContractVersion,
    /// The profile, as `ID` or `ID@VERSION`. A continued session supplies its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness_profile_ref: Option<String>,
    /// The absolute path of the source checkout, for work that needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<PathBuf>,
    /// In place of `repo`, a git URL to fetch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo_url: Option<String>,
    /// The branch, tag or whole commit id of `repo_url`; its default branch if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The folder in which the agent starts, from the top of the repo. A continued session keeps its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workdir: Option<PathBuf>,
    /// `false` keeps a further run of a session from first merging in what changed in its checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sync: Option<bool>,
    /// The task in one line.
    pub title: String,
    /// The task in full.
    pub description: String,
    /// On whose behalf the run acts. A channel sets it from who authenticated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<Actor>,
    /// The session to continue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// The same actor, key and request give the first run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Pictures that go with the description, for a model with vision: at most 8.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Turns the session's plan mode on or off. In it nothing is changed until a person accepts a
    /// plan, and only a person can turn it off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<bool>,
    /// Only compacts the session's conversation; the description says what to keep.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compact: bool,
    /// Passed to the evidence unread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment_ref: Option<String>,
    /// Passed to the evidence unread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role_ref: Option<String>,
    /// Passed to the evidence unread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duty_ref: Option<String>,
    /// Passed to the evidence unread.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub goal_refs: Vec<String>,
    /// Passed to the evidence unread.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_envelope_refs: Vec<String>,
}

const WITHHELD: &str = "[withheld until its secrets can be masked]";

impl ExecutionRequest {
    /// What can be stored of a request while a secret that it may quote is not known.
    #[doc(hidden)]
    pub fn withheld(&self) -> Self {
        Self {
            harness_profile_ref: self.harness_profile_ref.clone(),
            repo: self.repo.clone(),
            repo_url: self.repo_url.clone(),
            revision: self.revision.clone(),
            actor: self.actor.clone(),
            session_id: self.session_id.clone(),
            title: WITHHELD.into(),
            description: WITHHELD.into(),
            ..Self::default()
        }
    }

    /// Whether it is what [`withheld`](Self::withheld) gives.
    #[doc(hidden)]
    pub fn is_withheld(&self) -> bool {
        self.title == WITHHELD && self.description == WITHHELD
    }

    /// Reads a request from JSON, with or without a byte-order mark.
    pub fn from_json(json: &str) -> Result<Self> {
        check_size(json.len(), MAX_REQUEST_BYTES)?;
        let invalid = |cause: &dyn Display| {
            Error::new(Code::BAD_REQUEST, format!("the request is not valid: {cause}")).hint(
                "a request has `contract_version` (\"1.0\"), `harness_profile_ref`, `repo`, `title` and `description`",
            )
        };
        let mut reader = serde_json::Deserializer::from_str(text::without_bom(json));
        let request: Self =
            serde_path_to_error::deserialize(&mut reader).map_err(|error| invalid(&error))?;
        reader.end().map_err(|error| invalid(&error))?;
        request.validate()?;
        Ok(request)
    }

    /// Checks what the types cannot.
    pub fn validate(&self) -> Result<()> {
        let bad = |cause: &str, fix: &str| Err(Error::new(Code::BAD_REQUEST, cause).hint(fix));
        if self.harness_profile_ref.is_none() && self.session_id.is_none() {
            return bad(
                "the request names no profile, and there is no default",
                "name one that `glas-harness profiles` lists, or a session to continue",
            );
        }
        if self.title.trim().is_empty() || self.description.trim().is_empty() {
            return bad(
                "the request's title or description is empty",
                "say what the agent should do",
            );
        }
        if self.repo.as_ref().is_some_and(|repo| !repo.is_absolute() || repo.to_str().is_none()) {
            return bad(
                "`repo` is not an absolute path in UTF-8",
                "give the folder's whole path; a git URL goes in `repo_url`",
            );
        }
        if self.repo.is_some() && self.repo_url.is_some() {
            return bad("the request has both `repo` and `repo_url`", "leave one of them out");
        }
        if self.revision.is_some() && self.repo_url.is_none() {
            return bad("`revision` needs `repo_url`", "a folder is copied as it is now");
        }
        if let Some(workdir) = &self.workdir {
            if self.repo.is_none() && self.repo_url.is_none() && self.session_id.is_none() {
                return bad("`workdir` needs a repo", "name the repo that holds that folder");
            }
            if workdir.to_str().is_none_or(|path| path.is_empty() || path.contains('\0')) {
                return bad(
                    "`workdir` is not a path in UTF-8",
                    "give a folder from the top of the repo, such as `packages/web`",
                );
            }
        }
        self.repo_url.as_deref().map_or(Ok(()), remote::check_url)?;
        self.revision.as_deref().map_or(Ok(()), remote::check_revision)?;
        if self.actor.as_ref().is_some_and(|actor| !actor.has_valid_id()) {
            return bad("the actor's id is not valid", "use one line of 1 to 256 bytes");
        }
        if self.idempotency_key.as_ref().is_some_and(String::is_empty) {
            return bad("the idempotency key is empty", "give it a value, or leave it out");
        }
        if self.compact && self.session_id.is_none() {
            return bad("there is no conversation to compact", "name the session");
        }
        if self.images.len() > MAX_IMAGES {
            return bad("the request has more than 8 images", "send the others in a further run");
        }
        for image in &self.images {
            if Image::from_base64(&image.data)?.media_type != image.media_type {
                return bad(
                    "an image is not of its `media_type`",
                    "give the type that its content has",
                );
            }
        }
        let pictures: usize = self.images.iter().map(|image| image.data.len()).sum();
        check_size(serde_json::to_vec(self)?.len() - pictures, MAX_TEXT_BYTES)
    }

    /// The organisational references, as the evidence carries them.
    pub fn refs(&self) -> Refs {
        Refs {
            assignment_ref: self.assignment_ref.clone(),
            role_ref: self.role_ref.clone(),
            duty_ref: self.duty_ref.clone(),
            goal_refs: self.goal_refs.clone(),
            resource_envelope_refs: self.resource_envelope_refs.clone(),
        }
    }
}

fn check_size(bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        return Err(Error::new(
            Code::BAD_REQUEST,
            "the request is larger than 1 MiB, images aside",
        )
        .hint("put long material in a file in the repo, and name it in the description"));
    }
    Ok(())
}
