//! Traces whose frames start with `at`: the JVM's, Node's and .NET's. Causes follow their effects.

use super::{
    Frame, Thrown, Trace, contains_any, marked, starts_with_any, thrown, without_position,
};

const CAUSES: &[&str] = &["Caused by: ", "caused by: ", "[cause]: ", "cause: ", "---> "];
const PROPERTIES: &[&str] = &["code", "status", "statusCode"];
#[rustfmt::skip]
const LIBRARY_PACKAGES: &[&str] = &[
    "java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.",
    "clojure.", "groovy.", "android.", "androidx.", "com.android.", "akka.", "reactor.", "okhttp3.",
    "okio.", "feign.", "retrofit2.", "org.springframework.", "org.apache.", "org.eclipse.",
    "org.hibernate.", "org.junit.", "org.jboss.", "org.glassfish.", "org.postgresql.", "org.slf4j.",
    "org.codehaus.", "org.testng.",
    "ch.qos.", "io.netty.", "io.grpc.", "io.undertow.", "io.vertx.", "io.quarkus.",
    "io.micronaut.", "io.micrometer.", "io.opentelemetry.", "io.reactivex.", "io.ktor.",
    "com.google.", "com.fasterxml.", "com.zaxxer.", "com.mysql.", "com.mongodb.", "com.amazonaws.",
    "software.amazon.", "System.", "Microsoft.", "Newtonsoft.", "Npgsql.", "Interop.", "lambda_method",
];
const GENERATED: &[&str] = &["$$", "$Proxy", "GeneratedMethodAccessor"];

pub(super) fn parse(text: &str) -> Option<Trace<'_>> {
    let mut chain = vec![Thrown::default()];
    let mut properties = Vec::new();
    let mut preamble = Vec::new();
    let mut seen_frame = false;
    let mut suppressed_at = None;
    for line in text.lines().filter(|line| !line.is_empty()) {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        if suppressed_at.is_some_and(|depth| indent >= depth) {
            continue;
        }
        suppressed_at = (indent > 0 && content.starts_with("Suppressed: ")).then_some(indent);
        if let Some(frame) = marked(content, frame) {
            seen_frame = true;
            chain.last_mut()?.frames.push(frame);
        } else if let Some(cause) = CAUSES.iter().find_map(|mark| content.strip_prefix(mark)) {
            chain.push(thrown::known(cause));
        } else if (seen_frame || indent > 0) && is_property(content) {
            properties.push(content);
        } else if !seen_frame && chain.len() == 1 && !content.is_empty() {
            preamble.push(content);
        }
    }
    // Node prints the source line and a caret above an uncaught error.
    let caret = (preamble.iter()).position(|line| line.bytes().all(|byte| byte == b'^'));
    let crashed = caret.is_some() && text.contains("\nNode.js v");
    if !seen_frame && !crashed {
        return None;
    }
    let preamble = &preamble[caret.filter(|&at| at <= 3).map_or(0, |at| at + 1)..];
    if let Some(outermost) = outermost(preamble, crashed) {
        chain[0].kind = outermost.kind;
        chain[0].message = outermost.message;
    }
    // .NET's older runtimes print the whole chain on one line.
    if let Some((_, inner)) = chain[0].message.rsplit_once(" ---> ") {
        chain.insert(1, thrown::known(inner));
    }
    chain.reverse();
    Some(Trace { chain, properties })
}

/// `status: 503` or `"status": 503`.
fn is_property(line: &str) -> bool {
    line.split_once(':').is_some_and(|(name, _)| PROPERTIES.contains(&name.trim_matches('"')))
}

fn outermost<'a>(preamble: &[&'a str], crashed: bool) -> Option<Thrown<'a>> {
    let lines = || preamble.iter().rev();
    let in_thread = |line: &&'a str| {
        let (_, rest) = line.split_once("Exception in thread \"")?;
        Some(thrown::known(rest.split_once("\" ")?.1))
    };
    (lines().find_map(in_thread))
        .or_else(|| lines().find_map(|line| thrown::at_start(line)))
        .or_else(|| lines().find_map(|line| thrown::within(line)))
        .or_else(|| match preamble {
            [first, ..] if crashed => Some(thrown::known(first)),
            [.., last] => Some(thrown::known(last))
                .filter(|thrown| thrown.kind.starts_with(char::is_alphabetic)),
            [] => None,
        })
}

fn frame(line: &str) -> Option<Frame<'_>> {
    let call = line.strip_prefix("at ")?.trim_end_matches([' ', '{', ',']);
    let call = call.strip_prefix("async ").unwrap_or(call);
    // A name may hold brackets of its own, as Go's `(*Cart).Total` does.
    let named = call.find(" (").filter(|_| call.ends_with(')'));
    match named.map(|at| (&call[..=at], &call[at + 2..])).or_else(|| call.split_once('(')) {
        Some((function, place)) if function.ends_with(' ') => {
            let function = function.split(" [as ").next()?.trim_end();
            Some(script(function, place.strip_suffix(')')?))
        }
        Some((method, _)) if !method.contains(' ') => {
            // `java.base/java.util.List.get` starts with its module or class loader.
            let generated = contains_any(method, GENERATED);
            let function = method.rsplit('/').next()?;
            Some(Frame {
                file: "",
                function,
                library: generated || starts_with_any(function, LIBRARY_PACKAGES),
            })
        }
        None if without_position(call) != call && call.contains(['/', '\\', '.', '[', '_']) => {
            Some(script("", call))
        }
        _ => None,
    }
}

fn script<'a>(function: &'a str, place: &'a str) -> Frame<'a> {
    let file = without_position(place);
    Frame {
        file,
        function,
        library: file == place
            || starts_with_any(file, &["node:", "internal/", "ext:", "bun:"])
            || contains_any(file, &["node_modules", "/vendor/"]),
    }
}
