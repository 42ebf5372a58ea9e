//! Finds tool calls that a model wrote as text, because its server did not parse them.
//!
//! A tag marks a call wherever it stands, except in code quotes. Untagged JSON, bare or fenced, is
//! a call only when it starts a line and no prose follows it.

use glas_core::text;
use glas_core::tool::ToolSpec;
use serde_json::{Map, Value};

const OPENING_TAGS: [&str; 3] = ["<tool_call>", "[TOOL_CALLS]", "<|python_tag|>"];
const FENCE: &str = "```";

/// A tool's name and its arguments.
type TextCall = (String, Value);

/// What a reply without real calls turns out to be.
pub(crate) enum ParsedText {
    Prose,
    /// Calls, and the text before the first.
    Calls {
        prose: String,
        calls: Vec<TextCall>,
    },
    /// A call to an offered tool that cannot be read.
    Broken,
}

enum TextPiece {
    Text,
    Call { calls: Vec<TextCall>, tagged: bool },
    Broken,
}

pub(crate) fn find(reply: &str, tools: &[ToolSpec]) -> ParsedText {
    // Each piece comes with where it starts, and whether it is tagged.
    let mut found: Vec<(usize, bool, Vec<TextCall>)> = Vec::new();
    let mut confirmed = 0;
    let mut rest = reply;
    loop {
        let trimmed = rest.trim_start();
        if trimmed.is_empty() {
            break;
        }
        let start = reply.len() - trimmed.len();
        let gap = text::head(rest, rest.len() - trimmed.len());
        let follows_call = found.len() > confirmed;
        let starts_line = rest.len() == reply.len() || gap.contains('\n') || follows_call;
        let (piece, after) = next_piece(trimmed, starts_line, tools);
        match piece {
            TextPiece::Broken => return ParsedText::Broken,
            TextPiece::Text => found.truncate(confirmed),
            TextPiece::Call { calls, tagged } => found.push((start, tagged, calls)),
        }
        if found.last().is_some_and(|(_, tagged, _)| *tagged) {
            confirmed = found.len();
        }
        rest = after;
    }
    let Some((start, ..)) = found.first() else { return ParsedText::Prose };
    let prose = text::head(reply, *start).trim().to_owned();
    ParsedText::Calls { prose, calls: found.into_iter().flat_map(|(.., calls)| calls).collect() }
}

fn next_piece<'a>(text: &'a str, starts_line: bool, tools: &[ToolSpec]) -> (TextPiece, &'a str) {
    if let Some(piece) = tagged(text, tools) {
        return piece;
    }
    if let Some(fenced) = text.strip_prefix(FENCE) {
        let (block, after) = fenced.split_once("\n```").unwrap_or((fenced, ""));
        let body = block.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_').trim();
        return (whole_block(body.trim_end_matches(FENCE), tools), after);
    }
    if let Some((_, after)) =
        text.strip_prefix('`').and_then(|quoted| quoted.split_once(['`', '\n']))
    {
        return (TextPiece::Text, after);
    }
    if starts_line && let Some(piece) = untagged(text, tools) {
        return piece;
    }
    let mut chars = text.chars();
    chars.next();
    (TextPiece::Text, chars.as_str())
}

/// A fenced block is a call when it holds nothing else.
fn whole_block(mut body: &str, tools: &[ToolSpec]) -> TextPiece {
    let mut all = Vec::new();
    while !body.is_empty() {
        match tagged(body, tools).or_else(|| untagged(body, tools)) {
            Some((TextPiece::Call { calls, .. }, after)) => {
                all.extend(calls);
                body = after.trim_start();
            }
            Some((TextPiece::Broken, _)) => return TextPiece::Broken,
            Some((TextPiece::Text, _)) | None => return TextPiece::Text,
        }
    }
    if all.is_empty() { TextPiece::Text } else { TextPiece::Call { calls: all, tagged: false } }
}

fn tagged<'a>(text: &'a str, tools: &[ToolSpec]) -> Option<(TextPiece, &'a str)> {
    let inside = OPENING_TAGS.iter().find_map(|tag| text.strip_prefix(tag)).map(str::trim_start);
    let (piece, after) = match inside.unwrap_or(text).strip_prefix("<function=") {
        Some(function) => function_tag(function, tools)?,
        None => json_in_tag(inside?, tools)?,
    };
    Some((piece, after.trim_start().strip_prefix("</tool_call>").unwrap_or(after)))
}

