//! From the result of a call to what the model is told.

use glas_core::image::Image;
use glas_core::tool::ToolOutput;
use serde_json::Value;

const MAX_IMAGES: usize = 8;

pub(crate) fn output(result: &Value) -> ToolOutput {
    let blocks = result.get("content").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let mut output = ToolOutput::default();
    let mut texts: Vec<_> =
        blocks.iter().map(|block| describe(block, &mut output.images)).collect();
    if let Some(structured) = result.get("structuredContent").filter(|value| !value.is_null()) {
        // Servers should repeat structured content as text, and the model needs it only once.
        let repeats = |text: &String| {
            serde_json::from_str::<Value>(text).is_ok_and(|value| value == *structured)
        };
        let wraps = |text: &String| {
            structured.as_object().is_some_and(|fields| {
                fields.len() == 1 && fields.values().all(|value| value == text)
            })
        };
        if !texts.iter().any(|text| repeats(text) || wraps(text)) {
            texts.push(structured.to_string());
        }
    }
    output.is_error = result.get("isError").is_some_and(|flag| flag == true);
    output.text = texts.join("\n");
    if output.text.trim().is_empty() {
        let outcome = if output.is_error { "Failed" } else { "Done" };
        output.text = format!("[{outcome}, with no output.]");
    }
    output
}

/// A block as text. A picture goes to `images`, and leaves a mark in its place.
fn describe(block: &Value, images: &mut Vec<Image>) -> String {
    let at = |pointer| block.pointer(pointer).and_then(Value::as_str);
    let field = |pointer| at(pointer).unwrap_or_default();
    match field("/type") {
        "text" => field("/text").into(),
        "image" => attach(field("/data"), images),
        "resource" => {
            let body = match at("/resource/text") {
                Some(text) => text.into(),
                None if field("/resource/mimeType").starts_with("image/") => {
                    attach(field("/resource/blob"), images)
                }
                None => "[Its content is binary, and was left out.]".into(),
            };
            format!("[Resource {}]\n{body}", field("/resource/uri"))
        }
        "resource_link" => {
            let about = at("/description").unwrap_or(field("/name"));
            format!("[Link to the resource {}] {about}", field("/uri"))
        }
        kind => format!("[Content of the type `{kind}` was left out.]"),
    }
}

fn attach(data: &str, images: &mut Vec<Image>) -> String {
    if images.len() == MAX_IMAGES {
        return format!("[An image was left out: a result holds at most {MAX_IMAGES}.]");
    }
    match Image::from_base64(data) {
        Ok(image) => {
            images.push(image);
            format!("[Image {}]", images.len())
        }
        Err(error) => format!("[An image was left out: {}.]", error.message),
    }
}
