//! What a journal adds up to.

use crate::domain::{Entry, Position, Record};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Head {
    pub length: Position,
    /// The model needs nothing before this.
    pub window_start: Position,
    pub active_turn: Option<Position>,
    pub last_at: i64,
}

impl Head {
    /// The latest summary may tell of the replaced turns, and an earlier one must then be found again.
    pub fn window_start_if_replaced(&self, turn: Position) -> Position {
        match turn <= self.window_start {
            true => 0,
            false => self.window_start,
        }
    }

    pub fn advance(&mut self, record: &Record) {
        self.length = record.position + 1;
        self.last_at = record.at;
        self.active_turn = Some(record.turn);
        match &record.entry {
            Entry::Summary { covers_turn, .. } => self.window_start = *covers_turn,
            Entry::User(user) => {
                if let Some(replaced) = &user.replaces {
                    self.window_start = self.window_start_if_replaced(replaced.turn);
                }
            }
            Entry::End(_) => self.active_turn = None,
            _ => {}
        }
    }
}
