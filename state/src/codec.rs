//! The one place that encodes. Every value starts with the version of the format that wrote it.
//!
//! Most values are bincode, which is positional: such a type may gain enum variants at its end, and
//! nothing else. Records that grow are JSON, and gain a field with `#[serde(default)]`.
//! [`crate::migrate`] says what else a change needs.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::StoreError;

pub(crate) const FORMAT: u8 = 2;
/// Follows the version in a JSON value. bincode that starts with it, as a hash may, has it twice.
const NAMED: u8 = 0xff;

/// Without a limit, a damaged length makes bincode abort the process.
pub(crate) const MAX_BYTES: usize = 256 << 20;

/// An encoded value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row(pub(crate) Vec<u8>);

impl Row {
    /// Reads the value.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        decode(&self.0)
    }

    /// The value as it is stored, with its format version.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn hash(&self) -> [u8; 32] {
        blake3::hash(&self.0).into()
    }
}

fn config() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<MAX_BYTES>()
}

pub(crate) fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>, StoreError> {
    let mut bytes = vec![FORMAT];
    bincode::serde::encode_into_std_write(value, &mut bytes, config())
        .map_err(|cause| StoreError::Damaged(cause.to_string()))?;
    if bytes.get(1) == Some(&NAMED) {
        bytes.insert(1, NAMED);
    }
    within_limit(bytes)
}

/// With the names of its fields. It must be a struct.
pub(crate) fn encode_named<T: Serialize>(value: &T) -> Result<Vec<u8>, StoreError> {
    let mut bytes = vec![FORMAT, NAMED];
    serde_json::to_writer(&mut bytes, value)
        .map_err(|cause| StoreError::Damaged(cause.to_string()))?;
    within_limit(bytes)
}

fn within_limit(bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
    // bincode applies its limit only when decoding, and counts integers at their full width.
    let limit = MAX_BYTES / 2;
    if bytes.len() > limit {
        Err(StoreError::TooLarge { size: bytes.len(), limit })
    } else {
        Ok(bytes)
    }
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    let body = match bytes {
        [2..=FORMAT, NAMED, NAMED, ..] => &bytes[2..],
        [2..=FORMAT, NAMED, text @ ..] => {
            return serde_json::from_slice(text)
                .map_err(|cause| StoreError::Damaged(cause.to_string()));
        }
        [1..=FORMAT, body @ ..] => body,
        [found, ..] if *found > FORMAT => {
            return Err(StoreError::Newer { found: *found, known: FORMAT });
        }
        _ => return Err(StoreError::Damaged("it has no format version".into())),
    };
    match bincode::serde::decode_from_slice(body, config()) {
        Ok((value, used)) if used == body.len() => Ok(value),
        Ok(_) => Err(StoreError::Damaged("it has bytes left over".into())),
        Err(cause) => Err(StoreError::Damaged(cause.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, Json, StepEvent};
    use serde_json::json;

    #[test]
    fn an_event_keeps_its_bytes() {
        let output = Json(json!({"a": [1.5, null]}));
        let event = Event::Step(3, StepEvent::Succeeded { output });
        let golden = b"\x01\x01\x03\x07\x10{\"a\":[1.5,null]}";
        assert_eq!(encode(&event).unwrap()[1..], golden[1..]);
        assert_eq!(decode::<Event>(golden).unwrap(), event);
    }

    #[test]
    fn a_named_record_can_gain_a_field() {
        #[derive(Debug, PartialEq, Deserialize)]
        struct Grown {
            by: String,
            #[serde(default)]
            added: Vec<u8>,
        }
        let stored = encode_named(&json!({"by": "ada"})).unwrap();
        assert_eq!(
            decode::<Grown>(&stored).unwrap(),
            Grown { by: "ada".into(), added: Vec::new() }
        );
    }

    #[test]
    fn no_first_bytes_make_bincode_pass_for_json() {
        for start in (0..=u16::MAX).map(u16::to_be_bytes) {
            assert_eq!(decode::<[u8; 2]>(&encode(&start).unwrap()).unwrap(), start);
            assert_eq!(decode::<[u8; 2]>(&[1, start[0], start[1]]).unwrap(), start);
        }
    }

    #[test]
    fn a_damaged_length_is_an_error_and_not_an_abort() {
        let bytes = [&[FORMAT, 253][..], &(u64::MAX / 4).to_le_bytes()].concat();
        assert!(matches!(decode::<String>(&bytes), Err(StoreError::Damaged(_))));
    }

    #[test]
    fn no_damage_to_an_entry_makes_decoding_panic() {
        let events = vec![
            Event::Step(
                3,
                StepEvent::Failed { error: "é".into(), output: Json(json!({"a": [1]})) },
            ),
            Event::Retried { from: vec![1, 300], note: None },
        ];
        let entry = crate::Entry { at: crate::Timestamp::from_millis(1 << 40), events };
        let sound = encode(&entry).unwrap();
        for position in 0..sound.len() {
            assert!(decode::<crate::Entry>(&sound[..position]).is_err());
            for byte in (0..=255).filter(|byte| *byte != sound[position]) {
                let damaged = [&sound[..position], &[byte], &sound[position + 1..]].concat();
                let is_older_format = position == 0 && byte < FORMAT;
                assert!(is_older_format || decode(&damaged).ok().as_ref() != Some(&entry));
            }
        }
    }

    #[test]
    fn trailing_bytes_and_newer_formats_are_refused() {
        assert!(matches!(decode::<u8>(&[FORMAT, 1, 2]), Err(StoreError::Damaged(_))));
        assert!(matches!(decode::<u8>(&[FORMAT + 1, 1]), Err(StoreError::Newer { .. })));
    }
}
