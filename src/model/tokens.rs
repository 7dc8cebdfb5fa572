//! Token counts without a tokenizer: one guess that is too high, and one that is too low.

/// What an image is counted as.
pub const TOKENS_PER_IMAGE: usize = 1000;
/// What a chat template puts around a message or a call.
pub const TOKENS_PER_MESSAGE: usize = 8;
/// How many letters a token is counted as.
pub const BYTES_PER_TOKEN: usize = 3;

/// Small enough that the sums of one block fit in a byte, which lets the compiler use wide vectors.
const BLOCK: usize = 32;

/// Errs on the side of too many. Many tokenizers give each digit a token of its own,
/// so a table of numbers costs far more than prose of the same size.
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

/// Sums `weight`, which is at most 7, over each byte and the one before it. The last block overlaps
/// the one before it, so that all have the same length and the compiler uses vectors.
fn sum_pairs(text: &str, weight: impl Fn(u8, u8) -> u8) -> usize {
    let sum_from = |start: u8, before: &[u8; BLOCK], block: &[u8; BLOCK]| {
        let weigh = |at: usize| weight(before[at], block[at]) * u8::from(at as u8 >= start);
        usize::from((0..BLOCK).map(weigh).sum::<u8>())
    };
    let Some((&first, later)) = text.as_bytes().split_first() else {
        return 0;
    };
    let earlier = &text.as_bytes()[..later.len()];
    let mut sum = usize::from(weight(b' ', first));
    let (Some(last_before), Some(last)) = (earlier.last_chunk(), later.last_chunk()) else {
        let pairs = earlier.iter().zip(later);
        return sum + usize::from(pairs.map(|(a, b)| weight(*a, *b)).sum::<u8>());
    };
    let (blocks, rest) = later.as_chunks();
    for (before, block) in earlier.as_chunks().0.iter().zip(blocks) {
        sum += sum_from(0, before, block);
    }
    sum + sum_from((BLOCK - rest.len()) as u8, last_before, last)
}

fn is_in_word(byte: u8) -> bool {
    // Without the branches of `is_ascii_alphanumeric`, which would keep the loops from using vectors.
    ((byte | 0x20).wrapping_sub(b'a') < 26) | byte.is_ascii_digit() | !byte.is_ascii()
}

fn is_punctuation(byte: u8) -> bool {
    (byte != b' ') & !is_in_word(byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pair_counts_once_in_a_text_of_any_length() {
        let mut random = fastrand::Rng::with_seed(19);
        let weight = |before: u8, byte: u8| (before ^ (byte >> 1)) & 7;
        for length in 0..4 * BLOCK {
            let text: String = (0..length).map(|_| random.char(' '..='~')).collect();
            let pairs = " ".bytes().chain(text.bytes()).zip(text.bytes());
            let expected: usize = pairs.map(|(a, b)| usize::from(weight(a, b))).sum();
            assert_eq!(sum_pairs(&text, weight), expected, "{text:?}");
        }
    }
}
