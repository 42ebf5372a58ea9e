//! Slack in Socket Mode, against a stand-in.
#![cfg(test)]

mod delivery;
mod events;
mod people;
mod set_up;
mod sockets;
mod stand_in;

use glas_testbed::chat::suite;

use self::people::Slack;
use self::stand_in::StandIn;

#[test]
fn a_conversation_by_socket_survives_a_kill() {
    suite::a_conversation_survives_a_kill::<Slack<StandIn>>();
}

#[test]
fn only_listed_people_count_by_socket() {
    suite::only_listed_people_count::<Slack<StandIn>>();
}

#[test]
fn a_host_is_granted_for_as_long_as_the_answer_says() {
    suite::a_host_is_granted_for_as_long_as_the_answer_says::<Slack<StandIn>>();
}
