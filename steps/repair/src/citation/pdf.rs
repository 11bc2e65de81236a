//! The text of a PDF.

use lopdf::{Document, LoadOptions};

/// The most that one compressed stream may hold, and that all of the text may.
const MAX_BYTES: usize = 32 << 20;

/// Gives why there is none, if it is damaged, locked or only pictures.
pub(crate) fn pdf_text(bytes: &[u8]) -> Result<String, String> {
    let options = LoadOptions { max_decompressed_size: Some(MAX_BYTES), ..LoadOptions::default() };
    let document = Document::load_mem_with_options(bytes, options)
        .map_err(|cause| format!("the PDF cannot be read: {cause}"))?;
    let mut text = String::new();
    for page in document.get_pages().into_keys() {
        for chunk in document.extract_text_chunks_with_limit(&[page], MAX_BYTES) {
            text += chunk.as_deref().unwrap_or("\n[… text that cannot be read …]\n");
        }
        if text.len() > MAX_BYTES {
            return Err("the PDF has over 32 MiB of text".into());
        }
    }
    let has_text =
        text.lines().any(|line| !line.starts_with("[…") && line.contains(char::is_alphanumeric));
    has_text
        .then_some(text)
        .ok_or_else(|| "the PDF has no text that can be read; it may be a scan, or locked".into())
}
