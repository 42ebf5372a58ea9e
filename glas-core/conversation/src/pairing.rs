//! Strangers who ask to be let in, and those whom an operator has let in.

pub(crate) mod command;

use glas_core::actor::Actor;
use glas_core::{Code, Error, Result, Timestamp, text};
use serde::{Deserialize, Serialize};

use crate::code;
use crate::queue::{HOUR, now};
use crate::records::{PairingApproved, PairingRequested, PairingRevoked};
use crate::state::ChannelStore;

const KEY: &str = "conversation/pairing";
const MAX_PENDING: usize = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Pairings {
    pending: Vec<PairingRequest>,
    paired: Vec<Paired>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PairingRequest {
    pub code: String,
    /// Whether the code is on its way to them.
    pub told: bool,
    sender: String,
    name: Option<String>,
    at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
struct Paired {
    sender: String,
    name: Option<String>,
    at: Timestamp,
}

impl Pairings {
    fn expire(&mut self) {
        self.pending.retain(|request| now() - request.at.as_second() < HOUR);
    }

    /// Says whether there was anything to forget.
    fn forget(&mut self, sender: &str) -> bool {
        let before = self.pending.len() + self.paired.len();
        self.pending.retain(|request| request.sender != sender);
        self.paired.retain(|paired| paired.sender != sender);
        self.pending.len() + self.paired.len() < before
    }
}

async fn read(state: &ChannelStore) -> Result<Pairings> {
    let mut pairings: Pairings = state.get(KEY).await?.unwrap_or_default();
    pairings.expire();
    Ok(pairings)
}

async fn change(state: &ChannelStore, mut change: impl FnMut(&mut Pairings)) -> Result<()> {
    let change = |pairings: &mut Pairings| {
        pairings.expire();
        change(pairings);
    };
    state.change(KEY, Pairings::default(), change).await
}

pub(crate) async fn is_paired(state: &ChannelStore, sender: &str) -> Result<bool> {
    Ok(read(state).await?.paired.iter().any(|paired| paired.sender == sender))
}

/// The sender's pending request, which is made if there is room for one.
pub(crate) async fn request(
    state: &ChannelStore,
    actor: &Actor,
    sender: &str,
    name: Option<&str>,
) -> Result<Option<PairingRequest>> {
    let pending = read(state).await?.pending;
    let earlier = pending.iter().find(|request| request.sender == sender);
    if earlier.is_some() || pending.len() >= MAX_PENDING {
        return Ok(earlier.cloned());
    }
    let name = name.map(|name| text::preview(name, 80));
    state.record(actor, PairingRequested { sender, name: name.as_deref() }).await?;
    let (code, at) = (code::new()?, Timestamp::now());
    let request = PairingRequest { code, told: false, sender: sender.to_owned(), name, at };
    change(state, |pairings| pairings.pending.push(request.clone())).await?;
    Ok(Some(request))
}

pub(crate) async fn mark_told(state: &ChannelStore, code: &str) -> Result<()> {
    change(state, |pairings| {
        for request in &mut pairings.pending {
            request.told |= request.code == code;
        }
    })
    .await
}

async fn approve(state: &ChannelStore, by: &Actor, code: &str) -> Result<Paired> {
    let code = code::parse(code);
    let mut pending = read(state).await?.pending.into_iter();
    let PairingRequest { sender, name, .. } =
        pending.find(|request| Some(&request.code) == code.as_ref()).ok_or_else(|| {
            Error::new(Code::NOT_FOUND, "no request has this code, which lasts an hour")
        })?;
    state.record(by, PairingApproved { sender: &sender }).await?;
    let paired = Paired { sender, name, at: Timestamp::now() };
    change(state, |pairings| {
        pairings.forget(&paired.sender);
        pairings.paired.push(paired.clone());
    })
    .await?;
    Ok(paired)
}

/// Takes back a pairing, or turns down a request.
async fn revoke(state: &ChannelStore, by: &Actor, sender: &str) -> Result<()> {
    if !read(state).await?.forget(sender) {
        return Err(Error::new(Code::NOT_FOUND, "this sender is not paired, and has not asked"));
    }
    state.record(by, PairingRevoked { sender }).await?;
    change(state, |pairings| _ = pairings.forget(sender)).await
}