fn json_in_tag<'a>(text: &'a str, tools: &[ToolSpec]) -> Option<(TextPiece, &'a str)> {
    match untagged(text, tools) {
        Some((TextPiece::Call { calls, .. }, after)) => {
            Some((TextPiece::Call { calls, tagged: true }, after))
        }
        _ if first_words(text).take(2).any(|word| offered(word, tools).is_some()) => {
            Some((TextPiece::Broken, ""))
        }
        other => other,
    }
}

fn untagged<'a>(text: &'a str, tools: &[ToolSpec]) -> Option<(TextPiece, &'a str)> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    let Some((value, after)) = leading_json(text) else {
        let words: Vec<_> = first_words(text).take(3).collect();
        let is_call = matches!(words[..], ["name", tool, "arguments" | "parameters"] if offered(tool, tools).is_some());
        return is_call.then_some((TextPiece::Broken, ""));
    };
    let calls = calls_in(&value)
        .filter(|calls| calls.iter().any(|(name, _)| offered(name, tools).is_some()));
    Some((calls.map_or(TextPiece::Text, |calls| TextPiece::Call { calls, tagged: false }), after))
}

fn calls_in(value: &Value) -> Option<Vec<TextCall>> {
    match value.get("tool_calls").unwrap_or(value) {
        Value::Array(items) => items.iter().map(call_in).collect(),
        one => Some(vec![call_in(one)?]),
    }
}

fn call_in(value: &Value) -> Option<TextCall> {
    let call = value.get("function").filter(|inner| inner.is_object()).unwrap_or(value);
    // With a description it is a tool's definition.
    if call.get("description").is_some() {
        return None;
    }
    let name = ["name", "tool", "function"].iter().find_map(|key| call.get(key)?.as_str())?;
    let arguments =
        ["arguments", "parameters", "input", "args"].iter().find_map(|key| call.get(key))?;
    let decoded = arguments.as_str().and_then(|json| serde_json::from_str(json).ok());
    Some((name.to_owned(), decoded.unwrap_or_else(|| arguments.clone())))
}

/// Reads what follows `<function=`: the name, then JSON or `<parameter=KEY>` elements.
fn function_tag<'a>(text: &'a str, tools: &[ToolSpec]) -> Option<(TextPiece, &'a str)> {
    let tool = offered(first_words(text).next()?, tools)?;
    let call = text.split_once('>').and_then(|(_, rest)| rest.split_once("</function>"));
    let read = call.and_then(|(body, after)| {
        let arguments = serde_json::from_str(body).ok().or_else(|| parameters(body, tool))?;
        Some((TextPiece::Call { calls: vec![(tool.name.clone(), arguments)], tagged: true }, after))
    });
    Some(read.unwrap_or((TextPiece::Broken, "")))
}

fn parameters(mut body: &str, tool: &ToolSpec) -> Option<Value> {
    let mut arguments = Map::new();
    while !body.trim_start().is_empty() {
        let (key, rest) = body.trim_start().strip_prefix("<parameter=")?.split_once('>')?;
        let (raw, after) = rest.split_once("</parameter>")?;
        // The format puts a value on lines of its own, and only the schema tells 1 from "1".
        let raw = raw.strip_prefix('\n').unwrap_or(raw);
        let raw = raw.strip_suffix('\n').unwrap_or(raw);
        let is_text =
            tool.parameters.pointer(&format!("/properties/{key}/type")).is_some_and(|kind| {
                kind == "string"
                    || kind.as_array().is_some_and(|kinds| kinds.contains(&"string".into()))
            });
        let typed = if is_text { None } else { serde_json::from_str(raw).ok() };
        arguments.insert(key.to_owned(), typed.unwrap_or_else(|| raw.into()));
        body = after;
    }
    Some(arguments.into())
}

fn leading_json(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, text.get(values.byte_offset()..)?))
}

fn first_words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |c: char| !c.is_alphanumeric() && c != '_' && c != '-';
    text::head(text, 200).split(is_gap).filter(|word| !word.is_empty())
}

fn offered<'a>(name: &str, tools: &'a [ToolSpec]) -> Option<&'a ToolSpec> {
    tools.iter().find(|tool| tool.name == name)
}
