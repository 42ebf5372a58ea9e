//! A pack that has a line of text under the id of each withheld blob.
//!
//! Git does not check a blob against its id when it reads one, so commits keep their ids and
//! every command that shows history works. No git command writes such a pack.

use std::collections::BTreeSet;
use std::io::Write as _;
use std::path::Path;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use glas_core::{Code, Error, Result};

use super::object::ObjectFormat;

/// It is a comment in the files that git itself reads, such as `.gitattributes`.
const TEXT: &str = "# glas-harness: a rule withholds the content of blob ";
/// What a pack's index of version 2 starts with.
pub(super) const INDEX_HEADER: &[u8] = b"\xfftOc\0\0\0\x02";
/// An entry's first byte says that it is a blob, and that more of its size follows.
const BLOB_AND_MORE: u8 = 0b1011_0000;

/// The id makes two versions differ, so that a merge of them is a conflict.
pub(super) fn text(id: &str) -> String {
    format!("{TEXT}{id}\n")
}

pub(crate) fn is_one(content: &[u8]) -> bool {
    content.starts_with(TEXT.as_bytes())
}

/// Writes the pack and its index. `path` has no ending.
pub(super) fn write(path: &Path, ids: &BTreeSet<String>, format: ObjectFormat) -> Result<()> {
    let number = |number: usize| match i32::try_from(number) {
        Ok(number) => Ok(number.to_be_bytes()),
        Err(_) => Err(Error::new(Code::LIMIT_EXCEEDED, "too many versions of files are withheld")
            .hint("make the rules that deny reading name fewer files")),
    };
    let mut pack = [*b"PACK", number(2)?, number(ids.len())?].concat();
    let (mut names, mut checks, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
    for id in ids {
        let text = text(id);
        let size = u8::try_from(text.len()).unwrap_or(u8::MAX);
        let mut entry =
            ZlibEncoder::new(vec![BLOB_AND_MORE | size & 0xf, size >> 4], Compression::fast());
        entry.write_all(text.as_bytes())?;
        let (entry, mut check) = (entry.finish()?, Crc::new());
        check.update(&entry);
        names.push(hex::decode(id).unwrap_or_default());
        checks.extend(check.sum().to_be_bytes());
        offsets.extend(number(pack.len())?);
        pack.extend(entry);
    }
    let mut index = INDEX_HEADER.to_vec();
    for byte in 0..=u8::MAX {
        index.extend(number(names.partition_point(|name| name.first() <= Some(&byte)))?);
    }
    let checksum = |bytes: &[u8]| {
        let mut hasher = format.hasher();
        hasher.update(bytes);
        hasher.finish()
    };
    let trailer = checksum(&pack);
    pack.extend(&trailer);
    index.extend([names.concat(), checks, offsets, trailer].concat());
    index.extend(checksum(&index));
    for (ending, bytes) in [("pack", pack), ("idx", index)] {
        // The old file may be shared with another session.
        let partial = path.with_extension("partial");
        fs_err::write(&partial, bytes)?;
        fs_err::rename(partial, path.with_extension(ending))?;
    }
    Ok(())
}
