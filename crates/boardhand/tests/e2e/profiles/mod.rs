//! Console profiles: one contract for all of them, and what is particular to some.

mod chatter;
mod contract;
mod modem;
mod own;
mod peers;
mod quirks;
mod unknown;
