//! MCP servers, which the programs describe alike.

use std::collections::BTreeMap;

use glas_core::Result;
use serde_json::{Value, json};

use crate::node::Setting;
use crate::secret::{self, ImportedCredential};
use crate::{glob, harmless};

#[derive(Clone)]
pub(crate) struct ImportedServer {
    pub name: String,
    /// The `config` of its backend entry.
    pub config: Value,
    pub credentials: Vec<ImportedCredential>,
    /// Its only tools; `None` is all.
    pub only: Option<Vec<String>>,
    /// Patterns over the names of its tools.
    pub except: Vec<String>,
}

impl ImportedServer {
    /// `filter` is the key of its `include` and `exclude` lists.
    pub(crate) fn read(name: &str, node: &Setting<'_>, filter: &str) -> Result<Option<Self>> {
        let (include, exclude) = (node.key(filter).key("include"), node.key(filter).key("exclude"));
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let says = |key: &str, word: &str| {
            node.key(key).value.as_str().is_some_and(|found| found.eq_ignore_ascii_case(word))
        };
        let mut server = Self {
            name: name.to_owned(),
            config: Value::Null,
            credentials: Vec::new(),
            only: None,
            except: exclude.list()?,
        };
        let connected = if node.key("enabled").is_off()? {
            Err("the server is turned off")
        } else if name.is_empty() || name.len() > 32 || !name.chars().all(is_name) {
            Err("a server's name is up to 32 letters, digits, `_` and `-`")
        } else if says("transport", "sse") || says("auth", "oauth") {
            Err("Glas speaks neither the SSE transport nor OAuth")
        } else {
            node.key("transport").accept();
            server.connect(node)?
        };
        if let Err(reason) = connected {
            node.leave(reason);
            return Ok(None);
        }
        if include.exists() {
            server.keep_only(&include.list()?, |reason| include.leave(reason));
        }
        Ok(Some(server))
    }

    fn connect(&mut self, node: &Setting<'_>) -> Result<Result<(), &'static str>> {
        const SUSPECT: &str = "its command or URL has an unset variable, or a part that could be a secret; add it by hand";
        let is_local = node.key("command").exists();
        let words = node.key(if is_local { "command" } else { "url" }).list();
        let Ok(mut words) = words.and_then(|first| Ok([first, node.key("args").list()?].concat()))
        else {
            return Ok(Err(SUSPECT));
        };
        let variables: Vec<_> = node.key("env").entries().into_iter().map(|it| it.0).collect();
        let is_harmless = words.split_first().is_none_or(|(first, arguments)| {
            if !is_local {
                return harmless::is_url(first);
            }
            // A bare name is copied only if the PATH has such a program.
            (!first.contains('/') || harmless::is_path(first))
                && harmless::are_arguments(first, arguments, &variables)
        });
        if !is_harmless || words.iter().any(|word| secret::may_be_secret(node.source, word)) {
            return Ok(Err(SUSPECT));
        }
        let (mut config, values) = match words.first_mut() {
            None => return Ok(Err("it has neither `command` nor `url`")),
            // The other program ran it on the host too.
            Some(program) if is_local => {
                let Some(found) = rooted(program) else {
                    return Ok(Err("its program is not on the PATH; give its absolute path"));
                };
                *program = found;
                (vec![("command", json!(words)), ("run_in", json!("gateway"))], "env")
            }
            Some(url) => (vec![("url", json!(url))], "headers"),
        };
        let (mut plain, mut routes) = (BTreeMap::new(), BTreeMap::new());
        for (name, value) in node.key(values).entries() {
            if let Some(text) = secret::plain(&name, &value) {
                plain.insert(name, text);
            } else if let Some(credential) =
                ImportedCredential::from_node(&value, &format!("{} {name}", self.name))?
            {
                let is_bearer =
                    value.value.as_str().is_some_and(|text| text.starts_with("Bearer "));
                if is_bearer && name.eq_ignore_ascii_case("authorization") {
                    config.push(("bearer", credential.id.clone().into()));
                } else {
                    routes.insert(name, credential.id.clone());
                }
                self.credentials.push(credential);
            }
        }
        config.push(("name", self.name.clone().into()));
        config.push((values, json!(plain)));
        config.push(("credentials", json!(routes)));
        for (theirs, ours) in
            [("timeout", "timeout_seconds"), ("connect_timeout", "start_timeout_seconds")]
        {
            config.push((ours, json!(node.key(theirs).count()?.map(|seconds| seconds.min(3600)))));
        }
        self.config = config.into_iter().collect();
        Ok(Ok(()))
    }

    /// Narrows its tools to those that fit one of `patterns`.
    pub(crate) fn keep_only(&mut self, patterns: &[String], lost: impl FnOnce(&str)) {
        if patterns.iter().any(|pattern| pattern == "*") {
            return;
        }
        if let Some(only) = &mut self.only {
            return only.retain(|tool| patterns.iter().any(|pattern| glob::matches(pattern, tool)));
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let (names, globs): (Vec<_>, Vec<_>) =
            patterns.iter().cloned().partition(|pattern| pattern.chars().all(is_name));
        if !globs.is_empty() {
            lost(
                "a tool profile lists a server's tools by their whole names, so a pattern is dropped",
            );
        }
        self.only = Some(names);
    }

    /// Its names in a tool profile.
    pub(crate) fn tools(&self) -> Vec<String> {
        let mut own = self.only.clone().unwrap_or_else(|| vec!["*".into()]);
        own.retain(|tool| {
            !self
                .except
                .iter()
                .any(|pattern| glob::matches(pattern, tool) && (tool != "*" || pattern == "*"))
        });
        own.iter().map(|tool| format!("{}.{tool}", self.name)).collect()
    }

    /// The globs of its deny rule. Either program may have put `_` or `-` for another character.
    pub(crate) fn denied(&self) -> Vec<String> {
        let widened =
            self.except.iter().map(|pattern| glob::widened(&pattern.replace(['_', '-'], "?")));
        widened.map(|glob| format!("{}.{glob}", self.name)).collect()
    }
}

/// The absolute path of `program`. A server that runs beside the gateway must be named by its path,
/// and people write `npx`.
fn rooted(program: &str) -> Option<String> {
    if program.starts_with('/') || program.starts_with("~/") {
        return Some(program.to_owned());
    }
    let found = which::which_all_global(program).ok()?.find(|path| path.is_absolute())?;
    found.into_os_string().into_string().ok().filter(|_| !program.contains('/'))
}
