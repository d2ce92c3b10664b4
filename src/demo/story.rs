//! The stories that a visitor can start, and the tool call that each leads to.

use serde::{Deserialize, Serialize};

use crate::approval::{Call, Context, Origin};

pub const CUSTOMER: &str = "web:maria";
pub const SESSION: &str = "shop-chat";
/// The timeout story's text names this number.
const SHORT_TIMEOUT_SECS: u32 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Story {
    Refund,
    Quorum,
    Denial,
    Timeout,
    Customer,
}

impl Story {
    pub const ALL: [Self; 5] = [Self::Refund, Self::Quorum, Self::Denial, Self::Timeout, Self::Customer];

    pub fn call(self, order: u32, user_request: &str) -> Call {
        let (tool, more) = match self {
            Self::Refund => ("refund", r#", "amount": 4900"#),
            Self::Quorum => ("refund", r#", "amount": 250000"#),
            Self::Denial => ("refund", r#", "amount": 90000, "card": "4111111111111111""#),
            Self::Timeout => ("refund", r#", "amount": 1200"#),
            Self::Customer => ("cancel_order", r#", "fee": 300"#),
        };
        let details = format!(r#"{{"order": {order}{more}}}"#).parse().expect("the arguments are JSON");
        Call {
            idempotency_key: Some(format!("order-{order}")),
            call_id: Some(crate::random_hex::<8>()),
            session_id: Some(SESSION.into()),
            origin: Some(Origin { user: CUSTOMER.parse().ok(), chat: None }),
            context: Some(Context { user_request: Some(user_request.into()), ..Context::default() }),
            timeout_secs: (self == Self::Timeout).then_some(SHORT_TIMEOUT_SECS),
            ..Call::new(tool, details)
        }
    }
}
