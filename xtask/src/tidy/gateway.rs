//! The gateway's shape: `Gateway` is implemented in few files, and its modules form no cycle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::Result;

use super::tokens::tokens;
use crate::{files_below, root};

const SOURCES: &str = "glas-core/gateway/src";
const MOST_IMPL_FILES: usize = 3;
/// Stands for the items that the crate's root defines, as if they were one more module.
const ROOT: &str = "lib.rs";

/// A path below [`SOURCES`], and the tokens of that file.
type Source<'a> = (&'a str, Vec<&'a str>);
/// For each top-level module, those that it refers to, each with a file that does so.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a str>>;

pub(super) fn faults() -> Result<Vec<String>> {
    let folder = root().join(SOURCES);
    let mut files = Vec::new();
    for file in files_below(&folder)?.iter().filter(|file| file.extension() == Some("rs".as_ref()))
    {
        files.push((
            file.strip_prefix(&folder)?.display().to_string(),
            fs_err::read_to_string(file)?,
        ));
    }
    let sources: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), tokens(text))).collect();
    let faults = impl_fault(&sources).into_iter().chain(cycles(&graph(&sources)));
    Ok(faults.map(|fault| format!("{SOURCES}: {fault}")).collect())
}

fn impl_fault(sources: &[Source]) -> Option<String> {
    let files = sources.iter().filter(|(_, tokens)| implements_gateway(tokens));
    let files: Vec<_> = files.map(|(path, _)| *path).collect();
    (files.len() > MOST_IMPL_FILES).then(|| {
        format!("`impl Gateway` may be in {MOST_IMPL_FILES} files, and is in {}", files.join(", "))
    })
}

/// An item begins after one of these signs, whereas `impl Trait` as a type never does.
fn implements_gateway(tokens: &[&str]) -> bool {
    tokens.split(|token| ["{", "}", ";", "]"].contains(token)).any(|item| {
        let last = item.iter().take_while(|token| **token != "where").last();
        item.first() == Some(&"impl") && last == Some(&"Gateway")
    })
}

/// The names of the modules from the crate's root down to the file at `path`.
fn module_path(path: &str) -> Vec<&str> {
    let names = path.trim_end_matches(".rs").split('/');
    names.filter(|name| path != ROOT && *name != "mod").collect()
}

fn graph<'a>(sources: &[Source<'a>]) -> Graph<'a> {
    let modules: BTreeSet<_> =
        sources.iter().filter_map(|(path, _)| module_path(path).first().copied()).collect();
    // Each name in the crate's root that stands for a module, or for an item imported from one.
    let mut owners: BTreeMap<_, _> = modules.iter().map(|name| (*name, *name)).collect();
    for (_, tokens) in sources.iter().filter(|(path, _)| *path == ROOT) {
        for statement in tokens.split(|token| *token == ";") {
            let path = statement.iter().skip_while(|token| **token != "use");
            let mut owner = None;
            for (token, next) in path.clone().zip(path.skip(1).chain([&","])) {
                if *next == "::" && modules.contains(token) {
                    owner = Some(*token);
                } else if let (Some(owner), "," | "}") = (owner, *next) {
                    owners.entry(*token).or_insert(owner);
                }
            }
        }
    }
    let mut graph = Graph::new();
    for (path, tokens) in sources {
        let module = module_path(path);
        let from = module.first().copied().unwrap_or(ROOT);
        for name in names_in_root(&module, tokens) {
            let to = owners.get(name).copied().filter(|_| name != "*").unwrap_or(ROOT);
            if to != from {
                graph.entry(from).or_default().entry(to).or_insert(path);
            }
        }
    }
    graph
}

/// The names that the file of `module` looks up in the crate's root.
fn names_in_root<'a>(module: &[&str], tokens: &[&'a str]) -> Vec<&'a str> {
    let mut names = Vec::new();
    // For each open brace, whether it began an inline module, which takes one more `super`.
    let mut braces = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let (before, mut rest) = tokens.split_at_checked(index).unwrap_or_default();
        match *token {
            "{" => braces.push(matches!(before, [.., "mod", _])),
            "}" => drop(braces.pop()),
            _ if before.last() == Some(&"::") || rest.get(1) != Some(&"::") => {}
            _ => {
                let mut depth = module.len() + braces.iter().filter(|inline| **inline).count();
                while let [step @ ("crate" | "super" | "self"), "::", further @ ..] = rest {
                    depth = match *step {
                        "crate" => 0,
                        "super" => depth.saturating_sub(1),
                        _ => depth,
                    };
                    rest = further;
                }
                if depth == 0 {
                    names.extend(first_names(rest));
                }
            }
        }
    }
    names
}

