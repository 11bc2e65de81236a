//! Reads a JUnit XML report: a signal for each test case with a `failure` or an `error`.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::{plain, test_report};
use crate::fingerprint::TEST_NAME;
use crate::{Redactor, Signal};

/// What a report holds, up to any break in it.
#[derive(Default)]
pub(super) struct Report {
    /// Each with the offset of its test case.
    pub failures: Vec<(usize, Signal)>,
    /// Whether it is a JUnit report at all.
    pub has_suites: bool,
    /// The offset at which it stops being XML.
    pub broken_at: Option<usize>,
}

pub(super) fn read(xml: &str, redactor: &Redactor) -> Report {
    let mut report = Report::default();
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    if walk(&mut reader, &mut report, redactor).is_none() {
        report.broken_at = Some(xml.len().min(reader.buffer_position() as usize));
    }
    report
}

fn walk(reader: &mut Reader<&[u8]>, report: &mut Report, redactor: &Redactor) -> Option<()> {
    let mut time = None;
    // The suite, or the test case in it. A case that has failed is taken, so that it counts once.
    let mut test = None;
    let mut depth = 0usize;
    loop {
        let offset = reader.buffer_position() as usize;
        let tag = match reader.read_event().ok()? {
            Event::Start(tag) => tag,
            Event::End(_) => {
                depth = depth.saturating_sub(1);
                continue;
            }
            Event::Eof => return (depth == 0).then_some(()),
            _ => continue,
        };
        match tag.name().0 {
            "testsuites" | "testsuite" | "testcase" => {
                report.has_suites = true;
                time = attribute(&tag, "timestamp").or(time);
                test = Some((offset, name(&tag)));
            }
            "failure" | "error" if test.is_some() => {
                let (offset, name) = test.take()?;
                let clean = |text: String| redactor.redact(&plain(&text)).trim().to_owned();
                let text = clean(content(reader)?);
                let message = attribute(&tag, "message").map(clean).unwrap_or_default();
                let kind = attribute(&tag, "type");
                let reason = (message.lines().next().map(str::to_owned))
                    .or_else(|| test_report::telling_line(&text))
                    .or(kind);
                let mut signal = Signal::new(reason.unwrap_or_else(|| "the test failed".into()));
                let detail =
                    if text.contains(&message) { text } else { format!("{message}\n{text}") };
                signal.detail = Some(detail).filter(|detail| !detail.is_empty());
                signal.kind = Some("failure".into());
                signal.time = time.clone().map(Into::into);
                signal.extra.insert(TEST_NAME.into(), name.into());
                report.failures.push((offset, signal));
                continue;
            }
            _ => {}
        }
        depth += 1;
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let raw = tag.try_get_attribute(name).ok()??.value;
    let value = unescape(&raw).map_or_else(|_| raw.to_string(), Into::into);
    Some(value).filter(|value| !value.trim().is_empty())
}

/// With its class, and without its parameters: the cases of one test that fail alike are one failure.
fn name(tag: &BytesStart) -> String {
    let name = attribute(tag, "name").unwrap_or_default();
    let name = name.split('[').next().filter(|name| !name.is_empty()).unwrap_or(&name);
    match attribute(tag, "classname").filter(|class| !name.starts_with(class)) {
        Some(class) => format!("{class}.{name}"),
        None => name.to_owned(),
    }
}

/// All the text in the element that has just started.
fn content(reader: &mut Reader<&[u8]>) -> Option<String> {
    let mut text = String::new();
    let mut depth = 1;
    while depth > 0 {
        match reader.read_event().ok()? {
            Event::Text(piece) => text += &piece.xml10_content(),
            Event::CData(piece) => text += &piece.xml10_content(),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", name.into_inner());
                text += &unescape(&reference).unwrap_or(reference.as_str().into());
            }
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::Eof => return None,
            _ => {}
        }
    }
    Some(text)
}
