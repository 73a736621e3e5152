//! The real binary, driven as its users drive it: over MCP on stdio, and from the command line.
#![cfg(unix)]

mod after_reboot;
mod auto_host;
mod become_root;
mod binary;
mod boot;
mod boot_pattern;
mod boot_wait;
mod bootargs;
mod breaks;
mod builds;
mod buses;
mod cli;
mod clock_prompts;
mod controls;
mod damage;
#[cfg(target_os = "linux")]
mod debug;
#[cfg(target_os = "linux")]
mod doctor;
mod echo_off;
mod eviction;
mod fifo;
mod flash;
mod formats;
mod hardware_serial;
mod host;
mod jump;
mod labgrid;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod line_errors;
mod line_limits;
mod locks;
mod logging;
mod login;
mod login_gates;
mod names;
mod own_machine;
mod power;
mod powershell;
mod probe;
mod profiles;
mod prompts;
mod protocol;
mod pty_server;
mod python;
mod qemu;
mod queries;
mod recorded_input;
mod recording;
mod reference;
mod remote;
mod repls;
mod rig;
mod screen;
#[cfg(target_os = "linux")]
mod secrets;
mod selftest;
mod serve;
mod setup;
mod sharing;
mod shell_end;
mod shells;
mod short_replies;
mod slow_link;
#[cfg(target_os = "linux")]
mod soak;
mod sockets;
mod split_secrets;
mod ssh;
mod terminal;
mod testing;
mod text;
mod toolkit;
mod tools;
mod transfer;
mod triage;
mod trial;
mod usb;
mod vendor_boot;
mod watching;
mod way_back;
mod windows;
mod wire;
mod wraps;
