//! Paths in JSON, whose strings must be UTF-8 although a path need not be.
//!
//! A path that is UTF-8 is a string. Any other is a list of its pieces of text and the bytes between them, as in
//! `["/scratch/caf", 233]`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Byte(u8),
    Pieces(Vec<Spelling>),
}

impl Spelling {
    fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into(),
            Self::Byte(byte) => vec![byte],
            Self::Pieces(pieces) => pieces.into_iter().flat_map(Self::into_bytes).collect(),
        }
    }
}

pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    // The binary format of messages holds any bytes, and cannot tell a string from a list.
    if !serializer.is_human_readable() {
        return path.as_os_str().serialize(serializer);
    }
    if let Some(text) = path.to_str() {
        return serializer.serialize_str(text);
    }
    serializer.collect_seq(path.as_os_str().as_bytes().utf8_chunks().flat_map(|chunk| {
        let text = (!chunk.valid().is_empty()).then(|| Spelling::Text(chunk.valid().into()));
        text.into_iter().chain(chunk.invalid().iter().copied().map(Spelling::Byte))
    }))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    if !deserializer.is_human_readable() {
        return OsString::deserialize(deserializer).map(PathBuf::from);
    }
    Spelling::deserialize(deserializer).map(|spelling| OsString::from_vec(spelling.into_bytes()).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;

    #[test]
    fn any_path_survives_a_manifest_and_a_message_and_utf8_stays_a_string() {
        for (bytes, json) in [
            ("/scratch/café".as_bytes(), r#"{"node-local":"/scratch/café"}"#),
            (b"/caf\xe9\xff/x", r#"{"node-local":["/caf",233,255,"/x"]}"#),
        ] {
            let store = Store::NodeLocal(OsString::from_vec(bytes.into()).into());
            assert_eq!(serde_json::to_string(&store).unwrap(), json);
            assert_eq!(serde_json::from_str::<Store>(json).unwrap(), store);
            assert_eq!(postcard::from_bytes::<Store>(&postcard::to_stdvec(&store).unwrap()).unwrap(), store);
        }
    }
}
