//! The suite for chats, against an emulator of Telegram.
#![cfg(test)]

mod emulator;
#[path = "../it/people.rs"]
mod people;

use glas_testbed::chat::suite;

use self::emulator::Emulator;
use self::people::Telegram;

#[test]
fn a_conversation_survives_a_kill() {
    suite::a_conversation_survives_a_kill::<Telegram<Emulator>>();
}

#[test]
fn only_listed_people_count() {
    suite::only_listed_people_count::<Telegram<Emulator>>();
}

#[test]
fn a_models_text_stays_text() {
    suite::a_models_text_stays_text::<Telegram<Emulator>>();
}
