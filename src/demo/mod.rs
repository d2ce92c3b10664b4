//! The daemon with simulated messengers, on one page.
