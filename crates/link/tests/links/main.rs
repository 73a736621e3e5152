//! Each link against the real thing: PTY pairs, programs, the QEMU board, and servers on loopback.
#![cfg(target_os = "linux")]

#[macro_use]
mod contract;
mod adb;
mod guest;
mod memory;
mod pipe;
mod pty;
mod serial;
mod socket;
mod ssh;
mod steps;
mod telnet;
