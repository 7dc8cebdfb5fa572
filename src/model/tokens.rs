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
        |byte: &u8| 2 + 4 * u8::from(byte.is_ascii_digit()) + u8::from(is_punctuation(*byte));
    let blocks = text.as_bytes().chunks(BLOCK);
    let sums = blocks.map(|block| usize::from(block.iter().map(sixths).sum::<u8>()));
    sums.sum::<usize>().div_ceil(6)
}

/// Fewer than any tokenizer makes: each word takes a token, and so does a mark before a number.
pub fn least_tokens(text: &str) -> usize {
    let bytes = text.as_bytes();
    let (mut starts, mut letters) = (0, 0);
    let next = bytes.get(1..).unwrap_or_default();
    for (before, block) in bytes.chunks(BLOCK).zip(next.chunks(BLOCK)) {
        let (mut block_starts, mut block_letters) = (0u8, 0u8);
        for (&before, &byte) in before.iter().zip(block) {
            block_starts += u8::from(is_in_word(byte) & !is_in_word(before))
                + u8::from(byte.is_ascii_digit() & is_punctuation(before));
            block_letters += u8::from(is_in_word(byte));
        }
        starts += usize::from(block_starts);
        letters += usize::from(block_letters);
    }
    // Words of other scripts take up to three bytes a letter.
    starts.max(letters / if text.is_ascii() { 8 } else { 16 })
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | !byte.is_ascii()
}

fn is_punctuation(byte: u8) -> bool {
    (byte != b' ') & !is_in_word(byte)
}