/// The first name of a path, or of each path in a group such as `{a::b, c}`.
fn first_names<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    if tokens.first() != Some(&"{") {
        return tokens.first().copied().into_iter().collect();
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (token, next) in tokens.iter().zip(tokens.iter().skip(1)) {
        depth += i32::from(*token == "{") - i32::from(*token == "}");
        match (depth, *token) {
            (0, _) => break,
            (1, "{" | ",") if *next != "}" => names.push(*next),
            _ => {}
        }
    }
    names
}

/// The shortest cycle through each module that is on one and on none that was listed before.
fn cycles(graph: &Graph) -> Vec<String> {
    let (mut faults, mut listed) = (Vec::new(), BTreeSet::new());
    for start in graph.keys() {
        if let Some(cycle) = shortest_cycle(graph, start).filter(|_| !listed.contains(start)) {
            let steps: Vec<_> =
                cycle.iter().map(|(file, to)| format!("{file} uses {to}")).collect();
            faults.push(format!("the modules form a cycle: {}", steps.join(", ")));
            listed.extend(cycle.into_iter().map(|(_, to)| to));
        }
    }
    faults
}

/// Each step is a file and the module that it refers to.
fn shortest_cycle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let (mut queue, mut reached) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((from, steps)) = queue.pop_front() {
        for (to, file) in graph.get(from).into_iter().flatten() {
            let steps = [steps.as_slice(), &[(*file, *to)]].concat();
            if *to == start {
                return Some(steps);
            }
            if reached.insert(to) {
                queue.push_back((to, steps));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources<'a>(files: &[(&'a str, &'a str)]) -> Vec<Source<'a>> {
        files.iter().map(|(path, text)| (*path, tokens(text))).collect()
    }

    #[test]
    fn a_fourth_file_with_an_impl_is_a_fault() {
        let files = sources(&[
            ("a.rs", "impl Gateway {} impl Gateway {}"),
            ("b.rs", "#[async_trait] impl Harness for Gateway {}"),
            ("c.rs", "use x; impl<T> From<T> for crate::Gateway where T: Send {}"),
            (
                "d.rs",
                "impl From<Gateway> for Run {} fn f(g: impl Send) -> Gateway {} // impl Gateway {",
            ),
            ("e.rs", "mod inner { impl Drop for Gateway {} }"),
        ]);
        assert_eq!(impl_fault(&files[..4]), None);
        assert!(impl_fault(&files).unwrap().ends_with("is in a.rs, b.rs, c.rs, e.rs"));
    }

    #[test]
    fn each_kind_of_reference_can_close_a_cycle() {
        let cycle = |file, text| {
            cycles(&graph(&sources(&[
                ("lib.rs", "mod a; mod b; pub use a::{Shown, c::Other}; struct Gateway(a::A);"),
                ("a.rs", "use crate::b::B;"),
                ("b.rs", ""),
                (file, text),
            ])))
        };
        for (file, text) in [
            ("b/c.rs", "use crate::a::A;"),
            ("b/c.rs", "use crate::{b::{B, C}, a};"),
            ("b/c.rs", "fn f() { super::super::a::g(); }"),
            ("b/c.rs", "use crate::Shown;"),
            ("b/mod.rs", "use super::a::A;"),
            ("b.rs", "mod tests { use super::super::a::A; }"),
        ] {
            let expected = format!("the modules form a cycle: a.rs uses b, {file} uses a");
            assert_eq!(cycle(file, text), [expected], "{text}");
        }
        for text in ["use crate::Gateway;", "use super::*;"] {
            let expected = "the modules form a cycle: a.rs uses b, b.rs uses lib.rs, lib.rs uses a";
            assert_eq!(cycle("b.rs", text), [expected], "{text}");
        }
        for (file, text) in [
            ("b/c.rs", "use super::a; use crate::b::{a, B}; pub(crate) fn f() { other::a::g(); }"),
            (
                "b.rs",
                "mod tests { use super::*; } /// See [`crate::a`].\nconst A: &str = \"crate::a\";",
            ),
        ] {
            assert_eq!(cycle(file, text), [""; 0], "{text}");
        }
    }
}
