//! A provider's error, whatever its shape and wording.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

const TOO_LONG: &[&str] = &[
    "context length",
    "context_length",
    "context window",
    "context_window",
    "context size",
    "context_size",
    "context limit",
    "maximum context",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "input token count",
    "maximum model length",
    "max_model_len",
    "maximum prompt length",
    "model token limit",
    "range of input length",
    "reduce the length of the messages",
    "too many tokens",
    "`inputs` tokens",
];
const BAD_KEY: &[&str] = &[
    "api key not valid",
    "api_key_invalid",
    "valid api key",
    "incorrect api key",
];
const NO_CREDIT: &[&str] = &["insufficient_quota", "credit balance", "billing_error"];
const NO_MODEL: &[&str] = &[
    "model_not_found",
    "invalid model",
    "invalid_model",
    "not a valid model",
];
const IMAGE_WORDS: &[&str] = &[
    "image",
    "images",
    "vision",
    "multimodal",
    "mmproj",
    "download",
    "downloading",
];
const TOO_MANY_IMAGES: &[&str] = &[
    "too many images",
    "number of images",
    "image(s) may be provided",
    "images per",
    "only supports one image",
];
const FILTERED: &[&str] = &[
    "content_filter",
    "content filter",
    "content management policy",
    "content policy",
    "content_policy",
    "content exists risk",
    "data_inspection_failed",
    "prohibited_content",
    "usage polic",
    "policy_violation",
    "bio_policy",
    "cyber_policy",
    "guardrail",
    "flagged",
];
const BAD_OUTPUT: &[&str] = &[
    "tool_use_failed",
    "error parsing tool call",
    "failed to parse tool call",
];

/// What the error types inside a stream would be as statuses.
const TYPE_STATUSES: &[(&str, u16)] = &[
    ("authentication_error", 401),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("request_too_large", 413),
    ("rate_limit", 429),
    ("invalid_request", 400),
    ("invalid_prompt", 400),
    ("badrequest", 400),
    ("policy", 400),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Key,
    Forbidden,
    Billing,
    TooLong,
    /// The request has too many bytes.
    TooLarge,
    /// With the number that the model takes.
    TooManyImages(usize),
    Image,
    Filtered,
    /// The server could not read what its own model wrote.
    BadOutput,
    NotFound,
    Redirect,
    /// Something else in the request.
    Request,
    RateLimit,
    Other,
}

#[derive(Debug)]
pub struct ProviderError {
    /// `None` for an error inside a stream.
    pub http_status: Option<u16>,
    /// The provider's own words, which may echo a secret.
    pub message: String,
    /// How long the provider asked us to wait.
    pub wait: Option<Duration>,
    status: u16,
    /// The message, type, code and parameter, in lower case.
    search_text: String,
    should_retry: Option<bool>,
    images_sent: usize,
    blames_image: bool,
}

