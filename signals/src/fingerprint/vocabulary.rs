//! The words that say what their neighbour is. Every function takes a lower-case word.

/// What follows is an error's number.
#[rustfmt::skip]
pub(super) fn names_a_code(word: &[u8]) -> bool {
    matches!(
        word,
        b"status" | b"code" | b"errno" | b"error" | b"err" | b"http" | b"https" | b"statuscode"
            | b"status_code" | b"http_status" | b"httpstatus" | b"error_code" | b"errorcode"
            | b"exit" | b"exit_code" | b"exitcode" | b"signal" | b"sqlstate" | b"winerror" | b"rc"
            | b"returncode" | b"http.status_code" | b"response_code" | b"hresult"
    ) || word.ends_with(b"_status") || word.ends_with(b".status")
}

/// What follows may be an HTTP status, or a count.
#[rustfmt::skip]
pub(super) fn may_precede_a_status(word: &[u8]) -> bool {
    matches!(
        word,
        b"returned" | b"returning" | b"responded" | b"response" | b"replied" | b"answered" | b"got"
            | b"received" | b"with" | b"failed" | b"upstream" | b"gave" | b"rejected" | b"said"
            | b"a" | b"unexpected" | b"httperror" | b"was" | b"returns" | b"responds" | b"sent"
            | b"gateway" | b"api" | b"provider" | b"backend"
    )
}

/// The first word of an HTTP status's phrase.
#[rustfmt::skip]
pub(super) fn follows_a_status(status: &str, word: &[u8]) -> bool {
    matches!(
        (status, word),
        (_, b"client" | b"server" | b"error" | b"response" | b"status")
            | ("400" | "502", b"bad") | ("401", b"unauthorized") | ("402", b"payment")
            | ("403", b"forbidden") | ("404" | "406" | "501", b"not") | ("405", b"method")
            | ("408" | "413", b"request") | ("409", b"conflict") | ("410", b"gone")
            | ("412", b"precondition") | ("413", b"payload") | ("415", b"unsupported")
            | ("422", b"unprocessable") | ("429", b"too") | ("500", b"internal")
            | ("503", b"service") | ("504", b"gateway")
    )
}

pub(super) fn is_error_status(text: &str) -> bool {
    text.len() == 3 && matches!(text.parse(), Ok(400..=431 | 451 | 499..=511 | 520..=530))
}

#[rustfmt::skip]
pub(super) fn is_http_method(text: &str) -> bool {
    matches!(text, "GET" | "POST" | "PUT" | "PATCH" | "DELETE" | "HEAD")
}

/// It belongs to the number before it.
#[rustfmt::skip]
pub(super) fn is_unit(word: &[u8]) -> bool {
    matches!(
        word,
        b"b" | b"kb" | b"mb" | b"gb" | b"tb" | b"kib" | b"mib" | b"gib" | b"tib" | b"byte" | b"bytes"
            | b"ns" | b"us" | b"ms" | b"s" | b"sec" | b"secs" | b"second" | b"seconds" | b"millis"
            | b"milliseconds" | b"min" | b"minute" | b"minutes" | b"hour" | b"hours" | b"day"
            | b"days" | b"am" | b"pm" | b"utc" | b"gmt" | b"est" | b"edt" | b"cst" | b"cdt" | b"pst"
            | b"pdt" | b"cet" | b"cest"
    )
}

#[rustfmt::skip]
pub(super) fn is_day_or_month(text: &str) -> bool {
    matches!(
        text,
        "Mon" | "Tue" | "Wed" | "Thu" | "Fri" | "Sat" | "Sun" | "Jan" | "Feb" | "Mar" | "Apr" | "May"
            | "Jun" | "Jul" | "Aug" | "Sep" | "Oct" | "Nov" | "Dec" | "Monday" | "Tuesday"
            | "Wednesday" | "Thursday" | "Friday" | "Saturday" | "Sunday" | "January" | "February"
            | "March" | "April" | "June" | "July" | "August" | "September" | "October" | "November"
            | "December"
    )
}

/// Names of types and protocols, whose digits are not data.
#[rustfmt::skip]
pub(super) fn is_numbered_name(word: &[u8]) -> bool {
    let digits = word.iter().rev().take_while(|b| b.is_ascii_digit()).count();
    matches!(
        word.split_at(word.len() - digits),
        (b"int" | b"uint" | b"float" | b"i" | b"u" | b"f" | b"utf" | b"utf-", b"8" | b"16" | b"32" | b"64")
            | (b"ipv", b"4" | b"6") | (b"sha", b"1" | b"256" | b"512") | (b"md", b"5")
            | (b"base", b"64") | (b"oauth" | b"ec", b"2") | (b"x", b"509") | (b"s", b"3")
    )
}

