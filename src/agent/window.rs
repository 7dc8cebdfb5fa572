//! The part of a journal that a model is shown. Every call has a result and no message is blank,
//! however the turns ended.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;

use super::output;
use crate::domain::{
    CallProgress, CallStatus, Entry, ImageRef, Outcome, Position, Progress, Record, Reply, Stop,
    UserMessage,
};
use crate::intake::WITHDRAWN_INSTRUCTIONS;
use crate::model::{Image, ImageData, Message};

const OUTCOME_UNKNOWN: &str = "This call was cut off, so its outcome is unknown: it may or may not have taken effect. Check before you repeat it.";
const NOT_RUN: &str = "This call did not run: the turn was stopped first.";
const LEFT_OUT: &str =
    "[An earlier message and its answer are left out here, because your provider refused them.]";

/// Copies of the journal's records, which are edited to suit one request.
#[derive(Default)]
pub(super) struct Window {
    /// The record of the latest summary, and its text.
    pub summary: Option<(Position, String)>,
    /// What no summary has replaced, oldest first. The current turn always keeps its user message.
    pub records: Vec<Arc<Record>>,
    /// Images that the provider has refused in this conversation.
    pub refused_images: HashSet<Uuid>,
    /// Our copies of linked images, which the provider takes only as bytes.
    pub fetched_images: Vec<ImageRef>,
    /// The content of each stored image that is shown.
    pub image_bytes: HashMap<Uuid, Bytes>,
    /// What the earlier turns take in the store, with all of them that the model is not sent.
    pub earlier_bytes: usize,
    /// The turns that are left out.
    refused_history: HashSet<Position>,
    /// Earlier turns that failed.
    failed_turns: Vec<Position>,
}

impl Window {
    /// `suspects` are turns and summaries to leave out, beside those that the provider has refused.
    pub fn new(mut records: Vec<Arc<Record>>, suspects: &[Position]) -> Self {
        let current_turn = records.last().map(|record| record.turn);
        let earlier = records.iter().filter(|r| Some(r.turn) != current_turn);
        let mut window = Self {
            earlier_bytes: earlier.map(|record| record.weight()).sum(),
            ..Self::default()
        };
        drop_replaced_turns(&mut records);
        window.refused_history.extend(suspects);
        let (mut first_kept, mut kept_turn) = (0, 0);
        for record in &records {
            match &record.entry {
                Entry::Summary {
                    text,
                    covers,
                    covers_turn,
                    ..
                } => {
                    window.summary = Some((record.position, text.clone()));
                    (first_kept, kept_turn) = (*covers, *covers_turn);
                }
                Entry::Reply(reply) => {
                    window.refused_images.extend(&reply.refused_images);
                    window
                        .fetched_images
                        .extend_from_slice(&reply.fetched_images);
                    window.refused_history.extend(&reply.refused_history);
                    if reply.stop == Stop::Refused && Some(record.turn) != current_turn {
                        window.refused_history.insert(record.turn);
                    }
                }
                Entry::End(Outcome::Failed(_)) => window.failed_turns.push(record.turn),
                _ => {}
            }
        }
        window
            .summary
            .take_if(|(position, _)| window.refused_history.contains(position));
        records.retain(|record| record.position >= first_kept || record.position == kept_turn);
        window.records = match window.refused_history.is_empty() {
            true => records,
            false => window.without_refused_turns(&records),
        };
        window
    }

    fn without_refused_turns(&self, records: &[Arc<Record>]) -> Vec<Arc<Record>> {
        let mut kept = Vec::with_capacity(records.len());
        for turn in Progress::of_each(records) {
            match self.refused_history.contains(&turn.first().position) {
                true => kept.push(Arc::new(stand_in_for(turn))),
                false => kept.extend_from_slice(turn.records),
            }
        }
        kept
    }

    /// What to try leaving out when the provider refuses this window, least first. The message is
    /// the likeliest cause, so history is suspected only when the turn before it failed too.
    pub fn suspects(&self) -> Vec<Vec<Position>> {
        let mut earlier: Vec<_> = Progress::of_each(&self.records)
            .rev()
            .skip(1)
            .map(|turn| turn.first().position)
            .collect();
        let has_failed = |turn: &Position| {
            self.failed_turns.contains(turn) || self.refused_history.contains(turn)
        };
        if earlier
            .first()
            .is_some_and(|previous| !has_failed(previous))
        {
            return Vec::new();
        }
        earlier.retain(|turn| !self.refused_history.contains(turn));
        let (failed, mut others): (Vec<_>, Vec<_>) = earlier.into_iter().partition(has_failed);
        others.extend(self.summary.as_ref().map(|(position, _)| *position));
        let sets = [0, 1, 4, others.len()]
            .map(|newest| [&failed, &others[..newest.min(others.len())]].concat());
        let mut sets: Vec<_> = sets.into_iter().filter(|set| !set.is_empty()).collect();
        sets.dedup();
        sets
    }

    pub fn have_failed(&self, turns: &[Position]) -> bool {
        turns.iter().all(|turn| self.failed_turns.contains(turn))
    }

    pub fn has_files(&self) -> bool {
        Progress::of_each(&self.records).any(|turn| !turn.user.files.is_empty())
    }

    pub fn images(&self) -> impl Iterator<Item = &ImageRef> {
        self.records
            .iter()
            .flat_map(|record| text_and_images(record).1)
    }

