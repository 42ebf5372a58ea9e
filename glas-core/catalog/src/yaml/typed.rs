//! From the tree to a type. The type decides what is text, so `version: 1.10` keeps its zero.

use serde::de::value::MapAccessDeserializer;
use serde::de::{
    DeserializeSeed, Deserializer, Error as _, IntoDeserializer as _, MapAccess, SeqAccess,
    Unexpected, Visitor,
};

use super::{FileFault, YamlNode, YamlValue};

type KnownKeys = &'static [&'static str];

impl<'de> Deserializer<'de> for &YamlNode {
    type Error = FileFault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FileFault> {
        match &self.content {
            _ if self.is_null() => visitor.visit_unit(),
            YamlValue::Plain(text) => visit_plain(text, visitor),
            YamlValue::Quoted(text) => visitor.visit_str(text),
            YamlValue::List(items) => visitor.visit_seq(Items(items.iter())),
            YamlValue::Mapping(pairs) => visitor.visit_map(Pairs { rest: pairs, fields: &[] }),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FileFault> {
        match self.text() {
            Some(text) if !self.is_null() => visitor.visit_str(text),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FileFault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FileFault> {
        visitor.visit_str(self.text().unwrap_or_default())
    }

    /// A key with nothing after it is not absent: a rule whose `commands` were commented out
    /// would otherwise match every command.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, FileFault> {
        if self.is_null() && self.text() != Some("") {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, FileFault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: KnownKeys,
        visitor: V,
    ) -> Result<V::Value, FileFault> {
        match &self.content {
            YamlValue::Mapping(pairs) => visitor.visit_map(Pairs { rest: pairs, fields }),
            _ => Err(FileFault::invalid_type(Unexpected::Other("no mapping"), &visitor)),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        fields: KnownKeys,
        visitor: V,
    ) -> Result<V::Value, FileFault> {
        match &self.content {
            YamlValue::Plain(text) | YamlValue::Quoted(text) => {
                visitor.visit_enum(text.as_str().into_deserializer())
            }
            YamlValue::Mapping(pairs) if pairs.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Pairs { rest: pairs, fields }))
            }
            _ => Err(FileFault::new(
                self.line,
                format!("expected exactly one of `{}`", fields.join("`, `")),
            )),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct seq tuple
        tuple_struct map ignored_any
    }
}

/// Only `true` and `false` are booleans, and only what JSON would read is a number.
fn visit_plain<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value, FileFault> {
    match (text, text.parse::<serde_json::Number>()) {
        ("true" | "True" | "TRUE", _) => visitor.visit_bool(true),
        ("false" | "False" | "FALSE", _) => visitor.visit_bool(false),
        (_, Ok(number)) => number.deserialize_any(visitor).map_err(FileFault::custom),
        (_, Err(_)) => visitor.visit_str(text),
    }
}

struct Items<'a>(std::slice::Iter<'a, YamlNode>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = FileFault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, FileFault> {
        let Some(item) = self.0.next() else { return Ok(None) };
        seed.deserialize(item).map(Some).map_err(|fault| fault.within(item.line, None))
    }
}

struct Pairs<'a> {
    rest: &'a [(YamlNode, YamlNode)],
    /// The keys that the type knows. Only these may be named in a fault.
    fields: KnownKeys,
}

impl<'de> MapAccess<'de> for Pairs<'_> {
    type Error = FileFault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, FileFault> {
        let Some((key, _)) = self.rest.first() else { return Ok(None) };
        seed.deserialize(key).map(Some).map_err(|fault| fault.within(key.line, None))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, FileFault> {
        let (key, value) =
            self.rest.split_off_first().ok_or_else(|| FileFault::custom("no value"))?;
        seed.deserialize(value).map_err(|fault| {
            fault.within(
                key.line,
                self.fields.iter().copied().find(|field| key.text() == Some(field)),
            )
        })
    }
}
