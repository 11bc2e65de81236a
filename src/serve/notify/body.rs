//! A message in each service's own form. Text from logs and models can neither leave its code block, nor mention
//! or link to anyone.

use reqwest::Url;
use serde_json::{Value, json};

use crate::app::outbox::Message;
use crate::config::Format;

/// With the detail's own limit, this keeps a message within Discord's 2,000 characters.
const LINE_CHARS: usize = 120;

pub(super) fn usual_format(url: &Url) -> Format {
    let host = format!(".{}", url.host_str().unwrap_or_default());
    let is_at = |sites: &[&str]| sites.iter().any(|site| host.ends_with(site));
    if is_at(&[".discord.com", ".discordapp.com"]) && !url.path().ends_with("/slack") {
        Format::Discord
    } else if is_at(&[".logic.azure.com", ".powerplatform.com", ".webhook.office.com"]) {
        Format::Teams
    } else {
        Format::Slack
    }
}

pub(super) fn of(message: &Message, format: Format, console: Option<String>) -> Value {
    let Message {
        event,
        workflow,
        run,
        step,
        waiting_for,
        outcome,
        subject,
        headline,
        detail,
        next,
        at,
        ..
    } = message;
    let page = run.as_ref().map_or("workflows".into(), |run| format!("runs/{run}"));
    let url = console.map(|console| format!("{console}/#/{page}"));
    let open = url.as_ref().map(|url| format!("Open {url} or run ")).unwrap_or_default();
    let marked = |inert: fn(&str) -> String| {
        let line = |text: &str| inert(&format!("{text:.LINE_CHARS$}"));
        let block = if detail.is_empty() {
            String::new()
        } else {
            format!("```\n{}\n```\n", inert(detail))
        };
        format!("`{}` {}.\n{block}{open}`{}`", line(workflow), line(headline), line(next))
    };
    let mut body = match format {
        Format::Slack => {
            let text = marked(|text| {
                text.replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;")
                    .replace('`', "'")
            });
            json!({"text": text, "unfurl_links": false})
        }
        // The flag turns previews of links off.
        Format::Discord => {
            json!({"content": marked(|text| text.replace('`', "'")), "allowed_mentions": {"parse": []}, "flags": 4})
        }
        Format::Teams => card(message, url.as_deref()),
        Format::Json => {
            json!({"text": format!("{workflow} {headline}."), "detail": detail, "next": next})
        }
    };
    body["mendloop"] = json!({
        "event": event, "at": at, "run": run, "workflow": workflow, "step": step, "waiting_for": waiting_for,
        "outcome": outcome, "subject": subject, "url": url,
    });
    body
}

/// An Adaptive Card. A `TextRun`, unlike a `TextBlock`, is never read as Markdown.
fn card(message: &Message, url: Option<&str>) -> Value {
    let parts = [
        (format!("{} {}.", message.workflow, message.headline), "weight", "Bolder"),
        (message.detail.clone(), "fontType", "Monospace"),
        (message.next.clone(), "fontType", "Monospace"),
    ];
    let blocks = parts.into_iter().filter(|(text, ..)| !text.is_empty()).map(|(text, style, value)| {
        json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, style: value}]})
    });
    let actions = url.map(|url| json!({"type": "Action.OpenUrl", "title": "Open", "url": url}));
    let content = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
        "body": Vec::from_iter(blocks), "actions": Vec::from_iter(actions),
    });
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": content}]})
}