    pub fn messages(&self) -> Vec<Message<'_>> {
        let mut messages = Vec::with_capacity(self.records.len());
        messages.extend(self.summary.iter().map(|(_, summary)| Message::User {
            text: "",
            images: Vec::new(),
            note: Cow::Owned(format!(
                "[A summary of earlier messages and tool calls]\n{summary}"
            )),
        }));
        let mut instructions = "";
        for turn in Progress::of_each(&self.records) {
            let earlier = std::mem::replace(&mut instructions, &turn.user.instructions);
            messages.push(Message::User {
                text: turn.user.text_for_model(),
                images: self.for_model(&turn.user.images),
                note: whole_note(turn.user, earlier),
            });
            for (_, reply, calls) in turn.steps() {
                if !is_blank(reply) {
                    messages.push(Message::Assistant(reply));
                    messages.extend(calls.iter().map(|call| self.result_of(call)));
                }
                let problems = reply
                    .rejection
                    .as_deref()
                    .filter(|_| reply.stop == Stop::Finished);
                messages.extend(problems.map(|problems| Message::User {
                    text: "",
                    images: Vec::new(),
                    note: output::correction(problems).into(),
                }));
            }
        }
        messages
    }

    fn result_of<'a>(&'a self, progress: &CallProgress<'a>) -> Message<'a> {
        let (content, images) = match progress.result {
            Some(result) => (result.content.as_str(), self.for_model(&result.images)),
            None if progress.started => (OUTCOME_UNKNOWN, Vec::new()),
            None => (NOT_RUN, Vec::new()),
        };
        Message::Result {
            call: progress.call,
            content,
            is_error: progress.result.is_none_or(|result| result.is_error),
            images,
        }
    }

    #[inline]
    fn for_model<'a>(&self, images: &'a [ImageRef]) -> Vec<Image<'a>> {
        if images.is_empty() {
            return Vec::new();
        }
        let images = images.iter().filter_map(|image| {
            let data = match image.shown() {
                Some(file) => ImageData::Bytes {
                    mime_type: &file.mime_type,
                    bytes: self.image_bytes.get(&image.id)?.clone(),
                },
                None => ImageData::Link(image.name()),
            };
            Some(Image {
                data,
                detail: image.detail,
            })
        });
        images.collect()
    }
}

/// Drops the turns that a later message replaced, and the summaries that tell of them.
fn drop_replaced_turns(records: &mut Vec<Arc<Record>>) {
    let ranges = records.iter().filter_map(|record| match &record.entry {
        Entry::User(user) => Some(user.replaces.as_ref()?.turn..record.position),
        _ => None,
    });
    for replaced in ranges.collect::<Vec<_>>() {
        records.retain(|record| match record.entry {
            _ if !replaced.contains(&record.position) => true,
            Entry::Summary { covers, .. } => covers <= replaced.start,
            _ => false,
        });
    }
}

/// All that the server adds to a message. The backend's instructions are repeated only when they
/// differ from those of the message before it.
fn whole_note<'a>(user: &'a UserMessage, earlier_instructions: &str) -> Cow<'a, str> {
    // Empty texts are never compared: `memcmp` is very slow on their dangling pointers.
    let instructions = match (user.instructions.as_str(), earlier_instructions) {
        ("", "") => "",
        ("", _) => WITHDRAWN_INSTRUCTIONS,
        (now, earlier) if now == earlier => "",
        (now, _) => now,
    };
    let format = user.output_schema.as_deref().map(output::instruction);
    match (
        user.note.as_str(),
        instructions,
        format.as_deref().unwrap_or_default(),
    ) {
        ("", "", "") => user.info.as_str().into(),
        (note, instructions, format) => {
            let parts = [note, instructions, format, &user.info].into_iter();
            parts
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("\n\n")
                .into()
        }
    }
}

fn is_blank(reply: &Reply) -> bool {
    let is_paused = reply.stop == Stop::Continue && reply.provider_data.is_some();
    reply.calls.is_empty() && !is_paused && reply.parts.text().chars().all(char::is_whitespace)
}

/// Names the calls that the turn ran, so that the model does not repeat a write.
fn stand_in_for(turn: Progress) -> Record {
    let mut note = LEFT_OUT.to_owned();
    for progress in turn
        .steps()
        .flat_map(|(_, _, calls)| calls)
        .filter(|call| call.started)
    {
        let outcome = match progress.result.map(|result| result.status()) {
            Some(CallStatus::NotRun) => continue,
            Some(CallStatus::Done) => "it was done",
            Some(CallStatus::Failed) => "it failed",
            Some(CallStatus::OutcomeUnknown) | None => "its outcome is unknown",
        };
        note += &format!("\n[It called {}: {outcome}.]", progress.call.name);
    }
    let user = UserMessage {
        note,
        ..UserMessage::new(turn.user.caller.clone(), String::new())
    };
    Record {
        entry: Entry::User(Box::new(user)),
        ..*turn.first()
    }
}

/// What a record holds beside the user's and the model's own words: a message's note or a tool's
/// result, with their images.
pub(super) fn text_and_images(record: &Record) -> (&str, &[ImageRef]) {
    match &record.entry {
        Entry::User(user) => (&user.note, &user.images),
        Entry::Result(result) => (&result.content, &result.images),
        _ => ("", &[]),
    }
}

/// [`text_and_images`] of the window's own copy of the record.
pub(super) fn edit(record: &mut Arc<Record>, change: impl FnOnce(&mut String, &mut Vec<ImageRef>)) {
    match &mut Arc::make_mut(record).entry {
        Entry::User(user) => change(&mut user.note, &mut user.images),
        Entry::Result(result) => change(&mut result.content, &mut result.images),
        _ => {}
    }
}
