//! How many tokens a window takes, and the two ways to make it fit: a cut before which all is
//! summarized, and shorter tool calls and results.

use std::sync::Arc;

use super::window::{Window, edit, text_and_images};
use crate::domain::{Entry, Record};
use crate::model::{TOKENS_PER_IMAGE, TOKENS_PER_MESSAGE, estimate_tokens, reply_tokens};

/// What a shortened text keeps at least, its notice included.
const MIN_TEXT_TOKENS: usize = 100;
const MIN_WINDOW_BYTES: usize = 8 << 20;
const WINDOW_BYTES_PER_TOKEN: usize = 16;
const LEFT_OUT_ARGUMENTS: &str =
    r#"{"note":"The tool got your arguments whole. They are left out here to fit your context."}"#;

fn record_tokens(record: &Record) -> usize {
    let (text, images) = text_and_images(record);
    let own_words = match &record.entry {
        Entry::User(user) => {
            let schema = user.output_schema.as_deref().map_or(0, estimate_tokens);
            estimate_tokens(user.text_for_model()) + estimate_tokens(&user.info) + schema
        }
        Entry::Reply(reply) => reply_tokens(reply),
        Entry::Result(_) => 0,
        _ => return 0,
    };
    TOKENS_PER_MESSAGE + own_words + estimate_tokens(text) + images.len() * TOKENS_PER_IMAGE
}

pub(super) fn tokens(window: &Window) -> usize {
    let summary = window.summary.as_ref();
    let mut tokens = summary.map_or(0, |(_, text)| estimate_tokens(text));
    let mut instructions = "";
    for record in &window.records {
        tokens += record_tokens(record);
        if let Entry::User(user) = &record.entry {
            let earlier = std::mem::replace(&mut instructions, &user.instructions);
            if !instructions.is_empty() && instructions != earlier {
                tokens += estimate_tokens(instructions);
            }
        }
    }
    tokens
}

/// Whether the window is far larger in the store than its tokens say. Replaced turns and client tools
/// are never sent again, but they are loaded until a summary covers them.
pub(super) fn is_bloated(window: &Window, budget: usize) -> bool {
    window.earlier_bytes > stored_bytes_for(budget)
}

fn stored_bytes_for(budget: usize) -> usize {
    MIN_WINDOW_BYTES.max(budget.saturating_mul(WINDOW_BYTES_PER_TOKEN))
}

/// The start of the oldest turn from which the earlier turns of `history` take half of what they may.
pub(super) fn cut_by_bytes<'a>(
    window: &'a Window,
    history: &[Arc<Record>],
    budget: usize,
) -> Option<&'a Record> {
    let (current_turn, mut bytes) = (history.last()?.turn, 0);
    let mut earlier = history.iter().rev().filter(|r| r.turn != current_turn);
    let too_old = earlier.find(|record| {
        bytes += record.weight();
        bytes > stored_bytes_for(budget) / 2
    })?;
    let mut later = window.records.iter().skip(1).map(Arc::as_ref);
    later.find(|record| record.position == record.turn && record.position > too_old.position)
}

/// The oldest record from which the rest fits `budget`, or else the newest that may come first.
/// That is the start of a turn, or a step of the current turn, so no call loses its result.
pub(super) fn cut(window: &Window, budget: usize) -> Option<&Record> {
    let current_turn = window.records.last()?.turn;
    let sizes: Vec<_> = window
        .records
        .iter()
        .map(|record| record_tokens(record))
        .collect();
    let mut left: usize = sizes.iter().sum();
    let (mut cut, mut steps) = (None, 0);
    for (index, record) in window.records.iter().enumerate() {
        let may_come_first = match record.entry {
            Entry::User(_) => index > 0,
            Entry::Reply(_) if record.turn == current_turn => {
                steps += 1;
                steps > 1
            }
            _ => false,
        };
        if may_come_first {
            cut = Some(&**record);
            if left <= budget {
                break;
            }
        }
        left -= sizes[index];
    }
    cut
}

/// Whether a smaller budget would give a smaller prompt.
pub(super) fn can_shrink(window: &Window) -> bool {
    let mut texts = window
        .records
        .iter()
        .map(|record| text_and_images(record).0);
    let mut arguments = window
        .records
        .iter()
        .flat_map(|record| argument_sizes(record));
    cut(window, 0).is_some()
        || texts.any(|text| estimate_tokens(text) > MIN_TEXT_TOKENS)
        || arguments.any(|size| size > MIN_TEXT_TOKENS)
}

/// Shortens the longest results and notes until the window fits. The journal keeps them whole.
pub(super) fn shorten_results(window: &mut Window, budget: usize) {
    leave_out_long_arguments(window, budget / 2);
    let texts = window
        .records
        .iter()
        .map(|record| text_and_images(record).0);
    let sizes: Vec<_> = texts.map(estimate_tokens).collect();
    let others = tokens(window) - sizes.iter().sum::<usize>();
    // A long message must not leave its tools without a word.
    let room = budget.saturating_sub(others).max(budget / 4);
    let share = fair_share(&sizes, room).max(MIN_TEXT_TOKENS);
    for (record, size) in window.records.iter_mut().zip(sizes) {
        if size > share {
            edit(record, |text, _| shorten(text, share));
        }
    }
}

/// The calls in a window have all been made, so the model can do without what it wrote in them.
fn leave_out_long_arguments(window: &mut Window, room: usize) {
    let sizes: Vec<_> = window
        .records
        .iter()
        .flat_map(|record| argument_sizes(record))
        .collect();
    let share = fair_share(&sizes, room).max(MIN_TEXT_TOKENS);
    for record in &mut window.records {
        if argument_sizes(record).any(|size| size > share)
            && let Entry::Reply(reply) = &mut Arc::make_mut(record).entry
        {
            for call in reply
                .calls
                .iter_mut()
                .filter(|call| estimate_tokens(&call.arguments) > share)
            {
                LEFT_OUT_ARGUMENTS.clone_into(&mut call.arguments);
            }
        }
    }
}

fn argument_sizes(record: &Record) -> impl Iterator<Item = usize> {
    let calls = match &record.entry {
        Entry::Reply(reply) => &reply.calls[..],
        _ => &[],
    };
    calls.iter().map(|call| estimate_tokens(&call.arguments))
}

/// The largest limit under which `sizes` add up to at most `room`: small ones stay whole, and the
/// large ones share the rest.
pub(super) fn fair_share(sizes: &[usize], mut room: usize) -> usize {
    let mut sizes = sizes.to_vec();
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

fn shorten(text: &mut String, tokens: usize) {
    let notice = format!(
        "\n[Cut here to fit your context. The whole has {} bytes. Read less at a time, or search or query for what you need.]",
        text.len()
    );
    let room = tokens.saturating_sub(estimate_tokens(&notice));
    loop {
        let size = estimate_tokens(text);
        if size <= room {
            break;
        }
        text.truncate(text.floor_char_boundary(text.len() * room / size));
    }
    // Half a row would give the model a wrong number.
    if let Some(line_end) = text.rfind('\n').filter(|end| *end > text.len() / 2) {
        text.truncate(line_end);
    }
    *text += &notice;
}
