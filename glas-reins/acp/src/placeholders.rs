//! The `{name}` placeholders of an entry.

use glas_core::model::Protocol;
use glas_core::outside::OutsideContext;
use serde_json::Value;

/// Those that only a gated agent has.
pub(crate) const RELAYED: [&str; 4] = ["relay_url", "relay_origin", "relay_key", "model"];
pub(crate) const LOCAL: [&str; 2] = ["state", "fresh"];

/// What a placeholder stands for in this run. The entry's check has ruled out any other.
pub(crate) fn value(name: &str, outside: &dyn OutsideContext) -> String {
    match (name, outside.relay()) {
        ("relay_url", Ok(relay)) => match relay.protocol {
            Protocol::OpenaiChat | Protocol::AnthropicMessages | Protocol::OpenaiResponses => {
                format!("{}/v1", relay.origin)
            }
        },
        ("relay_origin", Ok(relay)) => relay.origin.clone(),
        ("relay_key", Ok(relay)) => relay.key.clone(),
        ("model", Ok(relay)) => relay.model.clone(),
        ("state", _) => outside.state_folder().to_string_lossy().into_owned(),
        ("fresh", _) => outside.state_folder().join("fresh").to_string_lossy().into_owned(),
        _ => String::new(),
    }
}

/// Fills the placeholders in every string and key of `value`.
pub(crate) fn fill(value: &Value, look_up: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) => fill_text(text, look_up).into(),
        Value::Array(items) => items.iter().map(|item| fill(item, look_up)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, item)| (fill_text(key, look_up), fill(item, look_up)))
            .collect(),
        other => other.clone(),
    }
}

/// Other braces, as in JSON or in a shell's `${name}`, stay as they are.
pub(crate) fn fill_text(text: &str, look_up: &mut impl FnMut(&str) -> String) -> String {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        let found =
            after.split_once('}').filter(|(name, _)| is_name(name) && !before.ends_with('$'));
        let (value, after) =
            found.map_or(("{".into(), after), |(name, after)| (look_up(name), after));
        filled.push_str(&value);
        rest = after;
    }
    filled + rest
}
