//! `glas-harness CHANNEL pairing list|approve|revoke`.

use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches, Command};
use glas_core::channel::{Invocation, Status};
use glas_core::{Code, Error, Result, Timestamp, text};
use serde::Serialize;

use super::Paired;
use crate::Transport;
use crate::settings::{Direct, Settings, parse_id};
use crate::state::ChannelStore;

#[derive(Serialize)]
struct PairingRow {
    sender: String,
    status: &'static str,
    code: Option<String>,
    since: Timestamp,
    name: Option<String>,
}

impl From<Paired> for PairingRow {
    fn from(Paired { sender, name, at }: Paired) -> Self {
        Self { sender, status: "paired", code: None, since: at, name }
    }
}

pub(crate) fn of(channel: &'static str) -> Command {
    let example = |words: &str| format!("Example:\n  glas-harness {channel} pairing {words}");
    let json = Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print JSON");
    let value = |name, help| Arg::new("value").value_name(name).required(true).help(help);
    let actions = [
        Command::new("list")
            .about("List those who ask to be paired, and those who are")
            .arg(&json)
            .after_help(example("list")),
        Command::new("approve")
            .about("Let the sender who was given a code write directly")
            .args([value("CODE", "The code that they were sent"), json])
            .after_help(example("approve K7M2XQ9D")),
        Command::new("revoke")
            .about("Take back a pairing, or turn down a request")
            .arg(value("SENDER", "Their id, as the list shows it"))
            .after_help(example("revoke SENDER")),
    ];
    let parent = |command: Command| {
        command.subcommand_required(true).arg_required_else_help(true).after_help(example("list"))
    };
    let pairing = Command::new("pairing").about("Choose which strangers may write to the agent");
    parent(Command::new(channel).about(format!("Manage the {channel} channel")))
        .subcommand(parent(pairing).subcommands(actions))
}

pub(crate) async fn perform<T: Transport>(
    settings: &Settings,
    invocation: &Invocation,
) -> Result<Status> {
    let mut chosen: (&str, &ArgMatches) = ("", &invocation.arguments);
    while let Some(inner) = chosen.1.subcommand() {
        chosen = inner;
    }
    let (action, arguments) = chosen;
    let (state, user) = (ChannelStore(Arc::clone(&invocation.context)), &invocation.user);
    let value = || arguments.get_one::<String>("value").map_or("", String::as_str);
    let point_to_list = |error: Error| match error.hint {
        Some(_) => error,
        None => error.hint(format!("see `glas-harness {} pairing list`", T::ID)),
    };
    let said = match action {
        "approve" if settings.direct != Direct::Pairing => {
            return Err(Error::new(Code::BAD_REQUEST, "this channel does not pair")
                .hint(format!("set `direct = \"pairing\"` in [channels.{}]", T::ID)));
        }
        "approve" => {
            let paired = super::approve(&state, user, value()).await.map_err(point_to_list)?;
            if arguments.get_flag("json") {
                return glas_print::json(&PairingRow::from(paired)).map(|()| Status::Success);
            }
            let actor = settings.actor(T::ID, &paired.sender);
            format!("Paired {}, who acts as {actor}.\n", paired.sender)
        }
        "revoke" => {
            let sender =
                parse_id::<T>(value()).map_err(|why| Error::new(Code::BAD_REQUEST, why))?;
            super::revoke(&state, user, &sender).await.map_err(point_to_list)?;
            let listed = settings.lists(&sender, None);
            let but = if listed { ", whom the settings still let in" } else { "" };
            format!("Revoked {sender}{but}.\n")
        }
        _ => {
            let rows = rows(&state).await?;
            if arguments.get_flag("json") {
                return glas_print::json(&rows).map(|()| Status::Success);
            }
            table(&rows)
        }
    };
    glas_print::bytes(text::visible(&said).as_bytes()).map(|()| Status::Success)
}

async fn rows(state: &ChannelStore) -> Result<Vec<PairingRow>> {
    let pairings = super::read(state).await?;
    let pending = pairings.pending.into_iter().map(|request| PairingRow {
        sender: request.sender,
        status: "pending",
        code: Some(request.code),
        since: request.at,
        name: request.name,
    });
    Ok(pending.chain(pairings.paired.into_iter().map(PairingRow::from)).collect())
}

fn table(rows: &[PairingRow]) -> String {
    if rows.is_empty() {
        return "Nobody is paired, and nobody asks to be.\n".into();
    }
    let mut cells = vec![["SENDER", "STATUS", "CODE", "SINCE", "NAME"].map(str::to_owned)];
    cells.extend(rows.iter().map(|row| {
        let (code, name) = (row.code.as_deref(), row.name.as_deref());
        let since = format!("{:.0}", row.since);
        [&row.sender, row.status, code.unwrap_or("-"), &since, name.unwrap_or_default()]
            .map(|cell| text::visible_line(cell).into_owned())
    }));
    glas_print::table(&cells)
}
