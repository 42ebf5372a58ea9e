//! Which processes make up one command, and which commands to stop.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::processes::Process;
use crate::children::Children;

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

/// In the order in which they are given up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A command of Glas's own tools or of an agent's, with all that it started.
    Command,
    /// One process below an agent, in its process group and with no shell between them. Behind a
    /// launcher, the real agent is one.
    Helper,
    /// A program that Glas talks to, such as an outside agent or an MCP server.
    Agent,
}

pub(super) struct Command<'a> {
    /// The process that it started with, which may have ended.
    pub(super) leader: i32,
    pub(super) role: Role,
    pub(super) processes: Vec<&'a Process>,
}

impl Command<'_> {
    pub(super) fn sum(&self, each: impl Fn(&Process) -> u64) -> u64 {
        self.processes.iter().map(|process| each(process)).sum()
    }

    /// The name of its largest process that is no shell, if it has one.
    pub(super) fn name(&self) -> &str {
        let rank = |process: &&&Process| (!is_shell(process), process.private + process.shared);
        self.processes.iter().max_by_key(rank).map_or("", |process| &process.name)
    }
}

fn is_shell(process: &Process) -> bool {
    SHELLS.contains(&process.name.as_str())
}

pub(super) fn group<'a>(all: &'a [Process], children: &Children) -> Vec<Command<'a>> {
    let mut below: BTreeMap<i32, Vec<&Process>> = all.iter().map(|it| (it.pid, vec![])).collect();
    let mut pending = Vec::new();
    for process in all {
        match below.get_mut(&process.parent) {
            Some(siblings) => siblings.push(process),
            None if children.is_agent(process.pid) => {
                pending.push((process, process.pid, Role::Agent));
            }
            // What a command left behind is still in its process group.
            None if process.group > 1 && !children.is_agent(process.group) => {
                pending.push((process, process.group, Role::Command));
            }
            None => pending.push((process, process.pid, Role::Command)),
        }
    }
    let mut commands = BTreeMap::new();
    while let Some((process, leader, role)) = pending.pop() {
        let new = Command { leader, role, processes: Vec::new() };
        commands.entry((leader, role)).or_insert(new).processes.push(process);
        for child in below.remove(&process.pid).unwrap_or_default() {
            pending.push(match role {
                Role::Command => (child, leader, role),
                _ if child.group != process.group || is_shell(child) => {
                    (child, child.pid, Role::Command)
                }
                _ => (child, child.pid, Role::Helper),
            });
        }
    }
    commands.into_values().collect()
}

/// What to stop so that `total` comes down to `limit`. An agent's own processes are chosen only
/// when stopping every command would not do.
pub(super) fn heaviest<'a>(
    commands: &'a [Command<'a>],
    weight: impl Fn(&Command<'_>) -> u64,
    mut total: u64,
    limit: u64,
) -> Vec<&'a Command<'a>> {
    for role in [Role::Command, Role::Helper, Role::Agent] {
        let of_role = commands.iter().filter(|command| command.role == role);
        let mut ranked: Vec<_> = of_role.map(|command| (weight(command), command)).collect();
        ranked.sort_by_key(|(weight, _)| Reverse(*weight));
        let together: u64 = ranked.iter().map(|(weight, _)| weight).sum();
        if total.saturating_sub(together) > limit {
            total -= together;
            continue;
        }
        // A runaway whose processes each detach looks like many small commands, and any that is
        // spared would start it again.
        let is_scattered = ranked.first().is_some_and(|(most, _)| *most < together / 8);
        let needed = |(weight, command)| {
            let is_needed = is_scattered || total > limit;
            total = total.saturating_sub(weight);
            is_needed.then_some(command)
        };
        return ranked.into_iter().map_while(needed).collect();
    }
    Vec::new()
}
