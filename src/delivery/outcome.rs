//! What a messenger's answer means for a delivery.

use std::time::Duration;

use signoff_channels::{Error as Fault, Service};

use super::attempt::give_up;
use super::call::{Done, Job};
use crate::approval::Identity;
use crate::card::{Note, Shown};
use crate::kernel::{Desk, Result};
use crate::store::{Delivery, DeliveryState, Queue};
use crate::time::Time;

pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// `row` is the delivery as it is stored now, and the job has it as it was when the call began.
pub(super) fn record(
    desk: &mut Desk,
    mut row: Delivery,
    job: &Job,
    outcome: &std::result::Result<Done, Fault>,
    (service, bot): (Service, &str),
    report: bool,
) -> Result<()> {
    let (now, attempted) = (desk.tx.now, &job.row);
    match outcome {
        Ok(Done::Sent { message_id, whole }) => {
            // A tap may have shown us an earlier copy, whose send we never saw succeed.
            if row.message_id.is_some_and(|known| known != *message_id) {
                row = desk.copy_of(&row)?;
                (row.wanted, row.shown) = (attempted.wanted + 1, 0);
            }
            // An earlier try may have arrived, at a place in the chat that we cannot know.
            let is_repeat = attempted.attempts > 0;
            if let Some(question) = job.open_question.filter(|_| is_repeat) {
                desk.tx.close_question(question)?;
            }
            row.mark_sent(now);
            (row.bot, row.message_id, row.lane.chat) =
                (Some(bot.to_owned()), Some(*message_id), attempted.lane.chat.clone());
            if *whole {
                (row.payload, row.shown, row.queue) = (Shown::Whole, attempted.wanted, Queue::Edits);
                // A service that drops the repeat goes on showing the card as it first was.
                if is_repeat && attempted.wanted > 1 && row.is_card() {
                    row.shown = 0;
                }
            } else {
                (row.shown, row.queue) = (0, Queue::Replies);
            }
        }
        Ok(Done::Nothing { .. }) if row.message_id.is_none() => row.state = DeliveryState::Skipped,
        Ok(Done::SentPart { payload } | Done::Nothing { payload }) => {
            row.mark_progress();
            (row.parts_sent, row.payload) = (row.parts_sent + 1, *payload);
            match payload {
                Shown::Whole => row.sent_at = Some(now),
                Shown::Failed => row.error = Some("the payload is too long for this chat; decide in the inbox".into()),
                Shown::Following => {}
            }
        }
        Ok(Done::Edited) => {
            if row.payload != Shown::Failed {
                row.mark_progress();
            }
            (row.shown, row.queue) = (attempted.wanted, Queue::Edits);
        }
        Err(Fault::ChatMoved(to)) => return moved(desk, row, attempted, Identity::in_messenger(service, to)),
        Err(fault) if row.retry_after(fault, LONGEST_PAUSE, now) => {}
        Err(_) if row.message_id.is_none() => {
            let to = row.lane.chat.clone();
            return give_up(desk, row, &to, report);
        }
        Err(_) => {
            (row.shown, row.error) = (attempted.wanted, None);
            if let Some(number) = row.approval.filter(|_| attempted.closed_at != Time::NEVER) {
                let approval = desk.load(number)?;
                desk.send_note((&row).into(), Note::Outcome, Some(&approval))?;
            }
        }
    }
    Ok(desk.tx.save_delivery(&row)?)
}

fn moved(desk: &mut Desk, mut row: Delivery, attempted: &Delivery, to: Identity) -> Result<()> {
    if row.message_id.is_some() {
        row.shown = row.wanted;
        desk.tx.save_delivery(&row)?;
    }
    attempted.lane.chat.parse().map_or(Ok(()), |from| desk.move_chat(from, to))
}
