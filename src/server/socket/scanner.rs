//! The scanner follows the boundaries of WebSocket frames in a stream of bytes. Judging the frames is left to
//! the codec.

#[derive(Default)]
pub struct Scanner {
    header: [u8; 14],
    header_read: usize,
    payload_left: u64,
    /// The current frame is the last of a message.
    is_last: bool,
    /// A message has begun and not ended.
    pub open: bool,
    /// The lengths that the current message's frames have declared.
    pub message: u64,
    /// The greatest `message` so far.
    pub largest: u64,
}

impl Scanner {
    /// Whether a message ended within `bytes`.
    pub fn scan(&mut self, mut bytes: &[u8]) -> bool {
        let mut ended = false;
        while !bytes.is_empty() {
            let (taken, rest) = bytes.split_at(self.bytes_to_boundary().min(bytes.len()));
            bytes = rest;
            if self.payload_left > 0 {
                self.payload_left -= taken.len() as u64;
            } else {
                self.header[self.header_read..][..taken.len()].copy_from_slice(taken);
                self.header_read += taken.len();
                if self.header_read < self.header_size() {
                    continue;
                }
                self.begin_frame();
            }
            if self.payload_left == 0 && std::mem::take(&mut self.is_last) {
                (self.open, self.message, ended) = (false, 0, true);
            }
        }
        ended
    }

    fn begin_frame(&mut self) {
        let number = |bytes: &[u8]| bytes.iter().fold(0, |n, byte| n << 8 | u64::from(*byte));
        self.payload_left = match self.header[1] & 0x7f {
            126 => number(&self.header[2..4]),
            127 => number(&self.header[2..10]),
            length => length.into(),
        };
        self.header_read = 0;
        let is_control = self.header[0] & 0x08 != 0;
        if !is_control {
            (self.open, self.is_last) = (true, self.header[0] & 0x80 != 0);
            self.message = self.message.saturating_add(self.payload_left);
            self.largest = self.largest.max(self.message);
        }
    }

    fn header_size(&self) -> usize {
        if self.header_read < 2 {
            return 2;
        }
        let mask = if self.header[1] & 0x80 != 0 { 4 } else { 0 };
        mask + match self.header[1] & 0x7f {
            126 => 4,
            127 => 10,
            _ => 2,
        }
    }

    pub fn bytes_to_boundary(&self) -> usize {
        match self.payload_left {
            0 => self.header_size() - self.header_read,
            left => usize::try_from(left).unwrap_or(usize::MAX),
        }
    }

    /// How much of the current message has passed.
    pub fn received(&self) -> u64 {
        self.message.saturating_sub(self.payload_left)
    }

    pub fn is_partway(&self) -> bool {
        self.open || self.header_read > 0 || self.payload_left > 0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn frame(first_byte: u8, length: usize) -> Vec<u8> {
        let mut frame = vec![first_byte];
        match length {
            0..126 => frame.push(0x80 | length as u8),
            126..65536 => frame.extend([0xfe].into_iter().chain((length as u16).to_be_bytes())),
            _ => frame.extend([0xff].into_iter().chain((length as u64).to_be_bytes())),
        }
        frame.resize(frame.len() + 4 + length, 0xff);
        frame
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn a_message_is_measured_however_it_is_split(
            fragments in prop::collection::vec(prop_oneof![0..200usize, 65_000..66_000usize], 1..4),
            read_size in 1..9000usize,
        ) {
            let mut bytes = Vec::new();
            for (index, length) in fragments.iter().enumerate() {
                bytes.extend(frame(0x89, 5));
                let fin = if index + 1 == fragments.len() { 0x80 } else { 0 };
                bytes.extend(frame(fin | u8::from(index == 0), *length));
            }
            let mut frames = Scanner::default();
            let ends: Vec<_> = bytes.chunks(read_size).map(|read| frames.scan(read)).collect();
            prop_assert_eq!(ends.iter().position(|ended| *ended), Some(ends.len() - 1));
            prop_assert_eq!(frames.largest, fragments.iter().sum::<usize>() as u64);
            prop_assert!(!frames.is_partway());
        }

        #[test]
        fn noise_is_scanned_the_same_whole_or_bytewise(bytes in prop::collection::vec(any::<u8>(), 0..300)) {
            let (mut whole, mut bytewise) = (Scanner::default(), Scanner::default());
            whole.scan(&bytes);
            for byte in bytes {
                bytewise.scan(&[byte]);
            }
            prop_assert_eq!((whole.largest, whole.payload_left), (bytewise.largest, bytewise.payload_left));
        }
    }
}
