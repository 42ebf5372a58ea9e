//! Writes a path in JSON as a string with one character for each byte, since it need not be UTF-8.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Name;

/// A path in a list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Text(#[serde(with = "self")] pub(crate) Name);

pub(crate) fn serialize<S: Serializer>(name: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&name.iter().copied().map(char::from).collect::<String>())
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Name, D::Error> {
    String::deserialize(from)?.chars().map(|c| u8::try_from(c).map_err(D::Error::custom)).collect()
}
