//! The calls that follow a reboot or a power command.
