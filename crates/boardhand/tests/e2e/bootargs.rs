//! Commands for the bootloader, and kernel arguments for one boot.
