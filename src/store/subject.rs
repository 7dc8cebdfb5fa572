//! Whom the rows that a step adds beside the journal are about.

use crate::domain::ConversationId;

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub conversation: ConversationId,
    pub owner: &'a str,
    pub agent: &'a str,
}