impl ProviderError {
    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name| headers.get(name)?.to_str().ok();
        let until = |text| {
            let date = httpdate::parse_http_date(text).ok()?;
            date.duration_since(SystemTime::now()).ok()
        };
        let wait = header("retry-after-ms").and_then(|text| span(text, 0.001));
        let after =
            || header("retry-after").and_then(|text| span(text, 1.0).or_else(|| until(text)));
        let error = Self::in_stream(body);
        Self {
            http_status: Some(status.as_u16()),
            status: status.as_u16(),
            wait: wait.or_else(after).or(error.wait),
            should_retry: header("x-should-retry").and_then(|text| text.parse().ok()),
            ..error
        }
    }

    pub fn in_stream(body: &[u8]) -> Self {
        let body = serde_json::from_slice(body).unwrap_or_else(|_| {
            let text = String::from_utf8_lossy(body);
            let is_page = text.trim_start().starts_with('<');
            Value::from(if is_page { "" } else { &text })
        });
        let body = body.get(0).unwrap_or(&body);
        let error = body.get("error").filter(|error| !error.is_null());
        let error = error.unwrap_or(body);
        let said = [&error["message"], &body["message"], &error["detail"]];
        let mut message = String::new();
        collect_text(
            said.into_iter()
                .find(|said| !said.is_null())
                .unwrap_or(error),
            &mut message,
        );
        // OpenRouter's own message is only "Provider returned error".
        collect_text(&error["metadata"]["raw"], &mut message);
        let mut search_text = String::new();
        collect_text(body, &mut search_text);
        search_text.make_ascii_lowercase();
        let code = error["code"]
            .as_u64()
            .and_then(|code| u16::try_from(code).ok());
        let by_type = TYPE_STATUSES
            .iter()
            .find(|(name, _)| search_text.contains(name));
        let status = code.filter(|code| (400..600).contains(code));
        Self {
            http_status: None,
            message,
            wait: retry_delay(error),
            status: status.or(by_type.map(|(_, status)| *status)).unwrap_or(500),
            search_text,
            should_retry: None,
            images_sent: 0,
            blames_image: false,
        }
    }

    /// Only a request with images can be refused for them. The model's own name, such as
    /// `llama-vision`, blames none.
    pub fn set_images_sent(&mut self, images: usize, model: &str) {
        self.images_sent = images;
        let names_images = |text: &str| {
            let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
            words.any(|word| IMAGE_WORDS.contains(&word))
        };
        let model = model.to_ascii_lowercase();
        self.blames_image = images > 0
            && match names_images(&model) {
                true => names_images(&self.search_text.replace(&model, "")),
                false => names_images(&self.search_text),
            };
    }

    /// Whether the request might pass in another form. A chat template that raises an error gives a
    /// 500, and a lost reasoning item a 404.
    pub fn may_be_adapted_to(&self) -> bool {
        matches!(
            self.cause(),
            Cause::Request | Cause::Other | Cause::NotFound
        )
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        phrases
            .iter()
            .any(|phrase| self.search_text.contains(phrase))
    }

    /// The number that follows `prefix` in the error, such as the 3 of `tools[3]`.
    pub fn number_after(&self, prefix: &str) -> Option<usize> {
        let mut rests = self.search_text.split(prefix).skip(1);
        rests.find_map(|rest| {
            rest.split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        })
    }

    /// The limit that the message names, or else half of what was sent.
    fn image_limit(&self) -> usize {
        let words = self.message.split_whitespace();
        let mut numbers = words.filter_map(|word| {
            word.trim_matches(|c: char| c.is_ascii_punctuation())
                .parse()
                .ok()
        });
        numbers
            .find(|limit| (1..self.images_sent).contains(limit))
            .unwrap_or(self.images_sent / 2)
    }

    pub fn cause(&self) -> Cause {
        match self.status {
            300..400 => Cause::Redirect,
            401 => Cause::Key,
            402 => Cause::Billing,
            _ if self.mentions(BAD_KEY) => Cause::Key,
            _ if self.mentions(NO_CREDIT) => Cause::Billing,
            // One request above the account's tokens a minute: waiting cannot help.
            413 | 429 if self.mentions(&["request too large for"]) => Cause::TooLong,
            429 => Cause::RateLimit,
            _ if self.mentions(TOO_LONG) => Cause::TooLong,
            _ if self.mentions(BAD_OUTPUT) => Cause::BadOutput,
            // An outage's own words may name images by chance.
            502.. => Cause::Other,
            _ if self.images_sent > 1 && self.mentions(TOO_MANY_IMAGES) => {
                Cause::TooManyImages(self.image_limit())
            }
            _ if self.blames_image => Cause::Image,
            403 if self.mentions(&["your account"]) => Cause::Forbidden,
            // A 404 is about the account's own policy, which leaves no route to the model.
            status if status != 404 && self.mentions(FILTERED) => Cause::Filtered,
            413 => Cause::TooLarge,
            // A firewall before the provider refuses a prompt with a page, and no message.
            403 if self.message.trim().is_empty() => Cause::Request,
            403 => Cause::Forbidden,
            404 | 405 => Cause::NotFound,
            _ if self.mentions(NO_MODEL) => Cause::NotFound,
            400 | 415 | 422 => Cause::Request,
            _ => Cause::Other,
        }
    }

    /// Whether another prompt might pass, although the error does not say so.
    pub fn may_be_prompt(&self) -> bool {
        matches!(self.cause(), Cause::Forbidden | Cause::Other)
            && matches!(self.http_status, Some(403 | 406 | 410..=500))
    }

    /// Whether the same request might succeed later.
    pub fn is_transient(&self) -> bool {
        let by_status = matches!(self.status, 408 | 409 | 429 | 500..);
        match self.cause() {
            Cause::Billing
            | Cause::TooLong
            | Cause::TooManyImages(_)
            | Cause::Image
            | Cause::Filtered => false,
            Cause::BadOutput => true,
            _ => self.should_retry.unwrap_or(by_status),
        }
    }
}

fn span(number: &str, unit_seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit_seconds).ok()
}

/// Gemini gives its wait among the error's details, as `"retryDelay": "34s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let mut details = error["details"].as_array()?.iter();
    details.find_map(|detail| span(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0))
}

/// Leaves out `input`, where validators echo the request.
fn collect_text(value: &Value, all: &mut String) {
    match value {
        Value::String(text) => all.extend([text, " "]),
        Value::Array(items) => items.iter().for_each(|item| collect_text(item, all)),
        Value::Object(fields) => (fields.iter().filter(|(name, _)| *name != "input"))
            .for_each(|(_, field)| collect_text(field, all)),
        _ => {}
    }
}
