//! Making requests, reading them and waiting for them.

use std::sync::Arc;
use std::time::Duration;

use super::caller::require;
use super::intake::Intake;
use super::{Caller, Desk, Error, Kernel, Result, Standing};
use crate::approval::{Approval, Call, Opening, Reason, Request, Status, Terms, code};
use crate::store::{self, Filter, Opened, Page, Snapshot};

impl Kernel {
    /// Always asks. Gives the request, and whether it is new rather than a repeat of an idempotency key.
    pub async fn request_approval(&self, agent: &Caller, call: Call) -> Result<(Snapshot, bool)> {
        let mut intake = self.intake(agent, call, false)?.expect("only the gate lets a call pass unasked");
        self.summarise(&mut intake).await?;
        self.write(move |desk| {
            let (approval, new) = match desk.repeated(&intake)? {
                Some(earlier) => (earlier, false),
                None => (desk.open(intake)?, true),
            };
            Ok((desk.tx.snapshot(approval)?, new))
        })
        .await
    }

    pub async fn approval(&self, caller: &Caller, id: &str) -> Result<Snapshot> {
        let id = id.to_owned();
        let found =
            self.read(move |db| db.approval_by_id(&id)?.map(|approval| db.snapshot(approval)).transpose()).await?;
        found.filter(|found| caller.sees(&found.approval)).ok_or(Error::NotFound("request"))
    }

    /// The request as soon as it closes, or as it stands when `patience` runs out or the daemon stops.
    pub async fn wait(&self, caller: &Caller, id: &str, patience: Duration) -> Result<Arc<Snapshot>> {
        if patience.is_zero() {
            return self.approval(caller, id).await.map(Arc::new);
        }
        // Listening starts before the read, so that a decision between the two is not missed.
        let number = store::number_of(id).ok_or(Error::NotFound("request"))?;
        let mut waiter = self.bus().waiters.join(number, id, caller)?;
        let mut give_up = std::pin::pin!(self.stopping().run_until_cancelled(tokio::time::sleep(patience)));
        loop {
            if !std::mem::take(&mut waiter.known_open) {
                let current = self.approval(caller, id).await?;
                if !current.approval.is_pending() {
                    return Ok(Arc::new(current));
                }
            }
            tokio::select! {
                biased;
                woken = waiter.woken() => if let Some(closed) = woken { return Ok(closed) },
                _ = &mut give_up => return self.approval(caller, id).await.map(Arc::new),
            }
        }
    }

    pub async fn list_approvals(
        &self,
        operator: &Caller,
        filter: Filter,
        cursor: Option<i64>,
        limit: usize,
    ) -> Result<Page<Snapshot>> {
        operator.require_operator()?;
        let filter = Filter { scope: operator.scope.clone(), ..filter };
        self.read(move |db| {
            let Page { items, next } = db.list(&filter, cursor, limit)?;
            Ok(Page {
                items: items.into_iter().map(|approval| db.snapshot(approval)).collect::<store::Result<_>>()?,
                next,
            })
        })
        .await
    }

    /// The operator's queue, oldest first.
    pub async fn list_pending_approvals(
        &self,
        operator: &Caller,
        cursor: Option<i64>,
        limit: usize,
    ) -> Result<Page<Snapshot>> {
        self.list_approvals(operator, Filter { status: Some(Status::Pending), ..Filter::default() }, cursor, limit)
            .await
    }

    /// Withdraws an open request or an unclaimed grant; on any other it changes nothing.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<Snapshot> {
        require(
            caller.standing == Standing::Agent || caller.is_admin(),
            "only its own agent or an admin can cancel a request",
        )?;
        let (caller, id) = (caller.clone(), id.to_owned());
        self.write(move |desk| {
            let mut approval = desk.find(&caller, &id)?;
            desk.apply(&mut approval, |approval, world, log| {
                approval.cancel(Reason::Cancelled, &caller.name, world.now, log)
            })?;
            Ok(desk.tx.snapshot(approval)?)
        })
        .await
    }
}

impl Desk<'_, '_> {
    /// The earlier request with this call's idempotency key.
    pub(super) fn repeated(&mut self, intake: &Intake) -> Result<Option<Approval>> {
        let Some(key) = &intake.keys.repeat else { return Ok(None) };
        let Some(earlier) = self.tx.approval_by_repeat_key(key)? else { return Ok(None) };
        let another_question = intake.policy.question && earlier.request.call.action != intake.call.action;
        let difference = (earlier.request.digest != intake.digest).then_some("details");
        let difference = difference.or(another_question.then_some("action"));
        if let Some(field) = difference.or_else(|| intake.call.other_authority(&earlier.request.call)) {
            return Err(Error::KeyReused { earlier: earlier.request.id.clone(), field });
        }
        self.aged(earlier).map(Some)
    }

    pub(super) fn open(&mut self, intake: Intake) -> Result<Approval> {
        let Intake { token, call, policy, ruling, title, digest, keys, .. } = intake;
        let now = self.tx.now;
        let previous = self.tx.last_request()?;
        let number = previous.as_ref().map_or(1, |(number, ..)| number + 1);
        let terms = Terms::new(&policy, &self.settings.config.operating, &call, &self.directory);
        // Only the gate approves unasked, and only its calls have a join key.
        let giver = match &keys.allowance {
            Some(key) if keys.join.is_some() && terms.allow_for_secs.is_some() => self.timed_grant(key)?,
            _ => None,
        };
        let mut codes = code::candidates(now, previous.as_ref().map(|(_, code, at)| (code.as_str(), *at)));
        let code = loop {
            let code = codes.next().expect("the codes never run out");
            if !self.tx.code_is_held(&code, now)? {
                break code;
            }
        };
        let call = Call { severity: None, timeout_secs: None, approver: None, call_id: None, ..call };
        let request = Request {
            id: store::request_id(number),
            code,
            requested_by: token,
            title,
            digest,
            created_at: now,
            call,
            terms,
        };

        let mut log = Vec::new();
        let approval =
            Approval::open(Opening { number, request, ruling, covered_by: giver.as_ref() }, self.world(), &mut log);
        let limit = self.settings.config.max_pending_per_agent;
        if approval.is_pending() && self.tx.has_pending(&approval.request.requested_by, limit.into(), number)? {
            return Err(Error::TooManyPending(limit));
        }
        let first_seq = self.tx.insert_approval(&approval, &keys, &log)?;
        self.dispatch(&approval, &log, first_seq)?;
        if approval.is_pending() {
            let (id, token) = (approval.request.id.clone(), approval.request.requested_by.clone());
            self.tx.changes.opened.push(Opened { number, id, token });
        }
        Ok(approval)
    }

    /// An approval whose timed grant has this key, and whose giver still has the right to approve.
    fn timed_grant(&mut self, key: &str) -> Result<Option<Approval>> {
        let now = self.tx.now;
        for mut giver in self.tx.allowing(Some(key), now)? {
            self.apply(&mut giver, Approval::review)?;
            if giver.allows_until(now).is_some() {
                return Ok(Some(giver));
            }
        }
        Ok(None)
    }
}
