//! Runs that a person at this machine starts one after another, and what lasts between them.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actor::Caller;
use crate::chat::{ChatTurn, ProfileSwitch};
use crate::harness::{RunOptions, Started};
use crate::launch::{Launch, LaunchOptions};
use crate::request::ExecutionRequest;
use crate::setup::{PersonalFolders, SlashCommand};
use crate::{Code, Error, Result, async_trait};

/// The runs of one `chat` or `launch`, or the one of a `run`. Dropping it closes its ports, and kills its
/// background commands.
#[async_trait]
pub trait RunSeries: Send + Sync {
    /// Its published ports, each with the number that it really has on this machine.
    fn ports(&self) -> &[PublishedPort];

    /// As [`Harness::start`](crate::harness::Harness::start). A run of another session first
    /// stops the background commands.
    async fn start(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
    ) -> Result<Started>;

    /// As [`start`](Self::start), with what the person at a chat adds.
    async fn start_turn(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
        turn: ChatTurn,
    ) -> Result<Started>;

    /// Makes a session's agent forget the conversation. The files and the journals stay.
    async fn clear(&self, caller: &Caller, session_id: &str) -> Result<()>;

    /// Gives a session another profile for its further runs, and keeps its files. With no session,
    /// it only checks that the profile can run here.
    async fn switch_profile(
        &self,
        caller: &Caller,
        session_id: Option<&str>,
        profile_ref: &str,
    ) -> Result<ProfileSwitch>;

    /// Starts the own interface of a profile's agent, in a series that keeps background commands.
    /// Every run is made from `request`, with a title and description of its own.
    async fn launch(
        &self,
        caller: &Caller,
        request: ExecutionRequest,
        options: RunOptions,
        terminal: LaunchOptions,
    ) -> Result<Launch>;

    /// The slash commands and skills that `request` could start as `/NAME`, as the checkout and the
    /// person's folders have them now. Only its profile, repo, workdir, session and actor count.
    async fn slash_commands(
        &self,
        caller: &Caller,
        request: &ExecutionRequest,
    ) -> Result<Vec<SlashCommand>>;

    /// As [`Harness::continuation`](crate::harness::Harness::continuation), in this series.
    async fn continuation(&self, caller: &Caller, run: &str) -> Result<Option<Started>>;

    /// Ends the sandbox that is kept between runs, and checks what its commands have changed. Gives
    /// what a person must know of that, a sentence each, and nothing if no sandbox was kept.
    async fn stop_background(&self) -> Result<Vec<String>>;
}

/// What a [`RunSeries`] is opened with. No request or profile can ask for any of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SeriesOptions {
    /// Whether background commands go on after their run.
    pub keeps_background: bool,
    /// The ports to publish. A `host_port` of 0 takes any that is free.
    pub publish: Vec<PublishedPort>,
    /// Where the person who opens it keeps their own set-up. It comes into the runs that are on their
    /// own behalf, in sessions that they began.
    pub personal: Option<PersonalFolders>,
}

/// A port on this machine's loopback that leads to one on the sandbox's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PublishedPort {
    /// On `127.0.0.1` of this machine.
    pub host_port: u16,
    /// In the sandbox.
    pub port: u16,
}

impl PublishedPort {
    /// Where programs on this machine connect.
    pub fn host_address(self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.host_port).into()
    }
}

impl FromStr for PublishedPort {
    type Err = Error;

    /// Reads `PORT` or `HOSTPORT:PORT`.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let (host_port, port) = text.split_once(':').unwrap_or((text, text));
        match (host_port.parse(), port.parse::<NonZeroU16>()) {
            (Ok(host_port), Ok(port)) => Ok(Self { host_port, port: port.get() }),
            _ => Err(Error::new(
                Code::BAD_REQUEST,
                "write PORT or HOSTPORT:PORT, with numbers from 1 to 65535; the address is always 127.0.0.1",
            )),
        }
    }
}
