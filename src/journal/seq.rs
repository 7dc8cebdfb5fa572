//! `seq`: a place within a turn as one number, which any process can replay from.

/// Above the size of any reply.
const STRIDE: u64 = 100_000_000;

/// The index, within its turn, of the entry that an event comes from. A token that is not saved yet
/// has the index that its reply will get.
pub fn entry_index(seq: u64) -> u32 {
    (seq / STRIDE) as u32
}

/// Ordered as its number is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seq {
    /// The entry's index in its turn.
    pub index: usize,
    /// How much of the entry has been read: bytes of a reply, or events of any other entry.
    pub read: u64,
}

impl Seq {
    /// The offset of a reset, which is above that of any token that the reset takes back.
    pub const AFTER_ALL_TOKENS: u64 = STRIDE - 1;

    pub fn number(self) -> u64 {
        self.index as u64 * STRIDE + self.read
    }

    /// Where to go on for a client that has seen `after`, in a turn of `entries` entries so far.
    /// The flag is false when the client claims to have seen more than there is. It then gets an
    /// ended turn's last event, or a running turn from its start.
    pub fn resume(after: u64, entries: usize, ended: bool) -> (Self, bool) {
        let (index, read) = match ended {
            true => (entries - 1, 1),
            false => (entries, Self::AFTER_ALL_TOKENS - 1),
        };
        if after <= (Self { index, read }).number() {
            let (index, read) = ((after / STRIDE) as usize, after % STRIDE);
            return (Self { index, read }, true);
        }
        let index = if ended { index } else { 0 };
        (Self { index, read: 0 }, false)
    }
}