/// The ending of a host's or a data file's name.
#[rustfmt::skip]
pub(super) fn ends_a_host_or_file(word: &str) -> bool {
    matches!(
        word,
        "com" | "net" | "org" | "io" | "dev" | "edu" | "gov" | "local" | "internal" | "lan" | "svc"
            | "example" | "test" | "invalid" | "cloud" | "co" | "uk" | "de" | "fr" | "cn" | "jp"
            | "ru" | "br" | "nl" | "au" | "ca" | "eu" | "us" | "txt" | "csv" | "tsv" | "json"
            | "jsonl" | "xml" | "yaml" | "yml" | "pdf" | "png" | "jpg" | "jpeg" | "gif" | "zip"
            | "gz" | "tar" | "tmp" | "dat" | "bin" | "md" | "html" | "xlsx" | "docx" | "parquet"
    )
}

/// What follows is the name of somebody or something in the data.
#[rustfmt::skip]
pub(super) fn names_data(word: &[u8]) -> bool {
    matches!(
        word,
        b"user" | b"username" | b"tenant" | b"customer" | b"account" | b"host" | b"hostname"
            | b"bucket" | b"pod" | b"org" | b"sku" | b"slug"
    )
}

/// It makes the noun after it an object, so that the word after that is a name.
#[rustfmt::skip]
pub(super) fn introduces_data(word: &[u8]) -> bool {
    matches!(word, b"for" | b"by" | b"of" | b"from" | b"as" | b"invalid" | b"unknown" | b"such" | b"illegal")
}

/// It belongs to the user who is named after `for`.
pub(super) fn is_a_credential(word: &[u8]) -> bool {
    matches!(word, b"password" | b"publickey" | b"login")
}

pub(super) fn precedes_a_host(word: &[u8]) -> bool {
    matches!(word, b"to" | b"from" | b"tcp" | b"udp" | b"host" | b"server" | b"upstream")
}

/// It cannot be a name.
#[rustfmt::skip]
pub(super) fn is_grammar(word: &[u8]) -> bool {
    matches!(
        word,
        b"a" | b"the" | b"is" | b"was" | b"has" | b"not" | b"in" | b"on" | b"at" | b"to" | b"of"
            | b"for" | b"from" | b"with" | b"and" | b"or" | b"id" | b"name" | b"input" | b"data"
            | b"account" | b"email" | b"password" | b"profile" | b"token" | b"role" | b"record"
            | b"key" | b"limit" | b"quota" | b"balance" | b"config" | b"policy" | b"lookup" | b"login"
            | b"list" | b"group" | b"type" | b"plan" | b"state" | b"agent" | b"info" | b"request"
            | b"service" | b"table" | b"cache" | b"error" | b"count" | b"number" | b"header"
            | b"does" | b"did" | b"can" | b"could" | b"cannot" | b"may" | b"must" | b"already"
            | b"unknown" | b"invalid" | b"unreachable" | b"down" | b"timeout" | b"settings"
    ) || word.ends_with(b"ion") || (word.len() > 5 && (word.ends_with(b"ed") || word.ends_with(b"ing")))
}

/// What comes before it is the subject of the sentence.
#[rustfmt::skip]
pub(super) fn starts_a_predicate(word: &[u8]) -> bool {
    matches!(
        word,
        b"is" | b"was" | b"has" | b"not" | b"does" | b"cannot" | b"already" | b"exceeded" | b"lacks"
    )
}

/// What is said of a quoted value that the program was given.
pub(super) fn rejects_a_value(text: &str) -> bool {
    [" is not a valid", " is not in ", " is not one of", " does not match"]
        .iter()
        .any(|verdict| text.starts_with(verdict))
}

/// The quoted text after it is a value that the program was given.
#[rustfmt::skip]
pub(super) fn quotes_data(word: &[u8]) -> bool {
    names_data(word)
        || matches!(
            word,
            b"value" | b"input" | b"string" | b"parsing" | b"text" | b"data" | b"got" | b"received"
                | b"float" | b"entry" | b"file" | b"directory" | b"token" | b"character" | b"title"
                | b"email" | b"id" | b"literal" | b"query" | b"integer" | b"product" | b"item"
        )
}

/// The quoted word beside it is a name in the code or the schema.
#[rustfmt::skip]
pub(super) fn quotes_code(word: &[u8]) -> bool {
    matches!(
        word,
        b"attribute" | b"reading" | b"setting" | b"property" | b"name" | b"named" | b"method"
            | b"function" | b"module" | b"package" | b"class" | b"type" | b"object" | b"field"
            | b"column" | b"table" | b"relation" | b"constraint" | b"index" | b"argument"
            | b"parameter" | b"variable" | b"option" | b"key" | b"keyerror" | b"and" | b"of"
            | b"because" | b"invoke" | b"not" | b"codec" | b"header" | b"command" | b"step"
            | b"stage" | b"service" | b"bean" | b"template" | b"missing" | b"required" | b"test"
            | b"identifier" | b"symbol" | b"member" | b"undeclared"
    )
}

/// In `key=value`, the value describes the failure and not the request.
#[rustfmt::skip]
pub(super) fn keeps_its_value(word: &[u8]) -> bool {
    names_a_code(word)
        || matches!(
            word,
            b"msg" | b"message" | b"reason" | b"cause" | b"exception" | b"desc" | b"kind" | b"type"
                | b"error_kind" | b"op" | b"operation" | b"action" | b"stage" | b"step" | b"tool"
                | b"workflow" | b"func" | b"function" | b"state" | b"result" | b"event"
        )
}
