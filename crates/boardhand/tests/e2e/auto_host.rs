//! `ssh.host: auto`: an address and a host key that the console tells.
