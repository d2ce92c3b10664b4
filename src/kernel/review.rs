//! Going over the open requests when who may decide has changed.

use std::sync::Arc;

use super::{Desk, Kernel, Result};
use crate::approval::{Approval, Directory, Event, Status};
use crate::store::Filter;

impl Kernel {
    /// Applies the config's operators and chats to what is open. A page at a time, so that a long queue holds nothing up.
    pub async fn review_open_requests(&self) -> Result<()> {
        self.write(|desk| desk.review_timed_grants()).await?;
        let mut cursor = None;
        while let Some(next) = self.write(move |desk| desk.visit_page(&open_requests(), cursor, Desk::review)).await? {
            cursor = Some(next);
        }
        Ok(())
    }
}

impl Desk<'_, '_> {
    /// Stores a changed directory, then recounts and reroutes what is open under it.
    pub fn replace_directory(&mut self, directory: Directory, event: &Event) -> Result<()> {
        self.tx.set_directory(&directory)?;
        self.tx.record(event)?;
        self.directory = Arc::new(directory);
        self.review_timed_grants()?;
        self.each(&open_requests(), Desk::review)
    }

    fn review_timed_grants(&mut self) -> Result<()> {
        let now = self.tx.now;
        self.tx.allowing(None, now)?.iter_mut().try_for_each(|giver| self.apply(giver, Approval::review))
    }

    fn review(desk: &mut Desk, mut approval: Approval) -> Result<()> {
        desk.apply(&mut approval, Approval::review)?;
        desk.route(&approval)
    }

    pub fn each(&mut self, filter: &Filter, mut visit: impl FnMut(&mut Desk, Approval) -> Result<()>) -> Result<()> {
        let mut cursor = None;
        while let Some(next) = self.visit_page(filter, cursor, &mut visit)? {
            cursor = Some(next);
        }
        Ok(())
    }

    /// Gives the cursor of the next page.
    fn visit_page(
        &mut self,
        filter: &Filter,
        cursor: Option<i64>,
        mut visit: impl FnMut(&mut Desk, Approval) -> Result<()>,
    ) -> Result<Option<i64>> {
        let page = self.tx.list(filter, cursor, 200)?;
        for approval in page.items {
            let approval = self.aged(approval)?;
            visit(self, approval)?;
        }
        Ok(page.next)
    }
}

fn open_requests() -> Filter {
    Filter { status: Some(Status::Pending), ..Filter::default() }
}
