//! How mendloop knows its own words on a hosted forge.

use serde::{Deserialize, Serialize};

use crate::forge::Pull;
use crate::forge::text::STAMP;

/// The first line of what mendloop writes on a hosted forge. Readers do not see it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) marker: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pull: Option<Pull>,
}

impl Stamp {
    pub(super) fn put_on(&self, body: &str) -> String {
        let mut json = serde_json::json!(self).to_string();
        for sign in ['<', '>', '@', '#', '!'] {
            json = json.replace(sign, &format!("\\u{:04x}", u32::from(sign)));
        }
        format!("{STAMP}{json} -->\n\n{body}")
    }

    /// Splits the stamp off. Only the first line counts, where no log or model can write.
    pub(super) fn take_off(text: &str) -> (Option<Self>, &str) {
        let split = text.trim_start().strip_prefix(STAMP).and_then(|rest| {
            let (json, body) = rest.split_once(" -->")?;
            Some((Some(serde_json::from_str(json).ok()?), body.trim_start()))
        });
        split.unwrap_or((None, text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::text::body;

    #[test]
    fn a_stamp_survives_any_marker_and_counts_only_on_the_first_line() {
        let stamp = Stamp { marker: "a --> <!-- @b fixes #1\n\"".into(), pull: None };
        let text = stamp.put_on("words");
        assert_eq!(text.matches(['@', '#', '>']).count(), 1);
        assert_eq!(Stamp::take_off(&text.replace('\n', "\r\n")), (Some(stamp), "words"));
        assert_eq!(Stamp::take_off(&format!("log:\n{text}")).0, None);
        assert_eq!(Stamp::take_off(&body(&text)).0, None);
    }
}
