//! Token counts without a tokenizer: one guess that is too high, and one that is too low.

/// What an image is counted as.
pub const TOKENS_PER_IMAGE: usize = 1000;
/// What a chat template puts around a message or a call.
pub const TOKENS_PER_MESSAGE: usize = 8;
/// How many letters a token is counted as.
pub const BYTES_PER_TOKEN: usize = 3;

/// Small enough that the sums of one block fit in a byte, which lets the compiler use wide vectors.
const BLOCK: usize = 32;

/// Errs on the side of too many, and is never more than the bytes. Many tokenizers give each digit
/// a token of its own, so a table of numbers costs far more than prose of the same size.
pub fn estimate_tokens(text: &str) -> usize {
    let sixths =
        |_, byte: u8| 2 + 4 * u8::from(byte.is_ascii_digit()) + u8::from(is_punctuation(byte));
    sum_pairs(text, sixths).div_ceil(6)
}

/// Fewer than any tokenizer makes: each word takes a token, and so does a mark before a number.
pub fn least_tokens(text: &str) -> usize {
    let starts = sum_pairs(text, |before, byte| {
        u8::from(is_in_word(byte) & !is_in_word(before))
            + u8::from(byte.is_ascii_digit() & is_punctuation(before))
    });
    // Prose has so many words that counting its letters could not raise the figure.
    if starts >= text.len() / 8 {
        return starts;
    }
    let letters = sum_pairs(text, |_, byte| u8::from(is_in_word(byte)));
    // Words of other scripts take up to three bytes a letter.
    starts.max(letters / if text.is_ascii() { 8 } else { 16 })
}

/// Sums `weight`, which is at most 7, over each byte and the one before it. Every block has the same
/// length, so the compiler uses vectors even for a short text.
fn sum_pairs(text: &str, weight: impl Fn(u8, u8) -> u8) -> usize {
    let sum = |before: &[u8; BLOCK], block: &[u8; BLOCK], length: u8| {
        let weigh = |at: usize| weight(before[at], block[at]) * u8::from((at as u8) < length);
        usize::from((0..BLOCK).map(weigh).sum::<u8>())
    };
    let Some((&first, later)) = text.as_bytes().split_first() else {
        return 0;
    };
    let (befores, last_before) = text.as_bytes()[..later.len()].as_chunks();
    let (blocks, last) = later.as_chunks();
    let padded = |bytes: &[u8]| {
        let mut block = [0; BLOCK];
        block[..bytes.len()].copy_from_slice(bytes);
        block
    };
    let whole = befores
        .iter()
        .zip(blocks)
        .map(|(before, block)| sum(before, block, BLOCK as u8));
    usize::from(weight(b' ', first))
        + whole.sum::<usize>()
        + sum(&padded(last_before), &padded(last), last.len() as u8)
}

fn is_in_word(byte: u8) -> bool {
    // Without the branches of `is_ascii_alphanumeric`, which would keep the loops from using vectors.
    ((byte | 0x20).wrapping_sub(b'a') < 26) | byte.is_ascii_digit() | !byte.is_ascii()
}

fn is_punctuation(byte: u8) -> bool {
    (byte != b' ') & !is_in_word(byte)
}
