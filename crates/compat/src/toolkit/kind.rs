//! The four kinds of session, and the names of their tools.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Serial,
    Ssh,
    /// PowerShell.
    Power,
    Adb,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Serial, Self::Ssh, Self::Power, Self::Adb];

    /// What the ids of its sessions and the names of its tools start with.
    pub fn name(self) -> &'static str {
        ["serial", "ssh", "power", "adb"][self as usize]
    }

    /// Whether `name`, a session's or a tool's, is of this kind.
    pub fn owns(self, name: &str) -> bool {
        name.split_once('_').is_some_and(|(kind, _)| kind == self.name())
    }

    pub fn tool(self, verb: &str) -> String {
        format!("{}{}_{verb}", self.name(), if self == Self::Serial { "" } else { "_shell" })
    }

    pub fn login_tool(self) -> &'static str {
        if self == Self::Ssh { "ssh_shell_login" } else { "serial_shell_login" }
    }

    /// The way to press Ctrl-C.
    pub fn interrupt_tool(self) -> String {
        if self == Self::Power { format!("{} of \\u0003", self.tool("write")) } else { self.tool("send_ctrl") }
    }
}
