//! What a search by words means, in every list.

/// Whether each word of `query` starts the id or is in one of the texts, whatever its case.
pub(super) fn finds<'a>(query: &str, id: &str, texts: impl IntoIterator<Item = &'a str>) -> bool {
    let texts: Vec<String> = texts.into_iter().map(str::to_lowercase).collect();
    let query = query.to_lowercase();
    let mut words = query.split_whitespace();
    words.all(|word| id.starts_with(word) || texts.iter().any(|text| text.contains(word)))
}
