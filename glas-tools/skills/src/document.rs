//! Reading a `SKILL.md`, and recovering what its author plainly meant.

use glas_core::text;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const MAX_BYTES: usize = 256 * 1024;
const MAX_FRONTMATTER_BYTES: usize = 16 * 1024;
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const KEYS: [&str; 5] =
    ["name", "description", "disable-model-invocation", "user-invocable", "argument-hint"];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Document {
    /// Its name, which is safe to use for a folder.
    pub name: String,
    /// Its description, on one line.
    pub description: String,
    pub body: String,
    /// Whether its author keeps it from models.
    pub is_off: bool,
    /// Whether a person may start it as `/NAME`.
    pub is_command: bool,
    pub argument_hint: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Frontmatter {
    #[serde(alias = "Name")]
    name: Option<String>,
    description: Option<String>,
    disable_model_invocation: Option<bool>,
    user_invocable: Option<bool>,
    argument_hint: Option<Value>,
    allowed_tools: Option<IgnoredAny>,
}

impl Document {
    /// The error says why the skill cannot be used.
    pub(crate) fn parse(content: &str, folder_name: &str) -> Result<Self, String> {
        if content.len() > MAX_BYTES {
            return Err(format!("it is larger than {} KiB", MAX_BYTES / 1024));
        }
        let (yaml, body) = split(content)?;
        let mut warnings = Vec::new();
        let front = match read(&yaml) {
            Ok(front) if front.description.is_some() => front,
            Ok(front) => read(&repaired(&yaml)).unwrap_or(front),
            Err(fault) => {
                warnings.push(format!("{fault}; its name and description were recovered"));
                read(&repaired(&yaml)).ok().filter(|f| f.description.is_some()).ok_or(fault)?
            }
        };
        let description = front.description.unwrap_or_default();
        let mut description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        if description.is_empty() {
            return Err("its frontmatter has no `description`".into());
        }
        if description.chars().count() > MAX_DESCRIPTION_CHARS {
            warnings.push(format!("its description is cut to {MAX_DESCRIPTION_CHARS} characters"));
            description = description.chars().take(MAX_DESCRIPTION_CHARS).collect();
        }
        let written = front.name.as_deref().unwrap_or(folder_name);
        let name = plain_name(written);
        if name.is_empty() {
            return Err("its name has no letter or digit".into());
        }
        let remarks = [
            (front.name.is_none(), "it has no `name`, so its folder's is used"),
            (
                name != written,
                "its name was changed to at most 64 lower-case letters, digits and hyphens",
            ),
            (name == written && name != folder_name, "its name differs from its folder's"),
            (
                front.allowed_tools.is_some(),
                "`allowed-tools` grants nothing; the tool profile decides",
            ),
        ];
        warnings.extend(remarks.iter().filter(|(applies, _)| *applies).map(|(_, r)| (*r).into()));
        let is_off = front.disable_model_invocation == Some(true);
        let is_command = front.user_invocable != Some(false);
        // YAML takes the usual `[issue]` for a list.
        let argument_hint = front.argument_hint.map(|hint| match hint {
            Value::String(hint) => hint,
            other => other.to_string().replace('"', ""),
        });
        Ok(Self { name, description, body, is_off, is_command, argument_hint, warnings })
    }
}

/// `name` as the format wants it: lower-case words, joined by hyphens.
pub(crate) fn plain_name(name: &str) -> String {
    let name = name.to_lowercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let name: String = words.join("-").chars().take(MAX_NAME_CHARS).collect();
    // A file name has room for 255 bytes.
    text::head(&name, 255).trim_end_matches('-').to_owned()
}

/// The frontmatter, after as many empty lines as keep its line numbers true, and the body.
fn split(content: &str) -> Result<(String, String), String> {
    let lines: Vec<_> = text::without_bom(content).lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let mut parts = lines.splitn(3, is_fence);
    match (parts.next(), parts.next(), parts.next()) {
        (Some(before), Some(yaml), body) if before.iter().all(|line| line.trim().is_empty()) => {
            let body = body.ok_or("its frontmatter has no closing `---` line")?;
            let yaml = "\n".repeat(before.len() + 1) + &yaml.join("\n");
            if yaml.len() > MAX_FRONTMATTER_BYTES {
                return Err(format!(
                    "its frontmatter is over {} KiB",
                    MAX_FRONTMATTER_BYTES / 1024
                ));
            }
            Ok((yaml, body.join("\n").trim().to_owned()))
        }
        _ => Err("it does not start with frontmatter between two `---` lines".into()),
    }
}

fn read(yaml: &str) -> Result<Frontmatter, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: 16, max_nodes: 2000, max_aliases: 16 },
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}", at.line()));
        format!("its frontmatter is not valid YAML{}", place.unwrap_or_default())
    })
}

/// Only the entries that matter, with each value that is not YAML taken as the text that it is.
fn repaired(yaml: &str) -> String {
    let lines: Vec<_> = yaml.lines().collect();
    let entries = lines.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t']));
    let repair = |entry: &[&str]| {
        let entry = entry.join("\n");
        let (key, value) = entry.split_once(':')?;
        let key = KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(key.trim()))?;
        let as_written = format!("{key}: {value}\n");
        Some(match read(&as_written) {
            Ok(_) => as_written,
            Err(_) => format!("{key}: {}\n", Value::from(value.trim())),
        })
    };
    entries.filter_map(repair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_can_be_recovered_loads() {
        let deep = format!("description: Use when: testing\nx: {}", "[".repeat(5000));
        let entries = [
            "description: 'Use when: testing'",
            "description: Use when: testing",
            "description: Use\n  when: testing",
            "description: >\n  Use when:\n  testing\ndeps: [a[b]]",
            "deps: [a[b]]\nDescription: \"Use when: testing\"",
            "Description: 'Use when: testing'\nmetadata:\n  description: other",
            &deep,
        ];
        for entry in entries {
            let clean = format!("---\nname: demo\n{entry}\n---\nOne\n---\nTwo\n");
            for file in [format!("\u{feff}\r\n{}", clean.replace('\n', " \r\n")), clean] {
                let skill = Document::parse(&file, "demo").unwrap();
                assert_eq!((&*skill.name, &*skill.description), ("demo", "Use when: testing"));
                assert_eq!(skill.body.replace(' ', ""), "One\n---\nTwo");
            }
        }
    }

    #[test]
    fn what_cannot_says_why() {
        let files = [
            ("", "does not start with frontmatter"),
            ("# Title\n---\ndescription: d\n---\n", "does not start with frontmatter"),
            ("---\ndescription: d\n", "no closing"),
            ("---\nname: demo\n---\n", "no `description`"),
            ("---\ndescription: a\ndescription: b\n---\n", "not valid YAML at line 3"),
            ("---\nname: ../..\ndescription: d\n---\n", "no letter or digit"),
            (&format!("---\n{}\n---\n", "#".repeat(17_000)), "16 KiB"),
            (&"x".repeat(MAX_BYTES + 1), "256 KiB"),
        ];
        for (file, reason) in files {
            let error = Document::parse(file, "demo").unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
    }

    #[test]
    fn an_odd_name_is_mended_with_a_warning() {
        let names = [("", "demo"), ("name: ../My Tool", "my-tool"), ("name: 2024", "2024")];
        for (entry, name) in names {
            let skill =
                Document::parse(&format!("---\n{entry}\ndescription: d\n---"), "demo").unwrap();
            assert_eq!((&*skill.name, skill.warnings.len()), (name, 1));
        }
    }
}
