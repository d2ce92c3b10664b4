//! Where the rules meet a transaction: state, audit events and sends are written together.

use std::sync::Arc;

use super::{Caller, Error, Result, Settings};
use crate::approval::{Approval, Directory, Event, PublicEvent, Refusal, Silence, World};
use crate::card::Shown;
use crate::store::{Content, Delivery, DeliveryState, Snapshot, Tx};

pub struct Desk<'a, 'db> {
    pub tx: &'a mut Tx<'db>,
    pub settings: Arc<Settings>,
    pub directory: Arc<Directory>,
}

impl<'a, 'db> Desk<'a, 'db> {
    pub(super) fn new(tx: &'a mut Tx<'db>, settings: Arc<Settings>) -> crate::store::Result<Self> {
        Ok(Self { directory: tx.directory()?, tx, settings })
    }

    pub fn world(&self) -> World<'_> {
        self.settings.world(self.tx.now, &self.directory)
    }

    /// A request that the caller may see, with its deadline applied.
    pub fn find(&mut self, caller: &Caller, id: &str) -> Result<Approval> {
        let approval = self.tx.approval_by_id(id)?.filter(|approval| caller.sees(approval));
        self.aged(approval.ok_or(Error::NotFound("request"))?)
    }

    /// A request that the store refers to, with its deadline applied.
    pub fn load(&mut self, number: i64) -> Result<Approval> {
        let approval = self.tx.approval(number)?.ok_or(Error::NotFound("request"))?;
        self.aged(approval)
    }

    pub fn aged(&mut self, mut approval: Approval) -> Result<Approval> {
        let waits = approval.waits_on_silence(self.tx.now);
        let silence = if waits { self.silence(&approval)? } else { Silence::Doubtful };
        self.apply(&mut approval, |approval, world, log| approval.age(silence, world, log))?;
        Ok(approval)
    }

    /// Applies a rule, and stores all that follows from it.
    pub fn apply<T>(
        &mut self,
        approval: &mut Approval,
        rule: impl FnOnce(&mut Approval, World, &mut Vec<Event>) -> T,
    ) -> Result<T> {
        let mut log = Vec::new();
        let outcome = rule(approval, self.world(), &mut log);
        if !log.is_empty() {
            let first_seq = self.tx.update_approval(approval, &log)?;
            self.dispatch(approval, &log, first_seq)?;
        }
        Ok(outcome)
    }

    /// Applies a rule that can refuse, and gives the request as it then stands.
    pub fn command(
        &mut self,
        mut approval: Approval,
        rule: impl FnOnce(&mut Approval, World, &mut Vec<Event>) -> std::result::Result<(), Refusal>,
    ) -> Result<Snapshot> {
        let verdict = self.apply(&mut approval, rule)?;
        let snapshot = self.tx.snapshot(approval)?;
        match verdict {
            Ok(()) => Ok(snapshot),
            Err(refusal) => Err(Error::Refused(refusal, Box::new(snapshot))),
        }
    }

    fn silence(&mut self, approval: &Approval) -> Result<Silence> {
        let request = &approval.request;
        let mut routed = self.tx.deliveries_of(approval.number)?;
        routed.retain(|row| {
            matches!(row.content, Content::Card(_) | Content::Webhook { event: PublicEvent::ApprovalRequest, .. })
        });
        let halfway = request.created_at + request.expires_at().since(request.created_at) / 2;
        let arrived_in_time = |row: &Delivery| {
            row.state == DeliveryState::Sent
                && row.payload == Shown::Whole
                && row.sent_at.is_some_and(|at| at <= halfway)
        };
        let had_someone_to_ask = !routed.is_empty() || approval.skips_end_user(self.world());
        if had_someone_to_ask && !routed.iter().any(arrived_in_time) {
            return Ok(Silence::Doubtful);
        }
        let mut silence = Silence::Vouched;
        for card in routed.iter().filter(|row| row.is_card() && row.may_have_arrived()) {
            let reading = card.bot.as_ref().map(|bot| self.tx.reading(bot)).transpose()?.flatten();
            match reading {
                Some(reading) if reading.gap_at > card.sent_at.unwrap_or(request.created_at) => {
                    return Ok(Silence::Doubtful);
                }
                Some(reading) if reading.read_until >= request.expires_at() => {}
                _ => silence = Silence::Unread,
            }
        }
        Ok(silence)
    }
}
