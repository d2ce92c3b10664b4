//! Every test that needs a daemon, in one binary. Messengers are simulators on loopback.

mod decisions;
mod demo;
mod end_to_end;
mod faults;
mod gate;
mod limits;
mod messengers;
mod operations;
mod replicas;
mod stored;
mod support;
mod web;
