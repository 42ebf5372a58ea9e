//! A to-do list, in any agent's form.

use serde_json::Value;

use crate::view::{CYAN, DIM, PLAIN, paint};

pub(super) struct TodoList {
    /// Each entry's painted mark and text.
    pub(super) entries: Vec<(String, String)>,
    pub(super) done: usize,
}

/// Codex calls the list `plan` and an entry's text `step`.
pub(super) fn read(arguments: &Value) -> Option<TodoList> {
    let todos = ["todos", "plan"].iter().find_map(|name| arguments.get(name)?.as_array())?;
    let mut list = TodoList { entries: Vec::new(), done: 0 };
    for todo in todos {
        let text = ["content", "step"].iter().find_map(|name| todo.get(name)?.as_str())?;
        let status = todo.get("status").and_then(Value::as_str);
        let (mark, style) = match status {
            Some("completed") => ("[x] ", DIM),
            Some("in_progress") => ("[>] ", CYAN.bold()),
            Some("cancelled") => ("[-] ", DIM.strikethrough()),
            _ => ("[ ] ", PLAIN),
        };
        list.done += usize::from(status == Some("completed"));
        list.entries.push((paint(style, mark), paint(style, text)));
    }
    Some(list)
}
