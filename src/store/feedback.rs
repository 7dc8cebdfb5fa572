//! Users' ratings of turns.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::sql::sql;
use super::subject::Subject;
use super::{Store, StoreError, catalog};
use crate::domain::{ConversationId, Feedback, Position, Rating, WebhookDetail, now_ms};

impl Store {
    /// `None` takes a rating back.
    pub async fn set_feedback(
        &self,
        subject: Subject<'_>,
        turn: Position,
        feedback: Option<&Feedback>,
    ) -> Result<(), StoreError> {
        let conversation = subject.conversation;
        let statement = match feedback {
            Some(Feedback { rating, comment }) => sql!(
                "INSERT INTO feedback (conversation, turn, is_up, comment, at) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (conversation, turn) DO UPDATE SET is_up = $3, comment = $4, at = $5",
                conversation, turn, *rating == Rating::Up, comment.as_deref(), now_ms()
            ),
            None => sql!("DELETE FROM feedback WHERE conversation = $1 AND turn = $2", conversation, turn),
        };
        // Ratings of one conversation take turns at its row, so that each counts the one before.
        let lock = sql!(
            "UPDATE catalog SET ups = ups WHERE conversation = $1",
            conversation
        );
        let mut statements = vec![statement, lock, catalog::count_ratings(conversation)];
        let rating = feedback.map(|feedback| feedback.rating);
        let event = WebhookDetail::FeedbackGiven { rating };
        let has_webhook = self.add_webhook(&mut statements, subject, turn, event)?;
        self.write(statements).await?;
        if has_webhook {
            self.announce_webhooks();
        }
        Ok(())
    }

    /// By turn.
    pub async fn feedback(
        &self,
        conversation: ConversationId,
        turns: RangeInclusive<Position>,
    ) -> Result<HashMap<Position, Feedback>, StoreError> {
        let list = sql!(
            "SELECT turn, is_up, comment FROM feedback WHERE conversation = $1 AND turn >= $2 AND turn <= $3",
            conversation,
            *turns.start(),
            *turns.end()
        );
        let rows = self.read(list, |row| {
            let turn = row.take()?;
            let rating = if row.take()? {
                Rating::Up
            } else {
                Rating::Down
            };
            Ok((
                turn,
                Feedback {
                    rating,
                    comment: row.take()?,
                },
            ))
        });
        Ok(rows.await?.into_iter().collect())
    }
}
