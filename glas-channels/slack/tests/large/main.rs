//! Slack's Events API, against an emulator.
#![cfg(test)]

mod emulator;
#[path = "../it/people.rs"]
mod people;
mod requests;

use glas_testbed::chat::suite;

use self::emulator::Emulator;
use self::people::Slack;

#[test]
fn a_conversation_by_requests_survives_a_kill() {
    suite::a_conversation_survives_a_kill::<Slack<Emulator>>();
}

#[test]
fn only_listed_people_count_by_requests() {
    suite::only_listed_people_count::<Slack<Emulator>>();
}

#[test]
fn a_models_text_stays_text() {
    suite::a_models_text_stays_text::<Slack<Emulator>>();
}
