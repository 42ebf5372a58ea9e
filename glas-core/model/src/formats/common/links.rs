//! Finds images and files that a request gives by URL.

use crate::wire::{ErrorResponse, RawObject, raw_json};

/// The fields that lead from a request to its content.
const CONTENT_FIELDS: &[&str] = &["messages", "input", "system", "content", "output", "file"];
/// The fields that hold an address, as a string or in their own `url`.
const SOURCE_FIELDS: &[&str] =
    &["source", "image_url", "video_url", "audio_url", "file_url", "file_data"];
/// Each level parses what it holds once more, so deep nesting would be slow. The deepest real
/// content, an image in a document in a result, has six levels.
const MAX_LEVELS: usize = 8;

pub(crate) fn has_link(request: &RawObject<'_>) -> Result<bool, ErrorResponse> {
    has_link_within(request, 0)
}

fn has_link_within(object: &RawObject<'_>, level: usize) -> Result<bool, ErrorResponse> {
    if level > MAX_LEVELS {
        let cause = format!("the request's content nests over the limit of {MAX_LEVELS} levels");
        return Err(ErrorResponse::new(400, cause));
    }
    for name in CONTENT_FIELDS.iter().chain(SOURCE_FIELDS) {
        // Below the top, `input` is a call's arguments, which are only text to the provider.
        let Some(value) = object.get(name).filter(|_| level == 0 || *name != "input") else {
            continue;
        };
        let is_source = SOURCE_FIELDS.contains(name);
        // A `source` that is a string only labels a search result.
        if is_source && *name != "source" && is_address(&object.text(name)) {
            return Ok(true);
        }
        let members = if value.starts_with('[') { raw_json::elements(value)? } else { vec![value] };
        for member in members.into_iter().filter(|member| member.starts_with('{')) {
            let member = RawObject::parse(member)?;
            if (is_source && is_address(&member.text("url")))
                || has_link_within(&member, level + 1)?
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn is_address(text: &str) -> bool {
    !text.starts_with("data:") && text.contains(':')
}
