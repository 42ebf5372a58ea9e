//! E-mail, against real Dovecot and Mailpit under TLS.
#![cfg(test)]

mod delivery;
mod people;
mod senders;
mod servers;
mod set_up;

use glas_testbed::chat::suite;

use self::people::Mail;

#[test]
fn a_conversation_survives_a_kill() {
    suite::a_conversation_survives_a_kill::<Mail>();
}

#[test]
fn only_listed_people_count() {
    suite::only_listed_people_count::<Mail>();
}

#[test]
fn a_models_text_stays_text() {
    suite::a_models_text_stays_text::<Mail>();
}
