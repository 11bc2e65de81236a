// Colour codes take no columns.
fn main() {
    let text = "\u{1b}[31mred\u{1b}[0m and \u{1b}[32mgreen\u{1b}[0m";
    assert_eq!(textwrap::fill(text, 15), text);
}
