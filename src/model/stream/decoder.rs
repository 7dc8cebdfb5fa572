//! Server-sent events, as servers really send them.

use serde_json::Value;

use super::builder::ReplyBuilder;
use super::lines::Lines;
use super::reader::{EventError, EventReader, Flow};
use super::surrogates::SurrogateJoiner;
use super::template::Template;
use super::{anthropic, chat, responses};
use crate::config::Provider;
use crate::model::error::AttemptError;
use crate::model::limits::{MAX_ERROR_BYTES, MAX_REPLY_BYTES};
use crate::model::provider_error::ProviderError;

pub struct Decoder {
    lines: Lines,
    events: Events,
}

struct Events {
    reader: Box<dyn EventReader>,
    template: Template,
    surrogates: SurrogateJoiner,
    /// The `data` lines of an event whose first line was not whole JSON.
    data: Vec<u8>,
    is_error: bool,
    /// Lines that belong to no event, such as a JSON error sent with status 200.
    stray: Vec<u8>,
    has_events: bool,
    is_closed: bool,
}

impl Decoder {
    pub fn new(provider: Provider) -> Self {
        let reader: Box<dyn EventReader> = match provider {
            Provider::Openai => Box::<chat::Chat>::default(),
            Provider::OpenaiResponses => Box::<responses::Responses>::default(),
            Provider::Anthropic => Box::<anthropic::Anthropic>::default(),
        };
        let events = Events {
            reader,
            template: Template::default(),
            surrogates: SurrogateJoiner::default(),
            data: Vec::new(),
            is_error: false,
            stray: Vec::new(),
            has_events: false,
            is_closed: false,
        };
        Self {
            lines: Lines::default(),
            events,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        self.lines
            .feed(bytes, |line| self.events.line(line, builder))
    }

    /// The bytes of an event that is not whole yet.
    pub fn held_bytes(&self) -> usize {
        self.lines.held_bytes() + self.events.data.len()
    }

    /// Whether the stream's last event has come.
    pub fn is_closed(&self) -> bool {
        self.events.is_closed
    }

    pub fn finish(&mut self, builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        let events = &mut self.events;
        let rest = events.line(&self.lines.take_rest(), builder);
        match rest.and_then(|()| events.line(b"", builder)) {
            // Half an event is judged by whether the answer was complete without it.
            Ok(()) | Err(AttemptError::Unreadable) => {}
            Err(failure) => return Err(failure),
        }
        if let Some(failure) = reported_error(&events.stray) {
            return Err(failure);
        }
        match builder.stop {
            Some(_) => events.reader.finish(builder),
            None if events.has_events || events.stray.is_empty() => Err(AttemptError::Unfinished),
            None => Err(AttemptError::NotAStream),
        }
    }
}

impl Events {
    fn line(&mut self, line: &[u8], builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if self.is_closed {
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.data_line(data.trim_ascii(), builder)?;
        } else if line.is_empty() {
            self.end_event(builder)?;
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.is_error = name.trim_ascii() == b"error";
        } else if let Some(error) = line.strip_prefix(b"error:") {
            return Err(ProviderError::in_stream(error).into());
        } else if !is_ignored_field(line) && self.stray.len() < MAX_ERROR_BYTES {
            self.stray.extend(line.iter().take(MAX_ERROR_BYTES));
        }
        Ok(())
    }

    /// A line of whole JSON is an event at once: some servers send no blank line after it.
    fn data_line(&mut self, data: &[u8], builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        self.has_events = true;
        if self.data.is_empty() && !self.is_error && self.try_event(data, builder)? {
            return Ok(());
        }
        if self.data.len() + data.len() > MAX_REPLY_BYTES {
            return Err(AttemptError::TooLarge);
        }
        self.data.extend_from_slice(data);
        self.data.push(b'\n');
        Ok(())
    }

    fn end_event(&mut self, builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        let data = std::mem::take(&mut self.data);
        if self.is_error {
            return Err(ProviderError::in_stream(&data).into());
        }
        match data.is_empty() || self.try_event(data.trim_ascii(), builder)? {
            true => Ok(()),
            false => Err(AttemptError::Unreadable),
        }
    }

    /// False if `data` is only the start of an event.
    fn try_event(&mut self, data: &[u8], builder: &mut ReplyBuilder) -> Result<bool, AttemptError> {
        if let Some((channel, token)) = self.template.token_in(data) {
            return builder.token(channel, &token).map(|()| true);
        }
        match data.first() {
            Some(b'{') => {}
            _ if data == b"[DONE]" => {
                self.reader.done(builder);
                self.is_closed = true;
                return Ok(true);
            }
            Some(b'[') => return reported_error(data).map_or(Ok(false), Err),
            // A keep-alive, such as `ping` or nothing.
            _ => return Ok(true),
        }
        // The lossy conversion alone is several times slower on valid text.
        let data = str::from_utf8(data).map_or_else(|_| String::from_utf8_lossy(data), Into::into);
        let data = self.surrogates.join(&data);
        match self.reader.event(&data, builder) {
            Ok(Flow::Token(channel, token)) => self.template.learn(&data, channel, token),
            Ok(flow) => self.is_closed = flow == Flow::End,
            Err(EventError::Json(error)) if error.is_eof() => return Ok(false),
            Err(EventError::Json(_)) => {
                return Err(reported_error(data.as_bytes()).unwrap_or(AttemptError::Unreadable));
            }
            Err(EventError::Failed(failure)) => return Err(failure),
        }
        Ok(true)
    }
}

fn is_ignored_field(line: &[u8]) -> bool {
    [":", "id:", "retry:"]
        .iter()
        .any(|field| line.starts_with(field.as_bytes()))
}

fn reported_error(json: &[u8]) -> Option<AttemptError> {
    json.first()?;
    let value: Value = serde_json::from_slice(json).ok()?;
    let value = value.get(0).unwrap_or(&value);
    let is_error = ["error", "message", "detail"]
        .iter()
        .any(|name| !value[name].is_null());
    is_error.then(|| ProviderError::in_stream(json).into())
}
