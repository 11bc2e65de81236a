//! The severity of a record, in the spellings of the common loggers.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Fatal,
}

impl Level {
    pub(crate) fn is_failure(self) -> bool {
        self >= Self::Error
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
            Self::Fatal => "fatal",
        }
    }

    #[rustfmt::skip]
    pub(crate) fn from_word(word: &[u8]) -> Option<Self> {
        let mut lower = [0; 13];
        lower.get_mut(..word.len())?.copy_from_slice(word);
        lower.make_ascii_lowercase();
        Some(match &lower[..word.len()] {
            b"trace" | b"debug" | b"dbg" | b"dbug" | b"debu" | b"trc" | b"trce" | b"vrb" | b"verbose"
            | b"silly" | b"fine" | b"finer" | b"finest" => Self::Debug,
            b"info" | b"inf" | b"information" | b"informational" | b"notice" | b"success"
            | b"log" => Self::Info,
            b"warn" | b"warning" | b"wrn" => Self::Warning,
            b"error" | b"err" | b"erro" | b"eror" | b"severe" | b"fail" => Self::Error,
            b"fatal" | b"fata" | b"ftl" | b"critical" | b"crit" | b"panic" | b"dpanic" | b"alert"
            | b"emerg" | b"emergency" => Self::Fatal,
            _ => return None,
        })
    }

    /// As glog, Android, Tornado and MongoDB print it.
    pub(crate) fn from_letter(letter: u8) -> Option<Self> {
        Some(match letter {
            b'V' | b'D' => Self::Debug,
            b'I' => Self::Info,
            b'W' => Self::Warning,
            b'E' => Self::Error,
            b'F' | b'C' => Self::Fatal,
            _ => return None,
        })
    }

    /// The level that a field gives. Each logger has its own scale of numbers, known by the key.
    pub(crate) fn from_field(key: &str, text: &str) -> Option<Self> {
        if !is_key(key) {
            return None;
        }
        let Ok(number) = text.parse::<u32>() else {
            // slog prints levels between its own as `ERROR+4`.
            let word = text.split(['+', '-']).next()?;
            let exception = word.eq_ignore_ascii_case("exception");
            return Self::from_word(word.as_bytes()).or(exception.then_some(Self::Error));
        };
        let [info, warning, error, fatal] = match (key, number) {
            ("levelno" | "level_number", _) => [20, 30, 40, 50],
            ("severityNumber" | "SeverityNumber" | "severity_number", _) => [9, 13, 17, 21],
            ("severityLevel" | "SeverityLevel", _) => [1, 2, 3, 4],
            // syslog counts downwards.
            (_, 0..=2) => return Some(Self::Fatal),
            (_, 3) => return Some(Self::Error),
            (_, 4) => return Some(Self::Warning),
            (_, 5..=6) => return Some(Self::Info),
            (_, 100..) => [200, 300, 400, 500],
            _ => [30, 40, 50, 60],
        };
        let scale = [
            (fatal, Self::Fatal),
            (error, Self::Error),
            (warning, Self::Warning),
            (info, Self::Info),
        ];
        let reached = scale.into_iter().find(|(least, _)| number >= *least);
        Some(reached.map_or(Self::Debug, |(_, level)| level))
    }

    pub(crate) fn from_json(key: &str, value: &Value) -> Option<Self> {
        match value {
            Value::String(text) if key == "s" && text.len() == 1 => {
                Self::from_letter(text.as_bytes()[0])
            }
            Value::String(text) => Self::from_field(key, text),
            Value::Number(number) if is_key(key) => Self::from_field(key, &number.to_string()),
            Value::Object(log) if key == "log" => Self::from_json("level", log.get("level")?),
            Value::Object(level) if key == "level" => Self::from_json(key, level.get("name")?),
            _ => None,
        }
    }
}

#[rustfmt::skip]
pub(super) fn is_key(key: &str) -> bool {
    matches!(
        key,
        "level" | "Level" | "LEVEL" | "lvl" | "levelname" | "level_name" | "levelno" | "level_number"
            | "severity" | "log.level" | "loglevel" | "logLevel" | "LogLevel" | "log_level" | "@l"
            | "@level" | "severityText" | "SeverityText" | "severity_text" | "severityNumber"
            | "SeverityNumber" | "severity_number" | "error_severity" | "severityLevel"
            | "SeverityLevel"
    )
}
