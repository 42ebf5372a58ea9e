//! Telegram, against a stand-in for the Bot API.
#![cfg(test)]

mod delivery;
mod people;
mod stand_in;
mod threads;
