//! The updates that wait for the bot. Confirmed ones are kept, so that they can be delivered again.

use serde_json::Value;

pub(super) struct Queue {
    pub next_id: i64,
    updates: Vec<Queued>,
    /// Updates below this id are erased, as far as a poll can tell.
    confirmed: i64,
    is_rewound: bool,
}

struct Queued {
    id: i64,
    expires_at: i64,
    json: Value,
}

impl Queue {
    pub fn starting_at(id: i64) -> Self {
        Self { next_id: id, updates: Vec::new(), confirmed: 0, is_rewound: false }
    }

    pub fn push(&mut self, json: Value, expires_at: i64) {
        self.updates.push(Queued { id: self.next_id, expires_at, json });
        self.next_id += 1;
    }

    /// Confirms what is below `offset`, and returns what follows with its ids.
    pub fn read(&mut self, offset: i64, limit: usize, now: i64) -> Vec<(i64, Value)> {
        self.confirmed = if std::mem::take(&mut self.is_rewound) { 0 } else { self.confirmed.max(offset) };
        self.updates.retain(|update| update.expires_at > now);
        self.waiting().take(limit).map(|update| (update.id, update.json.clone())).collect()
    }

    /// Reads with each update's id written into its `update_id`.
    pub fn read_numbered(&mut self, offset: i64, limit: usize, now: i64) -> Vec<Value> {
        let number = |(id, mut update): (i64, Value)| {
            update["update_id"] = id.into();
            update
        };
        self.read(offset, limit, now).into_iter().map(number).collect()
    }

    /// The next read starts at the oldest update, whatever its offset.
    pub fn rewind(&mut self) {
        (self.confirmed, self.is_rewound) = (0, true);
    }

    /// For a service that keeps its history, where a lower offset reads it again.
    pub fn unconfirm(&mut self) {
        self.confirmed = 0;
    }

    pub fn unconfirmed(&self) -> usize {
        self.waiting().count()
    }

    fn waiting(&self) -> impl Iterator<Item = &Queued> {
        self.updates.iter().filter(|update| update.id >= self.confirmed)
    }
}
