//! The set-up that is being imported, and a record of what became of each of its keys.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use glas_core::{Code, Error, Result, text};
use serde_json::Value;

use crate::node::Setting;
use crate::report::NotCarriedOver;
use crate::secret;

const MAX_FILE_MIB: u64 = 4;
const UNUSED: &str = "Glas has no such setting";

pub(crate) struct ForeignSetup {
    /// Its name in commands and ids, such as `hermes`.
    pub product: &'static str,
    /// What the ids of its entries have: the product, and the project if one was named.
    pub label: String,
    /// The folder of the settings file.
    pub folder: PathBuf,
    pub root: Value,
    /// The `.env` beside it.
    pub dotenv: BTreeMap<String, String>,
    /// Every value in either that is a secret by its name.
    secrets: Vec<String>,
    /// For each key that was looked at, why it stays behind, if it does.
    looked_at: RefCell<BTreeMap<Vec<String>, Option<String>>>,
    /// What stays behind that is no key of the file, and why.
    others: RefCell<BTreeMap<String, String>>,
    /// The variables that the credential routes read, and what each must hold.
    pub wanted: RefCell<BTreeMap<String, String>>,
}

pub(crate) fn bad(cause: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::new(Code::BAD_REQUEST, cause).hint(fix)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, MAX_FILE_MIB)
}

pub(crate) fn read_text_up_to(path: &Path, mebibytes: u64) -> Result<String> {
    let (mut content, limit) = (String::new(), mebibytes << 20);
    let read =
        fs_err::File::open(path).and_then(|file| file.take(limit + 1).read_to_string(&mut content));
    let name = text::path_label(path);
    match read {
        Ok(length) if length as u64 <= limit => {
            Ok(text::without_bom(&content).replace("\r\n", "\n"))
        }
        Ok(_) => {
            Err(bad(format!("{name} is larger than {mebibytes} MiB"), "split it, or move it away"))
        }
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            Err(bad(format!("{name} is not in UTF-8"), "save it as UTF-8"))
        }
        Err(error) => Err(bad(error.to_string(), "check the path")),
    }
}

fn read_dotenv(path: &Path) -> Result<BTreeMap<String, String>> {
    let content = if path.is_file() { read_text(path)? } else { String::new() };
    let pairs = content.lines().filter_map(|line| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let value = value.trim();
        let value = match value.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split(value.chars().next()?).next()?,
            None => value.split(" #").next()?.trim_end(),
        };
        let is_set = secret::is_variable(name.trim()) && !value.is_empty();
        is_set.then(|| (name.trim().to_owned(), value.to_owned()))
    });
    Ok(pairs.collect())
}

/// Calls `visit` with each value that has no keys below it.
fn leaves(value: &Value, path: &mut Vec<String>, visit: &mut impl FnMut(&[String], &Value)) {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().enumerate().map(|(place, child)| (place.to_string(), child)).collect()
        }
        _ => return visit(path, value),
    };
    for (key, child) in children {
        path.push(key);
        leaves(child, path, visit);
        path.pop();
    }
}

impl ForeignSetup {
    pub(crate) fn new(product: &'static str, file: &Path, root: Value) -> Result<Self> {
        if !root.is_object() {
            let cause = format!("{} holds no settings", text::path_label(file));
            return Err(bad(cause, format!("name {product}'s own settings file")));
        }
        let folder = std::path::absolute(file)?.with_file_name("");
        let dotenv = read_dotenv(&folder.join(".env"))?;
        let mut secrets = Vec::new();
        let mut note = |name: &str, value: &str| {
            if secret::is_secret_name(name) {
                secrets.extend(secret::literal(value));
            }
        };
        for (name, value) in &dotenv {
            note(name, value);
        }
        leaves(&root, &mut Vec::new(), &mut |path, value| {
            if let (Some(name), Some(value)) = (path.last(), value.as_str()) {
                note(name, value);
            }
        });
        // The longest come first, since one secret may be the start of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let (looked_at, others, wanted) = Default::default();
        Ok(Self {
            product,
            label: product.into(),
            folder,
            root,
            dotenv,
            secrets,
            looked_at,
            others,
            wanted,
        })
    }

    /// Keeps a project's entries apart from the user's own, and from other projects'.
    pub(crate) fn for_project(mut self, project: Option<&Path>) -> Self {
        if let Some(project) = project {
            let name = secret::slug(&project.file_name().unwrap_or_default().to_string_lossy());
            let name = if name.is_empty() { "project" } else { text::head(&name, 32) };
            self.label = format!("{}-{name}", self.product);
        }
        self
    }

    pub(crate) fn root(&self) -> Setting<'_> {
        Setting::root(self)
    }

    /// A variable as the other program would see it, as far as that can be told from here.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let in_file = ["/env/", "/env/vars/"]
            .iter()
            .find_map(|place| self.root.pointer(&format!("{place}{name}"))?.as_str());
        let set = std::env::var(name).ok().filter(|value| !value.is_empty());
        set.or_else(|| self.dotenv.get(name).cloned()).or(in_file.map(str::to_owned))
    }

    pub(crate) fn holds_secret(&self, text: &str) -> bool {
        self.secrets.iter().any(|secret| text.contains(secret))
    }

    pub(crate) fn without_secrets(&self, text: &str) -> String {
        let masked = |text: String, secret: &String| text.replace(secret, "[secret removed]");
        self.secrets.iter().fold(text.to_owned(), masked)
    }

    pub(crate) fn mark(&self, path: &[String], reason: Option<String>) {
        let mut looked_at = self.looked_at.borrow_mut();
        let fate = looked_at.entry(path.to_vec()).or_default();
        *fate = fate.take().or(reason);
    }

    /// Reports something other than a key as not carried over.
    pub(crate) fn leave(&self, what: impl Into<String>, reason: impl Into<String>) {
        self.others.borrow_mut().insert(what.into(), reason.into());
    }

    /// All that was not carried over, or not in full, with the reason.
    pub(crate) fn not_carried_over(&self) -> Vec<NotCarriedOver> {
        let (looked_at, mut left) = (self.looked_at.borrow(), self.others.borrow().clone());
        leaves(&self.root, &mut Vec::new(), &mut |path, _| {
            let known =
                (1..=path.len()).rev().filter_map(|length| looked_at.get(path.get(..length)?));
            let known: Vec<_> = known.collect();
            let reason = known.iter().find_map(|fate| fate.as_deref());
            if let Some(reason) = reason.or(known.is_empty().then_some(UNUSED)) {
                left.insert(self.without_secrets(&path.join(".")), reason.to_owned());
            }
        });
        left.into_iter().map(|(key, reason)| NotCarriedOver { key, reason }).collect()
    }
}
