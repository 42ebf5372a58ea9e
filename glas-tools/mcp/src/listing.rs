//! Reading a server's list of tools, page by page and within limits.

use std::collections::HashSet;

use glas_core::tool::ToolSpec;
use glas_core::{Result, text};
use serde_json::{Value, json};

use crate::client::McpClient;
use crate::failure;

const MAX_TOOLS: usize = 2000;
const MAX_PAGES: usize = 500;
const MAX_LIST_BYTES: usize = 16 << 20;
const MAX_NAME_BYTES: usize = 128;
const MAX_DESCRIPTION_BYTES: usize = 4096;

/// The tools that can be offered, each under `prefix`. `skipped` hears of the broken ones.
pub(crate) async fn tools(
    client: &McpClient,
    prefix: &str,
    skipped: impl Fn(String),
) -> Result<Vec<ToolSpec>> {
    let (mut tools, mut names) = (Vec::new(), HashSet::new());
    for tool in listed(client).await? {
        // These answer only through tasks, which this client does not take up.
        if tool.pointer("/execution/taskSupport").is_some_and(|support| support == "required") {
            continue;
        }
        let field = |name| tool.get(name).and_then(Value::as_str);
        let name = field("name").unwrap_or_default();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'*');
        let why = match tool.get("inputSchema").filter(|schema| schema.is_object()) {
            _ if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) => {
                "a name needs 1 to 128 ASCII characters, and no space or `*`"
            }
            None => "it has no `inputSchema`",
            Some(_) if !names.insert(name.to_owned()) => "an earlier tool has this name",
            Some(schema) => {
                let description = field("description").or(field("title")).unwrap_or(name);
                tools.push(ToolSpec {
                    name: format!("{prefix}{name}"),
                    description: text::visible(text::head(description, MAX_DESCRIPTION_BYTES))
                        .into(),
                    parameters: schema.clone(),
                });
                continue;
            }
        };
        skipped(format!("skipped the tool `{}`: {why}", text::preview(name, MAX_NAME_BYTES)));
    }
    Ok(tools)
}

async fn listed(client: &McpClient) -> Result<Vec<Value>> {
    let (mut listed, mut bytes, mut params) = (Vec::new(), 0, json!({}));
    for _ in 0..MAX_PAGES {
        let mut page = client.request("tools/list", params).await?;
        bytes += page.to_string().len();
        let tools = page.get_mut("tools").and_then(Value::as_array_mut);
        listed.append(tools.ok_or_else(|| failure("its list of tools has no `tools`"))?);
        if listed.len() > MAX_TOOLS || bytes > MAX_LIST_BYTES {
            break;
        }
        match page.get("nextCursor").and_then(Value::as_str) {
            None | Some("") => return Ok(listed),
            Some(cursor) => params = json!({ "cursor": cursor }),
        }
    }
    let mebibytes = MAX_LIST_BYTES >> 20;
    Err(failure(format!(
        "its list is over {MAX_TOOLS} tools, {MAX_PAGES} pages or {mebibytes} MiB"
    ))
    .hint("set the server to offer fewer tools"))
}
