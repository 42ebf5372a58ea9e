//! Telling secrets from other values, and turning them into credential routes.

use glas_core::Result;
use serde_json::{Value, json};

use crate::harmless;
use crate::node::Setting;
use crate::source::ForeignSetup;

const SECRET_WORDS: [&str; 8] =
    ["key", "token", "secret", "passw", "passphrase", "authorization", "credential", "cookie"];
/// Endings of names whose values say where or how, and are no secret.
const PLAIN_ENDINGS: [&str; 20] = [
    "accept", "agent", "debug", "dir", "env", "file", "home", "host", "lang", "level", "mode",
    "path", "port", "referer", "region", "timeout", "title", "tz", "url", "version",
];
const SECRET_STARTS: [&str; 5] = ["sk-", "xox", "xapp-", "ghp_", "github_pat_"];
/// What people give a local server that wants no key.
const PLACEHOLDERS: [&str; 8] = [
    "dummy",
    "lm-studio",
    "lmstudio",
    "no-key-required",
    "none",
    "not-needed",
    "ollama",
    "ollama-local",
];

/// A credential route.
#[derive(Clone)]
pub(crate) struct ImportedCredential {
    pub id: String,
    pub source: Value,
}

pub(crate) fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(crate) fn has_plain_ending(name: &str) -> bool {
    PLAIN_ENDINGS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending))
}

pub(crate) fn has_secret_word(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || name.split(['_', '-']).any(|word| ["pass", "pat", "pw"].contains(&word))
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    has_secret_word(name) && !has_plain_ending(name)
}

pub(crate) fn is_placeholder(value: &Value) -> bool {
    value.as_str().is_some_and(|value| PLACEHOLDERS.contains(&&*value.to_ascii_lowercase()))
}

/// The variable that `value` stands for, as `${NAME}` or as a bare name such as `WORK_API_KEY`.
fn variable_in(value: &str) -> Option<&str> {
    let is_bare = |name: &&str| {
        (name.ends_with("_KEY") || name.ends_with("_TOKEN"))
            && !name.contains(|c: char| c.is_ascii_lowercase())
    };
    let braced = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let braced = braced.map(|name| name.strip_prefix("env:").unwrap_or(name));
    braced.or(Some(value).filter(is_bare)).filter(|name| is_variable(name))
}

/// The secret that is written out in a secret's place, if it is long enough to look for elsewhere.
pub(crate) fn literal(value: &str) -> Option<String> {
    let value = value.trim().trim_start_matches("Bearer ");
    let is_written_out = variable_in(value).is_none() && !is_placeholder(&value.into());
    (is_written_out && value.len() >= 8).then(|| value.to_owned())
}

/// Whether `text` may hold a secret, by its looks or because it holds a known one.
pub(crate) fn may_be_secret(source: &ForeignSetup, text: &str) -> bool {
    let is_random = |word: &str| {
        word.len() >= 20 && word.contains(char::is_numeric) && word.contains(char::is_alphabetic)
    };
    let has_login = text.split_once("://").is_some_and(|(_, rest)| {
        rest.contains('?') || rest.split('/').next().is_some_and(|host| host.contains('@'))
    });
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    source.holds_secret(text)
        || has_login
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
        || words.any(|word| {
            word.len() > 12 && SECRET_STARTS.iter().any(|start| word.starts_with(start))
        })
}

/// The value of a variable or a header, if it is surely no secret. One with an unknown name may be
/// a secret.
pub(crate) fn plain(name: &str, node: &Setting<'_>) -> Option<String> {
    let text = node.text().ok().flatten();
    text.filter(|text| {
        has_plain_ending(name)
            && harmless::is_value(name, text)
            && !may_be_secret(node.source, text)
    })
}

/// Lower-case letters, digits and dashes, for an id.
pub(crate) fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

impl ImportedCredential {
    pub(crate) fn new(source: &ForeignSetup, name: &str, from: Value) -> Self {
        Self { id: format!("credential.{}.{}", source.label, slug(name)), source: from }
    }

    pub(crate) fn from_variable(source: &ForeignSetup, variable: &str) -> Self {
        let place = source.dotenv.contains_key(variable).then_some("in the old `.env`");
        let told = format!("its value {}", place.unwrap_or("as before"));
        source.wanted.borrow_mut().entry(variable.to_owned()).or_insert(told);
        Self::new(source, variable, json!({ "env": variable }))
    }

    /// A route for the secret at `node`. One that is written out there gets a variable by `name`.
    pub(crate) fn from_node(node: &Setting<'_>, name: &str) -> Result<Option<Self>> {
        let source = node.source;
        let reference = if node.value.is_object() {
            node.key("provider").accept();
            let is_variable = node.key("source").raw()?.as_deref() == Some("env");
            node.key("id").raw()?.filter(|name| is_variable && self::is_variable(name))
        } else {
            let Some(raw) = node.raw()? else { return Ok(None) };
            variable_in(raw.trim_start_matches("Bearer ")).map(str::to_owned)
        };
        if let Some(variable) = reference {
            return Ok(Some(Self::from_variable(source, &variable)));
        }
        let variable = slug(&format!("{} {name}", source.label)).replace('-', "_").to_uppercase();
        source
            .wanted
            .borrow_mut()
            .insert(variable.clone(), format!("the secret of `{}`", node.name()));
        Ok(Some(Self::new(source, &format!("{name} from settings"), json!({ "env": variable }))))
    }
}
