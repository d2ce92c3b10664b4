//! Cards, answers and delivery.
